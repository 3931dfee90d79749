"""The training loop."""

import os
import time
import warnings
from collections.abc import Iterator
from dataclasses import asdict
from itertools import count, islice, tee
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil
import torch
from torch import Tensor
from tqdm.auto import tqdm

from perception.devices import memory_advice
from perception.ssltt.checkpoint import Checkpoint
from perception.ssltt.distributed import launch, synchronise_batch_norm
from perception.ssltt.footage import Footage, crop, draw_crops, fingerprint, read_batches, ready_footage, to_inputs
from perception.ssltt.network import Network
from perception.ssltt.settings import Settings
from perception.ssltt.stopping import deferred_signals
from sequences import Stream, build_stream
from sequences.clips import require_columns

# Independent random streams, each a function of the seed and of an epoch or a step.
_STREAM, _PAIRS, _STEP = range(3)
# Reading a loss makes a GPU wait, so it is done only every so many steps.
_LOOK_EVERY = 25
_SHRINK = "Lower batch_size or image_size, or share the batch among GPUs with torchrun."


def train(
    frames: Footage | pd.DataFrame,
    settings: Settings,
    checkpoint: str | os.PathLike[str],
    *,
    seed: int = 0,
    device: str = "auto",
    workers: int = 0,
    save_every: float = 120.0,
    progress: bool = True,
) -> pd.DataFrame:
    """Train on a simulated stream of experience, or go on with a run that was stopped.

    Under ``torchrun``, every process calls this with the same arguments, and they share each batch.

    Parameters
    ----------
    frames
        The training frames with their contexts: a table from `sequences`, or the result of `load_footage`.
    settings
        How to train.
    checkpoint
        A ``.safetensors`` file. If it exists, the run goes on from it, to the result that an unbroken run would
        have had. Only the length of training may differ from that run's.
    device
        "auto", "cpu", "cuda" or "cuda:N".
    workers
        Processes that decode images, where those do not fit in memory. The result does not depend on them.
    save_every
        Seconds between checkpoints. Ctrl-C and SIGTERM save one too, after the current step; a second does not wait.

    Returns
    -------
    pandas.DataFrame
        The losses, ``temporal`` and ``label``, by ``step``. ``attrs["switch_rate"]`` is the realised p_c.
    """
    if Path(checkpoint).suffix != ".safetensors":
        raise ValueError(f"The checkpoint is named {str(checkpoint)!r}. Give a name that ends in .safetensors.")
    footage = ready_footage(frames, settings, device, workers, progress)
    schedule = Schedule(footage.frames, settings, seed)
    saved = Checkpoint.read(checkpoint) if Path(checkpoint).expanduser().exists() else None
    if saved is not None:
        _check_same_run(saved, schedule, checkpoint)
    if saved is None or len(saved.log) < schedule.n_steps:
        # The batch is never shrunk unasked, since its size changes what a contrastive loss learns.
        with memory_advice(f"a batch of {settings.batch_size} pairs", _SHRINK):
            saved = Trainer(schedule, device, saved).run(footage, checkpoint, workers, save_every, progress)
    log = saved.log
    log.attrs["switch_rate"] = schedule.switch_rate()
    return log


