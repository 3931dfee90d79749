"""Answers on their way from a real browser to the researcher. The participants are simulated.

In each test, the researcher has exactly a person's first answers, or else the page says that they were not saved.
`fixtures/site-v1` is an experiment that version 0.2.0 wrote, with its own page.
"""

import json
import re
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
import pytest

from experiments.stimuli import read_answers, serve
from tests.experiments.stimuli.browsing import hosted, recorded, served, wait_for_rows

pytestmark = pytest.mark.slow

RELEASED = Path(__file__).parents[2] / "fixtures/site-v1"
ONLINE = "void setTimeout(() => dispatchEvent(new Event('online')))"  # It spares the wait for the next try.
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


def saved(folder, **options):
    return recorded(read_answers(folder, **options)[0].to_frame())


def refuse(request):
    request.reply(503)


def test_where_nothing_can_be_saved_the_page_stops_before_consent(arrive, write, tmp_path):
    (tmp_path / "form.txt").write_text("Our form")
    experiment = write(tmp_path, consent=tmp_path / "form.txt")
    page = (experiment / "online/index.html").read_bytes()
    hosts = {
        "status 405": lambda request: request.reply(405),  # A host of static files.
        "status 200, with some other": lambda request: request.reply(200, page),  # It gives every path the page.
        "status 200, with an empty": lambda request: request.reply(200),
        "status 204, with an empty": lambda request: request.reply(204),
        "status 201, with some other": lambda request: request.reply(201, f"Not saved {request.path}".encode()),
    }
    with hosted(experiment) as host:
        person = arrive(experiment)
        for problem, host.post in hosts.items():
            person.open(host.link).sees("cannot save answers")
            person.sees(f"For the researcher: {host.link}save gave no receipt for a test save ({problem}")
            person.does_not_see("Our form")
            person.page.close()
        person.open(host.link).sees("cannot save answers")
        host.post = None
        person.press("Try again")
        person.sees("Our form")
    assert not list((experiment / "answers").iterdir())


def test_a_sign_in_page_is_no_receipt_and_the_answers_are_sent_at_a_later_visit(arrive, write, tmp_path):
    experiment = write(tmp_path)
    with hosted(experiment) as host:
        (experiment / "online/sign-in.html").write_text("Please sign in")
        person = arrive(experiment).open(host.link, "Start").answer(1)
        wait_for_rows(experiment / "answers", "*.csv", 1)
        host.post = lambda request: request.reply(302, Location="/sign-in.html")
        person.answer(1).sees("could not be sent")
        person.does_not_see("have been saved")
        person.page.goto("about:blank")

        write(experiment, per_participant=1)  # Even a change of the trials does not strand them.
        host.post = None
        person.open(host.link).sees("Start")
        wait_for_rows(experiment / "answers", "*.csv", 2)
    assert saved(experiment / "answers") == person.seen


def test_a_labs_own_receiver_may_reply_with_nothing(arrive, write, tmp_path):
    def receive(request):
        """The protocol of version 0.2.0."""
        body = request.rfile.read(int(request.headers["Content-Length"]))
        del request.headers["Content-Length"]
        (tmp_path / "received" / request.path.partition("file=")[2]).write_bytes(body)
        request.reply(204)

    (tmp_path / "received").mkdir()
    with hosted(tmp_path) as host:
        person = arrive(write(tmp_path, save_to=f"{host.link}receive", per_participant=1))
        (tmp_path / "online/empty.html").touch()
        for host.post in (
            lambda request: request.reply(202),
            lambda request: request.reply(302, Location="/empty.html"),
            lambda request: request.reply(200, b"Please sign in"),
        ):
            person.open(host.link).sees("cannot save answers")
            person.page.close()
        host.post = receive
        person.open(host.link, "Start").answer(1).sees("have been saved")
    assert saved(tmp_path / "received") == person.seen


def test_saving_goes_on_by_itself_when_the_network_or_the_server_returns(arrive, write, tmp_path):
    experiment = write(tmp_path)
    with hosted(experiment) as host:
        person = arrive(experiment)
        person.context.clock.install()
        person.open(host.link, "Start").look()
        person.context.clock.pause_at(datetime.now(UTC).timestamp() + 3600)
        host.post = refuse
        person.answer(1).look()
        host.post = None
        person.context.clock.run_for(6_000)
        wait_for_rows(experiment / "answers", "*.csv", 1)

        person.context.set_offline(True)
        person.answer(1).sees("could not be sent")
        person.context.set_offline(False)  # The clock stands still, so only this event can cause the next try.
        person.sees("have been saved")
    assert saved(experiment / "answers") == person.seen


