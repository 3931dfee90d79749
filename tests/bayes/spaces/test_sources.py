import pandas as pd
import pytest

import bayes
from bayes import limits
from tests.bayes.trials.study import EDGES, answers


@pytest.mark.parametrize("typo", ["tree.", "trees", "tre", "tere", "trree", "tred", "trée", "'tree'"])
def test_a_misspelt_parent_is_named_beside_the_right_one(put, typo):
    with pytest.warns(UserWarning, match=f"row 4: .{typo}. is nobody's child.* 'tree'"):
        bayes.Taxonomy.read(put(EDGES.replace("fir,tree", f"fir,{typo}")))


@pytest.mark.parametrize(("right", "typo"), [("flower,plant", "flwoer,plant"), ("van,thing", "van,things")])
def test_so_is_a_misspelt_child_or_root(put, right, typo):
    with pytest.warns(UserWarning, match="spelt much like"):
        bayes.Taxonomy.read(put(EDGES.replace(right, typo)))


def test_a_slip_that_makes_no_root(put):
    with pytest.warns(UserWarning, match="'tree' and 'tree.' differ only in punctuation"):
        bayes.Taxonomy.read(put(EDGES + "tree.,thing\n"))


@pytest.mark.parametrize(
    "rows",
    [
        "tabby,cat car,vehicle",
        "pony,horse hut,house",
        "a,group1 b,group2 c,group12",
        "a,category_a b,category_b",
        "dogs,dog rose,plant",
        "oak,tree tree,plant fir,trees trees,",
        "1.5,low 15,high -15,low",
    ],
)
def test_forests_that_are_meant_pass_in_silence(put, rows):
    assert bayes.Taxonomy.read(put("\n".join(["child,parent", *rows.split()]))).root == "root"


def test_features_are_written_back(put):
    table = pd.read_csv(put(EDGES + "oak,thing\n"))
    taxonomy = bayes.Taxonomy.read(table.assign(letters=table["child"].str.len(), kind=table["child"].str[0]))
    taxonomy = taxonomy.with_features(pd.DataFrame({"price": {"thing": 0.125, "van": 2}}))
    again = bayes.Taxonomy.read(put(taxonomy.edges()))
    pd.testing.assert_frame_equal(again.features, taxonomy.features)
    assert again.features.loc["van"].tolist() == [3, "v", 2]


def comb(depth, leaves):
    return [(f"n{at + 1}", f"n{at}") for at in range(depth - 1)] + [
        (f"leaf {at} {k}", f"n{at}") for at in range(depth) for k in range(leaves)
    ]


def test_the_deepest_taxonomy_with_shortcuts():
    taxonomy = bayes.Taxonomy.from_edges(comb(1000, 3) + [(f"n{at + 2}", f"n{at}") for at in range(998)])
    assert taxonomy.to_frame()["n_leaves"][[f"n{at}" for at in range(1000)]].tolist() == list(range(3000, 0, -3))


def test_one_too_large_for_the_memory_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "_free_memory", lambda: 10_000_000)
    with pytest.raises(MemoryError, match="The leaves under each node"):
        bayes.Taxonomy.from_edges(comb(500, 10))


@pytest.mark.parametrize("gap", ["NA", "NULL", "None", "nan"])
def test_a_roots_missing_parent_is_no_node(put, gap):
    assert bayes.Taxonomy.read(put(f"{EDGES}thing,{gap}\n")).root == "thing"


def test_a_failed_lookup_is_no_parent(put):
    table = pd.read_csv(put(EDGES)).replace({"parent": {"flower": "#N/A"}})
    table.to_excel("book.xlsx", index=False)
    for name in (put(table), "book.xlsx"):
        with pytest.raises(ValueError, match="row 5: the parent is #N/A"):
            bayes.Taxonomy.read(name)


def test_swapped_columns_are_pointed_out(put):
    with pytest.warns(UserWarning, match="wrong way round"):
        bayes.Taxonomy.read(put(EDGES.replace("child,parent", "parent,child")))


def test_features_keep_codes_and_gaps_and_show_slips(put):
    text = "child;parent;code;price;use\na;c;007;1,5;pet\nb;c;010;#DIV/0!;pet\nc;;2;2;work\n"
    features = bayes.Taxonomy.read(put(text)).features
    assert features["code"].tolist() == ["007", "010", "2"]
    assert features["price"].dropna().to_dict() == {"a": 1.5, "c": 2}
    with pytest.warns(UserWarning, match="row 3: use differs from that in row 2 only"):
        bayes.Taxonomy.read(put(text.replace("pet", "Pet", 1)))


def test_features_are_stored_with_a_fit(put):
    table = pd.read_csv(put(EDGES + "thing,\n"))
    extra = {"letters": table["child"].str.len(), "n_leaves": range(9), "hypothesis": "h", "note": ["=1", *[""] * 8]}
    taxonomy = bayes.Taxonomy.read(put(table.assign(**extra)))
    model = bayes.GeneralizationModel(taxonomy, prior="letters", weight_letters=0.5, lapse=0.1)
    model.fit(answers()).save("fit.nc")
    again = bayes.load_fit("fit.nc").model
    assert again.space.edges().to_csv() == taxonomy.edges().to_csv()
    assert again.log_likelihood(answers()).sum() == model.log_likelihood(answers()).sum()
