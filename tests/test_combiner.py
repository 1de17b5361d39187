import copy
import json
import pickle
from pathlib import Path

import numpy as np
import opera
import pandas as pd
import polars as pl
import pytest
from learners import COMBINING, PLAINEST, assert_close, both_backends, state

import hedgerow as hr

OPERA = Path(__file__).parent / "data/opera_synthetic"
SAVED = json.loads((OPERA / "cases.json").read_text())
every_rule = pytest.mark.parametrize(
    "make",
    [make for make in COMBINING if make.keywords in ({}, {"eta": 0.01}, {"eta": 0.4, "alpha": 0.05})],
    ids=repr,
)
defaults = pytest.mark.parametrize("make", [make for make in COMBINING if not make.keywords], ids=repr)
LOSSES = [
    {"loss": "square"},
    {"loss": "absolute"},
    {"loss": "percentage"},
    {"loss": "pinball", "quantile": 0.8},
]


def data(rounds=60, n=4, missing=0.0, seed=0):
    rng = np.random.default_rng(seed)
    outcomes = 10 + rng.normal(size=rounds)
    forecasts = outcomes[:, None] + rng.normal(size=(rounds, n)) * rng.uniform(0.2, 1, n)
    return np.where(rng.random((rounds, n)) < missing, np.nan, forecasts), outcomes


@both_backends
@pytest.mark.parametrize("case", SAVED["cases"], ids=lambda case: case["name"])
def test_agrees_with_opera(case, backend):
    assert max(opera.errors(OPERA, case, backend)) <= case["tolerance"]


@pytest.mark.parametrize("oracle", SAVED["oracles"], ids=lambda oracle: oracle["loss"])
def test_best_convex_is_at_least_as_good_as_operas(oracle):
    best = opera.convex(OPERA, oracle)
    assert 0.999 * oracle["convex_mean_loss"] < best.mean_loss <= oracle["convex_mean_loss"] * (1 + 1e-10)
    if "exact" in oracle["convex_solver"]:
        assert_close(best.weights, oracle["convex_weights"], 0, 1e-8)


@pytest.mark.parametrize("loss", LOSSES, ids=str)
def test_no_nearby_mix_beats_the_best_convex(loss):
    forecasts, outcomes = data(200, 5)
    forecasts[:, 3], forecasts[:, 4] = forecasts[:, 2], 1e9
    best = hr.best_convex(forecasts, outcomes, **loss)
    assert_close(
        hr.best_convex(1e-20 * forecasts, 1e-20 * outcomes, **loss).weights[:2], best.weights[:2], 1e-6
    )
    for expert in np.eye(5):
        mix = (forecasts @ (0.9999 * best.weights + 0.0001 * expert))[:, None]
        assert hr.Combiner(**loss).run(mix, outcomes).mean_loss >= best.mean_loss * (1 - 1e-12)
    perfect = hr.best_convex(np.column_stack([forecasts, outcomes]), outcomes, **loss)
    assert (perfect.mean_loss, perfect.weights[-1]) == (0, 1)


def test_best_convex_skips_missing_outcomes_and_names_missing_forecasts():
    assert_close(hr.best_convex([[0, 4], [9, np.nan], [2, 6]], [1, np.nan, 3]).weights, [0.75, 0.25])
    with pytest.raises(ValueError, match="round 1, expert 0"):
        hr.best_convex([[0, 4], [np.nan, 1]], [1, 1])


@pytest.mark.parametrize("make", [make for make in COMBINING if make.keywords.get("eta", 0) < 1], ids=repr)
@pytest.mark.parametrize("n", [1, 2, 3, 7, 12, 33, 4101])
@pytest.mark.parametrize("robust", [False, True])
def test_rust_agrees_with_the_reference(make, n, robust, simd_level):
    rng = np.random.default_rng(n)
    for index, loss in enumerate(LOSSES):
        forecasts, outcomes = data(25, n, missing=0.2 * (index % 2), seed=index)
        outcomes[7] = np.nan
        if robust:
            forecasts[12, 0] *= 5
        options = {"delay": index % 3, "awake": rng.choice([0, 0.3, 1, 1], (25, n)) if index == 2 else None}
        ours, unrecorded, theirs = (
            hr.Combiner(make(n, backend=backend), gradient=index != 1, robust=robust, **loss).run(
                forecasts, outcomes, record=record, **options
            )
            for backend, record in (("rust", "weights"), ("rust", ()), ("numpy", "weights"))
        )
        # BOA amplifies the rounding of regrets that are nearly 0, as those of muted experts are.
        # Among thousands some always are: shuffling the columns moves the reference's own weights by 2e-6.
        among_thousands = 30 if n > 1000 and make.kind is hr.BOA else 1
        slack = (100 if robust and make.kind is hr.BOA else 1) * among_thousands
        assert_close(ours.history["weights"], theirs.history["weights"], 1e-7 * slack, 1e-10)
        for result in (ours, unrecorded):
            assert_close(result.predictions, theirs.predictions, 1e-9 * slack)
            assert_close(result.mean_loss, theirs.mean_loss, 1e-7 * among_thousands)


