"""Long frames as users hold them give the clean result, or an error that names the cause."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from learners import both_backends
from panels import (
    EXPERTS,
    LIBRARIES,
    assert_same,
    by_horizon,
    day,
    every_library,
    ragged,
    reloaded,
    weights_of,
)

import hedgerow as hr

FRAME = ragged(series=5)
EARLY, LATE = FRAME[FRAME.cutoff < day(7)], FRAME[FRAME.cutoff >= day(7)].reset_index(drop=True)


@pytest.fixture(scope="module")
def clean():
    return by_horizon().run(FRAME).predictions


def with_times(change):
    return lambda frame: frame.assign(ds=change(frame.ds), cutoff=change(frame.cutoff))


def with_keys(change):
    return lambda frame: frame.assign(unique_id=change(frame.unique_id))


def numbers(ids):
    return ids.str[5:].astype(int)


FORMS = {
    "nanoseconds": with_times(lambda times: times.dt.as_unit("ns")),
    "seconds": with_times(lambda times: times.dt.as_unit("s")),
    "zoned": with_times(lambda times: times.dt.tz_localize("Europe/Paris")),
    "dates": with_times(lambda times: times.dt.date),
    "text times": with_times(lambda times: times.astype(str)),
    "categorical times": with_times(lambda times: times.astype(str).astype("category")),
    "day numbers": with_times(lambda times: (times - day(5)).dt.days.astype("int8")),
    "float days": with_times(lambda times: (times - day(5)).dt.days.astype(float)),
    "huge integers": with_times(lambda times: (times - day(5)).dt.days + 2**62),
    "categorical keys": with_keys(lambda ids: pd.Categorical(ids, ["unused", *sorted({*ids})[::-1]])),
    "object keys": with_keys(lambda ids: ids.astype(object)),
    "integer keys": with_keys(numbers),
    "date keys": with_keys(lambda ids: day(numbers(ids))),
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow-backed": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "reversed columns": lambda frame: frame[frame.columns[::-1]],
}
OTHER_FORMS = {
    "periods": with_times(lambda times: times.dt.to_period("D")),
    "arrow dates": with_times(lambda times: times.astype("date32[pyarrow]")),
    "arrow zones": with_times(lambda times: times.dt.tz_localize("UTC").astype("timestamp[s, UTC][pyarrow]")),
    "index": lambda frame: frame.set_index(["unique_id", "ds"]),
    "stored index": lambda frame: pa.table(
        frame.set_index(frame.index.to_numpy() * 2).set_index("ds", append=True)
    ),
    "chunks": lambda frame: pa.Table.from_batches(LIBRARIES["arrow"](frame).to_batches(7)),
    "slice": lambda frame: LIBRARIES["arrow"](pd.concat([FRAME[:3], frame])).combine_chunks()[3:],
    "stored periods": lambda frame: LIBRARIES["arrow"](OTHER_FORMS["periods"](frame)),
    "stored bins": lambda frame: LIBRARIES["arrow"](frame.assign(h=pd.cut(frame.h, [0, 1, 2, 3]))),
    "stored period keys": lambda frame: LIBRARIES["arrow"](frame.assign(h=day(frame.h).dt.to_period("D"))),
    "arrow uuids": lambda frame: LIBRARIES["arrow"](frame.drop(columns="unique_id")).append_column(
        "unique_id", pa.array([key.encode().ljust(16) for key in frame.unique_id], pa.uuid())
    ),
    "empty text": with_keys(lambda ids: ids.replace("item 2", "")),
    "reader": lambda frame: LIBRARIES["arrow"](frame).to_reader(7),
    "from polars": lambda frame: pl.from_pandas(frame).to_arrow(compat_level=pl.CompatLevel.newest()),
    "enum": lambda frame: pl.from_pandas(frame).cast({"unique_id": pl.Enum(sorted({*FRAME.unique_id}))}),
}


def assert_gives(clean, form, folder):
    panel = by_horizon()
    first = np.asarray(panel.run(form(EARLY)).predictions)
    panel = reloaded(panel, folder)
    assert_same(
        [*first, *np.asarray(panel.run(form(LATE)).predictions)],
        [*clean[EARLY.index], *clean.drop(EARLY.index)],
    )
    assert len(panel.weights) == panel.n_groups == FRAME.groupby(["unique_id", "h"]).ngroups


@every_library
@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_column_gives_the_clean_result(form, convert, clean, tmp_path):
    assert_gives(clean, lambda frame: convert(FORMS[form](frame)), tmp_path)


@pytest.mark.parametrize("form", OTHER_FORMS)
def test_each_librarys_own_forms_give_the_clean_result(form, clean, tmp_path):
    assert_gives(clean, OTHER_FORMS[form], tmp_path)


def test_the_library_the_types_and_the_zone_may_change_between_calls():
    whole, panel = by_horizon(), by_horizon()
    whole.run(FRAME)
    frame = FORMS["zoned"](FORMS["date keys"](FRAME))
    panel.update(frame.loc[EARLY.index])
    elsewhere = pl.from_pandas(frame).with_columns(
        pl.col("ds", "cutoff").dt.convert_time_zone("Asia/Tokyo").dt.cast_time_unit("ms"),
        pl.col("unique_id").dt.date(),
        pl.col("h").cast(float),
    )
    assert panel.update(elsewhere[:, ::-1]).already_learnt == by_horizon().update(EARLY).learnt
    assert_same(weights_of(panel), weights_of(whole))


@every_library
@pytest.mark.parametrize(
    "keys",
    [(1, 2.5), (day(0), day(1).date()), (np.uint64(1), np.uint64(2**63 + 1))],
    ids=["numbers", "dates", "hashes"],
)
def test_the_weights_show_keys_of_any_mix_of_types(keys, convert):
    panel, rows = hr.Panel(), pd.DataFrame({"ds": [1], "y": 1.5, "a": 1.0, "b": 3.0})
    for key in keys:
        panel.update(convert(rows.assign(unique_id=key)))
    assert weights_of(panel).index.tolist() == ([day(0), day(1)] if keys[0] == day(0) else [*keys])


@every_library
def test_results_are_of_the_frames_library(convert):
    panel, frame = by_horizon(), convert(FRAME)
    assert type(panel.run(frame).predictions) is type(panel.predict(frame[:0])) is type(frame["y"])
    assert type(panel.weights) is type(frame)
    assert list(weights_of(panel).reset_index()) == ["unique_id", "h", *EXPERTS]


def test_pandas_predictions_have_the_frames_index():
    frame = FRAME.set_axis(["same"] * len(FRAME))
    assert by_horizon().run(frame).predictions.index.equals(frame.index)


def changed(column, value, row=4):
    def change(frame):
        frame = frame.copy()
        frame[column] = frame[column].mask(
            frame.index == row, value(frame.loc[row]) if callable(value) else value
        )
        return frame

    return change


ROW_4 = rf"row 4 \(unique_id='{LATE.unique_id[4]}', h={LATE.h[4]}, ds=2026.*\): "
FAULTS = {
    "duplicate": (lambda frame: frame.iloc[[0, 4, 2, 3, 4]], ROW_4 + "it has the same keys as row 1"),
    "null key": (changed("unique_id", None), rf"row 4 \(unique_id=\w+, h={LATE.h[4]}.*'unique_id' is null"),
    "NaN key": (changed("h", np.nan), r"row 4 \(unique_id='item.*the key 'h' is null"),
    "null time": (changed("ds", pd.NaT), r"row 4 \(unique_id='item.*'ds' is null"),
    "null issue": (changed("cutoff", pd.NaT), ROW_4 + "'cutoff' is null"),
    "issued at": (changed("cutoff", lambda row: row.ds), ROW_4 + "'cutoff' must be before 'ds'"),
    "issued after": (changed("cutoff", day(99)), ROW_4 + "'cutoff' must be before 'ds'"),
    "infinite forecast": (changed("noisy", np.inf), ROW_4 + "in column 'noisy', the forecast is inf"),
    "infinite outcome": (changed("y", -np.inf), ROW_4 + "the outcome is -inf"),
    "no key": (lambda frame: frame.drop(columns="h"), "no column 'h' for by=; its columns are"),
    "no outcome": (lambda frame: frame.drop(columns="y"), "no column 'y' for outcome="),
    "no expert": (lambda frame: frame.drop(columns="noisy"), "no column for the expert 'noisy'"),
    "new expert": (lambda frame: frame.assign(extra=1.0), "the column 'extra', which has no role"),
    "text forecast": (lambda frame: frame.assign(noisy="n/a"), "column 'noisy' must hold real numbers"),
    "zone": (FORMS["zoned"], "'ds' holds times with a zone, which do not compare with the earlier"),
    "one zone": (
        lambda frame: frame.assign(cutoff=FORMS["zoned"](frame).cutoff),
        "'cutoff' holds times with",
    ),
    "day first": (with_times(lambda times: times.dt.strftime("%d/%m/%Y")), "'ds' must hold dates, times or"),
    "fractions": (lambda frame: frame.assign(ds=0.5), "or whole numbers, not 0.5"),
    "key type": (FORMS["integer keys"], "'unique_id' holds numbers such as ., but it held text"),
}


@every_library
@pytest.mark.parametrize("call", ["run", "update"])
@pytest.mark.parametrize("fault", FAULTS)
def test_bad_input_is_named_and_changes_nothing(fault, call, convert):
    (spoil, message), panel = FAULTS[fault], by_horizon()
    panel.run(EARLY)
    before = pickle.dumps(panel)
    with pytest.raises((ValueError, TypeError), match=message):
        getattr(panel, call)(convert(spoil(LATE)))
    assert pickle.dumps(panel) == before


@both_backends
@pytest.mark.parametrize("row", ["first", "last"])
def test_a_row_that_the_learner_refuses_is_named_even_if_it_would_wait(row, backend):
    frame = ragged(missing=0)
    own = frame.ds[(frame.unique_id == "item 9") & (frame.h == 2)]
    row = own.idxmin() if row == "first" else own.idxmax()
    panel = by_horizon(hr.Combiner(hr.Hedge(3, horizon=100, scale=1e3, backend=backend)))
    with pytest.raises(ValueError, match=rf"row {row} \(unique_id='item 9', h=2, .*scale"):
        panel.run(changed("y", 1e9, row)(frame))
    assert (panel.labels, panel.n_groups) == (None, 0)


@pytest.mark.parametrize(
    ("frame", "keywords", "message"),
    [
        (FORMS["day numbers"](FRAME), {"by": ["unique_id", "h"]}, "'cutoff' would be taken for an expert"),
        (FRAME, {"issued": "cutoff"}, "'h' would be taken for an expert; name it in by="),
        (FRAME, {"experts": EXPERTS}, "same keys as row"),
        (FRAME, {"experts": ["close", "far"]}, "no column for the expert 'far'"),
        (FRAME[["unique_id", "ds", "y"]], {}, "no columns left"),
        (FRAME[["unique_id", "ds", "y", "close"]].reset_index(), {}, "holds row numbers"),
        (FRAME[["unique_id", "ds", "y", "close", "close"]], {}, "'close' more than once"),
        (FRAME[["unique_id", "ds", "y", "close"]].assign(shop="a"), {}, "if it is no expert, drop it"),
        (
            FRAME[["unique_id", "ds", "y", "close"]].assign(actual=FRAME.y),
            {},
            "'actual' .*the outcome itself",
        ),
        (FRAME.assign(q=50), {"quantile": "q", "experts": EXPERTS}, "row 0 .*strictly between 0 and 1"),
        (FRAME[:0], {"experts": EXPERTS}, "zero rows"),
        (pl.from_pandas(FRAME).lazy(), {}, "collect or compute"),
        (FRAME.to_numpy(), {}, "not ndarray"),
        (FRAME[["unique_id", "ds", "y", "close"]], {"combiner": hr.Combiner(hr.MLpol(2))}, "for 2 experts"),
    ],
)
def test_a_first_frame_that_would_give_a_wrong_result_is_refused(frame, keywords, message):
    with pytest.raises((ValueError, TypeError), match=message):
        hr.Panel(**keywords).run(frame)


def waiting_combiner():
    (combiner := hr.Combiner()).run([[0, 1]], [1], delay=1)
    return combiner


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"combiner": hr.MLpol(2)}, "must be a Combiner"),
        ({"combiner": waiting_combiner()}, "rounds waiting"),
        ({"combiner": hr.Combiner(loss="absolute"), "quantile": "q"}, "pinball loss, not the absolute"),
        ({"combiner": hr.Combiner(hr.BOA(2, prior={"a": 1, "b": 2})), "experts": ["a", "c"]}, "missing .'b'"),
        ({"combiner": hr.Combiner(loss="pinball", quantile=[0.1, 0.9])}, "levels from the column"),
        ({"quantile": 0.9}, "names a column of levels"),
        ({"quantile": [0.1, 0.9]}, "quantile must name one column"),
        ({"issued": "ds"}, "'ds' is named twice: in time and in issued"),
        ({"time": None}, "time must name columns"),
        ({"experts": []}, "experts is empty"),
    ],
)
def test_bad_arguments_are_refused(keywords, message):
    with pytest.raises((ValueError, TypeError), match=message):
        hr.Panel(**keywords)
