"""Simulated responses."""

import numpy as np

from bayes.fast.layout import distinct, members
from bayes.maths import direct
from bayes.maths.arrays import NUMPY
from bayes.maths.equations import Theta, mix, p_yes
from bayes.model.binding import Binding


def simulate(binding: Binding, theta: Theta, rng: np.random.Generator) -> np.ndarray:
    """One response for each row of the trials. ``theta`` holds a scalar, or one value a group of trials."""
    binding.refuse_counts()
    trial = binding.design.trial
    by_trial = {name: _spread(value, binding.effects.group) for name, value in theta.items()}
    if binding.model.decision == "average":
        beliefs, outcome = binding.tabulator.beliefs()
        p = p_yes(NUMPY, theta, beliefs)[outcome]
    else:
        p = _committed(binding, by_trial, rng)
        if (uses_nearest := rng.random(len(binding.trials)) < by_trial["exemplar"]).any():
            beliefs, outcome = binding.tabulator.beliefs(joint=False)
            p = np.where(uses_nearest[trial], p_yes(NUMPY, {**theta, "exemplar": 1.0}, beliefs)[outcome], p)
    if np.isnan(p).any():
        raise ValueError(f"In some trials {direct.NO_HYPOTHESIS}")
    by_answer = {name: value[trial] for name, value in by_trial.items()}
    return binding.model._family.draw(rng, by_answer, p.clip(0, 1), binding.trials._counts)


def _spread(value: np.ndarray, group: np.ndarray) -> np.ndarray:
    return value[group] if np.ndim(value) else np.full(len(group), value)


def _committed(binding: Binding, theta: Theta, rng: np.random.Generator) -> np.ndarray:
    """P(yes) of each answer, once each trial has drawn its hypothesis."""
    items, design = binding.model._items, binding.design
    chosen, uniform = np.empty(len(design.context), int), rng.random(len(design.context))
    for shown, trials in zip(design.contexts, members(design.context), strict=True):
        for part in np.array_split(trials, 1 + len(trials) * len(items.space) // 2_000_000):
            first, row = distinct(binding.effects.group[part])
            own = {name: value[part[first]] for name, value in theta.items()}
            cumulative = direct.posterior(items, own, shown).cumsum(axis=1)[row]
            chosen[part] = (cumulative > uniform[part, None] * cumulative[:, -1:]).argmax(axis=1)
    asked, query = np.unique(design.query, return_inverse=True)
    hypothesis = chosen[design.trial]
    mass = (items.label_mass(asked) if items.all_labels(asked) else items.mass(asked))[query, hypothesis]
    share = items.space._n_leaves[hypothesis] / len(items.space.leaves)
    noise, guess, lapse = (theta[name][design.trial] for name in ("noise", "guess", "lapse"))
    return mix(mix(mass, share, noise), guess, lapse)
