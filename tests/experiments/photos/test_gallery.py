import numpy as np
import xarray as xr

import bayes
from experiments.photos.gallery import warn_of_doubtful
from experiments.report import Report


def test_doubt_among_close_relatives_draws_no_warning():
    taxonomy = bayes.Taxonomy.from_edges(
        [(f"leaf {n}", f"family {n // 3}") for n in range(180)] + [(f"family {n}", "all") for n in range(60)]
    )
    chances = np.zeros((3, 180))
    chances[0, 0], chances[1, [0, 1, 2]], chances[2, [0, 3, 6, 9]] = 1, 1 / 3, 1 / 4
    percepts = xr.DataArray(chances, {"item": ["sure", "kin", "odd"], "leaf": [f"leaf {n}" for n in range(180)]})
    assert warn_of_doubtful(Report("", ""), percepts, taxonomy) == ["odd"]
    assert warn_of_doubtful(Report("", ""), percepts, None) == ["odd", "kin"]
