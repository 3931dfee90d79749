import pytest

import bayes
from tests.bayes.enumeration import animals, study


@pytest.fixture(scope="session")
def taxonomy():
    return bayes.Taxonomy.read(animals())


@pytest.fixture(scope="session")
def trials(taxonomy):
    """Simulated: 40 participants with sigma 3, lapse 0.1 and guess 0.3."""
    return bayes.GeneralizationModel(taxonomy, sigma=3, noise=0.1, lapse=0.1, guess=0.3).simulate(study(40), seed=1)


@pytest.fixture(scope="session")
def model(taxonomy):
    return bayes.GeneralizationModel(taxonomy, sigma="infer", noise=0.1, lapse="infer", guess=0.3)


@pytest.fixture(scope="session")
def fit(model, trials):
    return model.fit(trials)
