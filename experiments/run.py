"""The command line: ``python -m experiments.run [COMMAND]``, also installed as ``blicket``."""

import argparse
import errno
import importlib
import io
import os
import pkgutil
import shlex
import signal
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn, TextIO

from experiments import commands, inputs, interrupts, jax_setup
from experiments.output import Output
from experiments.report import Report
from experiments.report.file_names import written_by

__all__ = ["main"]

MAIN_JOB = "main-job"
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def _seed(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**32:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 to {2**32 - 1}")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="blicket",
        description="Bayesian models of how people generalize new words. With no command, runs the main job.",
    )
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND")
    for found in pkgutil.iter_modules(commands.__path__):
        module = importlib.import_module(f"{commands.__name__}.{found.name}")
        name, description = found.name.replace("_", "-"), module.__doc__ or ""
        command = subparsers.add_parser(name, help=description.partition("\n")[0], description=description)
        module.add_arguments(command)
        out = Path("results", name)
        command.add_argument("--out", type=Path, default=out, metavar="DIR", help=f"output folder (default: {out})")
        command.add_argument("--seed", type=_seed, default=0, help="random seed (default: 0)")
        command.add_argument("--traceback", action="store_true", help="show where in the code an error arose")
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command within this process, whose settings stay as they are.

    Parameters
    ----------
    argv
        What would follow ``blicket``. By default, the process's own arguments.

    Returns
    -------
    int
        The exit status: 0, 2 for bad input or a file that cannot be written, or 130 after Ctrl-C.

    Examples
    --------
    >>> from experiments.run import main
    >>> main(["fit", "no-such-file.csv", "--taxonomy", "imagenet"])
    2
    """
    typed = list(sys.argv[1:] if argv is None else argv)
    named = typed and (not typed[0].startswith("-") or typed[0] in ("-h", "--help"))
    args = _parser().parse_args(typed if named else [MAIN_JOB, *typed])
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A label that the terminal cannot show must not cost a fit.
    inputs.expand_patterns(args)
    args.out, given = args.out.expanduser(), inputs.files_named(args)
    args.output = output = Output(args.out, given)
    interrupts.tidy_ups.append(output.release)
    try:
        # `--wording DIR/wording.toml` and its like name a file that the command would only copy onto itself.
        output.claim(written_by(args.command), [path for path, option in given.items() if path.stem == option])
        report, noticed = _run(args)
        _show(sys.stdout, report.printed(already_said=noticed))
        for message in noticed:
            report.warn(message)
        output.write(report, shlex.join(["blicket", *typed]), args.seed)
    except (ValueError, OSError, ModuleNotFoundError, MemoryError) as error:
        interrupts.finish()
        if args.traceback:
            raise
        _show(sys.stderr, f"blicket: error: {_explained(error)}{output.release()}")
        return 2
    except KeyboardInterrupt:
        interrupts.finish()
        _show(sys.stderr, interrupts.MESSAGE + output.release())
        return 130
    finally:
        interrupts.finish()
        interrupts.tidy_ups.remove(output.release)
        output.release()
    _show(sys.stdout, f"\nReport: {args.out / 'report.html'}")
    return 0


def program() -> NoReturn:
    """Run `main` as the whole of a process, with the signal handlers and the settings of JAX that suit it."""
    interrupts.stop_at_signals()
    jax_setup.share_gpu()
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # Arrow's pool takes a gigabyte of `ulimit -v`.
    if sys.argv[1:2] != ["speed"]:  # The benchmark times the compiler too.
        jax_setup.use_cache()
    try:
        sys.exit(main())
    finally:
        for number in interrupts.SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        _show(sys.stdout, "", end="")


def _run(args: argparse.Namespace) -> tuple[Report, list[str]]:
    """The command's report, and its warnings, each of which is printed once as it arises."""
    noticed: list[str] = []

    def notice(message: Warning | str, *_: object) -> None:
        if not jax_setup.mend_cache(message) and str(message) not in noticed:
            noticed.append(str(message))
            _show(sys.stderr, f"warning: {message}")

    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.simplefilter("ignore", DeprecationWarning)  # Some libraries' notices to one another are of both kinds.
        warnings.showwarning = notice  # type: ignore[assignment]
        report = args.run(args)
    return report, noticed


def _explained(error: Exception) -> str:
    if isinstance(error, OSError) and error.errno in NO_ROOM and error.filename:
        return f"{error.filename} could not be written: {error.strerror}. Make room there, and run again."
    return str(error) or ("Out of memory." if isinstance(error, MemoryError) else repr(error))


def _show(stream: TextIO, text: object, end: str = "\n") -> None:
    """Print, and carry on if the stream is a pipe that its reader has closed, as `head` does."""
    try:
        print(text, file=stream, end=end, flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


if __name__ == "__main__":
    program()
