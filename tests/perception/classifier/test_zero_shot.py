import numpy as np
import pandas as pd
import pytest
import torch

import bayes
from perception import load_encoder, perceive, zero_shot_classifier
from perception.classifier.prompts import leaf_prompts
from perception.features import texts
from perception.features.encoders import DEFAULT_IMAGE_TEXT
from perception.features.hub import HubText
from tests.perception.tiny import draw_noise, save_model, skip_unless_downloaded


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


def test_an_animal_as_food_is_described_as_food():
    prompts = leaf_prompts(bayes.Taxonomy.wordnet(leaves=["n02537085", "n07794452"]))["prompt"]
    assert "food." not in prompts["n02537085"]
    assert prompts["n07794452"] == "a photo of trout meat, cut up as food."


def test_the_everyday_taxonomys_vectors_come_with_the_package():
    with np.load(texts.EVERYDAY_VECTORS) as file:
        assert set(file["texts"]) == set(leaf_prompts(bayes.Taxonomy.everyday())["prompt"])
        assert np.allclose(np.linalg.norm(file["vectors"].astype(float), axis=1), 1, atol=1e-3)


def test_those_vectors_serve_only_the_model_that_made_them():
    class Constant(torch.nn.Module):
        def forward(self, tokens):
            return self.vector.expand(len(tokens), -1)

    with np.load(texts.EVERYDAY_VECTORS) as file:
        text, stored, probe = str(file["texts"][7]), file["vectors"][7], file["probe"]
    for own, expected in [(probe, stored), (1.01 * probe, 1.01 * probe)]:
        (tower := Constant()).vector = torch.tensor(own)
        encoder = texts.TextEncoder(tower, lambda batch: torch.zeros(len(batch), 1), "constant", "cpu")
        assert np.array_equal(texts.text_vectors([text, "a new sentence"], encoder, cache=False), [expected, own])


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["clip", "chinese-clip", "blip", "altclip"])
def test_padding_plays_no_part_in_a_names_vector(kind, tmp_path):
    from transformers import AutoTokenizer

    model, processor = save_model(kind, tmp_path / "model")
    pixels = processor(draw_noise(tmp_path / "photos", 3), return_tensors="pt")["pixel_values"]
    sentences = {"b": "A blicket", "d": "two daxes on a table", "w": "wug", "long": "very " * 40}
    tokenizer = AutoTokenizer.from_pretrained(tmp_path / "model")
    alone = [
        torch.tensor([tokenizer(text)["input_ids"][: 62 if kind == "altclip" else 64]]) for text in sentences.values()
    ]
    with torch.no_grad():
        logits = torch.cat([model(input_ids=ids, pixel_values=pixels).logits_per_image for ids in alone], dim=1)
    assert np.ptp(logits.numpy(), axis=1).min() > 0.1
    percepts = perceive(tmp_path / "photos", str(tmp_path / "model"), taxonomy=sentences)
    assert np.allclose(percepts, logits.softmax(1), atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["siglip", "siglip2"])
def test_siglip_2_reads_lower_case_at_full_length(kind, tmp_path):
    """Most of its editions have the first SigLIP's architecture, with a tokenizer that keeps capitals."""
    model, _ = save_model(kind, tmp_path)
    tower = HubText(str(tmp_path))
    tokens = torch.tensor(
        tower.tokenizer(["a labrador"], padding="max_length", padding_side="right", max_length=64)["input_ids"]
    )
    with torch.no_grad():
        expected = torch.nn.functional.normalize(model.text_model(tokens).pooler_output)
        assert np.allclose(tower(tower.tokens(["a Labrador"])), expected, atol=1e-5)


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
def test_the_published_siglip_gives_the_vectors_that_come_with_the_package():
    skip_unless_downloaded(DEFAULT_IMAGE_TEXT)
    tower = HubText(DEFAULT_IMAGE_TEXT)
    encoder = texts.TextEncoder(tower, tower.tokens, "siglip", "cpu")
    with np.load(texts.EVERYDAY_VECTORS) as file:
        assert np.allclose(encoder.probe, file["probe"], atol=1e-5)
        assert np.allclose(encoder(file["texts"][::1000].tolist()), file["vectors"][::1000], atol=5e-4)
