"""Encoders, and the cached loop that turns photos into their features."""

from perception import requirements  # noqa: F401
