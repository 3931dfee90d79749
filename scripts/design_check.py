"""How many participants do chosen trials need to tell Bayes from the coverage rule, against other designs?

    python scripts/design_check.py [--studies 60] [--random 3]

Both models are fitted to Lewis & Frank (2018). Studies are then simulated from each fit in turn, with people who differ
as the real ones do. Both models are fitted to every study afresh, and scored on four folds of held-out participants. A
study succeeds if `compare`'s test finds the wrong model clearly behind. The sample size follows a weighted up-down
staircase, which settles at 80% success, and the number needed comes from a logistic regression on its log.
"""

import argparse
import time
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from numpyro.distributions import biject_to
from scipy import optimize, special

import bayes
from bayes.workflow.design.candidates import candidate_trials
from bayes.workflow.elpd import BEHIND, ElpdTest
from experiments import datasets

TRIALS, QUERIES = 8, 4
WANTED = 0.8
FIRST, FEWEST, MOST, POPULATION = 20, 4, 500, 1000  # participants
FOLDS = 4
STEP = 0.4  # The log of the sample size goes up by this after a failure.
BOOTSTRAP = 100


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


class Refitter:
    """Fits one model to counts of yeses on one design, by its posterior mode, which is quick enough to do often."""

    def __init__(self, fit: bayes.Fit, design: pd.DataFrame) -> None:
        priors, compiled = fit.model.spec.free, fit.model.compile(design)
        links = {name: biject_to(prior.support) for name, prior in priors.items()}

        def log_p(z: jax.Array) -> jax.Array:
            p = compiled.p_yes(**{name: link(x) for (name, link), x in zip(links.items(), z, strict=True)})
            return jnp.log(jnp.stack([p, 1 - p]))

        def loss(z: jax.Array, counts: jax.Array) -> jax.Array:
            own = zip(priors.values(), links.values(), z, strict=True)
            log_prior = sum(prior.log_prob(f(x)) + f.log_abs_det_jacobian(x, f(x)) for prior, f, x in own)
            return -log_prior - (counts * log_p(z)).sum()

        self.log_p, self.loss = jax.jit(log_p), jax.jit(jax.value_and_grad(loss))
        pilot = np.array([link.inv(float(fit.posterior[name].median())) for name, link in links.items()])
        centre = np.array([link.inv(priors[name].mean) for name, link in links.items()])
        self.starts = [pilot, centre]

    def mode(self, answers: np.ndarray, start: np.ndarray, **options: Any) -> optimize.OptimizeResult:
        """``answers`` is (person, query)."""
        counts = jnp.array([answers.sum(axis=0), (1 - answers).sum(axis=0)], float)

        def loss(z: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = map(np.asarray, self.loss(z, counts))
            return (float(value), gradient) if np.isfinite(value + gradient.sum()) else (1e12, 0 * z)

        return optimize.minimize(loss, start, method="BFGS", jac=True, options={"gtol": 0.02, **options})

    def held_out(self, answers: np.ndarray) -> np.ndarray:
        """(person, query): each answer's log probability under the fit to the other folds of participants."""
        fold, scores = np.arange(len(answers)) % FOLDS, np.empty(answers.shape)
        best = min((self.mode(answers, start) for start in self.starts), key=lambda found: found.fun)
        curvature = (best.hess_inv + best.hess_inv.T) / 2 + 1e-8 * np.eye(len(best.x))
        for held in np.unique(fold):
            yes, no = np.asarray(self.log_p(self.mode(answers[fold != held], best.x, hess_inv0=curvature).x))
            scores[fold == held] = np.where(answers[fold == held], yes, no)
        return scores


def staircase(fits: dict[str, bayes.Fit], design: pd.DataFrame, n_studies: int) -> pd.DataFrame:
    """One row per simulated study. Its participants are drawn from a large simulated population."""
    people = {
        name: fit.simulate(design, participants=POPULATION).to_frame()["response"].to_numpy().reshape(POPULATION, -1)
        for name, fit in fits.items()
    }
    by_trial = pd.get_dummies(design["trial"].to_numpy()).to_numpy(float)
    log_n, rows, rng = np.log(FIRST), [], np.random.default_rng(0)
    with jax.enable_x64(True):
        refitters = {name: Refitter(fit, design) for name, fit in fits.items()}
        for number in range(n_studies):
            (truth, rival), n = np.roll(list(fits), number).tolist(), round(np.exp(log_n))
            answers = people[truth][rng.choice(POPULATION, n)]
            own, other = ((refitters[name].held_out(answers) @ by_trial).ravel() for name in (truth, rival))
            success = ElpdTest([np.arange(n).repeat(by_trial.shape[1])], 2).verdict(other, own) == BEHIND
            rows.append({"truth": truth, "participants": n, "lead": (own - other).sum(), "success": success})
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
    parser.add_argument("--random", type=int, default=3, help="random designs (default: 3)")
    args = parser.parse_args()

    fits = fitted(data := datasets.load("lewis-frank-2018"))
    start, chosen = time.process_time(), bayes.informative_trials(fits, TRIALS, QUERIES)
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
