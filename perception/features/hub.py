"""Vision models and image-text models of the transformers library. Code that comes with a model is never run."""

import inspect
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import try_to_load_from_cache
from PIL import Image
from safetensors import SafetensorError
from torch import nn
from torchvision import transforms

from perception.devices import Device, first_line
from perception.features.encoders import Encoder

_TOKEN_ROWS = ("input_ids", "attention_mask")


class HubFeatures(nn.Module):
    """Gives one vector per photo: an image-text model's, of length 1, or else the pooled output or the class token.

    Attributes
    ----------
    source
        The name or the folder that it was loaded from.
    reads_text
        Whether that model also has a text tower.
    """

    def __init__(self, model: Any, source: str, *, pooled: bool, resized: bool) -> None:
        super().__init__()
        self.model, self.source, self.pooled = model, source, pooled
        self.reads_text = hasattr(model, "text_model") and hasattr(model, "get_image_features")
        if self.reads_text:
            model.text_model = None
        taken = inspect.signature(model.get_image_features if self.reads_text else model.forward).parameters
        self.options = {"interpolate_pos_encoding": True} if resized and "interpolate_pos_encoding" in taken else {}

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        inputs = _inputs(self.model.config, images) | self.options
        if self.reads_text:
            return _direction(self.model.get_image_features(**inputs))
        output = self.model(**inputs)
        if self.pooled and output.get("pooler_output") is not None:
            return output.pooler_output
        states = output.last_hidden_state  # (image, channel, height, width) or (image, token, feature)
        if states.ndim == 4:
            return states.mean(dim=(2, 3))
        return states[:, 0] if hasattr(getattr(self.model, "embeddings", None), "cls_token") else states.mean(dim=1)


class HubText(nn.Module):
    """An image-text model's text tower: tokens in, vectors of length 1 out.

    Attributes
    ----------
    scale
        What the model multiplies a cosine by, to make it a logit.
    """

    def __init__(self, source: str) -> None:
        super().__init__()
        self.model, _ = _model(source)
        self.model.vision_model = None
        if hasattr(self.model, "logit_scale"):
            self.scale = float(self.model.logit_scale.detach().exp())
        elif hasattr(self.model, "temperature"):
            self.scale = 1 / float(self.model.temperature.detach())
        else:
            raise ValueError(f"{source} does not say how to score a photo against a text. Choose SigLIP or CLIP.")
        with _loading(source) as transformers:
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(_located(source), trust_remote_code=False)
        config = self.model.config
        # Both SigLIPs were trained on lower-case texts, padded to full length and without a mask (Zhai et al. 2023).
        self.is_siglip = config.model_type.startswith("siglip")
        # AltCLIP numbers its positions from 2, as RoBERTa does.
        self.length = config.text_config.max_position_embeddings - 2 * (config.model_type == "altclip")

    def tokens(self, texts: Sequence[str]) -> torch.Tensor:
        """Return ``(text, row, place)``. The first row has the tokens, and a second has any attention mask."""
        tokens = self.tokenizer(
            [text.lower() if self.is_siglip else text for text in texts],
            padding="max_length" if self.is_siglip else "longest",
            padding_side="right",
            max_length=self.length,
            truncation=True,
            return_attention_mask=not self.is_siglip,
            return_tensors="pt",
        )
        return torch.stack([tokens[row] for row in _TOKEN_ROWS if row in tokens], dim=1)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return _direction(self.model.get_text_features(**dict(zip(_TOKEN_ROWS, tokens.unbind(1), strict=False))))


def hub_encoder(source: str, image_size: int | None, device: Device) -> Encoder:
    """Load ``OWNER/MODEL``, or a folder that ``save_pretrained`` wrote, with its own preprocessing."""
    model, untrained = _model(source)
    if "pixel_values" not in inspect.signature(model.forward).parameters:
        raise ValueError(f"{source} is a {type(model).__name__}, which takes no photos. Name a vision model.")
    with _loading(source) as transformers:
        processor = transformers.AutoImageProcessor.from_pretrained(_located(source), trust_remote_code=False)
    if _takes_patches(model.config):
        sizes, transform = {}, _square(processor, image_size)
    else:
        sizes = _sizes(processor, image_size) if image_size else {}
        transform = partial(_pixels, processor, sizes)
    features = HubFeatures(model, source, pooled=not untrained, resized=bool(sizes))
    return Encoder(features, transform, name=source, device=device)


def _takes_patches(config: Any) -> bool:
    """Whether this is SigLIP 2's NaFlex variant (Tschannen et al. 2025), which takes photos cut into patches."""
    return config.model_type.startswith("siglip2")


