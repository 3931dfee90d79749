"""Simulating studies from a prior or a fit."""
