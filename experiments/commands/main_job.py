"""Fit the model to built-in group results from two studies of people. This runs when no command is given.

It sets the paper's sigma = 200 beside inferred sigma and noise on Lewis & Frank's (2018) counts, and fits the 20 human
means of Jia et al. (2013) as averages over generated trials. It needs no network.
"""

import argparse

from experiments.report import Report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--taxonomy",
        default="imagenet",
        metavar="T",
        help="where Jia et al.'s trials are generated: imagenet (default), wordnet, a CSV or a folder",
    )
    parser.add_argument("--n-trials", type=int, default=1000, metavar="N", help="trials to generate (default: 1000)")


def run(args: argparse.Namespace) -> Report:
    from experiments.main_job import report_main_job

    return report_main_job(taxonomy=args.taxonomy, n_trials=args.n_trials, seed=args.seed)
