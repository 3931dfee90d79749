"""What was understood of a study's files: the report of `check`, and the last section of a fit's."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayes.messages import listed, shortened
from bayes.spaces.items import Items
from bayes.spaces.taxonomy import Taxonomy
from bayes.tables import as_text, row_of
from bayes.trials.account import account_of
from bayes.trials.privacy import participant_codes, redacted, shareable
from bayes.trials.trials import Trials, split_labels
from experiments.report import Report

ROLES = {
    "participant": "who answered",
    "trial": "which trial",
    "examples": "the examples",
    "negatives": "negative examples",
    "query": "what was asked about",
    "response": "the answer",
    "n_answers": "how many answers",
    "example_level": "level of the examples",
    "query_level": "level of the query",
}
NOUNS: dict[str | None, str] = {"choice": "option", "mean": "group mean"}
LEARNING_ROLES = {"episode": "which concept is learnt", "step": "when", "feedback": "the true label"}
LABELLED = ("examples", "negatives", "query")
MOST_LEVELS = 6  # A column with more levels has them counted, not listed.
MOST_ADVICE = 20  # Near matches are slow to find in a large taxonomy.


def report_check(trials: Trials, items: Items | None, family: str | None = None, keep: Sequence[str] = ()) -> Report:
    """Every column is listed, but only the values of those that any model needs, and of those to ``keep``."""
    report = Report("Check of the trials", _counted(trials, family))
    describe(report, trials, items, family, keep=keep, show=True)
    if items is None:
        report.answer += " To check the labels too, add " + ("--objects." if trials.has_feedback else "--taxonomy.")
    elif unmatched := report.summary["understood"]["unmatched"]:
        source = "objects" if "literals" in items.space.features else "taxonomy"
        report.answer += f" They cannot be fitted until these labels match the {source}: {listed(unmatched, 5)}."
    else:
        report.answer += f" Every label is matched. {_space(items)}"
    for why in account_of(trials.answers).unclear.values():
        report.warn(why)
    return report


def describe(
    report: Report,
    trials: Trials,
    items: Items | None = None,
    family: str | None = None,
    *,
    used: Sequence[str] = (),
    keep: Sequence[str] = (),
    show: bool = False,
) -> None:
    """Add the section that says what was read, without the values that `privacy.shareable` leaves out.

    With ``show``, its tables are printed too, and the other columns are listed by name.
    """
    private, trials = trials, shareable(trials, used, keep)
    account, columns, steady = account_of(private.answers), _columns(trials, family), _always_the_same(trials, family)
    others = [name for name in private.answers if name not in trials.answers]
    if show:
        columns = pd.concat(
            [columns, _columns(private, family, hidden=True).query("column in @others")], ignore_index=True
        )
    left_out = pd.DataFrame(account.left_out, columns=["left out", "n", "why", "first"])
    unmatched = pd.DataFrame(_unmatched(trials, items) if items else [], columns=["label", "trials", "first", "why"])
    for table in (left_out, unmatched):  # A file's name or a condition may hold a participant's id.
        table[["why", "first"]] = table[["why", "first"]].map(redacted)
    report.section("What was understood")
    report.text(_counted(trials, family) + (f" {_space(items)}" if items else ""))
    report.table("columns", columns, "Each column's role and type. A condition can serve in effects", show=show)
    episodes = _episodes(trials, family) if trials.has_feedback else pd.DataFrame()
    for name, table, caption in (
        (
            "episodes",
            episodes,
            "The episodes. Objects that got both labels may show that feedback is not the true label",
        ),
        ("left_out", left_out, "What was left out, and why"),
        ("unmatched", unmatched, "Labels that match nothing, or more than one thing"),
        ("one_answer", steady, "People who always gave one answer. They are kept: --where can leave them out"),
    ):
        if len(table):
            report.table(name, table, caption, show=show)
    clear = {
        f"The values of {_some(len(others), 'other column')} are left out as private. --keep adds them.": others,
        "Codes such as anon1 stand for participants' ids. --id-table FILE writes which is which.": (
            "participant" not in keep and len(participant_codes(private))
        ),
        "Nothing was left out.": account.shape and left_out.empty,
        "Every label is matched.": items and unmatched.empty,
        "Nobody always gave one answer.": {"participant", "response"} <= {*trials.answers} and steady.empty,
    }
    if any(clear.values()):
        report.text(" ".join(sentence for sentence, holds in clear.items() if holds))
    report.summary["understood"] = {
        "n_participants": trials.person.max() + 1 if "participant" in trials.answers else None,
        "n_trials": len(trials),
        "n_answers": trials.n_answers,
        **({"n_episodes": trials.episode.max() + 1} if trials.has_feedback else {}),
        "columns": columns.set_index("column").to_dict("index"),
        "left_out": left_out.rename(columns={"left out": "what"}).to_dict("records"),
        "unmatched": unmatched["label"].tolist() if items else None,
        "one_answer": dict(zip(steady["participant"], steady["always answered"], strict=True)),
    }


def _some(n: int, one: str, several: str = "") -> str:
    return f"{n:,} {one if n == 1 else several or f'{one}s'}"


def _counted(trials: Trials, family: str | None) -> str:
    answers, account = trials.answers, account_of(trials.answers)
    answered = "response" in answers and family != "choice"
    noun = (NOUNS.get(family, "answer"),) if "response" in answers else ("query", "queries")
    text = f"{_some(trials.n_answers, *noun)} in {_some(len(trials), 'trial')}"
    text += f" of {_some(trials.episode.max() + 1, 'episode')}" if trials.has_feedback else ""
    if "participant" in answers:
        each = np.bincount(trials.person)
        spread = f"{each.min():,} to " * int(each.min() < each.max()) + _some(each.max(), "trial")
        text += f" from {_some(len(each), 'participant')}, with {spread} each."
    else:
        text += ", with no participants named."
    if answered:
        mean = answers["response"].sum() / trials.n_answers
        text += f" They average {mean:.3g}." if trials.ratings else f" {mean:.0%} of the answers are yes."
    elif "response" not in answers:
        text += " There are no responses, so this is a design. If a column holds them, map it with --column."
    return text + f" Read from {_some(account.n_files, 'file')} with {account.shape}." * bool(account.n_files)


def _space(items: Items) -> str:
    space = items.space
    sizes = f"{_some(len(space), 'hypothesis', 'hypotheses')} over {_some(len(space.leaves), 'leaf', 'leaves')}"
    if (space.n_leaves == 1).all() and len(space) == len(space.leaves):
        return f"There are {_some(len(space), 'object')}."
    if "literals" in space.features:
        longest = _some(int(space.features["literals"].max()), "literal")
        return f"There are {len(space):,} rules over {len(space.leaves):,} objects, of up to {longest}."
    if not isinstance(space, Taxonomy):
        return f"There are {sizes}."
    top = space.names[space.ids.get_indexer(space.children(space.root))]
    return f"The taxonomy has {sizes}" + (f", with {listed(top)} directly under its root." if len(top) else ".")


def _columns(trials: Trials, family: str | None, hidden: bool = False) -> pd.DataFrame:
    """With ``hidden``, a column's values are counted and not shown."""
    origins, rows = account_of(trials.answers).origins, []
    roles = ROLES | (LEARNING_ROLES if trials.has_feedback else {})
    for name in sorted(trials.answers, key=lambda name: list(roles).index(name) if name in roles else len(roles)):
        column = trials.answers[name]
        tally = column.value_counts(sort=False)
        tally = tally[(tally.index != "") & (tally > 0)]
        given = pd.Series(tally.index)
        role = roles.get(name) or ("a condition" if name in trials.table else "varies within a trial")
        role += f", from {origins[name]}" if name in origins else ""
        n_missing = 0 if name == "negatives" else len(column) - tally.sum()
        values = f"{len(given):,} different" if hidden else _values(given)
        rows.append((name, role, _kind(trials, name, family) if len(given) else "empty", values, n_missing))
    return pd.DataFrame(rows, columns=["column", "role", "type", "values", "missing"])


