import pytest

import bayes


def test_hypotheses_print_with_their_names_and_stay_a_data_array():
    posterior = bayes.GeneralizationModel(bayes.Taxonomy.imagenet()).hypotheses(["dalmatian", "pug"])
    for name in posterior["name"].values[:10]:
        assert name in str(posterior)
        assert name in posterior._repr_html_()
    dog = posterior.sel(hypothesis="n02084071")
    assert dog["name"] == "dog"
    assert posterior.sum().item() == pytest.approx(1)
    assert all("xarray" in str(other) for other in (dog, posterior.sum(), posterior["name"]))
