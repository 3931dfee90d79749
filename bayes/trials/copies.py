"""Step 9: no answers may count twice, and no two people as one, because of how the files were put together.

Two people can give the very same answers in a short study, so equal answers alone never show a copy.
"""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import PurePath
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes.messages import warn
from bayes.tables import as_text, fold, row_of, where
from bayes.trials.account import account_of
from bayes.trials.grouping import example_sets
from bayes.trials.trials import Trials

_SESSION = re.compile(r"(?:session|block|day|wave|visit|phase|part|run|task|condition)(?: ?(?:nr|no|number|name))?")
_TIMES = re.compile(r"(?:.*[. ])?(?:rt|(?:reaction|response) ?time|time elapsed|timestamp)(?: ms)?")
_COPY = re.compile(r"(?i)(?: ?\(\d+\)|(?: -|_)? ?copy(?: \d+)?)$")


class _Record(NamedTuple):
    """One participant's rows in one file."""

    file: int
    participant: str
    rows: np.ndarray


def check_files(trials: Trials) -> None:
    """Refuse copies, a merged table beside its sources, and one id for everyone. Warn where the files leave doubt."""
    answers, places = trials.answers, trials.answers.attrs["places"]
    if "participant" not in answers:
        return
    file = places.export(answers.index)
    if file[0] == file[-1]:
        _warn_of_doubling(answers, trials.person[trials.row_trial])
        return
    # The sum of these hashes identifies a set of answers, whatever their order.
    given = answers[answers.columns.intersection(["query", "response", "n_answers"])]
    hashes = pd.util.hash_pandas_object(given.assign(examples=example_sets(answers)), index=False).to_numpy()
    groups = answers.groupby([file, answers["participant"].to_numpy()], sort=False).indices
    records = sorted((_Record(key[0], key[1], rows) for key, rows in groups.items()), key=lambda record: record.rows[0])
    _refuse_copies(answers, records, hashes)
    _refuse_merged_file(trials, records, file, hashes)
    _check_shared_ids(answers, records)


def _warn_of_doubling(answers: pd.DataFrame, person: np.ndarray) -> None:
    """A table that was stacked on itself has the same people and answers in both halves, and nothing else differs."""
    half = len(answers) // 2
    if person.any() and np.array_equal(np.bincount(person[:half]), np.bincount(person[half:])):
        rows = pd.util.hash_pandas_object(answers.drop(columns="trial"), index=False).to_numpy()
        if rows[:half].sum() == rows[half:].sum():
            warn(
                f"{where(answers, answers.index[half])} and the rows after it repeat those before it exactly. Both "
                "count. If the table was joined to a copy of itself, remove one half."
            )


def _refuse_copies(answers: pd.DataFrame, records: list[_Record], hashes: np.ndarray) -> None:
    """Refuse rows that recur in another file with the same id, the same response times, or a name like s1 (1)."""
    times = [column for column in answers if _TIMES.fullmatch(fold(column))]
    derived = ["participant", *{"trial"}.intersection(account_of(answers).origins)]
    columns = {name: column.to_numpy() for name, column in answers.drop(columns=derived).items()}
    seen: dict[object, list[tuple[_Record, set[int]]]] = defaultdict(list)
    for record in records:
        given = set(hashes[record.rows].tolist())
        timed = [tuple(map(str, own)) for name in times if len(set(map(str, own := columns[name][record.rows]))) > 2]
        for sign in [_COPY.sub("", record.participant), *timed]:
            for other, theirs in seen[sign]:
                alike = other.file != record.file and (given <= theirs or theirs <= given)
                if alike and _one_holds_the_other(columns.values(), other.rows, record.rows):
                    raise ValueError(
                        f"{where(answers, answers.index[record.rows[0]])} begins the same answers of the same person "
                        f"as {row_of(answers, answers.index[other.rows[0]])}, so they would count twice. Move the copy "
                        "or the merged table away. If they are two sessions, tell them apart in a column session."
                    )
            seen[sign].append((record, given))


