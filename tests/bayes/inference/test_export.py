import numpy as np


def test_the_frame_holds_the_draws_behind_the_summary(fit):
    frame, summary = fit.to_frame(), fit.summary()
    assert frame.columns.tolist() == summary.index.tolist()
    np.testing.assert_allclose(frame.quantile([0.025, 0.5, 0.975]).T, summary[["lower", "median", "upper"]])
    assert frame.loc[(2, 7), "sigma"] == fit.posterior["sigma"].sel(chain=2, draw=7)