def _kind(trials: Trials, name: str, family: str | None) -> str:
    if name == "response":
        single = "chosen or not" if family == "choice" else "yes or no"
        rating = NOUNS.get(family, "rating")
        return rating if trials.ratings else "count of yeses" if trials.counts.max() > 1 else single
    if name == "feedback" and trials.has_feedback:
        return "yes or no"
    if name in LABELLED:
        return "label" if name == "query" else "labels"
    if isinstance(trials.answers[name].dtype, pd.CategoricalDtype):
        return "ordered text"
    return "number" if pd.api.types.is_numeric_dtype(trials.answers[name]) else "text"


def _values(given: pd.Series) -> str:
    if len(given) > 2 and pd.api.types.is_numeric_dtype(given):
        return f"{given.min():g} to {given.max():g}"
    text = ", ".join(map(as_text, given.sort_values())) if len(given) <= MOST_LEVELS else ""
    return shortened(text, 40) if text and (len(text) <= 40 or len(given) == 1) else f"{len(given):,} different"


def _episodes(trials: Trials, family: str | None) -> pd.DataFrame:
    """One row for each name of an episode."""
    answers = trials.answers
    told = answers["feedback"].notna().to_numpy()
    rows = pd.DataFrame({"own": trials.episode[trials.row_trial], "trial": trials.row_trial, "test": ~told})
    rows = rows.assign(**{name: answers[name].to_numpy() for name in ("episode", "step", "query", "feedback")})
    rows["both"] = rows["query"].where(rows.groupby(["own", "query"])["feedback"].transform("nunique") > 1)
    own = rows.groupby(["episode", "own"], sort=False)["step"].agg(["min", "max", "nunique"])
    each_step, named = rows.groupby(["episode", "trial"], sort=False).size(), rows.groupby("episode", sort=False)

    def span(values: pd.Series) -> pd.Series:
        return values.groupby("episode").agg(lambda x: f"{x.min():,} to " * int(x.min() < x.max()) + f"{x.max():,}")

    table = named["own"].nunique().to_frame("participants")
    table = table.assign(steps=span(own["nunique"]), **{"objects per step": span(each_step)})
    table["missing steps"] = (own["max"] - own["min"] + 1 - own["nunique"]).groupby("episode").sum()
    table["test trials"], table["objects with both labels"] = named["test"].sum(), named["both"].nunique()
    if "response" in answers and family in (None, "binary"):
        yes, n = answers["response"].to_numpy(), trials.counts
        scored = pd.DataFrame({"right": np.where(rows["feedback"] == 1, yes, n - yes), "n": n})[told]
        table["accuracy"] = (sums := scored.groupby(rows["episode"]).sum())["right"] / sums["n"]
    return table.drop(columns=[] if "participant" in answers else "participants").reset_index()


