"""Serve the folder `online` beside this file, and keep the answers that its page posts in `answers`.

It needs Python alone. It speaks plain HTTP: on the internet, put it behind a web server that adds HTTPS.
"""

import argparse
import contextlib
import csv
import io
import os
import re
import threading
from functools import partial
from http import HTTPStatus
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

MAX_BYTES = 2_000_000
COLUMNS = {"participant", "trial", "examples", "queries", "selected", "blicket_key"}
_WRITING = threading.Lock()


class Handler(SimpleHTTPRequestHandler):
    """GET gives the page and its photos, and nothing else. POST takes ``?file=NAME``, with that file as its body."""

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
        if len(body) < int(length) or not is_answers(body):
            return self.send_error(HTTPStatus.BAD_REQUEST, "The body is not a whole table of answers")
        try:
            keep(self.answers / name, body)
        except OSError as error:
            print(f"{name} could not be saved: {error}", flush=True)
            return self.send_error(HTTPStatus.INSUFFICIENT_STORAGE)
        self.send_response(HTTPStatus.NO_CONTENT)
        return self.end_headers()

    def end_headers(self) -> None:
        self.send_header("Access-Control-Allow-Origin", "*")  # The page may be hosted elsewhere.
        self.send_header("Cache-Control", "no-cache")
        super().end_headers()

    def list_directory(self, path: "str | os.PathLike[str]") -> None:
        self.send_error(HTTPStatus.NOT_FOUND)

    def log_message(self, format: str, *args: Any) -> None:
        """Keep no log, since people's network addresses are personal data."""


class Server(ThreadingHTTPServer):
    request_queue_size = 256  # A study's participants all arrive in its first minutes.


def is_answers(body: bytes) -> bool:
    """Whether this is a table as the page writes it, with no cell that a spreadsheet would run."""
    try:
        rows = list(csv.reader(io.StringIO(body.decode("utf-8-sig"), newline=""), strict=True))
    except (UnicodeDecodeError, csv.Error):
        return False
    whole = len(rows) > 1 and set(rows[0]) >= COLUMNS and all(len(row) == len(rows[0]) for row in rows)
    return whole and not any(cell.startswith(("=", "+", "-", "@", "\t", "\r")) for row in rows for cell in row)


def keep(path: Path, body: bytes) -> None:
    """Replace a file whole. A person's file only grows, so a shorter one is an older one that came late."""
    with _WRITING:
        if path.exists() and path.stat().st_size > len(body):
            return
        part = path.with_name(f".{path.name}.part")
        with part.open("wb") as file:
            file.write(body)
            file.flush()
            os.fsync(file.fileno())
        part.replace(path)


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
