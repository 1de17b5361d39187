"""A panel's predictions: no look-ahead, however the rows arrive."""

import copy
import pickle
import threading

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from learners import both_backends
from panels import (
    EXPERTS,
    assert_same,
    by_horizon,
    day,
    every_library,
    lone_predictions,
    ragged,
    reloaded,
    weights_of,
)

import hedgerow as hr

FRAME = ragged()
COMBINERS = {
    "default": lambda backend: hr.Combiner(hr.MLpol(3, backend=backend)),
    "plain": lambda backend: hr.Combiner(hr.MLpol(3, backend=backend), "absolute", False, robust=False),
    "boa": lambda backend: hr.Combiner(hr.BOA(3, prior=[1, 2, 3], backend=backend), "percentage"),
    "hedge": lambda backend: hr.Combiner(hr.Hedge(3, eta=0.2, backend=backend), "pinball", quantile=0.8),
    "share": lambda backend: hr.Combiner(hr.FixedShare(3, backend=backend)),
}
GROUPINGS = pytest.mark.parametrize(
    "by", [["unique_id", "h"], ["unique_id"]], ids=["by horizon", "by series"]
)


def panel_by(by, combiner=None):
    return hr.Panel(combiner, by=by, issued="cutoff", experts=EXPERTS)


@both_backends
@GROUPINGS
@pytest.mark.parametrize("name", COMBINERS)
def test_each_prediction_is_a_lone_combiners_that_knew_just_the_outcomes_so_far(name, by, backend):
    predictions = panel_by(by, COMBINERS[name](backend)).run(FRAME).predictions
    assert_same(predictions, lone_predictions(FRAME, COMBINERS[name]("rust"), by))


@pytest.mark.parametrize("series", [1, 3, 9])
def test_few_groups_and_long_ones_agree_on_every_instruction_set(series, simd_level):
    frame = ragged(series, days=3000, horizons=1, missing=0.002, seed=3).drop(columns=["h", "cutoff"])
    predictions = hr.Panel().run(frame).predictions
    for _, rows in frame.sort_values("ds").groupby("unique_id"):
        assert_same(predictions[rows.index], hr.Combiner().run(rows[EXPERTS], rows.y).predictions)


def test_probabilities_are_combined_under_the_log_loss():
    frame = FRAME.assign(y=FRAME.y.dropna() > 10, **dict((FRAME[EXPERTS] / 20).clip(0, 1).items()))
    result, combiner = by_horizon(hr.Combiner(loss="log")).run(frame), hr.Combiner(loss="log")
    frame = frame.astype({"y": float})
    assert_same(result.predictions, lone_predictions(frame, combiner, ["unique_id", "h"]))
    assert_same(result.mean_loss, -np.log(1 - abs(result.predictions - frame.y)).mean())


def test_without_issued_a_row_knows_the_outcomes_before_its_time():
    frame = FRAME.drop(columns="cutoff")
    predictions = hr.Panel(by=["unique_id", "h"]).run(frame).predictions
    assert_same(predictions, lone_predictions(frame, hr.Combiner(), ["unique_id", "h"], issued=None))


def test_a_days_hours_that_are_issued_at_once_know_nothing_of_that_day():
    times = pd.date_range("2026-03-28", periods=24 * 3, freq="h", tz="Europe/Paris")
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(len(times), 4)), columns=["y", *EXPERTS])
    frame = frame.assign(ds=times, cutoff=(times.normalize() - pd.Timedelta(hours=12)).tz_convert("UTC"))
    predictions = hr.Panel(by=None, issued="cutoff").run(frame).predictions
    assert_same(predictions, lone_predictions(frame.assign(all=0), hr.Combiner(), "all"))
    assert_same(predictions[:24], frame[EXPERTS][:24].mean(axis=1))


@GROUPINGS
@pytest.mark.parametrize("changed", [3, 6, 9])
def test_an_outcome_moves_no_prediction_issued_before_its_time(changed, by):
    before = panel_by(by).run(FRAME).predictions
    after = panel_by(by).run(FRAME.assign(y=FRAME.y + 5 * (FRAME.ds == day(changed)))).predictions
    earlier = FRAME.cutoff < day(changed)
    assert before[earlier].equals(after[earlier])
    assert (before - after)[FRAME.cutoff == day(changed)].abs().max() > 0.01


