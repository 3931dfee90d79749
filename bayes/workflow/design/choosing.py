"""`informative_trials`: it searches the candidates, then describes the chosen trials from new simulations."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayes.core.arrays import NUMPY
from bayes.core.families import Choice, Mean
from bayes.core.numbering import members
from bayes.core.specification import Model
from bayes.inference.fit import Fit
from bayes.inference.levels import from_unit
from bayes.inference.progress import Progress, progress
from bayes.inference.simulation import heterogeneity
from bayes.inference.simulation.heterogeneity import People
from bayes.limits import whole_number
from bayes.messages import warn
from bayes.trials.trials import Trials
from bayes.workflow.design.candidates import STIMULI, Candidates, candidate_trials
from bayes.workflow.design.gain import Effort, Studies
from bayes.workflow.design.outcomes import bound_to, every_outcome
from bayes.workflow.design.people import Theory
from bayes.workflow.design.search import at_random, gains_so_far, offers_of, search

MAX_PARTICIPANTS, MAX_STUDIES = 10_000, 20_000
POINTS, OUTCOMES = 1024, 16  # for the search: parameter values per model, and the most outcomes per block
CLOSER = 4  # The chosen trials' gain is estimated with this many times the studies, parameter values and outcomes.
JOINT_OUTCOMES = 4000  # in all, where a trial's answers go together
RANDOM_SETS = 20
PREDICTED_PEOPLE = 400
LITTLE = 0.1  # bits
BIT = np.log(2)  # in nats
RESULTS = ("gain", "gain_se", "gain_random")
PREDICTIONS = ("predicted", "lower", "upper")


def informative_trials(
    models: Fit | Model | Mapping[str, Fit | Model],
    n: int = 8,
    queries: int | None = None,
    *,
    candidates: Candidates = None,
    participants: int = 20,
    people: People = "observed",
    conditions: Mapping[str, Any] | None = None,
    studies: int = 512,
    seed: int = 0,
) -> pd.DataFrame:
    """Choose the trials that best tell models apart, or that best pin down one model's parameters.

    The set is chosen as a whole, for its expected information gain (Lindley 1956; Myung & Pitt 2009). Every participant
    is taken to answer all of it, and every model to be fitted afresh to their answers.

    Parameters
    ----------
    models
        Several fits or models by name, to tell them apart. Or one, to learn its parameters. A fit's parameters are
        drawn from its posterior, and a model's from its priors.
    n
        How many trials to choose.
    queries
        How many queries a trial gets, if its candidate has that many. By default 4, but the trials of a table stay
        whole.
    candidates
        What to choose from. A table of trials, as `read_trials` takes it; or lists, as in
        ``{"examples": [["pug"], ["pug", "collie"]], "queries": ["beagle", "tabby"]}``; or a `HypothesisSpace` to draw
        trials from. By default they are drawn from the models' own space, and show its items if it has any.
    participants
        About how many people will take part. Where one model's people differ, the gain is about each person's own
        parameters, and this plays no part. Nor does it with group means.
    people
        How the simulated people differ, beyond a model's own classes and terms with a bar. ``"observed"``: as a fit's
        own people do. ``"alike"``: not at all. Or standard deviations on the links' scales: ``{"sigma": 1.0}``.
    conditions
        A value for each column that the effects or a custom model read, where the candidates lack it. With a list of
        values, every candidate is offered in each.
    studies
        How many studies are simulated for the search. More give a steadier choice, and take longer.
    seed
        For the candidates and the simulations.

    Returns
    -------
    DataFrame
        One row per query, with ``trial``, ``examples`` and ``query``. It is a design for `recover`, `power` and
        ``simulate``. Trials from a space also have ``concept``, ``example_level`` and ``query_level``.

        ``gain`` is the expected information gain, in bits, of this trial and all before it, and ``gain_se`` its Monte
        Carlo error. ``gain_random`` is that of as many random candidates. For each model, ``predicted: NAME`` is a new
        person's expected response, and 80% of simulated people's lie from ``lower: NAME`` to ``upper: NAME``.

        In ``attrs``, ``about`` and ``people`` say what the gain is about and what was assumed, and ``most`` is the
        highest gain that could be reported.

    Examples
    --------
    >>> import bayes
    >>> fit = bayes.example_fit()
    >>> nearest = bayes.SimilarityModel(fit.model.space, rule="max", sensitivity="infer", lapse="infer")
    >>> trials = bayes.informative_trials({"Bayes": fit, "nearest": nearest}, n=2, queries=3, studies=100)
    >>> trials["trial"].tolist()
    [1, 1, 1, 2, 2, 2]
    """
    named = dict(models) if isinstance(models, Mapping) else {"model": models}
    plain = _checked(named)
    if any(model.spec.learner.sequential for model in plain):
        raise ValueError(
            "Trials are chosen one by one, and in learning from feedback each depends on those before it. Set whole "
            "designs against each other with recover or power."
        )
    n, seed = whole_number("n", n, 1), whole_number("seed", seed)
    queries = None if queries is None else whole_number("queries", queries, 1 + (plain[0].spec.family == Choice()))
    participants, studies = whole_number("participants", participants, 1), whole_number("studies", studies, 20)
    if participants > MAX_PARTICIPANTS or studies > MAX_STUDIES:
        raise ValueError(f"Give at most {MAX_PARTICIPANTS:,} participants, and at most {MAX_STUDIES:,} studies.")

    rng = np.random.default_rng(seed)
    with progress(True) as job:
        job.start("Preparing the candidates")
        trials, queries = candidate_trials(plain, candidates, n, queries, conditions or {}, rng)
        theories = [Theory(given, trials, seed) for given in named.values()]
        assumed = _let_people_differ(theories, people, seed)
        about, participants = _goal(theories, participants)
        chosen, random = _chosen(theories, trials, n, queries, participants, studies, rng, job)
        job.start("Estimating the gain")
        gains, most = _gains(theories, trials, chosen, participants, studies, rng)

    table = _table(trials, chosen).join(gains.assign(gain_random=random), on="trial")
    for name, theory in zip(named, theories, strict=True):
        table[[f"{what}: {name}" for what in PREDICTIONS]] = _predictions(theory, trials, chosen, rng)
    family = plain[0].spec.family
    table.attrs = {"about": about, "people": assumed, "participants": participants, "most": most}
    table.attrs |= {"candidates": len(trials), "family": family.name, "scale": [family.low, family.high]}
    if len(named) > 1 and (gain := table["gain"].iloc[-1]) < LITTLE:
        warn(
            f"Even the best trials found would hardly tell these models apart: the gain is {gain:.2f} bits. One may be "
            "able to imitate the other. Try other candidates, more trials or more participants."
        )
    return table


def _checked(named: Mapping[str, Fit | Model]) -> list[Model]:
    """The models, without their fits."""
    if not named or not all(isinstance(given, Fit | Model) for given in named.values()):
        raise ValueError("Give a fit or a model, or several by name, as in {'Bayes': one, 'nearest': other}.")
    models = [given.model if isinstance(given, Fit) else given for given in named.values()]
    if len({model.spec.family for model in models}) > 1:
        raise ValueError("The models must predict the same responses. Give them one family and scale.")
    if len(models) == 1 and not (models[0].spec.free or models[0].spec.effects):
        raise ValueError("This model has no parameter to learn. Infer one, as in sigma='infer', or give a rival model.")
    return models


def _goal(theories: Sequence[Theory], participants: int) -> tuple[str, int]:
    """What the gain is about, and from how many people's responses."""
    if len(theories) == 1 and theories[0].people_differ:
        return "each participant's own parameters", 1
    about = "which model is true" if len(theories) > 1 else "the model's parameters"
    return about, 1 if isinstance(theories[0].model.spec.family, Mean) else participants


