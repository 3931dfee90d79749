"""The public data sets by name."""

from os import PathLike

from experiments.datasets import grant, lewis_frank
from experiments.datasets.dataset import Dataset

_READERS = {lewis_frank.SOURCE.name: lewis_frank.read, grant.SOURCE.name: grant.read}
NAMES = tuple(_READERS)


def load(name: str, folder: str | PathLike[str] | None = None) -> Dataset:
    """Read a public data set from its authors' own files.

    Parameters
    ----------
    name : {"lewis-frank-2018", "grant-2019"}
    folder : path, optional
        A clone of the authors' repository, or any folder with their files somewhere under it. Without it the files
        are downloaded from GitHub, at a fixed commit and checked by hash, and kept for the next time.

    Returns
    -------
    Dataset

    Warns
    -----
    UserWarning
        If the files hold another number of trials than the published ones.
    """
    if name not in _READERS:
        raise ValueError(f"There is no data set named {name!r}. Choose {' or '.join(NAMES)}.")
    return _READERS[name](folder)
