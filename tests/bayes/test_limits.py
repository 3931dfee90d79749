import numpy as np
import pytest

from bayes.limits import whole_number


@pytest.mark.parametrize("value", [3, 3.0, np.int32(3), np.float32(3), np.array(3)])
def test_a_whole_number_may_arrive_as_a_float(value):
    number = whole_number("folds", value, least=2)
    assert (type(number), number) == (int, 3)


@pytest.mark.parametrize("value", [2.5, 0, -2147483648, float("nan"), float("inf"), "3", None, True, [3]])
def test_anything_else_is_refused_by_name(value):
    with pytest.raises(ValueError, match="folds must be a whole number, 1 or more"):
        whole_number("folds", value, least=1)
