"""The examples in the README, the manual and the docstrings run. The pages on photos and SSLTT have their own tests."""

import doctest
import inspect
import re
from dataclasses import replace
from pathlib import Path

import pytest

import bayes
from bayes.models.generalization import generative
from experiments import datasets

ROOT = Path(__file__).parent.parent
# Users get these from functions, and their constructors are internal.
NOT_CONSTRUCTED = ("Fit", "Trials", "HypothesisSpace", "Taxonomy")


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/fitting.md",
        "docs/model.md",
        "docs/similarity.md",
        "docs/custom.md",
        "docs/people.md",
        "docs/spaces.md",
        "docs/formats.md",
    ],
)
def test_page(page, run_examples, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "bayes" in run_examples(page)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:These responses are group means")
@pytest.mark.parametrize("study", sorted(page.stem for page in ROOT.glob("docs/gallery/*.md")))
def test_a_page_of_the_gallery_draws_its_figure(study, run_examples, request, tmp_path, monkeypatch):
    if study in ("han", "line"):
        request.getfixturevalue("data")
    if study == "line":  # The page fits every person, and two show that it can.
        whole = datasets.load("navarro-2012")
        two = bayes.read_trials(whole.trials.to_frame().query("participant in ('1', '2')"), ratings=True)
        monkeypatch.setattr(datasets, "load", lambda name: replace(whole, trials=two))
    monkeypatch.chdir(tmp_path)
    fit = run_examples(f"docs/gallery/{study}.md")["fit"]
    assert not fit.draws.problems()
    assert (tmp_path / f"{study}.png").stat().st_size > 10_000


def public_callables():
    values = {name: getattr(module, name) for module in (bayes, bayes.plots) for name in module.__all__}
    found = {name: value for name, value in values.items() if callable(value)}
    for kind in filter(inspect.isclass, values.values()):
        methods = {name: getattr(kind, name) for name in dir(kind) if not name.startswith("_")}
        found |= {method.__qualname__: method for method in filter(callable, methods.values())}
    return found


@pytest.mark.slow
@pytest.mark.parametrize("name", public_callables())
def test_a_public_callable_names_its_parameters_and_its_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    function = public_callables()[name]
    text = inspect.getdoc(function)
    if name not in NOT_CONSTRUCTED:
        described = re.findall(r"\w+", " ".join(re.findall(r"^\S.*", text.partition("Parameters\n---")[2], re.M)))
        assert set(inspect.signature(function).parameters) - {"self", *described} == set()
    result = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(text, {}, name, None, None))
    assert result.attempted
    assert not result.failed


def test_the_models_page_shows_the_story_as_it_is():
    page = (ROOT / "docs/model.md").read_text(encoding="utf-8")
    for function in (generative.teacher, generative.experiment, generative.posterior):
        assert inspect.getsource(function) in page


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


@pytest.mark.slow
def test_the_page_of_commands_lists_them_all_and_its_example_runs(run_examples, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples("docs/commands.md")
    table = (ROOT / "docs/commands.md").read_text(encoding="utf-8").split("\n\n")[2]
    named = set(re.findall(r"`([a-z-]+)", " ".join(row.split("|")[1] for row in table.splitlines())))
    assert named == {"blicket", *(path.stem.replace("_", "-") for path in ROOT.glob("experiments/commands/[a-z]*.py"))}
