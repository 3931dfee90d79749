"""The executor that --jobs or --scheduler asks for."""

import multiprocessing
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from contextlib import contextmanager


@contextmanager
def workers(jobs: int, scheduler: str | None) -> Iterator[Executor | None]:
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
        # A forked child would inherit JAX's locks without its threads.
        with ProcessPoolExecutor(jobs, mp_context=multiprocessing.get_context("spawn")) as pool:
            try:
                yield pool
            except BrokenExecutor:
                raise ChildProcessError(
                    "A worker process died, most often for lack of memory. Run again with fewer --jobs; "
                    "the finished parts are kept."
                ) from None
    else:
        yield None
