"""A fit's methods paragraph, in Markdown. Everything in it comes from what the fit's file holds."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from bayes.core import priors
from bayes.core.bound import BoundModel
from bayes.core.families import Choice, Family, Mean, Points, Slider
from bayes.core.parameters import IDENTITY, Link
from bayes.inference.diagnostics import pareto_limit
from bayes.inference.draws import Draws
from bayes.inference.intervals.units import PLURALS, lack_people
from bayes.inference.reporting.provenance import FILTERED
from bayes.inference.reporting.references import REFERENCES
from bayes.trials.privacy import redacted

MODELS = {
    "generalization": "the Bayesian model of generalization (Xu & Tenenbaum, 2007; Jia et al., 2013)",
    "similarity": "a model of generalization by similarity that falls exponentially with distance (Shepard, 1987)",
    "learning": "a Bayesian model of learning from feedback, with noisy labels and exponential forgetting (after "
    "Piantadosi et al., 2016)",
    "ALCOVE": "ALCOVE (Kruschke, 1992)",
}
# What the value of a learner's option means.
OPTIONS = {
    ("decision", "average"): "Each answer rested on the learner's whole posterior over hypotheses.",
    ("decision", "sample"): "One draw of the learner's concept served all the answers of a trial.",
    ("decision", "threshold"): "One threshold on the beliefs, drawn uniformly, served all the answers of a trial.",
    ("rule", "max"): "The nearest example decided.",
    ("rule", "sum"): "Similarity was summed over the examples (Nosofsky, 1986).",
    ("rule", "prototype"): "Similarity was to the centre of the examples.",
    ("rule", "coverage"): "Similarity was combined with coverage (Osherson et al., 1990).",
}
NOUNS = {"binary": "answers", "choice": "choices", "rating": "ratings", "mean": "group means"}
SOFTWARE = {"numpyro": "NumPyro", "pymc": "PyMC", "jax": "JAX", "python": "Python"}


def methods(draws: Draws, cautions: Iterable[str]) -> str:
    """See `Fit.methods`. ``draws`` are the reported ones."""
    bound, info = draws.bound, draws.info
    sentences = [*_model(bound), *_exclusions(info), _responses(bound.spec.family), *_parameters(bound)]
    if bound.population.sites:
        sentences += [*_sampler(draws), *_intervals(draws)]
    paragraph = " ".join([*sentences, _software(info)])
    blocks = [paragraph]
    if problems := [*draws.problems(), *cautions]:
        blocks += ["The fit gave these warnings, which should be mended or reported:", _bullets(problems)]
    if cited := [entry for citation, entry in REFERENCES.items() if citation in paragraph]:
        blocks += ["References:", _bullets(cited)]
    return redacted("\n\n".join(blocks)) + "\n"


def scale_of(link: Link) -> str:
    """The scale on which a parameter's effects add up, in words."""
    return "its own scale" if link == IDENTITY else "the logit scale" if link.bounded else "the log scale"


def prior_of(bound: BoundModel, site: str) -> str:
    """A sample site's prior as one would type it."""
    return priors.describe(priors.encode(bound.population.priors[site]))


def _model(bound: BoundModel) -> Iterator[str]:
    learner, trials, family = bound.spec.learner, bound.trials, bound.spec.family
    model = MODELS.get(learner.name, f"the {learner.name} model")
    setting = re.sub(r", (decision|rule)='\w+'", "", str(learner))  # These get sentences of their own.
    n = trials.answers["response"].sum() if isinstance(family, Choice) else trials.n_answers
    data = _some(int(n), NOUNS[family.name])
    if "n_answers" in trials.answers and not (trials.has_feedback and trials.counts.max() == 1):
        data += f", given as counts in {len(trials.answers):,} rows"
    else:
        data += f" in {len(trials):,} trials"
    if trials.has_feedback:
        data += f" of {_some(trials.episode.max() + 1, 'episodes')}"
    if "participant" in trials.table and not isinstance(family, Mean):
        data += f" from {_some(trials.person.max() + 1, 'participants')}"
    yield f"We fitted {model}, {setting}, to {data}."
    options = {**learner.options} | ({"decision": "threshold"} if learner.by_threshold else {})
    yield from (OPTIONS[name, value] for name, value in options.items() if (name, str(value)) in OPTIONS)
    if trials.has_feedback:
        yield "The learner began each episode afresh, and each answer was predicted from the feedback before its step."
    if getattr(getattr(learner, "items", None), "percepts", None) is not None:
        yield "Each item was given as a probability for every leaf, rather than as one label."


def _exclusions(info: Mapping[str, Any]) -> Iterator[str]:
    if (exclusions := info.get("exclusions")) is None:
        yield "The fit holds no record of whether any data were left out."
        return
    parts = [
        f"{_some(n, what)} that did not meet {_code(why.removeprefix(FILTERED))}"
        if why.startswith(FILTERED)
        else f"{_some(n, what)} ({why})"
        for n, what, why in exclusions
    ]
    yield f"From the table of trials as blicket received it, we left out {_joined(parts) or 'nothing'}."


