"""One made-up study, for writing out as each tool would."""

import json

import pandas as pd

EDGES = "child,parent\noak,tree\nelm,tree\nfir,tree\nrose,flower\ntree,plant\nflower,plant\nplant,thing\nvan,thing\n"
QUERIES = ["oak", "elm", "rose", "van"]
PEOPLE = {"s1": ("before", 6.5), "s2": ("after", 4.375), "s10": ("before", 5.25)}
# Neighbours share their examples, so that a reader that overlooks the participant merges two trials.
TRIALS = [
    ("s1", ["oak"], ["oak"]),
    ("s1", ["oak", "elm", "fir"], ["oak", "elm"]),
    ("s2", ["oak", "elm", "fir"], ["oak", "elm", "rose"]),
    ("s2", ["oak"], []),
    ("s10", ["oak"], ["oak", "van"]),
    ("s10", ["oak", "elm", "fir"], ["elm"]),
]


def answers():
    rows = [
        (who, str(at % 2 + 1), "|".join(shown), query, int(query in chosen), *PEOPLE[who])
        for at, (who, shown, chosen) in enumerate(TRIALS)
        for query in QUERIES
    ]
    return pd.DataFrame(rows, columns=["participant", "trial", "examples", "query", "response", "order", "age"])


def grids(selected="|".join):
    rows = [(who, "|".join(shown), "|".join(QUERIES), selected(chosen)) for who, shown, chosen in TRIALS]
    return pd.DataFrame(rows, columns=["participant", "examples", "queries", "selected"])


def records(person, **own):
    """One person's run of jsPsych, whose survey-multi-select saves its answer by question."""
    screens = [{"trial_type": "instructions", "view_history": [{"page_index": 0}]}] + [
        {"trial_type": "survey-multi-select", "examples": shown, "queries": QUERIES, "response": {"Q0": chosen}}
        for who, shown, chosen in TRIALS
        if who == person
    ]
    return [screen | {"trial_index": at, "rt": 900 + at} | own for at, screen in enumerate(screens)]


def as_jspsych_csv(screens):
    cells = [{key: x if isinstance(x, str) else json.dumps(x) for key, x in one.items()} for one in screens]
    return pd.DataFrame(cells).to_csv(index=False, quoting=1, lineterminator="\r\n")


def assert_clean(trials, people=tuple(PEOPLE)):
    expected = answers().assign(participant=lambda x: x["participant"].map(dict(zip(PEOPLE, people, strict=True))))
    columns = ["participant", "trial", "examples", "query", "response"]
    assert trials.to_frame()[columns].to_dict("list") == expected[columns].to_dict("list")
    assert trials.row_trial.tolist() == [at for at in range(len(TRIALS)) for _ in QUERIES]
