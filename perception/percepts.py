"""Photos to percepts in one call."""

import xarray as xr

from perception.classifier.linear import Classifier, Kind
from perception.classifier.pretrained import pretrained_classifier
from perception.classifier.prompts import Classes
from perception.classifier.zero_shot import zero_shot_classifier
from perception.features.cache import Cache
from perception.features.encoders import DEFAULT_ENCODER, DEFAULT_IMAGE_TEXT, Encoder
from perception.features.extraction import extract_features
from perception.features.lookup import as_encoder, load_encoder
from perception.images import Images, find_images


def perceive(
    images: Images,
    encoder: str | Encoder | None = None,
    *,
    classifier: Classifier | None = None,
    taxonomy: Classes | None = None,
    kind: Kind = "probabilities",
    cache: Cache = True,
    batch_size: int | None = None,
) -> xr.DataArray:
    """Return P(true leaf | photo) over ``(item, leaf)``, as `bayes.GeneralizationModel` takes for its items.

    Parameters
    ----------
    images
        Whatever `find_images` takes.
    encoder
        An `Encoder` or a name. By default the classifier's own, SigLIP with a taxonomy, or else ``resnet50.a1_in1k``.
    classifier
        By default the encoder's pretrained head, which knows only ImageNet's 1,000 classes.
    taxonomy
        In place of a classifier: perceive its leaves from their names alone. For everyday photos, give
        ``bayes.Taxonomy.everyday()``. See `zero_shot_classifier`.
    kind
        See `Classifier.percepts`.
    cache, batch_size
        See `extract_features`.

    Returns
    -------
    xarray.DataArray

    Examples
    --------
    >>> from PIL import Image
    >>> import perception
    >>> Image.new("RGB", (64, 64), "red").save("red.png")
    >>> perception.perceive("red.png", "resnet18.a1_in1k").shape
    (1, 1000)
    """
    photos = find_images(images)
    if taxonomy is not None:
        if classifier is not None:
            raise ValueError("Both a classifier and a taxonomy say what the classes are. Give one of them.")
        encoder = as_encoder(encoder or DEFAULT_IMAGE_TEXT)
        classifier = zero_shot_classifier(taxonomy, encoder, cache=cache)
    if encoder is None and classifier is not None:
        encoder = load_encoder(classifier.encoder, image_size=classifier.image_size)
    encoder = as_encoder(encoder or DEFAULT_ENCODER)
    classifier = classifier or pretrained_classifier(encoder)
    classifier.check_kind(kind)
    return classifier.percepts(extract_features(photos, encoder, cache=cache, batch_size=batch_size), kind)
