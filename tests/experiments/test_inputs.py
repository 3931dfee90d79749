from pathlib import Path

import pytest

from experiments.report import Report
from experiments.run import main


@pytest.fixture
def parsed(blicket, monkeypatch):
    """The arguments that a command gets from a shell that expands no pattern."""
    for name in ("b.jpg", "a.jpg", "whats", "one/fit.nc", "two/fit.nc", "trials.csv"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).touch()

    def parse(line):
        seen = []
        monkeypatch.setattr(f"experiments.commands.{line.split()[0]}.run", lambda x: seen.append(x) or Report("", ""))
        assert main(line.split()) == 0
        return seen[0]

    return parse


def test_patterns_for_photos_and_fits_are_expanded(parsed):
    args = parsed("predict --examples *.jpg --queries ?.jpg whats")
    assert (args.examples, args.queries) == (["a.jpg", "b.jpg"], ["a.jpg", "b.jpg", "whats"])
    assert parsed("perceive *.jpg").images == [Path("a.jpg"), Path("b.jpg")]
    assert parsed("compare */*.nc").inputs == [Path("one/fit.nc"), Path("two/fit.nc")]


def test_labels_formulas_and_patterns_for_tables_stay_as_typed(parsed):
    args = parsed("predict --examples what? --queries *.png")
    assert (args.examples, args.queries) == (["what?"], ["*.png"])
    args = parsed("compare *.csv --effect *")
    assert (args.inputs, args.effect) == ([Path("*.csv")], ["*"])
