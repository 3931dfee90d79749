"""What a comparison's report says first."""

import pandas as pd
import pytest

import bayes
from experiments.study.reports import report_comparison
from tests.bayes.enumeration import animals

YESES = pd.DataFrame({"participant": range(200), "examples": "dog1", "query": "dog1", "response": 1})


@pytest.mark.parametrize(
    ("frame", "lapse", "winner", "words"),
    [
        (YESES, 0.2, "a", "'a' predicts best: it is clearly ahead of the next model, 'b', by 10.8 nats"),
        (YESES, 0.13, None, "The data do not choose between 'a', 'b'."),
        (YESES.assign(participant=1, trial=range(200)), 0.2, None, "This method cannot tell whether 'a' predicts"),
        (YESES.rename(columns={"participant": "trial"}), 0.2, "a", "do not say who answered"),
    ],
)
def test_the_answer_gives_the_outcome(frame, lapse, winner, words):
    model = bayes.GeneralizationModel(bayes.Taxonomy.read(animals()), lapse=0.1)
    models = {"a": model, "b": model.replace(lapse=lapse)}
    report = report_comparison(bayes.compare(models, frame), None, models)
    assert report.summary["winner"] == winner
    assert words in report.answer