def test_neither_the_order_of_rows_nor_the_threads_matter(many_cores):
    frame = ragged(series=120, days=400)
    is_early, shared, alone = frame.cutoff < day(150), by_horizon(), by_horizon()
    for rows in (frame[is_early], frame):
        first, second = alone.run(rows, threads=1), shared.run(rows, threads=5)
        assert second.predictions.equals(first.predictions)
        assert repr(second) == repr(first)
    assert pickle.dumps(shared) == pickle.dumps(alone)
    with pytest.raises(ValueError, match=f"row {len(frame)} .* same keys"):
        shared.run(
            pd.concat([frame, frame[frame.unique_id == shared.weights.unique_id.iloc[-1]][:1]]), threads=5
        )
    backwards = by_horizon().run(frame.sort_values("ds", ascending=False)).predictions
    assert_same(backwards.sort_index(), by_horizon().run(frame).predictions)


def test_work_of_several_moments_reaches_every_group():
    rng, shape = np.random.default_rng(0), (2100, 64)
    forecasts, outcomes = rng.normal(size=(*shape, 128)), rng.normal(size=shape)
    ds, series = np.indices(shape).reshape(2, -1)
    frame = pd.DataFrame(forecasts.reshape(-1, 128)).assign(unique_id=series, ds=ds, y=outcomes.ravel())
    expected = hr.Batch(hr.Combiner(), 64).run(forecasts, outcomes).predictions
    assert_same(hr.Panel().run(frame).predictions, expected.ravel())


@GROUPINGS
@settings(max_examples=15)
@given(cuts=st.sets(st.integers(0, 13), max_size=5), seed=st.integers(0, 5))
def test_cutting_a_frame_by_issue_changes_no_prediction(cuts, seed, by):
    frame, whole, panel = ragged(series=5, seed=seed), panel_by(by), panel_by(by)
    expected = whole.run(frame).predictions
    for _, part in frame.groupby(np.searchsorted(day(sorted(cuts)), frame.cutoff)):
        assert_same(panel.run(part).predictions, expected[part.index])
        panel = pickle.loads(pickle.dumps(panel))
    assert_same(weights_of(panel), weights_of(whole))


@every_library
@GROUPINGS
@pytest.mark.parametrize("window", [0, 100], ids=["the day's outcomes", "all outcomes so far"])
def test_a_daily_job_that_runs_twice_each_day_repeats_the_backtest(window, by, convert, tmp_path):
    expected, path = panel_by(by).run(FRAME).predictions, tmp_path / "panel.hedgerow"
    panel_by(by).save(path)
    for today in range(15):
        known, new = FRAME[FRAME.ds.between(day(today - window), day(today))], FRAME.cutoff == day(today)
        teaches = known.y.notna() & known[EXPERTS].notna().any(axis=1)
        for learnt in (sum(teaches & (known.ds == day(today))), 0):
            panel = hr.load(path)
            update = panel.update(convert(known))
            assert (update.learnt, update.already_learnt) == (learnt, teaches.sum() - learnt)
            assert_same(panel.predict(convert(FRAME[new].drop(columns="y"))), expected[new])
            panel.save(path)


@pytest.mark.parametrize("issued", ["cutoff", None])
def test_a_days_run_gives_the_same_predictions_when_it_is_retried(issued):
    panel = hr.Panel(by=["unique_id", "h"], issued=issued, experts=EXPERTS)
    for _, rows in FRAME.groupby("cutoff"):
        first, again = panel.run(rows), panel.run(rows)
        assert again.predictions.equals(first.predictions)
        assert (again.learnt, again.already_learnt, again.unpredicted) == (0, first.learnt, 0)


def test_a_backtest_that_is_run_again_learns_nothing_and_does_not_look_ahead():
    panel = by_horizon()
    first, weights = panel.run(FRAME), weights_of(panel)
    again = panel.run(FRAME)
    assert (again.learnt, again.already_learnt, again.new_groups) == (0, first.learnt, 0)
    assert weights_of(panel).equals(weights)
    lost = again.predictions.isna() & first.predictions.notna()
    assert 0 < lost.sum() <= again.unpredicted
    assert_same(again.predictions[~lost], first.predictions[~lost])


def one_series(days):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.normal(size=(days, 4)), columns=["y", *EXPERTS])
    return frame.assign(unique_id="a", ds=np.arange(days))


