"""The examples in the README, the manual and the docstrings run, and give what they are shown to give.

A page shows a result in one of two ways. A block marked ``output`` is what the code before it prints, in which ``...``
stands for anything. A comment of numbers alone, as in ``model.predict(...)  # 0.50, 1.00``, is the value of its line.
"""

import doctest
import functools
import inspect
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import bayes
from bayes.models.generalization import generative
from experiments import datasets

ROOT = Path(__file__).parent.parent
PAGES = ["README.md", *sorted(path.relative_to(ROOT).as_posix() for path in ROOT.glob("docs/**/*.md"))]
# These need photos, a browser, R or files of their own, and are run by the tests of what they describe.
RUN_ELSEWHERE = ("align", "benchmark", "datasets", "experiment", "lab-files", "photos", "reporting", "ssltt")
# Users get these from functions, and their constructors are internal.
NOT_CONSTRUCTED = ("Fit", "Trials", "HypothesisSpace", "Taxonomy")

NUMBER = r"-?\d+(?:,\d{3})*(?:\.\d+)?(?:e[+-]\d+)?"
TOLERANCE = 0.05  # Samplers draw otherwise on other machines, and with other versions of the libraries.
load_once = functools.cache(datasets.load)


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(page, language):
    found = re.findall(r"^```(\w*)\n(.*?)^```", text_of(page), re.DOTALL | re.MULTILINE)
    return [block for kind, block in found if kind == language]


def is_close(shown, real):
    """A whole number is a label or a count, and must be equal. Others may differ a little."""
    if re.fullmatch(r"[\d,]+", shown):
        return shown == real
    last_digit = 0 if "e" in shown else 10.0 ** -len(shown.partition(".")[2])
    shown, real = (float(number.replace(",", "")) for number in (shown, real))
    return abs(real - shown) <= TOLERANCE * abs(shown) + 2.01 * last_digit


def is_printed(shown, printed):
    """Whether the shown text is among the printed, apart from spacing and with numbers that are close."""
    pieces = re.split(f"({NUMBER})", shown.strip())
    words = [r"\s*".join(".*?" if x == "..." else re.escape(x) for x in piece.split()) for piece in pieces[::2]]
    pattern = rf"\s*(?<![\d.])({NUMBER})(?!\d)\s*".join(words)
    matches = re.finditer(f"(?={pattern})", printed, re.DOTALL)
    return bool(shown.strip()) and any(all(map(is_close, pieces[1::2], match.groups())) for match in matches)


@pytest.mark.parametrize(
    ("printed", "agrees"),
    [
        ("Before.\nsigma   4.31 -0.70\nbest of 2, by far\nAfter.", True),
        ("sigma 5.22 -0.67 best of 2, by far", False),
        ("sigma 4.22 0.67 best of 2, by far", False),
        ("sigma 4.22 -0.67 best of 3, by far", False),
        ("lapse 4.22 -0.67 best of 2, by far", False),
        ("sigma 4.22 best of 2, by far", False),
    ],
)
def test_an_output_is_held_to_its_words_and_numbers(printed, agrees):
    assert is_printed("sigma 4.22 -0.67\nbest of 2, ... far\n", printed) == agrees


def load(name):
    """Pages share a data set. Where a page shows no number and its fit is slow, part of the data shows that it runs."""
    study = load_once(name)
    table = study.trials.table
    if name == "navarro-2012":
        return replace(study, trials=study.trials.select(table["participant"] == "1"))
    if name == "han-2023-mammals":
        return replace(study, trials=study.trials.select(table["examples"].factorize()[0] % 5 == 0))
    if name == "piantadosi-2016":
        some = table["concept"].isin(table["concept"].unique()[:2])
        return replace(study, trials=study.trials.select(some), taxonomy=bayes.HypothesisSpace.rules(study.objects, 2))
    if name == "lewandowsky-2011":
        return replace(study, trials=study.trials.select(table["participant"] <= "p006"))
    return study


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:These responses are group means")
@pytest.mark.parametrize(
    "page", [x for x in PAGES if Path(x).stem not in RUN_ELSEWHERE and blocks(x, "python") + blocks(x, "sh")]
)
def test_a_pages_examples_give_what_it_shows(page, run_examples, request, capsys, tmp_path, monkeypatch):
    code = "".join(blocks(page, "python"))
    if re.search(r'datasets.load\("(lewis|grant|han|navarro|piantadosi|lewandowsky)', code):
        request.getfixturevalue("data")
    monkeypatch.setattr(datasets, "load", load)
    monkeypatch.chdir(tmp_path)
    names = run_examples(page)
    printed = capsys.readouterr().out
    for shown in blocks(page, "output"):
        assert is_printed(shown, printed), f"{page} shows\n{shown}\nbut printed\n{printed}"
    for line, shown in re.findall(rf"^([\w.]+\(.*\))  # ({NUMBER}(?:, {NUMBER})*)$", code, re.MULTILINE):
        assert np.ravel(eval(line, names)) == pytest.approx([float(x) for x in shown.split(", ")], abs=0.006), line
    for figure in re.findall(r'savefig\("(.*?)"', code):
        assert (tmp_path / figure).stat().st_size > 10_000


def public_callables():
    values = {name: getattr(module, name) for module in (bayes, bayes.plots) for name in module.__all__}
    found = {name: value for name, value in values.items() if callable(value)}
    for kind in filter(inspect.isclass, values.values()):
        methods = {name: getattr(kind, name) for name in dir(kind) if not name.startswith("_")}
        found |= {method.__qualname__: method for method in filter(callable, methods.values())}
    return found


CALLABLES = public_callables()


@pytest.mark.slow
@pytest.mark.parametrize("name", CALLABLES)
def test_a_public_callable_names_its_parameters_and_its_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    function = CALLABLES[name]
    text = inspect.getdoc(function)
    if name not in NOT_CONSTRUCTED:
        described = re.findall(r"\w+", " ".join(re.findall(r"^\S.*", text.partition("Parameters\n---")[2], re.M)))
        assert set(inspect.signature(function).parameters) - {"self", *described} == set()
    result = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(text, {}, name, None, None))
    assert result.attempted
    assert not result.failed


@pytest.mark.parametrize("page", ["README.md", "docs/model.md"])
def test_the_model_is_shown_as_it_stands_in_the_source(page):
    assert blocks(page, "py") == [inspect.getsource(generative.word_learning)]


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", text_of(page)):
            assert ((ROOT / page).parent / target).exists(), f"{page}: {target}"


def test_the_readme_lists_every_page():
    assert set(re.findall(r"^\| \[.*?\]\((docs/.*?)\)", text_of("README.md"), re.MULTILINE)) == set(PAGES[1:])


def test_ci_runs_the_readmes_test_command():
    assert "`make test`" in text_of("README.md")
    assert re.search(r"^make test( |$)", text_of(".ci/run"), re.M)
    windows = re.search(r"`(python -m pytest.*?)`", text_of("README.md"))[1]
    assert f"run: {windows}\n" in text_of(".github/workflows/ci.yml")


def test_the_page_of_commands_lists_them_all():
    table = text_of("docs/commands.md").split("\n\n")[2]
    named = set(re.findall(r"`([a-z-]+)", " ".join(row.split("|")[1] for row in table.splitlines())))
    assert named == {"blicket", *(path.stem.replace("_", "-") for path in ROOT.glob("experiments/commands/[a-z]*.py"))}
