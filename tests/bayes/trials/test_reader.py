import gzip
import io

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayes
from bayes import limits

CLEAN = "participant,examples,query,response\n007,NA|null,007,1\n007,NA|null,007,0\n007,pug,NA,0\n8,pug,NA,1\n"
EXPECTED = {
    "participant": ["007", "007", "007", "8"],
    "examples": ["NA|null", "NA|null", "pug", "pug"],
    "query": ["007", "007", "NA", "NA"],
    "response": [1, 0, 0, 1],
    "trial": ["1", "1", "2", "1"],
}
HEADER, *ROWS = CLEAN.splitlines()


@pytest.fixture
def read(tmp_path):
    def read(text, name="trials.csv", **arguments):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return bayes.read_trials(tmp_path / name, **arguments)

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", " , ").replace("|", " | "),
        "\n".join([HEADER.upper(), *ROWS]),
        "Study 1; pilot, March\n,,,\n" + CLEAN.replace("\n", "\n\n,,,\n"),
        "\n".join([f'"",{HEADER}', *(f'"{at}",{row}' for at, row in enumerate(ROWS))]),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace(",1\n", ",Yes\n").replace(",0\n", ",FALSE\n"),
        CLEAN.replace(",0\n", ",-1\n"),
        CLEAN.replace("NA|null", '"[""NA"", ""null""]"'),
        "\n".join([HEADER, *ROWS[:2], HEADER, *ROWS[2:]]),
    ],
)
def test_files_as_people_save_them(read, text):
    assert read(text).to_frame().to_dict("list") == EXPECTED


def test_gzip_excel_and_frames(read):
    frame = pd.DataFrame(EXPECTED)
    frame.to_excel(sheet := io.BytesIO(), startrow=2)
    for trials in (
        read(gzip.compress(CLEAN.encode()), "t.csv.gz"),
        read(sheet.getvalue(), "t.xlsx"),
        bayes.read_trials(frame),
    ):
        assert trials.to_frame().to_dict("list") == EXPECTED


def test_own_column_names(read):
    trials = read("shown,query,response,key\npug,pug,f,1\n", columns={"shown": "examples", "key": "response"})
    assert trials.to_frame().loc[0, ["examples", "response", "response_original"]].tolist() == ["pug", 1, "f"]


def test_one_row_per_trial(read):
    text = 'examples,queries,selected,rt\n,,,5\na,a|b|b|c,b|A,6\na,"[""a"", ""b""]",,7\na,"[1, 2.50]","[2.50]",8\n'
    with pytest.warns(UserWarning, match="left out 1 rows with neither"):
        trials = read(text)
    assert trials.to_frame()["query"].tolist() == [*"abbcab", "1", "2.50"]
    assert trials.to_frame().response.tolist() == [1, 1, 0, 0, 0, 0, 0, 1]
    assert trials.table.rt.tolist() == [6, 7, 8]


def test_missing_answers_are_counted_aloud(read):
    with pytest.warns(UserWarning, match=r"left out 2 missing answers of 6 \(the first is in row 6\)"):
        assert read(CLEAN + "8,pug,pug,NA\n8,pug,pug,\n").n_answers == 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (HEADER, "no rows"),
        (CLEAN.replace("response", "respnse"), "no column 'response'. Did you mean 'respnse'"),
        (CLEAN + "8,pug,pug,maybe\n", "row 6: the response 'maybe'"),
        (CLEAN + "8,pug,pug,2\n", "row 6: the response '2'"),
        (CLEAN + "8,pug,pug,-1\n", "row 6 has the response -1"),
        (CLEAN + "8,pug,dog,pug,1\n", "row 6 has 5 cells"),
        (CLEAN + '8,"pug,pug,1\n8,pug,pug,1\n', "row 6 cannot be read"),
        (CLEAN + "8,,pug,1\n", "row 6: examples is empty"),
        (CLEAN + "8," + "|".join("a" * 1001) + ",pug,1\n", "limit is 1,000"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("examples,query,query,response\na,a,a,1\n", "two columns named 'query'"),
        ("trial,examples,query,response\n1,a,a,1\n1,b,a,1\n", "row 3: trial '1' has other examples"),
        ("examples,query,response,n_answers\na,a,3,2\n", "larger than n_answers"),
        ("examples,query,response,n_answers\na,a,0.5,2\n", "whole number"),
        ("examples,query,response,n_answers\na,a,1,1.000\n", "whole number"),
        ("examples,queries,selected\na,a|b,b|c\n", "row 2: 'c' is selected, but is not among"),
    ],
)
def test_bad_files(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_rows_are_limited(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 10)
    with pytest.raises(ValueError, match="over 10 rows"):
        read(CLEAN + "8,pug,NA,1\n" * 100)


labels = st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=6)


@given(st.lists(st.tuples(st.lists(labels, min_size=1, max_size=3), labels, st.booleans()), min_size=1, max_size=5))
def test_any_labels_survive_a_round_trip_through_csv(tmp_path_factory, rows):
    first = bayes.read_trials(pd.DataFrame(rows, columns=["examples", "query", "response"])).to_frame()
    first.to_csv(path := tmp_path_factory.mktemp("trials") / "t.csv")
    pd.testing.assert_frame_equal(bayes.read_trials(path).to_frame(), first)
    assert first["query"].tolist() == [query for _, query, _ in rows]


def test_a_choice_is_one_row_per_option(read):
    with pytest.warns(UserWarning, match="left out 2 missing answers"):
        trials = read("Examples,Options,Choice\na,a|b|c,B\na,a|b,\nb,c|c|a,c\n")
    assert trials.to_frame()["query"].tolist() == [*"abccca"]
    assert trials.to_frame()["response"].tolist() == [0, 1, 0, 1, 0, 0]
    assert trials.row_trial.tolist() == [0, 0, 0, 1, 1, 1]
    with pytest.raises(ValueError, match="row 2: the choice 'd' is not among the options, 'a', 'b'"):
        read("examples,options,choice\na,a|b,d\n")


def test_options_and_choice_beside_a_query_are_conditions(read):
    frame = read("examples,query,response,Options,choice\na,b,1,few,left\n").to_frame()
    assert frame.loc[0, ["query", "response", "Options", "choice"]].tolist() == ["b", 1, "few", "left"]
