"""Import this module before torch, so that a user who lacks the ``vision`` extra is told how to install it."""

from importlib.util import find_spec

_VISION = ("torch", "torchvision", "timm", "safetensors", "sklearn", "lightning")

if _missing := [name for name in _VISION if find_spec(name) is None]:
    raise ModuleNotFoundError(
        f"Working with photos needs the vision extra ({', '.join(_missing)} not found). "
        'In a clone of blicket, run: pip install ".[vision]"',
        name=_missing[0],
    )
