"""The layout of a report in a real browser: on a laptop, on a phone, in dark mode and in print."""

import io
import os
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from PIL import Image

from experiments.report import Report

api = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")

pytestmark = pytest.mark.slow

# Each cell holds a value of its own, so that a missing one shows.
WIDE = pd.DataFrame(
    100 + np.arange(3 * 18).reshape(3, 18),
    pd.Index([f"sigma, noise and lapse by order, classes={n}" for n in range(3)], name="model"),
    [f"per_trial_joint_{letter}" for letter in "abcdefghijklmnopqr"],
).assign(photo="a_very_long_file_name_" * 4, clearly_behind=True)
LONG = pd.DataFrame({"mean": 2000 + np.arange(150), "upper": 3000 + np.arange(150)})
BY_LEVEL = pd.DataFrame(
    0.00847,
    pd.MultiIndex.from_tuples([("three first", "three superordinate", "superordinate")]).set_names(
        ["order", "example_level", "query_level"]
    ),
    ["people", "people_lower", "people_upper", "n_answers", "model", "model_lower", "model_upper"],
)
ORANGE = (230, 120, 20)
OUT_OF_SIGHT = """() => [...document.querySelectorAll("td")].filter((cell) => {
  const box = cell.getBoundingClientRect(), rows = cell.closest(".rows").getBoundingClientRect();
  return !box.width || box.right > Math.min(innerWidth, rows.right) + 1 || cell.scrollWidth > cell.clientWidth + 1;
}).map((cell) => cell.textContent)"""


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    names = [os.environ.get("BLICKET_CHROMIUM"), "chromium", "chromium-browser", "google-chrome"]
    if not (path := next(filter(None, map(shutil.which, filter(None, names))), None)):
        pytest.skip("there is no chromium on PATH, and BLICKET_CHROMIUM names none")
    report, figure = Report("Layout", "An answer."), Figure(figsize=(10, 3), layout="constrained")
    plot, photo = figure.subplots(1, 2)
    plot.plot([0, 1], color="black")
    plot.tick_params(labelsize=8)
    photo.imshow(np.full((2, 2, 3), ORANGE, np.uint8), aspect="auto")
    report.figure("figure", figure, "A wide figure")
    report.table("wide", WIDE, "A wide table")
    report.table("four", pd.DataFrame({f"long_name_{n}": [0.5] for n in range(4)}), "Four columns")
    report.table("long", LONG, "A long table")
    report.table("by_level", BY_LEVEL, "People beside the model")
    report.warn("An unbroken name: " + "x" * 100)
    report.write(out := tmp_path_factory.mktemp("report"))
    with api.sync_playwright() as playwright:
        flags = ["--disable-gpu", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"]
        page = playwright.chromium.launch(executable_path=path, args=flags).new_page()
        page.goto((out / "report.html").as_uri())
        yield page


def show(page, width, scheme="light"):
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 800})


@pytest.mark.parametrize("width", [320, 390, 550, 768, 775, 1030, 1366])
def test_every_column_is_on_screen(page, width):
    show(page, width)
    assert page.evaluate(OUT_OF_SIGHT) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert set(WIDE) < set(page.eval_on_selector_all("td", "cells => cells.map((cell) => cell.dataset.column)"))


def test_a_table_by_level_is_not_split(page):
    assert page.locator("figure", has_text="People beside the model").locator("table").count() == 1


def test_a_table_that_fits_a_small_window_stays_a_table(page):
    show(page, 1000)
    assert page.locator("figure", has_text="Four columns").locator("thead").is_visible()
    show(page, 390)
    assert not page.locator("figure", has_text="Four columns").locator("thead").is_visible()


def test_on_a_phone_each_value_has_its_columns_name_and_a_figures_text_is_legible(page):
    show(page, 390)
    cell = page.locator("td", has_text="True").first
    assert cell.evaluate("cell => getComputedStyle(cell, '::before').content") == '"clearly_behind"'
    assert 8 * page.locator("img").bounding_box()["width"] / (10 * 72) >= 9.9  # 8 points of text on 10 inches
    assert page.get_by_text("Scroll sideways").is_visible()
    show(page, 1366)
    assert page.evaluate("[...document.querySelectorAll('.picture')].every((x) => x.scrollWidth <= x.clientWidth)")
    assert not page.get_by_text("Scroll sideways").is_visible()


def test_dark_mode_reverses_a_figures_paper_and_ink_and_keeps_a_photos_colours(page):
    show(page, 1366, "dark")
    pixels = np.asarray(Image.open(io.BytesIO(page.screenshot())).convert("RGB"))
    figure = np.asarray(Image.open(io.BytesIO(page.locator("img").screenshot())).convert("RGB"))
    plot = figure[:, : figure.shape[1] // 2 - 40]
    assert max(np.median(pixels), np.median(plot)) < 40
    assert plot[:, :20].max() > 150  # The labels of the ticks.
    assert tuple(figure[len(figure) // 2, -100]) == ORANGE


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="Poppler's pdftotext is not installed")
@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_in_print_every_column_and_row_appears_on_white(page, paper, tmp_path):
    show(page, 1366, "dark")
    page.pdf(path=(pdf := tmp_path / "report.pdf"), format=paper)
    text = subprocess.check_output(["pdftotext", pdf, "-"], text=True)
    values = [*WIDE.select_dtypes(int).to_numpy().flat, *LONG.to_numpy().flat]
    assert {*map(str, values), *WIDE} <= set(re.findall(r"\w+", text))
    first = Image.open(io.BytesIO(subprocess.check_output(["pdftoppm", "-gray", "-r", "20", "-l", "1", pdf])))
    assert (np.asarray(first) < 60).mean() < 0.03  # Text is 1% of the page, and a dark figure would be 8%.
