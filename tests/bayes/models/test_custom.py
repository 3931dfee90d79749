import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
import xarray as xr
from numpyro import handlers
from numpyro.infer import Predictive
from scipy import special, stats

import bayes
from experiments.study.reports import report_fit
from tests.bayes.enumeration import animals

TAXONOMY = bayes.Taxonomy.read(animals())
QUICK = {"method": "importance", "chains": 1, "draws": 1500}


def restated(rows):
    """The built-in model with noise = 0.1."""
    size = TAXONOMY.to_frame().n_leaves.to_numpy()
    inside = pd.DataFrame(0.9 * TAXONOMY.membership.toarray().T + 0.1 * size / 12, TAXONOMY.leaves)
    sets = {cell: np.log(inside.loc[cell.split("|")] / size).sum().to_numpy() for cell in rows["examples"].unique()}
    evidence = np.array([sets[cell] for cell in rows["examples"]])
    query = inside.loc[rows["query"]].to_numpy()
    return lambda sigma: (jax.nn.softmax(evidence + np.log(size) - size / sigma[..., None]) * query).sum(axis=1)


def closeness(rows):
    gap = (rows["query"].astype(float) - rows["examples"].astype(float)).abs().to_numpy()
    return lambda slope: jnp.exp(-slope * gap)


LINE = pd.DataFrame(
    [(f"p{n}", "ab"[n % 2], 0, query) for n in range(40) for query in (0, 1, 2, 4)],
    columns=["participant", "order", "examples", "query"],
)


@pytest.fixture(scope="module")
def own_fit(model, trials):
    custom = bayes.CustomModel(restated, sigma=dist.LogNormal(np.log(12) / 2, 1.5), lapse="infer", guess=0.3)
    return custom.replace(effects={"sigma": "order"}).fit(trials, **QUICK)


@pytest.mark.slow
def test_restating_a_built_in_model_gives_its_posterior(model, trials, own_fit):
    built_in = model.replace(effects={"sigma": "order"}).fit(trials, **QUICK)
    pd.testing.assert_frame_equal(own_fit.summary(), built_in.summary(), rtol=1e-3)
    assert own_fit.info["log_marginal_likelihood"] == pytest.approx(built_in.info["log_marginal_likelihood"])
    predictions = (one.predict("dog1", ["dog2", "cat1"], conditions={"order": "b"}) for one in (own_fit, built_in))
    xr.testing.assert_allclose(*predictions, rtol=1e-3)
    table = bayes.compare({"own": own_fit, "built in": built_in}, method="kfold", folds=2)
    assert table.elpd["own"] == pytest.approx(table.elpd["built in"], abs=0.01)


def test_a_file_holds_no_code(own_fit, tmp_path):
    own_fit.save(path := tmp_path / "fit.nc")
    bare = bayes.load_fit(path)
    pd.testing.assert_frame_equal(bare.summary(), own_fit.summary())
    bare.save(tmp_path / "again.nc")
    with pytest.raises(ValueError, match=r"needs the function restated.*model=model"):
        bare.per_level()
    xr.testing.assert_allclose(
        bayes.load_fit(tmp_path / "again.nc", model=own_fit.model).per_level(), own_fit.per_level()
    )
    with pytest.raises(ValueError, match="another 'guess'"):
        bayes.load_fit(path, model=own_fit.model.replace(guess=0.4))
    with pytest.raises(ValueError, match="predictions differ"):
        bayes.load_fit(path, model=own_fit.model.replace(function=lambda rows: lambda sigma: restated(rows)(2 * sigma)))


