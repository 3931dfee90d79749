"""``where=``: comparisons of columns with values, joined by and, or and not. The text is parsed and never run."""

import ast
import difflib
import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayes.messages import listed, quoted, suggest, warn
from bayes.tables.cells import MISSING, TRUTH, as_numbers, as_text, distinct, each, fold, is_gap
from bayes.tables.places import where
from bayes.trials.account import without
from bayes.trials.privacy import redacted

ORDERS = {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge}
MIRRORED: dict[type, type] = {ast.Lt: ast.Gt, ast.LtE: ast.GtE, ast.Gt: ast.Lt, ast.GtE: ast.LtE}
# As pandas and R spell them.
SPELLINGS = {
    "&&": " and ",
    "&": " and ",
    "||": " or ",
    "|": " or ",
    "~": " not ",
    "!": " not ",
    "=": "==",
    "%in%": " in ",
}
CONSTANTS = {"true": True, "false": False, "na": None, "null": None, "nan": None}
_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`[^`]*`|[=!<>]=|&&|\|\||%in%|[&|~!=]""")


def rows_meeting(table: pd.DataFrame, text: str | None, renamed: Mapping[str, str]) -> tuple[pd.DataFrame, set[str]]:
    """Return the rows that meet a condition, and the columns that it names.

    A column may also go by the name that it had before it was ``renamed``, ``{"theirs": "ours"}``.
    """
    if text is None:
        return table, set()
    condition = _Condition(table, text, renamed)
    return without(table, ~condition.keep, "rows", f"do not meet {text}"), condition.columns


class _Condition:
    """Evaluates a condition: ``keep`` says whether each row meets it, and ``columns`` are those that it names."""

    def __init__(self, table: pd.DataFrame, text: str, renamed: Mapping[str, str]) -> None:
        self.columns: set[str] = set()
        self._table, self._text = table, text
        self._names = {fold(theirs): ours for theirs, ours in renamed.items()} | {fold(name): name for name in table}
        self._backticked: dict[str, str] = {}
        self._unmatched: list[str] = []
        if not isinstance(text, str):
            raise self._unreadable()
        try:
            self.keep = self._test(ast.parse(_TOKEN.sub(self._respelt, text).strip(), mode="eval").body)
        except (SyntaxError, RecursionError, MemoryError):
            raise self._unreadable() from None
        if not self.keep.any():
            raise ValueError(
                " ".join([f"where={quoted(text)} keeps no row of {table.attrs['source']}.", *self._unmatched])
            )
        for message in self._unmatched:
            warn(f"where={quoted(text)}: {message}")

    def _respelt(self, token: re.Match[str]) -> str:
        if not token[0].startswith("`"):
            return SPELLINGS.get(token[0], token[0])
        self._backticked[name := f"_backticked{len(self._backticked)}"] = token[0][1:-1]
        return f" {name} "

    def _unreadable(self) -> ValueError:
        return ValueError(
            f"where={quoted(self._text)} cannot be read. Compare columns with values, as in \"phase == 'test' and "
            'rt > 200" or "`Zone Type` in [\'a\', \'b\']", and test for a missing value with "age != None". '
            "It calls no functions."
        )

    def _test(self, node: ast.expr) -> np.ndarray:
        match node:
            case ast.BoolOp(op, values):
                return (np.all if isinstance(op, ast.And) else np.any)([self._test(one) for one in values], axis=0)
            case ast.UnaryOp(ast.Not(), operand):
                return ~self._test(operand)
            case ast.Compare(left, ops, rest):
                pairs = zip([left, *rest], ops, rest, strict=False)
                return np.all([self._compare(one, type(op), other) for one, op, other in pairs], axis=0)
        return self._equal(self._column(node), True)

    def _compare(self, left: ast.expr, op: type, right: ast.expr) -> np.ndarray:
        if op not in (ast.In, ast.NotIn) and not isinstance(left, ast.Name | ast.Attribute):
            left, op, right = right, MIRRORED.get(op, op), left
        column = self._column(left)
        if op in ORDERS:
            return self._ordered(column, ORDERS[op], self._value(right))
        match right:
            case ast.List(values) | ast.Tuple(values) | ast.Set(values) | ast.Call(ast.Name("c"), values, []):
                options = values
            case _:
                options = [right]
        found = np.zeros(len(self._table), bool)
        for option in options:
            found |= self._equal(column, self._value(option))
        return ~found if op in (ast.NotEq, ast.NotIn, ast.IsNot) else found

    def _column(self, node: ast.expr) -> str:
        """A name may have dots, as PsychoPy's do."""
        if not isinstance(node, ast.Name | ast.Attribute) or not re.fullmatch(r"[\w.]+", name := ast.unparse(node)):
            raise self._unreadable()
        name = self._backticked.get(name, name)
        if name not in self._table and fold(name) not in self._names:
            raise ValueError(f"where= names {quoted(name)}, which is no column. {suggest(name, self._table)}")
        self.columns.add(column := name if name in self._table else self._names[fold(name)])
        return column

    def _value(self, node: ast.expr) -> str | float | None:
        match node:
            case ast.Constant(str() | int() | float() | None as value):
                return value
            case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
                return -number
            case ast.Name(name) if name.lower() in CONSTANTS:
                return CONSTANTS[name.lower()]
        raise (
            ValueError(f"{self._unreadable()} Text needs quotes.") if isinstance(node, ast.Name) else self._unreadable()
        )

    def _equal(self, column: str, value: str | float | None) -> np.ndarray:
        if value is None or value == "":
            return self._each(column, lambda cell: cell.lower() in MISSING if value is None else is_gap(cell))
        if isinstance(value, bool):
            return self._each(column, lambda cell: TRUTH.get(cell.lower()) == value)
        if not isinstance(value, str):
            return self._numbers(column) == value
        wanted = fold(value)
        if not (found := self._each(column, lambda cell: fold(cell) == wanted)).any():
            # The column may hold personal text, so only single words that resemble the user's own are quoted.
            cells = distinct(self._table, column, as_text)[1]
            words = [cell for cell in cells if re.fullmatch(r"[\w.-]{1,40}", cell) and redacted(cell) == cell]
            near = difflib.get_close_matches(value[:40], words)
            self._unmatched.append(
                f"{column} is never {quoted(value)}." + f" Did you mean {listed(near)}?" * bool(near)
            )
        return found

    def _each(self, column: str, test: Callable[[str], Any]) -> np.ndarray:
        return each(self._table, column, lambda cell: test(as_text(cell)))

    def _ordered(self, column: str, order: Any, value: str | float | None) -> np.ndarray:
        """Text is compared as text, which serves dates such as 2025-03-01. A missing value meets no bound."""
        if value is None:
            raise self._unreadable()
        if isinstance(value, str) and np.isnan(number := as_numbers([value], None)[0][0]):
            return self._each(column, lambda cell: not is_gap(cell) and order(cell, value))
        return order(self._numbers(column), number if isinstance(value, str) else value)

    def _numbers(self, column: str) -> np.ndarray:
        """The column as numbers, with NaN for text, which the rows of other screens may hold."""
        codes, cells = distinct(self._table, column, as_text)
        values, ambiguous = as_numbers(cells, self._table.attrs.get("separator"))
        if ambiguous.any():
            raise ValueError(
                f"{where(self._table, self._table.index[ambiguous[codes].argmax()])}: {column} is "
                f"{quoted(cells[ambiguous.argmax()])}, which could be two numbers. Write a plain number."
            )
        if np.isnan(values).all():
            self._unmatched.append(f"{column} holds no number.")
        return values[codes]
