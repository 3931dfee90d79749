"""Robust intervals, which allow for people who differ and for answers that go together."""
