"""Is the power that a pilot predicts the power that real studies have?

The pilot is all of Lewis & Frank's people. A real study draws half of its people from each order, with replacement, and
is fitted as a user would fit it. This prints the table of docs/planning.md, and the time of the predicted curve.

    python scripts/power_check.py                    # every column
    python scripts/power_check.py --columns real
"""

import argparse
import warnings

import numpy as np
import pandas as pd

import bayes
from bayes.core.numbering import members
from bayes.core.simulation import of_people
from experiments.speed.planning import EFFECT, SETS, SIZES, pilot, power_curve

COLUMNS = ("predicted", "real", "no-effect")


def real_power(fit: bayes.Fit, n: int, seed: int) -> float:
    """The share of studies of ``n`` real people whose interval leaves out 0. A person keeps all their sessions."""
    trials, rng, found = fit.trials, np.random.default_rng([seed, n]), []
    rows = members(trials.person[trials.row_trial])
    groups = members(pd.factorize(trials.table["order"].groupby(trials.person).first())[0])
    for number in range(SETS):
        study = of_people(trials, [rows[person] for group in groups for person in rng.choice(group, n // len(groups))])
        draws = fit.model.fit(study, seed=number, draws=300, progress=False).posterior[EFFECT]
        lower, upper = np.quantile(draws, [0.025, 0.975])
        found.append(lower > 0 or upper < 0)
    return float(np.mean(found))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--columns", nargs="+", choices=COLUMNS, default=COLUMNS, help="(default: all)")
    parser.add_argument("--jobs", type=int, default=1, help="worker processes for the predicted curve (default: 1)")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    warnings.simplefilter("ignore")  # Every study counts, whatever its fit warns of.
    table = pd.DataFrame(index=pd.Index(SIZES, name="participants"))
    if "predicted" in args.columns:
        timed = power_curve(None, args.seed, args.jobs)
        print(timed.round(3).to_string(index=False), flush=True)
        table["predicted"] = timed.filter(like="power_").iloc[0].to_numpy()
    fit = pilot(None, args.seed)
    if "real" in args.columns:
        table["real"] = [real_power(fit, n, args.seed) for n in SIZES]
    if "no-effect" in args.columns:
        table["no effect"] = bayes.power(fit, values={EFFECT: 0}, participants=SIZES, sets=SETS, seed=args.seed)[
            "power"
        ]
    print(table.round(3))


if __name__ == "__main__":
    main()
