"""The trials that `informative_trials` chooses from."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayes
from bayes.workflow.design.candidates import candidate_trials
from tests.bayes.enumeration import study


def candidates(*models, given=None, seed=0):
    return candidate_trials(models, given, 2, None, {}, np.random.default_rng(seed))[0].to_frame()


def shown(rows):
    return {*rows["query"], *(label for cell in rows["examples"] for label in cell.split("|"))}


@pytest.mark.parametrize("seed", [0, 1])
def test_a_space_gives_concepts_of_every_breadth_and_queries_at_every_distance(taxonomy, model, seed):
    rows = candidates(model, seed=seed)
    extensions = sorted((set(taxonomy.leaves_of(node)) for node in taxonomy.ids), key=len)
    sizes = set()
    for row in rows.itertuples():
        examples = set(row.examples.split("|"))
        concept, *larger = (leaves for leaves in extensions if examples <= leaves)
        nested = {"same": examples, "inside": concept, "near": next(iter(larger), ()), "far": [row.query]}
        assert row.query_level == next(level for level, leaves in nested.items() if row.query in leaves)
        assert set(taxonomy.leaves_of(row.concept)) == concept
        sizes.add((row.examples.count("|") + 1, len(concept)))
    assert sizes == {(1, 1), *((n, size) for n in (2, 3, 5) for size in (1, 3, 6, 12))}


def test_items_are_shown_by_name_and_never_twice_in_a_trial(taxonomy):
    items = {f"{leaf}_{n}.jpg": leaf for leaf in taxonomy.leaves for n in range(3)}
    percepts = xr.DataArray(np.eye(12).repeat(3, axis=0), {"item": list(items), "leaf": list(taxonomy.leaves)})
    for given in (items, percepts):
        rows = candidates(bayes.GeneralizationModel(taxonomy, given))
        assert shown(rows) <= set(items)
        for (_, examples), own in rows.groupby(["trial", "examples"], observed=True):
            everything = [*examples.split("|"), *own["query"]]
            assert len(everything) == len(set(everything))


def test_only_stimuli_that_every_model_knows_are_shown():
    space, known = bayes.HypothesisSpace.numbers(30), {str(n): [float(n)] for n in range(1, 21)}
    rows = candidates(bayes.SimilarityModel(known), bayes.GeneralizationModel(space))
    assert shown(rows) == set(known)
    assert {"even numbers", "odd numbers", "even", "odd"} & set(rows["concept"])


def test_an_ambiguous_name_gives_way_to_the_id():
    edges = pd.DataFrame({"child": ["n1", "n2", "n3"], "parent": "all", "name": ["crane", "crane", "pug"]})
    assert shown(candidates(bayes.GeneralizationModel(bayes.Taxonomy.read(edges)))) == {"n1", "n2", "pug"}


def test_a_pilots_table_gives_each_trial_once_and_nothing_about_its_people(model):
    rows = candidates(model, given=study(6).assign(email="someone@lab.example", response=1))
    assert len(rows) == 4 * 6
    assert set(rows) == {"trial", "examples", "query", "example_level", "query_level"}
    assert len(candidates(model.replace(effects={"sigma": "order"}), given=study(6))) == 2 * 4 * 6
