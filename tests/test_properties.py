"""Random sequences of calls, on both backends at once. `--hypothesis-profile=campaign` runs many more."""

import copy
import math
import tempfile
from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from learners import COMBINING, VARIANTS, assert_close, state

import hedgerow as hr

EXTREMES = [
    0.0,
    1.0,
    -1.0,
    5e-324,
    1e-300,
    1e-160,
    1e-17,
    745.0,
    1e17,
    1e99,
    -1e99,
    1e119,
    1e300,
    -1e300,
    1.7e308,
]
extreme = st.sampled_from([*EXTREMES, math.inf]) | st.floats(allow_nan=False, allow_infinity=False)
# Sums of these are exact, so that both backends see the same ties.
moderate = st.integers(0, 64).map(lambda numerator: numerator / 64)
poison = st.sampled_from([math.nan, -math.inf])


def matrices(data, values, n):
    """A few rounds in which the experts share a few distinct columns, so that N may be large."""
    columns = data.draw(st.integers(1, min(n, 4)))
    rows = data.draw(st.lists(st.lists(values, min_size=columns, max_size=columns), min_size=1, max_size=5))
    return np.array(rows)[:, np.arange(n) * columns // n].copy()


def attempt(model, call):
    """The call's result, or None if it was refused, in which case nothing has changed."""
    before = state(model)
    try:
        return call(model)
    except ValueError:
        assert state(model) == before
        return None


def reloaded(model):
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model"))
        loaded = hr.load(Path(folder, "model"))
    assert state(loaded) == state(model) == state(copy.deepcopy(model))
    return loaded


def assert_distribution(weights):
    assert (weights >= 0).all()
    assert abs(weights.sum() - 1) < 1e-12


@given(st.sampled_from(VARIANTS), st.sampled_from([1, 2, 3, 7, 10, 21, 1100, 4200]), st.booleans(), st.data())
def test_learners_under_any_sequence_of_calls(make, n, wild, data):
    pair = [make(n), make(n, backend="numpy")]
    # These amplify rounding, or jump when it moves a regret across 0.
    stable = (
        not wild
        and make.kind not in (hr.MLpol, hr.BOA)
        and not (make.is_bandit and make.keywords.get("eta", 0) > 0.1)
    )
    for call in data.draw(
        st.lists(st.sampled_from(["act", "update", "run", "payoffs", "bad", "save"]), max_size=8)
    ):
        losses = matrices(data, extreme | moderate if wild else moderate, n)
        if call == "save":
            pair = [reloaded(learner) for learner in pair]
        elif call == "bad":
            losses[-1, data.draw(st.integers(0, n - 1))] = data.draw(poison)
            assert [
                attempt(learner, lambda learner, losses=losses: learner.run(losses)) for learner in pair
            ] == [None, None]
        else:
            actions = [learner.act() for learner in pair]
            outcomes = [
                attempt(
                    learner,
                    {
                        "act": lambda learner: learner.weights[learner.act()] > 0 or math.nan,
                        "update": lambda learner, row=losses[0], action=action: learner.update(
                            row[action] if make.is_bandit else row
                        ),
                        "run": lambda learner, losses=losses: learner.run(losses).total_loss,
                        "payoffs": lambda learner, losses=losses: (
                            learner.run(payoffs=make.is_bandit - losses).total_loss
                        ),
                    }[call],
                )
                for learner, action in zip(pair, actions, strict=True)
            ]
            assert not any(outcome is not None and math.isnan(outcome) for outcome in outcomes)
            assert make.is_bandit or (outcomes[0] is None) == (outcomes[1] is None)
            if stable:
                assert_close(*outcomes)
        for learner in pair:
            assert_distribution(learner.weights)
        if stable:
            assert_close(pair[0].weights, pair[1].weights)


@given(st.sampled_from(COMBINING), st.sampled_from([1, 2, 5, 10, 21]), st.booleans(), st.data())
def test_combiners_under_any_sequence_of_calls(make, n, gradient, data):
    loss = data.draw(st.sampled_from(["square", "absolute", "percentage", "pinball"]))
    backend = data.draw(st.sampled_from(["rust", "numpy"]))
    combiner = hr.Combiner(
        make(n, backend=backend), loss, gradient, quantile=0.9 if loss == "pinball" else None
    )
    values = st.sampled_from([*EXTREMES[:9], 1e55, -1e55, math.nan]) | moderate | st.floats(-1e101, 1e101)
    for delay in data.draw(st.lists(st.integers(0, 3), max_size=6)):
        forecasts = matrices(data, values, n)
        outcomes = data.draw(st.lists(values, min_size=len(forecasts), max_size=len(forecasts)))
        awake = np.resize(matrices(data, st.sampled_from([0, 5e-324, 1e-200, 0.5, 1]), n), forecasts.shape)
        arguments = (forecasts, outcomes, awake, delay, "weights")
        result = attempt(combiner, lambda combiner, arguments=arguments: combiner.run(*arguments))
        combiner = reloaded(combiner) if delay == 3 else combiner
        assert_distribution(combiner.weights)
        for row in range(len(forecasts) if result else 0):
            offered = forecasts[row, (awake[row] > 0) & ~np.isnan(forecasts[row])]
            if len(offered):
                assert offered.min() <= result.predictions[row] <= offered.max()
                assert_distribution(result.history["weights"][row])
            else:
                assert np.isnan(result.predictions[row])
