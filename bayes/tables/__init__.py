"""The one reader of users' tables, as spreadsheets, R, survey tools and jsPsych save them.

Reading goes one way, with one module per step: `files` finds the files, `grids` parses each into cells of text,
`header` names the columns, and `reader` joins the results. `cells` says what a cell means, and `places` says where a
row came from.
"""

from bayes.tables.cells import MISSING, TRUTH, as_text, each, fold, is_gap, numbers
from bayes.tables.files import Source, Sources
from bayes.tables.places import row_of, where
from bayes.tables.reader import read_cells, read_table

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
    "read_cells",
    "read_table",
    "row_of",
    "where",
]
