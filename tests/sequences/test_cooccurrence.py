from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sequences import derive_contexts


def groups(contexts):
    return {frozenset(name for name in contexts if contexts[name] == context) for context in contexts.values()}


@given(st.lists(st.integers(2, 7), min_size=2, max_size=6), st.integers(0, 1000))
def test_planted_contexts_and_their_number_are_found_through_noise_in_either_form(sizes, seed):
    rng = np.random.default_rng(seed)
    room = np.repeat(np.arange(len(sizes)), sizes)
    names = rng.permutation([f"thing {number}" for number in range(len(room))])
    common = rng.uniform(0.5, 1, len(room))
    seen = rng.random((600, len(room))) < common * np.where(rng.integers(len(sizes), size=(600, 1)) == room, 0.8, 0.01)
    scene, thing = np.nonzero(seen)
    scenes = pd.DataFrame({"Scene": scene, "Category": names[thing]})
    counts = [(names[a], names[b], (seen[:, a] & seen[:, b]).sum()) for a, b in combinations(range(len(room)), 2)]
    found = derive_contexts(pd.concat([scenes, scenes[:50]]))
    assert groups(found) == groups(dict(zip(names, room, strict=True)))
    assert derive_contexts(pd.DataFrame(counts, columns=["category", "other", "count"]), len(sizes)) == found


def test_a_file_is_read_and_lone_categories_are_named(tmp_path):
    (tmp_path / "seen.csv").write_text("category;other\nmug;kettle\nsoap;towel\nNA;mug\nNA;kettle\nbus;car\n")
    with pytest.warns(UserWarning, match="occur with no other.*bus, sofa"):
        found = derive_contexts(
            tmp_path / "seen.csv", categories=["mug", "kettle", "NA", "soap", "towel", "bus", "sofa"]
        )
    assert groups(found) == {frozenset(["mug", "kettle", "NA"]), frozenset(["soap", "towel"])}


PAIRS = pd.DataFrame({"category": list("ace"), "other": list("bdf")})


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        (PAIRS, {"n_contexts": 2}, "3 groups that never meet"),
        (PAIRS, {"n_contexts": 4}, "not 4"),
        (PAIRS, {"categories": ["1", "2"]}, "as their folders are named"),
        (PAIRS.assign(count=[1, -2, 3]), {}, "the count '-2'"),
        (PAIRS.assign(count=["1", "", "3"]), {}, "the count ''"),
        (PAIRS.assign(other=["b", None, "f"]), {}, "Fill in"),
        (PAIRS.assign(scene=1), {}, "either 'scene' or 'other'"),
        (PAIRS[:0], {}, "need four"),
        (pd.DataFrame({"scene": 1, "category": list("abcdef")}), {}, "more than chance"),
    ],
)
def test_what_gives_no_contexts_is_refused(table, options, cause):
    with pytest.raises(ValueError, match=cause):
        derive_contexts(table, **options)


def test_a_category_is_one_however_it_is_spelt():
    seen = pd.DataFrame({"category": ["mug", "MUG", "soap", "soap"], "other": ["cafe\u0301", "pan", "towel", "Brush"]})
    kitchen, bathroom = ["Mug", "caf\u00e9", "pan"], ["brush", "soap", "towel"]
    expected = dict.fromkeys(kitchen, "context 1") | dict.fromkeys(bathroom, "context 2")
    assert derive_contexts(seen, categories=kitchen + bathroom) == expected
    assert len(derive_contexts(seen)) == 6
