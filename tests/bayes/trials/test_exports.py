"""What experiment software and statistics programs save gives the clean result, or a message with the cause."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayes
from bayes.trials.account import account_of
from bayes.trials.reader import has_responses
from tests.bayes.trials.study import EDGES, PEOPLE, answers, as_jspsych_csv, assert_clean, grids, records

SURVEYS = "trial_type == 'survey-multi-select'"


@pytest.fixture
def folder(put):
    for who, rows in answers().groupby("participant"):
        put(rows.drop(columns="participant"), f"data/{who}.csv")
    put("", "data/.DS_Store"), put("", "data/~$s1.xlsx"), put("", "data/s1.psydat")
    return Path("data")


def test_a_folder_pattern_list_or_archive_has_one_participant_a_file(folder):
    archive = shutil.make_archive("all", "zip", ".", "data")
    for source in (folder, "data/*.csv", "**/s*.csv", [folder / f"{who}.csv" for who in PEOPLE], archive):
        assert_clean(bayes.read_trials(source))
    assert_clean(bayes.read_trials([folder, "data/s1.csv"]))


def test_what_else_lies_in_the_folder_is_named(folder, put):
    put(EDGES, "data/taxonomy.csv"), put("", "data/s3.csv"), put(answers(), "data/excluded/s4.csv")
    with pytest.warns(UserWarning, match="'excluded'"), pytest.warns(UserWarning, match="'s3.csv', 'taxonomy.csv'"):
        assert_clean(bayes.read_trials(folder))


def test_a_fault_is_placed_in_its_own_file(folder):
    (folder / "s2.csv").write_text((folder / "s2.csv").read_text().replace("rose,1", "rose,maybe"))
    with pytest.raises(ValueError, match=r"s2.csv, row 4: the response 'maybe'"):
        bayes.read_trials(folder)


@pytest.mark.parametrize("quoting", [0, 1])
def test_joined_files_are_each_read_by_their_own_header(put, quoting):
    parts = [rows for _, rows in answers().groupby("participant", sort=False)]
    parts[1] = parts[1].iloc[:, ::-1]
    text = "".join("\ufeff" + part.to_csv(index=False, quoting=quoting) for part in parts)
    assert_clean(trials := bayes.read_trials(put(text)))
    assert trials.to_frame()["age"].tolist() == answers()["age"].tolist()


def test_jspsych(put):
    screens = [screen for who in PEOPLE for screen in records(who, participant=who)]
    lines = "\n".join(map(json.dumps, screens))
    for name in (put(json.dumps(screens, indent=1), "a.json"), put(lines, "a.jsonl"), put(as_jspsych_csv(screens))):
        assert_clean(bayes.read_trials(name, where=SURVEYS))
        with pytest.warns(UserWarning, match="left out 3 rows with neither"):
            assert_clean(bayes.read_trials(name))


@pytest.mark.parametrize("component", ["comp-result", "comp_result"])
def test_jatos(put, component):
    """Its program and its manual spell the components' folders differently."""
    runs = [json.dumps(records(who)) for who in PEOPLE]
    assert_clean(bayes.read_trials(put("\n".join(runs), "r.txt"), where=SURVEYS), ["r 1", "r 2", "r 3"])
    put('{"data": [{"studyId": 1}]}', "export/metadata.json")
    for at, run in enumerate(runs, start=9):
        put(run, f"export/study_result_{at}/{component}_{at + 7}/data.txt")
    for source in ("export", shutil.move(shutil.make_archive("export", "zip", "export"), "export.jrzip")):
        assert_clean(bayes.read_trials(source, where=SURVEYS), [f"study_result_{at}" for at in (9, 10, 11)])


def test_qualtrics(put):
    head, *rows = answers().to_csv(index=False).splitlines()
    ids = ",".join(f'"{{""ImportId"":""QID{at}""}}"' for at in range(7))
    assert_clean(
        bayes.read_trials(put("\n".join([head, 'Who,N,Shown,"Is it,\nor not?",Answer,Order,Age', ids, *rows])))
    )


