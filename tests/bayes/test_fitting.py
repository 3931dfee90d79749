import itertools
import subprocess
import sys

import arviz as az
import jax
import matplotlib.pyplot as plt
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
import xarray as xr
from numpyro.infer.util import log_density
from scipy import special, stats

import bayes
from bayes import plots
from bayes.core.bound import BoundModel
from bayes.inference.samplers import optimization
from bayes.inference import diagnostics
from bayes.inference.samplers import importance
from bayes.inference.samplers import modes
from bayes.inference.samplers import nuts
from bayes.inference.batches import on_device
from bayes.inference.samplers import density
from bayes.inference.samplers.reparameterization import Bend
from tests.bayes.enumeration import animals, random_trials, random_world, study

QUICK = {"method": "importance", "chains": 1, "draws": 1500}


@pytest.fixture(scope="module")
def quadrature(model, trials):
    """Posterior means, standard deviations and the marginal likelihood, on a grid."""
    sigma, lapse = np.geomspace(0.8, 15, 70), np.linspace(0.001, 0.35, 70)
    log_prior = stats.lognorm.logpdf(sigma, 1.5, scale=12**0.5)[:, None] + stats.beta.logpdf(lapse, 1, 9)
    log_mass = bayes.sweep(model, trials, {"sigma": sigma, "lapse": lapse}) + log_prior
    log_mass += np.log(np.outer(np.gradient(sigma), np.gradient(lapse)))
    weights = log_mass.copy(data=special.softmax(log_mass))
    moments = {
        name: [weights[name].weighted(weights.sum(other)).mean(), weights[name].weighted(weights.sum(other)).std()]
        for name, other in (("sigma", "lapse"), ("lapse", "sigma"))
    }
    return pd.DataFrame(moments, ["mean", "sd"]).astype(float).T, special.logsumexp(log_mass)


def test_a_sweep_equals_single_evaluations(model, trials):
    swept = bayes.sweep(model, trials, {"sigma": [0.01, 4], "lapse": [0, 0.1]})
    for sigma, lapse in itertools.product(swept.sigma.values, swept.lapse.values):
        expected = model.replace(sigma=sigma, lapse=lapse).log_likelihood(trials).sum()
        assert swept.sel(sigma=sigma, lapse=lapse).item() == pytest.approx(expected.item())


@pytest.mark.slow
def test_nuts_and_importance_sampling_equal_quadrature(model, trials, fit, quadrature):
    expected, evidence = quadrature
    quick = model.fit(trials, **QUICK)
    for table in (fit.summary(), quick.summary()):
        assert (abs(table["mean"] - expected["mean"]) < 0.12 * expected["sd"]).all()
        np.testing.assert_allclose(table["sd"], expected["sd"], rtol=0.1)
    assert quick.info["log_marginal_likelihood"] == pytest.approx(evidence, abs=0.05)


def test_lapse_and_guess_together_equal_quadrature(model, trials):
    """The samplers see these two in other coordinates."""
    both = model.replace(sigma=3, guess="infer")
    grid = {"lapse": np.linspace(0.002, 0.4, 100), "guess": np.linspace(0.005, 0.995, 100)}
    log_prior = stats.beta.logpdf(grid["lapse"], 1, 9)[:, None] + stats.beta.logpdf(grid["guess"], 2, 2)
    log_mass = bayes.sweep(both, trials, grid).values + log_prior + sum(np.log(x[1] - x[0]) for x in grid.values())
    quick, weights = both.fit(trials, **QUICK), special.softmax(log_mass)
    assert quick.info["log_marginal_likelihood"] == pytest.approx(special.logsumexp(log_mass), abs=0.05)
    for name, other in (("lapse", 1), ("guess", 0)):
        found = quick.summary().loc[name]
        assert found["mean"] == pytest.approx(weights.sum(other) @ grid[name], abs=0.12 * found["sd"])


def test_a_search_that_ends_on_a_slope_adds_no_mode(model, trials, monkeypatch):
    monkeypatch.setattr(optimization, "STOP", {"maxiter": 4})
    monkeypatch.setattr(optimization, "WITHIN", 1e9)
    with density.double_precision():
        problem = on_device(BoundModel(model.replace(guess="infer"), trials).posterior)
        assert len(modes.find_modes(problem, np.random.default_rng(0))) == 1


def test_a_refit_compiles_nothing_and_a_seed_repeats(model, trials, fit):
    compiled = nuts._advance._cache_size()
    xr.testing.assert_identical(model.fit(trials).posterior, fit.posterior)
    other = model.fit(model.replace(sigma=9, lapse=0.2).simulate(trials), seed=1)
    assert other.summary()["mean"]["sigma"] > fit.summary()["upper"]["sigma"]
    assert nuts._advance._cache_size() == compiled
    assert not jax.config.jax_enable_x64


