"""A linear classifier, which turns the features of photos into percepts."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
import psutil
import torch
import xarray as xr
from scipy import special

from perception.classifier.confusion import accuracy, smoothed_confusion
from perception.classifier.temperature import fit_temperature
from perception.features.encoders import SAME_ENCODER
from perception.features.runner import same_probe
from perception.images import folder_labels
from perception.storage import read_tensors, write_tensors

Kind = Literal["probabilities", "confusion"]

_PERCEPTS_FORMAT = {"blicket_format": "percepts", "format_version": 1}
_CHUNK = 1024
# The fields that are stored as tensors, each with its name in the file. The others are its description.
_TENSORS = {"weights": "weights", "bias": "bias", "confusion": "confusion", "_probe": "encoder_probe"}


@dataclass(frozen=True, eq=False, repr=False)
class Classifier:
    """A linear classifier over leaves. Get one from `pretrained_classifier`, `train_classifier` or `load_classifier`.

    Attributes
    ----------
    weights, bias
        Of shapes ``(leaf, feature)`` and ``(leaf,)``. They give logits under equally likely leaves.
    leaves, names
        Each class's id in a taxonomy, and what people call it.
    temperature
        What the logits are divided by.
    confusion
        P(true | predicted) as ``[true, predicted]``, or None where no labelled photos were seen.
    encoder, image_size
        What made the features, where that is known.
    diagnostics
        The settings and the accuracies from training or calibration.
    """

    weights: np.ndarray
    bias: np.ndarray
    leaves: tuple[str, ...]
    names: tuple[str, ...]
    temperature: float = 1.0
    confusion: np.ndarray | None = None
    encoder: str | None = None
    image_size: int | None = None
    diagnostics: dict[str, float] = field(default_factory=dict)
    _probe: np.ndarray | None = None

    def percepts(self, features: xr.DataArray, kind: Kind = "probabilities") -> xr.DataArray:
        """Return P(true leaf | photo) over ``(item, leaf)``, as `bayes.GeneralizationModel` takes for its items.

        Parameters
        ----------
        features
            From `extract_features`, with this classifier's encoder.
        kind
            ``"probabilities"``: all class probabilities at the classifier's temperature. ``"confusion"``: the
            confusion column of the top class, as in Jia et al. (2013).
        """
        self.check_kind(kind)
        values = self._values(features)
        if (needed := 4 * len(values) * len(self.leaves)) > psutil.virtual_memory().available:
            raise ValueError(
                f"Percepts of {len(values):,} photos over {len(self.leaves):,} leaves need {needed / 2**30:.0f} GiB, "
                "more than is free. Perceive the photos in parts."
            )
        percepts = np.empty((len(values), len(self.leaves)), np.float32)
        for start in range(0, len(values), _CHUNK):
            logits = self.logits(values[start : start + _CHUNK])
            if kind == "confusion" and self.confusion is not None:
                percepts[start : start + _CHUNK] = self.confusion.T[logits.argmax(axis=1)]
            else:
                percepts[start : start + _CHUNK] = special.softmax(logits / self.temperature, axis=1)
        coords = {"item": features["item"].values, "leaf": list(self.leaves), "leaf_name": ("leaf", list(self.names))}
        attrs = {**_PERCEPTS_FORMAT, "kind": kind, "temperature": self.temperature, "encoder": self.encoder or ""}
        return xr.DataArray(percepts, dims=("item", "leaf"), coords=coords, name="percepts", attrs=attrs)

    def calibrate(self, features: xr.DataArray, labels: Sequence[str] | None = None) -> "Classifier":
        """Return a copy whose temperature fits labelled photos that it was not trained on.

        Where they cover every leaf, the confusion matrix is estimated from them too. `labels` holds one leaf id
        per photo, and is by default the name of the photo's folder.
        """
        truth = self.positions(labels_of(features, labels))
        logits = self.logits(self._values(features))
        predicted, n_leaves = logits.argmax(axis=1), len(self.leaves)
        return replace(
            self,
            temperature=fit_temperature(logits, truth),
            confusion=smoothed_confusion(truth, predicted, n_leaves) if len(set(truth)) == n_leaves else self.confusion,
            diagnostics={
                **self.diagnostics,
                "n_calibration_photos": len(truth),
                "calibration_accuracy": accuracy(truth, predicted),
            },
        )

    def select(self, leaves: Iterable[str]) -> "Classifier":
        """Return a copy that chooses among these leaves alone. It has no confusion matrix until it is calibrated."""
        kept = self.positions(list(dict.fromkeys(leaves)))
        return replace(
            self,
            weights=self.weights[kept],
            bias=self.bias[kept],
            leaves=tuple(self.leaves[index] for index in kept),
            names=tuple(self.names[index] for index in kept),
            confusion=None,
            diagnostics={},
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a safetensors file, whole or not at all, that `load_classifier` reads."""
        fields = vars(self)
        tensors = {name: torch.tensor(fields[key]) for key, name in _TENSORS.items() if fields[key] is not None}
        write_tensors(path, "classifier", tensors, {key: fields[key] for key in fields if key not in _TENSORS})

    def __repr__(self) -> str:
        return (
            f"Classifier({len(self.leaves):,} leaves on {self.weights.shape[1]:,} features of "
            f"{self.encoder or 'an unnamed encoder'}, temperature {self.temperature:.2f}, "
            f"{'no' if self.confusion is None else 'with a'} confusion matrix)"
        )

    def check_kind(self, kind: str) -> None:
        if kind not in get_args(Kind):
            raise ValueError(f"There are no percepts of kind {kind!r}. Give {' or '.join(get_args(Kind))}.")
        if kind == "confusion" and self.confusion is None:
            raise ValueError(
                "This classifier has no confusion matrix. Train one, or calibrate it on labelled photos of every "
                "one of its classes, or ask for percepts of kind 'probabilities'."
            )

    def _values(self, features: xr.DataArray) -> np.ndarray:
        values, probe = feature_values(features), features.attrs.get("encoder_probe")
        other = self._probe is not None and probe is not None and not same_probe(self._probe, probe, SAME_ENCODER)
        if other or values.shape[1] != self.weights.shape[1]:
            raise ValueError(
                f"This classifier reads {self.weights.shape[1]} features of {self.encoder} at {self.image_size} px, "
                "and these come from another encoder, image size or set of weights. Use the one it was made with."
            )
        return values

    def logits(self, values: np.ndarray) -> np.ndarray:
        return (values @ self.weights.T + self.bias).astype(float)

    def positions(self, labels: list[str]) -> np.ndarray:
        positions = pd.Index(self.leaves).get_indexer(labels)
        if (unknown := positions < 0).any():
            raise ValueError(
                f"The classifier has no class {labels[unknown.argmax()]!r}. Its classes have ids such as "
                f"{', '.join(self.leaves[:3])}. Use those, or train a classifier on your own classes."
            )
        return positions


