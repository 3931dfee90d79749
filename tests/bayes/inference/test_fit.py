"""What a fit gives, and what it refuses."""

import itertools
import os
import subprocess
import sys

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
import xarray as xr
from numpyro.infer.util import log_density
from scipy import stats

import bayes
from bayes import plots
from tests.bayes.enumeration import study

QUICK = {"method": "importance", "chains": 1, "draws": 1500}


def test_a_sweep_equals_single_evaluations(model, trials):
    swept = bayes.sweep(model, trials, {"sigma": [0.01, 4], "lapse": [0, 0.1]})
    for sigma, lapse in itertools.product(swept.sigma.values, swept.lapse.values):
        expected = model.replace(sigma=sigma, lapse=lapse).log_likelihood(trials).sum()
        assert swept.sel(sigma=sigma, lapse=lapse).item() == pytest.approx(expected.item())


def test_a_short_run_warns_at_the_callers_line_with_a_remedy(model, trials):
    with pytest.warns(UserWarning, match="Try draws=40") as caught:
        model.fit(trials, draws=20)
    assert {warning.filename for warning in caught} == {__file__}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_arviz_takes_the_posterior(fit):
    theirs = az.summary(fit.idata, round_to="none")
    np.testing.assert_allclose(
        fit.summary()[["mean", "r_hat", "ess_bulk"]], theirs[["mean", "r_hat", "ess_bulk"]].astype(float), rtol=1e-3
    )
    assert az.plot_trace(fit.idata) is not None
    plt.close("all")


def test_per_level(fit, trials):
    levels = fit.per_level(by="ORDER")
    people = trials.to_frame().groupby(["order", "example_level", "query_level"]).response.mean()
    pd.testing.assert_series_equal(
        levels.people.to_series().sort_index(), people, check_names=False, check_index_type=False
    )
    cell = levels.sel(order="a", example_level="one", query_level="other")
    assert cell.model.item() == pytest.approx(fit.predict("dog1", "bus1").item(), abs=1e-3)
    assert ((levels.people_lower <= levels.people) & (levels.model_lower < levels.model_upper)).all()


def test_peoples_intervals_widen_when_a_participant_repeats_themselves(taxonomy):
    frame = pd.DataFrame({"participant": np.arange(20), "examples": "dog1", "query": "dog2", "response": [0, 1] * 10})
    model = bayes.GeneralizationModel(taxonomy, lapse=0.1)
    repeated = model.fit(frame.loc[frame.index.repeat(30)]).per_level()
    wilson = stats.binomtest(10, 20).proportion_ci(method="wilson")
    assert repeated.people_lower.item() == pytest.approx(wilson.low, abs=0.01)
    assert model.fit(frame.drop(columns="participant")).per_level().people_lower.item() == pytest.approx(wilson.low)


def test_log_likelihood_by_draw(fit, trials):
    draw = fit.model_posterior.isel(chain=1, draw=7)
    expected = fit.model.replace(sigma=draw.sigma, lapse=draw.lapse).log_likelihood(trials, "participant")
    np.testing.assert_allclose(fit.log_likelihood("participant")[1, 7], expected)


def test_predictive_checks(model, trials, fit):
    prior, posterior = model.prior_predictive(study(40), draws=60), fit.posterior_predictive(draws=60)
    assert "people" not in prior
    assert prior.simulated.std("draw").mean() > 1.5 * posterior.simulated.std("draw").mean()
    assert abs(posterior.simulated.mean("draw") - fit.per_level().model).max() < 0.04
    np.testing.assert_allclose(posterior.simulated_trials.sum("trial_mean"), 1)


def test_labels_stay_text_in_figures_and_notebooks(tmp_path):
    names = ["$x^$", "<b>", r"$\nope$"]
    taxonomy = bayes.Taxonomy.from_edges([(name, "$$") for name in names])
    frame = pd.DataFrame({"examples": names[0], "query": names, "response": [1, 0, 1], "$c$": "$_$"})
    fit = bayes.GeneralizationModel(taxonomy, lapse=0.1).fit(frame)
    levels = fit.per_level("$c$")
    figures = [plots.per_level(levels), plots.scatter(levels), plots.predictive(fit.posterior_predictive(by="$c$"))]
    for figure in [*figures, plots.hypotheses(fit.hypotheses(names[0]), taxonomy)]:
        assert figure._repr_png_().startswith(b"\x89PNG")
    for shown in (taxonomy, fit.trials):
        assert "&lt;b&gt;" in shown._repr_html_()
        assert "<b>" in repr(shown)


