"""The similarity rules against their equations written out, and the reader of similarities."""

import io
import itertools

import jax
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import bayes
from tests.bayes.enumeration import random_trials, random_world, shown, study

RULES = ["max", "sum", "prototype", "coverage"]
SQUARE = ",pug,collie,bus\npug,9,7,1\ncollie,7,9,3\nbus,1,3,9\n"
VALUES = [[9, 7, 1], [7, 9, 3], [1, 3, 9]]


def test_each_rule_by_hand():
    points = {"a": [0, 0], "b": [6, 0], "q": [3, 4], "far": [-5, 12]}
    s = np.exp(-0.2 * 5)  # q is 5 from a and from b, and 4 from their centre. far is 13 from a.
    for rule, more, expected in [
        ("max", {}, s),
        ("sum", {"background": 0.3}, 2 * s / (2 * s + 0.3)),
        ("prototype", {}, np.exp(-0.2 * 4)),
        ("coverage", {"alpha": 0.7}, 0.7 * s + 0.3 * (1 + 1 + s + np.exp(-0.2 * 13)) / 4),
    ]:
        model = bayes.SimilarityModel(points, rule=rule, sensitivity=0.2, lapse=0.1, guess=0.3, **more)
        assert model.predict(["a", "b"], "q").item() == pytest.approx(0.9 * expected + 0.03), rule
    against = bayes.SimilarityModel(points, rule="sum", sensitivity=0.2).predict(["a", "b"], "q", negatives="far")
    assert against.item() == pytest.approx(2 * s / (2 * s + np.exp(-0.2 * np.hypot(8, 8)) + 1))


@pytest.mark.parametrize("rule", RULES)
def test_a_negative_example_lowers_its_neighbours_and_raises_nothing(rule):
    points = {"pug": [0.0], "beagle": [-1.0], "corgi": [1.0], "collie": [1.2], "planet": [12.0], "star": [60.0]}
    model, queries = bayes.SimilarityModel(points, rule=rule), list(points)[:-1]
    before = model.predict("pug", queries)
    after = model.predict("pug", queries, negatives="corgi")
    assert (after <= before).all()
    assert (after / before).sel(query="collie") < 0.7 < (after / before).sel(query="beagle")
    np.testing.assert_allclose(model.predict("pug", queries, negatives="star"), before, atol=1e-12)


@pytest.mark.parametrize("rule", ["max", "prototype"])
def test_an_item_gets_the_label_that_it_was_shown_with(rule):
    model = bayes.SimilarityModel({"low": [-1.0], "mid": [0.0], "high": [1.0]}, rule=rule)
    assert model.predict("mid", ["low", "mid", "high"], negatives=["low", "high"]).values.tolist() == [0, 1, 0]
    assert model.predict("mid", "mid", negatives="mid").item() == 0.5


def test_a_tables_two_distances_and_a_taxonomys_paths_by_hand(taxonomy):
    similar = bayes.read_similarities(pd.read_csv(io.StringIO(SQUARE)))
    linear, log = (bayes.SimilarityModel(similar, sensitivity=2, distance=d) for d in (None, "log"))
    np.testing.assert_allclose(linear.predict("pug", ["pug", "collie", "bus"]), np.exp([0, -2 * 0.25, -2]))
    np.testing.assert_allclose(log.predict("pug", ["pug", "collie", "bus"]), [1, 0.75**2, 0])
    paths = bayes.SimilarityModel(taxonomy, sensitivity=0.5).predict("dog1", ["dog2", "cat1", "bus1", "dog"])
    np.testing.assert_allclose(paths, [*np.exp([-1, -2, -3]), (1 + 2 / np.e) / 3])


def path_lengths(world):
    nodes = list(world.sets)
    steps = pd.DataFrame(np.where(np.eye(len(nodes)), 0, np.inf), nodes, nodes)
    for child, parent in world.edges.query("parent != ''")[["child", "parent"]].values:
        steps.loc[child, parent] = steps.loc[parent, child] = 1
    for via in nodes:
        steps = np.minimum(steps, steps[via].values[:, None] + steps[via].values)
    return steps


