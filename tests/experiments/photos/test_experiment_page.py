"""The page, in a real browser. The participants are simulated."""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import pandas as pd
import pytest

import bayes
from experiments.photos.stimuli import photo_trials, report_stimuli
from experiments.run import main
from experiments.stimuli import Procedure, read_answers, serve

api = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")

pytestmark = pytest.mark.slow

MANUAL = Path(__file__).parents[3] / "docs/experiment.md"
WINDOW = {"width": 1366, "height": 657}
FLAGS = ["--disable-gpu", "--disable-quic", "--no-proxy-server"]
FLAGS += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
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
# As jatos.js's reference describes it: nothing is set before onLoad, and submitResultData overwrites.
JATOS = """window.jatos = {
  onLoad(ready) {
    const { result, ...urlQueryParameters } = Object.fromEntries(new URLSearchParams(location.search));
    setTimeout(() => ready(Object.assign(jatos, { workerId: "1", studyResultId: result, urlQueryParameters })));
  },
  submitResultData: (data) => new Promise((resolve) => setTimeout(() => resolve((jatos.result = data)), 20)),
  abortStudy: (message, showEndPage) => (jatos.aborted = { message, showEndPage }),
  endStudyAndRedirect: (url) => (jatos.ended = { url, result: jatos.result }),
};"""


@pytest.fixture(autouse=True)
def _without_galleries(monkeypatch):
    """They are slow to draw, and the tests of `stimuli` have them."""
    monkeypatch.setattr("experiments.photos.stimuli._describe", lambda *_: None)


@pytest.fixture(scope="module")
def browser():
    names = [os.environ.get("BLICKET_CHROMIUM"), "chromium", "chromium-browser", "google-chrome"]
    path = next(filter(None, map(shutil.which, filter(None, names))), None)
    if not path:
        pytest.skip("there is no chromium on PATH, and BLICKET_CHROMIUM names none")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture(scope="module")
