"""Photos to percepts in one call."""

import xarray as xr

from perception.classifier.linear import Classifier, Kind
from perception.classifier.pretrained import pretrained_classifier
from perception.features.encoders import DEFAULT_ENCODER, Encoder, as_encoder, load_encoder
from perception.features.extraction import Cache, extract_features
from perception.images import Images, find_images


def perceive(
    images: Images,
    encoder: str | Encoder | None = None,
    *,
    classifier: Classifier | None = None,
    kind: Kind = "probabilities",
    cache: Cache = True,
) -> xr.DataArray:
    """Return P(true leaf | photo) over ``(item, leaf)``, as `bayes.GeneralizationModel` takes for its items.

    Parameters
    ----------
    images
        Whatever `find_images` takes.
    encoder
        An `Encoder` or a name. By default the classifier's own, or else ``resnet50.a1_in1k``.
    classifier
        By default the encoder's pretrained ImageNet head.
    kind
        See `Classifier.percepts`.
    cache
        See `extract_features`.
    """
    photos = find_images(images)
    if encoder is None and classifier is not None:
        encoder = load_encoder(classifier.encoder, image_size=classifier.image_size)
    encoder = as_encoder(encoder or DEFAULT_ENCODER)
    classifier = classifier or pretrained_classifier(encoder)
    classifier.check_kind(kind)
    return classifier.percepts(extract_features(photos, encoder, cache=cache), kind)
