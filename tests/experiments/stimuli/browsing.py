"""Simulated participants, and hosts on this computer for them to visit."""

import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from functools import partial

import pandas as pd
import pytest

from experiments.stimuli import serve

WINDOW = {"width": 1366, "height": 657}
SCREEN = """() => {
  const names = (part) => [...document.querySelectorAll(`.${part} img`)].map((image) => image.getAttribute("src"));
  const seen = (one) => (({ top, left, bottom, right }) =>
    top >= 0 && left >= 0 && bottom <= innerHeight && right <= innerWidth)(one.getBoundingClientRect());
  return {
    examples: names("examples"),
    queries: names("queries"),
    word: document.querySelector("h2 b")?.textContent,
    whole: [...document.querySelectorAll("img, h2, button")].every(seen),
    smallest: Math.min(...[...document.images].map((image) => image.naturalWidth && image.width)),
  };
}"""
CENTRE = """(selector) => {
  const target = document.querySelector(selector);
  target.scrollIntoView({ block: "end" });
  const { x, y, width, height } = target.getBoundingClientRect();
  return [x + width / 2, y + height / 2];
}"""


class Person:
    """Someone with a browser of their own, who takes a photo for the word if its class is among the examples'."""

    def __init__(self, context, experiment):
        self.context, self.seen = context, []
        items = pd.read_csv(experiment / "items.csv", index_col="image")
        self.item, self.label = items["item"], items["label"]

    def open(self, address, *buttons):
        self.page = self.context.new_page()
        self.page.goto(address)
        self.press(*buttons)
        return self

    def press(self, *buttons):
        for name in buttons:
            self.page.get_by_role("button", name=name).click()

    def sees(self, text):
        self.page.get_by_text(text).wait_for()

    def does_not_see(self, text):
        assert not self.page.get_by_text(text).count()

    def look(self):
        self.page.locator(".trial:not(.answered)").wait_for()
        screen = self.page.evaluate(SCREEN)
        assert screen["whole"] or self.page.viewport_size != WINDOW
        assert screen["smallest"] > 110
        return screen

    def answer(self, n_screens, attentive=True, keyboard=False):
        for _ in range(n_screens):
            screen = self.look()
            self.page.evaluate("document.querySelector('.trial').classList.add('answered')")
            examples, queries = screen["examples"], screen["queries"]
            if screen["word"]:
                chosen = [query for query in queries if self.label[query] in set(self.label[examples])]
                shown = "|".join(self.item[examples])
                self.seen += [(screen["word"], shown, self.item[query], int(query in chosen)) for query in queries]
            else:
                chosen = examples if attentive else examples[1:]
            if keyboard:
                for place, query in enumerate(queries):
                    self.page.keyboard.press("Tab" if place % 2 else "ArrowRight")
                    if query in chosen:
                        self.page.keyboard.press("Space" if place % 3 else "Enter")
                self.page.keyboard.press("ArrowDown")
                self.page.keyboard.press("Enter")
            else:
                for query in chosen:
                    self.click(f".queries img[src='{query}']")
                self.click("footer button")
        return self

    def click(self, selector):
        """As a click on the locator, without its waits for animation frames."""
        self.page.mouse.click(*self.page.evaluate(CENTRE, selector))

    def download(self, folder, action):
        with self.page.expect_download() as caught:
            action()
        caught.value.save_as(folder / caught.value.suggested_filename)


@contextmanager
def served(experiment):
    """The researcher's own server, as they start it. Isolated and without site packages, it has Python alone."""
    command = [sys.executable, "-I", "-S", experiment / "serve.py", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[0]
        finally:
            server.terminate()


class Host(serve.Handler):
    """Behaves as `serve.py` does, unless the server's `get` or `post` has been set to a function of the request."""

    def do_GET(self):
        (self.server.get or serve.Handler.do_GET)(self)

    def do_POST(self):
        (self.server.post or serve.Handler.do_POST)(self)

    def reply(self, status, body=b"", **headers):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(status)
        for name, value in {"Content-Type": "text/html", "Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


@contextmanager
def hosted(experiment):
    handler = partial(Host, online=experiment / "online", answers=experiment / "answers")
    with serve.Server(("127.0.0.1", 0), handler) as server:
        server.get = server.post = None
        server.link = f"http://127.0.0.1:{server.server_port}/"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


def recorded(frame):
    return list(frame[["word", "examples", "query", "response"]].itertuples(index=False, name=None))


def wait_for_rows(folder, pattern, n_rows):
    for _ in range(1800):
        if [len(pd.read_csv(path)) for path in folder.glob(pattern)] == [n_rows]:
            return
        time.sleep(0.05)
    pytest.fail(f"{pattern} never had {n_rows} rows")
