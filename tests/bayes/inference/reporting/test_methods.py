import lzma
import re
from importlib import metadata
from pathlib import Path

import pytest

import bayes
from bayes.inference.reporting.provenance import provenance
from bayes.inference.reporting.references import REFERENCES
from tests.bayes.inference.reporting.coins import tosses

FIXTURES = Path(__file__).parents[3] / "fixtures"


def assert_cites_what_it_lists(text):
    paragraph = text.partition("\n")[0]
    cited = set(re.findall(r"[(;] ?([A-Z][\w &.]+, \d{4})(?=[;)])", paragraph))
    assert {entry for entry in REFERENCES.values() if entry in text} == {REFERENCES[name] for name in cited}


@pytest.mark.slow
def test_it_is_true_to_the_fit_and_survives_saving(model, trials, tmp_path):
    rows = trials.to_frame().assign(age=20 + trials.person[trials.row_trial])
    rows.to_csv(tmp_path / "rows.csv", index=False)
    fit = model.fit(bayes.read_trials(tmp_path / "rows.csv", where="age < 55"), seed=3, method="importance")
    text, n_kept = fit.methods(), (rows["age"] < 55).sum()
    for part in (
        f"{n_kept:,} answers",
        "from 35 participants",
        f"left out {len(rows) - n_kept} rows that did not meet `age < 55`",
        "`lapse` (the chance of answering at random), Beta(1, 9)",
        "`noise` at 0.1",
        f"seed 3. Pareto k was {fit.info['pareto_k']:.2f}",
        "35 participants as the independent units",
        f"blicket {metadata.version('blicket')}, NumPyro {metadata.version('numpyro')}",
    ):
        assert part in text
    assert "No-U-Turn" not in text
    assert_cites_what_it_lists(text)
    fit.save(tmp_path / "fit.nc")
    assert bayes.load_fit(tmp_path / "fit.nc").methods() == text


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("name", "part"),
    [
        ("fit-v2/bar", "were normal around 0"),
        ("fit-v2/classes", "latent classes"),
        ("fit-v2/custom", "the custom model, from the function"),
        ("fit-v2/sum", "Nosofsky, 1986"),
        ("formulas-v1/product", "followed the formula"),
    ],
)
def test_a_fit_of_an_earlier_release_claims_nothing_that_it_does_not_hold(name, part, tmp_path):
    (tmp_path / "fit.nc").write_bytes(lzma.decompress((FIXTURES / f"{name}.nc.xz").read_bytes()))
    text = (fit := bayes.load_fit(tmp_path / "fit.nc")).methods()
    assert part in text
    assert "The intervals are the model's own" in text
    assert "no record of whether any data were left out" in text
    assert metadata.version("blicket") not in text
    assert ("No-U-Turn" in text) == (fit.info["method"] == "nuts")
    assert all(problem in text for problem in fit.problems())
    assert_cites_what_it_lists(text)
    if fit.info["method"] == "nuts":
        assert f"R-hat was at most {fit.summary(participants=True)['r_hat'].max():.3f}" in text
        fit.info["importance_failed"] = "Pareto k 0.91, 35 effective draws"
        assert "tried first, and failed its checks (Pareto k 0.91" in fit.methods()


@pytest.mark.parametrize(
    ("where", "recorded"),
    [
        ("rt > 2500", "rt > 2500"),
        ("name != 'Kim Lee' and rt > 2500", "name != ... and rt > 2500"),
        ("participant not in (3, 4)", "participant not in (..., ...)"),
        ("sona_id != 70003", "sona_id != ..."),
    ],
)
def test_exclusions_hold_no_private_value(where, recorded):
    rows = tosses([0], 6)
    rows = rows.assign(name=["Kim Lee"] * 4 + ["other"] * 20, sona_id=70000 + rows["participant"])
    trials = bayes.read_trials(rows.assign(rt=1000 * rows["participant"]), where=where)
    assert provenance(trials, "numpyro")["exclusions"] == [[24 - trials.n_answers, "rows", f"do not meet {recorded}"]]