def test_psychopy(put):
    """The rows of other routines are empty, each line ends in a comma, and lists are Python's."""
    for who, rows in grids(repr).groupby("participant"):
        own = rows.rename(columns={"selected": "mouse.clicked_name"}).assign(**{"trials.thisN": range(2), "": ""})
        put("\ufeff" + pd.concat([pd.DataFrame({"participant": [who]}), own]).to_csv(index=False), f"data/{who}_x.csv")
    assert_clean(bayes.read_trials("data", {"mouse.clicked_name": "selected"}, where="trials.thisN >= 0"))


def test_gorilla(put):
    """One row an event, and a last line of its own."""
    names = {"participant": "Participant Private ID", "trial": "Trial Number", "response": "Response"}
    buttons = answers().replace({"response": {0: "No", 1: "Yes"}}).assign(**{"Zone Type": "response_button_text"})
    events = pd.concat([buttons.assign(**{"response": "", "Zone Type": "fixation"}), buttons]).sort_index(kind="stable")
    text = events.rename(columns=names).rename_axis("Event Index").to_csv() + "END OF FILE\n"
    columns = {"Participant Private ID": "participant", "Trial Number": "trial"}
    assert_clean(bayes.read_trials(put(text), columns, where="`Zone Type` == 'response_button_text'"))


@pytest.mark.parametrize(
    "selected",
    [",".join, "; ".join, json.dumps, repr, lambda x: json.dumps({"Q0": x}), lambda x: str(np.array(x))],
)
def test_the_ways_to_write_a_selection(put, selected):
    assert_clean(bayes.read_trials(put(grids(selected))))


def test_rs_empty_cells_are_no_negatives(put):
    trials = bayes.read_trials(put(answers().assign(negatives="NA")))
    assert_clean(trials)
    assert set(trials.table["negatives"]) == {""}


def test_screens_that_only_show_the_stimuli_are_not_taken_for_trials(put):
    shown = grids().assign(selected="", trial_type="html-keyboard-response")
    name = put(pd.concat([shown, grids().assign(trial_type="survey-multi-select")]).sort_index(kind="stable"))
    with pytest.raises(ValueError, match=f'row 2.*trial_type.*where="{SURVEYS}"'):
        bayes.read_trials(name)
    assert_clean(trials := bayes.read_trials(name, where=SURVEYS))
    assert account_of(trials.answers).left_out == [("rows", 6, f"do not meet {SURVEYS}", "row 2")]
    with pytest.warns(UserWarning, match="5 rows with nothing selected"):
        bayes.read_trials(put(pd.read_csv(name).drop(columns="trial_type")))


def test_a_buttons_number_is_read_by_its_label(put):
    frame = answers().assign(trial_type="html-button-response", choices='["No", "Yes"]')
    assert_clean(bayes.read_trials(put(frame)))
    frame.loc[8:, ["response", "choices"]] = frame.assign(response=1 - frame["response"], choices='["Yes", "No"]')
    with pytest.warns(UserWarning, match="number of a button in choices"):
        assert_clean(bayes.read_trials(put(frame)))
    with pytest.raises(ValueError, match="choices is 'Ja', 'Nein'"):
        bayes.read_trials(put(frame.assign(choices='["Ja", "Nein"]')))
    with pytest.warns(UserWarning, match="add a column choices"):
        bayes.read_trials(put(frame.drop(columns="choices")))


@pytest.mark.parametrize("name", ["subject_id", "Subj", "PROLIFIC_PID", "workerId", "participant.id"])
def test_a_participant_by_another_name(put, name):
    put(answers().drop(columns="trial").rename(columns={"participant": name}))
    with pytest.warns(UserWarning, match=f"'{name}' is taken for it"):
        assert_clean(bayes.read_trials("trials.csv"))
    assert_clean(bayes.read_trials("trials.csv", {name: "participant"}))


