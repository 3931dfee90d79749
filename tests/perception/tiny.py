"""The smallest transformers models that serve, with random weights, saved as a download would be."""

import string

import numpy as np
import pytest
import timm
import torch
from PIL import Image

TOWER = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
EYES = TOWER | {"image_size": 32, "patch_size": 8}
WORDS = TOWER | {"vocab_size": 110, "max_position_embeddings": 64}
WORDS |= {"pad_token_id": 0, "bos_token_id": 0, "eos_token_id": 0}
CREATE = timm.create_model


def save_model(kind, folder):
    import transformers as hf
    from tokenizers import Tokenizer, models

    square, cropped = {"size": {"height": 32, "width": 32}}, {"size": {"shortest_edge": 36}, "crop_size": 32}

    def two_towers(family, processor, eyes=EYES, **words):
        # At the usual small weights, a random text tower would all but ignore its padding.
        words = WORDS | {"initializer_range": 0.5} | words
        model = getattr(hf, f"{family}Model")(getattr(hf, f"{family}Config")(text_config=words, vision_config=eyes))
        model.logit_scale.data.fill_(4)
        letters = models.BPE(
            {letter: number for number, letter in enumerate(["<pad>", *string.printable, "<unk>"])}, []
        )
        hf.PreTrainedTokenizerFast(tokenizer_object=Tokenizer(letters), pad_token="<pad>").save_pretrained(folder)
        return model, processor

    torch.manual_seed(0)
    model, processor = {
        "siglip": lambda: two_towers("Siglip", hf.SiglipImageProcessor(**square)),
        "siglip2": lambda: two_towers(
            "Siglip2",
            hf.Siglip2ImageProcessor(patch_size=8, max_num_patches=16),
            TOWER | {"patch_size": 8, "num_patches": 16},
        ),
        "clip": lambda: two_towers("CLIP", hf.CLIPImageProcessor(**cropped), eos_token_id=2),
        "chinese-clip": lambda: two_towers("ChineseCLIP", hf.ChineseCLIPImageProcessor(**cropped)),
        "blip": lambda: two_towers("Blip", hf.BlipImageProcessor(**square), EYES | {"initializer_range": 0.5}),
        "altclip": lambda: two_towers("AltCLIP", hf.CLIPImageProcessor(**cropped), project_dim=16, pad_token_id=1),
        "dinov2": lambda: (hf.Dinov2Model(hf.Dinov2Config(**EYES)), hf.BitImageProcessor(**cropped)),
        "vit": lambda: (hf.ViTForImageClassification(hf.ViTConfig(**EYES)), hf.ViTImageProcessor(**square)),
        "mae": lambda: (hf.ViTMAEModel(hf.ViTMAEConfig(**EYES)), hf.ViTImageProcessor(**square)),
        "resnet": lambda: (
            hf.ResNetForImageClassification(hf.ResNetConfig(embedding_size=8, hidden_sizes=[16], depths=[1])),
            hf.ConvNextImageProcessor(size={"shortest_edge": 32}),
        ),
        "bert": lambda: (hf.BertModel(hf.BertConfig(**WORDS)), None),
    }[kind]()
    model.save_pretrained(folder)
    if processor:
        processor.save_pretrained(folder)
    return model.eval(), processor


def tiny_for_published(name, pretrained=False, **options):
    """For `timm.create_model`: the same small random network, whatever is asked for."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(1)
        return CREATE("test_resnet", **options)


def skip_unless_downloaded(name):
    """The tests download no large model. `hf download NAME` switches on those that need one."""
    from huggingface_hub import try_to_load_from_cache

    if not isinstance(try_to_load_from_cache(name, "model.safetensors"), str):
        pytest.skip(f"{name} has not been downloaded")


def draw_noise(folder, n_photos, seed=0):
    folder.mkdir(parents=True, exist_ok=True)
    for number, pixels in enumerate(np.random.default_rng(seed).integers(256, size=(n_photos, 3, 4, 3), dtype="u1")):
        Image.fromarray(pixels).resize((60, 45)).save(folder / f"{number:02}.png")
    return [Image.open(path).convert("RGB") for path in sorted(folder.glob("*.png"))]
