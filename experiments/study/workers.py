"""The executor that --jobs or --scheduler asks for."""

import multiprocessing
import warnings
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any

from experiments import interrupts, jax_setup


@contextmanager
def workers(jobs: int, scheduler: str | None) -> Iterator[Executor | None]:
    """A Dask executor, a pool of processes that end with this one, or None for a single job."""
    if jobs < 1:
        raise ValueError(f"--jobs is {jobs}. Give 1 or more.")
    if scheduler:
        try:
            from distributed import Client
        except ModuleNotFoundError:
            raise ModuleNotFoundError(
                '--scheduler needs Dask. In a clone of blicket, run: pip install ".[cluster]"'
            ) from None
        with Client(scheduler) as client:
            yield client.get_executor(pure=False)
    elif jobs > 1:
        others = set(multiprocessing.active_children())
        # A forked child would inherit JAX's locks without its threads.
        with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _start_worker) as pool:
            try:
                yield pool
            except BrokenExecutor:
                raise ChildProcessError(
                    "A worker process died, most often for lack of memory. Run again with fewer --jobs; "
                    "the finished parts are kept."
                ) from None
            except BaseException:
                # Leaving the pool would wait for the parts that are running.
                for worker in set(multiprocessing.active_children()) - others:
                    worker.terminate()
                raise
    else:
        yield None


def _start_worker() -> None:
    if parent := multiprocessing.parent_process():
        interrupts.end_with_parent(parent.join)
    jax_setup.share_gpu()
    show = warnings.showwarning

    def notice(message: Warning | str, *rest: Any) -> None:
        if not jax_setup.mend_cache(message):
            show(message, *rest)

    warnings.showwarning = notice  # type: ignore[assignment]
