"""Ending the program and its workers at Ctrl-C or SIGTERM.

KeyboardInterrupt would wait for JAX, which may sample for minutes without returning to Python. So a thread watches for
the signal and exits. Nothing is lost by that, since every file is written under another name and then moved.
"""

import os
import signal
import socket
import threading
import time
from collections.abc import Callable

SIGNALS = (signal.SIGINT, signal.SIGTERM)
MESSAGE = "blicket: interrupted; earlier results are as they were."

tidy_ups: list[Callable[[], str]] = []
"""Called before the end. Each gives a sentence for the user, or nothing."""

_deciding = threading.RLock()
_ending = threading.Event()


def stop_at_signals() -> None:
    """Handle the signals for the rest of this process. Code that must save first sets its own handler meanwhile."""
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.detach())
    threading.Thread(target=_watch, args=(reader,), daemon=True).start()
    for number in SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # Ctrl-C is ignored in a script's background job.
            signal.signal(number, _stop)
    if hasattr(os, "register_at_fork"):  # PyMC forks its chains.
        os.register_at_fork(after_in_child=_follow_parent_of_fork)
    # multiprocessing's helper process removes a stopped pool's semaphores, and need not say so.
    os.environ["PYTHONWARNINGS"] = f"{os.environ.get('PYTHONWARNINGS', '')},ignore:resource_tracker".lstrip(",")


def finish() -> None:
    """Ignore the signals from now on, because the run is replacing the earlier results or saying why it failed."""
    with _deciding:
        _ending.set()


def end_with_parent(wait_for_its_end: Callable[[], object]) -> None:
    """End this worker when its parent has ended, and leave Ctrl-C to the parent."""
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=lambda: (wait_for_its_end(), os._exit(1)), daemon=True).start()


def _watch(reader: socket.socket) -> None:
    while True:
        (number,) = reader.recv(1)
        handler: object = signal.getsignal(number)
        if handler is _stop:
            _stop(number, None)


def _stop(number: int, _: object) -> None:
    with _deciding:
        if not _ending.is_set():
            _ending.set()
            try:
                os.write(2, f"\n{MESSAGE}{''.join(tidy_up() for tidy_up in tidy_ups)}\n".encode(errors="replace"))
            finally:
                os._exit(128 + number)


def _follow_parent_of_fork() -> None:
    def wait(parent: int = os.getppid()) -> None:
        while os.getppid() == parent:
            time.sleep(0.2)

    end_with_parent(wait)
