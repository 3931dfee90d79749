"""Formulas mean what they mean in lme4, or are refused."""

import itertools

import formulaic
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayes
from bayes.core.bound import BoundModel

DESIGN = pd.DataFrame(itertools.product("pq", "uvw", "mn", [10.0, 20.0, 70.0]), columns=list("abcx"))
DESIGN = DESIGN.assign(trial=DESIGN.index + 1, participant=DESIGN.index % 5, examples="dog1", query="dog2", response=1)


def bound(taxonomy, formula, frame=DESIGN):
    return BoundModel(bayes.GeneralizationModel(taxonomy, sigma=3, lapse=0.1, effects={"sigma": formula}), frame)


def columns(effects):
    return np.hstack([term.columns[effects.group] for term in effects.terms])


def assert_same_columns(found, expected):
    assert found.shape == expected.shape
    np.testing.assert_allclose(*(sorted(x.round(9).T.tolist()) for x in (found, expected)), atol=1e-8)


@pytest.mark.parametrize(
    "formula",
    [
        *(
            "a",
            "a + b + x",
            "a * b",
            "a:b",
            "a/b",
            "a/b/c",
            "a/(b + x)",
            "a:b + a",
            "b:a + a * b",
            "a * b * c",
            "a * x",
        ),
        *("a:x", "a/x", "(a + b)^2", "(a + b + c)^2", "(a + b + x)**3 - a:b", "a * b - a", "a + b + a:b:c", "trial"),
        *("C(a):C(b)", "C(x) * a", "C(b, Sum)", "C(b, Sum) * a", "scale(x)", "a * center(x)", "x + I(x^2)", "log(x)"),
        *("np.sqrt(x):b", "poly(x, 2)", "1 + a + a"),
    ],
)
def test_columns_equal_formulaics(taxonomy, formula):
    theirs = formulaic.model_matrix(formula.replace("Sum", "contr.sum").replace("x^2", "x**2"), DESIGN)
    assert_same_columns(columns(bound(taxonomy, formula).effects), theirs.to_numpy(float)[:, 1:])


formulas = st.recursive(
    st.sampled_from("abcx"),
    lambda parts: st.tuples(parts, st.sampled_from(["+", "*", ":"]), parts).map(lambda x: f"({' '.join(x)})"),
    max_leaves=5,
)


@pytest.mark.filterwarnings("ignore:.*confounded")
@given(formulas)
def test_any_formula_spans_what_formulaics_does_and_a_new_row_is_coded_as_the_old(taxonomy, formula):
    effects, theirs = bound(taxonomy, formula).effects, formulaic.model_matrix(formula, DESIGN).to_numpy(float)
    ours = np.column_stack([np.ones(len(DESIGN)), columns(effects)])
    assert len({np.linalg.matrix_rank(x) for x in (ours, theirs, np.hstack([ours, theirs]))} | {ours.shape[1]}) == 1
    new = effects.at(effects.table.iloc[-2].to_dict(), None)
    np.testing.assert_allclose(np.hstack([term.columns[0] for term in new]), ours[-2, 1:])


def test_labels_name_their_columns(taxonomy):
    effects = bound(taxonomy, "a/b + factor(x)").effects
    nested = next(term for term in effects.terms if term.name == "sigma_a:b")
    for label, column in zip(effects.coords["sigma_a:b_contrast"], nested.columns[effects.group].T, strict=True):
        assert column.tolist() == (DESIGN.a + ", " + DESIGN.b == label).tolist()
    assert (effects.coords["sigma_a_contrast"], effects.coords["sigma_x_contrast"]) == (["q"], ["20", "70"])


@pytest.mark.parametrize(
    ("formula", "shapes"),
    [
        ("(1 + x || participant)", {"sigma_participant": (5,), "sigma_x_participant": (5,)}),
        ("(b | participant)", {"sigma_participant": (5,), "sigma_b_participant": (5, 2)}),
        ("(1 | participant) + (0 + b | participant)", {"sigma_participant": (5,), "sigma_b_participant": (5, 3)}),
        ("(1 | participant) + (b | participant)", {"sigma_participant": (5,), "sigma_b_participant": (5, 2)}),
        ("(1 | b/a)", {"sigma_b": (3,), "sigma_a:b": (6,)}),
    ],
)
def test_terms_with_a_bar(taxonomy, formula, shapes):
    sites = bound(taxonomy, formula).population.sites
    assert {site.name.removesuffix("_z"): site.shape for site in sites if site.role == "z"} == shapes


@pytest.mark.parametrize("formula", ["a x", "a, x", "a %in% b", "y ~ a", "a + 2", "x^0.5", "a:offset(x)", "a + 1 | b"])
def test_what_cannot_be_read_whole_is_refused(taxonomy, formula):
    with pytest.raises(ValueError, match="cannot be read"):
        bound(taxonomy, formula)


def test_an_offset_has_no_coefficient(taxonomy):
    model = bayes.GeneralizationModel(taxonomy, sigma=3, lapse=0.1)
    fit = model.replace(effects={"sigma": "offset(log(x))"}).fit(DESIGN)
    assert list(fit.posterior) == []
    expected = model.replace(sigma=60).predict("dog1", "dog2").item()
    assert fit.predict("dog1", "dog2", conditions={"x": 20}).item() == pytest.approx(expected)


@pytest.mark.parametrize("formula", ["a * x", "a:x", "(0 + a:x | participant)", "x + I(x^2)"])
def test_a_numbers_unit_does_not_change_what_the_prior_says(taxonomy, formula):
    def spreads(frame):
        one = bound(taxonomy, formula, frame)
        return [
            term.columns * one.population.priors[term.sd if term.level_dim else term.name].scale
            for term in one.effects.terms
        ]

    for years, months in zip(spreads(DESIGN), spreads(DESIGN.assign(x=12 * DESIGN.x)), strict=True):
        np.testing.assert_allclose(years, months, rtol=1e-5)


def test_a_categorical_keeps_its_order_under_another_name(taxonomy):
    frame = DESIGN.assign(Condition=pd.Categorical(DESIGN.a, ["q", "p"]))
    trials = bayes.read_trials(frame, {"condition": "order"})
    assert bound(taxonomy, "order", trials).coords == {"sigma_order_contrast": ["p"]}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*(disagree|effective draws|diverged|lies outside)")
@pytest.mark.parametrize("column", ["school/class", "chain"])
def test_any_column_can_group_and_participant_finds_its_person(taxonomy, column, tmp_path):
    frame = DESIGN.rename(columns={"participant": column}).assign(response=(DESIGN.participant == 3).astype(int))
    model = bayes.GeneralizationModel(taxonomy, sigma=3, lapse=0.1, effects={"sigma": f"(1 | `{column}`)"})
    model.fit(frame, draws=50, warmup=50, chains=1).save(tmp_path / "fit.nc")
    fit = bayes.load_fit(tmp_path / "fit.nc")
    yes, no = (fit.predict("dog1", "dog2", participant=who).item() for who in (3, 4))
    assert yes == fit.predict("dog1", "dog2", conditions={column: 3}).item() > no + 0.2
