"""Look an encoder up by its name."""

import difflib
import os
import re
from pathlib import Path

import timm
from safetensors import SafetensorError, safe_open
from torch import nn
from torchvision import transforms

from perception.devices import Device
from perception.features.aligned import ALIGNED_FORMAT, AlignedEncoder
from perception.features.encoders import DEFAULT_ENCODER, Encoder, TimmFeatures
from perception.features.gist import Gist
from perception.features.hub import hub_encoder
from perception.features.joined import JoinedEncoder

IMAGE_SIZES = range(16, 2049)
_GIST_SIZE = 64


def load_encoder(
    name: str | os.PathLike[str] | None = None,
    *,
    image_size: int | None = None,
    device: Device = None,
) -> Encoder:
    """Load an encoder by name. Published weights are downloaded once.

    Parameters
    ----------
    name
        A pretrained timm model; a transformers vision model as ``OWNER/MODEL`` or as its folder; ``"gist"``; a file
        that `Alignment.save` wrote; or weights that SSLTT trained, as ``FILE.safetensors`` or
        ``FILE.safetensors:LAYER``. Several names with ``+`` between them are joined. By default ``resnet50.a1_in1k``.
    image_size
        The side in pixels that a published model or GIST sees, in place of its own.
    device
        Where to run. See `Encoder`.

    Returns
    -------
    Encoder

    Examples
    --------
    >>> import perception
    >>> perception.load_encoder("gist").n_features
    960
    """
    name = os.fspath(name or DEFAULT_ENCODER)
    if image_size is not None and image_size not in IMAGE_SIZES:
        raise ValueError(f"The image size is {image_size}. Give {IMAGE_SIZES[0]} to {IMAGE_SIZES[-1]} pixels.")
    if len(parts := part_names(name)) > 1:
        return JoinedEncoder([load_encoder(part, image_size=image_size, device=device) for part in parts])
    path, layer = weights_file(name)
    if path:
        encoder = _stored(name, path, layer, device)
        if image_size not in (None, encoder.image_size):
            raise ValueError(f"{name} was trained at {encoder.image_size} px, and keeps to that. Give no image size.")
        return encoder
    if name.lower() == "gist":
        size = image_size or _GIST_SIZE
        resize = transforms.Compose([transforms.Resize((size, size)), transforms.ToTensor()])
        return Encoder(Gist(size), resize, name="gist", device=device)
    of_timm = name.startswith(("timm/", "hf-hub:", "hf_hub:", "local-dir:")) or timm.is_model(name)
    if not of_timm and ("/" in name or Path(name).is_dir()):
        return hub_encoder(name, image_size, device)
    model = _timm_model(name, image_size)
    config = timm.data.resolve_model_data_config(model, args={"img_size": image_size})
    return Encoder(TimmFeatures(model), timm.data.create_transform(**config), name=name, device=device)


def as_encoder(encoder: "str | os.PathLike[str] | Encoder") -> Encoder:
    """Accept a name wherever an encoder is asked for."""
    if isinstance(encoder, nn.Module):
        raise ValueError("A torch module needs its preprocessing. Pass perception.Encoder(module, transform).")
    return encoder if isinstance(encoder, Encoder) else load_encoder(encoder)


def other_layers(encoder: Encoder) -> list[Encoder]:
    """Return an encoder for each layer of an SSLTT network's heads, unless the user named one layer."""
    path, layer = weights_file(encoder.name)
    network = getattr(encoder.module, "network", None)
    if path is None or layer or network is None:
        return []
    return [load_encoder(f"{path}:{name}", device=encoder.device) for name in network.layer_names[1:]]


def part_names(name: str) -> list[str]:
    """Split a name at each ``+``, except within the path of a file or folder."""
    pieces = name.split("+")
    parts = []
    while pieces:
        joined = ["+".join(pieces[:count]).strip() for count in range(len(pieces), 0, -1)]
        paths = [weights_file(text)[0] or text.removeprefix("local-dir:") for text in joined]
        longest = next((at for at, path in enumerate(paths) if Path(path).expanduser().exists()), len(joined) - 1)
        parts.append(joined[longest])
        pieces = pieces[len(pieces) - longest :]
    if "" in parts:
        raise ValueError(f"The encoder {name!r} has a + without a name beside it. Write them as gist+resnet18.")
    return parts


def weights_file(name: str) -> tuple[str | None, str | None]:
    """The file and the layer that ``FILE.safetensors[:LAYER]`` names."""
    found = re.fullmatch(r"(.+\.safetensors)(?::(\w+))?", name)
    return (found[1], found[2]) if found else (None, None)


def is_aligned(path: str) -> bool:
    """Whether a file holds an aligned encoder. A damaged file gives False here, and an error when it is read."""
    try:
        with safe_open(Path(path).expanduser(), framework="pt") as file:
            return (file.metadata() or {}).get("blicket_format") == ALIGNED_FORMAT
    except (OSError, SafetensorError):
        return False


def _stored(name: str, path: str, layer: str | None, device: Device) -> Encoder:
    if (file := Path(path).expanduser()).name == "model.safetensors" and file.with_name("config.json").is_file():
        raise ValueError(f"{path} is part of a published model. Give its folder, or local-dir:FOLDER for timm's.")
    if not is_aligned(path):
        from perception import ssltt

        trained = ssltt.load_encoder(path, layer=layer or "representation")
        return Encoder(trained, trained.transform, name=name, device=device)
    if layer:
        raise ValueError(f"{path} is an aligned encoder, which has no layer {layer!r}. Give the file alone.")

    def base(part: str, size: int) -> Encoder:
        if any(is_aligned(weights_file(one)[0] or "") for one in part_names(part)):
            raise ValueError(f"{path} builds on {part}, which is now an aligned encoder itself. Align again.")
        return load_encoder(part, image_size=size, device=device)

    return AlignedEncoder.read(path, base)


def _timm_model(name: str, image_size: int | None) -> nn.Module:
    options = {}
    if ":" not in name:  # hf-hub:OWNER/MODEL and local-dir:FOLDER are timm's to resolve
        name = name.removeprefix("timm/")
        known = timm.list_pretrained()
        if name not in known and not timm.is_model_pretrained(name):
            close = ", ".join(difflib.get_close_matches(name, known, cutoff=0.4)) or DEFAULT_ENCODER
            raise ValueError(
                f"There is no encoder {name!r}. Give gist, FILE.safetensors, a transformers model as OWNER/MODEL or "
                f"its folder, or a timm model such as {close}."
            )
        if image_size and getattr(timm.get_pretrained_cfg(name), "fixed_input_size", False):
            options["img_size"] = image_size
    try:
        return timm.create_model(name, pretrained=True, **options)  # type: ignore[arg-type]
    except OSError as error:
        raise OSError(
            f"The weights of {name} could not be fetched ({error}). Check the connection to huggingface.co, "
            "or name a copy on disk as local-dir:FOLDER."
        ) from error
