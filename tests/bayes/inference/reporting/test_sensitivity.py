import numpy as np
import numpyro.distributions as dist
import pytest
from arviz_stats.base import array_stats
from scipy import special, stats

import bayes
from tests.bayes.inference.reporting.coins import coin_model, tosses, with_draws

GRID = np.linspace(-4, 4, 8001)


def exact_draws(rows, prior, power=1.0, n=4000):
    """Evenly spread quantiles of the posterior, under the prior raised to a power."""
    logs = stats.binom.logpmf(rows["response"].sum(), len(rows), special.expit(GRID)) + power * prior.logpdf(GRID)
    return np.interp((np.arange(n) + 0.5) / n, special.softmax(logs).cumsum(), GRID)


def fitted(rows, sd):
    draws = np.random.default_rng(0).permutation(exact_draws(rows, stats.norm(0, sd)))
    return with_draws(coin_model(dist.Normal(0.0, sd), effects={}), rows, bias=draws)


@pytest.mark.parametrize(("sd", "verdict"), [(0.3, "the priors matter"), (5.0, "the priors hardly matter")])
def test_the_medians_are_those_of_fits_with_other_priors(sd, verdict):
    rows = tosses([0.8], people=25)
    fit = fitted(rows, sd)
    row, draws = fit.sensitivity().loc["bias"], fit.posterior["bias"].to_numpy()
    for column, power in {"weaker_priors": 0.5, "median": 1, "stronger_priors": 2}.items():
        assert row[column] == pytest.approx(np.median(exact_draws(rows, stats.norm(0, sd), power)), abs=0.01)
    assert row["verdict"] == verdict
    weights = [np.exp((power - 1) * stats.norm(0, sd).logpdf(draws)) for power in (0.99, 1.01)]
    assert row["sensitivity"] == pytest.approx(array_stats.power_scale_sense(draws, *weights, 0.99, 1.01), rel=0.1)


def test_wider_intervals_leave_the_shifts_and_lower_the_sensitivity():
    own = fitted(tosses([0.8], people=25), 0.3)
    x = own.draws.values["bias"]
    robust = bayes.Fit(own.draws, own.draws.replaced({"bias": np.median(x) + 3 * (x - np.median(x))}, own.info))
    before, after = (fit.sensitivity().loc["bias"] for fit in (own, robust))
    assert after["stronger_priors"] == before["stronger_priors"]
    assert after["sensitivity"] == pytest.approx(before["sensitivity"] / 3)


def test_a_flat_prior_matters_where_the_data_say_nothing():
    model = coin_model(0.3, effects={}, lapse=1e-9, guess=dist.Beta(1.0, 1.0))
    fit = with_draws(model, tosses([0], 12), guess=np.random.default_rng(0).random(4000))
    assert fit.sensitivity().loc["guess", "verdict"] == "the priors matter"
