"""Telling the user how a long job is going: by a bar in a terminal or a notebook, and by occasional lines in a log."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

# Where no bar can be shown, a line is printed after this many seconds, and then at doubling intervals up to the second.
FIRST_LINE, LONGEST_SILENCE = 20.0, 300.0


class Progress:
    """A job's present stage, and how much of it is done."""

    def __init__(self, bar: tqdm, shown: bool) -> None:
        self._bar, self._shown, self.stage, self.total, self.done = bar, shown, "", 0.0, 0.0

    def start(self, stage: str, total: float = 0, done: float = 0) -> None:
        """Begin a stage, whose length may be unknown."""
        self.stage, self.total, self.done = stage, total, done
        self._bar.set_description(stage, refresh=False)
        self._bar.reset(max(total - done, 1))

    def advance(self, steps: float = 1) -> None:
        steps = min(steps, self.total - self.done)
        self.done += steps
        self._bar.update(steps)

    def say(self, text: str) -> None:
        if self._shown:
            tqdm.write(text, file=sys.stderr)

    def __str__(self) -> str:
        return f"{self.stage}: {self.done:,.0f} of {self.total:,.0f} done" if self.total else self.stage


@contextmanager
def progress(shown: bool) -> Iterator[Progress]:
    """The lines come from a thread, since one step can take many minutes."""
    watched, layout = sys.stderr.isatty() or "ipykernel" in sys.modules, "{l_bar}{bar}| {elapsed}<{remaining}"
    finished, start = threading.Event(), time.monotonic()

    def log() -> None:
        silence = FIRST_LINE
        while shown and not watched and not finished.wait(silence):
            job.say(f"{job} after {(time.monotonic() - start) / 60:.1f} minutes.")
            silence = min(2 * silence, LONGEST_SILENCE)

    with tqdm(total=1, disable=not (shown and watched), leave=False, bar_format=layout) as bar:
        job = Progress(bar, shown)
        (thread := threading.Thread(target=log, daemon=True)).start()
        try:
            yield job
        finally:
            finished.set()
            thread.join()
