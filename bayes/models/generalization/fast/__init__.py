"""The fast path: the generative model's density, computed from tables that are built once before sampling.

Hypotheses with the same leaf count, size, basic mark and features are one *type*: no parameter can tell them apart.
Those of one type that also fit a trial's examples equally well are summed into one *component*.

A *context* is a set of examples and negative examples. A *request* is a context, a query and a group of trials that
share their parameters. Each row of a table belongs to one context and group, and each request is one *cell*.
"""
