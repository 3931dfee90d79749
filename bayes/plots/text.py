"""Users' text in figures: never mathematics, short enough to fit, and in a font that has its characters."""

import textwrap
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

import pandas as pd
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text


def literal(text: object) -> str:
    """Text that matplotlib will not take for mathematics, nor leave out of a legend for its leading underscore."""
    return " " * str(text).startswith("_") + str(text).replace("$", r"\$")


def fitted(labels: Iterable[object], width: int, lines: int = 1) -> list[str]:
    """Literal labels of at most ``lines`` lines of ``width`` letters. If cutting makes two alike, all are numbered."""
    texts = [str(label) for label in labels]
    short = [_wrapped(text, width, lines) for text in texts]
    if len(set(short)) < len(texts):
        short = [_wrapped(f"{number}. {text}", width, lines) for number, text in enumerate(texts, 1)]
    return [literal(text) for text in short]


def inches(label: str) -> float:
    """Roughly how wide a label is in the figures' 8-point type."""

    def width(character: str) -> float:
        if unicodedata.east_asian_width(character) in "WF":
            return 0.125
        return 0.035 if character in " .,:|iljft" else 0.067 if character.islower() else 0.078

    return max(sum(map(width, line)) for line in label.split("\n"))


def categories(column: pd.Series, width: int, lines: int = 1, order: Iterable[object] | None = None) -> pd.Categorical:
    """A column with `fitted` labels, which seaborn draws in the given order, or else in that of their appearance."""
    levels = pd.Index(column.unique() if order is None else list(order))
    return pd.Categorical.from_codes(levels.get_indexer(pd.Index(column)), pd.Index(fitted(levels, width, lines)))


def _wrapped(text: str, width: int, lines: int) -> str:
    """A text that is too long loses its middle, since names tend to differ at their ends."""
    wide = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    width = max(3, round(width / (1 + 1.1 * wide / max(len(text), 1))))
    rows, kept = textwrap.wrap(text[: 2 * width * lines], width), width * lines
    while len(rows) > lines:
        kept -= 1
        rows = textwrap.wrap(f"{text[: (kept + 1) // 2]}…{text[len(text) - kept // 2 :]}", width)
    return "\n".join(rows)


def find_fonts(figure: Figure) -> bool:
    """Give each text the installed fonts that it needs, as Chinese does. Returns whether all characters have one."""
    complete = True
    for text in figure.findobj(Text):
        if not text.get_text().isascii():
            own = [font_manager.findfont(_in_family(text, family)) for family in text.get_fontfamily()]
            lacking = set(text.get_text()).difference("\n", *map(_characters, own))
            for family, path in _installed() if lacking else ():
                if lacking & _characters(path):
                    text.set_fontfamily([*text.get_fontfamily(), family])
                    if not (lacking := lacking - _characters(path)):
                        break
            complete &= not lacking
    return complete


def _in_family(text: Text, family: str) -> font_manager.FontProperties:
    properties = text.get_fontproperties().copy()
    properties.set_family(family)
    return properties


def _installed() -> list[tuple[str, str]]:
    """Each upright family and its file, sans serif first. A "last resort" font has a box for every character."""
    fonts = {
        font.name: font.fname
        for font in font_manager.fontManager.ttflist
        if (font.style, font.weight) == ("normal", 400) and "lastresort" not in font.name.lower().replace(" ", "")
    }
    return sorted(fonts.items(), key=lambda font: ("Mono" in font[0], "Sans" not in font[0], font[0]))


@cache
def _characters(path: str) -> frozenset[str]:
    with suppress(OSError, RuntimeError):  # matplotlib's list may name a font that has since been removed.
        if (font := font_manager.get_font(path)).scalable:
            return frozenset(map(chr, font.get_charmap()))
    return frozenset()
