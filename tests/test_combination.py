"""What `Combiner.run` returns describes that run, and nothing else."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from learners import assert_close, both_backends, random_losses, state

import hedgerow as hr
from hedgerow.forecast import _keeping

VIEWS = {
    "array": np.asarray,
    "pandas": lambda values: pd.DataFrame(values, copy=False),
    "polars": lambda values: pl.DataFrame(values, orient="row"),
    "rows": list,
}


def drawn(result):
    return [list(line.get_ydata()) for line in result.plot().lines]


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
@pytest.mark.parametrize("rounds", [5, 100_000])
def test_a_summary_outlives_the_callers_buffers(view, rounds):
    forecasts, outcomes = np.asfortranarray(random_losses(rounds, 3)), np.linspace(0, 1, rounds)
    awake = np.ones((rounds, 3))
    expected = hr.Combiner().run(view(forecasts.copy("F")), outcomes.copy(), awake.copy())
    result = hr.Combiner().run(view(forecasts), outcomes, awake)
    forecasts[:], outcomes[:], awake[:, 0] = 7, 8, 0
    if isinstance(result.predictions, np.ndarray):
        result.predictions[:] = 9
    assert result.summary() == expected.summary()
    assert drawn(result) == drawn(expected)


@pytest.mark.parametrize("delay", [0, 3])
def test_data_too_large_to_copy_are_checked_instead(monkeypatch, delay):
    forecasts, outcomes = random_losses(50, 3) + np.array([0, 0, 9]), np.zeros(50)
    expected = hr.Combiner().run(forecasts, outcomes, delay=delay).summary()
    monkeypatch.setattr(_keeping, "_MOST_COPIED", 10)
    result = hr.Combiner().run(forecasts, outcomes, delay=delay)
    assert result.summary() == pickle.loads(pickle.dumps(result)).summary() == expected
    forecasts[49, 2] += 1
    for call in (result.summary, result.plot):
        with pytest.raises(ValueError, match="changed since the run"):
            call()


@pytest.mark.parametrize("half", [50, 20_000])
@pytest.mark.parametrize("late", [False, True])
def test_sleeping_through_the_hard_rounds_earns_no_rank(half, late):
    errors, easy = np.repeat([1.0, 10], half) * np.tile([1, -1], half), np.arange(2 * half) < half
    table = pd.DataFrame({"never": np.nan, "worse": np.where(easy, 2 * errors, np.nan), "better": errors})
    summary = hr.Combiner().run(table.to_numpy()[:: -1 if late else 1], np.zeros(2 * half)).summary()
    assert list(summary)[3:] == ["expert 2", "expert 1", "expert 0"]
    assert [row["mean loss"] for row in summary.values()][3:] == [50.5, 4, None]
    assert [row["common loss"] for row in summary.values()][3:] == [1, 4, None]
    assert f"the {half} rounds" in repr(summary)


def test_experts_who_share_no_round_are_not_ranked():
    summary = hr.Combiner().run([[5, np.nan], [np.nan, 1]], [0, 0]).summary()
    assert list(summary)[3:] == ["expert 0", "expert 1"]
    assert "not ranked" in repr(summary)
    assert "nan" not in repr(summary)


@both_backends
@pytest.mark.parametrize("view", ["array", "pandas", "polars"])
@pytest.mark.parametrize("bad", [np.inf, 50])
def test_an_error_hands_over_the_finished_rounds(backend, view, bad):
    forecasts, outcomes = random_losses(1500, 3) / 2, np.linspace(0, 0.5, 1500)
    combiner, twin = (hr.Combiner(hr.Hedge(3, horizon=2000, backend=backend)) for _ in range(2))
    expected, before = twin.run(forecasts[:1100], outcomes[:1100], record="weights"), state(combiner)
    forecasts[1100, 1] = bad
    with pytest.raises(ValueError, match="round 1100") as caught:
        combiner.run(VIEWS[view](forecasts), outcomes, record="weights")
    finished = pickle.loads(pickle.dumps(caught.value)).partial
    assert state(combiner) == before
    assert_close(np.asarray(finished.predictions), expected.predictions)
    assert_close(np.asarray(finished.history["weights"]), expected.history["weights"])
    assert_close([finished.mean_loss, finished.summary()["combination"]["mean loss"]], expected.mean_loss)


def test_ctrl_c_hands_over_the_finished_rounds(ctrl_c):
    combiner = hr.Combiner()
    with pytest.raises(KeyboardInterrupt) as caught:
        combiner.run(np.broadcast_to(np.arange(10.0**4), (10**7, 10**4)), np.zeros(10**7))
    assert len(caught.value.partial.predictions) == combiner.rounds > 0
    assert caught.value.partial.predictions[0] == 4999.5