def test_a_reopened_tab_goes_on_and_a_reused_id_is_told_so(arrive, write, completion_url, tmp_path):
    experiment = write(tmp_path, per_participant=3, completion_url=completion_url)
    with hosted(experiment) as host:
        person, link = arrive(experiment), f"{host.link}?participant==Zoë,%22a%22/..%00"
        person.open(link, "Start").look()
        host.post = refuse
        second = person.answer(1).look()
        person.page.close()
        person.open(link).sees("cannot save answers")
        person.download(tmp_path / "part", lambda: person.press("Download"))
        host.post = None
        person.page.evaluate(ONLINE)
        person.sees("has already answered 1 of 3 screens")
        person.press("Start")
        assert person.look() == second

        host.post = refuse
        person.answer(2).sees("could not be sent")
        assert person.page.get_by_role("link", name="Complete").get_attribute("href") == completion_url
        person.download(tmp_path / "sent-by-hand", lambda: person.press("Download"))
        shutil.rmtree(experiment / "answers")
        host.post = None
        person.page.evaluate(ONLINE)
        person.page.wait_for_url(completion_url)

        person.open(link).sees("has already finished this study in this browser, so nothing new was recorded")
        assert person.page.url.startswith(host.link)
        person.press("Complete")
        person.page.wait_for_url(completion_url)
    (file,) = (experiment / "answers").iterdir()
    assert file.read_bytes() == (tmp_path / "sent-by-hand" / file.name).read_bytes()
    assert len(pd.read_csv(tmp_path / "part" / file.name)) == 1
    assert set(pd.read_csv(file)["participant"]) == {'\'=Zoë,"a"/..'}
    assert saved(file) == person.seen


@pytest.mark.parametrize("query", ["?participant=p1", ""])
def test_a_second_tab_changes_no_answer(arrive, write, tmp_path, query):
    (tmp_path / "form.txt").write_text("Our form")
    experiment = write(tmp_path, consent=tmp_path / "form.txt")
    with hosted(experiment) as host:
        person = arrive(experiment)
        person.open(host.link + query).sees("Our form")
        second = person.page
        person.open(host.link + query, "I agree", "Start").look()
        first, person.page = person.page, second
        person.press("I agree", *[] if query else ["That was me"], "Start")
        person.look()

        person.page = first
        person.answer(2).sees("have been saved")
        person.page = second
        person.press("Next", "none of them")
        person.sees("already answered that screen in another tab")
        person.press("Go on")
        person.sees("have been saved")
    assert len(list((experiment / "answers").iterdir())) == 1
    assert saved(experiment / "answers") == person.seen


def test_of_a_person_in_two_browsers_the_first_answers_count_whatever_their_clocks_say(arrive, write, tmp_path):
    experiment = write(tmp_path)
    with hosted(experiment) as host:
        phone, laptop, link = arrive(experiment), arrive(experiment), f"{host.link}?participant=p1"
        phone.context.clock.install(time=datetime(2001, 1, 1, tzinfo=UTC))
        phone.open(link, "Start").look()
        laptop.open(link, "Start").answer(2).sees("have been saved")
        phone.context.clock.fast_forward(5_000)  # A corrected clock is right only to the second.
        phone.press("Next", "none of them", "Next", "none of them")
        phone.sees("have been saved")
    assert len(list((experiment / "answers").iterdir())) == 2
    with pytest.warns(UserWarning, match="'p1' started more than once"):
        assert saved(experiment / "answers") == laptop.seen


def test_a_blocked_download_leaves_the_answers_in_the_browser_until_they_are_erased(arrive, write, tmp_path):
    experiment = write(tmp_path, save_to="download", per_participant=1)
    with hosted(experiment) as host:
        person = arrive(experiment)
        person.context.add_init_script("if (!location.search) HTMLAnchorElement.prototype.click = () => {}")
        person.open(host.link, "Start").answer(1).sees("The researcher does not have your answers yet")
        person.page.get_by_text("If no file arrives").click()
        (tmp_path / "pasted.csv").write_text(person.page.get_by_role("textbox").input_value())
        assert saved(tmp_path / "pasted.csv") == person.seen
        person.open(host.link, "new participant", "Start").answer(1).sees("does not have your answers yet")

        write(experiment, per_participant=2)
        person.open(host.link).sees("Start")
        person.open(f"{host.link}?stored").sees("holds 2 file(s)")
        for button in person.page.get_by_role("button", name="answers-").all():
            person.download(tmp_path / "downloads", button.click)
        assert sorted(saved(tmp_path / "downloads")) == sorted(person.seen)
        person.press("Erase")  # Its question is dismissed.
        person.sees("holds 2 file(s)")
        person.page.on("dialog", lambda dialog: dialog.accept())
        person.press("Erase")
        person.sees("holds 0 file(s)")
        assert person.page.evaluate("localStorage.length") == 0
    assert not list((experiment / "answers").iterdir())


