"""Fitting: finding modes, NUTS, importance sampling, diagnostics, and the fit with its file."""
