"""Several quantiles at once are a lone combiner for each, sorted."""

import copy
import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from learners import assert_close, both_backends, state

import hedgerow as hr
from hedgerow.forecast import _keeping

LEVELS = [0.1, 0.45, 0.5, 0.9]
NAMES = ["a", "b", "c", "d"]


def data(rounds=60, missing=0.0):
    """As many experts as levels, so that no shape gives away a mix-up of the two."""
    rng = np.random.default_rng(0)
    forecasts = np.sort(rng.normal(size=(rounds, 4, 4)) + rng.normal(size=(rounds, 1, 4)) * [0.1, 1, 2, 3], 1)
    return np.where(rng.random(forecasts.shape) < missing, np.nan, forecasts), rng.normal(size=rounds)


def pinball(predictions, outcomes):
    errors = predictions - outcomes[:, None]
    return ((errors > 0) - np.array(LEVELS)) * errors


def made(rule=hr.MLpol, backend="rust", **options):
    return hr.Combiner(rule(4, seed=0, backend=backend), quantile=LEVELS, **options)


@both_backends
@pytest.mark.parametrize("rule", [hr.MLpol, hr.FixedShare])
@pytest.mark.parametrize(("delay", "options"), [(0, {}), (3, {"gradient": False, "robust": False})])
@pytest.mark.parametrize("shape", [(60, 4, 4), (60, 4)])
def test_each_level_learns_as_if_alone(backend, rule, delay, options, shape):
    (forecasts, outcomes), awake = data(), np.random.default_rng(1).choice([0, 0.5, 1], shape)
    awake[..., 0] = 1
    result = made(rule, backend, **options).run(forecasts, outcomes, awake, delay, "weights")
    alone = [
        hr.Combiner(rule(4), "pinball", quantile=level, **options).run(
            forecasts[:, at], outcomes, awake[:, at] if awake.ndim == 3 else awake, delay, "weights"
        )
        for at, level in enumerate(LEVELS)
    ]
    unsorted = np.column_stack([each.predictions for each in alone])
    assert (np.diff(unsorted) < 0).any()
    assert_close(result.predictions, np.sort(unsorted))
    assert_close(result.history["weights"], np.stack([each.history["weights"] for each in alone], 1), 1e-7)
    assert_close(result.final_weights, [each.final_weights for each in alone], 1e-7)
    assert_close(result.mean_loss, pinball(result.predictions, outcomes).mean())
    assert result.mean_loss < np.mean([each.mean_loss for each in alone])


@both_backends
def test_a_backtest_with_delay_is_the_live_loop(backend):
    (forecasts, outcomes), live, backtest, expected = data(missing=0.3), made(backend=backend), made(), []
    for t, row in enumerate(forecasts):
        expected.append(live.predict(row))
        if t >= 2:
            before = live.predict(forecasts[t - 2])
            assert_close(live.update(forecasts[t - 2], outcomes[t - 2]), before)
    assert_close(backtest.run(forecasts, outcomes, delay=2).predictions, expected)
    assert (live.rounds, backtest.rounds, len(live.learner)) == (58, 60, 4)
    before, many = state(live), data(150, missing=0.1)[0]
    assert_close(live.predict(many), list(map(backtest.predict, many)))
    assert state(live) == before


def test_a_level_that_nobody_forecasts_stays_missing():
    forecasts = np.array([[3.0], [np.nan], [1], [2]])
    result = hr.Combiner(quantile=LEVELS).run([forecasts, forecasts * np.nan], [0, 0])
    assert_close(result.predictions, [[1, np.nan, 2, 3], [np.nan] * 4])
    assert result.scored_rounds.tolist() == [1, 0, 1, 1]
    assert_close([result.mean_loss, result.summary()["combination"]["mean loss"]], (0.9 + 1 + 0.3) / 3)
    assert result.summary(by="quantile")[0.45] == {"mean loss": None, "coverage": None, "rounds": 0}


@both_backends
def test_it_carries_on_after_saving(backend, tmp_path):
    (forecasts, outcomes), combiner, path = data(), made(backend=backend), tmp_path / "saved"
    combiner.run(forecasts[:30], outcomes[:30], delay=3)
    combiner.save(path)
    twins = [hr.load(path), pickle.loads(pickle.dumps(combiner)), copy.copy(combiner)]
    expected = combiner.run(forecasts[30:], outcomes[30:], delay=3).predictions
    for twin in twins:
        assert (twin.run(forecasts[30:], outcomes[30:], delay=3).predictions == expected).all()
        assert state(twin) == state(combiner)
    for other in ("rust", "numpy"):
        loaded = hr.load(path, backend=other)
        assert loaded.learner[0].backend == other
        assert_close(loaded.run(forecasts[30:], outcomes[30:], delay=3).predictions, expected)


def test_one_that_has_seen_nothing_saves_too(tmp_path):
    hr.Combiner(quantile=np.array([0.1, 0.9]), robust=False).save(tmp_path / "saved")
    loaded = hr.load(tmp_path / "saved")
    assert repr(loaded) == "Combiner(None, loss='pinball', gradient=True, quantile=[0.1, 0.9], robust=False)"
    assert isinstance(loaded, hr.Combiner)
    assert (loaded.weights, loaded.learner, loaded.rounds) == (None, None, 0)
    assert loaded.update([[1, 3], [0, 2]], 0).tolist() == [1, 2]


