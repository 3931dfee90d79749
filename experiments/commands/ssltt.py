"""Learn from simulated experience (Aubret et al., 2024), and test on unseen objects.

Checkpoints go to OUT/checkpoints. The same command goes on from them, so a stopped run loses little, and added
seeds, switch probabilities or controls cost only their own training.
"""

import argparse
import contextlib
import re
import warnings
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from experiments.inputs import load_taxonomy
from experiments.photos.options import count, whole
from experiments.report import Report

if TYPE_CHECKING:
    import pandas as pd

CONTROLS = ["label", "temporal", "shuffled"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    data = parser.add_argument_group("data")
    data.add_argument(
        "clips",
        type=Path,
        metavar="CLIPS",
        help="CATEGORY/clip.mp4, CATEGORY/OBJECT/images/001.jpg, or CATEGORY/photo.jpg",
    )
    contexts = data.add_mutually_exclusive_group(required=True)
    contexts.add_argument("--contexts", type=Path, metavar="FILE", help="columns category and context, or JSON")
    contexts.add_argument("--random-contexts", type=_shape, metavar="8x10", help="draw 8 contexts of 10 categories")
    contexts.add_argument(
        "--co-occurrence", type=Path, metavar="FILE", help="columns scene and category, or category, other and count"
    )
    data.add_argument("--n-contexts", type=count, metavar="N", help="to derive from that (as many as it suggests)")
    data.add_argument("--fps", type=float, default=4.0, help="the most frames per second to keep of a video (4)")
    data.add_argument("--min-objects", type=count, default=2, metavar="N", help="leave out smaller categories (2)")
    data.add_argument("--max-objects", type=count, metavar="N", help="for each category (as many as the smallest has)")
    data.add_argument("--unbalanced", action="store_true", help="keep contexts and categories of unequal size")
    data.add_argument("--test-fraction", type=float, default=0.4, metavar="F", help="share of objects held out (0.4)")
    data.add_argument("--camera-frames", type=count, default=8, metavar="N", help="filmed of each still photo (8)")
    data.add_argument("--data-seed", type=whole, default=0, metavar="S", help="for all the draws above (0)")

    runs = parser.add_argument_group("runs")
    runs.add_argument("--preset", choices=["small", "frozen", "paper"], default="small", help="(small)")
    runs.add_argument(
        "--set", type=_setting, nargs="+", action="extend", default=[], metavar="NAME=VALUE", help="change the preset"
    )
    runs.add_argument(
        "--p-switch", type=float, nargs="+", metavar="P", help="p_c of the main model (0.1), then others for Figure 7"
    )
    runs.add_argument("--controls", nargs="*", choices=CONTROLS, help="models to compare with; all, if none is named")
    runs.add_argument("--seeds", type=count, default=1, metavar="N", help="runs of each model, from --seed on (1)")
    runs.add_argument(
        "--taxonomy", help="test generalization with learned clusters: wordnet, imagenet, a CSV, a folder"
    )
    runs.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N (auto)")
    runs.add_argument("--batch-size", type=count, metavar="N", help="pairs of frames in a step (the preset's)")
    runs.add_argument("--workers", type=whole, default=0, metavar="N", help="processes that decode images (0)")


def run(args: argparse.Namespace) -> Report:
    # First, since it names the extra to install if one is missing.
    from perception import ssltt  # isort: skip

    import bayes
    from experiments.aubret import report_ssltt, run_protocol

    changes = dict(args.set)
    flags = {"p_switch": args.p_switch and args.p_switch[0], "batch_size": args.batch_size}
    flags = {name: value for name, value in flags.items() if value is not None}
    if twice := [name for name in flags if name in changes]:
        raise ValueError(f"{twice[0]} is given by both --{twice[0].replace('_', '-')} and --set. Give one of them.")
    settings = ssltt.Settings.preset(args.preset, **changes | flags)
    train, test = _split(args, settings.image_size)
    taxonomy = None
    if args.taxonomy == "wordnet":
        taxonomy = bayes.Taxonomy.wordnet(leaves=train["category"].unique())
    elif args.taxonomy:
        taxonomy = load_taxonomy(args.taxonomy)
    results = run_protocol(
        train,
        test,
        settings,
        args.out / "checkpoints",
        sweep=args.p_switch or (),
        controls=CONTROLS if args.controls == [] else args.controls or (),
        seeds=range(args.seed, args.seed + args.seeds),
        taxonomy=taxonomy,
        device=args.device,
        workers=args.workers,
    )
    if results is None:
        raise SystemExit(0)  # Under torchrun, the first process writes the report.
    report = report_ssltt(results)
    report.section("Data")
    objects = train.assign(split="train").merge(test.assign(split="test"), how="outer").drop_duplicates("object")
    objects = objects[["context", "category", "object", "split"]].sort_values(["context", "category", "object"])
    report.table("objects", objects.reset_index(drop=True), "The objects, their contexts and their side of the split.")
    return report


def _split(args: argparse.Namespace, image_size: int) -> tuple["pd.DataFrame", "pd.DataFrame"]:
    import sequences
    from bayes.tables import read_table
    from sequences.clips import SIDE

    if args.n_contexts and not args.co_occurrence:
        raise ValueError("--n-contexts is for contexts that are derived. Add --co-occurrence FILE, or leave it out.")
    read_clips = partial(sequences.read_clips, args.clips, fps=args.fps, side=max(SIDE, image_size))
    if args.contexts is None:
        table = args.co_occurrence and read_table(args.co_occurrence, ["category"])
        frames = read_clips()
        sizes = frames.groupby("category")["object"].nunique()
        large = sizes.index[sizes >= args.min_objects]
        if args.co_occurrence:
            contexts = sequences.derive_contexts(table, args.n_contexts, categories=large)
        else:
            contexts = sequences.random_contexts(large, *args.random_contexts, seed=args.data_seed)
    else:
        is_json = args.contexts.suffix.lower() == ".json"
        contexts = sequences.read_contexts(
            args.contexts if is_json else read_table(args.contexts, ["category", "context"])
        )
        frames = read_clips(contexts)
        folders = [path.name for path in sorted(args.clips.glob("[!.]*")) if path.is_dir()]
        if unnamed := [name for name in folders if name not in contexts]:
            warnings.warn(f"Left out {len(unnamed)} folder(s) without a context, such as {unnamed[0]!r}.", stacklevel=1)
    frames = sequences.select_objects(
        frames,
        contexts,
        min_objects=args.min_objects,
        max_objects=args.max_objects,
        balance=not args.unbalanced,
        seed=args.data_seed,
    )
    frames = sequences.simulate_camera(frames, args.camera_frames, seed=args.data_seed)
    return sequences.split_objects(frames, args.test_fraction, seed=args.data_seed)


def _shape(text: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"(\d+)[xX×](\d+)", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not CONTEXTSxCATEGORIES, such as 8x10")
    return int(found[1]), int(found[2])


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE, such as steps=500")
    for number in (int, float):
        with contextlib.suppress(ValueError):
            return name, number(value)
    return name, {"true": True, "false": False}.get(value.lower(), value)