def _inputs(config: Any, images: torch.Tensor) -> dict[str, torch.Tensor]:
    """The arguments with which a model sees the whole of each square image, and sees it the same way every time."""
    if config.model_type == "vit_mae":  # It would shuffle the patches by random noise.
        order = torch.arange((images.shape[-1] // config.patch_size) ** 2, device=images.device)
        return {"pixel_values": images, "noise": order.expand(len(images), -1)}
    if _takes_patches(config):
        side = getattr(config, "vision_config", config).patch_size
        grid = images.unfold(2, side, side).unfold(3, side, side).permute(0, 2, 3, 4, 5, 1)
        patches = grid.flatten(3).flatten(1, 2)  # (image, patch, pixel and colour)
        return {
            "pixel_values": patches,
            "pixel_attention_mask": torch.ones(patches.shape[:2], dtype=torch.long, device=images.device),
            "spatial_shapes": torch.tensor([grid.shape[1:3]] * len(images), device=images.device),
        }
    return {"pixel_values": images}


def _square(processor: Any, image_size: int | None) -> Callable[[Image.Image], torch.Tensor]:
    """The preprocessing of a model that takes patches, for a square of as many as it was trained with."""
    patches = round(image_size / processor.patch_size) if image_size else math.isqrt(processor.max_num_patches)
    resize = transforms.Resize((patches * processor.patch_size,) * 2)
    normalize = transforms.Normalize(processor.image_mean, processor.image_std)
    return transforms.Compose([resize, transforms.ToTensor(), normalize])


def _model(source: str) -> tuple[Any, list[str]]:
    """Return the model without a task's head, and the pooler's weights that its file lacks, as classifiers' do."""
    with _loading(source) as transformers, torch.random.fork_rng(devices=[]):
        model, found = transformers.AutoModel.from_pretrained(
            _located(source), trust_remote_code=False, output_loading_info=True
        )
    missing = sorted(name for name in found["missing_keys"] if not name.endswith(("mask_token", "batches_tracked")))
    if lacking := [name for name in missing if not name.startswith("pooler.")]:
        raise ValueError(
            f"{source} lacks {len(lacking):,} of its weights, such as {lacking[0]}. Either its files are incomplete, "
            f"or it was trained for another task than a {type(model).__name__} is. Copy it again, or choose another."
        )
    if model.config.model_type == "vit_mae":  # As in its training (He et al. 2022), it would hide 75% of each photo.
        model.config.mask_ratio = model.embeddings.config.mask_ratio = 0.0
    if missing:
        model.pooler = None
    return model.float(), missing


def _located(source: str) -> str:
    folder = Path(source).expanduser()
    if folder.is_dir() and not (folder / "config.json").is_file():
        raise ValueError(f"The folder {source} has no config.json. Give the folder that holds a model's files.")
    if not folder.is_dir() and (folder.is_absolute() or source.startswith(".") or source.count("/") > 1):
        raise ValueError(f"There is no folder {source}. Check the path.")
    return str(folder) if folder.is_dir() else source


@contextmanager
def _loading(source: str) -> Iterator[Any]:
    """Yield the library, which takes seconds to import. Its report of the heads that go unused is held back."""
    import transformers

    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    on_disk = Path(_located(source)).is_dir() or _downloaded(source)
    if bars := on_disk and transformers.logging.is_progress_bar_enabled():
        transformers.logging.disable_progress_bar()
    try:
        yield transformers
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        cause = first_line(error)
        if Path(source).expanduser().is_dir():
            raise ValueError(
                f"{source} cannot be read as a transformers model ({cause}). Copy all of the model's files again. "
                "A timm model's folder is given as local-dir:FOLDER."
            ) from error
        raise OSError(
            f"The model {source} could not be fetched ({cause}). Check its name and the connection to huggingface.co. "
            f"Or run `hf download {source} --local-dir FOLDER` on another machine, copy that folder here, and give "
            "the local folder as the encoder: --encoder FOLDER."
        ) from error
    finally:
        transformers.logging.set_verbosity(verbosity)
        if bars:
            transformers.logging.enable_progress_bar()


def _downloaded(source: str) -> bool:
    with suppress(ValueError):  # A name that the hub does not allow is refused on loading.
        return isinstance(try_to_load_from_cache(source, "model.safetensors"), str)
    return False


def _sizes(processor: Any, image_size: int) -> dict[str, dict[str, int]]:
    """The processor's resize and crop, both scaled so that the result has this side. Empty if it has already."""
    own = _pixels(processor, {}, Image.new("RGB", (64, 64))).shape[-1]
    if own == image_size:
        return {}
    given = {name: getattr(processor, name, None) for name in ("size", "crop_size")}
    return {
        name: {side: round(pixels * image_size / own) for side, pixels in dict(size).items() if pixels}
        for name, size in given.items()
        if size
    }


def _pixels(processor: Any, sizes: dict[str, dict[str, int]], image: Image.Image) -> torch.Tensor:
    return processor(images=image, return_tensors="pt", **sizes)["pixel_values"][0]


def _direction(output: Any) -> torch.Tensor:
    """Scale an image-text model's vectors to length 1. transformers 5 returns them inside an object."""
    return nn.functional.normalize(output if isinstance(output, torch.Tensor) else output.pooler_output, dim=-1)
