import itertools
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from PIL import Image

import sequences
from experiments.aubret import run_protocol
from experiments.run import main
from perception import ssltt
from perception.ssltt.training import Schedule, Trainer
from tests.sequences.films import film

CONTEXTS = {"mug": "kitchen", "kettle": "kitchen", "bread": "kitchen", "soap": "_$bath$", "towel": "_$bath$"}
CONTEXTS |= {"sponge": "_$bath$"}
TINY = ["--set", "steps=2", "image_size=16", "hidden_size=16", "output_size=8", "batch_size=8"]


def draw(paths, size=20):
    rng = np.random.default_rng(0)
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(256, size=(4, 4, 3), dtype=np.uint8)).resize((size, size)).save(path)


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    draw(f"clips/{name}/{thing}/images/{frame}.png" for name in CONTEXTS for thing in "abcd" for frame in range(3))
    Path("contexts.csv").write_text("category,context\n" + "".join(f"{a},{b}\n" for a, b in CONTEXTS.items()))
    Path("taxonomy.csv").write_text("child,parent\n" + "".join(f"{name},thing\n" for name in CONTEXTS))
    return ["ssltt", "clips", "--contexts", "contexts.csv", "--out", "out"]


@pytest.fixture
def undrawn(monkeypatch):
    """Reports make their figures but do not render them, which takes most of a small command's time."""
    monkeypatch.setattr("experiments.report.Report.figure", lambda *_, **__: None)


@pytest.mark.slow
def test_the_whole_protocol_makes_the_papers_figures(inputs):
    flags = ["--p-switch", "0.2", "1", "--controls", "--seeds", "2", "--seed", "3", "--taxonomy", "taxonomy.csv"]
    assert main([*inputs, *flags, *TINY]) == 0
    summary, results = json.loads(Path("out/summary.json").read_text()), xr.load_dataset("out/results.nc")
    figures = {f"figure{number}" for number in (3, 4, 5, "6a", "6b", 7)} | {"losses", "generalization"}
    assert {path.stem for path in Path("out").glob("*.svg")} == figures
    assert [(run["model"], run["p_switch"]) for run in summary["runs"] if run["seed"] == 4] == [
        ("both", 0.2),
        ("both", 1),
        ("label", 0.2),
        ("temporal", 0.2),
        ("shuffled", 0.2),
    ]
    assert summary["generalization"]["taxonomy"] == pytest.approx(1 / 4)
    accuracy = results["odd_one_out"].sel(p_switch=0.2, label="context", layer="ssltt2")
    assert summary["odd_one_out"]["context"]["ssltt2"] == pytest.approx(accuracy.sel(model="both").mean())
    assert accuracy.sel(model="label").isnull().all()

    # The figure of one run is that of its checkpoint on the objects listed as held out.
    objects = pd.read_csv("out/objects.csv").query("split == 'test'")
    test = sequences.read_clips("clips").merge(objects)
    again = ssltt.odd_one_out(ssltt.embed("out/checkpoints/both-p0.2-seed4.safetensors", test), test, seed=4)
    assert again.sel(label="context", layer="ssltt2") == accuracy.sel(model="both", seed=4)


@pytest.mark.usefixtures("undrawn")
def test_still_photos_and_one_loss_serve_and_what_cannot_be_measured_is_told(inputs):
    draw(f"photos/{name}/{number}.png" for name in "abc" for number in range(3))
    assert main(["ssltt", "photos", "--random-contexts", "2x1", "--out", "out", *TINY, "losses=label"]) == 0
    summary = json.loads(Path("out/summary.json").read_text())
    assert summary["counts"]["train"] == {"context": 2, "category": 2, "object": 4, "frame": 32}
    assert summary["odd_one_out"]["category"] == dict.fromkeys(["representation", "vla1", "vla2", "vla_output"])
    assert any("no triplet for context_other_category, category, instance" in text for text in summary["warnings"])


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--p-switch", "0.1", "10"], "p_switch is 10"),
        (["--set", "step=5"], "no setting 'step'"),
        (["--set", "steps=many"], "steps is 'many'"),
        (["--batch-size", "1"], "batch_size is 1"),
        (["--batch-size", "4", "--set", "batch_size=8"], "both --batch-size and --set"),
        (["--device", "cuda:99"], "no device 'cuda:99'"),
        (["--test-fraction", "40"], "test_fraction is 40"),
        (["--min-objects", "5"], "lower min_objects"),
        (["--contexts", "taxonomy.csv"], "taxonomy.csv has no column"),
        (["--taxonomy", "clips/mug"], "is unknown"),
    ],
)
def test_bad_input_is_refused_before_any_training(inputs, capsys, flags, cause):
    assert main([*inputs, *flags]) == 2
    assert cause in capsys.readouterr().err
    assert not Path("out").exists()


def test_test_objects_must_be_unseen(inputs):
    frames = sequences.select_objects(sequences.read_clips("clips"), CONTEXTS)
    with pytest.raises(ValueError, match="both trained and tested on"):
        run_protocol(frames[::2], frames[1::2], ssltt.Settings.preset("small"), "out")


@pytest.mark.slow
def test_the_paper_preset_trains_on_mvimgnets_layout_with_the_authors_table(data, tmp_path):
    table = data / "mvimgnet/room_assignment_balanced.json"
    ids = [category for members in json.loads(table.read_text()).values() for category in members]
    draw(tmp_path / f"{category}/0000{thing}/images/001.jpg" for category in ids for thing in "ab")
    contexts = sequences.read_contexts(table)
    frames = sequences.select_objects(sequences.read_clips(tmp_path, contexts), contexts)
    assert (frames["context"].nunique(), frames["category"].nunique()) == (8, 80)
    trainer = Trainer(Schedule(frames, ssltt.Settings.preset("paper", batch_size=3, steps=1), seed=0), "cpu")
    list(trainer.steps(ssltt.Footage(frames, 224)))  # Not `train`, whose checkpoint would be 400 MB.
    assert np.isfinite([trainer.latest_losses()[name] for name in ("temporal", "label")]).all()
    assert trainer.network.backbone.n_features == 2048


@pytest.mark.slow
@pytest.mark.usefixtures("undrawn")
def test_the_manuals_examples_run(inputs, run_examples):
    draw(f"clips/{name}/{thing}/images/{frame}.png" for name in CONTEXTS for thing in "abcd" for frame in range(10))
    names = run_examples("docs/ssltt.md")
    assert names["accuracy"].notnull().all()


@pytest.mark.usefixtures("undrawn")
def test_videos_and_a_table_of_what_occurs_together_serve(inputs, capsys):
    rng = np.random.default_rng(0)
    for name, thing in itertools.product(CONTEXTS, "abc"):
        film(Path(f"videos/{name}/{thing}.mp4"), rng.integers(256, size=(8, 32, 32, 3)))
    Path("seen.csv").write_text("Category,Scene\n" + "".join(f"{a},{b}\n" for a, b in CONTEXTS.items()))
    assert main(["ssltt", "videos", "--co-occurrence", "seen.csv", "--fps", "2", "--out", "out", *TINY]) == 0
    counts = json.loads(Path("out/summary.json").read_text())["counts"]
    assert counts["train"] == {"context": 2, "category": 6, "object": 12, "frame": 48}
    objects = pd.read_csv("out/objects.csv")
    assert objects["category"].map(CONTEXTS).groupby(objects["context"]).nunique().tolist() == [1, 1]
    assert main([*inputs, "--n-contexts", "2"]) == 2
    assert "--co-occurrence" in capsys.readouterr().err