@pytest.mark.slow
def test_report_and_numpyro_and_no_pymc(own_fit, trials):
    assert "From 960 answers in 160 trials" in str(report_fit(own_fit))
    for explicit in (False, True):
        program = own_fit.model.to_numpyro(trials, observed=False, explicit=explicit)
        assert Predictive(program, num_samples=3)(jax.random.key(0))["response"].shape == (3, 960)
    for call in (own_fit.model.to_pymc, lambda trials: own_fit.model.fit(trials, backend="pymc")):
        with pytest.raises(ValueError, match="cannot go to PyMC"):
            call(trials)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("prior", "moved"),
    [
        (dist.HalfNormal(1), 0.5 * np.e),
        (dist.Uniform(0.25, 2.25), 0.25 + 2 * special.expit(special.logit(0.125) + 1)),
        (dist.TruncatedNormal(1, 1, low=0.2), 0.2 + 0.3 * np.e),
        (dist.Normal(3, 0.1), 1.5),
    ],
)
def test_a_link_follows_from_the_priors_support(prior, moved):
    model = bayes.CustomModel(closeness, slope=prior, effects={"slope": "order"})
    trace = jax.tree.map(np.asarray, {"slope": 0.5, "slope_order": np.ones(1)})
    program = handlers.substitute(handlers.seed(model.to_numpyro(LINE, observed=False, explicit=True), 0), trace)
    belief = handlers.trace(program).get_trace()["response"]["fn"].belief
    np.testing.assert_allclose(belief[np.array([1, 5])], np.exp([-0.5, -moved]), rtol=1e-5)


@pytest.mark.slow
def test_ratings_recovery_and_sweeps():
    model = bayes.CustomModel(
        closeness, slope=dist.LogNormal(0, 0.5), lapse=0.1, family="rating", scale=(0, 6), precision=8
    )
    trials = model.replace(slope=0.7).simulate(LINE)
    p, frame = 0.9 * np.exp(-0.7 * LINE["query"]) + 0.05, trials.to_frame()
    expected = stats.betabinom.logpmf(frame.response, 6, 8 * p, 8 * (1 - p)).sum()
    assert bayes.sweep(model, trials, {"slope": [0.7, 2]})[0].item() == pytest.approx(expected)
    result = bayes.recover(model, LINE, n_sets=3, sampler=QUICK).parameters
    np.testing.assert_allclose(result["mean"], result["truth"], rtol=0.3)


def test_predict_hands_conditions_to_the_function():
    model = bayes.CustomModel(lambda rows: (base := rows["base"].to_numpy(float), lambda: base)[1])
    assert model.predict("a", "b", conditions={"base": 0.25}).item() == 0.25
    with pytest.raises(KeyError, match="conditions="):
        model.predict("a", "b")


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (closeness, {}, "'slope' has no prior"),
        (closeness, {"slope": "infer"}, "slope has no default prior"),
        (closeness, {"slope": 1, "slop": 1}, "takes no parameter 'slop'"),
        (closeness, {"slope": dist.Normal(0, 1)}, r"row 2: closeness\(slope=-.*between 0 and 1"),
        (closeness, {"slope": dist.Poisson(1)}, "continuous"),
        (closeness, {"slope": 1, "decision": "draw"}, "decision is 'draw'"),
        (lambda rows: np.ones(len(rows)), {}, "must return a function"),
        (lambda rows: lambda a: a, {"a": dist.Beta(1, 1)}, r"shape \(\).*each of the 160 rows"),
        (lambda rows: lambda a: a * np.ones((len(rows), 1)), {"a": dist.Beta(1, 1)}, r"shape \(160, 1\)"),
        (lambda rows: lambda a: a * np.full(len(rows), np.nan), {"a": dist.Beta(1, 1)}, "belief nan"),
        (lambda rows: lambda a: np.exp(-a) * np.ones(len(rows)), {"a": dist.Beta(1, 1)}, "use jax.numpy"),
        (lambda rows: lambda a: jnp.sqrt(a * np.zeros(len(rows))), {"a": dist.Beta(1, 1)}, "no finite gradient by 'a'"),
        (lambda rows: lambda lapse: lapse, {}, "applied after the belief"),
    ],
)
def test_bad_functions_are_refused_before_sampling(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        bayes.CustomModel(function, lapse=0.1, **arguments).fit(LINE.assign(response=1))
