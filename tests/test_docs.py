"""The examples in the README, the manual and the docstrings run. The pages on photos and SSLTT have their own tests."""

import doctest
import importlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize("page", ["README.md", "docs/fitting.md", "docs/model.md"])
def test_page(page, run_examples, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "bayes" in run_examples(page)


@pytest.mark.parametrize("module", ["model.model", "spaces.space", "spaces.taxonomy", "trials.reader"])
def test_docstrings(module):
    result = doctest.testmod(importlib.import_module(f"bayes.{module}"))
    assert result.attempted
    assert not result.failed


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


@pytest.mark.parametrize("package", ["bayes", "bayes.plots", "perception", "perception.ssltt", "sequences"])
def test_the_api_page_lists_every_public_name(package):
    page = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    if package.startswith("perception"):
        pytest.importorskip("torch")
    assert [name for name in importlib.import_module(package).__all__ if not re.search(rf"[`.]{name}\b", page)] == []