@every_rule
@both_backends
@pytest.mark.parametrize(("rounds", "n", "delay"), [(120, 4, 13), (40, 300, 1), (9, 2, 20)])
def test_a_backtest_with_delay_is_the_live_loop(make, backend, rounds, n, delay):
    forecasts, outcomes = data(rounds, n, missing=0.1)
    awake = np.random.default_rng(1).choice([0, 0.5, 1, 1], forecasts.shape)
    forecasts[5], outcomes[3::11] = np.nan, np.nan
    live, backtest, expected = hr.Combiner(make(n)), hr.Combiner(make(n, backend=backend)), []
    for t, row in enumerate(forecasts):
        expected.append(live.predict(row, awake[t]))
        if t >= delay:
            live.update(forecasts[t - delay], outcomes[t - delay], awake[t - delay])
    assert_close(backtest.run(forecasts, outcomes, awake, delay).predictions, expected)
    assert_close(backtest.weights, live.weights, 1e-7)


@pytest.mark.parametrize("delay", [1, 1500])
def test_a_delay_spans_blocks(delay):
    (forecasts, outcomes), prompt = data(4000, 3), hr.Combiner()
    weights = prompt.run(forecasts, outcomes, record="weights").history["weights"]
    late = hr.Combiner().run(forecasts, outcomes, delay=delay).predictions
    assert_close(late[delay:], np.sum(weights[:-delay] * forecasts[delay:], axis=1))


@both_backends
def test_waiting_rounds_keep_their_order_when_the_delay_changes(backend):
    (forecasts, outcomes), combiner, learnt = data(), hr.Combiner(hr.BOA(4, backend=backend)), []
    for start, stop, delay in [(0, 10, 6), (10, 11, 2), (11, 13, 9), (13, 30, 9), (30, 31, 0)]:
        combiner.run(forecasts[start:stop], outcomes[start:stop], delay=delay)
        learnt.append(combiner.learner.rounds)
    assert learnt == [4, 5, 11, 21, 31]
    assert_close(combiner.weights, hr.Combiner(hr.BOA(4)).run(forecasts[:31], outcomes[:31]).final_weights)


@both_backends
def test_a_round_that_the_learner_would_refuse_never_waits(backend):
    combiner = hr.Combiner(hr.Hedge(2, horizon=9, backend=backend))
    with pytest.raises(ValueError, match=r"round 1: .*scale=1"):
        combiner.run([[0, 0.1], [0, 50]], [0, 0], delay=5)
    assert combiner.rounds == 0


@both_backends
def test_a_sleepers_forecast_is_not_read(backend):
    combiner = hr.Combiner(hr.Hedge(2, backend=backend))
    assert combiner.predict([1.0, np.inf], awake=[1, 0]) == combiner.update([1.0, 1e200], 3, [1, 0]) == 1
    result = combiner.run([[1.0, -np.inf], [1, 3]], [2, 2], awake=[[1, 0], [1, 1]], delay=1)
    assert result.summary()["plain mean"]["mean loss"] == 0.5


@every_rule
def test_predict_and_update_agree_with_run(make):
    (forecasts, outcomes), combiner = data(1100, missing=0.1), hr.Combiner(make(4))
    expected = hr.Combiner(make(4)).run(forecasts, outcomes)
    for row, outcome, prediction in zip(forecasts, outcomes, expected.predictions, strict=True):
        assert_close([combiner.predict(row), combiner.update(row, outcome)], prediction)
    assert_close(combiner.weights, expected.final_weights)


@every_rule
@both_backends
def test_waiting_outcomes_survive_splits_and_saves(make, backend, tmp_path):
    forecasts, outcomes = data(missing=0.1)
    whole, combiner = (hr.Combiner(make(4, backend=backend), "pinball", quantile=0.3) for _ in range(2))
    expected = whole.run(forecasts, outcomes, delay=3).predictions
    combiner.run(forecasts[:20], outcomes[:20], delay=3)
    combiner.save(tmp_path / "combiner")
    for each in (
        hr.load(tmp_path / "combiner"),
        pickle.loads(pickle.dumps(combiner)),
        copy.deepcopy(combiner),
        combiner,
    ):
        assert each.run(forecasts[20:], outcomes[20:], delay=3).predictions.tolist() == expected[20:].tolist()
    assert combiner.predict(forecasts[0]) == combiner.update(forecasts[0], outcomes[0])
    assert combiner.learner.rounds == 61


