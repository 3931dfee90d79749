"""The smallest transformers models that serve, with random weights, saved as a download would be."""

import string

import numpy as np
import timm
import torch
from PIL import Image

TOWER = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
EYES = TOWER | {"image_size": 32, "patch_size": 8}
CREATE = timm.create_model


def save_model(kind, folder):
    import transformers as hf
    from tokenizers import Tokenizer, models

    square, cropped = {"size": {"height": 32, "width": 32}}, {"size": {"shortest_edge": 36}, "crop_size": 32}
    words = TOWER | {"vocab_size": 101, "max_position_embeddings": 64, "bos_token_id": 0, "eos_token_id": 0}
    torch.manual_seed(0)
    model, processor = {
        "siglip": lambda: (
            hf.SiglipModel(hf.SiglipConfig(text_config=words | {"pad_token_id": 0}, vision_config=EYES)),
            hf.SiglipImageProcessor(**square),
        ),
        "dinov2": lambda: (hf.Dinov2Model(hf.Dinov2Config(**EYES)), hf.BitImageProcessor(**cropped)),
        "vit": lambda: (hf.ViTForImageClassification(hf.ViTConfig(**EYES)), hf.ViTImageProcessor(**square)),
        "resnet": lambda: (
            hf.ResNetForImageClassification(hf.ResNetConfig(embedding_size=8, hidden_sizes=[16], depths=[1])),
            hf.ConvNextImageProcessor(size={"shortest_edge": 32}),
        ),
        "bert": lambda: (hf.BertModel(hf.BertConfig(**words)), None),
    }[kind]()
    if kind == "siglip":
        model.logit_scale.data.fill_(3)
        letters = models.BPE({letter: number for number, letter in enumerate(["<pad>", *string.printable])}, [])
        hf.PreTrainedTokenizerFast(tokenizer_object=Tokenizer(letters), pad_token="<pad>").save_pretrained(folder)
    model.save_pretrained(folder)
    if processor:
        processor.save_pretrained(folder)
    return model.eval(), processor


def tiny_for_published(name, pretrained=False, **options):
    """For `timm.create_model`: the same small random network, whatever is asked for."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(1)
        return CREATE("test_resnet", **options)


def draw_noise(folder, n_photos, seed=0):
    folder.mkdir(parents=True, exist_ok=True)
    for number, pixels in enumerate(np.random.default_rng(seed).integers(256, size=(n_photos, 3, 4, 3), dtype="u1")):
        Image.fromarray(pixels).resize((60, 45)).save(folder / f"{number:02}.png")
    return [Image.open(path).convert("RGB") for path in sorted(folder.glob("*.png"))]
