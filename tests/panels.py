"""Long frames to test panels on, and what lone combiners make of them."""

import copy

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import hedgerow as hr

EXPERTS = ["close", "biased", "noisy"]
LIBRARIES = {
    "pandas": lambda frame: frame,
    "polars": pl.from_pandas,
    "arrow": lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
}
every_library = pytest.mark.parametrize("convert", LIBRARIES.values(), ids=LIBRARIES)


def day(number):
    return pd.Timestamp("2026-03-20") + pd.to_timedelta(number, "D")


def ragged(series=11, days=14, horizons=3, seed=0, missing=0.1):
    """Shuffled rows of series that start and end on different days, with gaps, sleepers and no outcomes."""
    rng, parts = np.random.default_rng(seed), []
    for number in range(series):
        start = rng.integers(days // 2)
        cutoff, h = np.mgrid[start : rng.integers(start, days) + 1, 1 : horizons + 1].reshape(2, -1)
        y = rng.normal(10, 3, days + horizons)[cutoff + h]
        forecasts = y[:, None] + rng.normal([0, 1, 0], [0.5, 0.5, 2], (len(y), 3))
        forecasts[rng.random(forecasts.shape) < missing] = np.nan
        y[rng.random(len(y)) < missing] = np.nan
        keys = {"unique_id": f"item {number}", "h": h, "ds": day(cutoff + h), "cutoff": day(cutoff), "y": y}
        parts.append(pd.DataFrame(keys | dict(zip(EXPERTS, forecasts.T, strict=True))))
    return pd.concat(parts).sample(frac=1 - missing, random_state=seed).reset_index(drop=True)


def by_horizon(combiner=None, **keywords):
    return hr.Panel(combiner, by=["unique_id", "h"], issued="cutoff", **keywords)


def lone_predictions(frame, combiner, by, issued="cutoff"):
    """For each row, a new combiner that is given just the outcomes known at the time."""
    predictions = pd.Series(np.nan, frame.index)
    for _, group in frame.sort_values(["ds", issued or "ds"]).groupby(by):
        forecasts, outcomes, times = (group[columns].to_numpy() for columns in (EXPERTS, "y", "ds"))
        for at, row in enumerate(group.index):
            known = times <= group[issued].to_numpy()[at] if issued else times < times[at]
            lone = copy.copy(combiner)
            for lesson in np.flatnonzero(known):
                lone.update(forecasts[lesson], outcomes[lesson])
            predictions[row] = lone.predict(forecasts[at])
    return predictions


def assert_same(found, expected):
    np.testing.assert_allclose(np.asarray(found, float), np.asarray(expected, float), rtol=1e-9, atol=1e-12)


def weights_of(panel):
    """In the order of the keys."""
    weights = panel.weights if isinstance(panel.weights, pd.DataFrame) else panel.weights.to_pandas()
    return weights.set_index([name for name in weights if name not in panel.labels]).sort_index()


def reloaded(panel, folder, backend=None):
    panel.save(folder / "panel.hedgerow")
    return hr.load(folder / "panel.hedgerow", backend)
