import pytest
import timm

from perception import Encoder, pretrained_classifier
from perception.features.encoders import TimmFeatures


def head(n_classes, **config):
    model = timm.create_model("test_resnet", num_classes=n_classes)
    model.pretrained_cfg = {**model.pretrained_cfg, **config}
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    return pretrained_classifier(Encoder(TimmFeatures(model), transform))


def test_a_heads_classes_are_its_label_names():
    birds = [f"bird {number}" for number in range(1000)]
    assert head(1000, label_names=birds).leaves == tuple(birds)
    imagenet = head(1000)
    assert head(1000, label_names=imagenet.leaves[::-1]).names == imagenet.names[::-1]
    assert head(1000, label_names=imagenet.names).leaves == imagenet.leaves
    swapped = [imagenet.names[1], imagenet.names[0], *imagenet.names[2:]]
    assert head(1000, label_names=swapped).names[:2] == ("goldfish", "tench")
    few = head(3, label_names={"2": "c", "0": "a", "1": "a"}, label_descriptions={"c": "cup"})
    assert (few.leaves, few.names) == (("a (0)", "a (1)", "c"), ("a", "a", "cup"))
    with pytest.raises(ValueError, match="3 outputs and 2 label_names"):
        head(3, label_names=["a", "b"])
    with pytest.raises(ValueError, match="nor one with label_names"):
        head(7)


@pytest.mark.parametrize("n_classes", [11_821, 21_841, 21_843])
def test_imagenets_larger_editions_are_known(n_classes):
    classifier = head(n_classes)
    assert len(set(classifier.leaves)) == n_classes
    assert classifier.names[classifier.leaves.index("n02110341")] == "dalmatian"
