"""Where a study's own files come from: a local folder, or its repository at a fixed commit."""

import os
import warnings
from dataclasses import dataclass
from importlib import resources
from os import PathLike
from pathlib import Path, PurePosixPath

import pooch

HOST = "https://raw.githubusercontent.com"


@dataclass(frozen=True)
class Source:
    """A repository on GitHub. ``data/NAME.txt`` lists its files' paths, each with its hash if that is known."""

    name: str
    repository: str
    commit: str
    n_trials: int

    def files(self, suffix: str, folder: str | PathLike[str] | None) -> dict[str, Path]:
        """Return the study's files with this suffix, from their paths in the repository to their paths here."""
        store = pooch.create(
            path=pooch.os_cache("blicket"),
            env="BLICKET_CACHE",
            base_url=f"{HOST}/{self.repository}/{self.commit}/",
        )
        store.path = store.abspath / self.name
        lines = (resources.files(__package__) / "data" / f"{self.name}.txt").read_text(encoding="utf-8").splitlines()
        store.registry = {path: digest or None for path, _, digest in (line.partition(" ") for line in lines)}
        wanted = [path for path in store.registry if path.endswith(suffix)]
        if (local := self._local(folder)) is None:
            return {path: self._download(store, path) for path in wanted}
        return {path: self._find(local, path) for path in wanted}

    def converted(self, folder: str | PathLike[str] | None, path: str) -> Path | None:
        """A local copy that is in blicket's own format already, if the folder has one."""
        local = self._local(folder)
        candidates = (local / self.name / path, local / path) if local else ()
        return next(filter(Path.is_file, candidates), None)

    def check_complete(self, n_trials: int) -> None:
        """Warn of a copy that was cut short or added to: local files are not held to the hashes."""
        if n_trials != self.n_trials:
            warnings.warn(
                f"These files hold {n_trials:,} trials, and the published {self.name} has {self.n_trials:,}. "
                f"Unless you changed them on purpose, take a new copy from {self._where}.",
                stacklevel=4,
            )

    def _local(self, folder: str | PathLike[str] | None) -> Path | None:
        """The folder that was given, or else the study's own under $BLICKET_DATA."""
        if folder is not None:
            return Path(folder).expanduser()
        root = os.environ.get("BLICKET_DATA")
        return own if root and (own := Path(root, self.name).expanduser()).is_dir() else None

    @property
    def _where(self) -> str:
        return f"github.com/{self.repository} at commit {self.commit}"

    def _download(self, store: pooch.Pooch, path: str) -> Path:
        try:
            return Path(store.fetch(path))
        except OSError as error:
            raise OSError(
                f"Could not download {path} ({error}). Try again, or clone {self._where} and give that folder."
            ) from error

    def _find(self, folder: Path, path: str) -> Path:
        if not folder.is_dir():
            raise FileNotFoundError(f"There is no folder {folder}. Give one with the files of {self._where}.")
        if (folder / path).is_file():
            return folder / path
        name = PurePosixPath(path).name
        found = sorted(folder.rglob(name))
        if not found:
            raise FileNotFoundError(
                f"There is no {name} under {folder}. It is {path} in {self._where}. "
                "Put it there, or give no folder to download it."
            )
        if len(found) > 1:
            raise ValueError(f"Both {found[0]} and {found[1]} could be {path}. Give a folder that holds only one.")
        return found[0]