def test_the_summary_and_the_plot_are_means_over_the_levels():
    (forecasts, outcomes), days = data(), pd.date_range("2024", periods=60)
    given = forecasts.copy()
    result = made().run(given, pd.Series(outcomes, days), record="weights")
    given[:], losses, plain = 0, pinball(result.predictions, outcomes), pinball(forecasts.mean(2), outcomes)
    convex = [hr.best_convex(forecasts[:, at], outcomes, "pinball", LEVELS[at]).mean_loss for at in range(4)]
    assert_close(
        [row["mean loss"] for row in result.summary().values()][:4],
        [losses.mean(), np.mean(convex), plain.mean(), pinball(forecasts[..., 0], outcomes).mean()],
    )
    by_level = pd.DataFrame(pickle.loads(pickle.dumps(result)).summary(by="quantile")).T
    assert by_level.index.tolist() == LEVELS
    assert_close(by_level["mean loss"], losses.mean(0))
    assert_close(by_level["coverage"], (outcomes[:, None] <= result.predictions).mean(0))
    line = result.plot().lines[0]
    assert_close(line.get_ydata(), (plain - losses).mean(1).cumsum())
    assert (line.get_xdata() == days).all()


def test_data_too_large_to_copy_still_run(monkeypatch):
    expected = made().run(*data())
    monkeypatch.setattr(_keeping, "_MOST_COPIED", 10)
    result = made().run(*data())
    assert result.summary(by="quantile") == expected.summary(by="quantile")
    with pytest.raises(ValueError, match="too large to copy"):
        result.summary()


def test_labelled_forecasts_are_matched_by_name():
    forecasts, outcomes = data()
    twin = made()
    expected = twin.run(forecasts, outcomes).predictions
    array = xr.DataArray(forecasts, {"step": range(60), "quantile": LEVELS, "model": NAMES})
    frames = [pd.DataFrame(values, LEVELS, NAMES) for values in forecasts]
    for form in (
        array,
        array.transpose("quantile", ...),
        array.transpose(..., "quantile"),
        array.to_dataset("model"),
        frames,
    ):
        combiner = hr.Combiner(quantile=LEVELS)
        assert_close(combiner.run(form, outcomes).predictions, expected)
        assert combiner.labels == tuple(NAMES)
        assert_close(combiner.predict(form), twin.predict(forecasts))
    for row in (frames[0][NAMES[::-1]], array[0].T, array[0].to_dataset("model")):
        assert_close(combiner.predict(row), twin.predict(forecasts[0]))
    for backwards in (frames[0][::-1], array[:, ::-1]):
        with pytest.raises(ValueError, match=r"has the quantiles \[0.9, 0.5"):
            combiner.predict(backwards)


@both_backends
def test_an_error_names_the_level_and_changes_nothing(backend):
    (forecasts, outcomes), combiner = data(200), made(backend=backend)
    before, expected = state(combiner), made().run(forecasts, outcomes).predictions
    forecasts[150, 2, 1] = np.inf
    with pytest.raises(ValueError, match=r"^quantile 0\.5, round 150, expert 1") as caught:
        combiner.run(forecasts, outcomes)
    if backend == "numpy":
        assert_close(caught.value.partial.predictions, expected[:128])
    with pytest.raises(ValueError, match=r"^quantile 0\.5, round 150, expert 1"):
        combiner.predict(forecasts)
    with pytest.raises(ValueError, match=r"^quantile 0\.5, round 0, expert 1"):
        combiner.update(forecasts[150], 0)
    assert state(combiner) == before


def test_ctrl_c_leaves_the_levels_level(ctrl_c):
    combiner = hr.Combiner(quantile=[0.1, 0.9])
    with pytest.raises(KeyboardInterrupt) as caught:
        combiner.run(np.broadcast_to(np.arange(10.0**4), (10**6, 2, 10**4)), np.zeros(10**6))
    assert {learner.rounds for learner in combiner.learner} == {len(caught.value.partial.predictions)}


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: hr.Combiner(quantile=[]), ValueError, "at least one"),
        (lambda: hr.Combiner(quantile=[0.9, 0.1]), ValueError, "rising order"),
        (lambda: hr.Combiner(quantile=[0.5, 0.5]), ValueError, "rising order"),
        (lambda: hr.Combiner(quantile=[10, 90]), ValueError, r"lie in \(0, 1\)"),
        (lambda: hr.Combiner(loss="square", quantile=LEVELS), ValueError, "pinball"),
        (lambda: made().run(np.ones((5, 4)), np.ones(5)), ValueError, r"\(rounds, quantiles, experts\)"),
        (lambda: made().run(np.ones((5, 3, 4)), np.ones(5)), ValueError, "quantiles"),
        (lambda: made().run(np.ones((5, 4, 4)), np.ones((5, 4))), ValueError, "one number for each round"),
        (lambda: made().predict(np.ones((5, 4, 3))), ValueError, "4 experts"),
        (lambda: made().update(np.ones(4), 1), ValueError, r"\(quantiles, experts\)"),
        (lambda: made().update(np.ones((4, 4)), np.ones(4)), ValueError, "one number"),
        (lambda: hr.Batch(made(), 2), TypeError, "several quantiles"),
    ],
)
def test_misuse_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_the_signature_still_shows():
    assert list(inspect.signature(hr.Combiner).parameters) == [
        "learner",
        "loss",
        "gradient",
        "quantile",
        "robust",
    ]


@pytest.mark.parametrize("quantile", [0.9, [0.1, 0.9]])
def test_the_arguments_may_come_by_position(quantile):
    named = hr.Combiner(loss="pinball", quantile=quantile, robust=False)
    assert repr(hr.Combiner(None, "pinball", True, quantile, False)) == repr(named)