def _let_people_differ(theories: Sequence[Theory], people: People, seed: int) -> str:
    """Give each theory its differences between people, and return what was assumed, in a sentence."""
    bounds, fits = [one.bound for one in theories], {one.bound: one.fit for one in theories if one.fit}
    found = heterogeneity.assumed(
        people, bounds, lambda x: fits[x].heterogeneity if x in fits else heterogeneity.ALIKE, seed
    )
    if isinstance(theories[0].model.spec.family, Mean):
        return "Each response is a group mean, whose error is the model's own."
    for theory, differences in zip(theories, found, strict=True):
        theory.differences = differences
    spreads = {name: sd for one in reversed(found) for name, sd in one.sd.items()}
    modelled, could_show = any(map(heterogeneity.models_people, bounds)), any(map(heterogeneity.can_show_people, fits))
    return heterogeneity.assumption(people, spreads, modelled, could_show)


def _go_together(theories: Sequence[Theory]) -> bool:
    """Whether some model's answers within a trial depend on one another."""
    return any(isinstance(one.model.spec.family, Choice) or one.model.spec.whole_trials for one in theories)


def _chosen(
    theories: Sequence[Theory],
    candidates: Trials,
    n: int,
    queries: int | None,
    participants: int,
    n_studies: int,
    rng: np.random.Generator,
    job: Progress,
) -> tuple[list[np.ndarray], np.ndarray]:
    """The candidates' rows that make each chosen trial, and the mean gain in bits of 1 to ``n`` random trials."""

    def searched(rows: list[np.ndarray]) -> tuple[list[np.ndarray], np.ndarray]:
        ways = None
        if _go_together(theories):
            outcomes = every_outcome(theories[0].model.spec.family, queries or 1, OUTCOMES)
            ways = max(1, JOINT_OUTCOMES // (OUTCOMES if outcomes is None else len(outcomes)) // len(rows))
        job.start("Simulating studies")
        offers, blocks = offers_of(rows, queries, ways, rng)
        studies = Studies(theories, candidates, blocks, participants, Effort(n_studies, POINTS, OUTCOMES), rng)
        job.start("Choosing trials", 2 * n)
        best, sets = search(studies, offers, n, job.advance), [at_random(offers, n, rng) for _ in range(RANDOM_SETS)]
        random = [gains_so_far(studies, one, participants).mean(axis=1) for one in sets]
        return [np.concatenate([blocks[at] for at in one.blocks]) for one in best], np.mean(random, axis=0) / BIT

    rows = members(candidates.row_trial)
    chosen, random = searched([rng.permutation(own) for own in rows])
    whole = [rows[candidates.row_trial[own[0]]] for own in chosen]
    if _go_together(theories) and sum(map(len, whole)) > sum(map(len, chosen)):
        # The first search could try only a few sets of queries for each candidate. This one tries many for the winners.
        chosen, _ = searched([np.r_[own, np.setdiff1d(every, own)] for own, every in zip(chosen, whole, strict=True)])
    return [np.sort(own) for own in chosen], random


def _gains(
    theories: Sequence[Theory],
    candidates: Trials,
    chosen: list[np.ndarray],
    participants: int,
    n_studies: int,
    rng: np.random.Generator,
) -> tuple[pd.DataFrame, float]:
    """By trial, the gain so far and its error, and the most that it could be, in bits.

    The studies are new, since those that the trials were chosen on would flatter them.
    """
    trials, blocks = offers_of(chosen, None, 1 if _go_together(theories) else None, rng)
    effort = Effort(CLOSER * n_studies, CLOSER * POINTS, CLOSER * OUTCOMES)
    studies = Studies(theories, candidates, blocks, participants, effort, rng)
    gains = gains_so_far(studies, trials, participants) / BIT
    columns = {"gain": gains.mean(axis=1), "gain_se": gains.std(axis=1) / np.sqrt(gains.shape[1])}
    return pd.DataFrame(columns, np.arange(len(trials)) + 1), float(studies.most / BIT)


def _table(candidates: Trials, chosen: list[np.ndarray]) -> pd.DataFrame:
    """The chosen rows, without the results of any earlier search that the candidates came from."""
    rows = candidates.to_frame().iloc[np.concatenate(chosen)].reset_index(drop=True)
    rows["trial"] = np.repeat(np.arange(len(chosen)) + 1, [len(own) for own in chosen])
    columns = dict.fromkeys(["trial", *(name for name in STIMULI if name in rows), *rows])
    return rows[[name for name in columns if not is_result(name)]]


def is_result(column: str) -> bool:
    """Whether a column of `informative_trials` holds a gain or a prediction, and so is no part of the design."""
    return column in RESULTS or column.startswith(tuple(f"{what}: " for what in PREDICTIONS))


def _predictions(theory: Theory, candidates: Trials, chosen: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """(row, 3): the mean of new people's expected responses, and their 10th and 90th percentiles."""
    bound = bound_to(theory, candidates, chosen)
    theta = theory.new_people(theory.populations(PREDICTED_PEOPLE, rng), rng)
    people = ({name: np.asarray(x[person]) for name, x in theta.items()} for person in range(PREDICTED_PEOPLE))
    p = np.array([bound.p_yes(NUMPY, one) for one in people])
    return from_unit(np.column_stack([p.mean(axis=0), *np.quantile(p, [0.1, 0.9], axis=0)]), theory.model.spec.family)
