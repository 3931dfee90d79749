import json

import pandas as pd
import pytest

import bayes
from experiments import datasets

NAME = "grant-2019"
few_trials = pytest.mark.filterwarnings("ignore:These files hold")


@pytest.fixture(scope="module")
def real(data):
    return datasets.load(NAME, data / NAME)


@pytest.mark.slow
def test_answers_equal_the_reference_table(real, data):
    """The reference lists a trial's queries by level, and the reader in the order of the records."""
    ours, theirs = (
        trials.to_frame().astype(str) for trials in (real.trials, bayes.read_trials(data / NAME / "trials.csv.gz"))
    )
    assert len(theirs) == 174_144
    pd.testing.assert_frame_equal(*(frame.sort_values(list(theirs), ignore_index=True) for frame in (ours, theirs)))


def test_the_taxonomy_equals_the_reference_but_for_the_trees_names(real, data):
    def described(taxonomy):
        trees = set(taxonomy.leaves_of("tree"))
        nodes = [(node, row, set(taxonomy.leaves_of(node))) for node, row in taxonomy.to_frame().iterrows()]
        return (
            {node: (row["name"], row["basic"], leaves - trees) for node, row, leaves in nodes if not leaves < trees},
            sorted((row["basic"], len(leaves)) for _, row, leaves in nodes if leaves < trees),
        )

    assert described(real.taxonomy) == described(bayes.Taxonomy.read(data / NAME / "taxonomy.csv"))


@few_trials
def test_made_up_files(grant_folder):
    dataset = datasets.load(NAME, grant_folder)
    frame = dataset.trials.to_frame()
    assert dataset.items is None
    assert not frame.isin(["private"]).any(axis=None)
    assert frame[["participant", "batch"]].drop_duplicates().to_numpy().tolist() == [
        [f"p00{n}", f"exp_0{n}"] for n in range(1, 6)
    ]
    second = frame.iloc[24:48]
    assert set(second["examples"]) == {"n01621127|n01625562|n01621127"}
    assert set(second["example_level"]) == {"3 basic"}
    assert second["response"].tolist() == [1] + [0] * 23  # the third photo has the same label, and was not chosen
    assert second["query_level"].tolist() == ["basic", "subordinate"] * 2 + ["superordinate"] * 4 + ["other"] * 16
    assert set(dataset.taxonomy.leaves_of("owl")) == {"n01625562", "n01622779"}
    assert [len(dataset.taxonomy.leaves_of(name)) for name in ("bird", "tree", "thing")] == [4, 6, 10]
    assert set(dataset.taxonomy.to_frame().query("basic")["name"]) == {"owl", "eagle", "tree 1", "tree 2", "tree 3"}


@few_trials
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-100], "JSONDecodeError"),
        (lambda text: text.replace("test_images", "images"), "test_images"),
        (lambda text: text.replace("basic-level", "middle"), "middle_condition"),
        (lambda text: text.replace('"responses": ["', '"responses": ["x'), "was not shown"),
        (lambda text: text.replace("n01613294/", "n00000000/"), "where the design has"),
        (lambda text: text.replace("n13104059/", "n00000000/"), "'n00000000' is not a WordNet noun"),
    ],
)
def test_damaged_files_are_refused(grant_folder, damage, message):
    path = grant_folder / "dataset12_full_data.json"
    path.write_text(damage(path.read_text()))
    with pytest.raises(ValueError, match=f"dataset12_full_data.json, line 2.*{message}"):
        datasets.load(NAME, grant_folder)


@few_trials
def test_a_part_that_does_not_show_the_design_is_refused(grant_folder):
    for path in grant_folder.iterdir():
        records = [json.loads(line) for line in path.read_text().splitlines()]
        trials = [trial for trial in records[1]["data"] if trial["condition"] != "superordinate_condition"]
        path.write_text(json.dumps({"data": trials}))
    with pytest.raises(ValueError, match="No trial shows what n01613294 lies under"):
        datasets.load(NAME, grant_folder)


def test_an_empty_file_is_refused(grant_folder):
    (grant_folder / "dataset11_full_data.json").write_text("")
    with pytest.raises(ValueError, match=r"dataset11_full_data\.json is empty"):
        datasets.load(NAME, grant_folder)