def test_people_under_a_name_that_says_nothing_are_not_merged_in_silence(put):
    with pytest.warns(UserWarning, match="again for each value of 'Kind'"):
        bayes.read_trials(put(answers().drop(columns="trial").rename(columns={"participant": "Kind"})))


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA])
def test_a_missing_selection_is_no_answer(gap):
    frame = pd.DataFrame({"examples": "a", "queries": "a|b", "selected": pd.Series(["a", gap, "", []], dtype=object)})
    with pytest.warns(UserWarning, match="without an answer"), pytest.warns(UserWarning, match="2 missing answers"):
        assert bayes.read_trials(frame).to_frame()["response"].tolist() == [1, 0, 0, 0, 0, 0]


def effects_of(trials, formula):
    model = bayes.GeneralizationModel(bayes.Taxonomy.from_edges(x.split(",") for x in EDGES.split()[1:]), lapse=0.1)
    return model.replace(sigma="infer", effects={"sigma": formula}).prior_predictive(trials, draws=2)


@pytest.mark.parametrize("gap", ["NA", "", "null", "#N/A", "#DIV/0!"])
def test_a_missing_condition_is_no_level(put, gap):
    put(answers().replace({"order": {"after": gap}}))
    with pytest.raises(ValueError, match="order is missing in 2 trials, which begin in row 10, row 14"):
        effects_of(bayes.read_trials("trials.csv"), "order")
    assert len(bayes.read_trials("trials.csv", where="order != ''")) == 4


def test_a_decimal_comma(put):
    trials = bayes.read_trials(put(answers(), sep=";", decimal=","))
    assert trials.to_frame()["age"].tolist() == answers()["age"].tolist()
    with pytest.raises(ValueError, match="row 2: age could be two numbers"):
        effects_of(bayes.read_trials(put(answers().assign(age=["4,375"] * 12 + ["5"] * 12))), "age")


@pytest.mark.parametrize(
    ("ages", "named"),
    [(["4,5", "5,5", "6,5", "3,5", "4,5", "?"], r"'\?'"), ([f"{n};6" for n in range(3, 9)], "'3;6'")],
)
def test_a_slope_does_not_become_a_factor_in_silence(put, ages, named):
    with pytest.warns(UserWarning, match=f"taken as a factor because of {named}"):
        effects_of(bayes.read_trials(put(answers().assign(age=np.repeat(ages, 4)))), "age")


@pytest.mark.parametrize(("column", "cells"), [("order", ["after", "after."]), ("participant", ["7", "7.0"])])
def test_two_spellings_of_one_level_are_pointed_out(put, column, cells):
    with pytest.warns(UserWarning, match=f"row 10: {column} differs from that in row 2 only"):
        bayes.read_trials(put(answers()[:16].assign(**{column: np.repeat(cells, 8)})))


def test_an_empty_or_absent_column_of_selections(put):
    with pytest.warns(UserWarning, match="selected is empty on every row"):
        bayes.read_trials(put(grids().assign(selected="")))
    with pytest.raises(ValueError, match="a column 'selected'"):
        bayes.read_trials(put(grids().drop(columns="selected")))


def test_a_long_cell_in_an_unused_column(put):
    assert_clean(bayes.read_trials(put(answers().assign(mouse=[json.dumps([[100, 200]] * 12_000), *[""] * 23]))))


def test_a_wide_table_is_called_wide(put):
    with pytest.raises(ValueError, match=r"looks wide.*Wide tables"):
        bayes.read_trials(put("ResponseId,Q1_1,Q1_2,Q2_1,Q2_2\nR_1,Yes,No,No,Yes\n"))


LONG = "x" * 5000


