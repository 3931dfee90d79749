"""Clocks and memory gauges."""

import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, wait
from typing import Any, TypeVar

import numpy as np
import psutil

T = TypeVar("T")


def timed(function: Callable[..., T], *arguments: Any, **options: Any) -> tuple[T, float]:
    start = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - start


def typical(function: Callable[..., object], *arguments: Any) -> float:
    """The median time of at least seven calls, and of as many as fit in two seconds."""
    seconds: list[float] = []
    while len(seconds) < 7 or sum(seconds) < 2:
        seconds.append(timed(function, *arguments)[1])
    return float(np.median(seconds))


def _with_peak(function: Callable[..., dict[str, Any]], *arguments: Any) -> dict[str, Any]:
    """Run a function while polling its memory. The system's own peak will not do, since it includes the parent's."""
    with ThreadPoolExecutor(1) as pool:
        future, peak, process = pool.submit(function, *arguments), 0, psutil.Process()
        while not wait([future], timeout=0.02).done:
            peak = max(peak, process.memory_info().rss)
    return future.result() | {"peak_gb": peak / 1e9}


def _use_caches_in(folder: str) -> None:
    os.environ.update(JAX_COMPILATION_CACHE_DIR=folder, NUMBA_CACHE_DIR=folder)
    os.environ["PYTENSOR_FLAGS"] = f"{os.environ.get('PYTENSOR_FLAGS', '')},base_compiledir={folder}".lstrip(",")


def apart(function: Callable[..., dict[str, Any]], *arguments: Any) -> dict[str, Any]:
    """Run in a new process with empty caches, and add its peak memory, sampled every 20 ms, and its whole time."""
    spawn = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, spawn, _use_caches_in, (folder,)) as pool:
        result, seconds = timed(lambda: pool.submit(_with_peak, function, *arguments).result())
    return result | {"process_s": seconds}
