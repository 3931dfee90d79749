"""The one reader of users' tables, as spreadsheets, R, survey tools and jsPsych save them."""

from bayes.tables.cells import MISSING, TRUTH, as_text, each, fold, is_gap, numbers
from bayes.tables.files import Source, Sources
from bayes.tables.places import row_of, where
from bayes.tables.reading import read_grid, read_table

__all__ = [
    "MISSING",
    "TRUTH",
    "Source",
    "Sources",
    "as_text",
    "each",
    "fold",
    "is_gap",
    "numbers",
    "read_grid",
    "read_table",
    "row_of",
    "where",
]
