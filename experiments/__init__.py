"""The command line, public data sets, the papers' protocols and reports."""
