"""What participants see and do, in a real browser. The participants are simulated."""

import shutil
import threading
from pathlib import Path

import pandas as pd
import pytest

import bayes
from experiments.run import main
from experiments.stimuli import read_answers, serve
from tests.experiments.stimuli.browsing import hosted, recorded, served, wait_for_rows

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("without_galleries")]

MANUAL = Path(__file__).parents[3] / "docs/experiment.md"
FORM = """<form action="elsewhere"><h1>Our form</h1>
<label><input type="checkbox" name="adult" required> I am 18</label>
<label><input type="checkbox" required> I understand</label>
<label><input type="checkbox" name="uses[]"> Share my data</label>
<label><input type="checkbox" name="uses[]"> Write to me</label>
<label><input type="radio" name="hand" value="left" required> Left</label>
<label><input type="radio" name="hand" value="right"> Right</label>
<label>Initials <input id="initials" required></label>
</form>"""
# The photos' least width, the share of the window's width that a row fills, and whether anything hides a photo.
LAYOUT = """() => {
  const box = (one) => one.getBoundingClientRect();
  const uncovered = (photo) => {
    const { left, top, right, bottom } = box(photo);
    const corners = [left + 2, right - 2].flatMap((x) => [[x, top + 2], [x, bottom - 2]]);
    return corners.every((corner) => document.elementFromPoint(...corner) === photo);
  };
  const examples = [...document.querySelectorAll(".examples img")];
  const queries = [...document.querySelectorAll(".queries img")];
  const clear = queries.map((query) => {
    query.parentNode.scrollIntoView({ block: "end" });
    return [query, ...examples].every(uncovered);
  });
  return {
    widths: [...new Set([...examples, ...queries].map((photo) => Math.round(box(photo).width)))],
    filled: (Math.max(...queries.map((one) => box(one).right)) - box(queries[0]).left) / innerWidth,
    clear: clear.every(Boolean),
    sideways: document.documentElement.scrollWidth > innerWidth,
  };
}"""


def test_three_people_take_part_one_closes_the_tab_and_fit_reads_their_folder(
    arrive, photos, completion_url, run_examples, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(photos, "photos")
    Path("consent.md").write_text("# Our *own* form\n")
    experiment = tmp_path / "experiment"
    line = "stimuli photos --n-trials 12 --consent consent.md --out experiment"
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
    used = ["participant", "examples", "query", "response"]
    assert fit.trials.to_frame()[used].to_numpy().tolist() == answers[used].to_numpy().tolist()
    assert fit.summary()["mean"]["lapse"] < 0.5
    assert "did not finish: &#39;leaver&#39;" in Path("results/fit/report.html").read_text(encoding="utf-8")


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
    person.press("I agree")
    person.sees("will be downloaded, and not sent")
    person.press("Los")
    person.download(downloads, lambda: person.answer(2))
    person.open(page).sees("already finished")
    person.press("new participant")
    person.sees("Aged")

    with pytest.warns(UserWarning, match="1 of 2 participants did not finish"):
        answers = read_answers(downloads)[0].to_frame()
    assert answers[answers["finished"] == 0]["response"].tolist() == [0] * 20
    assert recorded(answers[answers["finished"] == 1]) == person.seen
    assert {word for word, *_ in person.seen} == {"<i>dax", "猫猫"}


def test_the_consent_forms_required_fields_are_enforced_and_all_are_recorded(arrive, write, tmp_path):
    (tmp_path / "form.html").write_text(FORM)
    (tmp_path / "steps.md").write_text("- [ ] I have read the steps")
    experiment = write(tmp_path, consent=tmp_path / "form.html", instructions=tmp_path / "steps.md", per_participant=1)
    with hosted(experiment) as host:
        person = arrive(experiment).open(host.link)
        field = person.page.get_by_label
        field("Initials").fill("  ")
        field("Initials").press("Enter")
        for label in ("I am 18", "I understand", "Write to me", "Right"):
            person.press("I agree")
            field(label).check()
        person.press("I agree")
        person.sees("complete the required parts")
        assert person.page.evaluate("localStorage.length") == 0
        field("Initials").fill('=Zoë "Z"')
        person.press("I agree", "Start")
        person.sees("complete the required parts")
        field("I have read").check()
        person.press("Start")
        person.answer(1).sees("have been saved")
    (saved,) = (experiment / "answers").iterdir()
    assert pd.read_csv(saved).filter(like="consent").iloc[0].to_dict() == {
        "consent_adult": 1,
        "consent_2": 1,
        "consent_uses": 0,
        "consent_uses_4": 1,
        "consent_hand": "right",
        "consent_initials": '\'=Zoë "Z"',
    }
    assert recorded(read_answers(saved)[0].to_frame()) == person.seen


def test_on_a_phone_photos_are_large_and_uncovered_and_the_examples_stay_in_view(arrive, write, tmp_path):
    experiment = write(tmp_path, per_participant=1)
    with hosted(experiment) as host:
        phone = {"viewport": {"width": 390, "height": 664}, "is_mobile": True, "has_touch": True}
        person = arrive(experiment, **phone).open(host.link, "Start")
        person.look()
        for width, height, least in [
            (320, 500, 96),
            (360, 640, 112),
            (844, 340, 96),
            (820, 1100, 150),
            (390, 664, 120),
        ]:
            person.page.set_viewport_size({"width": width, "height": height})
            layout = person.page.evaluate(LAYOUT)
            assert len(layout["widths"]) == 1
            assert layout["widths"][0] >= least
            assert layout["filled"] > 0.9
            assert layout["clear"]
            assert not layout["sideways"]

        def tap(selector):
            person.page.locator(selector).tap()

        person.click = tap
        person.answer(1).sees("have been saved")
    assert recorded(read_answers(experiment / "answers")[0].to_frame()) == person.seen


def test_a_photo_that_fails_or_stalls_is_announced_and_tried_again(arrive, write, tmp_path):
    experiment, stalled, released = write(tmp_path, per_participant=1), threading.Event(), threading.Event()

    def stall_one_photo(request):
        if "images" in request.path and not stalled.is_set():
            stalled.set()
            released.wait()
        else:
            serve.Handler.do_GET(request)

    with hosted(experiment) as host:
        person = arrive(experiment)
        person.context.clock.install()
        person.open(host.link).sees("Start")
        host.get = stall_one_photo
        try:
            person.press("Start")
            assert stalled.wait(60)
            while not person.page.get_by_text("could not be loaded").count():
                person.context.clock.fast_forward(5_000)
                assert person.page.evaluate("performance.now()") < 600_000
            host.get = lambda request: request.reply(404)
            person.press("Try again")
            person.sees("could not be loaded")
            host.get = None
            person.press("Try again")
            person.answer(1).sees("have been saved")
        finally:
            released.set()
    assert recorded(read_answers(experiment / "answers")[0].to_frame()) == person.seen
