"""Compute the default image-text model's vector for each leaf of the everyday taxonomy, and store them in the package.

Run it after any change to that taxonomy, to its sentences or to the default model. It takes about eight minutes of one
core, less whatever the feature cache holds already. Half precision keeps the file under 5 MB.

Usage: python -m scripts.everyday_vectors
"""

import numpy as np

from bayes import Taxonomy
from perception.classifier.prompts import leaf_prompts
from perception.features.encoders import DEFAULT_IMAGE_TEXT
from perception.features.hub import HubText
from perception.features.texts import EVERYDAY_VECTORS, TextEncoder, computed_vectors


def main() -> None:
    texts = sorted(set(leaf_prompts(Taxonomy.everyday())["prompt"]))
    tower = HubText(DEFAULT_IMAGE_TEXT)
    encoder = TextEncoder(tower, tower.tokens, DEFAULT_IMAGE_TEXT, "cpu")
    vectors = computed_vectors(texts, encoder, cache=True)
    rounded = np.array([vectors[text] for text in texts], np.float16)
    np.savez_compressed(EVERYDAY_VECTORS, texts=texts, vectors=rounded, probe=encoder.probe)


if __name__ == "__main__":
    main()
