"""Saving and opening fits. The fixtures were written by releases, and are never regenerated."""

import json
import lzma
import warnings
from contextlib import nullcontext
from pathlib import Path

import arviz as az
import h5py
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
import xarray as xr

import bayes
from bayes.workflow import parts
from experiments.run import main
from tests.bayes.enumeration import QUICK, animals, random_trials, random_world

FIXTURES = Path(__file__).parents[2] / "fixtures"


def test_a_version_1_fit_opens_whole():
    fit = bayes.load_fit(FIXTURES / "fit-v1.nc")
    means = {"sigma": 10.021997, "lapse": 0.098180, "sigma_order[b]": -0.310585, "sigma_participant_sd": 0.962586}
    assert fit.summary()["mean"].to_dict() == pytest.approx(means, abs=1e-6)
    assert fit.predict("rex", "dog2", conditions={"order": "b"}, participant="p1").item() == pytest.approx(0.355808)
    assert fit.log_likelihood().sum("trial").mean().item() == pytest.approx(-28.453583)
    assert "The intervals are the model's own" in repr(fit)
    assert "lapse ~ Beta(2, 18)" in repr(fit.model)
    assert fit.model.space.to_frame().query("basic").index.tolist() == ["dog", "cat", "car", "bus"]


def test_version_1_percepts_open_whole():
    percepts = bayes.read_percepts(FIXTURES / "percepts-v1.nc")
    assert percepts.sizes == {"item": 3, "leaf": 12}
    assert percepts.sel(item="b/tom.jpg", leaf=["cat1", "dog1"]).values == pytest.approx([0.89, 0.01])


def test_a_version_1_part_opens_whole():
    assert parts._read(FIXTURES / "part-v1.nc")["total"].values == pytest.approx([-32.94214739, -29.12905611])


RELEASED = json.loads((FIXTURES / "formulas-v1/results.json").read_text())


def unpacked(name, folder, kind="formulas-v1"):
    (path := folder / f"{name}.nc").write_bytes(lzma.decompress((FIXTURES / f"{kind}/{name}.nc.xz").read_bytes()))
    return path


@pytest.mark.slow
@pytest.mark.parametrize("name", RELEASED)
def test_a_version_1_formula_keeps_its_coding_and_warns_where_that_was_wrong(name, tmp_path):
    path, then = unpacked(name, tmp_path), RELEASED[name]
    for _ in range(2):  # Saving it again keeps the coding too.
        with (
            nullcontext() if name in ("subject", "call", "ordered") else pytest.warns(UserWarning, match="as lme4 does")
        ):
            fit = bayes.load_fit(path, trust=name == "call")
        assert fit.summary()["mean"].to_dict() == pytest.approx(then["mean"])
        assert fit.predict("dog1", "dog2", conditions=then["conditions"]).item() == pytest.approx(then["p_yes"])
        fit.save(path)
    assert fit.log_likelihood().sum("trial").mean().item() == pytest.approx(then["log_likelihood"])
    if name == "subject":
        assert fit.predict("dog1", "dog2", participant="p3").item() == pytest.approx(then["p_yes"])


@pytest.mark.parametrize(
    "formula",
    [
        "np.save({}, age)",
        "I(age + log(np.savetxt({}, age)))",
        "(0 + np.save({}, age) | subject)",
        "C(order, levels=np.save({}, age))",
    ],
)
def test_a_files_formula_runs_no_other_function(formula, tmp_path, capsys):
    path, mark = unpacked("call", tmp_path), tmp_path / "mark.npy"
    with h5py.File(path, "r+") as file:
        arguments = json.loads(file["blicket_model"].attrs["arguments"])
        file["blicket_model"].attrs["arguments"] = json.dumps(
            arguments | {"effects": {"sigma": formula.format(repr(str(mark)))}}
        )
    assert main(["compare", str(path), "--out", str(tmp_path / "out")]) == 2
    assert "--trust" in capsys.readouterr().err
    assert not mark.exists()
    with (
        pytest.raises(ValueError, match="cannot be evaluated") if "levels" not in formula else nullcontext(),
        warnings.catch_warnings(action="ignore"),
    ):
        bayes.load_fit(path, trust=True)
    assert mark.exists()


