"""The quick parser of large files agrees with Python's, and what is past a limit is refused."""

import csv
import io
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayes
from bayes import limits
from bayes.tables import delimited
from tests.bayes.reading.study import answers, assert_clean

PLAIN = ["a", "007", "1.50", "NA", "True", "", " b ", "é", "#c", "d\\", 'e"f', '"g,;\th"', '"i""j"', ' "k"', '""']
cells = st.sampled_from(PLAIN * 8 + ['"l\nm"', '"n\ro"', "p\0q"])
rows = st.sampled_from([3] * 12 + [0, 1, 2, 4]).flatmap(lambda n: st.lists(cells, min_size=n, max_size=n))


@settings(max_examples=150)
@given(st.lists(rows, max_size=9), st.sampled_from(",;\t"), st.sampled_from(["\n", "\r\n", "\r"]), st.integers(1, 40))
def test_blocks_of_any_size_give_pythons_rows(table, separator, ending, block):
    text = ending.join(map(separator.join, table)) + ending * (block % 2)
    found = []
    with mock.patch.object(delimited, "BLOCK", block):
        for piece in delimited.pieces_of(io.StringIO(text, newline=""), separator):
            flat = iter(np.array(list(piece.words), object)[piece.cells])
            found += [[next(flat) for _ in range(n)] for n in piece.lengths]
    assert found == list(csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True))


def test_faults_keep_their_rows_among_blocks(put, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 150)
    lines = answers().to_csv(index=False).splitlines(keepends=True)
    with mock.patch.object(delimited, "as_piece", wraps=delimited.as_piece) as slow:
        assert_clean(bayes.read_trials(put("".join(lines))))
    assert sum(len(call.args[0]) for call in slow.call_args_list) < 6
    for fault, message in {"s2,1,oak\n": "has 3 cells", 's2,"1,oak\n': "cannot be read"}.items():
        with pytest.raises(ValueError, match=f"row 15 {message}"):
            bayes.read_trials(put("".join([*lines[:14], fault, *lines[14:]])))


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