@every_rule
@both_backends
class TestFaultsSeenElsewhere:
    def test_degenerate_experts(self, make, backend):
        assert hr.Combiner(make(3, backend=backend)).predict([10, 10, 10]) == 10
        forecasts, outcomes = data()
        for table in (forecasts[:, :1], np.tile(forecasts[:, :1], 3)):
            result = hr.Combiner(make(table.shape[1], backend=backend)).run(table, outcomes, record="weights")
            assert result.predictions.tolist() == forecasts[:, 0].tolist()
            assert_close(result.history["weights"], 1 / table.shape[1])
        perfect = hr.Combiner(make(5, backend=backend), gradient=False).run(
            np.column_stack([forecasts, outcomes]), outcomes
        )
        assert np.isfinite(perfect.final_weights).all()
        assert perfect.final_weights.argmax() == 4

    @pytest.mark.parametrize("missing", [0, 0.3])
    def test_reversing_the_columns_changes_nothing(self, make, backend, missing):
        forecasts, outcomes = data(missing=missing)
        results = [
            hr.Combiner(make(4, backend=backend)).run(table, outcomes)
            for table in (forecasts, forecasts[:, ::-1])
        ]
        assert_close(results[0].predictions, results[1].predictions)

    def test_sleepers_get_no_weight_and_latecomers_do_not_take_it_all(self, make, backend):
        forecasts, outcomes = data(200, 5)
        forecasts[:, 4], forecasts[:150, 3] = np.nan, np.nan
        result = hr.Combiner(make(5, backend=backend)).run(forecasts, outcomes, record="weights")
        weights = result.history["weights"]
        assert not weights[:, 4].any()
        assert not weights[:150, 3].any()
        assert weights[150, 3] < 0.5
        assert_close(weights.sum(axis=1), 1)

    @pytest.mark.parametrize("delay", [0, 1, 5])
    def test_no_outcome_is_seen_early(self, make, backend, delay):
        forecasts, outcomes = data()
        changed = outcomes + 3 * (np.arange(60) == 30)
        first, second = (
            hr.Combiner(make(4, backend=backend)).run(forecasts, y, delay=delay).predictions
            for y in (outcomes, changed)
        )
        assert first[: 31 + delay].tolist() == second[: 31 + delay].tolist()
        assert first[31 + delay] != second[31 + delay]

    def test_an_empty_row_or_a_missing_outcome_teaches_nothing(self, make, backend):
        forecasts, outcomes = data()
        expected = hr.Combiner(make(4, backend=backend)).run(forecasts, outcomes)
        table, known = (
            np.insert(forecasts, [9, 9], [[np.nan], [1]], axis=0),
            np.insert(outcomes, 9, [1, np.nan]),
        )
        result = hr.Combiner(make(4, backend=backend)).run(table, known)
        assert_close(result.predictions, np.insert(expected.predictions, 9, [np.nan, 1]), 1e-13)
        assert_close(result.mean_loss, expected.mean_loss, 1e-13)

    def test_bad_values_are_named_and_change_nothing(self, make, backend):
        (forecasts, outcomes), combiner = data(), hr.Combiner(make(4, backend=backend), "percentage")
        combiner.run(forecasts, outcomes, delay=2)
        before, spot = state(combiner), (np.arange(60) == 40)[:, None] & (np.arange(4) == 2)
        with pytest.raises(ValueError, match="round 100, expert 2: the forecast is inf"):
            combiner.run(np.where(spot, np.inf, forecasts), outcomes)
        with pytest.raises(ValueError, match=r"round 100: the outcome is 0.*percentage"):
            combiner.run(forecasts, np.where(spot[:, 2], 0, outcomes))
        with pytest.raises(ValueError, match="round 100, expert 2: awake is 2"):
            combiner.run(forecasts, outcomes, awake=1 + spot)
        with pytest.raises(ValueError, match="round 60: the outcome is -inf"):
            combiner.update(forecasts[0], -np.inf)
        assert state(combiner) == before


@both_backends
@pytest.mark.parametrize("kind", [hr.Hedge, lambda n, **keywords: hr.FixedShare(n, alpha=0, **keywords)])
def test_the_awake_are_renormalised_in_the_log_domain(kind, backend):
    learner = kind(3, eta=1, backend=backend)
    learner.update([-4000, 0, 1])
    weights = hr.Combiner(learner).run([[np.nan, 1, 2]], [1], record="weights").history["weights"]
    assert_close(weights, [[0, 0.731, 0.269]], 0, 1e-3)
    assert learner.rounds == 1


