"""A second process that loads matplotlib while the fit runs, and draws each figure while the next is worked out."""

import gc
import os
import pickle
import pkgutil
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING

import psutil

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Painting = Callable[[], bytes]
"""Gives a figure's SVG, and waits for it if need be."""


class _Painter:
    def __init__(self) -> None:
        # -P and the path keep out a user's own folder named `experiments`. The process ends with its input.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"import {__name__} as painter; painter.serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
        )
        self.queue = ThreadPoolExecutor(1)
        self.paintings: list[Painting] = []

    def submit(self, plot: str, arguments: tuple[object, ...]) -> Painting:
        future = self.queue.submit(self._ask, pickle.dumps((plot, arguments)))
        # What fails there is drawn here, where its error or warning reaches the user.
        self.paintings.append(cache(lambda: future.result() or painted(_figure(plot, arguments))()))
        return self.paintings[-1]

    def _ask(self, request: bytes) -> bytes | None:
        assert self.process.stdin and self.process.stdout
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            self.process.stdin.write(request)
            self.process.stdin.flush()
            return pickle.load(self.process.stdout)
        return None

    def close(self) -> None:
        with suppress(OSError), self.process:
            self.process.kill()
            self.queue.shutdown(cancel_futures=True)


_painter: ContextVar[_Painter | None] = ContextVar("painter", default=None)


@contextmanager
def painter() -> Iterator[None]:
    """Within it, `paint` returns at once. A process that has matplotlib already, or one core, draws for itself."""
    if "matplotlib" in sys.modules or _n_cores() < 2:
        yield
        return
    token = _painter.set(started := _Painter())
    try:
        yield
        for painting in started.paintings:
            painting()
    finally:
        _painter.reset(token)
        started.close()


def paint(plot: str, *arguments: object) -> Painting:
    """Draw ``bayes.plots.PLOT(*arguments)``. It goes by name, so that this process need not load the figures."""
    if started := _painter.get():
        return started.submit(plot, arguments)
    return painted(_figure(plot, arguments))


def painted(figure: "Figure") -> Painting:
    """Draw it here and now."""
    from experiments.report.figures import to_svg

    svg = to_svg(figure)
    return lambda: svg


def _n_cores() -> int:
    return len(psutil.Process().cpu_affinity()) if psutil.LINUX or psutil.WINDOWS else os.cpu_count() or 1


def _figure(plot: str, arguments: tuple[object, ...]) -> "Figure":
    return pkgutil.resolve_name(f"bayes.plots.{plot}")(*arguments)


def serve() -> None:
    """The second process."""
    gc.set_threshold(100_000)
    replies, sys.stdout = sys.stdout.buffer, sys.stderr
    paint("parameters.histograms", {"x": [[0, 1]]})  # Loads all that a first figure needs.
    warnings.simplefilter("error", UserWarning)
    warnings.simplefilter("ignore", DeprecationWarning)
    while True:
        pickle.dump(painted(_figure(*pickle.load(sys.stdin.buffer)))(), replies)
        replies.flush()
