"""Boolean rules over objects, and the number game's extended rules."""

import itertools
import re

import numpy as np
import pandas as pd
import pytest

import bayes
from bayes.spaces import rules
from tests.bayes.models.learning.by_hand import SIX_TYPES, cube, objects

THREES = objects(size=["small", "medium", "large"], colour=["blue", "green", "red"], shape=["ball", "box", "cone"])


def holds(name, row):
    """A rule's name is a Python expression in the values that an object has."""
    true = {"everything", *row}
    return eval(re.sub(r"\b(?!(?:and|or|not)\b)\w+", lambda word: str(word[0] in true), name))


@pytest.mark.parametrize("table", [cube(), THREES[::2]])
def test_each_set_is_there_once_and_its_name_and_features_describe_it(table):
    space = bayes.HypothesisSpace.rules(table)
    held, rows = space.membership.toarray(), table.drop(columns="item").to_numpy().tolist()
    assert len(np.unique(held, axis=0)) == len(space)
    for at in range(0, len(space), 1 + len(space) // 300):
        name, own = space.ids[at], space.features.iloc[at]
        words = re.findall(r"\w+", name)
        assert [holds(name, row) for row in rows] == held[at].tolist()
        assert [words.count(x) for x in ("and", "or", "not")] == own[["ands", "ors", "nots"]].tolist()
        mentioned = [table[column].isin(words).any() for column in ("size", "colour", "shape")]
        assert own[["mentions_size", "mentions_colour", "mentions_shape"]].tolist() == mentioned
        assert own["dimensions"] == sum(mentioned)
        assert own["literals"] == sum(table.isin([word]).any(axis=None) for word in words)


def test_the_formulas_are_the_shortest():
    space = bayes.HypothesisSpace.rules(cube())
    lengths = dict(zip(map(tuple, space.membership.toarray().astype(int)), space.features["literals"], strict=True))
    # Feldman (2000) gave 1, 4, 6, 6, 6, 10. Vigo (2006) found that types 3 and 4 can do with 4 and 5.
    assert [lengths[tuple(map(int, labels))] for labels in SIX_TYPES.values()] == [1, 4, 4, 5, 6, 10]
    literals = [
        frozenset(THREES["item"][(column == x) == yes])
        for _, column in THREES.iloc[:, :3].items()
        for x in set(column)
        for yes in (0, 1)
    ]
    two = {
        join(a, b)
        for a, b in itertools.product(literals, repeat=2)
        for join in (frozenset.union, frozenset.intersection)
    }
    three = {
        join(a, b) for a, b in itertools.product(two, literals) for join in (frozenset.union, frozenset.intersection)
    }
    assert [len(bayes.HypothesisSpace.rules(THREES, n)) for n in (2, 3)] == [len(two), len(three)] == [236, 2180]


def test_by_default_longer_rules_are_kept_about_few_features():
    space = bayes.HypothesisSpace.rules(THREES)
    assert space.features.groupby("literals")["dimensions"].max().to_dict() == {0: 0, 1: 1, 2: 2, 3: 3, 4: 2}
    assert len(space.leaves_of("blue and not large")) == 6


def test_the_order_of_the_table_plays_no_part():
    one, other = (bayes.HypothesisSpace.rules(x, 3) for x in (THREES[::2], THREES[::2].iloc[::-1, ::-1]))
    pd.testing.assert_frame_equal(one.features, other.features, check_like=True)


def test_values_that_would_be_unclear_alone_are_named_with_their_feature():
    table = objects(ears=[1, 2], tail=["long", "short"], neck=["long", "nothing"], striped=["Yes", "no"])
    names = {"ears=1", "ears=2", "tail=long", "tail=short", "neck=long", "neck=nothing", "striped", "not striped"}
    space = bayes.HypothesisSpace.rules(table, 1)
    assert set(space.ids) == names | {"everything", "nothing"}
    assert all(item.endswith("no") for item in space.leaves_of("not striped"))


def test_too_large_a_space_is_refused_before_its_rules_are_tried(monkeypatch):
    tried = []
    monkeypatch.setattr(
        rules, "_joined", lambda pairs, known, real=rules._joined: tried.append(1) or real(pairs, known)
    )
    with pytest.raises(ValueError, match=r"Rules of 3 literals .* the limit is 1,000,000. Give up_to=2"):
        bayes.HypothesisSpace.rules(objects(a=range(20), b=range(20), c=range(10)), up_to=9)
    assert len(tried) == 1
    with pytest.raises(ValueError, match="5,001 objects with 1 features, and the limits are"):
        bayes.HypothesisSpace.rules(pd.DataFrame({"item": range(5001), "x": 1}))


def test_a_table_as_people_type_it(tmp_path):
    text = "Stimuli\n\nItem;colour;legs;note\na;Blue;2;\nb;blue ;4,0;\nc;red;2;\n\nc;red;2;\n"
    (path := tmp_path / "objects.csv").write_text(text)
    assert bayes.HypothesisSpace.rules(path).leaves_of("blue") == ["a", "b"]
    for change, message in [
        (("b;blue ", "b;"), "row 5: colour is missing"),
        (("c;red;2;\n\n", "c;red;4;\n\n"), "row 8 gives 'c' other features than row 6"),
        (("Item", "name"), "has no column 'item'"),
    ]:
        path.write_text(text.replace(*change))
        with pytest.raises(ValueError, match=message):
            bayes.HypothesisSpace.rules(path)
    with pytest.warns(UserWarning, match="'image' differs for every object"):
        assert len(bayes.HypothesisSpace.rules(cube().assign(image=[f"{n}.png" for n in range(8)]))) == 256


def test_rules_serve_the_generalization_model():
    space = bayes.HypothesisSpace.rules(cube())
    model = bayes.GeneralizationModel(space, sigma=None, prior="literals", weight_literals=-2, noise=0.1)
    examples, held = ["small black square", "large black triangle"], space.membership.toarray()
    inside = 0.9 * held + 0.1 * held.mean(axis=1, keepdims=True)
    post = np.exp(-2 * space.features["literals"].to_numpy()) * inside[:, 0] * inside[:, 5] / space.sizes**2
    rows = pd.DataFrame({"examples": "|".join(examples), "query": space.leaves, "response": 1})
    assert np.exp(model.log_likelihood(rows, by="answer")).values == pytest.approx(post @ inside / post.sum())
    assert model.hypotheses(3 * examples)["name"].values[0] == "black"
    assert callable(model.teacher(2))


def test_the_extended_number_rules():
    plain, space = bayes.HypothesisSpace.numbers(100), bayes.HypothesisSpace.numbers(100, rules="extended")
    assert all(space.leaves_of(name) == plain.leaves_of(name) for name in plain.ids[:40])
    for name, members, marks in [
        ("squares × 2 + 1", [3, 9, 19, 33, 51, 73, 99], [1, 1, 0]),
        ("powers of 2 - 1", [1, 3, 7, 15, 31, 63], [0, 1, 0]),
        ("multiples of 12 + 4", range(4, 101, 12), [0, 1, 0]),
        ("primes in 11 to 30", [11, 13, 17, 19, 23, 29], [0, 0, 1]),
        ("with the digit 7", [n for n in range(100) if "7" in str(n)], [0, 0, 0]),
    ]:
        assert space.leaves_of(name) == list(map(str, members))
        assert space.features.loc[name, ["scaled", "shifted", "ranged"]].tolist() == marks
    ruled = space.membership[(space.features["kind"] == "rule").to_numpy()].toarray()
    assert len(np.unique(ruled, axis=0)) == len(ruled)
    assert not space.features.isna().any(axis=None)
    assert bayes.GeneralizationModel(space).hypotheses([5, 17, 37, 65, 82])["name"].values[0] == "squares + 1"
    assert len(bayes.HypothesisSpace.numbers(2, rules="extended").leaves) == 2
    with pytest.raises(ValueError, match="Use 'tenenbaum' or 'extended'"):
        bayes.HypothesisSpace.numbers(100, rules="more")
