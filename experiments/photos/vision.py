"""Turn a command's options into the encoder and the classifier that look at its photos."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import xarray as xr

import perception
from bayes import HypothesisSpace, Taxonomy
from bayes.spaces.sources import built_in_leaves
from perception import Classifier, Encoder
from perception.classifier.zero_shot import text_part
from perception.features.encoders import DEFAULT_IMAGE_TEXT
from perception.images import Images, folder_labels


@dataclass(frozen=True)
class Vision:
    """The options of a photo command. Each field is the flag of the same name."""

    encoder: str | None = None
    image_size: int | None = None
    train: Path | None = None
    classifier: Path | None = None
    zero_shot: bool = False
    hypotheses: str = "taxonomy"
    no_cache: bool = False
    device: str | None = None
    batch_size: int | None = None
    seed: int = 0

    @classmethod
    def of(cls, args: Any) -> "Vision":
        return cls(**{field.name: getattr(args, field.name) for field in fields(cls) if hasattr(args, field.name)})

    @property
    def learned(self) -> bool:
        return self.hypotheses == "learned"

    def for_everyday_photos(self, taxonomy: HypothesisSpace | None) -> "Vision":
        """Know everyday things by name, in place of ImageNet's classes, unless an option says how to see the photos."""
        chosen = self.encoder or self.classifier or self.train or self.learned or taxonomy is not None
        return self if chosen else replace(self, zero_shot=True)

    def load(self, taxonomy: HypothesisSpace | None) -> tuple[Encoder, Classifier | None, HypothesisSpace | None]:
        """Return the encoder, the classifier and the taxonomy. Zero-shot percepts take the everyday one by default.

        The classifier is None if the hypotheses are learned and no option names any classes.
        """
        if self.classifier:
            stored = perception.load_classifier(self.classifier)
            return self.load_encoder(stored.encoder, stored.image_size), stored, taxonomy
        if self.train:
            photos = perception.find_images(self.train)
            labels, encoder = folder_labels(photos), self.load_encoder()
            features = self.features(photos, encoder)
            return encoder, perception.train_classifier(features, labels, seed=self.seed), taxonomy
        headless = self.zero_shot or self.learned or (taxonomy is not None and not _for_imagenets_head(taxonomy))
        encoder = self.load_encoder(DEFAULT_IMAGE_TEXT if headless else None)
        if self.learned and not self.zero_shot and taxonomy is None:
            return encoder, None, None
        if not self.zero_shot and text_part(encoder) is None:
            return encoder, perception.pretrained_classifier(encoder), taxonomy
        taxonomy = Taxonomy.everyday() if taxonomy is None else taxonomy
        return encoder, perception.zero_shot_classifier(taxonomy, encoder, cache=not self.no_cache), taxonomy

    def load_encoder(self, name: str | None = None, image_size: int | None = None) -> Encoder:
        """Load the encoder that the options name. The arguments are the defaults for what they leave out."""
        size = image_size if self.image_size is None else self.image_size
        return perception.load_encoder(self.encoder or name, image_size=size, device=self.device)

    def features(self, photos: Images, encoder: Encoder) -> xr.DataArray:
        return perception.extract_features(photos, encoder, cache=not self.no_cache, batch_size=self.batch_size)


def _for_imagenets_head(taxonomy: HypothesisSpace) -> bool:
    """Whether a taxonomy has ImageNet's classes. The everyday one has them too, but is meant for zero-shot use."""
    shared = taxonomy.ids.union(taxonomy.leaves).intersection(built_in_leaves("imagenet"))
    return len(shared) >= 2 and set(taxonomy.leaves) != set(built_in_leaves("everyday"))
