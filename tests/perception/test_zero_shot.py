import numpy as np
import pandas as pd
import pytest
import torch

import bayes
from perception import load_encoder, perceive, zero_shot_classifier
from perception.classifier.prompts import leaf_prompts
from perception.features import texts
from perception.features.hub import HubText
from tests.perception.tiny import draw_noise, save_model


def taxonomy(**parents):
    return bayes.Taxonomy.read(pd.DataFrame(parents.items(), columns=["child", "parent"]))


@pytest.fixture(scope="module")
def siglip(tmp_path_factory):
    folder = tmp_path_factory.mktemp("siglip")
    return str(folder), *save_model("siglip", folder)


def test_parents_and_synonyms_settle_a_name():
    wordnet = leaf_prompts(bayes.Taxonomy.wordnet(leaves=["n02012849", "n03126707", "n02128925"]))["prompt"]
    assert wordnet.to_dict() == {
        "n02012849": "a photo of a crane, a kind of wading bird.",
        "n03126707": "a photo of a crane, a kind of lifting device.",
        "n02128925": "a photo of a jaguar or panther, a kind of big cat.",
    }
    own = leaf_prompts(taxonomy(egg_cup="root", jaguar="car", car="root"))["prompt"]
    assert own.to_dict() == {"egg_cup": "a photo of an egg cup.", "jaguar": "a photo of a jaguar, a kind of car."}


@pytest.mark.parametrize("names", [["other dog 1"], ["dog1", "dog2"], ["n02110341"], ["17"], ["Misc"]])
def test_names_that_describe_nothing_get_a_warning(names):
    with pytest.warns(UserWarning, match=f"do not say what they look like, such as '{names[0]}'"):
        leaf_prompts([*names, "pug"])


def test_ordinary_names_get_none():
    assert len(leaf_prompts(["Boeing 747", "otter", "4x4", "mother", "t-shirt", "狗"])) == 6
    assert leaf_prompts(bayes.Taxonomy.everyday())["prompt"].nunique() > 3000


@pytest.mark.slow
def test_percepts_are_the_softmax_of_the_models_own_logits(siglip, tmp_path):
    from transformers import AutoTokenizer

    folder, model, processor = siglip
    pixels = processor(draw_noise(tmp_path, 4), return_tensors="pt")["pixel_values"]
    sentences = {"b": "a blicket", "d": "two daxes on a table", "w": "wug"}
    tokens = AutoTokenizer.from_pretrained(folder)(list(sentences.values()), padding="max_length", max_length=64)
    with torch.no_grad():
        expected = model(torch.tensor(tokens["input_ids"]), pixels).logits_per_image.softmax(1).numpy()
    assert np.ptp(expected) > 0.05
    for encoder in (folder, f"gist+{folder}"):
        percepts = perceive(tmp_path, encoder, taxonomy=sentences)
        assert percepts["leaf"].values.tolist() == list(sentences)
        assert np.allclose(percepts, expected, atol=1e-4)


@pytest.mark.slow
def test_a_stopped_run_goes_on_and_only_new_names_are_read(siglip, tmp_path, monkeypatch):
    encoder, read, tokens = load_encoder(siglip[0]), [], HubText.tokens

    def stopping(self, batch):
        if "a photo of a wug." in batch and "stopped" not in read:
            read.append("stopped")
            raise KeyboardInterrupt
        read.extend(text[13:-1] for text in batch if text.startswith("a photo"))
        return tokens(self, batch)

    monkeypatch.setattr(HubText, "tokens", stopping)
    monkeypatch.setattr(texts, "_CPU_BATCH", 2)
    with pytest.raises(KeyboardInterrupt):
        zero_shot_classifier(["dax", "fep", "wug"], encoder, cache=tmp_path / "cache")
    resumed = zero_shot_classifier(["wug", "fep", "dax"], encoder, cache=tmp_path / "cache")
    assert read == ["dax", "fep", "stopped", "wug"]
    fresh = zero_shot_classifier(["wug", "fep", "dax"], encoder, cache=False)
    assert np.allclose(resumed.weights, fresh.weights, atol=1e-4)


def test_what_cannot_be_perceived_by_name_is_refused():
    for classes, cause in [("pug", "one string"), (["pug", "pug"], "at least two"), (["pug", "bus"], "cannot read")]:
        with pytest.raises(ValueError, match=cause):
            zero_shot_classifier(classes, "gist")


@pytest.mark.slow
def test_siglip_tells_a_chilli_from_a_cucumber(data):
    """Only real weights can show that the texts are padded and pooled as SigLIP was trained."""
    photos = [data / f"lewis-frank-2018/upstream/images/c{domain}_sub1.jpg" for domain in (1, 2, 3)]
    names = ["green chilli", "school bus", "dalmatian", "cucumber", "van", "pug"]
    assert perceive(photos, taxonomy=names).idxmax("leaf").values.tolist() == names[:3]
