"""Programs written against a release keep working, and give the same numbers. The fixture is never regenerated."""

import json
from pathlib import Path

import pytest

from tests import release

RELEASED = json.loads((Path(__file__).parent / "fixtures/release-0.1.0.json").read_text())


def test_every_released_call_is_still_a_valid_one():
    pytest.importorskip("torch")
    now = release.signatures()
    for name, then in RELEASED["signatures"].items():
        placed = [argument for argument in then if argument[1] == "POSITIONAL_OR_KEYWORD"]
        assert now[name][: len(placed)] == placed, name
        assert [argument for argument in then if argument not in now[name]] == [], name
        added = [argument for argument in now[name] if argument not in then and not argument[1].startswith("VAR")]
        assert [argument for argument in added if argument[2] is None] == [], name


def test_every_released_flag_takes_what_it_took():
    now = release.flags()
    for flag, (n_values, default, choices) in RELEASED["flags"].items():
        # Where one value or none was taken, several may be.
        assert now[flag][:2] in ([n_values, default], ["*" if n_values == "?" else n_values, default]), flag
        assert set(choices) <= set(now[flag][2]), flag


def test_seeded_results_are_the_released_ones():
    now = release.exact_numbers()
    for name, then in RELEASED["exact_numbers"].items():
        assert now[name] == pytest.approx(then, rel=1e-9), name


def test_sampled_results_are_the_released_ones():
    now = release.sampled_numbers()
    for name, then in RELEASED["sampled_numbers"].items():
        assert now[name] == pytest.approx(then, rel=0.03, abs=0.01), name
