"""Measure speed and memory beside what one would write instead.

The peers are NumPyro, PyMC, nutpie, Stan and memo-lang, wherever they are installed. Use an idle machine.
"""

import argparse
import os
from importlib.util import find_spec
from pathlib import Path

from experiments.report import Report

PARTS = (
    "gradient",
    "posterior",
    "scaling",
    "large",
    "studies",
    "commands",
    "reading",
    "samplers",
    "people",
    "learning",
    "power",
    "vision",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS[:2], help="(default: gradient posterior)")
    parser.add_argument(
        "--taxonomy", default="imagenet", metavar="T", help="of the simulated study (default: imagenet)"
    )
    parser.add_argument("--n-trials", type=int, default=4000, metavar="N", help="its trials (default: 4000)")
    parser.add_argument("--draws", type=int, default=1000, help="of NUTS and the peers, per chain (default: 1000)")
    parser.add_argument(
        "--models", nargs="+", choices=("shared", "people", "slopes"), help="of --parts samplers (default: all)"
    )
    parser.add_argument(
        "--data-dir", type=Path, metavar="DIR", help="the public data sets' folders (default: download)"
    )


def run(args: argparse.Namespace) -> Report:
    import jax
    import pandas as pd

    from bayes.inference.diagnostics import MAX_R_HAT
    from experiments.inputs import load_taxonomy
    from experiments.speed import benchmarks, contenders, planning, samplers, whole_jobs
    from experiments.speed.workload import simulated

    report, answers = Report("Speed", ""), []

    def add(name: str, table: pd.DataFrame, caption: str) -> None:
        report.table(name, table, caption, show=True)
        report.summary[name] = table.reset_index(drop=table.index.names == [None]).to_dict("records")

    if {"gradient", "posterior", "scaling"} & set(args.parts):
        workload = simulated(load_taxonomy(args.taxonomy), args.n_trials, args.seed)
        report.text(
            f"The simulated study has {len(workload.trials):,} trials of 20 queries, {len(workload.taxonomy):,} "
            f"hypotheses and a dense confusion matrix over {len(workload.taxonomy.leaves):,} leaves."
        )
    if "gradient" in args.parts:
        gradients = benchmarks.gradients(workload)
        ratios = gradients.query("contender != 'blicket'").groupby("noise")["times_slower"].min()
        report.summary["times_faster"] = {f"noise_{case}": ratio for case, ratio in ratios.items()}
        answers.append(
            f"A gradient is {ratios['inferred']:.0f} times faster than the fastest peer's with noise inferred, and "
            f"{ratios['fixed']:.0f} times with noise fixed."
        )
        add("gradient", gradients, "Single precision. The floor is the tables' bytes over the measured bandwidth")
        if absent := [name for name in ("PyMC", "memo") if name not in contenders.available()]:
            report.warn(f"Not installed, so not measured: {', '.join(absent)}. memo-lang needs Python 3.12.")
    if "posterior" in args.parts:
        costs, agreement = whole_jobs.posteriors(workload, args.draws, args.seed)
        for method, problems in costs.pop("problems").items():
            if problems:
                report.warn(f"{method}: {problems}")
        quick = costs.loc["default"]
        answers.append(f"A posterior with an ESS of {quick['ess']:,.0f} takes {quick['seconds']:.0f} s.")
        add("posterior", costs, "Sigma, noise, lapse and guess, from the start of a new process")
        add("agreement", agreement, "The default method against NUTS, with their distance in Monte Carlo errors")
    if "scaling" in args.parts:
        add(
            "scaling",
            whole_jobs.scaling(workload, args.seed),
            "Large studies, in double precision, from the start of a new process",
        )
    if "commands" in args.parts:
        add("commands", whole_jobs.commands(args.data_dir), "Whole commands, reports included")
    if "reading" in args.parts:
        add(
            "reading",
            whole_jobs.reading(432 * args.n_trials, args.seed),
            "Reading a file of single answers, start-up included",
        )
    if "samplers" in args.parts:
        for job in args.models or samplers.JOBS:
            table = samplers.compared(job, args.data_dir, args.draws, args.seed)
            rates = table["ess_per_second"]
            if len(others := rates[rates.index.isin(list(samplers.PEERS))]):
                ratio, best = rates["blicket"] / others.max(), others.idxmax()
                doubt = ", whose chains disagree, so that the ratio is rough" * bool(table["r_hat"][best] > MAX_R_HAT)
                answers.append(f"On {job!r}, blicket is {ratio:.1f} times as efficient as {best}{doubt}.")
            add(f"samplers_{job}", table, f"The model {job!r}, with start-up and compiling")
        if absent := [name for name, (_, package, _) in samplers.PEERS.items() if not find_spec(package)]:
            report.warn(f"Not installed, so not measured: {', '.join(absent)}. They need nutpie and cmdstanpy.")
    if "people" in args.parts:
        add("people", whole_jobs.people(args.data_dir), "Whole commands on people who differ, with an empty cache")
    if "learning" in args.parts:
        add("learning", whole_jobs.learning(args.data_dir), "Whole fits to a study of learning, with an empty cache")
    if "power" in args.parts:
        add("power", planning.power_curve(args.data_dir, args.seed), "A power curve from Lewis & Frank's people")
    if "large" in args.parts:
        add("large", benchmarks.large(args.seed), "Large taxonomies and many queries")
    if "studies" in args.parts:
        add("studies", benchmarks.studies(args.data_dir, args.seed), "Default fits of real data, start-up included")
    if "vision" in args.parts:
        from experiments.aubret.speed import measure
        from experiments.photos.speed import time_extraction

        add("features", time_extraction(seed=args.seed), "Features from photos")
        add("ssltt", pd.DataFrame([measure()]), "Building a stream, and one SSLTT training step")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    machine = f"Measured on {cores} CPU cores, with JAX on {jax.devices()[0].device_kind}."
    report.answer = " ".join([*answers, machine])
    return report
