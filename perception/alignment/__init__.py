"""An encoder against people's similarities, and a learned map that brings it closer to them."""

from perception import requirements  # noqa: F401
from perception.alignment.scoring import Alignment, align

__all__ = ["Alignment", "align"]
