"""The expected information gain of a set of trials, by nested Monte Carlo (Myung & Pitt 2009; Foster et al. 2019).

    gain = E[log P(truth | a study's answers) − log P(truth)]

The expectation is over simulated studies. The truth is the model that a study came from, or with one model its
parameter values. A model's evidence is the mean, over many parameter values, of the likelihood of all the answers.

That likelihood pools the participants, so it is too sure where they differ. The models' log evidence is therefore
scaled down by the factor that predicts the truth best. With any such stand-in for the exact posterior, the formula is a
lower bound on the gain (Barber & Agakov 2003).
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from bayes.core.arrays import Array, product
from bayes.limits import check_memory
from bayes.trials.trials import Trials
from bayes.workflow.design.outcomes import LEAST, Outcomes
from bayes.workflow.design.people import Theory

DISTINCT_PEOPLE = 40  # In a larger study, further participants have the parameters of the first ones.
# None is above 1, or a rival that refits nearly as well as the truth would count as ruled out.
SCALES = np.r_[0, np.geomspace(1 / 128, 1, 15)]
TIE_BREAK = 1e-6


class Effort(NamedTuple):
    studies: int  # in all
    points: int  # parameter values per model
    outcomes: int  # the most per block


class Studies:
    """Simulated answers to every block, and their likelihood under each theory's parameter values.

    Attributes
    ----------
    sizes
        The numbers of participants for which the studies can be scored, from 1 and doubling up to all.
    most
        The gain, in nats, if the truth were learned for certain.
    """

    def __init__(
        self,
        theories: Sequence[Theory],
        candidates: Trials,
        blocks: Sequence[np.ndarray],
        participants: int,
        effort: Effort,
        rng: np.random.Generator,
    ) -> None:
        self._n_theories, each = len(theories), -(-effort.studies // len(theories))
        self.sizes = sorted({-(-participants // 2**halvings) for halvings in range(participants.bit_length() + 1)})
        if len(theories) > 1:
            refits = [theory.refits(effort.points, rng) for theory in theories]
            self._truth, self.most = np.arange(len(theories)).repeat(each), np.log(len(theories))
        else:
            refits = [theories[0].new_people(theories[0].populations(effort.points, rng), rng)]
            self._truth, self.most = np.arange(each) % effort.points, np.log(effort.points)
        outcomes = Outcomes(theories, refits, candidates, blocks, effort.outcomes, rng)
        n_blocks, n_outcomes = outcomes.log_p.shape[2:]
        self._log_p = np.ascontiguousarray(outcomes.log_p.reshape(-1, n_blocks, n_outcomes).transpose(1, 2, 0))

        shape = len(self.sizes), len(theories), each, n_blocks, n_outcomes
        check_memory(np.prod(shape) / 4, "The simulated studies", "Give fewer candidates.")
        added = np.zeros(shape, np.uint16)  # How often each outcome occurs among the people whom each size adds.
        for at, theory in enumerate(theories):
            populations = theory.populations(each, rng)
            n_people = min(participants, DISTINCT_PEOPLE) if theory.people_differ else 1
            for person in range(n_people):
                if len(theories) > 1:
                    theta = theory.new_people(populations, rng)
                else:
                    theta = {name: x[self._truth] for name, x in refits[0].items()}
                p = outcomes.probabilities(at, theta)
                times = np.diff([len(range(person, size, n_people)) for size in self.sizes], prepend=0)
                for size in np.flatnonzero(times):
                    added[size, at] += rng.multinomial(times[size], p).astype(np.uint16)
        counts = added.cumsum(axis=0, dtype=np.uint16).reshape(len(self.sizes), -1, n_blocks, n_outcomes)
        self._counts = dict(zip(self.sizes, counts, strict=True))

    def log_likelihood(self, blocks: Sequence[int], size: int) -> jax.Array:
        """(study, theory and parameter values): of the first ``size`` participants' answers to these blocks."""
        return product(*self._factors(blocks, size))

    def gains(self, blocks: Sequence[int], size: int) -> np.ndarray:
        """What each study learns of the truth from these blocks, in nats. The mean is the expected information gain."""
        return self._scored(np.float32(0), blocks, size)[0]

    def merit(self, so_far: jax.Array, blocks: Sequence[int], size: int) -> float:
        """The gain from these blocks together with others, whose `log_likelihood` is ``so_far``.

        Where nothing or everything is learned, the truth's lead in log evidence breaks the ties.
        """
        gains, leads = self._scored(so_far, blocks, size)
        return float(gains.mean() + TIE_BREAK * leads.mean())

    def _factors(self, blocks: Sequence[int], size: int) -> tuple[np.ndarray, np.ndarray]:
        """The outcomes' counts and log probabilities. Spare ones, which never occur, keep the shapes few."""
        log_p = self._log_p[list(blocks)].reshape(-1, self._log_p.shape[2])
        counts = self._counts[size][:, list(blocks)].reshape(len(self._truth), len(log_p)).astype(np.float32)
        spare = max(8, 1 << (len(log_p) - 1).bit_length()) - len(log_p)
        return np.pad(counts, [(0, 0), (0, spare)]), np.pad(log_p, [(0, spare), (0, 0)])

    def _scored(self, so_far: Any, blocks: Sequence[int], size: int) -> tuple[np.ndarray, np.ndarray]:
        found = _evidence(so_far, *self._factors(blocks, size), self._truth, self._n_theories)
        evidence, at_truth = (np.asarray(x, float) for x in found)
        if self._n_theories == 1:
            return self.most + at_truth - evidence[:, 0], np.zeros(1)
        behind = evidence.T - evidence[np.arange(len(evidence)), self._truth]
        scaled = SCALES[:, None, None] * behind
        top = scaled.max(axis=1)
        gains = self.most - top - np.log(np.exp(scaled - top[:, None]).sum(axis=1))
        return gains[gains.mean(axis=1).argmax()], -behind.mean(axis=0)


@partial(jax.jit, static_argnames="n_theories")
def _evidence(so_far: Array, counts: Array, log_p: Array, truth: Array, n_theories: int) -> tuple[Array, Array]:
    """(study, theory): the log of the likelihood's sum over parameter values. With it, its log at the ``truth``."""
    total = so_far + product(counts, log_p)
    by_theory = total.reshape(len(truth), n_theories, -1)
    top = by_theory.max(axis=2)
    sums = jnp.exp(jnp.maximum(by_theory - top[..., None], LEAST)).sum(axis=2)
    return top + jnp.log(sums), total[jnp.arange(len(truth)), truth]
