"""No file that `fit`, `check` or `compare` writes holds a value that identifies a person."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayes
from bayes.core.bound import BoundModel
from bayes.inference.draws import Draws
from experiments.run import main
from tests.bayes.enumeration import animals, study


@pytest.fixture
def rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    taxonomy = bayes.Taxonomy.read(animals())
    frame = bayes.GeneralizationModel(taxonomy, sigma=3, noise=0.1, lapse=0.1).simulate(study(8)).to_frame()
    number = frame.participant.str[1:].astype(int)
    frame = frame.assign(participant=[f"{9 - n:x}f8a9b2c3d4e5f6a7b8c9d0e" for n in number], email="kim@example.org")
    frame = frame.assign(
        comment="I live in Elm Street", age=number + 7350, response=frame.response.where(number != 1, 1)
    )
    frame.to_csv("trials.csv", index=False)
    animals().to_csv("taxonomy.csv", index=False)
    return frame


def everything(folder):
    """All the text in a results folder, with a fit's values."""
    texts = [path.read_bytes().decode(errors="ignore") for path in Path(folder).glob("*.*") if path.suffix != ".nc"]
    for path in Path(folder).glob("*.nc"):
        with xr.open_datatree(path, engine="h5netcdf") as tree:
            texts += [
                str([x.values.tolist() for x in node.variables.values() if x.dtype.kind in "OU"])
                for node in tree.subtree
            ]
    return " ".join(texts)


@pytest.mark.slow
@pytest.mark.parametrize(
    "line", ["check", "fit --fix noise=0.1 guess=0.5 --by order", "compare --fix noise=0.1 guess=0.5 --model a"]
)
def test_results_hold_no_id_and_no_unused_column(rows, line):
    command, *flags = line.split()
    assert main([command, "trials.csv", "--taxonomy", "taxonomy.csv", *flags, "--out", "out"]) == 0
    text = everything("out")
    assert "anon1" in text
    assert [x for x in ("f8a9b2c3", "kim@", "Elm Street", "7351 to") if x in text] == []
    if command == "fit":
        assert set(bayes.load_fit("out/fit.nc").trials.answers) == set(rows) - {"email", "comment", "age"}


def test_the_id_table_maps_back_and_lies_apart(rows, capsys):
    assert main(["check", "trials.csv", "--id-table", "ids.csv", "--keep", "age", "--out", "out"]) == 0
    assert pd.read_csv("ids.csv").values.tolist() == [
        [f"anon{n}", x] for n, x in enumerate(rows.participant.unique(), 1)
    ]
    assert "7351 to 7358" in everything("out")
    for path, cause in (("out/ids.csv", "lies among the results"), ("trials.csv", "holds something else")):
        assert main(f"check trials.csv --id-table {path} --out out".split()) == 2
        assert cause in capsys.readouterr().err


def test_a_saved_fit_gives_each_code_its_own_persons_effects(rows):
    """The ids sort in the opposite order to their codes."""
    model = bayes.GeneralizationModel(bayes.Taxonomy.read(animals()), sigma=3, noise=0.1, lapse=0.1)
    bound = BoundModel(model.replace(effects={"lapse": "(1 | participant)", "sigma": "participant"}), rows)
    rng, sizes = np.random.default_rng(0), {"chain": 2, "draw": 20} | {dim: len(x) for dim, x in bound.coords.items()}
    variables = {name: ("chain", "draw", *dims) for name, dims in bound.population.variables.items()}
    posterior = xr.Dataset(
        {name: (dims, rng.random([sizes[x] for x in dims])) for name, dims in variables.items()}, bound.coords
    )
    draws = Draws(bound, posterior, xr.Dataset(), {"seed": 0, "intervals": "model", "draws": 20, "warmup": 0})
    fit = bayes.Fit(draws, draws)
    fit.save("fit.nc")
    fit.save("whole.nc", keep=["participant", "age"])
    loaded, whole = bayes.load_fit("fit.nc"), bayes.load_fit("whole.nc")
    np.testing.assert_allclose(loaded.log_likelihood("participant"), fit.log_likelihood("participant"))
    assert loaded.trials.table.participant.unique().tolist() == [f"anon{n}" for n in range(1, 9)]
    assert whole.trials.table.participant.unique().tolist() == rows.participant.unique().tolist()
    assert ("age" in whole.trials.table, "email" in whole.trials.table, "email" in fit.trials.table) == (
        True,
        False,
        True,
    )
    with pytest.raises(ValueError, match="saved with keep="):
        loaded.per_level(by="age")