@pytest.mark.slow
def test_to_numpyro_is_prior_times_likelihood(model, trials):
    density, trace = log_density(
        model.replace(noise=dist.Beta(2, 5)).to_numpyro(trials), (), {}, {"sigma": 2.0, "lapse": 0.1, "noise": 0.2}
    )
    prior = stats.lognorm.logpdf(2, 1.5, scale=12**0.5) + stats.beta.logpdf(0.1, 1, 9) + stats.beta.logpdf(0.2, 2, 5)
    likelihood = model.replace(sigma=2, lapse=0.1, noise=0.2).log_likelihood(trials).sum().item()
    assert density == pytest.approx(prior + likelihood, rel=1e-5)
    assert list(trace) == ["sigma", "noise", "lapse", "response"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sigma": 0}, "above 0"),
        ({"noise": 1.5}, "from 0 to 1"),
        ({"lapse": "fit"}, "Give a number, 'infer'"),
        ({"noise": dist.Normal(0, 1)}, "lies from 0 to 1"),
        ({"decision": "max"}, "'average' or 'sample'"),
        ({"family": "rating"}, "needs scale"),
        ({"effects": {"sigam": "order"}}, "Did you mean 'sigma'"),
        ({"noise": 0, "effects": {"noise": "order"}}, "no effect can move it"),
        ({"effects": {"sigma": "0 + order"}}, "keeps its intercept"),
        ({"effects": {"sigma": "order +"}}, "cannot be read"),
        ({"effects": {"sigma": "ordr"}}, "Did you mean 'order'"),
        ({"effects": {"sigma": "query_level"}}, "varies within a trial"),
        ({"sigma": "infer"}, r"row \d+: this response is impossible.*lapse is fixed at 0 and noise is fixed at 0"),
        ({"sigma": "infer", "decision": "sample"}, "impossible"),
        ({"family": "rating", "scale": (1, 7)}, "ratings=True"),
    ],
)
def test_bad_models_are_refused_before_sampling(taxonomy, trials, arguments, message):
    with pytest.raises(ValueError, match=message):
        bayes.GeneralizationModel(taxonomy, **arguments).fit(trials)


def test_bad_trials_are_refused_by_row(model):
    frame = pd.DataFrame({"examples": "dog1", "query": ["dog1", "dgo2"], "response": [1, 0]})
    with pytest.raises(ValueError, match=r"row 2, query: The label 'dgo2' is unknown. Did you mean 'dog2'"):
        model.fit(frame)
    with pytest.raises(ValueError, match=r"row 2: the rating 2.5 is not on the scale"):
        model.replace(family="rating", scale=(1, 7)).fit(frame.assign(query="dog1", response=[1, 2.5]))


def test_tables_past_the_free_memory_are_refused(model, trials, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: type("Memory", (), {"available": 100}))
    with pytest.raises(MemoryError, match="tables would need"):
        model.fit(trials)


@pytest.mark.slow
def test_a_users_script_fits_with_xlas_optimizations_on_and_arviz_imported_first(fit, tmp_path):
    """The other tests compile without those optimizations, to save time."""
    code = """
import arviz, bayes, sys
stored = bayes.load_fit(sys.argv[1])
print(*stored.model.fit(stored.trials, method="nuts").summary()["median"])
"""
    fit.save(tmp_path / "fit.nc")
    as_users = {
        name: x for name, x in os.environ.items() if name not in ("JAX_DISABLE_MOST_OPTIMIZATIONS", "XLA_FLAGS")
    }
    printed = subprocess.check_output([sys.executable, "-c", code, tmp_path / "fit.nc"], text=True, env=as_users)
    assert (abs(np.array(printed.split(), float) - fit.summary()["median"]) < 0.15 * fit.summary()["sd"]).all()


def test_a_parameter_with_effects_and_no_number_is_inferred(taxonomy):
    plain = bayes.GeneralizationModel(taxonomy, lapse=0.1)
    for model in (
        plain.replace(effects={"sigma": "order"}),
        bayes.GeneralizationModel(taxonomy, effects={"sigma": "x"}),
    ):
        assert list(model.spec.free) == ["sigma"]
    assert plain.replace(sigma=9).replace(effects={"sigma": "order", "noise": "order"}).spec.fixed["sigma"] == 9
    rival = bayes.SimilarityModel(taxonomy, rule="sum").replace(effects={"background": "order", "lapse": "order"})
    assert list(rival.spec.free) == ["background", "lapse"]


def test_the_default_sigma_is_a_fifth_of_the_world_and_at_most_200():
    def sigma(space):
        return bayes.GeneralizationModel(space).spec.fixed["sigma"]

    tree = bayes.Taxonomy.from_edges((f"n{child}", f"n{(child - 1) // 3}") for child in range(1, 40))
    sized = [bayes.HypothesisSpace.from_sets({"a": [1], "b": [1, 2]}, size={"b": size}) for size in (60, 5000)]
    assert [sigma(space) for space in (tree, *sized)] == pytest.approx([27 / 5, 12, 200])
    assert bayes.GeneralizationModel(tree).predict("n13", "n39").item() < 0.01
    assert bayes.GeneralizationModel(tree).replace(space=sized[0]).spec.fixed["sigma"] == pytest.approx(12)


def test_whole_numbers_may_come_as_floats_as_they_do_from_r(model, trials, fit):
    xr.testing.assert_identical(model.fit(trials, seed=0.0, draws=1000.0, chains=4.0).posterior, fit.posterior)
    assert fit.posterior_predictive(draws=2.0, seed=1.0).sizes["draw"] == 2
    assert model.replace(classes=2.0).spec.classes == 2
    assert fit.simulate(seed=1.0, participants=3.0).person.max() == 2
