from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import pdist, squareform
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct
from sklearn.linear_model import Ridge

from perception import align, extract_features, load_encoder
from perception.alignment import ridge
from perception.alignment.matching import by_photo
from tests.perception.tiny import draw_noise

NAMES = [f"{number:02}" for number in range(20)]


def world(seed, n_photos=60):
    """People heed three features, and the encoder's cosine is swamped by twelve others."""
    features = np.random.default_rng(seed).normal(size=(n_photos, 15))
    return features, np.exp(-squareform(pdist(features[:, :3])) / 2)


@settings(max_examples=12)
@given(st.integers(0, 1000))
def test_the_map_is_a_ridge_regression_filled_up_by_its_posterior_correlations(seed):
    features, similarities = world(seed, 25)
    rated, new, similarities = features[: (n := 10 + seed % 11)], features[20:], similarities[:n, :n]
    mapping, penalty = ridge.fit(rated, similarities, seed)
    mapping = mapping._replace(novelty=(novelty := seed % 4 / 3))
    alpha, centre = penalty * rated.var(axis=0).sum(), rated.mean(axis=0)
    mean = Ridge(alpha).fit(rated, ridge.embedding(similarities)).predict(new)
    process = GaussianProcessRegressor(DotProduct(1e-9, "fixed"), alpha=alpha).fit(rated - centre, np.zeros(n))
    covariance = process.predict(new - centre, return_cov=True)[1]
    scale = np.sqrt(novelty * (1 - (mean**2).sum(axis=1)).clip(0) / covariance.diagonal())
    dots = mean @ mean.T + covariance * np.outer(scale, scale)
    assert np.allclose(mapping(new) @ mapping(new).T, dots / np.sqrt(np.outer(dots.diagonal(), dots.diagonal())))


def test_an_encoder_that_tells_no_photos_apart_has_no_score():
    predicted = ridge.held_out(np.ones((20, 3)), similarities := world(0, 20)[1], folds := ridge.deal(20, 0), 0)
    assert np.isnan(ridge.correlation(predicted[pairs := ridge.within_folds(folds)], similarities[pairs]))


@settings(max_examples=3)
@given(st.integers(0, 1000))
def test_no_rating_of_a_held_out_photo_bears_on_its_scores(seed):
    (features, similarities), folds = world(seed, 20), ridge.deal(20, seed)
    own = folds == 0
    changed = np.where(own[:, None] | own, 5 * world(seed + 1, 20)[1], similarities)
    before, after = (ridge.held_out(features, table, folds, seed) for table in (similarities, changed))
    assert np.array_equal(before[np.ix_(own, own)], after[np.ix_(own, own)])
    assert np.array_equal(np.isfinite(before), folds[:, None] == folds)
    assert not np.allclose(before, after, equal_nan=True)


def test_aligning_finds_what_people_heed_on_any_scale_and_nothing_in_noise():
    (features, similarities), folds = world(0, 100), ridge.deal(100, 0)
    pairs = ridge.within_folds(folds)

    def r(table):
        return np.corrcoef(ridge.held_out(features, table, folds, 0)[pairs], table[pairs])[0, 1]

    assert r(similarities) > np.corrcoef(ridge.cosines(features)[pairs], similarities[pairs])[0, 1] + 0.3
    assert r(7 * similarities - 3) == pytest.approx(r(similarities))
    assert abs(r(world(1, 100)[1])) < 0.12


def table(names=NAMES):
    return pd.DataFrame(world(0, len(names))[1], names, names)


def test_a_name_is_a_photos_id_file_name_or_stem():
    items = [f"set/{name}.jpg" for name in NAMES]
    assert by_photo(table(["set\\00.jpg", "01.JPG", *NAMES[2:]]).iloc[::-1], items).equals(
        table(items).iloc[::-1, ::-1]
    )
    assert by_photo(table(["caf\u00e9", *NAMES[1:]]), ["Cafe\u0301.jpg", *items[1:]]).index[0] == "Cafe\u0301.jpg"
    with pytest.warns(UserWarning, match="1 photo.*'spare.png'"):
        by_photo(table(), [*items, "spare.png"])


@pytest.mark.parametrize(
    ("similarities", "more", "cause"),
    [
        (table(["tiger", *NAMES[1:]]), [], "match no photo: 'tiger'. The photos without a name are '00.jpg'"),
        (table(), ["00.png"], "'00' could be"),
        (table([*NAMES, "00.jpg"]), [], "in two ways"),
        (table(NAMES[:9]), [], "too few"),
        (table().iloc[1:], [], "same photos"),
        (table().where(table() > 0.3), [], "gaps"),
        (table() * 0, [], "equally similar"),
        (table().to_numpy(), [], "not a table"),
    ],
)
def test_a_table_that_does_not_fit_the_photos_is_refused(similarities, more, cause):
    with pytest.raises(ValueError, match=cause):
        by_photo(similarities, [f"{name}.jpg" for name in NAMES] + more)


def test_an_aligned_encoder_of_the_first_format_gives_the_cosines_that_it_gave(tmp_path):
    draw_noise(tmp_path, 3, seed=1)
    features = extract_features(
        tmp_path, load_encoder(Path(__file__).parents[2] / "fixtures/aligned-encoder-v1.safetensors")
    )
    assert np.allclose(1 - pdist(features, "cosine"), [0.440462, 0.458383, 0.657455], atol=1e-4)


def test_the_aligned_encoder_is_saved_and_serves_for_new_photos(tmp_path):
    draw_noise(tmp_path / "rated", 20)
    draw_noise(tmp_path / "new", 3, seed=1)
    alignment = align(tmp_path / "rated", table(), "gist")
    held = np.triu(alignment.similarities["aligned"].notnull(), 1)
    raw = 1 - squareform(pdist(extract_features(tmp_path / "rated", "gist"), "cosine"))
    assert alignment.r["raw"] == pytest.approx(np.corrcoef(raw[held], table().to_numpy()[held])[0, 1])
    alignment.save(path := tmp_path / "aligned.safetensors")
    features = extract_features(tmp_path / "new", load_encoder(path))
    assert np.allclose(features, extract_features(tmp_path / "new", alignment.encoder), atol=1e-6)
    assert load_encoder(f"{path}+gist").n_features == features.sizes["feature"] + 960
    for call, cause in [
        (lambda: align(tmp_path / "rated", table(), str(path)), "aligned already"),
        (lambda: load_encoder(f"{path}:ssltt2"), "no layer"),
        (lambda: alignment.save(tmp_path / "aligned.pt"), "ends in .safetensors"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()
