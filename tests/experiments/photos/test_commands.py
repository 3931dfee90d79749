import json
import shutil
import warnings
from operator import eq
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayes
from experiments.photos.predict import report_photos
from experiments.photos.speed import time_extraction
from experiments.run import main
from tests.perception.tiny import save_model, skip_unless_downloaded, tiny_for_published

pytestmark = pytest.mark.slow


def run(out, *arguments):
    assert main([*map(str, arguments), "--out", str(out)]) == 0
    return json.loads((out / "summary.json").read_text())


@pytest.fixture(scope="module")
def train(lay_out, tmp_path_factory):
    return lay_out(tmp_path_factory.mktemp("train"), 5, seed=1)


@pytest.fixture(scope="module")
def perceived(photos, train, tmp_path_factory):
    out = tmp_path_factory.mktemp("perceived")
    run(out, "perceive", photos, "--train", train, "--encoder", "gist")
    return out


@pytest.mark.usefixtures("undrawn")
def test_perceive_writes_percepts_and_a_classifier_that_gives_them_again(photos, perceived, tmp_path):
    percepts = bayes.read_percepts(perceived / "percepts.nc")
    assert percepts.idxmax("leaf").values.tolist() == [item.split("/")[-2] for item in percepts["item"].values]
    summary = run(tmp_path, "perceive", photos, "--classifier", perceived / "classifier.safetensors")
    assert (summary["accuracy"], summary["n_photos"], summary["doubtful"]) == (1, 128, [])
    assert np.allclose(bayes.read_percepts(tmp_path / "percepts.nc"), percepts)


@pytest.mark.usefixtures("undrawn")
def test_concepts_on_generated_trials(photos, train, tmp_path):
    summary = run(tmp_path, "concepts", photos, "--train", train, "--encoder", "gist", "--n-trials", 16, "--refits")
    assert summary["ground_truth"] == "the sampled node"
    assert set(summary["methods"]) == {"VG", "VG-full", "NP", "NV", "PM", "HC", "HB", "IC", "NN"}
    assert summary["methods"]["VG-full"]["ap"] > summary["methods"]["PM"]["ap"]
    assert list(summary["confusion"]) == ["training", "validation", "unlearned", "ten refits"]


def predict(photos, perceived, examples, queries, negatives=(), sigma=4.0):
    return report_photos(
        [str(next(photos.rglob(name))) for name in examples],
        [str(query) for query in queries],
        negatives=[str(next(photos.rglob(name))) for name in negatives],
        taxonomy=bayes.Taxonomy.from_folders(photos),
        encoder=None,
        parameters={"sigma": sigma},
        classifier=perceived / "classifier.safetensors",
    )


def test_varied_examples_widen_the_concept_and_negatives_narrow_it(photos, perceived, tmp_path):
    report = predict(photos, perceived, ["0000-0.png", "0001-0.png", "0011-0.png"], [photos / "c0"])
    report.write(tmp_path)
    assert "concept is c00 " in report.answer
    ranked = pd.read_csv(tmp_path / "queries.csv")
    assert (ranked["p_yes"] > 0.5).tolist() == ["/c00/" in query for query in ranked["query"]]
    assert ranked["p_yes"].is_monotonic_decreasing
    alone, told = (predict(photos, perceived, ["0000-0.png"], [], no) for no in ([], ["0001-0.png"]))
    assert told.summary["hypotheses"][0]["probability"] > alone.summary["hypotheses"][0]["probability"] + 0.3


def test_the_report_shows_where_the_word_stops(photos, perceived, monkeypatch):
    drawn = []
    monkeypatch.setattr("experiments.photos.predict.draw_gallery", lambda _, paths, __: drawn.append(paths))
    report = predict(photos, perceived, ["0000-0.png", "0011-0.png"], [photos], sigma=16)
    p_yes = pd.DataFrame(report.summary["queries"]).set_index("query")["p_yes"]
    groups = [p_yes[p_yes >= 0.75], p_yes[(p_yes < 0.75) & (p_yes > 0.25)], p_yes[p_yes <= 0.25]]
    assert list(report.summary["verdicts"].values()) == [len(group) for group in groups] == [32, 32, 64]
    for group, paths in zip(groups, drawn[1:], strict=True):
        assert (len(paths), paths[0], paths[-1]) == (16, Path(group.index[0]), Path(group.index[-1]))


def test_a_photo_of_nothing_in_the_taxonomy_is_pointed_out(photos, perceived, tmp_path):
    odd = shutil.copy(next(photos.rglob("1111-0.png")), tmp_path / "$odd_$.png")
    with pytest.warns(UserWarning, match="other 8 classes"):
        report = predict(photos / "c0", perceived, ["0000-0.png"], [odd])
    assert report.summary["doubtful"] == [odd.as_posix()]
    assert "no known class" in str(report)


