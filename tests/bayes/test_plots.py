import io
import itertools
import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import font_manager
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

import bayes
from bayes import plots
from bayes.plots.text import find_fonts, fitted
from experiments.report.figures import to_svg

LONG = "a very long description of what the participants were shown, written out in full by the lab, {}"
JAPANESE = "ダルメシアンの写真を三枚見た参加者の条件{}"


def cells(**labels):
    """What `per_level` and `posterior_predictive` give for such a design."""
    rng, shape = np.random.default_rng(0), [len(values) for values in labels.values()]
    people = xr.DataArray(rng.uniform(0.1, 0.9, shape), labels)
    means = {"people": people, "model": people * 0.8}
    found = {
        name + end: x + by for name, x in means.items() for end, by in (("", 0), ("_lower", -0.05), ("_upper", 0.05))
    }
    found["simulated"] = means["model"] + xr.DataArray(np.linspace(-0.05, 0.05, 5), dims="draw")
    levels = xr.Dataset(found)
    return levels.drop_vars("simulated"), levels.assign(simulated_trials=(("draw", "trial_mean"), rng.random((5, 3))))


def figures(pattern):
    def names(n):
        return [pattern.format(number) for number in range(n)]

    levels, check = cells(**{pattern.format(""): names(2)}, example_level=names(4), query_level=names(3))
    taxonomy = bayes.Taxonomy.from_edges([(name, names(4)[3]) for name in names(3)])
    probabilities = xr.DataArray(np.full(4, 0.25), {"hypothesis": list(taxonomy.ids)})
    scores = pd.DataFrame({"elpd_diff": [0, -3, -9], "dse": [0, 1, 2]}, names(3))
    truths = pd.DataFrame({"model": names(2), "parameter": names(2), "truth": 1, "lower": 0, "upper": 2, "mean": 1})
    return [
        *(plots.per_level(levels), plots.scatter(levels), plots.predictive(check)),
        *(plots.hypotheses(probabilities, taxonomy), plots.comparison(scores), plots.recovery(truths)),
    ]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Glyph .* missing from")
@pytest.mark.parametrize("pattern", [LONG, JAPANESE], ids=["long", "Japanese"])
def test_labels_stay_apart_and_within_the_figure_and_leave_room_for_the_data(pattern):
    for figure in figures(pattern):
        FigureCanvasAgg(figure).draw()
        assert figure.bbox_inches.padded(0.02).count_contains(figure.get_tightbbox().corners()) == 4
        assert sum(np.prod(axes.get_position().size) for axes in figure.axes) > 0.25
        for axes in figure.axes:
            boxes = [label.get_window_extent() for label in axes.get_xticklabels() if label.get_text()]
            assert not any(a.overlaps(b) for a, b in itertools.pairwise(boxes))


@given(st.lists(st.text("ab 犬", max_size=80), unique=True, max_size=9), st.integers(10, 30), st.integers(1, 3))
def test_shortened_labels_fit_and_differ(labels, width, lines):
    short = fitted(labels, width, lines)
    assert len(set(short)) == len(labels)
    assert all(text.count("\n") < lines and max(map(len, text.split("\n"))) <= width for text in short)


def test_short_labels_are_left_alone():
    assert fitted(["basic level", "犬", 3, "$5"], 14) == ["basic level", "犬", "3", r"\$5"]


def labelled(text):
    figure = Figure(layout="constrained")
    figure.subplots().set_title(text)
    return figure


def test_a_character_that_the_usual_font_lacks_comes_from_another():
    """matplotlib brings STIX, which has this hiragana."""
    assert ord("の") not in font_manager.get_font(font_manager.findfont("DejaVu Sans")).get_charmap()
    figure = labelled("の")
    assert find_fonts(figure)
    figure.savefig(io.BytesIO())  # A missing glyph would warn, and so fail.
    assert b"<text" not in to_svg(figure)


def test_without_a_font_a_report_leaves_the_text_to_the_browser(monkeypatch):
    own = [font for font in font_manager.fontManager.ttflist if "mpl-data" in font.fname]
    monkeypatch.setattr(font_manager.fontManager, "ttflist", own)
    assert re.search("<text[^>]*>狗和猫</text>", to_svg(labelled("狗和猫")).decode())


def test_a_report_widens_a_figure_only_for_text_that_sticks_out():
    short, long = (float(re.search(rb'width="([\d.]+)pt"', to_svg(labelled(x)))[1]) for x in ("dogs", LONG * 2))
    assert short < 6.6 * 72 < long


def test_twelve_by_twelve_conditions_take_two_panels_with_every_cell_in_its_place():
    levels, check = cells(a=range(12), b=list("lkjihgfedcba"), example_level=["x"], query_level=["far", "near"])
    levels = levels.copy(deep=True)
    levels["people"][3, 4, 0, 1] = np.nan
    people, model, _ = plots.per_level(levels).axes
    np.testing.assert_array_equal(people.images[0].get_array().filled(np.nan), levels.people.values.reshape(12, 24))
    assert model.images[0].get_array()[11, 22] == levels.model.sel(a=11, b="a", query_level="far").item()
    assert [label.get_text() for label in people.get_xticklabels()] == list("lkjihgfedcba")
    ranked, _ = plots.predictive(check).axes
    np.testing.assert_array_equal(ranked.lines[0].get_ydata(), np.sort(check.people.values.ravel()))
