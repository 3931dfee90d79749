import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayes
from experiments.photos.stimuli import photo_trials
from experiments.run import main
from perception import find_images, load_image


@settings(max_examples=8)
@given(seed=st.integers(0, 2**32 - 1), n_trials=st.integers(1, 12))
def test_a_trial_shows_25_different_photos_of_the_right_classes(photos, seed, n_trials):
    trials = photo_trials(photos, bayes.Taxonomy.from_folders(photos), n_trials=n_trials, seed=seed)
    assert trials["trial"].nunique() == n_trials
    for (_, examples, concept), rows in trials.groupby(["trial", "examples", "concept"]):
        assert len({*examples.split("|"), *rows["query"]} & find_images(photos).keys()) == 25
        assert all(f"{concept}/" in example for example in examples.split("|"))
        assert rows["in_concept"].tolist() == [f"{concept}/" in query for query in rows["query"]]
        assert not rows["query_level"].is_monotonic_increasing


def test_too_few_photos_are_refused_and_bare_leaves_are_announced(photos):
    taxonomy, found = bayes.Taxonomy.from_folders(photos), find_images(photos)
    with pytest.raises(ValueError, match="fewer of 'c0000'"):
        photo_trials(dict(list(found.items())[1:]), taxonomy)
    with pytest.warns(UserWarning, match="no photos of 'c0000'"):
        trials = photo_trials(dict(list(found.items())[8:]), taxonomy)
    assert not trials["query"].str.contains("c0000").any()


@pytest.fixture(scope="module")
def experiment(photos, tmp_path_factory):
    out = tmp_path_factory.mktemp("experiment")
    assert main(["stimuli", str(photos), "--n-trials", "4", "--out", str(out)]) == 0
    return out


def test_the_experiments_files_agree_with_the_design(photos, experiment):
    stimuli = json.loads((experiment / "stimuli.json").read_text())
    design = bayes.read_trials(experiment / "design.csv", responses=False).to_frame()
    assert (stimuli["blicket_format"], stimuli["format_version"]) == ("stimuli", 1)
    assert [query for trial in stimuli["trials"] for query in trial["queries"]] == design["query"].tolist()
    for trial in stimuli["trials"]:
        shown = zip(trial["examples"] + trial["queries"], trial["example_images"] + trial["query_images"], strict=True)
        for item, url in shown:
            assert np.abs(np.int16(load_image(experiment / url)) - load_image(photos / item)).mean() < 6
    items = pd.read_csv(experiment / "items.csv")
    assert items["label"].tolist() == [item.split("/")[-2] for item in items["item"]]


def test_folders_named_like_formulas_stay_text_and_are_read_back(photos, tmp_path):
    folder, out = tmp_path / "photos", tmp_path / "out"
    for name, new in (("c0", "=c0"), ("c1", "@c1")):
        shutil.copytree(photos / name, folder / new)
    assert main(["stimuli", str(folder), "--n-trials", "4", "--out", str(out)]) == 0
    for name in ("design.csv", "items.csv"):
        assert not pd.read_csv(out / name, dtype=str).stack().str.startswith(("=", "@")).any()
    taxonomy, labels = bayes.Taxonomy.from_folders(folder), {item: item.split("/")[-2] for item in find_images(folder)}
    expected = bayes.GeneralizationModel(taxonomy, labels).compile(photo_trials(folder, taxonomy, n_trials=4))
    for items in (labels, out / "items.csv"):
        found = bayes.GeneralizationModel(taxonomy, items).compile(out / "design.csv")
        np.testing.assert_allclose(found.p_yes(), expected.p_yes(), rtol=1e-5)


def test_stimuli_json_keeps_every_field_of_version_1(experiment):
    released = json.loads((Path(__file__).parents[2] / "fixtures/stimuli-v1.json").read_text())
    trial = json.loads((experiment / "stimuli.json").read_text())["trials"][0]
    assert {name: type(trial[name]) for name in released["trials"][0]} == {
        k: type(x) for k, x in released["trials"][0].items()
    }


def test_what_goes_online_tells_no_class_level_or_order(experiment):
    online = experiment / "online"
    page, items = (online / "index.html").read_text(encoding="utf-8"), pd.read_csv(experiment / "items.csv")
    files = {path.relative_to(online).as_posix() for path in online.rglob("*.*")}
    assert files == {"index.html", *items["image"]}
    assert not re.search(r"\bc[01]+\b|\bL[0-4]\b|concept|\.png|https?://", page + " ".join(files))
    design = json.JSONDecoder().raw_decode(page.partition('id="design">')[2])[0]
    assert [list(trial.values()) == list(map(sorted, trial.values())) for trial in design["trials"].values()] == [1] * 4
    assert not items["image"].is_monotonic_increasing


@pytest.mark.slow
def test_flat_folders_serve_alone_or_by_name_in_a_taxonomy(photos, tmp_path, capsys):
    for name, folder in zip(["Pug", "collie", "tabby"], sorted(photos.glob("*/*/*/*")), strict=False):
        shutil.copytree(folder, tmp_path / "flat" / name)
    assert main(["stimuli", str(tmp_path / "flat"), "--n-trials", "3", "--out", str(tmp_path / "out")]) == 0
    assert "no groups above them" in capsys.readouterr().out
    design = pd.read_csv(tmp_path / "out/design.csv")
    assert design.groupby("concept")["in_concept"].sum().to_dict() == {"Pug": 3, "collie": 3, "tabby": 3}
    named = photo_trials(tmp_path / "flat", bayes.Taxonomy.wordnet(["n02110958", "n02106030", "n02123045"]))
    assert set(named["concept"][named["example_level"] == "L1"]) == {"n02084071"}  # dog
    with pytest.raises(ValueError, match="all of one class"):
        photo_trials({f"pug/{i}.jpg": Path() for i in range(8)}, bayes.Taxonomy.from_edges([("pug", "dog")]))
