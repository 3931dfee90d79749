"""Saved fits as a command's input."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import bayes
from bayes.messages import warn

# The options that describe a model and its hypotheses.
DESCRIBING = """fix infer prior effect by_class decision features family scale dataset taxonomy items percepts numbers
    intervals clusters unions objects literals learner number_rules"""


def load_fits(
    args: argparse.Namespace, paths: Sequence[Path], refused: str = "", hint: str = ""
) -> dict[str, bayes.Fit]:
    """The fits, named by their files, or where those repeat by their folders, or else by their paths.

    Options that a saved fit would ignore are refused: those that describe a model, and any others named in ``refused``.
    """
    given = [name for name in f"{DESCRIBING} {refused}".split() if getattr(args, name)]
    given += ["classes"] * (args.classes != [1]) + ["rivals"] * ("rivals" in refused and args.rivals == [])
    if given:
        raise ValueError(f"Saved fits bring their own models. Leave out --{given[0].replace('_', '-')}. {hint}".strip())
    ways = [path.stem for path in paths], [path.absolute().parent.name for path in paths]
    names = next((way for way in ways if len(set(way)) == len(way)), map(str, paths))
    return {name: bayes.load_fit(path, trust=args.trust) for name, path in zip(names, paths, strict=True)}


def warn_of_problems(fits: dict[str, bayes.Fit]) -> None:
    """Repeat the warnings that each fit gave when it was made."""
    for name, fit in fits.items():
        for problem in fit.problems():
            warn(f"{name}: {problem}" if len(fits) > 1 else problem)
