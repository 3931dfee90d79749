"""Figures as SVG files, and as the page shows them."""

import base64
import io
import re
import warnings
from typing import NamedTuple

import matplotlib
from matplotlib.figure import Figure
from matplotlib.text import Text

from bayes.plots.text import find_fonts

RASTER_DPI = 200
LEGIBLE_PIXELS = 10
PAGE_PIXELS = 992  # No figure is made wider than the page on a laptop.
# The page's background and text in dark mode, as levels of grey.
DARK_PAPER, DARK_INK = 0x18, 0xE6


class Picture(NamedTuple):
    """A figure in the page. A narrower screen than ``least_width``, in pixels, scrolls it rather than shrink it."""

    address: str
    least_width: int


def to_svg(figure: Figure) -> bytes:
    """Letters become outlines. If no installed font has some, all stay text, which the reader's browser draws."""
    outlines = find_fonts(figure)
    with matplotlib.rc_context({"svg.fonttype": "path" if outlines else "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+ .* missing from|Matplotlib currently does not support")
        buffer = io.BytesIO()
        figure.savefig(buffer, format="svg", bbox_inches="tight", dpi=RASTER_DPI, metadata={"Date": None})
    return buffer.getvalue()


def to_picture(figure: Figure, svg: bytes) -> Picture:
    """The SVG as a data address that follows dark mode, and the width at which its smallest text is legible."""
    sizes = [float(text.get_fontsize()) for text in figure.findobj(Text) if text.get_visible() and text.get_text()]
    points = float(re.findall(rb'<svg[^>]* width="([\d.]+)pt"', svg)[0])
    themed = svg.replace(b"</svg>", _dark_style(svg).encode() + b"</svg>")
    address = "data:image/svg+xml;base64," + base64.b64encode(themed).decode()
    return Picture(address, min(round(points * LEGIBLE_PIXELS / min(sizes)), PAGE_PIXELS) if sizes else 0)


def _dark_style(svg: bytes) -> str:
    """A style sheet that reverses the greys, from black to white. Colours and photos stay as they are."""
    rules = [f"svg {{ fill: {_reversed(0)} }}"]  # Black text and markers name no colour.
    for paint, level in sorted(set(re.findall(r"(fill|stroke): #([0-9a-f]{2})\2\2", svg.decode()))):
        rules.append(f'[style*="{paint}: #{level * 3}"] {{ {paint}: {_reversed(int(level, 16))} !important }}')
    return f"<style>@media (prefers-color-scheme: dark) {{ {' '.join(rules)} }}</style>"


def _reversed(level: int) -> str:
    return "#" + f"{round(DARK_INK + (DARK_PAPER - DARK_INK) * level / 255):02x}" * 3