def test_damage_anywhere_in_a_new_file_is_noticed(fit, tmp_path):
    fit.save(path := tmp_path / "fit.nc")
    whole = path.read_bytes()
    for start in [*range(0, len(whole) - 4096, len(whole) // 12), len(whole) - 4096, len(whole) - 80]:
        path.write_bytes(damaged := (whole[:start] + bytes(4096) + whole[start + 4096 :])[: len(whole)])
        if damaged != whole:
            with pytest.raises(ValueError, match="damaged"):
                bayes.load_fit(path)


@pytest.mark.slow
def test_a_file_whose_effects_would_be_coded_otherwise_is_refused(model, trials, tmp_path, monkeypatch):
    model.replace(effects={"sigma": "order"}).fit(trials, method="importance").save(tmp_path / "fit.nc")
    monkeypatch.setattr("formulae.categorical.Treatment.__init__", lambda self, _=None: setattr(self, "reference", "b"))
    with pytest.raises(ValueError, match="codes its effects differently"):
        bayes.load_fit(tmp_path / "fit.nc")


@pytest.mark.filterwarnings("ignore:.*as lme4 does")
def test_fitting_a_version_1_model_again_uses_todays_coding(tmp_path):
    offset, space = (bayes.load_fit(unpacked(name, tmp_path)) for name in ("offset", "space"))
    assert (len(offset.summary()), len(offset.model.fit(offset.trials).summary())) == (1, 0)
    with pytest.raises(ValueError, match="put \\+ between terms"):
        space.model.fit(space.trials)


def test_a_saved_fit_is_the_same_fit(fit, tmp_path):
    fit.save(tmp_path / "fit.nc", keep=["order"])
    loaded = bayes.load_fit(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.summary(), fit.summary())
    pd.testing.assert_frame_equal(loaded.model.space.edges(), fit.model.space.edges())
    xr.testing.assert_allclose(loaded.per_level("order"), fit.per_level("order"))
    assert repr(loaded.model) == repr(fit.model)
    xr.testing.assert_equal(loaded.model_posterior, fit.model_posterior)
    assert list(az.from_netcdf(tmp_path / "fit.nc").posterior.data_vars) == ["sigma", "lapse"]


@pytest.mark.filterwarnings("ignore:This fit explains next to nothing")
def test_percepts_sets_and_own_priors_are_saved(tmp_path):
    class Own(dist.Beta):
        pass

    rng = np.random.default_rng(0)
    world = random_world(rng, photos=True)
    space = bayes.HypothesisSpace.from_sets(world.sets, size={"top": 99})
    priors = {"sigma": dist.TruncatedNormal(5.0, 2.0, low=1.0), "lapse": Own(2.0, 9.0)}
    fit = bayes.GeneralizationModel(space, world.percepts, noise=0.1, **priors).fit(
        random_trials(rng, world, sizes=(2,), negatives=False), **QUICK
    )
    fit.save(tmp_path / "fit.nc")
    loaded = bayes.load_fit(tmp_path / "fit.nc")
    xr.testing.assert_allclose(
        loaded.predict("photo0", ["photo1", "leaf0"]), fit.predict("photo0", ["photo1", "leaf0"])
    )
    assert repr(loaded.model) == repr(fit.model)
    with pytest.raises(ValueError, match="Own is not one of NumPyro's"):
        loaded.model.fit(loaded.trials)


def test_other_files_are_refused_by_name(fit, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("bayes.storage.fits.FORMAT_VERSION", 7)
        fit.save(tmp_path / "later.nc")
    animals().to_csv(tmp_path / "table.nc")
    for name, message in (("later.nc", "format version 7"), ("table.nc", "not a netCDF")):
        with pytest.raises(ValueError, match=f"{name}.*{message}"):
            bayes.load_fit(tmp_path / name)


def test_a_failed_save_leaves_the_earlier_file(fit, tmp_path, monkeypatch):
    def fail(descriptor):
        raise OSError(28, "disk full")

    (tmp_path / "fit.nc").write_text("earlier")
    monkeypatch.setattr("os.fsync", fail)
    with pytest.raises(OSError, match="disk full"):
        fit.save(tmp_path / "fit.nc")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


SECOND = json.loads((FIXTURES / "fit-v2/results.json").read_text())


@pytest.mark.parametrize("name", SECOND)
def test_a_version_2_fit_keeps_its_draws_and_says_that_its_intervals_are_the_models(name, tmp_path):
    path, then, rules_changed = unpacked(name, tmp_path, "fit-v2"), SECOND[name], name in ("sum", "max")
    with pytest.warns(UserWarning, match="no sound use of negative") if rules_changed else nullcontext():
        bayes.load_fit(path).save(again := tmp_path / "again.nc")
    with warnings.catch_warnings(action="ignore"):
        fits = [bayes.load_fit(one) for one in (path, again)]
    for fit in fits:
        expected = pd.DataFrame(then["summary"]).T
        np.testing.assert_allclose(fit.summary().loc[expected.index, expected.columns], expected, rtol=1e-12)
        assert (fit.info["intervals"], "model's own" in fit.intervals) == ("model", True)
        assert any("no sound use" in text for text in fit.problems()) == rules_changed
    if name != "custom":
        conditions = {"order": "late"} if fit.model.effects else None
        assert fit.predict(["pug"], ["collie", "bus"], conditions=conditions).values == pytest.approx(then["predict"])
    if name != "custom" and not rules_changed:
        assert fit.log_likelihood().sum("trial").mean().item() == pytest.approx(then["log_likelihood"])


def test_a_fit_that_arviz_has_saved_again_opens(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    az.from_netcdf(tmp_path / "fit.nc").to_netcdf(tmp_path / "again.nc")
    again = bayes.load_fit(tmp_path / "again.nc")
    pd.testing.assert_frame_equal(again.summary(), fit.summary())
    xr.testing.assert_allclose(again.predict("dog1", "dog2"), fit.predict("dog1", "dog2"))


def test_an_old_fit_that_has_lost_its_model_is_refused_by_cause(tmp_path):
    with xr.open_datatree(unpacked("effect", tmp_path, "fit-v2"), engine="h5netcdf") as tree:
        tree.drop_nodes("blicket_model").to_netcdf(tmp_path / "again.nc", engine="h5netcdf")
    with pytest.raises(ValueError, match="no longer holds its model"):
        bayes.load_fit(tmp_path / "again.nc")
