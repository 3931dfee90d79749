"""What counts as success in one simulated study: finding an effect, or picking the true model.

A criterion's ``judged`` gives some rows of results for a study, and its ``outcomes`` turns all studies' rows into one
row per study, with the column ``power`` saying whether the study succeeded.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
import xarray as xr

from bayes.core import simulation
from bayes.core.bound import BoundModel
from bayes.inference import diagnostics
from bayes.inference.draws import Draws
from bayes.inference.intervals.robust import with_robust_intervals
from bayes.inference.samplers.settings import Settings
from bayes.messages import listed, suggest
from bayes.workflow import refits, scoring
from bayes.workflow.elpd import BEHIND, BEST, ElpdTest, elpd_table
from bayes.workflow.power.truth import Scenario

ALPHA = 0.05
MOST_REFITS = 20  # As in `compare`.
STUDY = ["participants", "study"]


@dataclass(frozen=True)
class FindEffect:
    """An effect is found if a robust interval leaves out 0. Several contrasts get Bonferroni's correction."""

    site: str
    labels: tuple[str, ...]

    @classmethod
    def of(cls, effect: str | None, analysis: BoundModel) -> "FindEffect":
        sites = [site for site in analysis.population.sites if site.role == "contrast"]
        labels = {site.name: tuple(simulation.labels_of(site, analysis.coords)) for site in sites}
        if not sites:
            raise ValueError(
                "The model has no effect to find. Give it one, as in effects={'sigma': 'order'} (--effect 'sigma ~ "
                "order'), or pass such a model as analysis=. To tell models apart, pass several by name (--rivals)."
            )
        if effect is None and len(sites) > 1:
            raise ValueError(f"The model has the effects {listed(labels)}. Name one with effect= (--find).")
        known = {label: cls(name, (label,)) for name in labels for label in labels[name]}
        known |= {name: cls(name, labels[name]) for name in labels}
        if effect is not None and not (isinstance(effect, str) and effect in known):
            raise ValueError(f"The model has no effect {effect!r}. {suggest(str(effect), known)}")
        return known[effect or sites[0].name]

    def __str__(self) -> str:
        return f"finding {self.site if len(self.labels) > 1 else self.labels[0]}"

    @property
    def prob(self) -> float:
        return 1 - ALPHA / len(self.labels)

    @property
    def rule(self) -> str:
        if len(self.labels) == 1:
            return "A study finds the effect if its robust 95% interval leaves out 0."
        return (
            f"A study finds the effect if the robust {100 * self.prob:.3g}% interval of any of its {len(self.labels)} "
            "contrasts leaves out 0, which keeps the chance of a false finding to about 5%."
        )

    def judged(self, fits: Mapping[str, Draws], truth: Scenario, number: int, settings: Settings) -> pd.DataFrame:
        (fit,) = fits.values()
        draws = with_robust_intervals(fit).scalars(participants=False)
        values = np.column_stack([draws[label].ravel() for label in self.labels])
        lower, upper = diagnostics.interval(values, self.prob)
        columns = {"effect": self.labels, "truth": self.true_values(fit.bound, truth, number)}
        return pd.DataFrame(columns | {"estimate": np.median(values, axis=0), "lower": lower, "upper": upper})

    def true_values(self, analysis: BoundModel, truth: Scenario, number: int) -> np.ndarray:
        """The true effect in the analysis's coding, which may have another reference level or unit than the truth's.

        It is NaN if the true model lacks the parameter.
        """
        terms = [term for term in simulation.by_trial(analysis).terms if not (term.level_dim or term.offset)]
        parameter = next(term.parameter for term in terms if term.name == self.site)
        if parameter not in truth.simulator.model.spec.parameters:
            return np.full(len(self.labels), np.nan)
        shift, values = np.zeros(len(analysis.trials)), truth.true_values(number)
        for term in truth.simulator.population.terms:
            if term.parameter == parameter and not (term.level_dim or term.offset):
                shift += term.columns @ np.ravel(values[term.name])
        terms, sites = [x for x in terms if x.parameter == parameter], {x.name: x for x in analysis.population.sites}
        labels = [label for term in terms for label in simulation.labels_of(sites[term.name], analysis.coords)]
        fitted = np.linalg.lstsq(np.column_stack([*(term.columns for term in terms), np.ones(len(shift))]), shift)[0]
        return fitted[[labels.index(label) for label in self.labels]].round(10) + 0.0

    def outcomes(self, rows: pd.DataFrame) -> pd.DataFrame:
        found = (rows["lower"] > 0) | (rows["upper"] < 0)
        wrong = (found & (rows["estimate"] * rows["truth"] < 0)).astype(float).where(rows["truth"].abs() > 0)
        return rows[STUDY].assign(power=found, wrong_sign=wrong).groupby(STUDY).max()


@dataclass(frozen=True)
class PickModel:
    """The true model is picked if `compare`, by PSIS-LOO, would find every other one clearly behind it."""

    winner: str
    rivals: tuple[str, ...]
    rule: ClassVar[str] = "A study picks it if a comparison by PSIS-LOO finds every other model clearly behind."

    def __str__(self) -> str:
        return f"picking {self.winner!r} over {listed(self.rivals, 4)}"

    def judged(self, fits: Mapping[str, Draws], truth: Scenario, number: int, settings: Settings) -> pd.DataFrame:
        scored = {}
        for name, fit in fits.items():
            if fit.bound.spec.learner.sequential:  # Whole people are left out, and none is refitted.
                scored[name] = xr.Dataset({"score": ("trial", scoring.usual_scores(fit))})
                continue
            loo, bound = scoring.loo(fit), fit.bound
            plan = refits.plan(bound, loo, MOST_REFITS)
            scored[name] = refits.corrected(loo, [refits.refit(bound.model, bound.trials, x, settings) for x in plan])
        table = elpd_table(scored, ElpdTest([truth.simulator.design.person], len(fits)))
        return table[["verdict", "elpd_diff", "dse"]].reset_index()

    def outcomes(self, rows: pd.DataFrame) -> pd.DataFrame:
        verdicts = rows.pivot(index=STUDY, columns="model", values="verdict")
        own, picked = verdicts[self.winner], (verdicts[list(self.rivals)] == BEHIND).all(axis=1)
        return pd.DataFrame({"power": picked, "best_score": own == BEST, "wrong_model": own == BEHIND})


Criterion = FindEffect | PickModel
