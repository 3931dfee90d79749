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
from experiments.stimuli.lists import attention_check, deal
from experiments.stimuli.procedure import read_document, read_words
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


@given(seed=st.integers(0, 2**32 - 1), n_trials=st.integers(1, 60), length=st.integers(1, 14))
def test_lists_have_no_concept_twice_and_use_every_trial(seed, n_trials, length):
    rng = np.random.default_rng(seed)
    trials = {f"t{i}": (f"L{rng.integers(4)}", f"c{rng.integers(12)}") for i in range(n_trials)}
    lists = deal(trials, length, rng)
    expected = min(length, len({concept for _, concept in trials.values()}))
    assert {(len(one), len({trials[trial][1] for trial in one})) for one in lists} == {(expected, expected)}
    assert {trial for one in lists for trial in one} == set(trials)


def test_lists_are_even_across_levels_and_trials():
    trials = {f"t{i}": (f"L{i % 4}", f"c{i}") for i in range(40)}
    lists = deal(trials, 12, np.random.default_rng(0))
    assert {tuple(sorted(trials[trial][0] for trial in one)) for one in lists} == {
        tuple(sorted(["L0", "L1", "L2", "L3"] * 3))
    }
    assert set(pd.Series(np.ravel(lists)).value_counts()) == {30}


@given(seed=st.integers(0, 2**32 - 1), n_classes=st.integers(2, 9))
def test_an_attention_check_has_no_look_alike(seed, n_classes):
    labels = {f"{i}.jpg": f"c{i % n_classes}" for i in range(8 * n_classes)}
    check = attention_check(labels, np.random.default_rng(seed))
    wanted = {labels[photo] for photo in check["examples"]}
    assert [photo for photo in check["queries"] if labels[photo] in wanted] == check["examples"]
    assert 0 < len(check["examples"]) < len(set(check["queries"])) == len(check["queries"]) <= 20


@given(seed=st.integers(0, 2**32 - 1), n_classes=st.integers(2, 12), depth=st.integers(0, 2))
def test_shallow_taxonomies_give_trials_on_the_levels_that_they_have(seed, n_classes, depth):
    rng = np.random.default_rng(seed)
    paths = [["all", *(f"g{rng.integers(2)}" for _ in range(depth)), f"c{i}"] for i in range(n_classes)]
    nodes = [["-".join(path[: i + 1]) for i in range(len(path))] for path in paths]
    taxonomy = bayes.Taxonomy.from_edges({edge for path in nodes for edge in zip(path[1:], path, strict=False)})
    photos = {f"{path[-1]}/{i}.jpg": Path() for path in nodes for i in range(8)}
    trials = photo_trials(photos, taxonomy, seed=seed)
    assert trials["trial"].nunique() == 4 * n_classes
    for (_, examples, concept), rows in trials.groupby(["trial", "examples", "concept"]):
        inside = {photo for photo in photos if re.match(f"{concept}[-/]", photo)}
        assert len(inside & {*examples.split("|")}) == 5
        assert len({*examples.split("|"), *rows["query"]}) == 5 + len(rows) <= 25
        assert rows["in_concept"].tolist() == rows["query"].isin(inside).tolist()
        assert set(rows["in_concept"]) == {0, 1}
        assert len(rows) == 20 or n_classes < 4 or depth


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


def test_the_users_own_files_in_the_output_folder_stay_as_they_are(photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    edges = bayes.Taxonomy.from_folders(photos).edges()[["child", "parent"]].to_csv(sep=";", index=False)
    own = {"taxonomy.csv": edges, "wording.toml": 'next = "Weiter"'}
    for name, text in own.items():
        Path(name).write_text(text)
    flags = "--n-trials 1 --taxonomy taxonomy.csv --wording wording.toml --out ."
    assert main(["stimuli", str(photos), *flags.split()]) == 0
    assert {name: Path(name).read_text() for name in own} == own


def test_documents_and_words_are_read_as_windows_saves_them(tmp_path):
    for name in ("a.md", "a.txt", "a.HTML"):
        (tmp_path / name).write_bytes("\ufeff# Café <b>\r\n".encode())
    assert read_document(tmp_path / "a.md") == "<h1>Café &lt;b&gt;</h1>\n"
    assert read_document(tmp_path / "a.txt") == '<p class="plain"># Café &lt;b&gt;</p>'
    assert read_document(tmp_path / "a.HTML") == "# Café <b>\n"
    (tmp_path / "words").write_bytes("\ufeffdax \r\n\r\n fép\r\n".encode())
    assert read_words(tmp_path / "words", 2) == ["dax", "fép"]


@pytest.mark.parametrize(
    ("flag", "value", "content", "message"),
    [
        ("--consent", "form.docx", b"PK", "Save it as Markdown"),
        ("--consent", "form.txt", "é".encode("cp1252"), "Save it as UTF-8"),
        ("--consent", "gone.md", None, "no file gone.md"),
        ("--instructions", "a.md", b" \n", "is empty"),
        ("--words", "w.txt", b"dax\nfep", "4 trials, each with its own word"),
        ("--words", "w.txt", b"dax\nDax", "more than once"),
        ("--words", "w.txt", b"dax, fep, wug, zav", "one word a line"),
        ("--wording", "w.toml", b'nxet = "Weiter"', "Did you mean 'next'"),
        ("--wording", "w.toml", b'question = "Which {wort}?"', "must have {word}"),
        ("--wording", "w.toml", b"next = Weiter", "cannot be read"),
        ("--save-to", "answers", None, "whole https:// address"),
        ("--completion-url", "C1A2B3", None, "not the code"),
        ("--per-participant", "0", None, "from 1 to"),
        ("--attention-checks", "-1", None, "from 0 to"),
    ],
)
def test_a_bad_setting_is_named_with_its_mend(photos, tmp_path, monkeypatch, capsys, flag, value, content, message):
    monkeypatch.chdir(tmp_path)
    if content:
        Path(value).write_bytes(content)
    assert main(["stimuli", str(photos), "--n-trials", "4", flag, value]) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.rglob("*.html"))
