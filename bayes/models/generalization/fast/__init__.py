"""The exact fast path: tables, built once before sampling, that the equations then run on.

The parameters cannot tell apart hypotheses of one leaf count, size and basic mark that fit the examples alike, so
those are summed into one *component*. Answers that must get the same prediction are counted as one *outcome*.
"""
