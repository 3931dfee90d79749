"""Trials: examples, queries and people's responses."""