def by_definition(world, space, distance, points, rule, row, p):
    examples, negatives = shown(row)

    def similarity(leaf, label):
        return np.mean([np.exp(-p["sensitivity"] * distance[leaf][member]) for member in world.sets[label]])

    def belief(leaf):
        if rule == "sum":
            total = sum(similarity(leaf, x) for x in examples)
            return total / (total + sum(similarity(leaf, x) for x in negatives) + p["background"])
        support = max(similarity(leaf, x) for x in examples)
        if rule == "prototype":
            centre = np.mean([points.loc[list(world.sets[x])].mean() for x in examples], axis=0)
            support = np.exp(-p["sensitivity"] * np.linalg.norm(points.loc[leaf] - centre))
        against = max((similarity(leaf, x) for x in negatives), default=0)
        # Dempster's rule: each piece of evidence holds or not, and the case in which both do is ruled out.
        yes, no, neither = support * (1 - against), (1 - support) * against, (1 - support) * (1 - against)
        return yes / (yes + no + neither) if yes + no + neither else 0.5

    own = np.mean([belief(leaf) for leaf in world.sets[row.query]])
    if rule != "coverage":
        return own
    needed = set().union(*(world.sets[label] for label in [*examples, row.query]))
    category = min((world.sets[node] for node in space.ids if needed <= world.sets[node]), key=len)
    return p["alpha"] * own + (1 - p["alpha"]) * np.mean([belief(leaf) for leaf in category])


@pytest.mark.slow
@pytest.mark.parametrize("rule", RULES)
@settings(max_examples=5)
@given(seed=st.integers(0, 2**32 - 1), embedded=st.booleans())
def test_rules_equal_their_definitions_with_parameters_by_trial(rule, seed, embedded):
    rng = np.random.default_rng(seed)
    world = random_world(rng, photos=False, n_leaves=6)
    space, points = bayes.Taxonomy.read(world.edges), pd.DataFrame(rng.normal(size=(6, 3)), world.leaves)
    frame = random_trials(rng, world, 5, negatives=True)
    source, distance = {"similar": space}, path_lengths(world)
    if embedded or rule == "prototype":
        source = {"similar": points, "taxonomy": space}
        distance = pd.DataFrame(
            np.linalg.norm(points.values[:, None] - points.values, axis=2), points.index, points.index
        )
    names = ["sensitivity", *{"sum": ["background"], "coverage": ["alpha"]}.get(rule, [])]
    p = {name: rng.uniform(0.1, 0.9, 5) for name in names}
    compiled = bayes.SimilarityModel(**source, rule=rule, **dict.fromkeys(p, "infer")).compile(frame)
    for values in (p, {name: x[0] for name, x in p.items()}):
        own = [{name: np.broadcast_to(x, 5)[trial] for name, x in values.items()} for trial in frame.trial]
        expected = [
            by_definition(world, space, distance, points, rule, *one)
            for one in zip(frame.itertuples(), own, strict=True)
        ]
        with jax.enable_x64(True):
            np.testing.assert_allclose(compiled.p_yes(**values), expected, rtol=1e-9)


@pytest.mark.parametrize("rule", RULES)
def test_gradients_are_finite_at_similarities_of_0_and_1(rule):
    similar = bayes.read_similarities(pd.read_csv(io.StringIO(SQUARE)))
    frame = pd.DataFrame(
        itertools.product(["pug", "pug|bus"], ["", "bus"], ["pug", "collie", "bus"], [1]),
        columns=["examples", "negatives", "query", "response"],
    )
    model = bayes.SimilarityModel(similar, rule=rule, distance="log", sensitivity="infer", exponent="infer", lapse=0.1)
    slopes = jax.grad(lambda x: model.compile(frame).log_prob(sensitivity=x[0], exponent=x[1]))(np.array([2, 0.5]))
    assert np.isfinite(slopes).all()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:This fit explains next to nothing")
def test_a_similarity_model_goes_through_the_workflow(taxonomy, model, tmp_path):
    points = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 2)), taxonomy.leaves)
    rival = bayes.SimilarityModel(points, rule="sum", sensitivity="infer", background="infer", lapse=0.05)
    trials = rival.replace(sensitivity=2, background=0.2).simulate(study(60))
    fit = rival.replace(effects={"sensitivity": "order"}).fit(trials, method="importance")
    table = fit.summary(0.99)
    assert (table.lower < [2, 0.2, 0]).all()
    assert (table.upper > [2, 0.2, 0]).all()
    compared = bayes.compare({"rival": fit, "Bayes": model.fit(trials, method="importance")})
    assert compared.elpd_diff["Bayes"] < -3 * compared.dse["Bayes"]
    fit.save(tmp_path / "fit.nc")
    loaded, asked = bayes.load_fit(tmp_path / "fit.nc"), {"conditions": {"order": "a"}}
    xr.testing.assert_allclose(loaded.predict("dog1", "cat1", **asked), fit.predict("dog1", "cat1", **asked))
    assert repr(loaded.model) == repr(fit.model)
    with pytest.raises(ValueError, match="no hypotheses"):
        fit.hypotheses("dog1", **asked)


