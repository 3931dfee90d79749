from types import SimpleNamespace

from bayes.workflow.design.search import Offer, gains_so_far


def test_a_trial_that_loosens_the_bound_does_not_lower_the_gain():
    bounds = {1: [0.7, 0.8], 2: [0.9, -0.1], 3: [1.0, 0.9]}  # Of two studies, by the number of trials.
    studies = SimpleNamespace(gains=lambda blocks, _: bounds[len(blocks)])
    trials = [Offer(at, (at,), 1) for at in range(3)]
    assert gains_so_far(studies, trials, 10).tolist() == [bounds[1], bounds[1], bounds[3]]