@defaults
@pytest.mark.parametrize("loss", LOSSES, ids=str)
def test_defaults_give_the_same_weights_in_any_units(make, loss):
    forecasts, outcomes = data(missing=0.1)
    megawatts, gigawatts = (
        hr.Combiner(make(4), **loss).run(forecasts * unit, outcomes * unit) for unit in (1000, 1)
    )
    assert_close(megawatts.final_weights, gigawatts.final_weights)


@pytest.mark.usefixtures("many_cores")
def test_threads_change_no_bit():
    forecasts, outcomes = data(20, 30_000, missing=0.01)
    assert (
        len(
            {
                hr.Combiner().run(forecasts, outcomes, threads=threads).predictions.tobytes()
                for threads in (1, 2, 3)
            }
        )
        == 1
    )


def test_bad_arguments_are_named():
    for make in PLAINEST:
        if not make.kind._combines:
            with pytest.raises(ValueError, match=make.kind.__name__):
                hr.Combiner(make(3))
    for keywords in ({"loss": "pinball"}, {"quantile": 0.5}, {"loss": "pinball", "quantile": 1}):
        with pytest.raises(ValueError, match="quantile"):
            hr.Combiner(**keywords)
    with pytest.raises(ValueError, match=r"round 0: .*scale=1"):
        hr.Combiner(hr.Hedge(2, horizon=9)).run([[0, 50]], [0])
    tuned = hr.Combiner(hr.Hedge(2, horizon=9))
    tuned.run([[0, 0.1]] * 3, [0] * 3, delay=2)
    before = state(tuned)
    for row, message in ((np.array([0, 50.0]), "scale=1"), (np.zeros(3), "3"), ([], "forecasts has 0")):
        with pytest.raises(ValueError, match=message):
            tuned.update(row, 0)
    assert state(tuned) == before
    combiner = hr.Combiner()
    with pytest.raises(ValueError, match="2 rounds, but outcomes has 1"):
        combiner.run([[1], [2]], [1])
    with pytest.raises(ValueError, match="forecast is inf"):
        combiner.run([[1, np.inf]], [1])
    with pytest.raises(ValueError, match="delay"):
        combiner.run([[1]], [1], delay=-1)
    assert combiner.learner is None


@pytest.mark.parametrize("library", [pd, pl])
def test_frames_keep_their_labels_and_nulls_are_sleepers(library):
    (forecasts, outcomes), names = data(missing=0.1), list("abcd")
    expected = hr.Combiner().run(forecasts, outcomes, record="weights")
    frame = library.DataFrame(dict(zip(names, forecasts.T, strict=True)))
    frame, combiner = frame.convert_dtypes() if library is pd else frame.fill_nan(None), hr.Combiner()
    combiner.run(frame[:30], outcomes[:30])
    result = combiner.run(frame[names[::-1]][30:], outcomes[30:], record="weights")
    assert isinstance(result.predictions, library.Series)
    assert list(result.history["weights"].columns) == list(combiner.learner.labels) == names
    assert_close(result.history["weights"].to_numpy(), expected.history["weights"][30:])
    assert set(names) < set(pickle.loads(pickle.dumps(result)).summary())


def test_every_kind_of_null_is_missing():
    for null in (None, np.nan, pd.NA):
        combiner = hr.Combiner()
        assert (
            combiner.update([1, null, 3], null)
            == combiner.predict(pd.Series([1, null, 3], dtype=object))
            == 2
        )
        assert combiner.learner.rounds == 0
    for library in (pd, pl):
        assert list(
            hr.Combiner().run(library.DataFrame({"a": [1.0], "never woke": [None]}), [0]).predictions
        ) == [1]


def test_an_index_must_line_up_and_comes_back():
    forecasts, outcomes = data()
    frame = pd.DataFrame(forecasts, pd.date_range("2020", periods=60))
    series = pd.Series(outcomes, frame.index)
    assert hr.Combiner().run(frame, series.to_frame()).predictions.index.equals(frame.index)
    with pytest.raises(ValueError, match="index of outcomes does not line up"):
        hr.Combiner().run(frame, series[::-1])
    with pytest.raises(ValueError, match="index of awake does not line up"):
        hr.Combiner().run(frame, series, awake=frame.notna().reset_index(drop=True))


def test_the_summary_of_the_polls():
    from river.datasets import TrumpApproval

    rows, outcomes = zip(*TrumpApproval(), strict=True)
    summary = hr.Combiner().run(pd.DataFrame(rows).drop(columns="ordinal_date"), outcomes).summary()
    errors = [row["rmse"] for row in summary.values()]
    assert list(summary)[:3] == ["combination", "best convex mix", "plain mean"]
    assert_close([errors[0], errors[2], errors[3]], [0.6186, 0.8414, 1.4287], 0, 1e-4)
    assert errors[1] < errors[2]