def load_classifier(path: str | os.PathLike[str]) -> Classifier:
    """Read what `Classifier.save` wrote."""
    tensors, fields = read_tensors(path, "classifier")
    fields |= {key: tensors[name].numpy().copy() for key, name in _TENSORS.items() if name in tensors}
    fields |= {key: tuple(fields[key]) for key in ("leaves", "names")}
    return Classifier(**fields)


def feature_values(features: xr.DataArray) -> np.ndarray:
    """The array ``(item, feature)``, not copied."""
    if not isinstance(features, xr.DataArray) or set(features.dims) != {"item", "feature"}:
        raise ValueError("Features are a DataArray with dims ('item', 'feature'), as extract_features returns.")
    return features.transpose("item", "feature").values


def labels_of(features: xr.DataArray, labels: Sequence[str] | None) -> list[str]:
    """One label per photo, as text: those given, or else the photos' folders."""
    if labels is None:
        return folder_labels(map(str, features["item"].values))
    if len(labels) != features.sizes["item"]:
        raise ValueError(f"There are {len(labels)} labels for {features.sizes['item']} photos. Give one per photo.")
    return [str(label) for label in labels]


def encoder_fields(attrs: dict[Any, Any]) -> dict[str, Any]:
    """The fields of a `Classifier` that tie it to the encoder which these attributes describe."""
    size = attrs.get("image_size")
    return {"encoder": attrs.get("encoder"), "image_size": size and int(size), "_probe": attrs.get("encoder_probe")}
