import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import bayes
from bayes.spaces.sources import table_edges
from tests.bayes.enumeration import random_world


def read(tmp_path, text):
    (tmp_path / "taxonomy.csv").write_text(text, encoding="utf-8")
    return bayes.Taxonomy.read(tmp_path / "taxonomy.csv")


@given(st.integers(0, 2**32 - 1))
def test_every_node_is_the_set_of_leaves_under_it(seed):
    world = random_world(np.random.default_rng(seed), photos=False)
    taxonomy = bayes.Taxonomy.read(world.edges)
    assert {node: set(taxonomy.leaves_of(node)) for node in taxonomy.ids} == world.sets
    pd.testing.assert_frame_equal(bayes.Taxonomy.read(taxonomy.edges()).to_frame(), taxonomy.to_frame())


def test_several_roots_get_one_above_them():
    taxonomy = bayes.Taxonomy.from_edges([("pug", "dog"), ("root", "plant"), ("stone", None)])
    assert taxonomy.root != "root"
    assert sorted(taxonomy.children(taxonomy.root)) == ["dog", "plant", "stone"]


@pytest.mark.parametrize(
    ("edges", "shown"), [([("x", "a"), ("a", "b"), ("b", "c"), ("c", "a")], "b -> c"), ([("a", "a")], "a -> a")]
)
def test_a_cycle_is_shown(edges, shown):
    with pytest.raises(ValueError, match=f"cycle.*{shown}"):
        bayes.Taxonomy.from_edges(edges)


def test_depth_is_limited():
    with pytest.raises(ValueError, match="1,000 levels"):
        bayes.Taxonomy.from_edges([(at, at + 1) for at in range(1001)])


def test_sets_add_nothing_of_their_own():
    space = bayes.HypothesisSpace.from_sets({"even": [2, 4, 6], "small": [1, 2, 3]}, weight={"even": 3})
    model = bayes.GeneralizationModel(space)
    assert model.hypotheses([2]).to_series().to_dict() == pytest.approx({"even": 0.75, "small": 0.25})
    assert model.predict([2], [4, 1.0], negatives=[3]).values.tolist() == [1, 0]
    with pytest.raises(ValueError, match="no hypothesis holds"):
        model.predict([1, 6], [2])
    with pytest.raises(ValueError, match=r"row 1: no hypothesis holds"):
        model.log_likelihood(pd.DataFrame({"examples": ["1|6"], "query": 2, "response": 1}))


@pytest.mark.slow
def test_built_in_tables():
    wordnet, imagenet = bayes.Taxonomy.wordnet(), bayes.Taxonomy.imagenet()
    assert (len(wordnet), wordnet.root) == (82_115, "n00001740")
    assert (len(imagenet.leaves), len(imagenet.leaves_of("dog"))) == (1000, 118)
    assert imagenet.leaves_of("Tabby_Cat") == ["n02123045"]
    with pytest.raises(ValueError, match=r"ambiguous.*n02012849.*n03126707"):
        imagenet.leaves_of("crane")
    with pytest.raises(ValueError, match="Did you mean 'dalmatian'"):
        imagenet.leaves_of("dalmation")
    assert bayes.Taxonomy.wordnet(["n02110341"]).leaves.tolist() == ["n02110341"]
    with pytest.raises(ValueError, match="lies above"):
        bayes.Taxonomy.wordnet(["n02110341", "n02084071"])


def test_wordnet_holds_every_edge_of_the_papers_taxonomy(data):
    paper, wordnet = (
        t.edges() for t in (bayes.Taxonomy.read(data / "ilsvrc2010/taxonomy.csv"), bayes.Taxonomy.wordnet())
    )
    assert set(zip(paper.child, paper.parent, strict=True)) <= set(zip(wordnet.child, wordnet.parent, strict=True))


def test_folders(tmp_path):
    for folder in ("animal/dog", "animal/other", "tool/other", ".git/objects"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "animal/dog/1.jpg").touch()
    assert bayes.Taxonomy.from_folders(tmp_path).leaves.tolist() == ["dog", "animal/other", "tool/other"]