def test_tables_and_taxonomies_are_saved(taxonomy, tmp_path):
    similar = bayes.read_similarities(pd.read_csv(io.StringIO(SQUARE)))
    for model in (
        bayes.SimilarityModel(similar, rule="coverage", distance="log", alpha=0.3, lapse=0.1),
        bayes.SimilarityModel(taxonomy, {"pug": "dog1", "collie": "dog2"}, rule="prototype", lapse=0.1),
    ):
        model.fit(pd.DataFrame({"examples": ["pug"], "query": "collie", "response": 1})).save(tmp_path / "fit.nc")
        loaded = bayes.load_fit(tmp_path / "fit.nc").model
        xr.testing.assert_allclose(loaded.predict("pug", ["collie", "bus"]), model.predict("pug", ["collie", "bus"]))


def test_bad_similarity_models(taxonomy):
    frame = pd.read_csv(io.StringIO(SQUARE), index_col=0)
    similar = bayes.read_similarities(frame)
    for arguments, message in [
        ({"similar": frame}, "read_similarities"),
        ({"similar": "similar.csv"}, "read_similarities"),
        ({"similar": similar, "rule": "min"}, "Use one of 'max'"),
        ({"similar": similar, "alpha": 0.2}, "alpha is for rule='coverage'"),
        ({"similar": taxonomy, "distance": "log"}, "otherwise leave it out"),
        ({"similar": similar, "taxonomy": taxonomy}, "lack the taxonomy's leaf 'dog1'"),
    ]:
        with pytest.raises(ValueError, match=message):
            bayes.SimilarityModel(**arguments)
    model = bayes.SimilarityModel(similar, sensitivity="infer", lapse=0.1)
    with pytest.raises(ValueError, match=r"row 1, query: The label 'tabby' is unknown.*must hold every item"):
        model.fit(pd.DataFrame({"examples": ["pug"], "query": "tabby", "response": 1}))


@pytest.mark.parametrize(
    "text",
    [
        SQUARE,
        "item" + SQUARE,
        "\ufeffRatings, study 1\r\n\r\n" + SQUARE.replace(",", ";").replace("7", "7,0").replace("\n", "\r\n"),
        "pug\tcollie\tbus\npug\t9\t7\t1\ncollie\t7\t9\t3\nbus\t1\t3\t9\n",
        ",item,pug,collie,bus\n1,pug,9,7,1\n2,collie,7,9,3\n3,bus,1,3,9\n",
        ",Bus, pug,collie\npug,1,9,7\ncollie,3,7,9\nbus,9,1,3\n",
        ",pug,collie,bus\npug,9,,\ncollie,7,9,\nbus,1,3,9\n",
        ",pug,collie,bus\npug,9,7,1\ncollie,NA,9,3\nbus,NA,NA,9\n",
        "Item,Other,Similarity\npug,collie,7\nbus,pug,1\ncollie,bus,3\npug,pug,9\ncollie,pug,7\n",
    ],
)
def test_similarities_as_people_save_them(tmp_path, text):
    (tmp_path / "s.csv").write_bytes(text.encode())
    table = bayes.read_similarities(tmp_path / "s.csv").to_frame()
    assert (table.index.tolist(), table.values.tolist()) == (["pug", "collie", "bus"], VALUES)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (SQUARE.removesuffix("bus,1,3,9\n"), "not square.*Only in the columns: 'bus'"),
        (SQUARE.replace("pug,9,7", "pug,9,"), "gaps.*'pug', 'collie'"),
        (SQUARE.replace("pug,9,7", "pug,9,high"), "row 2: collie is 'high'"),
        (SQUARE.replace("bus", "pug"), "names 'pug' twice"),
        (SQUARE.replace("9", "0"), "table of distances"),
        ("item,other,similarity\na,b,1\nb,c,2\n", "gaps.*'a', 'c'"),
        ("item,other,similarity\na,b,1\na,b,2\n", "row 3 gives 'a', 'b' a second"),
        ("item,other,rating\na,b,1\n", "no column 'similarity'"),
    ],
)
def test_bad_similarities(tmp_path, text, message):
    (tmp_path / "s.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        bayes.read_similarities(tmp_path / "s.csv")


def test_an_asymmetric_table_is_averaged_aloud():
    with pytest.warns(UserWarning, match="1 pairs, such as 'pug', 'collie', differ"):
        table = bayes.read_similarities(pd.read_csv(io.StringIO(SQUARE.replace("pug,9,7", "pug,9,8")))).to_frame()
    assert table.loc["collie", "pug"] == 7.5


def test_published_tables(data):
    for name in ("osherson-1990", "han-2023/mammals", "peterson-2018/animals"):
        path = data / name / "similarities.csv"
        np.testing.assert_allclose(bayes.read_similarities(path).to_frame(), pd.read_csv(path, index_col=0))
