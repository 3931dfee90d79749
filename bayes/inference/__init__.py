"""Fitting: finding modes, NUTS, importance sampling, diagnostics, predictive draws, and the fit with its file."""
