"""Each person's likelihood with their own effects, or their class, summed out.

    P(a person's answers | the population's parameters) = ∫ P(answers | parameters, z) · Normal(z) dz

The integral is taken by importance sampling. Its proposal is a Student t round the person's own posterior of z, and
moves with the population's parameters as that posterior does. The same random numbers serve every draw, so the error
hardly changes from one draw to the next.
"""

import numpy as np
from scipy import sparse, special, stats

from bayes.core.bound import BoundModel
from bayes.core.effects.design import Term
from bayes.inference.draws import Draws

POINTS = 24  # for each of a person's effects
DEGREES_OF_FREEDOM = 6
AT_ONCE = 4_000_000  # values of z


def personal_terms(bound: BoundModel) -> list[Term]:
    """The terms with a bar whose levels are the participants, under whatever name."""
    if "participant" not in bound.trials.table:
        return []
    person, group = bound.trials.person, bound.effects.group
    return [
        term
        for term in bound.population.terms
        if term.level_dim
        and len(np.unique([person, term.level[group]], axis=1).T) == person.max() + 1 == term.level.max() + 1
    ]


def marginal_log_likelihood(draws: Draws, taken: sparse.csr_array, rows: np.ndarray, shared: np.ndarray) -> np.ndarray:
    """(row, person), at these rows of the draws.

    ``taken`` is (person, score), for some or all of the people. ``shared`` is (draw, coordinate): all draws of the
    population's parameters, on their links' scales.
    """
    values, terms = {name: x[rows] for name, x in draws.values.items()}, personal_terms(draws.bound)
    if not terms:
        logs, which = draws.marginal(taken, values)
        return logs[:, which]
    group = draws.bound.likelihood.group[taken.indices[taken.indptr[:-1]]]
    levels = [term.level[group] for term in terms]
    parts = [
        draws.values[term.z][:, level].reshape(len(draws), len(level), -1)
        for term, level in zip(terms, levels, strict=True)
    ]
    centres, offsets, log_proposal = _proposal(np.concatenate(parts, axis=2), shared, rows, draws.info["seed"])
    ends, found = np.cumsum([part.shape[2] for part in parts])[:-1], []
    for some in np.array_split(np.arange(len(rows)), min(len(rows), 1 + len(rows) * offsets.size // AT_ONCE)):
        z = (centres[some, None] + offsets).reshape(-1, *offsets.shape[1:])
        points = {name: x[some].repeat(len(offsets), axis=0) for name, x in values.items()}
        for term, level, own in zip(terms, levels, np.split(z, ends, axis=2), strict=True):
            points[term.z][:, level] = own.reshape(len(z), len(level), *points[term.z].shape[2:])
        logs, which = draws.marginal(taken, points)
        joint = (logs[:, which] + stats.norm.logpdf(z).sum(axis=2)).reshape(len(some), *log_proposal.shape)
        found.append(special.logsumexp(joint - log_proposal, axis=1) - np.log(len(offsets)))
    return np.concatenate(found)


def _proposal(z: np.ndarray, shared: np.ndarray, rows: np.ndarray, seed: int) -> tuple[np.ndarray, ...]:
    """Centres (row, person, effect), offsets from them (point, person, effect), and the offsets' log density."""
    (n_draws, n_people, n_effects), predictors = z.shape, np.column_stack([np.ones(len(z)), shared])
    expected = (predictors @ np.linalg.lstsq(predictors, z.reshape(n_draws, -1))[0]).reshape(z.shape)
    covariance = np.einsum("dpi,dpj->pij", z - expected, z - expected) / n_draws
    root = np.linalg.cholesky(covariance + 1e-6 * np.eye(n_effects))
    student = stats.multivariate_t(np.zeros(n_effects), df=DEGREES_OF_FREEDOM, seed=seed)
    half = student.rvs((POINTS * n_effects // 2, n_people)).reshape(-1, n_people, n_effects)
    standard = np.concatenate([half, -half])
    log_density = student.logpdf(standard).reshape(-1, n_people) - np.linalg.slogdet(root)[1]
    return expected[rows], np.einsum("pij,kpj->kpi", root, standard), log_density
