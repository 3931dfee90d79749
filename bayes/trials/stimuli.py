"""Step 4: the lists of examples are written in one way, and no trial lacks a cell that it needs."""

import pandas as pd

from bayes.limits import MAX_EXAMPLES
from bayes.messages import quoted
from bayes.tables import MISSING, each, where
from bayes.tables.cells import coded, distinct, rewritten
from bayes.trials.lists import join_labels, split_labels
from bayes.trials.people import NO_ID
from bayes.trials.shapes import EPISODES, Shape


def with_stimuli(table: pd.DataFrame, shape: Shape) -> pd.DataFrame:
    if shape is not EPISODES:
        table = table.assign(examples=rewritten(table, "examples", _examples))
    elif "negatives" in table:
        table = table.rename(columns={"negatives": "negatives_original"})
    if "negatives" in table:
        codes, cells = distinct(table, "negatives", _examples)
        # NA is R's empty cell, unless the study has such a label.
        if gaps := {cell for cell in cells if cell and cell.lower() in MISSING}:
            gaps -= {
                label for name in ("examples", shape.asked) for x in table[name].unique() for label in x.split("|")
            }
        table["negatives"] = coded(codes, ["" if cell in gaps else cell for cell in cells])
    needed = ["episode", "step"] if shape is EPISODES else ["examples"]
    for column in table.columns.intersection([*needed, shape.asked, "participant", "trial"]):
        if (blank := each(table, column, (NO_ID if column in ("participant", "trial") else {""}).__contains__)).any():
            cell = table[column].iloc[blank.argmax()]
            mend = f'; or if such rows are not trials, leave them out: where="{column} != None", or --where'
            raise ValueError(
                f"{where(table, table.index[blank.argmax()])}: {column} is "
                f"{f'{quoted(cell)}, which means missing' if cell else 'empty'}. Fill it in on every row"
                f"{'' if blank.all() else mend}."
            )
    return table


def _examples(cell: str) -> str:
    endless = max(map(cell.count, "|,")) > 100 * MAX_EXAMPLES  # Not worth the memory to split.
    if endless or len(labels := split_labels(cell)) > MAX_EXAMPLES:
        raise ValueError(f"it lists too many examples or negatives; the limit is {MAX_EXAMPLES:,}.")
    return join_labels(labels)
