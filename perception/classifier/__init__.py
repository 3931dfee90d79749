"""Linear classifiers on features: their training, calibration and confusion."""

from perception import requirements  # noqa: F401