class Schedule:
    """Which frames each step sees: a function of the frames, the settings and the seed alone."""

    def __init__(self, frames: pd.DataFrame, settings: Settings, seed: int) -> None:
        require_columns(frames, "category", "object", "frame", "context")
        if seed < 0:
            raise ValueError(f"The seed is {seed}. Give a whole number of at least 0.")
        self.settings, self.seed = settings, int(seed)
        self.labels, categories = pd.factorize(frames["category"].astype(str), sort=True)
        self.categories = list(categories)
        self.fingerprint = fingerprint(frames, ["category", "object", "frame", "context"])
        self.frames = frames[["object", "frame", "context"]].astype({"object": "category", "context": "category"})
        self.first_stream = self._build(0)
        self.n_steps = settings.steps or settings.epochs * self._steps_in(self.first_stream)

    def rng(self, source: int, number: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, source, number])

    def streams(self) -> Iterator[Stream]:
        for epoch in count():
            yield self._build(epoch) if epoch and self.settings.fresh_streams else self.first_stream

    def batches(self) -> Iterator[np.ndarray]:
        """Yield each step's rows, shape (pair, 2). An epoch leaves out the pairs that do not fill a batch."""
        for epoch, stream in enumerate(self.streams()):
            rng = self.rng(_PAIRS, epoch)
            pairs = rng.permutation(stream.pairs(self.settings.window, zero_offset=self.settings.zero_offset, seed=rng))
            n_steps = self._steps_in(stream)
            # A stream shorter than one batch is gone through more than once.
            yield from np.resize(pairs, (n_steps, self.settings.batch_size, 2))

    def switch_rate(self) -> float:
        """Return the realised p_c of all the streams that the run draws on."""
        switches = changes = steps = 0
        for stream in self.streams():
            switches, changes = switches + int(stream.switches.sum()), changes + len(stream.switches)
            if (steps := steps + self._steps_in(stream)) >= self.n_steps:
                break
        return switches / changes if changes else np.nan

    def _steps_in(self, stream: Stream) -> int:
        return max(1, len(stream) // self.settings.batch_size)

    def _build(self, epoch: int) -> Stream:
        return build_stream(
            self.frames,
            self.settings.p_switch,
            mean_clip=self.settings.mean_clip,
            shifted_clips=self.settings.shifted_clips,
            coverage=self.settings.coverage,
            seed=self.rng(_STREAM, epoch),
        )


class Trainer:
    """A network and its optimizer on this process's device."""

    def __init__(self, schedule: Schedule, device: str, saved: Checkpoint | None = None) -> None:
        self.schedule, settings = schedule, schedule.settings
        self.fabric = fabric = launch(device, settings.precision)
        if settings.batch_size % fabric.world_size:
            raise ValueError(
                f"A batch of {settings.batch_size} cannot be shared evenly among {fabric.world_size} processes. "
                f"Set batch_size to a multiple of {fabric.world_size}."
            )
        if (length := len(schedule.first_stream)) < settings.batch_size:
            warnings.warn(
                f"The stream has only {length} frames, so batches of {settings.batch_size} repeat some. "
                "Lower batch_size, or add objects.",
                stacklevel=3,
            )
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(schedule.seed)
            self.network = Network(settings, len(schedule.categories), fetch_weights=saved is None)
        if saved is not None:
            self.network.load_state_dict(saved.network)
        if fabric.device.type == "cpu":
            _check_room(self.network, settings.batch_size // fabric.world_size)
        if fabric.world_size > 1:
            synchronise_batch_norm(self.network, fabric.device)
        self.module = fabric.setup_module(self.network)
        self.adamw = torch.optim.AdamW(
            [parameter for parameter in self.network.parameters() if parameter.requires_grad],
            lr=settings.learning_rate,
            weight_decay=settings.weight_decay,
            fused=True,
        )
        self.losses: dict[str, Tensor] = {}
        self.done, self.within_step = 0, False
        if saved is not None:
            self._restore(saved)
        self.optimizer: Any = fabric.setup_optimizers(self.adamw)

    def steps(self, footage: Footage, workers: int = 0) -> Iterator[None]:
        """Take the remaining steps, and yield after each."""
        schedule, fabric = self.schedule, self.fabric
        n_views = schedule.settings.n_views
        own = np.arange(schedule.settings.batch_size).reshape(fabric.world_size, -1)[fabric.global_rank]
        batches = islice(schedule.batches(), self.done, schedule.n_steps)
        to_read, to_label = tee(pairs[own, :n_views].T.ravel() for pairs in batches)
        gpus = [fabric.device] if fabric.device.type == "cuda" else []
        for rows, batch in zip(to_label, read_batches(footage, to_read, workers), strict=True):
            rng = schedule.rng(_STEP, self.done)
            inputs = to_inputs(batch, fabric.device)
            if schedule.settings.min_crop < 1:
                # Drawn for the whole batch, so that a frame's crop does not depend on the number of processes.
                windows = draw_crops(2 * schedule.settings.batch_size, schedule.settings.min_crop, rng)
                inputs = crop(inputs, windows.reshape(2, -1, 4)[:n_views, own].reshape(-1, 4))
            # For encoders with dropout.
            with torch.random.fork_rng(devices=gpus):
                generator = torch.cuda.default_generators[fabric.device.index] if gpus else torch.default_generator
                generator.manual_seed(int(rng.integers(2**62)) + fabric.global_rank)
                self._step(inputs, torch.as_tensor(schedule.labels[rows[: len(own)]], device=fabric.device))
            yield

    def run(
        self, footage: Footage, path: str | os.PathLike[str], workers: int, save_every: float, progress: bool
    ) -> Checkpoint:
        """Take the remaining steps, with a progress bar and checkpoints, and return the last of those."""
        writes, total = self.fabric.is_global_zero, self.schedule.n_steps
        last_saved = time.monotonic()
        hidden = None if progress and writes else True
        bar = tqdm(total=total, initial=self.done, desc=Path(path).stem, unit="step", disable=hidden)
        with deferred_signals() as signals, bar:
            try:
                for _ in self.steps(footage, workers):
                    last = self._any_process(bool(signals)) or self.done == total
                    due = writes and (last or time.monotonic() - last_saved >= save_every)
                    if due or last or self.done % _LOOK_EVERY == 0:
                        bar.set_postfix(self.latest_losses(), refresh=False)
                    if due:
                        self.checkpoint().write(path)
                        last_saved = time.monotonic()
                    bar.update()
                    if last:
                        break
            except RuntimeError:
                # The same signal may have ended the processes that decode the next batch.
                if signals and writes and self.done and not self.within_step:
                    self.latest_losses()
                    self.checkpoint().write(path)
                raise
            self.fabric.barrier()
        if self.done < total:
            raise KeyboardInterrupt  # Another process was stopped, or the signal's handler has returned.
        return self.checkpoint()

    def checkpoint(self) -> Checkpoint:
        moments = self.adamw.state_dict()["state"]
        return Checkpoint(
            settings=self.schedule.settings,
            seed=self.schedule.seed,
            categories=self.schedule.categories,
            frames=self.schedule.fingerprint,
            scaler=self.fabric.strategy.precision.state_dict(),
            network=self.network.state_dict(),
            optimizer={f"{number}.{name}": value for number in moments for name, value in moments[number].items()},
            losses={name: values[: self.done].cpu() for name, values in self.losses.items()},
        )

    def _any_process(self, holds: bool) -> bool:
        if self.fabric.world_size == 1:
            return holds
        return bool(self.fabric.strategy.all_reduce(torch.tensor(float(holds), device=self.fabric.device)))

    def _step(self, inputs: Tensor, categories: Tensor) -> None:
        self.within_step = True
        losses = self.module(inputs, categories, self.fabric.world_size > 1)
        self.optimizer.zero_grad()
        self.fabric.backward(torch.stack(list(losses.values())).sum())
        self.optimizer.step()
        for name, loss in losses.items():
            self._log(name)[self.done] = self.fabric.strategy.all_reduce(loss.detach().clone(), reduce_op="mean")
        self.done, self.within_step = self.done + 1, False

    def _log(self, name: str) -> Tensor:
        if name not in self.losses:
            self.losses[name] = torch.zeros(self.schedule.n_steps, device=self.fabric.device)
        return self.losses[name]

    def latest_losses(self) -> dict[str, float]:
        latest = {name: float(values[self.done - 1]) for name, values in self.losses.items()}
        if not np.isfinite(list(latest.values())).all():
            raise ValueError(f"The loss is not finite at step {self.done}. Lower learning_rate, or raise precision.")
        return latest

    def _restore(self, saved: Checkpoint) -> None:
        moments: dict[int, dict[str, Tensor]] = {}
        for key, value in saved.optimizer.items():
            number, name = key.split(".")
            moments.setdefault(int(number), {})[name] = value.clone()
        self.adamw.load_state_dict(self.adamw.state_dict() | {"state": moments})
        if saved.scaler:
            self.fabric.strategy.precision.load_state_dict(saved.scaler)
        self.done = len(saved.log)
        for name, values in saved.losses.items():
            self._log(name)[: self.done] = values


def _check_room(network: Network, n_pairs: int) -> None:
    """Refuse a batch that would have the system kill the process."""
    settings = network.settings
    needed = n_pairs * settings.n_views * network.backbone.bytes_per_image(settings.image_size)
    if needed > (free := psutil.virtual_memory().available):
        raise MemoryError(
            f"A batch of {n_pairs} pairs needs {needed / 1e9:,.0f} GB, and {free / 1e9:,.0f} GB is free. {_SHRINK}"
        )


def _check_same_run(saved: Checkpoint, schedule: Schedule, path: str | os.PathLike[str]) -> None:
    then, now = asdict(saved.settings) | {"seed": saved.seed}, asdict(schedule.settings) | {"seed": schedule.seed}
    changes = [
        f"{name}={then[name]!r}, not {now[name]!r}"
        for name in now
        if name not in ("epochs", "steps") and then[name] != now[name]
    ]
    if saved.frames != schedule.fingerprint:
        changes.append("other frames or contexts")
    if len(saved.log) > schedule.n_steps:
        changes.append(f"{len(saved.log)} steps, more than the {schedule.n_steps} asked for")
    if changes:
        raise ValueError(f"{path} holds a run with {'; '.join(changes)}. Write to another place, or remove that file.")
