import tracemalloc
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import special
from sklearn.linear_model import LogisticRegression

from perception import load_classifier, train_classifier
from perception.classifier import adagrad
from perception.classifier.adagrad import Sample, descend
from perception.classifier.confusion import accuracy, perplexity, smoothed_confusion
from perception.classifier.temperature import fit_temperature
from perception.classifier.unlearning import unlearn

FIXTURE = Path(__file__).parents[2] / "fixtures" / "classifier-v1.safetensors"


def blobs(counts, n_features=4, gap=2.0, seed=0):
    """Unit Gaussians, class k at `gap` along feature k, so that the true logits are gap · x_k."""
    labels = np.repeat(np.arange(len(counts)), counts)
    values = np.random.default_rng(seed).normal(size=(len(labels), n_features)) + gap * np.eye(n_features)[labels]
    items = [f"c{label}/{row}.jpg" for row, label in enumerate(labels)]
    return xr.DataArray(values.astype(np.float32), {"item": items}, ("item", "feature")), labels


def sample_of(features, labels):
    return Sample.standardised(features.values, labels, labels.max() + 1, np.arange(len(labels)))


def after(epochs, *settings):
    return next(islice(descend(*settings, seed=0), epochs - 1, None))


@pytest.fixture(scope="module")
def unbalanced():
    return train_classifier(blobs([900, 150, 150])[0])


@pytest.mark.slow
def test_adagrad_reaches_scikit_learns_optimum():
    features, labels = blobs([100] * 3)
    sample = sample_of(features, labels)
    inputs = sample.read(sample.rows)[0].numpy()
    peer = LogisticRegression(C=1 / (0.05 * 300), fit_intercept=False, tol=1e-8).fit(inputs, labels)
    assert np.allclose(after(150, sample, 0.1, 0.05).weights, peer.coef_, atol=0.02)


@pytest.mark.slow
def test_unbalanced_classes_give_the_posterior_under_equal_classes(unbalanced):
    test = blobs([200] * 3, seed=1)[0]
    percepts = unbalanced.percepts(test)
    assert np.abs(percepts - special.softmax(2 * test.values[:, :3], axis=1)).mean() < 0.035
    assert np.allclose(percepts.mean("item"), 1 / 3, atol=0.03)


@pytest.mark.slow
def test_the_papers_percepts_are_the_true_classes_behind_each_top_class(unbalanced):
    test, truth = blobs([3000] * 3, seed=1)
    top = unbalanced.percepts(test).values.argmax(axis=1)
    percepts = unbalanced.percepts(test, "confusion").values
    for leaf in range(3):
        assert np.allclose(percepts[top == leaf], np.bincount(truth[top == leaf]) / np.sum(top == leaf), atol=0.07)


def test_the_confusion_runs_from_predicted_to_true_under_equal_classes():
    # Class 0 is always seen as 0; class 1, ten times as common, half of the time.
    truth, predicted = np.repeat([0, 1, 1], [1000, 5000, 5000]), np.repeat([0, 0, 1], [1000, 5000, 5000])
    assert np.allclose(smoothed_confusion(truth, predicted, 2), [[2 / 3, 0], [1 / 3, 1]], atol=1e-3)


def test_kneser_ney_by_hand():
    # Counts [[2, 1], [0, 3]]: the discount is 2 / (2 + 2·2), and the continuation is (2, 3) / 5.
    rows = np.array([[2 - 1 / 3 + 2 / 3 * 0.4, 1 - 1 / 3 + 2 / 3 * 0.6], [0.4 / 3, 3 - 1 / 3 + 0.6 / 3]]) / 3
    confusion = smoothed_confusion(np.array([0, 0, 0, 1, 1, 1]), np.array([0, 0, 1, 1, 1, 1]), 2)
    assert np.allclose(confusion, rows / rows.sum(axis=0))


@given(st.lists(st.lists(st.integers(0, 3), min_size=1, max_size=8), min_size=4, max_size=4))
def test_any_confusion_has_positive_columns_that_sum_to_one(seen):
    truth, predicted = np.repeat(range(4), [len(row) for row in seen]), np.concatenate(seen)
    confusion = smoothed_confusion(truth, predicted, 4)
    assert confusion.min() > 0
    assert np.allclose(confusion.sum(axis=0), 1)
    assert perplexity(np.full((4, 4), 0.25), truth, predicted) == pytest.approx(4)


def test_unlearning_is_one_real_gradient_step_uphill():
    features, labels = blobs([30, 20, 10], n_features=25, gap=1.5)
    sample = sample_of(features, labels)
    regression = after(10, sample, 0.1, 1e-3)
    predicted, rho = unlearn(regression, sample, 0.6)
    assert accuracy(labels, regression.predict(sample)) > 0.85
    assert accuracy(labels, predicted) == pytest.approx(0.6, abs=0.02)
    for row in sample.rows:
        x, y = sample.read(np.array([row]))
        weights = regression.weights.double().requires_grad_()
        torch.nn.functional.cross_entropy(x.double() @ weights.T + sample.log_prior, y).backward()
        assert (x.double() @ (weights + rho * weights.grad / regression.squared_gradients).T).argmax() == predicted[row]