def test_real_dalmatians_and_dogs(data):
    folder = data / "lewis-frank-2018/upstream/images"

    def concept(*names):
        examples = [str(folder / f"c3_{name}.jpg") for name in names]
        report = report_photos(examples, [], negatives=[], taxonomy=None, encoder="resnet18.a1_in1k", parameters={})
        return report.summary["hypotheses"][0]["name"]

    assert (concept("sub3", "sub4", "sub5"), concept("sub3", "bas2", "bas4")) == ("dalmatian", "dog")


@pytest.mark.usefixtures("undrawn")
def test_by_default_a_potato_is_a_potato(data, tmp_path):
    skip_unless_downloaded("google/siglip-base-patch16-224")
    potato, chilli = (data / f"lewis-frank-2018/upstream/images/c1_{name}.jpg" for name in ("sup2", "sub1"))
    run(tmp_path, "predict", "--examples", potato, "--queries", chilli)
    assert "potato" in pd.read_csv(tmp_path / "photos.csv")["name"][0]


def test_every_photo_command_takes_a_device_and_a_batch_size(photos, train, tmp_path, monkeypatch, capsys):
    def stop(_, batch):
        raise ValueError(f"a batch of {len(batch)}")

    stems = [path.stem for path in sorted(photos.rglob("*-0.png"))]
    pd.DataFrame([[sum(map(eq, a, b)) for b in stems] for a in stems], stems, stems).to_csv(tmp_path / "similar.csv")
    monkeypatch.setattr("perception.Encoder.__call__", stop)
    monkeypatch.setenv("BLICKET_CACHE", str(tmp_path / "cache"))
    for command in [
        ["predict", "--examples", photos / "c0", "--queries", photos / "c1", "--hypotheses", "learned"],
        ["perceive", photos, "--train", train],
        ["concepts", photos, "--hypotheses", "learned", "--n-trials", 4],
        ["align", photos, tmp_path / "similar.csv"],
    ]:
        for flags, message in [(["--device", "cuda:99"], "no device 'cuda:99'"), (["--batch-size", 3], "batch of 3")]:
            assert main([*map(str, [*command, *flags, "--encoder", "gist", "--out", tmp_path / "out"])]) == 2
            assert message in capsys.readouterr().err


def test_bad_input_is_one_message_and_no_output(photos, perceived, tmp_path, capsys):
    (tmp_path / "broken.jpg").write_text("no photo")
    stored = ["--classifier", perceived / "classifier.safetensors"]
    for arguments, message in [
        (["perceive", tmp_path, *stored], "broken.jpg"),
        (["perceive", tmp_path / "gone"], "no photo or folder"),
        (["perceive", photos / "c0/c00/c000/c0000", *stored, "--image-size", 32], "another encoder"),
        (["concepts", photos, "--refits"], "--train"),
        (["stimuli", tmp_path], "no class folder"),
    ]:
        assert main([*map(str, arguments), "--out", str(tmp_path / "out")]) == 2
        assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_the_timed_loops_compute_the_same_features(monkeypatch):
    monkeypatch.setattr("torch.get_num_threads", lambda: 1)
    table = time_extraction(n_photos=2)
    assert len(table) == 3
    assert table["largest_difference"].max() < 1e-3


@pytest.mark.parametrize("page", ["photos", "benchmark", "align"])
@pytest.mark.usefixtures("undrawn")
def test_the_manual(page, photos, train, tmp_path, monkeypatch, run_examples):
    """Tiny models with random weights stand in folders and under names that the published ones have."""
    monkeypatch.chdir(tmp_path)
    save_model("siglip", "google/siglip-base-patch16-224")
    save_model("dinov2", "facebook/dinov2-small")
    monkeypatch.setattr("timm.create_model", tiny_for_published)
    shutil.copytree(photos, "photos")
    shutil.copytree(train, "labelled")
    Path("new").mkdir()
    for name, photo in zip("abc", sorted(photos.rglob("*.png"))[::40], strict=False):
        shutil.copy(photo, f"new/{name}.jpg")
    Path("taxonomy.csv").write_text("child,parent\npug,dog\ncollie,dog\ndog,thing\nbus,thing\n")
    stems = [path.stem for path in sorted(photos.rglob("*-0.png"))]
    pd.DataFrame([[sum(map(eq, a, b)) for b in stems] for a in stems], stems, stems).to_csv("similarities.csv")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Left out 112 photo")
        run_examples(f"docs/{page}.md")
