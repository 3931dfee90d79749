from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.metrics import silhouette_score

from perception.ssltt import odd_one_out, sparsity, tsne
from perception.ssltt.evaluation import draw_triplets


def table(contexts=2, categories=2, objects=2, frames=2):
    cells = product(range(contexts), range(categories), range(objects), range(frames))
    rows = [(f"{a}", f"{a}{b}", f"{a}{b}{c}") for a, b, c, _ in cells]
    return pd.DataFrame(rows, columns=["context", "category", "object"])


def allowed(frames):
    """For each label, which frames may be each anchor's positive and which its foil."""
    context, category, thing = (frames[name].to_numpy(str) == frames[name].to_numpy(str)[:, None] for name in frames)
    other = ~np.eye(len(frames), dtype=bool)
    return {
        "context": (context & other, ~context),
        "context_other_category": (context & ~category, ~context),
        "category": (category & other, context & ~category),
        "instance": (thing & other, category & ~thing),
    }


@given(st.integers(0, 999), st.integers(1, 24))
def test_triplets_are_all_and_only_those_allowed(seed, count):
    frames = table(3, 2, 2, 2).sample(count, random_state=seed)
    triplets = draw_triplets(frames, 400, seed)
    for label, (positives, foils) in allowed(frames).items():
        anchor, positive, foil = triplets[label].T
        usable = (positives.any(axis=1) & foils.any(axis=1))[:, None]
        assert np.array_equal(np.bincount(anchor, minlength=count), 400 * usable[:, 0])
        for drawn, permitted in [(positive, positives), (foil, foils)]:
            seen = np.zeros_like(permitted)
            seen[anchor, drawn] = True
            assert np.array_equal(seen, permitted & usable)


def test_accuracy_is_that_of_all_triplets_enumerated():
    frames, rng = table(2, 2, 2, 3).sample(frac=1, random_state=0), np.random.default_rng(0)
    values = rng.normal(size=(24, 6)) + sum(rng.normal(size=(8, 6))[pd.factorize(frames[name])[0]] for name in frames)
    values *= rng.uniform(0.1, 10, (24, 1))
    near = 1 - cdist(values, values, "cosine")
    right = (near[:, :, None] > near[:, None, :]) & (near[:, :, None] > near[None, :, :])
    measured = odd_one_out({"layer": values}, frames, n_triplets=2000)
    for label, (positives, foils) in allowed(frames).items():
        expected = right[positives[:, :, None] & foils[:, None, :]].mean()
        assert measured.sel(label=label).item() == pytest.approx(expected, abs=0.01)


def test_noise_is_at_chance_and_ties_are_wrong():
    frames, rng = table(3, 3, 3, 20), np.random.default_rng(0)
    collapsed = rng.uniform(1, 2, (540, 1)) * rng.random(64)
    layers = {"noise": rng.normal(size=(540, 64)), "collapsed": collapsed.astype("f4"), "dead": np.zeros((540, 4))}
    np.testing.assert_allclose(odd_one_out(layers, frames), [[1 / 3, 0, 0]] * 4, atol=0.03)


def test_knowing_categories_alone_inflates_only_the_plain_context_measure():
    frames = table(4, 2, 2, 20)
    values = pd.get_dummies(frames["category"]).to_numpy() + np.random.default_rng(0).normal(0, 0.01, (320, 8))
    accuracy = odd_one_out({"layer": values}, frames).sel(layer="layer")
    np.testing.assert_allclose(accuracy[:3], [2 / 3, 1 / 3, 1], atol=0.04)


def test_a_label_without_triplets_is_nan():
    accuracy = odd_one_out({"layer": np.eye(8)}, table(objects=1))
    assert accuracy.isnull().squeeze().values.tolist() == [False, False, False, True]


def test_embeddings_that_do_not_fit_are_refused():
    for values in (np.eye(3), np.full((16, 2), np.nan)):
        with pytest.raises(ValueError, match="finite numbers for each of 16"):
            odd_one_out({"layer": values}, table())


def test_sparsity_is_the_share_of_silent_units():
    assert sparsity({"layer": np.array([[0, 0, 1, -1], [0, 2, 2, 2]])}).item() == 3 / 8


def test_tsne_keeps_clusters_with_their_rows():
    group = np.arange(90) % 3
    points = tsne(np.eye(3)[group] + np.random.default_rng(0).normal(0, 0.05, (90, 3)), n_points=60)
    assert len(points) == 60
    assert silhouette_score(points, group[points.index]) > 0.7