def _unmatched(trials: Trials, items: Items) -> list[tuple[str, int, str, str]]:
    holding: dict[str, list[tuple[str, str]]] = {}
    for column in trials.answers.columns.intersection(LABELLED):
        for cell in trials.answers[column].unique():
            for label in [cell] if column == "query" else split_labels(cell):
                holding.setdefault(label, []).append((column, cell))
    if not (unknown := [label for label in holding if not items.lookup.knows(label)]):
        return []
    places = {name: trials.answers.groupby(name, sort=False).indices for name in LABELLED if name in trials.answers}
    found = []
    for at, label in enumerate(unknown):
        rows = np.concatenate([places[column][cell] for column, cell in holding[label]])
        first = row_of(trials.answers, trials.answers.index[rows.min()])
        why = items.lookup.advice(label) if at < MOST_ADVICE else ""
        found.append((shortened(label), len(np.unique(trials.row_trial[rows])), first, why))
    return found


def _always_the_same(trials: Trials, family: str | None) -> pd.DataFrame:
    """Among choices, that is the option in one place."""
    names = ["participant", "always answered", "answers"]
    if not {"participant", "response"} <= {*trials.answers}:
        return pd.DataFrame(columns=names)
    response = trials.answers["response"].to_numpy()
    rows = pd.DataFrame({"person": trials.person[trials.row_trial], "n": trials.counts})
    if choices := family == "choice":
        rows = rows.assign(value=rows.groupby(trials.row_trial).cumcount() + 1)[response == 1]
    else:
        rows = rows.assign(value=response / np.maximum(trials.counts, 1))[trials.counts > 0]
    people = rows.groupby("person").agg(low=("value", "min"), high=("value", "max"), n=("n", "sum"))
    single = choices or trials.ratings or people["low"].isin([0, 1])
    people = people[(people["low"] == people["high"]) & (people["n"] > 1) & single]
    said = [
        f"option {value}" if choices else f"{value:g}" if trials.ratings else "yes" if value else "no"
        for value in people["low"]
    ]
    who = np.asarray(trials.table["participant"].unique())[people.index]
    return pd.DataFrame(dict(zip(names, (who, said, people["n"].to_numpy(int)), strict=True)))
