"""Checks hedgerow against results saved from R's opera. As a script, it takes a folder of them."""

import copy
import json
import sys
from pathlib import Path

import numpy as np

import hedgerow as hr


def read(folder, name):
    return np.loadtxt(folder / name, delimiter=",", skiprows=1)


def errors(folder, case, backend="rust"):
    """The largest error in a weight, and the largest relative error in a prediction or the mean loss."""
    table, expected = read(folder, "forecasts.csv"), read(folder, case["file"])
    kind = {"EWA": hr.Hedge, "FS": hr.FixedShare, "MLpol": hr.MLpol, "BOA": hr.BOA}[case["model"]]
    learner = kind(
        table.shape[1] - 1,
        backend=backend,
        **{name: case[name] for name in ("eta", "alpha", "prior") if name in case},
    )
    awake = read(folder, case["awake"]) if "awake" in case else None
    combiner = hr.Combiner(learner, case["loss"], case["gradient"], quantile=case.get("tau"), robust=False)
    blank = copy.copy(combiner)
    result = combiner.run(table[:, 1:], table[:, 0], awake, record="weights")
    unrecorded = blank.run(table[:, 1:], table[:, 0], awake)
    weights = np.vstack(
        [result.history["weights"] - expected[:, 1:], result.final_weights - case["final_weights"]]
    )
    ratios = [
        np.append(each.predictions / expected[:, 0], each.mean_loss / case["mean_loss"])
        for each in (result, unrecorded)
    ]
    return np.abs(weights).max(), np.abs(np.subtract(ratios, 1)).max()


def convex(folder, oracle):
    table = read(folder, "forecasts.csv")
    return hr.best_convex(table[:, 1:], table[:, 0], oracle["loss"], oracle.get("tau"))


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    saved = json.loads((folder / "cases.json").read_text())
    for case in saved["cases"]:
        print("{:24} weights {:.1e}  predictions {:.1e}".format(case["name"], *errors(folder, case)))
    for oracle in saved["oracles"]:
        ratio = convex(folder, oracle).mean_loss / oracle["convex_mean_loss"]
        print(f"best convex mix, {oracle['loss']}: {ratio:.12f} of opera's loss")
