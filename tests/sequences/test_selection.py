import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sequences import select_objects, split_objects


def table(**objects):
    rows = [(name, f"{name}/{n}", frame) for name in objects for n in range(objects[name]) for frame in range(3)]
    return pd.DataFrame(rows, columns=["category", "object", "frame"])


def counts(frames):
    return frames.groupby("category")["object"].nunique().to_dict()


CONTEXTS = {"a": "X", "b": "X", "c": "X", "d": "Y", "e": "Y", "f": "Y", "absent": "Y"}
FRAMES = table(a=6, b=6, c=6, d=5, e=9, f=2, unnamed=7)


def test_selection_balances_and_says_what_it_leaves_out():
    with pytest.warns(UserWarning, match="eaves out|Left out") as said:
        frames = select_objects(FRAMES, CONTEXTS, min_objects=3)
    assert frames.groupby("context")["category"].nunique().to_dict() == {"X": 2, "Y": 2}
    assert set(counts(frames).values()) == {5}
    assert (frames.groupby("object").size() == 3).all()
    causes = ["no frames: absent", "fewer than 3 objects: f", "larger than the others", "leaves out 6 of 26"]
    assert all(cause in str(warning.message) for cause, warning in zip(causes, said, strict=True))


def test_selection_can_keep_unequal_categories():
    contexts = {"a": "X", "d": "Y", "e": "Y"}
    assert counts(select_objects(FRAMES, contexts, balance=False)) == {"a": 6, "d": 5, "e": 9}
    assert counts(select_objects(FRAMES, contexts, balance=False, max_objects=7)) == {"a": 6, "d": 5, "e": 7}


def test_one_context_is_refused():
    with pytest.raises(ValueError, match="two are needed"):
        select_objects(FRAMES, CONTEXTS, min_objects=7)


@given(st.lists(st.integers(2, 12), min_size=1, max_size=4), st.floats(0.01, 0.99), st.integers(0, 99))
def test_a_split_divides_objects_and_never_their_frames(sizes, fraction, seed):
    frames = table(**dict(zip("abcd", sizes, strict=False)))
    train, test = split_objects(frames, fraction, seed=seed)
    assert set(train["object"]).isdisjoint(test["object"])
    assert len(train) + len(test) == len(frames)
    assert list(counts(test).values()) == [min(max(round(size * fraction), 1), size - 1) for size in sizes]


def test_a_split_is_seeded_and_needs_two_objects():
    held_out = [set(split_objects(FRAMES, seed=seed)[1]["object"]) for seed in (0, 0, 1)]
    assert held_out[0] == held_out[1] != held_out[2]
    with pytest.raises(ValueError, match="'b' has one object"):
        split_objects(table(a=3, b=1))
