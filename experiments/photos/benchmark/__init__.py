"""The evaluation of Jia et al. (2013), section 5: the model against its baselines, on trials of photos."""

from experiments.photos.benchmark.evaluation import Evaluation, evaluate_concepts
from experiments.photos.benchmark.refits import compare_confusions
from experiments.photos.benchmark.reporting import report_concepts

__all__ = ["Evaluation", "compare_confusions", "evaluate_concepts", "report_concepts"]
