"""Time a panel on frames of several shapes, orders and libraries, and its daily job.

python panel.py
"""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

import hedgerow as hr

EXPERTS = [f"model {i}" for i in range(6)]


def long_frame(series, days, horizons=1, first_day=0):
    rng, (cutoff, h, item) = np.random.default_rng(0), np.indices((days, horizons, series)).reshape(3, -1)
    dates = pd.date_range("2000-01-01", periods=first_day + days + horizons, freq="h")[first_day:]
    names, y = pd.array([f"item {i}" for i in range(series)], "str"), rng.normal(size=len(item))
    keys = {"unique_id": names[item], "h": h, "ds": dates[cutoff + h + 1], "cutoff": dates[cutoff], "y": y}
    return pd.DataFrame(keys | {name: y + rng.normal(size=len(y)) for name in EXPERTS})


def show(label, call):
    times = []
    for _ in range(3):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    print(f"{label:58} {min(times) * 1e3:9.2f} ms", flush=True)


def new_panel(by="unique_id", **keywords):
    return hr.Panel(by=by, issued="cutoff", experts=EXPERTS, **keywords)


def backtest(label, frame, **keywords):
    show(f"run, {label}", lambda: new_panel(**keywords).run(frame))


def backtests():
    for series, days in ((10, 10), (2000, 50), (20_000, 50), (200_000, 50), (20_000, 500), (1, 10**6)):
        backtest(f"{series:,} series of {days:,} rows", long_frame(series, days))
    frame = long_frame(20_000, 50)
    backtest("a million rows, sorted by series", frame.sort_values("unique_id", kind="stable"))
    backtest("a million rows, shuffled", frame.sample(frac=1, random_state=0))
    backtest("a million rows, categorical", frame.astype({"unique_id": "category"}))
    backtest("a million rows, Polars", pl.from_pandas(frame))
    backtest("a million rows, Arrow", pa.table(frame))
    result = new_panel().run(frame)
    show("summary of a million rows", result.summary)
    show("summary by series", partial(result.summary, by="unique_id"))
    frame = long_frame(2000, 50, horizons=10)
    backtest("a million rows, by 10 horizons", frame, by=["unique_id", "h"])
    backtest("a million rows, 10 horizons in each group", frame)
    first = frame.groupby(["unique_id", "cutoff"]).ds.transform("min")
    backtest("a million rows, 10 quantiles", frame.assign(ds=first, q=(frame.h + 0.5) / 10), quantile="q")


def daily_job(series, path):
    (panel := new_panel()).run(long_frame(series, 20))
    days = [long_frame(series, 1, first_day=day) for day in range(23, 19, -1)]
    show(f"update, {series:,} groups", lambda: panel.update(days.pop()))
    show(f"predict, {series:,} groups", partial(panel.predict, days[0]))
    show(f"weights, {series:,} groups", lambda: panel.weights)
    show(f"save, {series:,} groups", partial(panel.save, path))
    show(f"load, {series:,} groups, {path.stat().st_size / 1e6:.3g} MB", partial(hr.load, path))


if __name__ == "__main__":
    backtests()
    with tempfile.TemporaryDirectory() as folder:
        for series in (10, 100_000):
            daily_job(series, Path(folder) / "panel.hedgerow")
