import itertools
import subprocess
import sys

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text

import bayes
from bayes import plots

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
def test_labels_stay_apart_within_the_figure_and_legible_in_a_column_and_leave_room_for_the_data(pattern):
    for figure in figures(pattern):
        FigureCanvasAgg(figure).draw()
        assert figure.bbox_inches.padded(0.02).count_contains(figure.get_tightbbox().corners()) == 4
        assert sum(np.prod(axes.get_position().size) for axes in figure.axes) > 0.2
        smallest = min(text.get_fontsize() for text in figure.findobj(Text) if text.get_text())
        assert smallest * 8.5 / 2.54 / figure.get_figwidth() >= 6
        for axes in figure.axes:
            boxes = [label.get_window_extent() for label in axes.get_xticklabels() if label.get_text()]
            assert not any(a.overlaps(b) for a, b in itertools.pairwise(boxes))


@pytest.mark.slow
def test_users_text_stays_text_and_nothing_global_changes():
    settings, tracked = matplotlib.rcParams.copy(), plt.get_fignums()
    drawn = figures(r"_$\nope{}^$")
    assert all(figure._repr_png_().startswith(b"\x89PNG") for figure in drawn)  # As mathematics, this would not parse.
    assert len(drawn[0].legends[0].texts) == 3
    assert dict.__eq__(matplotlib.rcParams, settings)
    assert plt.get_fignums() == tracked


def test_seaborn_is_not_loaded_before_a_figure_is_asked_for():
    code = "import sys, bayes.plots, experiments.report.figures; sys.exit('seaborn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def points(collection):
    offsets = np.asarray(collection.get_offsets())
    return offsets[offsets[:, 0].argsort()]


def test_people_and_the_model_share_an_axis_in_the_tables_order_and_on_its_scale():
    levels, _ = cells(panel=["z", "a"], example_level=["one", "many"], query_level=["near", "far", "apart"])
    levels = (1 + 6 * levels).assign_attrs(scale=[1, 7], label="Mean rating")
    levels = levels.where((levels.example_level != "one") | (levels.query_level != "near") | (levels.panel != "a"))
    figure = plots.per_level(levels)
    assert [text.get_text() for text in figure.legends[0].texts] == ["near", "far", "apart"]
    assert [text.get_text() for text in figure.axes[1].get_xticklabels()] == ["one", "many"]
    for axes, name in zip(figure.axes, "za", strict=True):
        table = levels.sel(panel=name).to_dataframe().dropna()
        bars, diamonds = sorted(axes.patches, key=lambda bar: bar.get_x()), points(axes.collections[-1])
        assert (axes.get_title(), axes.get_ylabel()) == (f"panel: {name}", "Mean rating")
        np.testing.assert_allclose([bar.get_y() + bar.get_height() for bar in bars], table["people"])
        np.testing.assert_allclose(diamonds[:, 1], table["model"])
        assert all(0 < x - bar.get_x() < bar.get_width() for bar, x in zip(bars, diamonds[:, 0], strict=True))
        for lines, source in zip(axes.collections, ("people", "model"), strict=False):
            ends = [line[:, 1] for line in sorted(lines.get_segments(), key=lambda line: line[0, 0])]
            np.testing.assert_allclose(ends, table[[f"{source}_lower", f"{source}_upper"]])


def test_figures_go_into_the_users_own_axes_and_subfigures():
    levels, check = cells(order=["a", "b"], example_level=["x"], query_level=["near", "far"])
    figure = Figure(layout="constrained")
    left, right = figure.subfigures(1, 2)
    top, middle, bottom = left.subplots(3)
    assert plots.per_level(levels.sel(order="a"), ax=top) is figure
    assert plots.scatter(levels, ax=middle) is plots.predictive(check.sel(order="a"), ax=bottom) is figure
    assert plots.per_level(levels, ax=right) is figure
    assert (len(top.patches), len(right.axes), len(figure.axes)) == (2, 2, 5)
    assert top.get_legend() and right.legends and not figure.legends
    with pytest.raises(ValueError, match=r"2 panels.*SubFigure"):
        plots.per_level(levels, ax=top)
    with pytest.raises(ValueError, match="by is for a Fit"):
        plots.scatter(levels, by="order")


def test_twelve_by_twelve_conditions_take_two_panels_with_every_cell_in_its_place():
    levels, check = cells(a=range(12), b=list("lkjihgfedcba"), example_level=["x"], query_level=["near", "far"])
    levels = levels.copy(deep=True)
    levels["people"][3, 4, 0, 1] = np.nan
    for axes, source in zip(plots.per_level(levels).axes, ("people", "model"), strict=False):
        drawn = axes.collections[0].get_array().filled(np.nan)
        np.testing.assert_array_equal(drawn, levels[source].values.reshape(144, 2))
        assert [label.get_text() for label in axes.get_yticklabels()[:2]] == ["0, l", "0, d"]
    ranked = next(axes for axes in plots.predictive(check).axes if axes.get_xlabel().startswith("Cells"))
    np.testing.assert_array_equal(points(ranked.collections[-1])[:, 1], np.sort(check.people.values.ravel()))


@pytest.fixture(scope="module")
def line():
    """A fit to simulated ratings of 1 to 7 along a line, by a careful group and a careless one."""
    model = bayes.GeneralizationModel(
        bayes.HypothesisSpace.intervals(range(6)), sigma=3, lapse="infer", family="rating", scale=(1, 7), precision=10
    )
    design = pd.DataFrame(itertools.product(range(10), ["2"], range(6)), columns=["participant", "examples", "query"])
    groups = [
        model.replace(lapse=lapse).simulate(design).to_frame().assign(group=group, trial=group)
        for group, lapse in (("careful", 0.02), ("careless", 0.7))
    ]
    return model.replace(effects={"lapse": "group"}).fit(pd.concat(groups), method="importance", progress=False)


@pytest.mark.slow
def test_gradients_and_the_number_game_keep_fitted_conditions_apart_on_the_rating_scale(line):
    expected = line.per_level("group").squeeze("example_level")
    (axes,) = plots.gradients(line).axes
    np.testing.assert_allclose([curve.get_ydata() for curve in axes.lines[:2]], expected["model"])
    (pooled,) = plots.gradients(line, by=[]).axes
    np.testing.assert_allclose(pooled.lines[0].get_ydata(), expected["model"].mean("group"))

    def tops(axes):
        return [bar.vertices[:, 1].max() for bar in axes.collections[0].get_paths()]

    panels = plots.number_game(line).axes
    assert [axes.get_title() for axes in panels] == ["Examples: 2; group: careful", "Examples: 2; group: careless"]
    np.testing.assert_allclose([tops(axes) for axes in panels], expected["model"], atol=0.05)
    np.testing.assert_allclose([points(axes.collections[1])[:, 1] for axes in panels], expected["people"])
    np.testing.assert_allclose(tops(plots.number_game(line, by=[]).axes[0]), expected["model"].mean("group"), atol=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["per_level", "scatter", "predictive", "classes", "arguments"])
def test_a_fit_to_ratings_is_drawn_on_their_scale(line, name):
    panels = [axes for axes in getattr(plots, name)(line, by="group").axes if "Mean rating" in axes.get_ylabel()]
    assert 0.5 < panels[0].get_ylim()[0] < 3
    assert 6.5 < panels[0].get_ylim()[1] < 7.5
