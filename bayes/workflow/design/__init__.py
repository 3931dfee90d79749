"""Choosing the most informative trials for an experiment, by their expected information gain (Lindley 1956)."""

from bayes.workflow.design.choosing import informative_trials

__all__ = ["informative_trials"]
