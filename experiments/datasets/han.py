"""Han, Ransom, Perfors and Kemp (2023), experiment 2: the strength of arguments about mammals and about birds."""

import json
from os import PathLike
from pathlib import Path

import pandas as pd

import bayes
from bayes.trials.account import LeftOut, account_of
from experiments.datasets.dataset import Dataset, one_category
from experiments.datasets.source import Source

CITATION = (
    'Han, Ransom, Perfors & Kemp (2023), "Inductive reasoning in humans and large language models", Cognitive Systems '
    "Research. The similarities are those of De Deyne et al. (2008)."
)
SOURCES = {
    domain: Source(
        "han-2023",
        "S-J-HAN/InductiveReasoningInLargeLanguageModels",
        "0888856bbce044dbc3e4d80d644864781952ab24",
        n_trials,
    )
    for domain, n_trials in (("mammals", 5984), ("birds", 5950))
}


def read(domain: str, folder: str | PathLike[str] | None) -> Dataset:
    """Read one domain's ratings, without the control trials and the people whom the authors exclude."""
    source = SOURCES[domain]
    if converted := source.converted(folder, f"{domain}/trials.csv.gz"):
        trials = bayes.read_trials(converted, ratings=True)
        similar = bayes.read_similarities(converted.with_name("similarities.csv"))
    else:
        ratings, similarities = (next(iter(source.files(suffix, folder).values())) for suffix in (".csv", ".json"))
        rows, n_excluded = _ratings(ratings, domain)
        trials = bayes.read_trials(rows, ratings=True)
        why = "control trials, and the people whom the authors exclude"
        account_of(trials.answers).left_out.append(LeftOut("answers", n_excluded, why, ""))
        named = {*trials.answers["query"], *trials.answers["examples"].str.split("|").explode()} - {domain}
        similar = bayes.read_similarities(_similarities(similarities, domain, named))
    source.check_complete(len(trials))
    taxonomy = one_category(domain, similar.to_frame().index)
    return Dataset(trials, taxonomy, None, CITATION, similar, {"family": "rating", "scale": (0, 100, 0)})


def _ratings(path: Path, domain: str) -> tuple[pd.DataFrame, int]:
    """The ratings that the authors analyse, and how many they leave out."""
    try:
        table = pd.read_csv(path, dtype={"is_control": bool, "light_cut": bool})
        every = table[table["domain"].str.lower() == domain]
        table = every[~every["is_control"] & ~every["light_cut"]]
        premises = table["premises"].str.lower().str.findall(r"'([^']+)'")
        columns = {
            "participant": table["pid"],
            "trial": table.groupby("pid").cumcount() + 1,
            "examples": premises.str.join("|"),
            "query": table["conclusion"].str.lower().str.removeprefix("all "),
            "response": table["rating"],
            "conclusion": table["conclusion_type"].str.lower(),
            "premises": premises.str.len().map({1: "one", 2: "two"}),
        }
    except (ValueError, KeyError, AttributeError) as error:
        raise ValueError(
            f"{path} is not the authors' table of ratings ({error!r}). Use their file unchanged."
        ) from None
    return pd.DataFrame(columns), len(every) - len(table)


def _similarities(path: Path, domain: str, named: set[str]) -> pd.DataFrame:
    """Read the similarities among the items that the arguments name."""
    try:
        by_domain = {name.lower(): table for name, table in json.loads(path.read_bytes()).items()}
        table = pd.DataFrame(by_domain[domain]).rename(index=str.lower, columns=str.lower)
        return table.loc[sorted(named), sorted(named)]
    except (ValueError, KeyError, AttributeError) as error:
        raise ValueError(
            f"{path} lacks similarities of {domain} ({error!r}). Use the authors' file unchanged."
        ) from None
