"""Step 6: the response column becomes numbers: yes and no, counts of yeses, or ratings."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from bayes.messages import listed, quoted, warn
from bayes.tables import MISSING, TRUTH, as_text, each, fold, numbers, row_of, where
from bayes.tables.cells import as_numbers, coded, distinct, rewritten
from bayes.trials.account import account_of, without
from bayes.trials.lists import split_labels, split_loosely, survey_answers


def response_codes(yes: object, no: object) -> Mapping[str, int]:
    """Map each response that is allowed to 1 or 0: the two that the user names, or else the usual spellings."""
    if yes is None and no is None:
        return TRUTH
    codes = {response_key(as_text(yes)): 1, response_key(as_text(no)): 0}
    if len(codes) < 2 or "" in codes:
        raise ValueError("Give both yes= and no= (--yes and --no), as two different responses, such as 'f' and 'j'.")
    return codes


def response_key(cell: str) -> str:
    return re.sub(r"(?<=\d)[.,]0+$", "", fold(cell) or cell)


def as_meant(table: pd.DataFrame, ratings: bool, truth: Mapping[str, int]) -> pd.DataFrame:
    """Unwrap what jsPsych saves: a survey's answer in an object, and a button's place among the ``choices``, from 0."""
    table = table.assign(response=rewritten(table, "response", _unwrapped))
    if truth is not TRUTH and any(map(str.isdecimal, truth)):  # The user has said what the numbers mean.
        return table
    origin = account_of(table).origins.get("response", "button_pressed")
    if "n_answers" in table or not origin.endswith("button_pressed"):  # Any other column was coded by the user.
        return table
    if "trial_type" not in table and "choices" not in table:
        return table
    pressed = each(table, "response", str.isdecimal) & (on_buttons(table) if "trial_type" in table else True)
    listing = pressed & ("choices" in table and each(table, "choices", lambda cell: cell.lower() not in MISSING))
    if "trial_type" in table and (unlisted := pressed & ~listing).any():
        place = f"{where(table, table.index[unlisted.argmax()])}: the response is the number of a button, and"
        if not ratings:
            warn(
                f"{place} 0, the first, is read as no. If your first button says yes, pass yes=0 and no=1 (--yes 0 "
                '--no 1), or add a column choices, such as ["Yes", "No"].'
            )
        elif not each(table, "response", "0".__eq__)[unlisted].any():  # A 0 would be off a scale that starts at 1.
            warn(f"{place} the first is 0. Give a scale that starts at 0, such as 0 to 6 for seven points.")
    return _by_labels(table, listing, ratings, truth) if listing.any() else table


def on_buttons(table: pd.DataFrame) -> np.ndarray:
    """The points of survey-likert are numbered as buttons are."""
    return each(table, "trial_type", lambda kind: "button" in kind.lower() or "likert" in kind.lower())


def _unwrapped(cell: str) -> str:
    is_list = re.fullmatch(r"""\[(?:(['"])[^'"]*\1)?\]""", cell)  # PsychoPy lists the keys that were pressed.
    values = split_labels(cell) if is_list else survey_answers(cell)
    return cell if values is None or len(values) > 1 else as_text(values[0] if values else None)


def _by_labels(table: pd.DataFrame, rows: np.ndarray, ratings: bool, truth: Mapping[str, int]) -> pd.DataFrame:
    """In these rows, replace the number of a button by its label in ``choices``."""
    (shown, buttons), (codes, cells) = distinct(table[rows], "choices", _buttons), distinct(table, "response", str)
    pair, pairs = pd.factorize(shown * len(cells) + codes[rows])
    labels = []
    for at, code in enumerate(pairs.tolist()):
        own, cell = buttons[code // len(cells)], cells[code % len(cells)]
        readable = (
            not np.isnan(as_numbers(own, None)[0]).any() if ratings else {*map(response_key, own)} <= truth.keys()
        )
        if readable and int(cell) < len(own):
            labels.append(own[int(cell)])
        elif "trial_type" in table and not ratings:
            raise ValueError(
                f"{where(table, table.index[rows][(pair == at).argmax()])}: the response {cell} is the number of a "
                f"button, from 0, and choices is {listed(own)}, which does not show whether that is yes. Name "
                "the two labels with yes= and no= (--yes and --no), or leave such rows out with where=."
            )
        else:
            return table
    if ratings and "trial_type" not in table and "0" not in cells:  # These are the labels already.
        return table
    before = [cells[code % len(cells)] for code in pairs]
    changed = [
        (old, new) for old, new in zip(before, labels, strict=True) if old != str(truth.get(response_key(new), new))
    ]
    if changed:
        account_of(table).origins["response"] = "the button's label in choices"
        warn(
            f"{table.attrs['source']}: the response is taken for the number of a button in choices, so "
            f"{changed[0][0]} is {quoted(changed[0][1])}. If it is not, set choices aside: "
            "columns={'choices': 'buttons'}, or --column choices=buttons."
        )
    codes[rows] = len(cells) + pair
    return table.assign(response=coded(codes, [*cells, *labels]))


def _buttons(cell: str) -> tuple[str, ...]:
    labels = split_labels(cell)
    labels = split_loosely(labels[0]) if len(labels) == 1 else labels
    return tuple(re.sub(r"<[^<>]*>", "", label).strip() for label in labels)


def is_missing(cell: str, truth: Mapping[str, int]) -> bool:
    return cell.lower() in MISSING and response_key(cell) not in truth


def with_responses(table: pd.DataFrame, ratings: bool, truth: Mapping[str, int]) -> pd.DataFrame:
    """Leave out missing answers, and turn the others into numbers."""
    missing = each(table, "response", lambda cell: is_missing(cell, truth))
    if missing.all():
        raise ValueError(f"{table.attrs['source']} has no responses. To read a design, pass responses=False.")
    if missing.any():
        warn(
            f"{table.attrs['source']}: left out {missing.sum():,} missing answers of {len(table):,} "
            f"(the first is in {row_of(table, table.index[missing.argmax()])})."
        )
    table = without(table, missing, "answers", "missing")
    if ratings or "n_answers" in table:
        return table.assign(response=numbers(table, "response").to_numpy() if ratings else _whole(table, "response"))
    codes, values = distinct(table, "response", lambda cell: _yes_or_no(cell, truth))
    signs = np.array([cell[0] for cell in distinct(table, "response", str)[1]])
    minus, zero = np.isin(signs, ["-", "−"]), signs == "0"
    if truth is TRUTH and minus.any() and zero.any():
        raise ValueError(
            f"{where(table, table.index[minus[codes].argmax()])} has the response -1 and "
            f"{row_of(table, table.index[zero[codes].argmax()])} has 0, so one of them may not mean no. Use one code "
            "for no, and leave missing answers empty."
        )
    return table.assign(response=np.array(values)[codes])


def _yes_or_no(cell: str, truth: Mapping[str, int]) -> int:
    if (value := truth.get(response_key(cell))) is not None:
        return value
    if truth is not TRUTH:
        raise ValueError(f"the response {quoted(cell)} is neither of {listed(truth)}. Leave such rows out with where=.")
    raise ValueError(
        f"the response {quoted(cell)} cannot be read. Write 0/1, -1/1, yes/no or true/false, or name your own keys "
        "with yes= and no= (--yes and --no). Counts need an n_answers column; ratings and group means need "
        "ratings=True, or --scale. Leave out rows that are not trials with where=."
    )


def _whole(table: pd.DataFrame, column: str) -> np.ndarray:
    values = numbers(table, column).to_numpy()
    thousands = each(table, column, lambda cell: bool(re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", cell)))
    if (bad := ~(values >= 0) | (values % 1 != 0) | (values > 2**53) | thousands).any():
        raise ValueError(
            f"{where(table, table.index[bad.argmax()])}: {column} is {quoted(table[column].iloc[bad.argmax()])}. With "
            "n_answers it is a count: write a whole number, 0 or more, without separators."
        )
    return values.astype(int)


def with_counts(table: pd.DataFrame, ratings: bool) -> pd.DataFrame:
    if ratings:
        raise ValueError(
            f"{table.attrs['source']}: ratings cannot be counted with n_answers. Give one row per rating. Group means "
            "are not weighted by their number of people: rename that column."
        )
    table = table.assign(n_answers=_whole(table, "n_answers"))
    if "response" in table and (over := table["response"] > table["n_answers"]).any():
        raise ValueError(f"{where(table, over.idxmax())}: response, the count of yeses, is larger than n_answers.")
    if not table["n_answers"].any():
        raise ValueError(f"{table.attrs['source']} has no answers: n_answers is 0 on every row.")
    return table
