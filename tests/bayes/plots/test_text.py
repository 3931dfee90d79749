import io
import re

from hypothesis import given
from hypothesis import strategies as st
from matplotlib import font_manager
from matplotlib.figure import Figure

from bayes.plots.text import find_fonts, fitted
from experiments.report.figures import to_svg

LONG = "a very long description of what the participants were shown, written out in full by the lab, {}"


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
