"""The similarity rivals get whatever the Bayesian models have, other than their beliefs."""

import pytest

import bayes
from bayes.core.bound import BoundModel
from experiments.study.data import Data
from experiments.study.models import ladder, similarity_rivals, variants
from tests.bayes.enumeration import animals, study


@pytest.fixture(scope="module")
def study_data():
    return Data(bayes.read_trials(study(8).assign(response=1)), bayes.Taxonomy.read(animals()), None)


@pytest.fixture(scope="module")
def base(study_data):
    return bayes.GeneralizationModel(study_data.taxonomy, sigma="infer", noise="infer", lapse="infer")


def test_a_variants_exponent_effects_and_classes_go_to_a_rival(base, study_data):
    texts = ["plain", "graded: strength=infer", "rich: exponent=infer; sigma ~ order; classes=2"]
    rivals = similarity_rivals(variants(base, texts), study_data, ["sum"], None)
    assert list(rivals) == ["similarity: sum", "similarity: sum, matched to rich"]
    rich = rivals["similarity: sum, matched to rich"].spec
    assert rich.by_class == ["sensitivity", "background", "lapse", "exponent"]
    assert rich.effects == {"sensitivity": "order", "background": "order"}


def test_the_ladders_effects_and_exponent_go_to_rivals(base, study_data):
    rivals = similarity_rivals(ladder(base, ["order"], sample=False, further=True), study_data, ["max"], None)
    _, by_order, sharpened = rivals.values()
    assert rivals["similarity: max, all by order"] is by_order
    assert by_order.effects == {"lapse": "C(order)", "sensitivity": "C(order)"}
    assert "exponent" in sharpened.spec.free


@pytest.mark.parametrize(("theirs", "ours"), [(["lapse"], ["lapse"]), (["noise"], ["sensitivity", "alpha"])])
def test_the_same_things_differ_by_class(base, study_data, theirs, ours):
    (rival,) = similarity_rivals(
        {"": base.replace(classes=2, by_class=theirs)}, study_data, ["coverage"], None
    ).values()
    assert rival.spec.by_class == ours


def test_a_term_that_two_parameters_have_is_given_once(base, study_data):
    model = base.replace(effects={"sigma": "order + (1 | participant)", "noise": "~ (1|participant)"})
    (rival,) = similarity_rivals({"": model}, study_data, ["max"], None).values()
    terms = BoundModel(rival, study_data.trials).effects.terms
    assert [term.name for term in terms] == ["sensitivity_order", "sensitivity_participant"]


def test_answers_go_together_for_a_rival_wherever_they_do_for_bayes(base, study_data):
    rivals = similarity_rivals(ladder(base), study_data, ["max"], None)
    assert {name: x.decision for name, x in rivals.items()} == {
        "similarity: max": "average",
        "similarity: max, sample": "sample",
    }
    assert ["exponent" in x.spec.free for x in rivals.values()] == [False, True]
