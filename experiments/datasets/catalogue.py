"""The public data sets by name."""

from collections.abc import Callable
from functools import partial
from os import PathLike

from bayes.messages import listed
from experiments.datasets import grant, han, lewandowsky, lewis_frank, navarro, osherson_tenenbaum, piantadosi
from experiments.datasets.dataset import Dataset

_READERS: dict[str, Callable[[str | PathLike[str] | None], Dataset]] = {
    "lewis-frank-2018": lewis_frank.read,
    "grant-2019": grant.read,
    "han-2023-mammals": partial(han.read, "mammals"),
    "han-2023-birds": partial(han.read, "birds"),
    "navarro-2012": navarro.read,
    "osherson-1990": osherson_tenenbaum.osherson,
    "tenenbaum-1999": osherson_tenenbaum.tenenbaum,
    "piantadosi-2016": piantadosi.read,
    "lewandowsky-2011": lewandowsky.read,
}
NAMES = tuple(_READERS)


def load(name: str, folder: str | PathLike[str] | None = None) -> Dataset:
    """Read a public data set from its authors' own files.

    Parameters
    ----------
    name : str
        One of `NAMES`. "osherson-1990" and "tenenbaum-1999" are built in.
    folder : path, optional
        A clone of the authors' repository, or any folder with their files somewhere under it. By default the study's
        folder under ``$BLICKET_DATA``. Failing that the files are downloaded from GitHub, at a fixed commit, and kept
        for the next time.

    Returns
    -------
    Dataset

    Warns
    -----
    UserWarning
        If the files hold another number of trials than the published ones.
    """
    if name not in _READERS:
        raise ValueError(f"There is no data set named {name!r}. Choose one of {listed(NAMES, len(NAMES))}.")
    return _READERS[name](folder)
