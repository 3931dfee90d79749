"""Serve the folder `online` beside this file, and keep the answers that its page posts in `answers`.

It needs only Python, 3.9 or later. It speaks plain HTTP: on the internet, put it behind a web server that adds HTTPS.
"""

from __future__ import annotations

import argparse
import contextlib
import csv
import io
import logging
import os
import re
import threading
from collections.abc import Iterator
from functools import partial
from http import HTTPStatus
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

MAX_BYTES = 2_000_000
COLUMNS = {"participant", "trial", "examples", "queries", "selected", "blicket_key"}
# These counts describe a run so far. They stand on every row, and rise as the run goes on.
COUNTS = ("checks_passed", "checks_failed", "finished")

Rows = list[dict[str, str]]

_WRITING = threading.Lock()
_LOG = logging.getLogger(__name__)


class Handler(SimpleHTTPRequestHandler):
    """GET gives the page and its photos, and nothing else. POST takes ``?file=NAME``, with that file as its body.

    The reply to a POST is the receipt ``saved NAME BYTES``, and it is sent only once the answers are on the disk.
    """

    timeout = 60

    def __init__(self, *args: Any, online: Path, answers: Path) -> None:
        self.answers = answers
        super().__init__(*args, directory=str(online))

    def do_POST(self) -> None:
        name = parse_qs(urlsplit(self.path).query).get("file", [""])[0]
        length = self.headers.get("Content-Length", "")
        if not re.fullmatch(r"[0-9]{1,9}", length) or int(length) > MAX_BYTES:
            return self.send_error(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"State a length of at most {MAX_BYTES} bytes")
        body = self.rfile.read(int(length))
        if not re.fullmatch(r"answers-[A-Za-z0-9_-]{1,100}\.csv", name):
            return self.send_error(HTTPStatus.BAD_REQUEST, "Name the file, as in ?file=answers-ID.csv")
        if len(body) < int(length) or (rows := rows_of(body)) is None:
            return self.send_error(HTTPStatus.BAD_REQUEST, "The body is not a whole table of answers")
        try:
            keep(self.answers / name, body, rows)
        except OSError as error:
            _LOG.error("%s could not be saved: %s", name, error)
            return self.send_error(HTTPStatus.INSUFFICIENT_STORAGE)
        receipt = f"saved {name} {len(body)}".encode()
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", "text/plain")
        self.send_header("Content-Length", str(len(receipt)))
        self.end_headers()
        self.wfile.write(receipt)
        return None

    def end_headers(self) -> None:
        self.send_header("Access-Control-Allow-Origin", "*")  # The page may be hosted elsewhere.
        self.send_header("Access-Control-Expose-Headers", "Date")  # The page corrects a wrong clock by it.
        self.send_header("Cache-Control", "no-cache")
        super().end_headers()

    def list_directory(self, path: str | os.PathLike[str]) -> None:
        self.send_error(HTTPStatus.NOT_FOUND)

    def log_message(self, format: str, *args: Any) -> None:
        """Keep no log of requests, since people's network addresses are personal data."""


class Server(ThreadingHTTPServer):
    request_queue_size = 256  # A study's participants all arrive in its first minutes.


def rows_of(body: bytes) -> Rows | None:
    """The rows of a table as the page writes it. None if it is no such table, or a spreadsheet would run a cell."""
    try:
        header, *rows = csv.reader(io.StringIO(body.decode("utf-8-sig"), newline=""), strict=True)
    except (ValueError, csv.Error):
        return None
    whole = set(header) >= COLUMNS and all(len(row) == len(set(header)) for row in (header, *rows))
    if not whole or any(cell.startswith(("=", "+", "-", "@", "\t", "\r")) for row in (header, *rows) for cell in row):
        return None
    return [{column: row[place] for place, column in enumerate(header)} for row in rows]


def continues(later: Rows, earlier: Rows | None) -> bool:
    """Whether ``later`` holds everything that ``earlier`` does, as the same run does after more screens."""

    def holds(column: str, new: str, old: str) -> bool:
        if column in COUNTS:
            return new.zfill(len(old)) >= old.zfill(len(new))
        return new.startswith(old) if column == "checks" else new == old

    if not earlier or len(later) < len(earlier) or later[0].keys() != earlier[0].keys():
        return False
    return all(holds(column, later[at][column], old) for at, row in enumerate(earlier) for column, old in row.items())


def keep(path: Path, body: bytes, rows: Rows) -> None:
    """Store a version of a file without losing any other.

    A version that a stored one already holds is not stored again. One that continues the latest version replaces it.
    Any other is stored beside them, as ``NAME~2.csv``, ``NAME~3.csv`` and so on. Because only the latest version
    grows, the first answer that arrived for a trial is in the first version that has the trial.

    A table without rows is the page's test that saving works. It is written, and then removed.
    """
    with _WRITING, _written_aside(path, body) as part:
        if not rows:
            return
        stored = {version: rows_of(version.read_bytes()) for version in _versions(path)}
        if any(continues(version or [], rows) for version in stored.values()):
            return
        latest = next(reversed(stored), None)
        if latest and continues(rows, stored[latest]):
            with contextlib.suppress(PermissionError):  # Windows replaces no file that is open in a spreadsheet.
                part.replace(latest)
                return
        target = path.with_name(f"{path.stem}~{_number(latest) + 1}.csv") if latest else path
        part.replace(target)
        if latest:
            _LOG.warning("%s could not be continued, so its new version is kept as %s.", latest.name, target.name)


def _versions(path: Path) -> list[Path]:
    """The stored versions of a file, oldest first."""
    later = [found for found in path.parent.glob(f"{path.stem}~*.csv") if _number(found) > 1]
    return sorted([path, *later] if path.exists() else later, key=_number)


def _number(version: Path) -> int:
    found = re.search(r"~([0-9]+)$", version.stem)
    return int(found[1]) if found else 1


@contextlib.contextmanager
def _written_aside(path: Path, body: bytes) -> Iterator[Path]:
    """Write a hidden file beside ``path``, which can then be moved into place whole."""
    path.parent.mkdir(parents=True, exist_ok=True)  # The researcher may have moved the folder away.
    part = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        with part.open("wb") as file:
            file.write(body)
            file.flush()
            os.fsync(file.fileno())
        yield part
    finally:
        part.unlink(missing_ok=True)


def main() -> None:
    here = Path(__file__).parent
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: this computer alone)")
    parser.add_argument("--port", type=int, default=8000, help="(default: 8000)")
    parser.add_argument("--answers", type=Path, default=here / "answers", metavar="DIR", help="where answers go")
    args = parser.parse_args()
    online = here / "online"
    if args.answers.resolve().is_relative_to(online.resolve()):
        parser.error(f"anyone could read answers that lie in {online}. Name a folder outside it.")
    try:
        args.answers.mkdir(parents=True, exist_ok=True)
        server = Server((args.host, args.port), partial(Handler, online=online, answers=args.answers))
    except (OSError, OverflowError) as error:
        parser.error(f"{error}. Check --host, --port and --answers.")
    print(f"http://{args.host}:{server.server_port}/ saves to {args.answers}. Ctrl-C stops it.", flush=True)
    with server, contextlib.suppress(KeyboardInterrupt):
        server.serve_forever()


if __name__ == "__main__":
    main()
