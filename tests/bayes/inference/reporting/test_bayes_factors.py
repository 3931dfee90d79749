import numpy as np
import numpyro.distributions as dist
import pytest
from scipy import special, stats

import bayes
from tests.bayes.inference.reporting.coins import coin_model, tosses

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:This fit explains next to nothing")]


def by_quadrature(rows, prior, tested):
    """The log Bayes factor for the contrasts of the ``tested`` groups."""
    bias, effect = np.linspace(-3, 3, 601)[:, None], np.linspace(-4, 4, 1600)
    weights = prior.pdf(effect) * (effect[1] - effect[0])
    full = null = stats.norm.logpdf(bias[:, 0])
    for group, answers in rows.groupby("group")["response"]:
        absent = stats.binom.logpmf(answers.sum(), len(answers), special.expit(bias[:, 0]))
        logs = stats.binom.logpmf(answers.sum(), len(answers), special.expit(bias + effect))
        present = absent if group == "a" else special.logsumexp(logs, b=weights, axis=1)
        full, null = full + present, null + (absent if group in tested else present)
    return special.logsumexp(full) - special.logsumexp(null)


@pytest.mark.parametrize(
    ("logits", "prior", "same"),
    [
        ([0, 0], None, stats.norm(0, 1.5)),
        ([0, 0.4], None, stats.norm(0, 1.5)),
        ([-0.5, 0.5], None, stats.norm(0, 1.5)),
        ([0, 0.4], dist.Normal(0.1, 0.1), stats.norm(0.1, 0.1)),
        ([0, 0.4], dist.Cauchy(0.0, 0.1), stats.cauchy(0, 0.1)),
        ([0, 0.1], dist.HalfNormal(1.0), stats.halfnorm()),
        ([0, 0.5, -0.2], None, stats.norm(0, 1.5)),
    ],
)
def test_it_agrees_with_quadrature_where_the_model_is_true(logits, prior, same):
    rows = tosses(logits)
    fit = coin_model(effect_priors={"bias_group": prior} if prior else {}).fit(rows, draws=2000)
    own = bayes.Fit(fit.draws, fit.draws)
    for name, tested in {"bias_group": "bc", "bias_group[b]": "b"}.items():
        exact = by_quadrature(rows, same, tested)
        with pytest.warns(UserWarning, match="only if the model is true"):
            found = np.log(own.bayes_factor(name))
        robust = np.log(fit.bayes_factor(name))
        assert found == pytest.approx(exact, abs=0.2, rel=0.03)
        assert robust == pytest.approx(exact, abs=0.4, rel=0.2)


def test_people_who_differ_are_not_taken_for_an_effect():
    rows = tosses([0, 0], people=30, each=40, sd=2, seed=0)
    fit = coin_model().fit(rows)
    means = rows.groupby(["group", "participant"])["response"].mean()
    assert stats.ttest_ind(means["a"], means["b"]).pvalue > 0.05
    assert by_quadrature(rows, stats.norm(0, 1.5), "b") > np.log(100)
    assert fit.bayes_factor("bias_group") < 2
    with pytest.raises(ValueError, match=r"no effect 'bias'.*bias_group"):
        fit.bayes_factor("bias")


@pytest.mark.parametrize("intervals", ["robust", "model"])
def test_it_is_refused_where_the_data_do_not_say_who_answered(intervals):
    rows = tosses([0, 0.4]).rename(columns={"participant": "trial"})
    with pytest.raises(ValueError, match="do not say who answered"):
        coin_model().fit(rows, intervals=intervals).bayes_factor("bias_group")


def test_lewis_and_frank_found_an_effect_of_order(data):
    from experiments import datasets

    study = datasets.load("lewis-frank-2018")
    model = bayes.GeneralizationModel(
        study.space, study.items, lapse="infer", guess="infer", effects={"sigma": "order"}
    )
    assert model.fit(study.trials, draws=300).bayes_factor("sigma_order") > 1000
