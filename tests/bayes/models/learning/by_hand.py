"""The two learners again, one answer at a time over Python's lists, and small studies to try them on."""

import itertools
import math

import numpy as np
import pandas as pd

SIX_TYPES = {1: "00001111", 2: "00111100", 3: "00011011", 4: "00010111", 5: "00011110", 6: "01101001"}


def objects(**features):
    table = pd.DataFrame(itertools.product(*features.values()), columns=list(features))
    return table.assign(item=table.astype(str).agg(" ".join, axis=1))


def cube():
    return objects(size=["small", "large"], colour=["black", "white"], shape=["square", "triangle"])


def six_types(people, blocks, types=SIX_TYPES, seed=0):
    items, rng = cube()["item"].tolist(), np.random.default_rng(seed)
    rows = [
        (f"p{person + 1}", f"type {kind}", step, items[shown], int(SIX_TYPES[kind][shown]))
        for person in range(people)
        for kind in types
        for step, shown in enumerate(np.concatenate([rng.permutation(8) for _ in range(blocks)]), 1)
    ]
    return pd.DataFrame(rows, columns=["participant", "episode", "step", "query", "feedback"])


def untidy_study(items, rng):
    """Episodes of unequal length, with gaps, test trials and several objects at a step. Two people share a start."""
    rows = []
    for person, episode in itertools.product("ab", "xyz"):
        steps = np.cumsum(rng.choice([1, 1, 1, 3], rng.integers(3, 9)))
        for step in steps:
            test = rng.random() < 0.25 and step > steps[0]
            shown = rng.choice(items, rng.integers(1, 5 if test else 3), replace=False)
            rows += [(person, episode, step, x, np.nan if test else rng.integers(2)) for x in shown]
    rows += [("c", *row[1:]) for row in rows if row[0] == "a" and row[2] < 5]
    table = pd.DataFrame(rows, columns=["participant", "episode", "step", "query", "feedback"])
    return table.assign(response=rng.integers(2, size=len(table)), half=np.where(table["participant"] == "b", 1, 0))


def earlier(rows, row):
    same = [x for x in rows if (x.participant, x.episode) == (row.participant, row.episode)]
    return [x for x in same if x.step < row.step and not math.isnan(x.feedback)]


def posterior(rows, row, mass, prior, noise, base_rate, decay):
    """``mass[item]`` and ``prior`` have one value per hypothesis."""
    weights = list(prior)
    for seen in earlier(rows, row):
        for h, inside in enumerate(mass[seen.query].tolist()):
            yes = (1 - noise) * inside + noise * base_rate
            weights[h] *= (yes if seen.feedback else 1 - yes) ** ((1 - decay) ** (row.step - seen.step - 1))
    return np.array(weights) / sum(weights)


def alcove(rows, row, places, specificity, gain, rate, attention_rate):
    """Kruschke's (1992) equations, with an output for each of the two categories as in the paper.

    ``places[item]`` holds numbers from 0 to 1 or text, of which any two differ by 1.
    """

    def apart(a, b):
        return np.array([x != y if isinstance(x, str) else abs(x - y) for x, y in zip(a, b, strict=True)], float)

    def forward(item):
        distances = np.array([apart(unit, places[item]) for unit in places.values()])
        hidden = np.exp(-specificity * distances @ attention)
        return distances, hidden, weights @ hidden

    n = len(places[row.query])
    attention, weights = np.full(n, 1 / n), np.zeros((2, len(places)))
    for _, step in itertools.groupby(sorted(earlier(rows, row), key=lambda x: x.step), lambda x: x.step):
        to_weights, to_attention = 0, 0
        for seen in step:
            distances, hidden, out = forward(seen.query)
            teacher = np.array([max(1, x) if k == seen.feedback else min(-1, x) for k, x in enumerate(out)])
            to_weights += rate * np.outer(teacher - out, hidden)
            to_attention -= attention_rate * ((teacher - out) @ weights * hidden * specificity) @ distances
        weights, attention = weights + to_weights, np.maximum(attention + to_attention, 0)
    strengths = np.exp(gain * forward(row.query)[2])
    return strengths[1] / strengths.sum()