def _responses(family: Family) -> str:
    if isinstance(family, Choice):
        return "Each option was chosen with a probability that rose with the model's belief in it."
    scale = f"from {family.low:g} to {family.high:g}"
    if isinstance(family, Mean):
        return f"The means, on a scale {scale}, were normal around the model's prediction, and censored at its ends."
    if isinstance(family, Slider):
        return f"Ratings {scale} were beta distributed around the model's prediction, with a mass at each end."
    if isinstance(family, Points):
        return f"Ratings on {family.steps + 1} points {scale} were beta-binomial around the model's prediction."
    return "Answers were yes or no, with a Bernoulli likelihood."


def _parameters(bound: BoundModel) -> Iterator[str]:
    spec = bound.spec
    if free := [f"{_code(name)} ({spec.parameters[name].meaning}), {prior_of(bound, name)}" for name in spec.free]:
        yield f"We inferred these parameters, with these priors: {'; '.join(free)}."
    if fixed := [f"{_code(name)} at {value:g}" for name, value in spec.fixed.items()]:
        yield f"We fixed {_joined(fixed)}."
    if spec.learner.absent:
        yield f"We dropped the term in {_joined(map(_code, spec.learner.absent))} from the model."
    for name, formula in spec.effects.items():
        # A custom parameter's scale follows from its prior, so it is unknown if that could not be saved.
        unknown = spec.learner.holds_code and isinstance(spec.free.get(name), priors.UnsavedPrior)
        scale = "the scale that its prior implies" if unknown else scale_of(spec.parameters[name].link)
        written = f"{name} ~ {formula.strip().removeprefix('~')}"
        yield f"On {scale}, {_code(name)} followed the formula {_code(written)}."
    if spec.by_class:
        yield (
            f"Each participant belonged to one of {spec.classes} latent classes, which differed in "
            f"{_joined(map(_code, spec.by_class))}."
        )
    names = [site.name for site in bound.population.sites if site.role not in ("population", "z")]
    if further := [f"{_code(name)} with the prior {prior_of(bound, name)}" for name in names]:
        yield f"We also inferred {_joined(further)}."
    for term in bound.effects.terms:
        if term.level_dim:
            yield (
                f"The effects {_code(term.name)} were normal around 0, with the standard deviation {_code(term.sd)}"
                + (f" and the correlations {_code(term.cor)}." if term.cor else ".")
            )


def _sampler(draws: Draws) -> Iterator[str]:
    info, (chains, length) = draws.info, draws.shape
    if "pareto_k" in info:
        yield (
            f"We took {len(draws):,} draws from the posterior by Pareto-smoothed importance sampling (Vehtari et al., "
            f"2024), with the seed {info['seed']}. Pareto k was {info['pareto_k']:.2f}, where "
            f"{pareto_limit(len(draws)):.2g} is the limit, and the effective sample size was "
            f"{info['importance_ess']:,.0f}."
        )
        return
    if "importance_failed" in info:
        yield f"Importance sampling was tried first, and failed its checks ({info['importance_failed']})."
    yield (
        f"We sampled the posterior with {SOFTWARE[info['backend']]}'s No-U-Turn Sampler (Hoffman & Gelman, 2014): "
        f"{_some(chains, 'chains')} of {length:,} draws after {info['warmup']:,} of warm-up, with a target acceptance "
        f"rate of {info['target_accept']:g} and the seed {info['seed']}."
    )
    if len(info.get("modes", ())) > 1:
        yield f"It was sampled in {len(info['modes'])} parts around its modes, which were weighed by bridge sampling."
    table, diverged = draws.convergence, int(draws.statistics["diverging"].sum())
    yield (
        f"R-hat was at most {table['r_hat'].max():.3f}, the bulk and tail effective sample sizes were at least "
        f"{table['ess_bulk'].min():,.0f} and {table['ess_tail'].min():,.0f} (Vehtari et al., 2021), and "
        f"{_some(diverged, 'transitions') if diverged else 'no transition'} diverged."
    )


def _intervals(draws: Draws) -> Iterator[str]:
    info = draws.info
    yield "Estimates of parameters are posterior medians with central intervals."
    if info["unit"] is None:
        yield "The intervals are the model's own, and so take the model as true of every participant."
        return
    yield (
        "The intervals are robust: the posterior was widened to a jackknife sandwich variance (Ribatet et al., 2012; "
        f"Müller, 2013), with the {info['n_units']:,} {PLURALS[info['unit']]} as the independent units."
    )
    if lack_people(info):
        yield "These units cannot show how people differ, so the intervals may be too narrow, and test no effect."
    elif any(site.role == "contrast" for site in draws.bound.population.sites):
        yield (
            "The Bayes factor for an effect is the Savage–Dickey ratio (Dickey, 1971), from an approximation to the "
            "effect's likelihood that has this robust spread and Student tails."
        )


def _software(info: Mapping[str, Any]) -> str:
    if "versions" not in info:
        return "We used blicket. The fit holds no record of the version, as those of 0.2 and earlier do not."
    return f"We used {_joined(f'{SOFTWARE.get(name, name)} {version}' for name, version in info['versions'].items())}."


def _code(text: str) -> str:
    """A Markdown code span, which keeps the user's own text as it is."""
    text = " ".join(text.split())
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"`{text}`" if len(fence) == 1 else f"{fence} {text} {fence}"


def _some(n: int, plural: str) -> str:
    return f"{n:,} {plural.removesuffix('s') if n == 1 else plural}"


def _joined(parts: Iterable[str]) -> str:
    *first, last = list(parts) or [""]
    return f"{', '.join(first)} and {last}" if first else last


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)