def test_a_late_outcome_is_learnt_once_when_it_comes(tmp_path):
    frame, panel, lone, late = one_series(200), hr.Panel(), hr.Combiner(), [3, 52, 130]
    panel.update(frame[:-1].assign(y=frame.y[:-1].drop(late)))
    panel = reloaded(panel, tmp_path)
    assert panel.update(frame[:-1]) == hr.PanelUpdate(rows=199, learnt=3, already_learnt=196, new_groups=0)
    assert panel.update(frame[:-1]).learnt == 0
    # The last outcome was still waiting, so the late ones go before it.
    order = [*frame.index[:198].drop(late), *late, 198]
    lone.run(frame[EXPERTS].to_numpy()[order], frame.y.to_numpy()[order])
    assert_same(panel.predict(frame[-1:]), [lone.predict(frame[EXPERTS].iloc[-1])])
    assert_same(panel.weights[EXPERTS], [lone.weights])


@settings(max_examples=20)
@given(seed=st.integers(0, 2**32))
def test_each_row_is_learnt_exactly_once_in_whatever_order_and_however_often_it_comes(seed):
    frame, panel, seen = ragged(series=3, days=130, missing=0), panel_by("unique_id"), set()
    for share in (0.1, 0.3, 0.3, 0.8, 1):
        rows = frame.sample(frac=share, random_state=np.random.default_rng([seed, len(seen)]))
        update = panel.update(rows)
        assert (update.learnt, update.already_learnt) == (
            len({*rows.index} - seen),
            len({*rows.index} & seen),
        )
        seen |= {*rows.index}


def test_a_row_without_forecasts_is_learnt_when_it_comes_again_with_some():
    frame, panel = one_series(5), hr.Panel()
    assert panel.update(frame.assign(**dict.fromkeys(EXPERTS, np.nan))).learnt == 0
    assert panel.update(frame).learnt == 5


def test_outcomes_that_are_known_early_wait_for_their_time():
    frame, panel = FRAME[FRAME.cutoff <= day(6)], by_horizon()
    panel.update(frame)
    today = FRAME.cutoff == day(7)
    assert_same(panel.predict(FRAME[today]), by_horizon().run(FRAME).predictions[today])


def test_predict_changes_nothing_and_refuses_to_look_ahead():
    panel = by_horizon()
    assert_same(panel.predict(FRAME), FRAME[EXPERTS].mean(axis=1))
    assert (panel.weights, panel.labels, panel.n_groups) == (None, None, 0)
    panel.run(FRAME)
    before = pickle.dumps(panel)
    later = FRAME.assign(ds=FRAME.ds + pd.Timedelta(days=30), cutoff=FRAME.cutoff + pd.Timedelta(days=30))
    weights = weights_of(panel).loc[zip(later.unique_id, later.h, strict=True)].to_numpy()
    awake = later[EXPERTS].notna().all(axis=1)
    assert_same(panel.predict(later)[awake], (weights * later[EXPERTS]).sum(axis=1)[awake])
    with pytest.raises(ValueError, match=r"row \d+ \(unique_id='item \d+', h=\d.*would look ahead"):
        panel.predict(FRAME)
    assert pickle.dumps(panel) == before


@both_backends
def test_a_new_group_starts_from_the_template_which_is_left_alone(backend):
    template = hr.Combiner(hr.MLpol(3, backend=backend))
    template.run(one_series(9)[EXPERTS[::-1]], one_series(9).y)
    panel, is_early = by_horizon(template), FRAME.unique_id < "item 2"
    panel.run(FRAME[is_early])
    result = panel.run(late := FRAME[~is_early])
    assert result.new_groups == late.groupby(["unique_id", "h"]).ngroups
    assert (template.rounds, panel.labels) == (9, tuple(EXPERTS[::-1]))
    flipped = late.rename(columns=dict(zip(EXPERTS, EXPERTS[::-1], strict=True)))
    assert_same(result.predictions, lone_predictions(flipped, template, ["unique_id", "h"]))


def with_levels(frame, levels=(0.5, 0.1, 0.9)):
    """Experts whose quantiles are in order, but far apart."""
    spreads = np.array([0.1, 1, 0.3])
    parts = [frame.assign(level=q, **dict((frame[EXPERTS] + (q - 0.5) * spreads).items())) for q in levels]
    return pd.concat(parts).sample(frac=0.95, random_state=0).reset_index(drop=True)


