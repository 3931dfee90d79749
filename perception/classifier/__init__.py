"""Linear classifiers on features: their training, calibration and confusion."""
