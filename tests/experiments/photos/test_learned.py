import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.cluster import hierarchy

import bayes
from experiments.photos.learned import learned_model

NODES = {"all": "abcd", "left": "ab", "right": "cd", **{leaf: leaf for leaf in "abcd"}}
TAXONOMY = bayes.Taxonomy.from_edges(
    [("left", "all"), ("right", "all"), *zip("abcd", ["left"] * 2 + ["right"] * 2, strict=True)]
)


def as_features(values):
    return xr.DataArray(
        np.array(values, float), {"item": [f"p{n}.jpg" for n in range(len(values))]}, ("item", "feature")
    )


@settings(max_examples=12)
@given(st.integers(0, 10_000), st.booleans())
def test_the_model_is_bayes_rule_over_clusters_and_nodes(seed, joined):
    rng = np.random.default_rng(seed)
    features, chances = as_features(rng.normal(size=(12, 4))), rng.dirichlet(np.ones(4), 12)
    percepts = xr.DataArray(chances, {"item": features["item"], "leaf": list("abcd")})
    sigma, photo, node = rng.uniform(1, 9), rng.normal(), rng.normal()
    clusters = hierarchy.to_tree(hierarchy.linkage(features, "average", "cosine"), rd=True)[1]
    hypotheses = [(np.isin(range(12), one.pre_order()), photo * one.is_leaf()) for one in clusters]
    hypotheses += [(percepts.sel(leaf=list(leaves)).sum("leaf").values, node) for leaves in NODES.values()] * joined
    inside, bias = map(np.array, zip(*hypotheses, strict=True))
    size, shown = inside.sum(axis=1), rng.integers(12, size=rng.integers(1, 4))
    posterior = np.exp(bias) * size * np.exp(-size / sigma) * (inside[:, shown] / size[:, None]).prod(axis=1)

    named = {"taxonomy": TAXONOMY, "percepts": percepts, "weight_kind_taxonomy": node} if joined else {}
    model = learned_model(features, sigma=sigma, weight_kind_photo=photo, **named)
    p_yes = model.predict([f"p{n}" for n in shown], features["item"].values)
    assert np.allclose(p_yes, posterior @ inside / posterior.sum(), atol=1e-6)


def test_copies_are_never_told_apart_and_a_blank_photo_serves():
    model = learned_model(as_features([[1, 0], [1, 0], [1, 0.5], [0, 0]]))
    p_yes = model.predict(["p0"], ["p1", "p2", "p3"]).values
    assert p_yes[0] == 1 > p_yes[1] > p_yes[2]
    assert learned_model(as_features([[1, 0], [1, 0]])).predict(["p0"], ["p1"]) == 1


@pytest.mark.slow
def test_the_weight_of_each_kind_is_recovered():
    rng = np.random.default_rng(0)
    features = as_features(rng.normal(size=(16, 3)))
    percepts = xr.DataArray(np.eye(4).repeat(4, axis=0), {"item": features["item"], "leaf": list("abcd")})
    model = learned_model(features, TAXONOMY, percepts, lapse=0.05, weight_kind_taxonomy=1.5)
    design = pd.MultiIndex.from_product(
        [range(30), *[features["item"].values] * 2], names=["participant", "examples", "query"]
    )
    trials = model.simulate(design.to_frame(index=False), seed=0)
    fit = model.replace(weight_kind_taxonomy="infer").fit(trials, method="importance")
    assert fit.summary()["mean"]["weight_kind_taxonomy"] == pytest.approx(1.5, abs=0.3)


def test_what_gives_no_hypotheses_is_refused():
    features = as_features(np.eye(3))
    percepts = xr.DataArray(np.eye(4)[:2], {"item": features["item"][:2], "leaf": list("abcd")})
    for arguments, cause in [
        ([features[:1]], "one photo"),
        ([features, TAXONOMY], "both, or neither"),
        ([features, TAXONOMY, percepts], "lack the photo 'p2.jpg'"),
    ]:
        with pytest.raises(ValueError, match=cause):
            learned_model(*arguments)
