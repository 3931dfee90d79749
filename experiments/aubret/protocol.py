"""Train the paper's models and measure them on unseen objects."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import pandas as pd
import xarray as xr
from sklearn.preprocessing import normalize

import bayes
import sequences
from experiments.aubret.bridge import context_generalization
from perception import ssltt

CONTROLS = ("label", "temporal", "shuffled")


@dataclass(frozen=True)
class _Run:
    model: str  # the losses, or "shuffled"
    p_switch: float
    seed: int

    def checkpoint(self, folder: Path) -> Path:
        return folder / f"{self.model}-p{self.p_switch:.12g}-seed{self.seed}.safetensors"

    def settings(self, main: ssltt.Settings) -> ssltt.Settings:
        return replace(main, p_switch=self.p_switch, losses=main.losses if self.model == "shuffled" else self.model)

    def frames(self, frames: pd.DataFrame) -> pd.DataFrame:
        if self.model != "shuffled":
            return frames
        return frames.assign(
            context=frames["category"].map(sequences.shuffle_contexts(_contexts(frames), seed=self.seed))
        )


def run_protocol(
    train: pd.DataFrame,
    test: pd.DataFrame,
    settings: ssltt.Settings,
    folder: str | os.PathLike[str],
    *,
    sweep: Iterable[float] = (),
    controls: Iterable[str] = (),
    seeds: Iterable[int] = (0,),
    taxonomy: bayes.HypothesisSpace | None = None,
    device: str = "auto",
    workers: int = 0,
) -> xr.Dataset | None:
    """Train a model and its controls with each seed, and evaluate all of them.

    Parameters
    ----------
    train, test
        From `sequences.split_objects`.
    settings
        The main model.
    folder
        For the checkpoints, ``MODEL-pP-seedS.safetensors``. Runs that are there already are not trained again.
    sweep
        Further values of p_c for the main model.
    controls
        Any of "label" and "temporal" (one loss alone), and "shuffled" (categories dealt to contexts at random, in
        training and test alike).
    taxonomy
        With the categories among its leaves. If given, each run's category embeddings are clustered and joined to
        it, and `context_generalization` is measured.

    Returns
    -------
    xarray.Dataset
        By ``model`` ("both", or a control), ``p_switch`` and ``seed``, with NaN for runs and layers that do not
        exist: ``odd_one_out``, ``sparsity``, ``switch_rate``, ``loss``, ``generalization``, and for the first seed's
        main model ``tsne``. Under ``torchrun`` all processes train, the first evaluates, and the others get None.
    """
    folder, runs = Path(folder), _plan(settings, list(sweep), list(controls), list(seeds))
    _check_split(train, test)
    # Before any training, so that a taxonomy that lacks a category is refused at once.
    baseline = None if taxonomy is None else _taxonomy_alone(taxonomy, _contexts(test))

    def load(frames: pd.DataFrame, name: str) -> ssltt.Footage:
        cache = folder / f"features-{name}.safetensors"
        return ssltt.load_footage(frames, settings, cache=cache, device=device, workers=workers)

    footage, logs = load(train, "train"), {}
    for run in runs:
        own = replace(footage, frames=run.frames(footage.frames))
        logs[run] = ssltt.train(
            own, run.settings(settings), run.checkpoint(folder), seed=run.seed, device=device, workers=workers
        )
    if "TORCHELASTIC_RUN_ID" in os.environ and int(os.environ["RANK"]):
        return None

    footage, parts = load(test, "test"), []
    mapped = {runs[0], max((run for run in runs if run == replace(runs[0], p_switch=run.p_switch)), key=_p_switch)}
    for run in runs:
        layers = ssltt.embed(run.checkpoint(folder), footage, device=device, workers=workers)
        frames, top = run.frames(footage.frames), layers[top_layer(layers)]
        part = xr.Dataset(
            {
                "odd_one_out": ssltt.odd_one_out(layers, frames, seed=run.seed, device=device),
                "sparsity": ssltt.sparsity(layers),
                "loss": xr.DataArray(logs[run].rename_axis(columns="objective")),
                "switch_rate": logs[run].attrs["switch_rate"],
            }
        )
        if run in mapped:
            points = ssltt.tsne(top, seed=run.seed)
            part["tsne"] = xr.DataArray(points.to_numpy(), {"axis": ["x", "y"]}, ("point", "axis"))
            point_contexts = frames["context"].to_numpy(str)[points.index]
        if taxonomy is not None:
            centres = pd.DataFrame(normalize(top)).groupby(frames["category"].to_numpy()).mean()
            part["generalization"] = context_generalization(
                bayes.cluster_hypotheses(centres, taxonomy), _contexts(frames)
            )
        parts.append(part.expand_dims({name: [value] for name, value in asdict(run).items()}))
        del layers, top  # Gigabytes at the paper's size.

    results = xr.merge(parts, join="outer", compat="no_conflicts", combine_attrs="drop")
    order = {
        name: list(dict.fromkeys(label for part in parts for label in part[name].values)) for name in ("model", "layer")
    }
    results = results.reindex(order | {"seed": list(dict.fromkeys(run.seed for run in runs))})
    results = results.assign_coords(point_context=("point", point_contexts))
    if baseline is not None:
        results["generalization_taxonomy"] = baseline
    counts = {
        name: {column: int(frames[column].nunique()) for column in ("context", "category", "object")}
        | {"frame": len(frames)}
        for name, frames in (("train", train), ("test", test))
    }
    return results.assign_attrs(
        blicket_format="ssltt-results",
        format_version=1,
        settings=json.dumps(asdict(settings)),
        counts=json.dumps(counts),
    )


def top_layer(layers: Iterable[str]) -> str:
    """Name the layer that the paper's main results are for: SSLTT(2), or VLA(2) where there is no temporal head."""
    return "ssltt2" if "ssltt2" in list(layers) else "vla2"


def _plan(
    settings: ssltt.Settings, sweep: Sequence[float], controls: Sequence[str], seeds: Sequence[int]
) -> list[_Run]:
    if unknown := [control for control in controls if control not in CONTROLS]:
        raise ValueError(f"There is no control {unknown[0]!r}. Choose from {', '.join(CONTROLS)}.")
    if not seeds:
        raise ValueError("There is no seed to train with. Give at least one.")
    # Through Settings, which refuses what is no probability.
    conditions = [(settings.losses, replace(settings, p_switch=p).p_switch) for p in (settings.p_switch, *sweep)]
    conditions += [(control, settings.p_switch) for control in controls]
    return list(dict.fromkeys(_Run(model, p_switch, seed) for seed in seeds for model, p_switch in conditions))


def _check_split(train: pd.DataFrame, test: pd.DataFrame) -> None:
    if shared := set(train["object"]) & set(test["object"]):
        raise ValueError(f"The object {min(shared)!r} is both trained and tested on. Use sequences.split_objects.")
    if _contexts(train) != _contexts(test):
        raise ValueError("The training and test frames differ in categories or contexts. Use sequences.split_objects.")


def _taxonomy_alone(taxonomy: bayes.HypothesisSpace, contexts: dict[str, str]) -> float:
    if broad := [category for category in contexts if len(taxonomy.leaves_of(category)) > 1]:
        raise ValueError(f"The category {broad[0]!r} is no leaf of the taxonomy. Give one whose leaves they all are.")
    return context_generalization(taxonomy, contexts)


def _contexts(frames: pd.DataFrame) -> dict[str, str]:
    return frames.groupby("category")["context"].first().to_dict()


def _p_switch(run: _Run) -> float:
    return run.p_switch
