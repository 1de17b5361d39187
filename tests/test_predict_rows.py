"""`Combiner.predict` for many rows is `predict` for each of them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from learners import assert_close, both_backends, random_losses, state

import hedgerow as hr

LAYOUTS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "strided": lambda values: np.repeat(values, 2, axis=1)[:, ::2],
    "lists": np.ndarray.tolist,
}


def trained(n, rule=hr.MLpol, backend="rust"):
    """With its first expert muted, and rounds waiting."""
    combiner, forecasts = hr.Combiner(rule(n, backend=backend)), random_losses(30, n)
    forecasts[26, 0] = 100
    combiner.run(forecasts, forecasts[:, -1] / 2, delay=3)
    return combiner


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("n", [1, 2, 3, 4, 5, 6, 7, 8, 9, 16, 43])
@pytest.mark.parametrize("rounds", [1, 13, 2100])
def test_each_row_gets_its_own_prediction(layout, n, rounds, simd_level):
    combiner, rows = trained(n, hr.Hedge), random_losses(rounds, n, seed=1)
    rows[1500:1510, -1], rows[1700:1701] = np.nan, np.nan
    before = state(combiner)
    assert_close(combiner.predict(layout(rows)), [combiner.predict(row) for row in rows])
    assert state(combiner) == before


@both_backends
@pytest.mark.parametrize("rule", [hr.MLpol, hr.BOA, hr.FixedShare])
def test_confidences_count(backend, rule):
    combiner, rows = trained(4, rule, backend), np.asfortranarray(random_losses(70, 4, seed=1))
    awake = np.random.default_rng(0).choice([0, 0.3, 1], rows.shape)
    rows[awake == 0] = np.inf
    assert_close(combiner.predict(rows, awake), list(map(combiner.predict, rows, awake)))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("n", [3, 19])
def test_equal_forecasts_average_to_themselves(order, n):
    values = random_losses(50, 1)
    assert (trained(n).predict(np.array(np.tile(values, n), order=order)) == values[:, 0]).all()


def test_a_frame_is_matched_by_name_and_gives_a_series():
    frame = pd.DataFrame(random_losses(20, 3), pd.date_range("2024", periods=20), list("abc"))
    combiner = hr.Combiner()
    assert_close(combiner.predict(frame), frame.mean(axis=1))
    assert combiner.labels == ("a", "b", "c")
    combiner.run(frame, np.zeros(20))
    expected, shuffled = (frame @ combiner.weights)[::-1].rename("prediction"), frame.iloc[::-1, ::-1]
    pd.testing.assert_series_equal(combiner.predict(shuffled), expected)
    for data, kind in (pl.from_pandas(shuffled), pl.Series), (xr.DataArray(shuffled), xr.DataArray):
        predictions = combiner.predict(data)
        assert isinstance(predictions, kind)
        assert_close(predictions.to_numpy(), expected)
    assert isinstance(combiner.predict(frame[:1]), float)


@both_backends
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("bad", [np.inf, -1e200])
def test_a_bad_row_is_named(backend, order, bad):
    rows = np.ones((1100, 3), order=order)
    rows[1090, 2] = bad
    with pytest.raises(ValueError, match="round 1120, expert 2"):
        trained(3, backend=backend).predict(rows)


def test_a_call_that_fails_sizes_nothing():
    combiner = hr.Combiner()
    with pytest.raises(ValueError, match="awake has shape"):
        combiner.predict(np.ones((5, 3)), np.ones((5, 2)))
    with pytest.raises(ValueError, match="round 1"):
        combiner.predict(pd.DataFrame({"a": [1, np.inf]}))
    assert (combiner.labels, combiner.weights) == (None, None)
    with pytest.raises(ValueError, match="transposed"):
        trained(3).predict(np.ones((3, 5)))


@pytest.mark.parametrize("order", "CF")
def test_rows_that_are_shared_among_threads_keep_their_places(order, many_cores):
    rng = np.random.default_rng(0)
    (combiner := hr.Combiner()).run(rng.random((20, 9)), rng.random(20))
    forecasts = np.array(rng.random((50_001, 9)), order=order)
    expected = forecasts @ combiner.weights
    for row in (7, 30_000, 50_000):
        forecasts[row, combiner.weights.argmax()] = np.nan
        expected[row] = combiner.predict(forecasts[row])
    np.testing.assert_allclose(combiner.predict(forecasts), expected, rtol=1e-12)
    forecasts[[20_000, 45_000], 3] = np.inf
    with pytest.raises(ValueError, match="round 20020, expert 3"):
        combiner.predict(forecasts)
