"""What a fit to a study of learning shows: learning curves, and the posterior over hypotheses at each step."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from bayes.core.bound import BoundModel
from bayes.core.families import Choice, YesNo
from bayes.inference import diagnostics
from bayes.inference.draws import Draws
from bayes.inference.levels import Levels
from bayes.limits import check_rows, whole_number
from bayes.messages import quoted, suggest
from bayes.tables import as_text
from bayes.trials.trials import Trials, columns_named

BLOCKS = 12  # in a curve of many steps, by default
MOST_STEPS = 30  # Up to this many, each step is a block.
DRAWS = 200
STOPPED = {
    "carry": "Whoever stopped early keeps the accuracy of their last block, and the model goes on through their trials "
    "again, so that both curves are of everyone who began.",
    "drop": "Each block holds only those who had not stopped. Where people stop at a criterion, those are the slower "
    "learners, so people's curve is too low.",
}


def learning_curves(
    draws: Draws, reported: Draws, by: str | Sequence[str] | None, block: int | None, stopped: str, prob: float
) -> xr.Dataset:
    """See `Fit.learning_curves`."""
    fitted, trials = draws.bound, _with_feedback(draws.bound.trials)
    if stopped not in STOPPED:
        raise ValueError(f"stopped is {stopped!r}. Use 'carry' or 'drop'.")
    by, feedback = [x for x in columns_named(trials, by) if x != "step"], trials.answers["feedback"].to_numpy()
    counts = trials.counts * (feedback == 1 if isinstance(fitted.spec.family, Choice) else feedback >= 0)
    correct = np.where(feedback == 1, fitted.responses, trials.counts - fitted.responses) * (counts > 0)
    steps = pd.Series(np.where(feedback >= 0, trials.answers["step"], np.nan))
    first, span = int(steps.min()), int(steps.max() - steps.min() + 1)
    block = (1 if span <= MOST_STEPS else -(-span // BLOCKS)) if block is None else whole_number("block", block, 1)

    episode = trials.episode[trials.row_trial]
    start, end = (steps.groupby(episode).transform(how).to_numpy() for how in ("min", "max"))
    longest = steps.groupby(trials.answers["episode"].to_numpy()).transform("max").to_numpy()
    step = trials.answers["step"].to_numpy()
    times = np.where(
        (start <= step) & (step <= end), 1 + (stopped == "carry") * (longest - step) // (end - start + 1), 0
    )
    check_rows(int(times.sum()), "The study, with everyone taken to its last step,")
    row = np.repeat(np.arange(len(step)), times.astype(int))
    again = pd.Series(row).groupby(row).cumcount().to_numpy()
    right, asked = (np.bincount(episode, x * (step > end - block))[episode] for x in (correct, counts))
    step = (step[row] + again * (end - start + 1)[row]).astype(int)
    counts = counts[row] * ((again == 0) | (asked[row] > 0))
    correct = np.where(again == 0, correct[row], counts * (right / np.maximum(asked, 1))[row])
    last_step = np.minimum(first + ((step - first) // block + 1) * block, first + span) - 1
    answers = trials.answers.iloc[row].assign(step=step, n_answers=counts, example_level=0, query_level=last_step)
    whole = Trials(answers.drop(columns="response"), trials.row_trial[row] + again * len(trials), trials.ratings)

    bound = BoundModel(fitted.model, whole, group=fitted.effects.group[trials.row_trial[row][whole.first_row]])
    bound.effects, bound.population = fitted.effects, fitted.population
    levels, is_no = Levels(whole, by), feedback[row] == 0

    def accuracy(of: Draws) -> np.ndarray:
        thinned = of.posterior.isel(draw=slice(None, None, max(1, min(len(of) // DRAWS, of.shape[1]))))
        signed = levels.mean @ sparse.diags_array(1 - 2.0 * is_no)
        return Draws(bound, thinned, of.statistics, of.info).mean_p_yes(signed) + levels.mean @ (counts * is_no)

    lower, upper = diagnostics.interval(accuracy(reported), prob)
    found = levels.people(correct, prob) | {"model": accuracy(draws).mean(axis=0), "model_lower": lower}
    found |= {"model_upper": upper, "remaining": levels.mean @ (counts * (again == 0))}
    curves = levels.dataset(found, YesNo()).squeeze("example_level", drop=True).rename(query_level="step")
    treatment = STOPPED[stopped] if (end < longest).any() else "Nobody stopped early."
    return curves.drop_attrs().assign_attrs(block=block, stopped=treatment)


def hypotheses_by_step(draws: Draws, episode: object, participant: object) -> xr.DataArray:
    """See `Fit.hypotheses_by_step`."""
    bound, table = draws.bound, _with_feedback(draws.bound.trials).table
    kept = np.ones(len(table), bool)
    for name, wanted in (("participant", participant), ("episode", episode)):
        if wanted is not None:
            values = table[columns_named(bound.trials, name)[0]].map(as_text).to_numpy(object)
            if not (matches := kept & (values == as_text(wanted))).any():
                raise ValueError(f"There is no {name} {quoted(wanted)}. {suggest(as_text(wanted), values[kept])}")
            kept = matches
    kept = bound.trials.episode == bound.trials.episode[kept.argmax()]
    chosen = {name: as_text(table[name].iloc[kept.argmax()]) for name in ("participant", "episode") if name in table}
    effects, thetas = bound.effects, {}
    who = chosen.get("participant") if "participant" in effects.table or bound.spec.by_class else None
    for trial in np.flatnonzero(kept):
        if (group := effects.group[trial]) not in thetas:
            conditions = {name: column.iloc[trial] for name, column in effects.table.items() if name != "participant"}
            thetas[group] = draws.theta(conditions, who)
    found = bound.spec.learner.hypotheses_by_step(bound.trials.select(kept), [thetas[x] for x in effects.group[kept]])
    return found.assign_attrs(chosen)


def _with_feedback(trials: Trials) -> Trials:
    if not trials.has_feedback:
        raise ValueError("This is for a study of learning, and these trials have no steps or feedback. Use per_level.")
    return trials