def test_without_storage_the_browser_asks_before_the_only_copy_is_closed(arrive, write, tmp_path):
    leave = "!dispatchEvent(new Event('beforeunload', { cancelable: true }))"
    experiment = write(tmp_path, per_participant=1)
    with hosted(experiment) as host:
        person = arrive(experiment)
        person.context.add_init_script("Object.defineProperty(window, 'localStorage', { get() { throw Error() } })")
        person.open(host.link, "Start").look()
        host.post = refuse
        person.answer(1).sees("could not be sent")
        assert person.page.evaluate(leave)
        host.post = None
        person.page.evaluate(ONLINE)
        person.sees("have been saved")
        assert not person.page.evaluate(leave)
    assert saved(experiment / "answers") == person.seen


def test_a_released_page_saves_to_this_server_and_its_second_tab_overwrites_nothing(arrive, tmp_path):
    experiment = shutil.copytree(RELEASED, tmp_path / "experiment")
    shutil.copy(serve.__file__, experiment)
    with served(experiment) as address:
        person, link = arrive(experiment), f"{address}?participant=p1"
        person.open(link, "Start").look()
        second = person.page
        person.open(link, "Start").answer(3).sees("have been saved")
        (file,) = (experiment / "answers").iterdir()
        first_answers, person.page = file.read_bytes(), second
        for _ in range(3):  # Selecting everything makes the longer file.
            person.look()
            second.evaluate("document.querySelectorAll('input').forEach((one) => one.click())")
            second.evaluate("document.querySelector('.trial').classList.add('answered')")
            person.press("Next")
        person.sees("have been saved")
    assert file.read_bytes() == first_answers
    assert len(file.with_stem(f"{file.stem}~2").read_bytes()) > len(first_answers)
    assert saved(experiment / "answers") == person.seen


def test_the_page_may_be_hosted_apart_from_the_receiver(arrive, write, tmp_path):
    with served(write(tmp_path / "receiver")) as receiver:
        experiment = write(tmp_path / "host", save_to=f"{receiver}any?study=1", per_participant=1, attention_checks=1)
        with served(experiment) as host:
            person = arrive(experiment).open(host + "?PROLIFIC_PID={{%PROLIFIC_PID%}}", "Start")
            person.answer(2).sees("have been saved")
    answers = read_answers(tmp_path / "receiver/answers")[0].to_frame()
    assert recorded(answers) == person.seen
    assert re.fullmatch("p[0-9a-f]{12}", answers["participant"][0])
    assert (answers["checks_passed"] == 1).all()


def test_jatos_gets_each_trial_and_is_ended_after_the_last(arrive, write, completion_url, tmp_path):
    (tmp_path / "form.txt").write_text("Our form")
    experiment = write(tmp_path, save_to="jatos", completion_url=completion_url, consent=tmp_path / "form.txt")
    with hosted(experiment) as host:
        person, address = arrive(experiment), host.link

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
        person.open(f"{address}?result=6&PROLIFIC_PID=recruit").sees("already finished")
        person.press("Complete")
        assert from_jatos("ended") == ended

        (experiment / "online/jatos.js").write_text("window.jatos = { onLoad() {} };")  # JATOS never answers.
        person.context.clock.install()
        person.open(f"{address}?result=7").sees("Loading")
        person.context.clock.fast_forward(21_000)
        person.sees("cannot save answers")
    assert (len(json.loads(left)), ended["url"]) == (1, completion_url)
    (tmp_path / "jatos_results.txt").write_text(f"{left}\n{ended['result']}\n{pilot['result']}\n")
    answers = read_answers(tmp_path / "jatos_results.txt")[0].to_frame()
    assert recorded(answers) == person.seen
    assert set(answers["participant"]) == {"recruit", "jatos-4"}
