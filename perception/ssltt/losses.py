"""The contrastive loss of the paper's equations 1 and 2."""

import torch
from torch import Tensor
from torch.nn import functional

from perception.ssltt.distributed import gather


def nt_xent(first: Tensor, second: Tensor, temperature: float, *, across_processes: bool = False) -> Tensor:
    """Return the symmetric normalised temperature-scaled cross entropy, averaged over the batch.

    Each embedding must pick its partner from all the other embeddings of both sides, by cosine similarity. The loss
    is computed in at least 32 bits, and a zero embedding has similarity 0 with all.

    Parameters
    ----------
    first, second
        Shape (pair, feature). Row i of one is the partner of row i of the other.
    temperature
        The paper's τ.
    across_processes
        Take negatives from every process of ``torch.distributed``, each of which must hold equally many pairs. The
        mean of the processes' losses is then the loss of the joined batch.
    """
    if first.ndim != 2 or first.shape != second.shape or not len(first):
        raise ValueError(
            f"The embeddings have the shapes {tuple(first.shape)} and {tuple(second.shape)}. "
            "Give two of one shape, (pair, feature)."
        )
    if not temperature > 0:
        raise ValueError(f"The temperature is {temperature}. Give a number above 0.")
    with torch.autocast(first.device.type, enabled=False):
        own = unit_rows(torch.cat([first, second]))
        everyone, offset = gather(own) if across_processes else (own, 0)
        itself = torch.arange(len(own), device=own.device) + offset
        logits = (own / temperature @ everyone.T).scatter(1, itself[:, None], -torch.inf)
        return functional.cross_entropy(logits, itself.roll(len(first)))


def unit_rows(rows: Tensor) -> Tensor:
    """Scale rows to length 1, in at least 32 bits. A zero row stays zero."""
    rows = rows.to(torch.promote_types(rows.dtype, torch.float32))
    length = torch.linalg.vector_norm(rows, dim=1, keepdim=True)
    # Dividing a zero row by a small epsilon would give it a gradient of 1 / epsilon, which overflows 16 bits.
    return rows / length.where(length > 0, 1)
