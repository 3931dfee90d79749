"""Encoders, and the cached loop that turns photos into their features."""
