"""The classifier file: arrays as safetensors, and the rest as JSON in its header."""

import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

FORMAT = "classifier"
FORMAT_VERSION = 1
# Field of the classifier: name in the file.
_ARRAYS = {"weights": "weights", "bias": "bias", "confusion": "confusion", "_probe": "encoder_probe"}
_SETTINGS = ("leaves", "names", "temperature", "encoder", "image_size", "diagnostics")


def write(fields: dict[str, Any], path: Path) -> None:
    """Store a classifier's fields."""
    arrays = {name: np.ascontiguousarray(fields[key]) for key, name in _ARRAYS.items() if fields[key] is not None}
    header = {
        "blicket_format": FORMAT,
        "format_version": str(FORMAT_VERSION),
        "settings": json.dumps({key: fields[key] for key in _SETTINGS}),
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as folder:
        staged = Path(folder) / path.name
        staged.write_bytes(safetensors.numpy.save(arrays, header))
        staged.replace(path)


def read(path: Path) -> dict[str, Any]:
    """Return a stored classifier's fields."""
    mend = "Give the classifier.safetensors that `blicket perceive --train` wrote."
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}. {mend}")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = file.metadata() or {}
            if header.get("blicket_format") != FORMAT:
                raise ValueError(f"{path} holds no classifier. {mend}")
            if (version := int(header["format_version"])) > FORMAT_VERSION:
                raise ValueError(
                    f"{path} is a classifier of format version {version}, and this blicket reads up to "
                    f"{FORMAT_VERSION}. Upgrade blicket."
                )
            stored = set(file.keys())
            arrays = {key: file.get_tensor(name) for key, name in _ARRAYS.items() if name in stored}
    except safetensors.SafetensorError as error:
        raise ValueError(f"{path} is damaged or no safetensors file ({error}). {mend}") from error
    settings = json.loads(header["settings"])
    return arrays | settings | {key: tuple(settings[key]) for key in ("leaves", "names")}
