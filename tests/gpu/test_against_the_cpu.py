"""Hold every path that runs on a GPU to the CPU's result, and print both times. `make test-gpu` runs this file.

With BLICKET_TEST_DEVICE=cpu, the CPU takes the GPU's place. That checks these tests themselves, and nothing else.
"""

import os
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

import perception
import sequences
from perception import ssltt
from perception.devices import GPU_TOLERANCE
from tests.perception.tiny import draw_noise, save_model

pytestmark = pytest.mark.slow

NAMED = os.environ.get("BLICKET_TEST_DEVICE")
CONTEXTS = {"a": "kitchen", "b": "kitchen", "c": "bath", "d": "bath"}


@pytest.fixture(scope="module")
def gpu():
    """By name, so that a faulty GPU fails the tests, and is not replaced by the CPU."""
    if not (NAMED or torch.cuda.is_available() or torch.backends.mps.is_available()):
        pytest.skip("torch sees no GPU")
    return NAMED or ("cuda" if torch.cuda.is_available() else "mps")


@pytest.fixture(scope="module")
def photos(gpu, tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for seed, name in enumerate(CONTEXTS):
        draw_noise(folder / name, 8, seed)
    return folder


@pytest.fixture
def on_both(request, capsys):
    """Returns the results of ``work(device)`` on the CPU and on the GPU. The times include loading and compiling."""

    def run(work, gpu, cpu="cpu"):
        results, seconds = [], []
        for device in (cpu, gpu):
            start = time.perf_counter()
            results.append(work(device))
            seconds.append(time.perf_counter() - start)
        with capsys.disabled():
            print(f"\n{request.node.name}: {seconds[0]:.2f} s on the CPU, {seconds[1]:.2f} s on {gpu}")
        return results

    return run


def assert_rows_agree(expected, found):
    expected, found = np.asarray(expected), np.asarray(found)
    assert np.all(np.linalg.norm(found - expected, axis=1) <= GPU_TOLERANCE * np.linalg.norm(expected, axis=1))


@pytest.mark.parametrize("name", ["gist", "resnet18.a1_in1k", "dinov2", "mae", "siglip2"])
def test_features(name, gpu, photos, on_both, tmp_path):
    if name in ("dinov2", "mae", "siglip2"):
        save_model(name, name := tmp_path)

    def features(device):
        return perception.extract_features(photos, perception.load_encoder(name, device=device), cache=False)

    assert_rows_agree(*on_both(features, gpu))


@pytest.mark.parametrize("kind", ["pretrained", "zero-shot", "trained"])
def test_the_classifier(kind, gpu, photos, on_both, tmp_path):
    if kind == "zero-shot":
        save_model("siglip", tmp_path)

    def percepts(device):
        name = tmp_path if kind == "zero-shot" else "resnet18.a1_in1k"
        encoder = perception.load_encoder(name, image_size=64, device=device)
        features = perception.extract_features(photos, encoder, cache=False)
        classifier = {
            "pretrained": lambda: perception.pretrained_classifier(encoder),
            "zero-shot": lambda: perception.zero_shot_classifier(["dax", "fep", "wug"], encoder, cache=False),
            "trained": lambda: perception.train_classifier(features),
        }[kind]()
        return classifier.percepts(features)

    expected, found = on_both(percepts, gpu)
    assert abs(found - expected).sum("leaf").max() < 0.1


@pytest.mark.parametrize(("precision", "tolerance"), [("32-true", 0.01), ("auto", 0.05)])
def test_ssltt(precision, tolerance, gpu, photos, on_both, tmp_path):
    if gpu == "mps":
        pytest.skip("SSLTT does not run on Apple's GPU")
    frames = sequences.simulate_camera(sequences.select_objects(sequences.read_clips(photos), CONTEXTS))
    settings = ssltt.Settings.preset("small", precision=precision, learning_rate=1e-4)
    first, second = tmp_path / "first.safetensors", tmp_path / "second.safetensors"
    files = iter([first, second])

    def run(device):
        path = next(files)
        for steps in (2, 4):  # The second call resumes from the checkpoint.
            losses = ssltt.train(frames, replace(settings, steps=steps), path, device=device)
        layers = ssltt.embed(first, frames, device=device)
        return losses, layers, ssltt.odd_one_out(layers, frames, device=device)

    (losses, layers, accuracy), found = on_both(run, gpu)
    assert np.allclose(found[0], losses, rtol=tolerance)
    assert_rows_agree(layers["representation"], found[1]["representation"])
    assert np.allclose(found[2], accuracy, atol=0.02)


@pytest.mark.parametrize("method", ["importance", "nuts"])
def test_a_fit(method, on_both):
    import jax

    import bayes

    if not NAMED and jax.default_backend() != "gpu":
        pytest.skip('JAX sees no GPU. Its GPU build is installed with pip install "jax[cuda13]"')
    taxonomy = bayes.Taxonomy.from_edges([*CONTEXTS.items(), ("kitchen", "home"), ("bath", "home")])
    design = pd.MultiIndex.from_product(
        [range(40), ["a", "a|a|a", "a|b"], list(CONTEXTS)], names=["participant", "examples", "query"]
    )
    truth = bayes.GeneralizationModel(taxonomy, sigma=2, lapse=0.1)
    trials = truth.simulate(design.to_frame(index=False), seed=0)

    def fit(device):
        with jax.default_device(device):
            return truth.replace(sigma="infer", lapse="infer").fit(trials, method=method, seed=0).summary()

    expected, found = on_both(fit, jax.devices()[0], cpu=jax.devices("cpu")[0])
    assert (abs(found["mean"] - expected["mean"]) < 0.3 * expected["sd"]).all()
