"""A classifier from the names of its classes alone: their vectors in an image-text model are its weights."""

import numpy as np

from perception.classifier.linear import Classifier, encoder_fields
from perception.classifier.prompts import Classes, leaf_prompts
from perception.devices import CPU
from perception.features.cache import Cache
from perception.features.encoders import DEFAULT_IMAGE_TEXT, Encoder
from perception.features.hub import HubFeatures, HubText
from perception.features.joined import parts_of
from perception.features.lookup import as_encoder
from perception.features.texts import TextEncoder, text_vectors


def zero_shot_classifier(
    classes: Classes, encoder: str | Encoder = DEFAULT_IMAGE_TEXT, *, cache: Cache = True
) -> Classifier:
    """Return a classifier that needs no labelled photos.

    A leaf's logit is the cosine between the photo and a sentence about the leaf, times the model's own scale
    (Radford et al. 2021).

    Parameters
    ----------
    classes
        A `bayes.Taxonomy`, whose leaves are described by name, synonyms and parent: "a photo of a jaguar or panther,
        a kind of big cat." Or any `bayes.HypothesisSpace`; a list of names; or your own sentence by leaf id.
    encoder
        An image-text model of transformers, such as SigLIP or CLIP, by name or from `load_encoder`. It may be joined
        to others.
    cache
        Where the sentences' vectors are kept. See `extract_features`.

    Returns
    -------
    Classifier

    Examples
    --------
    >>> import perception
    >>> perception.zero_shot_classifier(["chilli", "cucumber"]).leaves
    ('chilli', 'cucumber')
    """
    prompts = leaf_prompts(classes)
    encoder = as_encoder(encoder)
    if (part := text_part(encoder)) is None:
        raise ValueError(
            f"{encoder.name} cannot read names. Zero-shot percepts need an image-text model: leave the encoder out, "
            f"or give one such as {DEFAULT_IMAGE_TEXT}."
        )
    tower, parts = HubText(str(part.module.source)), parts_of(encoder)
    reader = TextEncoder(tower, tower.tokens, part.name, part.device if part.device == CPU else part.runner.asked)
    vectors = text_vectors(prompts["prompt"].tolist(), reader, cache)
    # Joining shrinks each part's features by the root of the number of parts.
    scaled = np.float32(tower.scale * np.sqrt(len(parts))) * vectors
    blocks = [scaled if one is part else np.zeros((len(vectors), one.n_features), np.float32) for one in parts]
    return Classifier(
        weights=np.hstack(blocks),
        bias=np.zeros(len(vectors), np.float32),
        leaves=tuple(prompts.index),
        names=tuple(prompts["name"]),
        **encoder_fields(encoder.attrs),
    )


def text_part(encoder: Encoder) -> Encoder | None:
    """The encoder, or the first of those that it joins, that is the image side of an image-text model."""
    reading = (one for one in parts_of(encoder) if isinstance(one.module, HubFeatures) and one.module.reads_text)
    return next(reading, None)