@pytest.mark.slow
def test_unlearning_predicts_what_leaving_each_photo_out_does():
    features, labels = blobs([20] * 3, n_features=40)
    sample = sample_of(features, labels)
    inputs = sample.read(sample.rows)[0].numpy()
    peer = LogisticRegression(C=1 / (0.1 * 60), fit_intercept=False)
    real = np.array(
        [peer.fit(np.delete(inputs, i, 0), np.delete(labels, i)).predict(inputs[[i]])[0] for i in range(60)]
    )
    regression = after(30, sample, 0.1, 0.1)
    assert np.mean(regression.predict(sample) == real) < 0.8
    assert np.mean(unlearn(regression, sample, accuracy(labels, real))[0] == real) > 0.88


@pytest.mark.parametrize("temperature", [0.5, 3])
def test_the_temperature_is_recovered(temperature):
    features, labels = blobs([2000] * 4)
    assert fit_temperature(2.0 * features.values * temperature, labels) == pytest.approx(temperature, rel=0.05)


@pytest.mark.slow
def test_a_few_easy_photos_do_not_make_the_classifier_certain():
    features = blobs([3, 3], gap=50)[0]
    features[:, 3] = 1
    classifier = train_classifier(features)
    for kind in ("probabilities", "confusion"):
        own = classifier.percepts(features, kind).values[range(6), [0, 0, 0, 1, 1, 1]]
        assert np.all((own > 0.6) & (own < 0.99))


@pytest.mark.slow
def test_training_streams_its_features(tmp_path, monkeypatch):
    for name, value in {"_CHUNK_VALUES": 2**16, "LEARNING_RATES": [0.3], "PENALTIES": [0.1], "MAX_EPOCHS": 1}.items():
        monkeypatch.setattr(adagrad, name, value)
    features = blobs([2000] * 2, n_features=2000, gap=6)[0]
    np.save(tmp_path / "features.npy", features)
    mapped = features.copy(data=np.load(tmp_path / "features.npy", mmap_mode="r"))
    expected = train_classifier(features)
    tracemalloc.start()
    streamed = train_classifier(mapped)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < features.nbytes / 5
    assert np.allclose(streamed.weights, expected.weights, atol=1e-6)


@pytest.mark.slow
def test_select_and_calibrate(unbalanced):
    test = blobs([300] * 2, seed=2)[0]
    pair = unbalanced.select(["c1", "c0"])
    whole = unbalanced.percepts(test).sel(leaf=["c1", "c0"])
    assert np.allclose(pair.percepts(test), whole / whole.sum("leaf"), atol=1e-6)
    with pytest.raises(ValueError, match="no confusion matrix"):
        pair.percepts(test, "confusion")
    calibrated = replace(pair, temperature=9).calibrate(test)
    assert calibrated.temperature == pytest.approx(pair.temperature, rel=0.3)
    assert np.allclose(calibrated.confusion.diagonal(), special.ndtr(2**0.5), atol=0.04)


@pytest.mark.slow
def test_a_saved_classifier_gives_the_same_percepts(unbalanced, tmp_path):
    unbalanced.save(tmp_path / "new" / "c.safetensors")
    loaded, test = load_classifier(tmp_path / "new" / "c.safetensors"), blobs([5] * 3)[0]
    for kind in ("probabilities", "confusion"):
        xr.testing.assert_identical(loaded.percepts(test, kind), unbalanced.percepts(test, kind))
    assert loaded.diagnostics == unbalanced.diagnostics
    assert repr(loaded).startswith("Classifier(3 leaves on 4 features")


def test_a_classifier_of_the_first_format_is_read():
    classifier = load_classifier(FIXTURE)
    features = xr.DataArray([[2 * np.log(3), 0]], {"item": ["a"]}, ("item", "feature"))
    assert np.allclose(classifier.percepts(features).sel(leaf=["cat", "dog"]), [0.75, 0.25])
    assert np.allclose(classifier.percepts(features, "confusion"), [0.9, 0.1])
    with pytest.raises(ValueError, match="another encoder"):
        classifier.percepts(features.assign_attrs(encoder_probe=np.array([1, -2.0])))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (safetensors.numpy.save({}, {"blicket_format": "classifier", "format_version": "2"}), "format version 2"),
        (safetensors.numpy.save({"weights": np.ones(2)}), "holds no classifier"),
        (b"cut short", "damaged"),
    ],
    ids=["later", "foreign", "damaged"],
)
def test_other_files_are_refused_by_name(tmp_path, content, message):
    (tmp_path / "c.safetensors").write_bytes(content)
    with pytest.raises(ValueError, match=rf"c\.safetensors.*{message}"):
        load_classifier(tmp_path / "c.safetensors")


@pytest.mark.slow
def test_bad_training_data_is_refused(unbalanced):
    features = blobs([4, 4])[0]
    for arguments, message in [
        ((blobs([4])[0],), "1 class"),
        ((blobs([4, 1])[0],), "'c1' has one photo"),
        ((features, ["a", "b"]), "2 labels for 8 photos"),
        ((features * np.nan,), "NaN"),
        ((features * 0,), "same features"),
        ((features.values,), "DataArray"),
    ]:
        with pytest.raises(ValueError, match=message):
            train_classifier(*arguments)
    with pytest.raises(ValueError, match="no class 'x'"):
        unbalanced.calibrate(features, ["x"] * 8)
    with pytest.raises(ValueError, match="probabilities or confusion"):
        unbalanced.percepts(features, "top")
