"""One small study in the shapes that public bug reports show, held to the first release's score of its clean file."""

import json
import warnings

import pandas as pd
import pytest

import bayes

TAXONOMY = (
    "child,parent pug,dog collie,dog beagle,dog tabby,cat siamese,cat dog,animal cat,animal animal,thing bus,thing"
)
QUERIES, THREE = ["pug", "collie", "tabby", "bus"], ["pug", "collie", "beagle"]
SHOWN = [(1, ["pug"], 2), (1, THREE, 2), (2, THREE, 3), (2, ["pug"], 1), (3, ["pug"], 1), (3, THREE, 2)]
SURVEY = "survey-multi-select"
RECORDS = [
    {"participant": who, "trial_type": SURVEY, "examples": shown, "queries": QUERIES, "response": {"Q0": QUERIES[:n]}}
    for who, shown, n in SHOWN
]
CLEAN = pd.DataFrame(
    [
        (who, at % 2 + 1, "|".join(shown), query, int(query in QUERIES[:n]), [4.5, 3.125, 5.25][who - 1])
        for at, (who, shown, n) in enumerate(SHOWN)
        for query in QUERIES
    ],
    columns=["participant", "trial", "examples", "query", "response", "age"],
)
PARTS = [rows for _, rows in CLEAN.groupby("participant")]


def csv(frame, **style):
    return frame.to_csv(index=False, lineterminator="\n", **style)


def grids(selected):
    rows = [(who, "|".join(shown), "|".join(QUERIES), selected(QUERIES[:n])) for who, shown, n in SHOWN]
    return pd.DataFrame(rows, columns=["participant", "examples", "queries", "selected"])


def run(who):
    return [{"trial_type": "instructions", "participant": who}, *RECORDS[2 * who - 2 : 2 * who]]


IMPORT_IDS = ",".join(f'"{{""ImportId"":""QID{at}""}}"' for at in range(6))
FILES = {
    "clean.csv": csv(CLEAN),
    "joined.csv": "".join(f"\ufeff{csv(part)}" for part in (PARTS[0], PARTS[1].iloc[:, ::-1], PARTS[2])),
    "jspsych.json": json.dumps(run(1) + run(2) + run(3)),
    "jatos.txt": "\n".join(json.dumps(run(who)) for who in (1, 2, 3)),
    "survey-object.csv": csv(grids(lambda chosen: json.dumps({"Q0": chosen}))),
    "comma-lists.csv": csv(grids(",".join)),
    "r-empty-negatives.csv": csv(CLEAN.assign(negatives="NA")),
    "three-headers.csv": csv(CLEAN).replace("\n", f"\nWho,Number,Shown,Asked,Is it?,Age\n{IMPORT_IDS}\n", 1),
    "button-index.csv": csv(
        CLEAN.assign(response=1 - CLEAN["response"], choices='["Yes","No"]', trial_type="html-button-response")
    ),
    "subject-id.csv": csv(CLEAN.drop(columns="trial").rename(columns={"participant": "subject_id"})),
    "decimal-comma-age.csv": csv(CLEAN, sep=";", decimal=","),
}


@pytest.fixture
def model(put):
    return bayes.GeneralizationModel(bayes.Taxonomy.read(put(TAXONOMY.replace(" ", "\n"), "t.csv")), sigma=3, lapse=0.1)


def assert_right(model, trials):
    found = len(trials), len(set(trials.person)), float(model.log_likelihood(trials).sum())
    assert found == pytest.approx((6, 3, -6.192), abs=5e-4)


@pytest.mark.parametrize("name", FILES)
def test_the_clean_result(put, model, name):
    with warnings.catch_warnings(action="ignore"):
        trials = bayes.read_trials(put(FILES[name], name))
    assert_right(model, trials)
    if "age" in trials.table:
        assert trials.table["age"].unique().tolist() == [4.5, 3.125, 5.25]


def test_one_file_each(put, model):
    names = [put(part.drop(columns="participant"), f"each/s0{at + 1}.csv") for at, part in enumerate(PARTS)]
    for source in ("each", names):
        assert_right(model, trials := bayes.read_trials(source))
        assert trials.table["participant"].unique().tolist() == ["s01", "s02", "s03"]


def test_display_screens(put, model):
    screens = [
        grids(lambda _: "").assign(trial_type="html-keyboard-response"),
        grids("|".join).assign(trial_type=SURVEY),
    ]
    with pytest.raises(ValueError, match=r"trial_type.*where="):
        bayes.read_trials(name := put(pd.concat(screens).sort_index(kind="stable")))
    assert_right(model, bayes.read_trials(name, where=f"trial_type == '{SURVEY}'"))


def test_a_missing_condition(put, model):
    name = put(CLEAN.assign(order=CLEAN["participant"].map({1: "early", 2: "late", 3: "NA"})))
    with pytest.raises(ValueError, match="order is missing in 2 trials, which begin in row 18, row 22"):
        model.replace(sigma="infer", effects={"sigma": "order"}).fit(name)


def test_a_typo_in_the_taxonomy(put):
    with pytest.warns(UserWarning, match=r"'dog\.'.*'dog'"):
        bayes.Taxonomy.read(put(TAXONOMY.replace("beagle,dog", "beagle,dog.").replace(" ", "\n")))
