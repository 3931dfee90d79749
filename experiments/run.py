"""The command line: ``python -m experiments.run [COMMAND]``, also installed as ``blicket``."""

import argparse
import importlib
import io
import os
import pkgutil
import shlex
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

from experiments import commands

__all__ = ["main"]

MAIN_JOB = "main-job"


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
    """Run a command and return its exit status: 0, or 2 for bad input."""
    typed = list(sys.argv[1:] if argv is None else argv)
    named = typed and (not typed[0].startswith("-") or typed[0] in ("-h", "--help"))
    args = _parser().parse_args(typed if named else [MAIN_JOB, *typed])
    noticed: list[str] = []
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A label that the terminal cannot show must not cost a fit.

    def notice(message: Warning | str, *_: object) -> None:
        if str(message) not in noticed:
            noticed.append(str(message))
            print(f"warning: {message}", file=sys.stderr)

    try:
        _check_folder(args.out)
        with warnings.catch_warnings():
            warnings.simplefilter("always", UserWarning)
            warnings.showwarning = notice  # type: ignore[assignment]
            report = args.run(args)
        _show(report)
        for message in noticed:
            report.warn(message)
        report.write(args.out, command=shlex.join(["blicket", *typed]), seed=args.seed)
    except (ValueError, OSError, ModuleNotFoundError, MemoryError) as error:
        if args.traceback:
            raise
        print(f"blicket: error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("blicket: interrupted; earlier results are as they were.", file=sys.stderr)
        return 130
    _show(f"\nReport: {args.out / 'report.html'}")
    return 0


def _show(text: object) -> None:
    """Print. A reader that has had enough, as `head` soon has, must not cost the files."""
    try:
        print(text, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _check_folder(out: Path) -> None:
    """Refuse an unusable --out before the work rather than after it."""
    nearest = next(path for path in (out.absolute(), *out.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise NotADirectoryError(f"--out {out}: {nearest} is a file. Name a folder.")


if __name__ == "__main__":
    sys.exit(main())
