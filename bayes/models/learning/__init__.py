"""Learning from feedback, step by step: the Bayesian learner, and ALCOVE as its rival."""
