"""Self-supervised learning through time, with language guidance (Aubret et al., 2024)."""

from perception import requirements  # noqa: F401
from perception.ssltt.checkpoint import load_encoder
from perception.ssltt.evaluation import embed, odd_one_out, sparsity, tsne
from perception.ssltt.footage import Footage, load_footage
from perception.ssltt.losses import nt_xent
from perception.ssltt.settings import Settings
from perception.ssltt.training import train

__all__ = [
    "Footage",
    "Settings",
    "embed",
    "load_encoder",
    "load_footage",
    "nt_xent",
    "odd_one_out",
    "sparsity",
    "train",
    "tsne",
]
