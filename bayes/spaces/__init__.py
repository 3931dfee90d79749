"""Hypothesis spaces, taxonomies, and the items that are located in them."""
