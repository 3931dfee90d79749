"""Long jobs as independent parts, which run on any executor and are kept on disk so that a stopped job resumes."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, as_completed
from contextlib import contextmanager, suppress
from dataclasses import fields
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from bayes.core.specification import Model
from bayes.inference.progress import Progress, progress
from bayes.inference.samplers.settings import Settings
from bayes.netcdf import check_format, is_sealed, read_whole, write_whole
from bayes.storage.fits import model_groups
from bayes.trials.trials import Trials

FORMAT = {"blicket_format": "part", "format_version": 1}
SAMPLER = tuple(field.name for field in fields(Settings) if field.name not in ("seed", "progress"))


class Part(NamedTuple):
    """``function(*arguments)`` gives a dataset. ``identity`` holds all that the result depends on."""

    function: Callable[..., xr.Dataset]
    arguments: tuple[Any, ...]
    identity: tuple[Any, ...]


def fingerprint(model: Model, trials: Trials) -> str:
    """A hash of the model, the trials and blicket's version, by which a stored part is known to be for them."""
    digest = hashlib.sha256(metadata.version("blicket").encode())
    for group in model_groups(model.spec, trials).values():
        if model.spec.learner.holds_code or "unsaved" in group.attrs.get("arguments", ""):
            digest.update(np.random.default_rng().bytes(16))  # Code that cannot be compared never matches.
        digest.update(json.dumps(group.attrs).encode())
        for variable in group.variables.values():
            values = variable.to_numpy()
            digest.update(json.dumps(variable.attrs).encode())
            digest.update(json.dumps(values.tolist()).encode() if values.dtype.kind in "OUT" else values.tobytes())
    return digest.hexdigest()


def part_settings(options: Mapping[str, Any] | None, seed: int, *place: int) -> Settings:
    """A part's sampler settings. Its seed depends on its place in the job, never on where or when it runs."""
    options = {name: value for name, value in (options or {}).items() if name != "progress"}  # `run` reads that.
    if unknown := [name for name in options if name not in SAMPLER]:
        raise ValueError(f"{unknown[0]!r} is not a setting of the sampler here. Use {', '.join(SAMPLER)} or progress.")
    return Settings(int(np.random.SeedSequence([seed, *place]).generate_state(1)[0]), **options)


@contextmanager
def stage(description: str, sampler: Mapping[str, Any] | None, total: int = 0, done: int = 0) -> Iterator[Progress]:
    """Show what is being done, unless ``sampler`` has ``progress=False``."""
    with progress((sampler or {}).get("progress", True)) as job:
        job.start(description, total, done)
        yield job


def run(
    parts: Sequence[Part],
    executor: Executor | None,
    store: str | Path | None,
    description: str,
    sampler: Mapping[str, Any] | None = None,
) -> list[xr.Dataset]:
    """The parts' results in order. Those already in the folder ``store`` are read, and new ones are added to it.

    A damaged part is computed again.
    """
    names = [hashlib.sha256(repr((part.function.__name__, part.identity)).encode()).hexdigest()[:24] for part in parts]
    paths = [] if store is None else [Path(store, f"{name}.nc") for name in names]
    results = {}
    for at, path in enumerate(paths):
        with suppress(ValueError):  # The file is damaged.
            if path.exists() and is_sealed(path):
                results[at] = _read(path)
    waiting = [at for at in range(len(parts)) if at not in results]

    with stage(description, sampler, len(parts), len(results)) as job:

        def keep(at: int, result: xr.Dataset) -> None:
            if "importance_failed" in result.attrs and not any(
                "importance_failed" in x.attrs for x in results.values()
            ):
                job.say(
                    "Importance sampling failed its checks in a fit, so NUTS took over. It may do so in others too."
                )
            results[at] = result
            if paths:
                write_whole(result.assign_attrs(FORMAT), paths[at])
            job.advance()

        if executor is None:
            for at in waiting:
                keep(at, parts[at].function(*parts[at].arguments))
        else:
            futures = {executor.submit(parts[at].function, *parts[at].arguments): at for at in waiting}
            try:
                for future in as_completed(futures):
                    keep(futures[future], future.result())
            finally:
                for future in futures:
                    future.cancel()
    return [results[at] for at in range(len(parts))]


def sampler_notes(info: Mapping[str, Any]) -> dict[str, Any]:
    """The attrs by which a part's result tells `run` that its fit changed sampler."""
    return {name: info[name] for name in ("importance_failed",) if name in info}


def _read(path: Path) -> xr.Dataset:
    result = read_whole(path, "part").to_dataset()
    check_format(result.attrs, path, "part", newest=1)
    return result