def test_a_taxonomy_as_people_type_it(tmp_path):
    text = "\ufeffMy tree;;;\r\n Child ;PARENT;Basic;size\r\nNA;dog ;;\r\n007;Dog;no;\r\n\r\ndog;;TRUE;2,5\r\n"
    taxonomy = read(tmp_path, text)
    assert (taxonomy.root, taxonomy.leaves.tolist()) == ("dog", ["NA", "007"])
    assert taxonomy.to_frame().loc["dog", ["size", "basic"]].tolist() == [2.5, True]


def test_a_row_that_links_to_nothing_is_pointed_out(tmp_path):
    with pytest.warns(UserWarning, match="row 3: 'Total' has neither"):
        read(tmp_path, "child,parent\npug,dog\nTotal,\n")


def test_a_root_as_r_writes_it(tmp_path):
    assert read(tmp_path, '"","child","parent"\n"1","pug","dog"\n"2","dog",NA\n').ids.tolist() == ["pug", "dog"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("child,parent,size\na,b,2\na,c,3\n", "row 3: the size of 'a'"),
        ("child,parent,size\na,b,-1\n", "size of 'a' must"),
        ('child,parent,size\na,b,"1,234"\n', "row 2: size is '1,234'"),
        ("child;parent;size\na;b;1.200\n", "row 2: size is '1.200'"),
        ("child,parent,basic\na,b,maybe\n", "row 2: basic is 'maybe'"),
        ("child,parent\n,b\n", "row 2 has no child"),
        ("child,parnet\na,b\n", "no column 'parent'. Did you mean 'parnet'"),
    ],
)
def test_bad_taxonomies(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text)


@pytest.fixture
def percepts(taxonomy):
    coords = {"item": ["a/one.jpg", "b/one.jpg", "b/two.jpg"], "leaf": taxonomy.leaves[::-1]}
    return xr.DataArray(np.random.default_rng(0).dirichlet(np.ones(12), 3), coords, ("item", "leaf"))


def test_items_come_before_ids(taxonomy):
    model = bayes.GeneralizationModel(taxonomy, {"cat1": "dog1"})
    assert model.predict("cat1", "dog1").item() == 1
    with pytest.raises(ValueError, match=r"item 'x' is not in the taxonomy.*Did you mean"):
        bayes.GeneralizationModel(taxonomy, {"x": "dog9"})


def test_a_photo_is_found_by_id_name_or_stem(taxonomy, percepts):
    model = bayes.GeneralizationModel(taxonomy, percepts.T)
    assert len(set(model.predict("a/one.jpg", ["b/two.jpg", "two.jpg", "two"]).values)) == 1
    with pytest.raises(ValueError, match=r"ambiguous.*a/one.jpg; b/one.jpg"):
        model.predict("one", "two")


def test_bad_percepts(taxonomy, percepts):
    with pytest.raises(ValueError, match=r"Only in the percepts: 'x'.*Only in the taxonomy: 'bus3'"):
        bayes.GeneralizationModel(taxonomy, percepts.assign_coords(leaf=["x", *percepts.leaf.values[1:]]))
    with pytest.raises(ValueError, match="sum to 1"):
        bayes.GeneralizationModel(taxonomy, percepts * 2)


def test_percepts_file(percepts, tmp_path):
    bayes.write_percepts(percepts, tmp_path / "p.nc")
    xr.testing.assert_equal(stored := bayes.read_percepts(tmp_path / "p.nc"), percepts)
    stored.assign_attrs(format_version=2).to_netcdf(tmp_path / "later.nc", engine="h5netcdf")
    with pytest.raises(ValueError, match=r"later.nc has percepts format version 2"):
        bayes.read_percepts(tmp_path / "later.nc")


def test_taxonomies_and_trials_load_without_jax():
    code = "import bayes, sys; bayes.Taxonomy.imagenet(); bayes.read_trials; print('jax' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_extra_columns_describe_the_child():
    rows = [("a", "b", "1,5", "x", "1"), ("a", "c", "", "y", "1,234"), ("b", "c", "2", "none", "NA")]
    with pytest.warns(UserWarning, match="row 2: code is '1,234'.*taken for categories"):
        edges = table_edges(pd.DataFrame(rows, columns=["child", "parent", "height", "kind", "code"]))
    assert edges["height"].tolist() == [1.5, 1.5, 2]
    assert edges["kind"].fillna("gap").tolist() == ["gap", "gap", "none"]
    assert edges["code"].isna().all()