def _one_holds_the_other(columns: Iterable[np.ndarray], *rows: np.ndarray) -> bool:
    """Compare two sets of rows in the columns that both fill. An early save or a cleaned table holds only a part."""
    cells = [[[as_text(cell) for cell in column[own]] for own in rows] for column in columns]
    shared = [pair for pair in cells if all(map(any, pair))]
    one, other = (Counter(zip(*side, strict=True)) for side in zip(*shared, strict=True))
    return one <= other or other <= one


def _refuse_merged_file(trials: Trials, records: list[_Record], file: np.ndarray, hashes: np.ndarray) -> None:
    """Refuse a file that is made up of two or more of the others, whatever ids it gives their people."""
    answers, places = trials.answers, trials.answers.attrs["places"]
    edges = [0, *(np.flatnonzero(np.diff(file)) + 1).tolist(), len(file)]
    sums, starts = np.r_[np.uint64(0), hashes.cumsum()], np.r_[trials.first_row, len(file)]

    def content(start: int, stop: int) -> int:
        return (int(sums[stop]) - int(sums[start])) % 2**64

    files = Counter(content(*span) for span in itertools.pairwise(edges))
    lengths = sorted(set(np.diff(edges).tolist()), reverse=True)
    n_people = np.bincount([record.file for record in records])
    names = set(places.parts)
    unnamed = {record.file for record in records if record.participant in names}
    for start, stop in itertools.pairwise(edges):
        if n_people[file[start]] == 1 and file[start] not in unnamed:
            continue
        # Walk through the file, and step over each stretch of answers that is the whole of another file.
        found, at, covered = Counter[int](), start, 0
        while at < stop:
            fitting = (n for n in lengths if n < stop - start and at + n <= stop)
            if n := next((n for n in fitting if files[content(at, at + n)] > found[content(at, at + n)]), 0):
                found[content(at, at + n)] += 1
                at, covered = at + n, covered + n
            else:
                at = int(starts[np.searchsorted(starts, at, side="right")])
        # A merged table may also hold further people, or be sorted so that no stretch is left whole.
        n_others = len(edges) - 2
        holds_all = found.total() == n_others == len(unnamed - {file[start]}) and n_people[file[start]] > 1
        equals_all = 2 * content(start, stop) % 2**64 == content(0, len(file))
        if n_others > 1 and (covered == stop - start or holds_all or equals_all):
            name = places.files[places.file(answers.index[start])]
            raise ValueError(
                f"{name} holds the same answers as two or more of the other files together, so they would count twice. "
                f"Give either {PurePath(name).name} or the others. If these really are different people, join the "
                "files into one table with a participant column."
            )


def _check_shared_ids(answers: pd.DataFrame, records: list[_Record]) -> None:
    """One id in several files is either one person's sessions, or several people who were given the same id."""
    people = defaultdict(list)
    for record in records:
        people[record.participant].append(record.rows)
    sessions = [column.to_numpy() for name, column in answers.items() if _SESSION.fullmatch(fold(name))]
    sets, regular = example_sets(answers), len({len(own) for own in people.values()}) == 1 < len(people)
    for own in people.values():
        if len({tuple(str(column[rows[0]]) for column in sessions) for rows in own}) == len(own):
            continue
        met_again = sum(len(set(sets[rows])) for rows in own) > len(set(sets[np.concatenate(own)]))
        second, first = (answers.index[rows[0]] for rows in own[1::-1])
        found = f"{where(answers, second)} has the same participant as {row_of(answers, first)}"
        if len(people) == 1 and (met_again or len(answers.attrs["places"].files) > 2):
            raise ValueError(
                f"{found}, and so has every file. If each file is another person, set that column aside, so that the "
                "files' names serve: columns={'participant': 'code'}, or --column participant=code. If they are one "
                "person's sessions, tell them apart in a column session."
            )
        if met_again or not regular:
            warn(
                f"{found}, so both count as one person's trials. If they are two people, give them two ids. If they "
                "are two sessions, tell them apart in a column session."
            )
            return
