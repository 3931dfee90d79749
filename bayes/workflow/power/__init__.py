"""Power: the chance that a planned study finds an effect, or picks the true model, worked out by simulating it."""
