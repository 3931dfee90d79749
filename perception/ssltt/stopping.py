"""Defer Ctrl-C and SIGTERM until a checkpoint is saved."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Yield the list of signals received. The first takes its usual effect after the block, and a second at once."""
    received: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    usual = {number: found for number in numbers if (found := signal.getsignal(number)) not in (None, signal.SIG_IGN)}

    def pass_on() -> None:
        while usual:
            signal.signal(*usual.popitem())
        if received:
            signal.raise_signal(received.pop(0))

    def note(number: int, _: object) -> None:
        if received:
            pass_on()
        else:
            received.append(number)

    for number in usual:
        signal.signal(number, note)
    try:
        yield received
    finally:
        pass_on()