def completion_url(tmp_path_factory):
    """A stand-in for Prolific's link."""
    (folder := tmp_path_factory.mktemp("recruiter")).joinpath("done.html").write_text("Done")
    with serve.Server(("127.0.0.1", 0), partial(serve.Handler, online=folder, answers=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield f"http://127.0.0.1:{server.server_port}/done.html?cc=C1"
        server.shutdown()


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

    def look(self):
        self.page.locator(".trial:not(.answered)").wait_for()
        screen = self.page.evaluate(SCREEN)
        assert screen["whole"]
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
        box = self.page.locator(selector).bounding_box()
        self.page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)

    def download(self, folder, action):
        with self.page.expect_download() as caught:
            action()
        caught.value.save_as(folder / caught.value.suggested_filename)


@pytest.fixture
def arrive(browser):
    """Gives people. No page may raise an error, or ask for anything beyond this computer."""
    contexts, errors, hosts = [], [], set()

    def person(experiment):
        contexts.append(context := browser.new_context(viewport=WINDOW))
        context.set_default_timeout(90_000)
        context.on("weberror", lambda error: errors.append(error.error))
        context.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
        return Person(context, experiment)

    yield person
    for context in contexts:
        context.close()
    assert not errors
    assert hosts <= {"127.0.0.1", None}


@contextmanager
def served(experiment):
    """The researcher's own server, as they start it. Isolated and without site packages, it has Python alone."""
    command = [sys.executable, "-I", "-S", experiment / "serve.py", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[0]
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def write(photos):
    taxonomy = bayes.Taxonomy.from_folders(photos)
    trials = photo_trials(photos, taxonomy, n_trials=4)

    def experiment(out, **procedure):
        procedure = Procedure(**{"per_participant": 2, "attention_checks": 0} | procedure)
        report_stimuli(trials, photos, taxonomy, procedure=procedure).write(out)
        return out

    return experiment


def recorded(frame):
    return list(frame[["word", "examples", "query", "response"]].itertuples(index=False, name=None))


def wait_for_rows(folder, pattern, n_rows):
    for _ in range(900):
        if [len(pd.read_csv(path)) for path in folder.glob(pattern)] == [n_rows]:
            return
        time.sleep(0.1)
    pytest.fail(f"{pattern} never had {n_rows} rows")


def test_three_people_take_part_one_closes_the_tab_and_fit_reads_their_folder(
    arrive, photos, completion_url, run_examples, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(photos, "photos")
    Path("consent.md").write_text("# Our *own* form\n")
    experiment = tmp_path / "experiment"
    line = "stimuli photos --n-trials 12 --consent consent.md --save-to server --out experiment"
    assert main([*line.split(), "--per-participant", "5", "--completion-url", completion_url]) == 0

    with served(experiment) as address:
        people = {name: arrive(experiment) for name in ("mouse", "keys", "leaver")}
        for name, person in people.items():
            person.open(f"{address}?PROLIFIC_PID={name}&STUDY_ID=s1&SESSION_ID=of-{name}").sees("Our own form")
        people["mouse"].press("I agree", "Start")
        people["mouse"].answer(7, attentive=False).page.wait_for_url(completion_url)
        for key in ("Tab", "Enter") * 2:
            people["keys"].page.keyboard.press(key)
        people["keys"].answer(7, keyboard=True).page.wait_for_url(completion_url)
        people["leaver"].press("I agree", "Start")
        people["leaver"].answer(4).page.close()
        wait_for_rows(experiment / "answers", "answers-leaver-*", len(people["leaver"].seen) // 20)

    with pytest.warns(UserWarning, match="did not finish: 'leaver'|failed an attention check: 'mouse'") as caught:
        answers = read_answers("experiment/answers")[0].to_frame()
    assert len(caught) == 2
    design = pd.read_csv(experiment / "design.csv", dtype={"trial": str})
    columns = ["trial", "query", "example_level", "query_level", "concept", "in_concept"]
    assert len(answers[columns].merge(design[columns])) == len(answers)
    for name, own in answers.groupby("participant"):
        assert recorded(own) == people[name].seen
        assert own["concept"].nunique() == own["word"].nunique() == own["position"].nunique() == len(own) / 20
        assert own["query_position"].tolist() == [*range(1, 21)] * (len(own) // 20)
        assert (own["click_ms"] <= own["rt"]).tolist() == (own["response"] == 1).tolist()
        assert {*own["study_id"], *own["session_id"]} == {"s1", f"of-{name}"}
    orders = answers.groupby(["trial", "participant"])["query"].agg(tuple)
    assert orders.index.get_level_values("trial").has_duplicates
    assert orders.is_unique

    # The manual's commands write the experiment again, and its answers still open.
    assert set(run_examples("docs/experiment.md", but="blicket fit")["trials"].table["participant"]) == {"keys"}

    line = "fit experiment/answers --taxonomy experiment/taxonomy.csv"
    assert f"\nblicket {line}\n" in MANUAL.read_text(encoding="utf-8")
    assert main(line.split()) == 0
    fit = bayes.load_fit("results/fit/fit.nc")
    assert recorded(fit.trials.to_frame()) == recorded(answers)
    assert fit.summary()["mean"]["lapse"] < 0.5
    assert "did not finish: &#39;leaver&#39;" in Path("results/fit/report.html").read_text(encoding="utf-8")


def test_a_reopened_tab_goes_on_and_failures_of_the_network_lose_nothing(arrive, write, tmp_path):
    experiment = write(tmp_path, save_to="server", per_participant=3)
    with served(experiment) as address:
        person, link = arrive(experiment), f"{address}?participant==Zoë,%22a%22/.."
        (experiment / "answers").rmdir()  # The server itself must fail: a closing tab evades Playwright's routes.
        person.open(link, "Start").answer(1)
        second = person.look()
        person.page.close()

        person.context.route("**/images/*", lambda route: route.abort())
        person.open(link, "Start").sees("could not be loaded")
        person.context.unroute("**/images/*")
        person.press("Try again")
        assert person.look() == second
        person.answer(2).sees("could not be sent")
        person.download(tmp_path / "sent-by-hand", lambda: person.press("Download"))
        (experiment / "answers").mkdir()
        person.press("Try again")
        person.sees("have been saved")
        person.open(link).sees("have been saved")
    (saved,) = (experiment / "answers").iterdir()
    assert saved.read_bytes() == (tmp_path / "sent-by-hand" / saved.name).read_bytes()
    assert set(pd.read_csv(saved)["participant"]) == {'\'=Zoë,"a"/..'}
    assert recorded(read_answers(saved)[0].to_frame()) == person.seen


def test_a_labs_computer_needs_no_server_and_keeps_its_people_apart(arrive, write, tmp_path):
    (tmp_path / "form.txt").write_text("Aged <b>18</b> & over </script> {{ 1 + 1 }}")
    (tmp_path / "words.txt").write_text("<i>dax\n猫猫\n", encoding="utf-8")
    (tmp_path / "wording.toml").write_text('start = "Los"')
    files = {"consent": "form.txt", "words": "words.txt", "wording": "wording.toml"}
    experiment = write(tmp_path / "experiment", **{name: tmp_path / file for name, file in files.items()})
    person, page, downloads = arrive(experiment), (experiment / "experiment.html").as_uri(), tmp_path / "downloads"

    person.open(page).sees("Aged <b>18</b> & over </script> {{ 1 + 1 }}")
    person.press("I do not agree")
    person.sees("nothing was saved")
    assert person.page.evaluate("localStorage.length") == 0

    person.open(page, "I agree")
    person.page.get_by_role("button", name="Los").dblclick(delay=300)
    first = person.look()
    person.press("Next", "Go back", "Next")
    person.page.keyboard.press("Escape")
    assert person.look() == first
    person.press("Next", "none of them")
    person.sees("2 of 2")
    person.page.close()

    person.open(page).download(downloads, lambda: person.press("new participant"))
    person.press("I agree", "Los")
    person.download(downloads, lambda: person.answer(2))
    person.open(page).sees("Aged")

    with pytest.warns(UserWarning, match="1 of 2 participants did not finish"):
        answers = read_answers(downloads)[0].to_frame()
    assert answers[answers["finished"] == 0]["response"].tolist() == [0] * 20
    assert recorded(answers[answers["finished"] == 1]) == person.seen
    assert {word for word, *_ in person.seen} == {"<i>dax", "猫猫"}


def test_the_page_may_be_hosted_apart_from_the_receiver(arrive, write, tmp_path):
    with served(write(tmp_path / "receiver", save_to="server")) as receiver:
        experiment = write(tmp_path / "host", save_to=f"{receiver}any?study=1", per_participant=1, attention_checks=1)
        with served(experiment) as host:
            person = arrive(experiment).open(host + "?PROLIFIC_PID={{%PROLIFIC_PID%}}", "Start")
            person.answer(2).sees("have been saved")
    answers = read_answers(tmp_path / "receiver/answers")[0].to_frame()
    assert recorded(answers) == person.seen
    assert re.fullmatch("p[0-9a-f]{12}", answers["participant"][0])
    assert (answers["checks_passed"] == 1).all()


def test_jatos_gets_each_trial_and_is_ended_after_the_last(arrive, write, completion_url, tmp_path):
    experiment = write(tmp_path, save_to="server")
    (tmp_path / "form.txt").write_text("Our form")
    write(experiment, save_to="jatos", completion_url=completion_url, consent=tmp_path / "form.txt")
    with served(experiment) as address:
        person = arrive(experiment)

        def from_jatos(name):
            return person.page.wait_for_function(f"() => jatos.{name}").json_value()

        person.open(address).sees("through its JATOS link")
        (experiment / "online/jatos.js").write_text(JATOS)
        person.open(f"{address}?result=1", "I do not agree")
        assert from_jatos("aborted")["showEndPage"] is False
        person.open(f"{address}?result=2&PROLIFIC_PID=recruit", "I agree", "Start").answer(1)
        left = from_jatos("result")
        person.open(f"{address}?result=3&PROLIFIC_PID=recruit", "Start").answer(1)
        ended = from_jatos("ended")
        person.open(f"{address}?result=4", "I agree", "Start").answer(2)
        pilot = from_jatos("ended")
        person.open(f"{address}?result=5").sees("Our form")
    assert (len(json.loads(left)), ended["url"]) == (1, completion_url)
    (tmp_path / "jatos_results.txt").write_text(f"{left}\n{ended['result']}\n{pilot['result']}\n")
    answers = read_answers(tmp_path / "jatos_results.txt")[0].to_frame()
    assert recorded(answers) == person.seen
    assert set(answers["participant"]) == {"recruit", "jatos-4"}
