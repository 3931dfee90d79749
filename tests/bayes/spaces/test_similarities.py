import pandas as pd
import pytest

import bayes

ITEMS = ["golden retriever", "7 up", "cat, tabby"]
TABLE = pd.DataFrame([[1, 0.25, 0.5], [0.25, 1, 0.75], [0.5, 0.75, 1]], ITEMS, ITEMS)


@pytest.mark.parametrize("header", [True, ["golden.retriever", "X7.up", "cat..tabby"]])
@pytest.mark.parametrize(
    "style",
    [{}, {"sep": ";", "decimal": ","}, {"sep": "\t"}, {"sep": " ", "index_label": False, "quoting": 2}],
    ids=["write.csv", "write.csv2", "tabs", "write.table"],
)
def test_a_square_table_as_r_writes_it(put, header, style):
    found = bayes.read_similarities(put(TABLE.to_csv(header=header, **style))).to_frame()
    assert found.to_dict() == TABLE.to_dict()
