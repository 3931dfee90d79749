import os
import shutil
from itertools import product
from urllib.parse import urlsplit

import pytest
from PIL import Image

import bayes
from experiments.photos.stimuli import photo_trials, report_stimuli
from experiments.stimuli import Procedure
from tests.experiments.stimuli.browsing import WINDOW, Person, hosted

FLAGS = ["--disable-gpu", "--disable-quic", "--no-proxy-server"]
FLAGS += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """Sixteen classes of eight plain photos, in a binary tree four levels deep."""
    top = tmp_path_factory.mktemp("photos")
    for kind, number in product(range(16), range(8)):
        folder = top.joinpath(*(f"c{kind:04b}"[:end] for end in range(2, 6)))
        folder.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 8), (16 * kind, 30 * number, 128)).save(folder / f"{number}.png")
    return top


@pytest.fixture
def without_galleries(monkeypatch):
    """The report's figures are slow to draw, and the tests of `report_stimuli` have them."""
    monkeypatch.setattr("experiments.photos.stimuli._describe", lambda *_: None)


@pytest.fixture(scope="session")
def design(photos):
    taxonomy = bayes.Taxonomy.from_folders(photos)
    return photo_trials(photos, taxonomy, n_trials=4), photos, taxonomy


@pytest.fixture
def write(design, without_galleries):
    def experiment(out, **procedure):
        procedure = Procedure(**{"per_participant": 2, "attention_checks": 0} | procedure)
        report_stimuli(*design, procedure=procedure).write(out)
        return out

    return experiment


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
    names = [os.environ.get("BLICKET_CHROMIUM"), "chromium", "chromium-browser", "google-chrome"]
    path = next(filter(None, map(shutil.which, filter(None, names))), None)
    if not path:
        pytest.skip("there is no chromium on PATH, and BLICKET_CHROMIUM names none")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture(scope="module")
def completion_url(tmp_path_factory):
    """A stand-in for Prolific's link."""
    with hosted(tmp_path_factory.mktemp("recruiter")) as recruiter:
        recruiter.get = lambda request: request.reply(200, b"Done")
        yield f"{recruiter.link}done?cc=C1"


@pytest.fixture
def arrive(browser):
    """Gives people. No page may raise an error, or ask for anything beyond this computer."""
    contexts, errors, hosts = [], [], set()

    def person(experiment, **options):
        contexts.append(context := browser.new_context(**{"viewport": WINDOW} | options))
        context.set_default_timeout(90_000)
        context.on("weberror", lambda error: errors.append(error.error))
        context.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
        return Person(context, experiment)

    yield person
    for context in contexts:
        context.close()
    assert not errors
    assert hosts <= {"127.0.0.1", None}
