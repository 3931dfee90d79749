"""Ctrl-C and SIGTERM end the program and its workers at once, whatever they are doing.

KeyboardInterrupt cannot do that. It waits for compiled code to return, is dropped when it arises in a finaliser or a
garbage collector's callback, and crashes an extension that is half imported. So a thread watches for the signal.
"""

import os
import signal
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

SIGNALS = (signal.SIGINT, signal.SIGTERM)
MESSAGE = "blicket: interrupted; earlier results are as they were."

tidy_ups: list[Callable[[], str]] = []
"""Called before the end. Each gives a sentence for the user, or nothing."""

_deciding = threading.Lock()
_finishing = threading.Event()


def stop_at_signals() -> None:
    """For the rest of this process. Code that must save first sets its own handler, and raises the signal after."""
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.fileno(), warn_on_full_buffer=False)
    for number in SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # As Ctrl-C is in a script's background job.
            signal.signal(number, _leave_to_the_thread)
    threading.Thread(target=_watch, args=(reader, writer), daemon=True).start()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_in_a_fork)
    # multiprocessing's helper process removes a stopped pool's semaphores, and need not say so.
    os.environ["PYTHONWARNINGS"] = f"{os.environ.get('PYTHONWARNINGS', '')},ignore:resource_tracker".lstrip(",")


def finish() -> None:
    """The run now replaces the earlier results, or says why it failed, so it is too late to stop it."""
    with _deciding:
        _finishing.set()


def end_with_parent(wait_for_its_end: Callable[[], object]) -> None:
    """In a worker. A terminal sends it Ctrl-C too, which is for the parent to act on."""

    def follow() -> None:
        wait_for_its_end()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow, daemon=True).start()


def _leave_to_the_thread(*_: object) -> None:
    """Python has already written the signal's number to the socket. Start nothing new while the thread tidies up."""
    if not _finishing.is_set():
        time.sleep(2)


def _watch(reader: socket.socket, writer: socket.socket) -> None:
    with reader, writer:
        while True:
            (number,) = reader.recv(1)
            with _deciding:
                if signal.getsignal(number) is _leave_to_the_thread and not _finishing.is_set():
                    _stop(number)


def _stop(number: int) -> None:
    try:
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                child.terminate()
        said = "".join(tidy_up() for tidy_up in tidy_ups)
        os.write(2, f"\n{MESSAGE}{said}\n".encode(errors="replace"))
    finally:
        os._exit(128 + number)


def _in_a_fork() -> None:
    """PyMC forks its chains, whose signals would otherwise reach the parent's socket."""
    parent = os.getppid()

    def wait() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)

    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    end_with_parent(wait)
