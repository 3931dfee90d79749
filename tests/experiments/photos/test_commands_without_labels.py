"""The commands on photos whose classes no classifier was trained on."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayes
import perception
import sequences
from experiments.run import main
from perception import ssltt
from tests.perception.tiny import save_model

pytestmark = pytest.mark.slow


def run(out, *arguments):
    assert main([*map(str, arguments), "--out", str(out)]) == 0
    return json.loads((out / "summary.json").read_text())


def named(photos, *names):
    return [next(photos.rglob(f"{name}.png")) for name in names]


@pytest.fixture(scope="module")
def siglip(tmp_path_factory):
    save_model("siglip", folder := tmp_path_factory.mktemp("siglip"))
    return folder


@pytest.fixture(scope="module")
def checkpoint(photos, tmp_path_factory):
    path = tmp_path_factory.mktemp("ssltt") / "run.safetensors"
    found = perception.find_images(photos)
    frames = pd.DataFrame({"path": map(str, found.values()), "object": list(found), "frame": 0})
    frames = frames.assign(category=frames["object"].str.split("/").str[3], context=frames["object"].str[:2])
    settings = ssltt.Settings.preset("small", hidden_size=32, output_size=16, batch_size=32, steps=30)
    ssltt.train(sequences.simulate_camera(frames, 2, min_area=1), replace(settings, min_crop=1), path)
    return path


@pytest.fixture
def ratings(photos, tmp_path):
    """Simulated: two photos are as alike as their top halves are."""
    stems = [path.stem for path in sorted(photos.rglob("*-[01].png"))]
    (tmp_path / "rated.txt").write_text("\n".join(map(str, named(photos, *stems))))
    alike = [[(a[0] == b[0]) + (a[1] == b[1]) for b in stems] for a in stems]
    pd.DataFrame(alike, stems, stems).to_csv(tmp_path / "similar.csv")
    return tmp_path / "rated.txt", tmp_path / "similar.csv"


@pytest.mark.usefixtures("undrawn")
def test_zero_shot_percepts_are_over_the_users_own_leaves(photos, siglip, tmp_path):
    (own := tmp_path / "own.csv").write_text("child,parent\npug,dog\nother dog 1,dog\ndog,root\nbus,root\n")
    options = ["--zero-shot", "--taxonomy", own, "--encoder", siglip]
    summary = run(tmp_path / "a", "perceive", photos / "c0/c00/c000", *options)
    assert any("'other dog 1'" in warning for warning in summary["warnings"])
    percepts = bayes.read_percepts(tmp_path / "a/percepts.nc")
    assert set(percepts["leaf"].values) == {"pug", "other dog 1", "bus"}

    shown = named(photos, "0000-0", "0001-0")
    asking = ["predict", "--examples", shown[0], "--queries", shown[1]]
    expected = bayes.GeneralizationModel(bayes.Taxonomy.read(own), percepts).predict(["0000-0"], ["0001-0"]).item()
    stored = ["--classifier", tmp_path / "a/classifier.safetensors", "--taxonomy", own]
    for way in (options, options[1:], stored):
        assert run(tmp_path / "b", *asking, *way)["queries"][0]["p_yes"] == pytest.approx(expected, abs=1e-4)
    run(tmp_path / "b", *asking, *options, "--hypotheses", "learned")
    assert set(pd.read_csv(tmp_path / "b/hypotheses.csv")["kind"]) >= {"taxonomy", "photo"}


@pytest.mark.usefixtures("undrawn")
def test_photos_are_taken_for_everyday_things_by_default(photos, siglip, tmp_path, monkeypatch):
    monkeypatch.setattr("experiments.photos.vision.DEFAULT_IMAGE_TEXT", str(siglip))
    few = bayes.Taxonomy.from_edges([("potato", "thing"), ("rabbit", "thing")])
    monkeypatch.setattr("bayes.Taxonomy.everyday", lambda: few)
    example, query = named(photos, "0000-0", "0000-1")
    run(tmp_path / "a", "predict", "--examples", example, "--queries", query)
    assert set(pd.read_csv(tmp_path / "a/photos.csv")["name"]) <= {"potato", "rabbit"}
    rows = [f"{trial},0000-{trial},0000-{query},{query % 2}\n" for trial in range(3) for query in (4, 5)]
    (tmp_path / "trials.csv").write_text("trial,examples,query,response\n" + "".join(rows))
    summary = run(tmp_path / "b", "concepts", example.parent, "--trials", tmp_path / "trials.csv")
    assert Path(summary["encoder"]).name == siglip.name


@pytest.mark.usefixtures("undrawn")
def test_a_word_is_learned_with_no_names_at_all(photos, tmp_path):
    examples = named(photos, "0000-0", "0000-1", "0000-2")
    options = ["--hypotheses", "learned", "--encoder", "gist"]
    queries = run(tmp_path, "predict", "--examples", *examples, "--queries", photos / "c0/c00", *options)["queries"]
    assert ["0000-" in row["query"] for row in queries] == [True] * 8 + [False] * 24
    assert queries[8]["p_yes"] < 0.3


@pytest.mark.usefixtures("undrawn")
def test_concepts_with_an_ssltt_checkpoint_and_sigma_from_the_validation_photos(
    photos, checkpoint, lay_out, tmp_path, monkeypatch
):
    monkeypatch.setattr("experiments.photos.benchmark.validation.SHARES_OF_LEAVES", (0.0125, 0.2, 1.6))
    options = ["--train", lay_out(tmp_path / "train", 40, seed=1), "--encoder", checkpoint, "--sigma", "auto"]
    summary = run(tmp_path / "a", "concepts", photos, *options, "--n-trials", 16, "--hypotheses", "learned")
    assert summary["methods"]["VG-full"]["ap"] > max(0.9, summary["methods"]["NN"]["ap"])
    assert {"VG-learned", "VG-joined"} < set(summary["methods"])
    tried = pd.read_csv(tmp_path / "a/sigma.csv", index_col="sigma")["ap"]
    assert summary["sigma"] == tried.idxmax()
    run(tmp_path / "b", "concepts", lay_out(tmp_path / "other", 8, seed=2), *options, "--n-trials", 8)
    assert pd.read_csv(tmp_path / "b/sigma.csv", index_col="sigma")["ap"].equals(tried)


@pytest.mark.usefixtures("undrawn")
def test_concepts_without_classes(photos, tmp_path):
    summary = run(tmp_path, "concepts", photos, "--hypotheses", "learned", "--encoder", "gist", "--n-trials", 16)
    assert set(summary["methods"]) == {"VG-learned", "NN", "NV", "IC"}


def test_align_improves_on_held_out_photos_and_its_encoder_serves(photos, ratings, tmp_path):
    summary = run(tmp_path / "a", "align", *ratings, "--encoder", "gist")
    assert summary["r"]["raw"] < 0.8 < 0.95 < summary["r"]["aligned"]
    pairs = pd.read_csv(tmp_path / "a/pairs.csv")
    assert np.corrcoef(pairs["aligned"], pairs["people"])[0, 1] == pytest.approx(summary["r"]["aligned"])
    assert {path.stem for path in (tmp_path / "a").glob("*.svg")} == {"held-out", "matrices", "map"}
    example, *asked = named(photos, "0000-5", "0011-5", "0100-5", "1111-5")
    options = ["--hypotheses", "learned", "--encoder", tmp_path / "a/aligned.safetensors"]
    queries = run(tmp_path / "b", "predict", "--examples", example, "--queries", *asked, *options)["queries"]
    assert queries[0]["query"].endswith("0011-5.png")
    assert queries[0]["p_yes"] > 2 * queries[1]["p_yes"]


def test_each_layer_of_an_ssltt_network_is_scored(checkpoint, ratings):
    scores = perception.align(ratings[0], bayes.read_similarities(ratings[1]), str(checkpoint)).scores
    assert [name.partition(".safetensors")[2] for name in scores.index] == [
        *("", ":ssltt1", ":ssltt2", ":ssltt_output", ":vla1", ":vla2", ":vla_output")
    ]
    assert scores["raw"].nunique() == 7


def test_options_that_do_not_go_together_are_refused(photos, ratings, tmp_path, capsys):
    for arguments, message in [
        (["align", photos / "c0", ratings[1]], "16 of the 32 names in the similarities match no photo"),
        (["perceive", photos, "--taxonomy", "everyday"], "Add --zero-shot"),
        (["perceive", photos, "--zero-shot", "--taxonomy", "imagenet", "--encoder", "gist"], "cannot read names"),
        (["predict", "--examples", "pug", "--queries", "collie", "--hypotheses", "learned"], "for photo files"),
        (["concepts", photos, "--sigma", "auto"], "Add --train"),
    ]:
        assert main([*map(str, arguments), "--out", str(tmp_path / "out")]) == 2
        assert message in capsys.readouterr().err
