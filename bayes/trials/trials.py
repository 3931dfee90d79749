"""The table of answers, grouped into trials."""

import html
from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayes.messages import suggest
from bayes.tables import fold, where
from bayes.trials.lists import join_labels, split_labels

__all__ = ["PER_ANSWER", "Trials", "columns_named", "join_labels", "row_named", "split_labels", "with_responses"]

PER_ANSWER = ("query", "response", "n_answers", "query_level")


def first_rows(codes: np.ndarray) -> np.ndarray:
    """Where each number first stands, among numbers that count up in order of appearance."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


class Trials:
    """Answers grouped into trials. `read_trials` makes one; ``len`` counts its trials.

    Wherever a result has one value a trial, the order is that of `table`; one value an answer, that of `to_frame`.

    Examples
    --------
    >>> import bayes
    >>> fit = bayes.example_fit()
    >>> len(fit.trials), fit.trials.n_answers
    (120, 600)
    """

    def __init__(self, answers: pd.DataFrame, trial: np.ndarray, ratings: bool = False) -> None:
        """``answers`` is indexed by source row; ``trial`` gives each row's trial."""
        self.answers = answers
        self.row_trial = pd.factorize(trial)[0]
        self.first_row = first_rows(self.row_trial)
        self.ratings = ratings

    def __len__(self) -> int:
        return len(self.first_row)

    @property
    def n_answers(self) -> int:
        """The number of answers, with counts expanded."""
        return int(self.counts.sum())

    def to_frame(self) -> pd.DataFrame:
        """One row an answer. `read_trials` reads it back.

        Returns
        -------
        DataFrame

        Examples
        --------
        >>> import bayes
        >>> fit = bayes.example_fit()
        >>> len(fit.trials.to_frame())
        600
        """
        return _unplaced(self.answers)

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row a trial, with the columns that never vary within a trial."""
        kept = []
        for name, column in self.answers.items():
            codes = pd.factorize(column)[0]
            steady = name in ("examples", "negatives") or (codes == codes[self.first_row][self.row_trial]).all()
            if steady and name not in PER_ANSWER:
                kept.append(name)
        return _unplaced(self.answers.iloc[self.first_row][kept])

    def select(self, keep: ArrayLike) -> "Trials":
        """Some of the trials.

        Parameters
        ----------
        keep
            One boolean for each row of `table`.

        Returns
        -------
        Trials

        Examples
        --------
        >>> import bayes
        >>> fit = bayes.example_fit()
        >>> len(fit.trials.select(fit.trials.table["order"] == "early"))
        60
        """
        keep = np.asarray(keep)
        if keep.dtype != bool or keep.shape != (len(self),) or not keep.any():
            raise ValueError(f"Give one boolean for each of the {len(self):,} rows of `table`, at least one true.")
        rows = keep[self.row_trial]
        return Trials(self.answers[rows], self.row_trial[rows], self.ratings)

    def __repr__(self) -> str:
        return f"{self._headline()}\n{self.to_frame().head().to_string(max_colwidth=32)}"

    def _repr_html_(self) -> str:
        return f"<b>{html.escape(self._headline())}</b>{self.to_frame().to_html(max_rows=8)}"

    def _headline(self) -> str:
        people = f" from {self.person.max() + 1:,} participants" if "participant" in self.answers else ""
        episodes = f" of {self.episode.max() + 1:,} episodes" if self.has_feedback else ""
        return f"Trials: {self.n_answers:,} answers in {len(self):,} trials{episodes}{people}"

    @property
    def has_feedback(self) -> bool:
        """Whether these are a study of learning, in which a trial is one step of an episode."""
        return "examples" not in self.answers

    @property
    def counts(self) -> np.ndarray:
        """How many answers each row stands for."""
        if "n_answers" in self.answers:
            return self.answers["n_answers"].to_numpy(float)
        return np.ones(len(self.answers))

    @cached_property
    def episode(self) -> np.ndarray:
        """In a study of learning, each trial's episode, numbered from 0. Each participant's are counted apart."""
        names = self.table.columns.intersection(["participant", "episode"]).tolist()
        return self.table.groupby(names, sort=False, observed=True).ngroup().to_numpy()

    @cached_property
    def person(self) -> np.ndarray:
        """Each trial's participant, numbered from 0. Without participants, each trial stands alone."""
        return pd.factorize(self.table["participant"])[0] if "participant" in self.answers else np.arange(len(self))


def _unplaced(rows: pd.DataFrame) -> pd.DataFrame:
    """For the user: counted from 0, and with no ``attrs`` that Parquet could not store."""
    rows = rows.reset_index(drop=True)
    rows.attrs = {name: value for name, value in rows.attrs.items() if isinstance(value, str)}
    return rows


def columns_named(trials: Trials, names: str | Iterable[str] | None) -> list[str]:
    """The columns that a user means, whatever their letter case."""
    spelling = {fold(name): name for name in trials.answers}
    found = []
    for name in [names] if isinstance(names, str) else names or ():
        if name not in trials.answers and fold(name) not in spelling:
            stored = " A saved fit holds only the columns that it used, unless it was saved with keep= (--keep)."
            raise ValueError(
                f"The trials have no column {name!r}. {suggest(name, trials.answers)}"
                + stored * ("source" not in trials.answers.attrs)
            )
        found.append(name if name in trials.answers else spelling[fold(name)])
    return found


def with_responses(trials: Trials, responses: np.ndarray, ratings: bool) -> Trials:
    return Trials(trials.answers.assign(response=responses), trials.row_trial, ratings)


def row_named(trials: Trials, position: int | np.integer) -> str:
    """The file and row of an answer, to start a message with."""
    return where(trials.answers, trials.answers.index[position])
