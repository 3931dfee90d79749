"""Users' text in figures: never mathematics, short enough to fit, and in a font that has its characters."""

import textwrap
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text


def literal(text: object) -> str:
    """Text that matplotlib will not take for mathematics."""
    return str(text).replace("$", r"\$")


def fitted(labels: Iterable[object], width: int, lines: int = 1) -> list[str]:
    """Literal labels, wrapped to so many letters and lines, and numbered if what was cut out told them apart."""
    texts = [str(label) for label in labels]
    short = [_wrapped(text, width, lines) for text in texts]
    if len(set(short)) < len(set(texts)):
        short = [_wrapped(f"{number}. {text}", width, lines) for number, text in enumerate(texts, 1)]
    return [literal(text) for text in short]


def _wrapped(text: str, width: int, lines: int) -> str:
    """Too long a text loses its middle, since names tend to differ at their ends."""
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
