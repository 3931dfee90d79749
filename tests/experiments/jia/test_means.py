import numpy as np
import pytest
import xarray as xr

import bayes
from experiments.datasets import jia_means
from experiments.jia.generator import generate_trials
from experiments.jia.means import fit_means

TRUTH = {"sigma": 12.0, "noise": 0.05, "exemplar": 0.6, "lapse": 0.15, "guess": 0.3}


@pytest.fixture(scope="module")
def taxonomy():
    return bayes.Taxonomy.from_edges([(n, n // 3) for n in range(3, 2 * 3**4)] + [(2, 1)])


def direct_means(taxonomy, **parameters):
    """The cell means by `predict`, one trial at a time."""
    model = bayes.GeneralizationModel(taxonomy, **parameters)
    design = generate_trials(taxonomy, n_trials=24, anchor=False, seed=3)
    design["p"] = np.concatenate(
        [model.predict(t["examples"].iloc[0].split("|"), t["query"].tolist()) for _, t in design.groupby("trial")]
    )
    return design.groupby(["example_level", "query_level"])["p"].mean().to_xarray()


def test_known_parameters_come_back_once_a_spoilt_row_is_left_out(taxonomy):
    truth = direct_means(taxonomy, **TRUTH)
    people = truth.where(truth["example_level"] != "L2", 0.5)
    result = fit_means(taxonomy, people=people.T[::-1], n_trials=24.0, anchor=False, seed=3.0)

    def estimates(left_out):
        return result["estimate"].sel(left_out=left_out).to_series().to_dict()

    assert estimates("L2") == pytest.approx(TRUTH, rel=1e-3)
    assert estimates("none") != pytest.approx(TRUTH, rel=0.1)
    np.testing.assert_allclose(result["held_out"].sel(example_level="L2"), truth.sel(example_level="L2"), atol=1e-5)
    np.testing.assert_allclose(result["people"], people)
    np.testing.assert_allclose(result["fitted"], direct_means(taxonomy, **estimates("none")), atol=1e-8)
    np.testing.assert_allclose(result["paper"], direct_means(taxonomy, sigma=200), atol=1e-8)
    assert result.attrs == {"n_trials": 24, "anchor": 0}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n_trials": 3}, "at least 4"),
        ({"n_trials": 8.5}, "n_trials must be a whole number"),
        ({"people": jia_means()}, "must have the coordinates"),
        ({"people": xr.DataArray(np.zeros((4, 5)))}, "must have the coordinates"),
        ({"people": 100 * jia_means().sel(source="human")}, "from 0 to 1"),
    ],
)
def test_refusals(taxonomy, arguments, message):
    with pytest.raises(ValueError, match=message):
        fit_means(taxonomy, **arguments)