@pytest.mark.parametrize(
    "text",
    [
        LONG,
        json.dumps([{"a": LONG, LONG: 1}] * 9),
        json.dumps([{"examples": LONG}] * 9)[:-9],
        f"examples,query,response\na,b,{LONG}",
        f"examples,query,response\n[{LONG},b,1",
        f"examples,queries,selected\na,b,{LONG}",
        f"examples,options,choice\na,b{LONG},{LONG}",
        f"trial,examples,query,response\n{LONG},a,b,1\n{LONG},b,b,1",
        f"examples,query,response\noak,{LONG},1",
    ],
    ids=range(9),
)
def test_no_message_quotes_more_than_a_line(put, text):
    model = bayes.GeneralizationModel(bayes.Taxonomy.read(put(EDGES, "taxonomy.csv")))
    with pytest.raises(ValueError, match=r"trials\.csv") as caught:
        model.log_likelihood(put(text))
    assert len(str(caught.value)) < 500


def test_whether_there_are_responses_is_known_of_every_shape():
    chosen = pd.DataFrame({"examples": ["a"], "options": "a|b", "choice": "a"})
    for frame, column in ((answers(), "response"), (grids(), "selected"), (chosen, "choice")):
        assert has_responses(frame)
        assert not has_responses(frame.drop(columns=column))
    assert not has_responses(chosen.assign(choice=""))


def test_a_likert_point_is_numbered_from_0(put):
    frame = answers().assign(trial_type="survey-likert", choices='["Yes", "No"]')
    frame["response"] = [json.dumps({"Q0": 1 - yes}) for yes in frame["response"]]
    with pytest.warns(UserWarning, match="number of a button in choices"):
        assert_clean(bayes.read_trials(put(frame)))
    with pytest.warns(UserWarning, match="scale that starts at 0"):
        bayes.read_trials(put(frame.drop(columns="choices").assign(response='{"Q0": 3}')), ratings=True)


def test_a_spreadsheets_error_is_no_person_and_no_empty_selection(put):
    with pytest.raises(ValueError, match="participant is '#REF!', which means missing"):
        bayes.read_trials(put(answers().replace({"participant": {"s2": "#REF!"}})))
    grids().replace({"selected": {"elm": "#VALUE!"}}).to_excel("book.xlsx")
    with pytest.warns(UserWarning, match="left out 4 missing answers"):
        assert len(bayes.read_trials("book.xlsx")) == 5


CHOSEN = "examples,options,choice\noak,elm|van,{}\noak,van|rose|oak,{}\n"


@pytest.mark.parametrize("form", ["{}", "['{}']", '"{{""Q0"": ""{}""}}"'])
def test_the_ways_to_write_a_choice(put, form):
    trials = bayes.read_trials(put(CHOSEN.format(form.format("elm"), form.format("Oak"))))
    assert trials.to_frame()["response"].tolist() == [1, 0, 0, 0, 1]
    with pytest.raises(ValueError, match="row 3: the choice 'elm' is not among the options, 'van', 'rose', 'oak'"):
        bayes.read_trials(put(CHOSEN.format(*[form.format("elm")] * 2)))


def test_choices_are_not_taken_for_other_answers(put):
    model = bayes.GeneralizationModel(bayes.Taxonomy.read(put(EDGES, "taxonomy.csv")), lapse=0.1)
    name = put(CHOSEN.format("elm", "oak"))
    with pytest.raises(ValueError, match="Give the model family='choice'"):
        model.log_likelihood(name)
    with pytest.raises(ValueError, match="holds choices"):
        bayes.read_trials(name, ratings=True)
    for frame in (pd.read_csv(name), grids()):
        with pytest.raises(ValueError, match="n_answers beside"):
            bayes.read_trials(frame.assign(n_answers=12))


def test_group_means(put):
    name = put("examples;query;response\noak;elm;0,425\noak;van;0\noak|elm;fir;1\n")
    assert has_responses(name)
    assert bayes.read_trials(name, ratings=True).to_frame()["response"].tolist() == [0.425, 0, 1]
    with pytest.raises(ValueError, match="group means need ratings=True"):
        bayes.read_trials(name)