def test_a_short_run_warns_at_the_callers_line_with_a_remedy(model, trials):
    with pytest.warns(UserWarning, match="Try draws=40") as caught:
        model.fit(trials, draws=20)
    assert {warning.filename for warning in caught} == {__file__}


def test_importance_sampling_says_when_it_fails(model, trials, monkeypatch):
    """A proposal far narrower than the posterior, and never adapted."""
    monkeypatch.setattr("bayes.inference.samplers.importance.ROUNDS", 0)
    narrow = stats.multivariate_t
    monkeypatch.setattr(stats, "multivariate_t", lambda centre, shape, _: narrow(centre, shape / 500, 500))
    with pytest.warns(UserWarning) as caught:
        model.fit(trials, **QUICK)
    assert "method='nuts'" in str(caught[0].message)


@pytest.mark.parametrize("k", [0.3, 1.0])
def test_pareto_k_is_the_tail_index_of_the_weights(k, fit):
    found = importance.smoothed(k * np.random.default_rng(0).exponential(size=100_000))[1]
    assert found == pytest.approx(k, abs=0.15)
    problems = diagnostics.problems(fit.summary(), xr.Dataset(), fit.info | {"pareto_k": found})
    assert ["cannot be trusted" in problem for problem in problems] == [True] * (k > 0.7)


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
    draw = fit.posterior.isel(chain=1, draw=7)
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
        ({"effects": {"noise": "order"}}, "no effect can move it"),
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


def test_a_saved_fit_is_the_same_fit(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded = bayes.load_fit(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.summary(), fit.summary())
    pd.testing.assert_frame_equal(loaded.model.space.edges(), fit.model.space.edges())
    xr.testing.assert_allclose(loaded.per_level("order"), fit.per_level("order"))
    assert repr(loaded.model) == repr(fit.model)
    assert list(az.from_netcdf(tmp_path / "fit.nc").posterior.data_vars) == ["sigma", "lapse"]


def test_percepts_sets_and_own_priors_are_saved(tmp_path):
    class Own(dist.Beta):
        pass

    rng = np.random.default_rng(0)
    world = random_world(rng, photos=True)
    space = bayes.HypothesisSpace.from_sets(world.sets, size={"top": 99})
    priors = {"sigma": dist.TruncatedNormal(5.0, 2.0, low=1.0), "lapse": Own(2.0, 9.0)}
    fit = bayes.GeneralizationModel(space, world.percepts, noise=0.1, **priors).fit(
        random_trials(rng, world, sizes=(2,), negatives=False), **QUICK
    )
    fit.save(tmp_path / "fit.nc")
    loaded = bayes.load_fit(tmp_path / "fit.nc")
    xr.testing.assert_allclose(
        loaded.predict("photo0", ["photo1", "leaf0"]), fit.predict("photo0", ["photo1", "leaf0"])
    )
    assert repr(loaded.model) == repr(fit.model)
    with pytest.raises(ValueError, match="Own is not one of NumPyro's"):
        loaded.model.fit(loaded.trials)


def test_other_files_are_refused_by_name(fit, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("bayes.inference.saving.FORMAT_VERSION", 7)
        fit.save(tmp_path / "later.nc")
    animals().to_csv(tmp_path / "table.nc")
    for name, message in (("later.nc", "format version 7"), ("table.nc", "not a netCDF")):
        with pytest.raises(ValueError, match=f"{name}.*{message}"):
            bayes.load_fit(tmp_path / name)


def test_a_failed_save_leaves_the_earlier_file(fit, tmp_path, monkeypatch):
    def fail(descriptor):
        raise OSError(28, "disk full")

    (tmp_path / "fit.nc").write_text("earlier")
    monkeypatch.setattr("os.fsync", fail)
    with pytest.raises(OSError, match="disk full"):
        fit.save(tmp_path / "fit.nc")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.slow
def test_the_model_runs_when_arviz_is_imported_first():
    code = """
import arviz, numpyro.distributions, bayes, pandas
from numpyro.infer.util import log_density
model = bayes.GeneralizationModel(bayes.HypothesisSpace.from_sets({"a": [1]}), lapse=0.5)
trials = pandas.DataFrame({"examples": [1], "query": 1, "response": 1})
print(log_density(model.to_numpyro(trials), (), {}, {})[0])
"""
    assert float(subprocess.check_output([sys.executable, "-c", code], text=True)) == pytest.approx(np.log(0.75))


def test_a_proposal_can_follow_the_thinnest_ridge():
    part = importance._Part.of(Bend(0, 0, 1), np.zeros(2), np.array([[20, 20], [20, 20 + 1e-12]]))
    assert np.isfinite(part.log_density(np.ones((1, 2))))
