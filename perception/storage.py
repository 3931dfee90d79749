"""Tensors with a description, in a safetensors file that carries its format and version."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from uuid import uuid4

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

# Each format's version, and what writes it.
FORMATS = {
    "aligned-encoder": (1, "`blicket align` or Alignment.save"),
    "classifier": (1, "`blicket perceive --train` or Classifier.save"),
    "ssltt-checkpoint": (1, "SSLTT training"),
    "ssltt-features": (1, "load_footage"),
}


def write_tensors(
    path: str | os.PathLike[str], kind: str, tensors: Mapping[str, Tensor], description: Mapping[str, Any]
) -> None:
    """Write a file whole or not at all."""
    path = Path(path).expanduser()
    path.parent.mkdir(parents=True, exist_ok=True)
    metadata = {"blicket_format": kind, "format_version": str(FORMATS[kind][0]), "description": json.dumps(description)}
    # Copied, since safetensors refuses tensors that share memory, as tied weights do.
    copies = {name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in tensors.items()}
    # An ordinary file beside the target gets the folder's usual permissions. What safetensors or tempfile create may
    # be read by its owner alone, and on Windows so may a file that was moved out of a temporary folder.
    staged = path.with_name(f".writing-{uuid4().hex}")
    try:
        with staged.open("xb") as file:
            file.write(save(copies, metadata))
            file.flush()
            os.fsync(file.fileno())
        staged.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        staged.unlink(missing_ok=True)


def read_tensors(path: str | os.PathLike[str], kind: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """Read what `write_tensors` wrote, and refuse any other file."""
    path, (newest, writer) = Path(path).expanduser(), FORMATS[kind]
    mend = f"Give a file that {writer} wrote."
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}. {mend}")
    try:
        with safe_open(path, framework="pt") as file:
            metadata = file.metadata() or {}
            if metadata.get("blicket_format") != kind:
                raise ValueError(f"{path} holds no {kind}. {mend}")
            if (version := int(metadata["format_version"])) > newest:
                raise ValueError(
                    f"{path} has {kind} format version {version}, and this blicket reads up to {newest}. "
                    "Upgrade blicket."
                )
            # Cloned, since Windows cannot replace a file while tensors are mapped from it.
            tensors = {name: file.get_tensor(name).clone() for name in file.offset_keys()}
            return tensors, json.loads(metadata["description"])
    except SafetensorError as error:
        raise ValueError(f"{path} is damaged or no safetensors file ({error}). Copy or make it again.") from error
