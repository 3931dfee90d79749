"""From photos to features to percepts, the probability of each leaf given a photo."""

from importlib.util import find_spec

_VISION = ("torch", "torchvision", "timm", "PIL", "safetensors", "sklearn", "lightning")
if _missing := [name for name in _VISION if find_spec(name) is None]:
    raise ModuleNotFoundError(
        f"Working with photos needs the vision extra ({', '.join(_missing)} not found). "
        'In a clone of blicket, run: pip install ".[vision]"',
        name=_missing[0],
    )
