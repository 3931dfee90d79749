"""How photos are seen: the encoder and the classifier that a command's options come to."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import perception
from bayes import HypothesisSpace, Taxonomy
from bayes.spaces.sources import built_in_leaves
from perception import Classifier, Encoder
from perception.classifier.zero_shot import text_part
from perception.features.encoders import DEFAULT_IMAGE_TEXT
from perception.images import folder_labels


@dataclass(frozen=True)
class Vision:
    """The fields are the options of the same names."""

    encoder: str | None = None
    image_size: int | None = None
    train: Path | None = None
    classifier: Path | None = None
    zero_shot: bool = False
    hypotheses: str = "taxonomy"
    no_cache: bool = False
    seed: int = 0

    @classmethod
    def of(cls, args: Any) -> "Vision":
        return cls(**{field.name: getattr(args, field.name) for field in fields(cls) if hasattr(args, field.name)})

    @property
    def learned(self) -> bool:
        return self.hypotheses == "learned"

    def load(self, taxonomy: HypothesisSpace | None) -> tuple[Encoder, Classifier | None, HypothesisSpace | None]:
        """The encoder, the classifier, and the taxonomy that was given or that zero-shot percepts fell back on.

        There is no classifier where hypotheses are learned and nothing names any classes.
        """
        if self.classifier:
            stored = perception.load_classifier(self.classifier)
            size = self.image_size or stored.image_size
            return perception.load_encoder(self.encoder or stored.encoder, image_size=size), stored, taxonomy
        if self.train:
            photos = perception.find_images(self.train)
            labels = folder_labels(photos)
            encoder = perception.load_encoder(self.encoder, image_size=self.image_size)
            features = perception.extract_features(photos, encoder, cache=not self.no_cache)
            return encoder, perception.train_classifier(features, labels, seed=self.seed), taxonomy
        headless = self.zero_shot or self.learned or (taxonomy is not None and not _for_imagenets_head(taxonomy))
        name = self.encoder or (DEFAULT_IMAGE_TEXT if headless else None)
        encoder = perception.load_encoder(name, image_size=self.image_size)
        if self.learned and not self.zero_shot and taxonomy is None:
            return encoder, None, None
        if not self.zero_shot and text_part(encoder) is None:
            return encoder, perception.pretrained_classifier(encoder), taxonomy
        taxonomy = Taxonomy.everyday() if taxonomy is None else taxonomy
        return encoder, perception.zero_shot_classifier(taxonomy, encoder, cache=not self.no_cache), taxonomy


def _for_imagenets_head(taxonomy: HypothesisSpace) -> bool:
    """Whether it has ImageNet's classes, and is not the one that was made to go beyond them."""
    shared = taxonomy.ids.union(taxonomy.leaves).intersection(built_in_leaves("imagenet"))
    return len(shared) >= 2 and set(taxonomy.leaves) != set(built_in_leaves("everyday"))
