"""How many participants do chosen trials need to tell Bayes from the coverage rule, against other designs?

    python scripts/design_check.py [--studies 60] [--random 4]

Both models are fitted to Lewis & Frank (2018). Studies are then simulated from each fit in turn, with people who differ
as the real ones do, and both models are fitted to every study afresh. A study succeeds if the true model is clearly
ahead by PSIS-LOO. The sample size follows a weighted up-down staircase (Kaernbach 1991), which settles at 80% success,
and the number needed is read from a logistic regression of success on the log of the sample size.
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
from scipy import optimize, special, stats

import bayes
from bayes.workflow.design import informative_trials
from bayes.workflow.design.candidates import candidate_trials
from bayes.workflow.elpd import FEW_TRIALS, SMALL_GAP
from experiments import datasets

TRIALS, QUERIES = 8, 4
WANTED = 0.8
FIRST, FEWEST, MOST = 12, 3, 200  # participants
STEP = 0.4  # The log of the sample size goes up by this after a failure.
BOOTSTRAP = 300


def fitted(data: datasets.Dataset) -> dict[str, bayes.Fit]:
    """The two models of the manual's contest, without its effects of order."""
    shared: dict = dict.fromkeys(["lapse", "guess", "exponent"], "infer")
    learner: dict = dict.fromkeys(["sigma", "noise", "strength", "basic_bias"], "infer")
    models = {
        "Bayes": bayes.GeneralizationModel(data.taxonomy, data.items, **learner, **shared),
        "coverage": bayes.SimilarityModel(
            data.taxonomy, data.items, rule="coverage", sensitivity="infer", alpha="infer", **shared
        ),
    }
    return {name: model.fit(data.trials, draws=300) for name, model in models.items()}


def random_trials(fits: dict[str, bayes.Fit], seed: int) -> pd.DataFrame:
    """Trials with random queries, from the very candidates that the chosen ones come from."""
    models, rng = [fit.model for fit in fits.values()], np.random.default_rng(seed)
    rows = candidate_trials(models, None, TRIALS, QUERIES, {}, np.random.default_rng(0))[0].to_frame()
    rows = rows[rows["trial"].isin(rng.choice(rows["trial"].unique(), TRIALS, replace=False))]
    return rows.groupby("trial", observed=True).sample(QUERIES, random_state=rng)


def lead(fits: dict[str, bayes.Fit], truth: str, design: pd.DataFrame, n: int, seed: int) -> tuple[float, bool]:
    """The true model's lead in one simulated study, and whether it passes `compare`'s test.

    The test is applied to the PSIS scores as they are, since refitting their unreliable trials would take hours.
    """
    study = fits[truth].simulate(design, seed, participants=n)
    with warnings.catch_warnings(action="ignore"):
        refits = {
            name: fit.model.fit(study, seed=seed, draws=300, method="importance", intervals="model", progress=False)
            for name, fit in fits.items()
        }
        table = bayes.compare(refits, refits=0)
    gap, error = -table["elpd_diff"].iloc[1], table["dse"].iloc[1] * (1 + (len(study) < FEW_TRIALS))
    if table.index[0] != truth:
        return -gap, False
    return gap, bool(gap >= SMALL_GAP and gap > stats.t.isf(0.025, n - 1) * error)


def staircase(fits: dict[str, bayes.Fit], design: pd.DataFrame, n_studies: int) -> pd.DataFrame:
    log_n, rows = np.log(FIRST), []
    for seed in range(n_studies):
        truth, n = list(fits)[seed % 2], round(np.exp(log_n))
        gap, success = lead(fits, truth, design, n, seed)
        rows.append({"truth": truth, "participants": n, "lead": gap, "success": success})
        log_n = np.clip(log_n + STEP * (1 - success / WANTED), np.log(FEWEST), np.log(MOST))
    return pd.DataFrame(rows)


def needed(studies: pd.DataFrame) -> float:
    """The sample size for 80% success. A weak prior keeps the slope positive and finite."""
    log_n, sign = np.log(studies["participants"].to_numpy()), 2 * studies["success"].to_numpy(float) - 1

    def loss(x: np.ndarray) -> float:
        logits = special.logit(WANTED) + np.exp(x[1]) * (log_n - x[0])
        return float(-special.log_expit(sign * logits).sum() + (x[1] - np.log(2)) ** 2 / 2)

    return float(np.exp(optimize.minimize(loss, [log_n.mean(), np.log(2)]).x[0]))


def summary(studies: pd.DataFrame) -> str:
    again = [needed(studies.sample(frac=1, replace=True, random_state=seed)) for seed in range(BOOTSTRAP)]
    lower, upper = np.quantile(again, [0.025, 0.975])
    shares = ", ".join(f"{name} {x:.0%}" for name, x in studies.groupby("truth")["success"].mean().items())
    return (
        f"{needed(studies):.1f} participants (95% interval {lower:.1f} to {upper:.1f}). Studies had "
        f"{studies['participants'].min()} to {studies['participants'].max()}; success by true model: {shares}; "
        f"the wrong model scored best in {(studies['lead'] < 0).mean():.0%}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--studies", type=int, default=60, help="simulated studies per design (default: 60)")
    parser.add_argument("--random", type=int, default=4, help="random designs (default: 4)")
    args = parser.parse_args()

    fits = fitted(data := datasets.load("lewis-frank-2018"))
    start, chosen = time.process_time(), informative_trials(fits, TRIALS, QUERIES)
    print(chosen.round(2).to_string(), f"\nChosen in {time.process_time() - start:.0f} CPU seconds.", flush=True)
    first_person = data.trials.select(data.trials.person == 0).to_frame()
    designs = {"chosen": chosen, "Lewis & Frank": first_person}
    designs |= {f"random {seed}": random_trials(fits, seed) for seed in range(1, args.random + 1)}
    for name, rows in designs.items():
        design = rows[["trial", "examples", "query"]]
        size = f"{design['trial'].nunique()} trials, {len(design)} answers per person"
        print(f"{name} ({size}): {summary(staircase(fits, design, args.studies))}", flush=True)


if __name__ == "__main__":
    main()
