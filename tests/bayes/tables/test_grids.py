"""Text is split as Python's own csv module splits it, and what is past a limit is refused."""

import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayes
from bayes import limits
from bayes.tables.files import File
from bayes.tables.grids import read_grids
from tests.bayes.trials.study import answers, assert_clean

PLAIN = ["a", "007", "1.50", "NA", "True", "", " b ", "é", "#c", "d\\", 'e"f', '"g,;\th"', '"i""j"', ' "k"', '""']
cells = st.sampled_from([*PLAIN, '"l\nm"'])
rows = st.sampled_from([3] * 6 + [0, 1, 2, 4, 9]).flatmap(lambda n: st.lists(cells, min_size=n, max_size=n))


@settings(max_examples=60)
@given(st.lists(rows, max_size=9), st.sampled_from(",;\t"), st.sampled_from(["\n", "\r\n", "\r"]), st.booleans())
def test_rows_are_those_of_pythons_parser(tmp_path_factory, table, separator, ending, ended):
    text = ending.join(map(separator.join, [["x", "y"], *table])) + ending * ended
    (path := tmp_path_factory.getbasetemp() / "rows.csv").write_bytes(text.encode())
    [grid] = read_grids(File(path), {"x", "y"})
    expected = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    assert not grid.fault
    assert [grid.row(at) for at in range(len(grid.codes) - 1)] == [[*map(str.strip, x)] or [""] for x in expected]


@pytest.mark.parametrize("n_blank", [7, 90, 1000, 9000])
def test_many_blank_lines_in_a_wide_table(put, n_blank):
    header, *lines = answers().assign(**{f"c{at}": "" for at in range(60)}).to_csv(index=False).splitlines()
    assert_clean(bayes.read_trials(put("\n".join([header, *lines[:9], *[""] * n_blank, *lines[9:]]))))


@pytest.mark.parametrize("quoting", [0, 1])
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("s2,1,oak", "has 3 cells"),
        ('s2,"1,oak', "cannot be read"),
        ('s2,1,oak,van,0,after,"4', "(cannot be read|has 13 cells)"),
        ('"s2","1","oak,"van","0","after","4"', "cannot be read"),
    ],
)
def test_a_fault_is_named_by_its_row(put, quoting, fault, message):
    lines = answers().to_csv(index=False, quoting=quoting).splitlines()
    with pytest.raises(ValueError, match=f"row 15 {message}"):
        bayes.read_trials(put("\n".join([*lines[:14], fault, *lines[14:]])))


def test_columns_are_limited(put):
    with pytest.raises(ValueError, match="too many cells"):
        bayes.read_trials(put("examples,query,response" + "," * limits.MAX_COLUMNS))


@pytest.mark.parametrize(
    "text",
    [
        "examples,queries,selected\n" + "a,a|b|c,a\n" * 4,
        "examples,options,choice\n" + "a,a|b|c,a\n" * 4,
        '{"examples": "a", "query": "a", "response": 1}\n' * 11,
    ],
    ids=["selections", "choices", "json"],
)
def test_the_limit_holds_for_every_shape(put, monkeypatch, text):
    monkeypatch.setattr(limits, "MAX_ROWS", 10)
    with pytest.raises(ValueError, match="over 10 "):
        bayes.read_trials(put(text))


def test_depth_is_limited_alike_in_tables_and_folders(put, monkeypatch):
    monkeypatch.setattr(limits, "MAX_DEPTH", 2)
    put("", "top/a/b/c/photo.jpg"), put("child,parent\nc,b\nb,a\n")
    assert len(bayes.Taxonomy.from_folders("top")) == len(bayes.Taxonomy.read("trials.csv")) == 3
    put("", "top/a/b/c/d/photo.jpg"), put("child,parent\nd,c\nc,b\nb,a\n")
    for read, source in ((bayes.Taxonomy.from_folders, "top"), (bayes.Taxonomy.read, "trials.csv")):
        with pytest.raises(ValueError, match="over 2 levels deep"):
            read(source)
