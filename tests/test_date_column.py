"""A Polars or Arrow frame's one date column serves as its index."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from learners import assert_close, random_losses

import hedgerow as hr

DAYS = pd.date_range("2026-01-01", periods=30)
VALUES, OUTCOMES = random_losses(30, 2), np.linspace(0, 1, 30)
KINDS = {"dates": DAYS.date, "times": DAYS.as_unit("ms"), "zoned": DAYS.tz_localize("Asia/Tokyo")}
every_kind = pytest.mark.parametrize("days", KINDS.values(), ids=KINDS)
both_libraries = pytest.mark.parametrize("library", [pl.from_arrow, pa.table], ids=["polars", "arrow"])


def table(days):
    return pa.table({"a": VALUES[:, 0], "day": days, "b": VALUES[:, 1]})


@both_libraries
@every_kind
def test_it_is_no_expert_and_goes_on_the_axis(library, days):
    frame, expected = library(table(days)), hr.Combiner().run(VALUES, OUTCOMES)
    result = (combiner := hr.Combiner()).run(frame, OUTCOMES, record="weights")
    assert result.labels == hr.Hedge(2).run(frame).labels == ("a", "b")
    assert_close(result.predictions.to_numpy(), expected.predictions)
    assert (result.plot().lines[0].get_xdata() == DAYS).all()
    assert_close(combiner.update(frame[:1], 0.5), VALUES[0] @ expected.final_weights)


@both_libraries
@every_kind
def test_time_must_run_forwards(library, days):
    with pytest.raises(ValueError, match=r"backwards in forecasts: 2026-01-30.* is followed by 2026-01-29"):
        hr.Combiner().run(library(table(days[::-1])), OUTCOMES)
    frame = library(table(days))
    assert hr.Hedge(2).run(iter([frame[:10], frame[10:]])).rounds == 30
    with pytest.raises(ValueError, match="backwards"):
        hr.Hedge(2).run(iter([frame[10:], frame[:10]]))


def test_arrows_other_type_of_date_serves_too():
    frame = table(days := pa.array(DAYS.date, pa.date64()))
    result = hr.Combiner().run(frame, pa.table({"day": days, "y": OUTCOMES}))
    assert_close(result.predictions.to_numpy(), hr.Combiner().run(VALUES, OUTCOMES).predictions)
    assert (result.plot().lines[0].get_xdata() == DAYS).all()
    assert_close(hr.Hedge(2).update(frame[:1]), VALUES[0].mean())
    with pytest.raises(ValueError, match="backwards"):
        hr.Hedge(2).run(frame[::-1])


@both_libraries
def test_a_missing_date_is_passed_over(library):
    assert hr.Hedge(2).run(library(table([None, *DAYS.date[1:]]))).rounds == 30
    with pytest.raises(ValueError, match="2026-01-30 is followed by 2026-01-01"):
        hr.Hedge(2).run(library(table([*DAYS.date[2:], None, DAYS.date[0]])))


@both_libraries
@every_kind
@pytest.mark.parametrize(
    "form",
    [
        lambda days: pd.Series(OUTCOMES, days),
        lambda days: pl.from_arrow(pa.table({"t": days, "y": OUTCOMES})),
    ],
)
def test_it_must_line_up_with_the_outcomes(library, days, form):
    frame = library(table(days))
    assert hr.Combiner().run(frame, form(days)).rounds == 30
    with pytest.raises(ValueError, match="does not line up"):
        hr.Combiner().run(frame, form(days + pd.Timedelta(days=1)))
    assert hr.Combiner().run(pd.DataFrame(VALUES, days), form(days)).rounds == 30


@both_libraries
def test_two_date_columns_are_refused(library):
    with pytest.raises(TypeError, match="column 'day' of forecasts must hold real numbers, not dates"):
        hr.Combiner().run(library(table(DAYS).append_column("issued", pa.array(DAYS))), OUTCOMES)


def test_it_needs_no_pandas():
    program = """
import datetime, sys
import hedgerow as hr, polars as pl
days = [datetime.date(2026, 1, day) for day in (1, 2)]
frame = pl.DataFrame({"day": days, "a": [1.0, 2.0], "b": 0.0})
hr.Combiner().run(frame, pl.DataFrame({"day": days, "y": [0.5, 0.7]}))
hr.Hedge(2).run(iter([frame[:1], frame[1:]]))
assert "pandas" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)
