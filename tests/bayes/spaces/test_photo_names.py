"""A photo's file name or stem serves as its label with embeddings, as it does with percepts."""

import numpy as np
import pytest

import bayes

PHOTOS = {"dogs/pug.JPG": [1, 0.1], "dogs/collie.jpg": [1, 0.3], "bus.heic": [0, 1]}
BY_STEM = {"pug": [1, 0.1], "collie": [1, 0.3], "bus": [0, 1]}
TAXONOMY = bayes.Taxonomy.from_edges([("pug", "dog"), ("collie", "dog"), ("dog", "thing"), ("bus", "thing")])


def similarity(embeddings, taxonomy):
    return bayes.SimilarityModel(embeddings, taxonomy=taxonomy)


def clusters(embeddings, taxonomy):
    return bayes.GeneralizationModel(bayes.cluster_hypotheses(embeddings, taxonomy))


@pytest.mark.parametrize("model", [similarity, clusters])
@pytest.mark.parametrize(
    ("taxonomy", "example"), [(None, "dogs/pug.JPG"), (None, "pug.JPG"), (None, "pug"), (TAXONOMY, "pug")]
)
def test_a_photo_is_found_by_its_file_name_or_stem(model, taxonomy, example):
    expected = model(BY_STEM, taxonomy).predict(["pug"], ["collie", "bus"])
    assert np.allclose(model(PHOTOS, taxonomy).predict([example], ["collie", "bus"]), expected)


@pytest.mark.parametrize("model", [similarity, clusters])
def test_a_shared_stem_is_ambiguous_and_only_photos_have_stems(model):
    more = model(PHOTOS | {"cats/pug.png": [1, 1], "St.Bernard": [2, 1]}, None)
    for label, cause in [("pug", "ambiguous"), ("St", "unknown")]:
        with pytest.raises(ValueError, match=cause):
            more.predict([label], ["bus"])