@both_backends
def test_quantiles_are_the_sorted_predictions_of_a_combiner_for_each_level(backend):
    frame, keys = with_levels(FRAME), ["unique_id", "h", "ds"]
    result = by_horizon(hr.Combiner(hr.MLpol(3, backend=backend)), quantile="level").run(frame)
    lone = pd.concat(
        lone_predictions(rows, hr.Combiner(loss="pinball", quantile=level), keys[:2])
        for level, rows in frame.groupby("level")
    )
    frame = frame.assign(lone=lone, found=result.predictions).dropna(subset="lone")
    in_order = frame.sort_values([*keys, "level"])
    assert (in_order.groupby(keys).lone.diff() < 0).sum() > 20
    assert_same(in_order.found, frame.sort_values([*keys, "lone"]).lone)
    errors = frame.found - frame.y
    pinball = ((errors > 0) - frame.level) * errors
    assert_same([result.mean_loss, result.summary()["combination"]["mean loss"]], [pinball.mean()] * 2)
    listed = [line["combination"] for line in result.summary(by="level").values()]
    assert_same(listed, pinball.groupby(frame.level).mean())


def test_a_daily_job_of_quantiles_repeats_the_backtest(tmp_path):
    frame = with_levels(FRAME)
    frame = frame[(frame.level < 0.9) | (frame.cutoff > day(5))]
    expected, panel = by_horizon(quantile="level").run(frame).predictions, by_horizon(quantile="level")
    for today, rows in frame.groupby("cutoff"):
        panel.update(frame[frame.ds <= today].astype({"level": "float32"}))
        assert_same(panel.predict(rows), expected[rows.index])
        panel = reloaded(panel, tmp_path)
    assert sorted({*panel.weights.level}) == [0.1, 0.5, 0.9]


@both_backends
@pytest.mark.parametrize("saver", ["rust", "numpy"])
def test_a_saved_panel_carries_on_on_either_backend(saver, backend, tmp_path):
    panel, is_early = by_horizon(hr.Combiner(hr.BOA(3, backend=saver))), FRAME.cutoff < day(4)
    panel.run(FRAME[is_early])
    panel.note = "nightly"
    loaded, copied = reloaded(panel, tmp_path, backend), copy.copy(panel)
    assert (loaded.note, loaded.labels, loaded.n_groups) == ("nightly", panel.labels, panel.n_groups)
    expected = panel.run(FRAME[~is_early])
    assert expected.new_groups > 0
    assert copied.run(FRAME[~is_early]).predictions.equals(expected.predictions)
    assert_same(loaded.run(FRAME[~is_early]).predictions, expected.predictions)
    assert_same(weights_of(reloaded(loaded, tmp_path)), weights_of(panel))


def test_a_file_grows_by_less_than_a_byte_for_each_row(tmp_path):
    def size(days):
        ds, h, series = np.indices((days, 4, 200)).reshape(3, -1)
        dates = pd.bdate_range("2020-01-01", periods=days + 4)
        keys = {"unique_id": series, "h": h, "ds": dates[ds + h + 1], "cutoff": dates[ds]}
        (panel := by_horizon()).update(
            pd.DataFrame({**keys, "y": np.where(ds % 7, 1, np.nan), "a": 0, "b": 2})
        )
        panel.save(tmp_path / "panel")
        return (tmp_path / "panel").stat().st_size

    assert size(600) - size(100) < 500 * 4 * 200


def test_a_second_thread_may_read_but_not_change_a_panel_in_use():
    panel, entered, leave = by_horizon(), threading.Event(), threading.Event()

    class Slow(pd.DataFrame):
        def __len__(self):
            entered.set()
            leave.wait(10)
            return super().__len__()

    (worker := threading.Thread(target=panel.run, args=[Slow(FRAME)])).start()
    entered.wait(10)
    with pytest.raises(RuntimeError, match="in use by another call"):
        panel.update(FRAME)
    assert copy.copy(panel).n_groups == 0
    leave.set()
    worker.join()
    assert panel.n_groups > 0


def test_ctrl_c_leaves_a_panel_as_it_was(request):
    panel, frame = hr.Panel(hr.Combiner(hr.MLpol(3, backend="numpy"))), one_series(200_000)
    panel.run(frame[:5])
    before = pickle.dumps(panel)
    request.getfixturevalue("ctrl_c")
    with pytest.raises(KeyboardInterrupt):
        panel.run(frame)
    assert pickle.dumps(panel) == before
    assert panel.update(frame[:9]).learnt == 4
