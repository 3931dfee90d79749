"""Public data on how people generalize words, properties and numbers, and how they learn from feedback."""

from experiments.datasets.catalogue import NAMES, load
from experiments.datasets.dataset import Dataset
from experiments.datasets.group_results import jia_means, lewis_frank_counts
from experiments.datasets.lewis_frank import lewis_frank_photos

__all__ = ["NAMES", "Dataset", "jia_means", "lewis_frank_counts", "lewis_frank_photos", "load"]
