"""Files that a release wrote. Every later release must open them, so they are never regenerated."""

import json
import lzma
import warnings
from contextlib import nullcontext
from pathlib import Path

import h5py
import pytest

import bayes
from bayes.workflow import parts
from experiments.run import main

FIXTURES = Path(__file__).parent.parent / "fixtures"


def test_a_version_1_fit_opens_whole():
    fit = bayes.load_fit(FIXTURES / "fit-v1.nc")
    means = {"sigma": 10.021997, "lapse": 0.098180, "sigma_order[b]": -0.310585, "sigma_participant_sd": 0.962586}
    assert fit.summary()["mean"].to_dict() == pytest.approx(means, abs=1e-6)
    assert fit.predict("rex", "dog2", conditions={"order": "b"}, participant="p1").item() == pytest.approx(0.355808)
    assert fit.log_likelihood().sum("trial").mean().item() == pytest.approx(-28.453583)
    assert "lapse ~ Beta(2, 18)" in repr(fit.model)
    assert fit.model.space.to_frame().query("basic").index.tolist() == ["dog", "cat", "car", "bus"]


def test_version_1_percepts_open_whole():
    percepts = bayes.read_percepts(FIXTURES / "percepts-v1.nc")
    assert percepts.sizes == {"item": 3, "leaf": 12}
    assert percepts.sel(item="b/tom.jpg", leaf=["cat1", "dog1"]).values == pytest.approx([0.89, 0.01])


def test_a_version_1_part_opens_whole():
    assert parts._read(FIXTURES / "part-v1.nc")["total"].values == pytest.approx([-32.94214739, -29.12905611])


RELEASED = json.loads((FIXTURES / "formulas-v1/results.json").read_text())


def unpacked(name, folder):
    (path := folder / f"{name}.nc").write_bytes(lzma.decompress((FIXTURES / f"formulas-v1/{name}.nc.xz").read_bytes()))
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
    with pytest.raises(ValueError, match="codes its effects otherwise"):
        bayes.load_fit(tmp_path / "fit.nc")


@pytest.mark.filterwarnings("ignore:.*as lme4 does")
def test_fitting_a_version_1_model_again_uses_todays_coding(tmp_path):
    offset, space = (bayes.load_fit(unpacked(name, tmp_path)) for name in ("offset", "space"))
    assert (len(offset.summary()), len(offset.model.fit(offset.trials).summary())) == (1, 0)
    with pytest.raises(ValueError, match="put \\+ between terms"):
        space.model.fit(space.trials)
