"""Figures as SVG."""

import io
import warnings

import matplotlib
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from bayes.plots.text import find_fonts

RASTER_DPI = 200


def to_svg(figure: Figure) -> bytes:
    """Letters become outlines. If no installed font has some, all stay text, which the reader's browser draws."""
    outlines = find_fonts(figure)
    with matplotlib.rc_context({"svg.fonttype": "path" if outlines else "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+ .* missing from|Matplotlib currently does not support")
        if figure.get_constrained_layout() and (svg := _in_one_pass(figure)):
            return svg
        figure.savefig(
            buffer := io.BytesIO(), format="svg", bbox_inches="tight", dpi=RASTER_DPI, metadata={"Date": None}
        )
        return buffer.getvalue()


def _in_one_pass(figure: Figure) -> bytes | None:
    """``savefig`` draws twice to find the edges. A constrained layout keeps within them, but for overlong text."""
    canvas, dpi = figure.canvas, figure.dpi
    try:
        figure.dpi = RASTER_DPI
        FigureCanvasSVG(figure).print_svg(buffer := io.BytesIO(), metadata={"Date": None})
        texts = [text for axes in figure.axes for text in (axes.title, axes.xaxis.label, axes.yaxis.label)]
        loose = [*(text for text in (*texts, *figure.texts) if text.get_text()), *figure.legends]
        fits = all(figure.bbox.padded(1).count_contains(one.get_window_extent().corners()) == 4 for one in loose)
        return buffer.getvalue() if fits else None
    finally:
        figure.set_canvas(canvas)
        figure.dpi = dpi
