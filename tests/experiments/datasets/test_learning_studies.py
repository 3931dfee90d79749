"""The readers of the two studies of learning, against the published counts and copies that were converted elsewhere."""

import pandas as pd
import pytest

from experiments import datasets


def test_lewandowskys_own_file_gives_the_answers_without_the_invented_ones(data):
    ours = datasets.load("lewandowsky-2011", data / "lewandowsky-2011/upstream")
    rows = ours.trials.to_frame()
    theirs = pd.read_csv(data / "lewandowsky-2011/trials.csv.gz").sort_values(["participant", "episode", "step"])
    assert (len(rows), rows["participant"].nunique(), len(ours.space)) == (78_672, 113, 256)
    for column in ("participant", "episode", "step", "query", "feedback", "response", "order"):
        assert rows[column].tolist() == theirs[column].tolist()
    # Shepard's types I, II and VI are decided by one, two and three features.
    members = rows[rows["feedback"] == 1].groupby("episode")["query"].agg(frozenset)
    rules = {frozenset(ours.space.leaves_of(rule)): rule for rule in ours.space.ids}
    assert [ours.space.features["dimensions"][rules[members[f"type {n}"]]] for n in (1, 2, 6)] == [1, 2, 3]


def test_each_of_piantadosis_concepts_is_a_rule_of_the_default_space(data):
    study = datasets.load("piantadosi-2016", data / "piantadosi-2016/upstream")
    rows = study.trials.to_frame()
    assert (study.trials.n_answers, rows["episode"].nunique(), rows["step"].nunique()) == (116_071, 68, 25)
    held = pd.DataFrame(study.space.membership.toarray(), columns=study.space.leaves)
    for _, own in rows.groupby("concept"):
        assert (held[own["query"]].to_numpy() == own["feedback"].to_numpy()).all(axis=1).any()


@pytest.mark.parametrize(("name", "file"), [("piantadosi-2016", "data.txt"), ("lewandowsky-2011", "lewan11tld.rda")])
@pytest.mark.filterwarnings("ignore")
def test_another_file_under_the_authors_name_is_refused(name, file, tmp_path):
    (tmp_path / file).write_text("<html>Not found</html>\n")
    with pytest.raises(ValueError, match="is not the authors'"):
        datasets.load(name, tmp_path)
