"""A member of a batch of combiners gives what it would give alone."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from learners import COMBINING, assert_close, both_backends, state

import hedgerow as hr

# A large rate amplifies rounding.
RULES = [make for make in COMBINING if make.keywords.get("eta", 0) < 1]
LOSSES = [{"loss": name} for name in ("square", "absolute", "percentage")] + [
    {"loss": "pinball", "quantile": 0.8}
]


def data(rounds, size, n):
    """Forecasts, outcomes and confidences, with sleepers, missing outcomes and a round that all sleep."""
    rng = np.random.default_rng(0)
    outcomes = 10 + rng.normal(size=(rounds, size))
    forecasts = outcomes[..., None] + rng.normal(size=(rounds, size, n)) * rng.uniform(0.2, 1, n)
    forecasts[rng.random(forecasts.shape) < 0.1] = np.nan
    outcomes[rng.random(outcomes.shape) < 0.1] = np.nan
    forecasts[2, 0] = np.nan
    return forecasts, outcomes, rng.choice([0, 0.5, 1, 1, 1], forecasts.shape)


def assert_runs_as_alone(batch, forecasts, outcomes, awake=None, delay=0):
    alone, twin = list(batch), copy.copy(batch)
    fast = twin.run(forecasts, outcomes, awake, delay)
    recorded = batch.run(forecasts, outcomes, awake, delay, record="weights")
    for member, combiner in enumerate(alone):
        own = None if awake is None else awake[:, member]
        expected = combiner.run(forecasts[:, member], outcomes[:, member], own, delay, record="weights")
        assert_close(recorded.history["weights"][:, member], expected.history["weights"])
        for result in (fast, recorded):
            assert_close(result.predictions[:, member], expected.predictions)
            assert_close(result.final_weights[member], expected.final_weights)
            assert_close(result.mean_loss[member], expected.mean_loss)
            assert result.scored_rounds[member] == expected.scored_rounds
        assert (batch[member].rounds, batch[member].learner.rounds) == (
            combiner.rounds,
            combiner.learner.rounds,
        )


@pytest.mark.parametrize("make", RULES, ids=repr)
@pytest.mark.parametrize("robust", [False, True])
def test_every_rule(make, robust, simd_level):
    for size, n in [(1, 2), (13, 3), (8, 9), (3, 33), (3, 1025)]:
        forecasts, outcomes, awake = data(25, size, n)
        batch = hr.Batch(hr.Combiner(make(n), robust=robust), size)
        assert_runs_as_alone(batch, forecasts, outcomes, awake)
        assert_runs_as_alone(batch, np.nan_to_num(forecasts[:5], nan=10), outcomes[:5])


@pytest.mark.parametrize("loss", LOSSES, ids=str)
@pytest.mark.parametrize("gradient", [False, True])
def test_every_loss_beside_wild_neighbours(loss, gradient, simd_level):
    forecasts, outcomes, awake = data(30, 13, 4)
    forecasts[7, 2, 1], outcomes[9, 5] = 1e30, -1e20
    forecasts[:, 9], outcomes[:, 9] = forecasts[:, 9] * 1e-40, outcomes[:, 9] * 1e-40
    assert_runs_as_alone(hr.Batch(hr.Combiner(gradient=gradient, **loss), 13), forecasts, outcomes, awake)


def mixed(backend="rust"):
    options = [*LOSSES, {"loss": "pinball", "quantile": 0.1}, {"robust": False}, {}]
    return hr.Batch([hr.Combiner(hr.MLpol(3, seed=0, backend=backend), **each) for each in options])


BUILDS = {"default": lambda: hr.Batch(hr.Combiner(), 7), "mixed": mixed, "numpy": lambda: mixed("numpy")}


@pytest.fixture(params=BUILDS)
def batch(request):
    return BUILDS[request.param]()


def test_rounds_wait_out_a_delay_across_calls(batch):
    for delay in (0, 3, 1, 0):
        assert_runs_as_alone(batch, *data(8, 7, 3), delay)


@both_backends
def test_copies_of_a_combiner_keep_its_waiting_rounds(backend):
    forecasts, outcomes, _ = data(8, 3, 3)
    (combiner := hr.Combiner(hr.BOA(3, backend=backend))).run(forecasts[:, 1], np.full(8, 10), delay=4)
    batch = hr.Batch(combiner, 3)
    assert state(batch[2]) == state(combiner)
    assert_runs_as_alone(batch, forecasts, outcomes)


@pytest.mark.parametrize("delay", [0, 2])
def test_a_round_at_a_time_for_the_members_named(batch, delay):
    forecasts, outcomes, awake = data(12, 7, 3)
    batch.run(forecasts[:6], outcomes[:6], delay=delay)
    alone = list(batch)
    for t, members in enumerate([[4, 0], [1, 4, 1, 1, 6], [3], [0, 3], None, None], 6):
        named = [alone[member] for member in members or range(7)]
        rows, known, confidences = (part[t, : len(named)] for part in (forecasts, outcomes, awake))
        expected = list(map(hr.Combiner.predict, named, rows, confidences))
        assert_close(batch.predict(rows, confidences, members=members), expected)
        expected = list(map(hr.Combiner.update, named, rows, known, confidences))
        assert_close(batch.update(rows, known, confidences, members=members), expected)
    assert batch.rounds.tolist() == [combiner.rounds for combiner in alone]
    assert_close(batch.weights, [combiner.weights for combiner in alone])


def test_all_may_share_one_labelled_series(batch):
    forecasts, outcomes, awake = (part[:, 1] for part in data(9, 2, 3))
    frame, alone = pd.DataFrame(forecasts, columns=["a", "b", "c"]), list(batch)
    for calls in (
        lambda model: model.update(frame.iloc[0], 10.0),
        lambda model: model.predict(frame.iloc[1, ::-1], awake[1]),
        lambda model: model.run(frame.iloc[:, ::-1], outcomes, awake).predictions,
    ):
        assert_close(calls(batch).T, [calls(combiner) for combiner in alone])
    assert batch.labels == batch[3].labels == ("a", "b", "c")
    with pytest.raises(ValueError, match="the outcome itself"):
        batch.run(frame, frame["b"])
    with pytest.raises(ValueError, match="index"):
        batch.run(frame, pd.Series(outcomes, np.arange(9) + 1))


def test_an_unlabelled_awake_is_in_the_order_of_its_forecasts():
    batch, rows, first_only = (
        hr.Batch(hr.Combiner(), 2),
        [{"a": 1, "b": 2}, {"b": 3, "a": 4}],
        [[1, 0], [1, 0]],
    )
    assert batch.predict(rows, first_only).tolist() == [1, 3]
    assert batch.run([rows, rows[::-1]], [0, 0], [first_only] * 2).predictions.tolist() == [[1, 3], [3, 1]]


def test_the_first_good_forecasts_size_a_default_batch():
    batch = pickle.loads(pickle.dumps(hr.Batch(hr.Combiner(), 2)))
    with pytest.raises(ValueError, match=r"^member 1, round 0, expert 2"):
        batch.update([[1, 1, 1], [1, 1, np.inf]], [1, 1])
    assert (batch.n_experts, batch.weights, batch.rounds.tolist(), batch[1].learner) == (
        None,
        None,
        [0, 0],
        None,
    )
    assert batch.predict([[1, 3], [2, 6]]).tolist() == [2, 4]
    assert batch.weights.tolist() == [[0.5, 0.5]] * 2
    assert hr.Batch([hr.Combiner(), hr.Combiner(hr.MLpol(5))])[0].learner.n_experts == 5


@pytest.mark.parametrize("delay", [0, 2])
def test_bad_input_is_named_and_changes_nothing(batch, delay):
    forecasts, outcomes, awake = data(6, 7, 3)
    batch.run(forecasts, outcomes, delay=delay)
    before, spoilt = state(batch), outcomes.copy()
    spoilt[4, 5] = np.inf
    for call, message in [
        (lambda: batch.run(forecasts, spoilt, delay=delay), "^member 5, round 10: the outcome"),
        (lambda: batch.update(forecasts[4], spoilt[4]), "^member 5, round 6: the outcome"),
        (lambda: batch.update([1, 2, 3], [1, 1, np.inf], members=[6, 2, 6]), "^member 6, round 7"),
        (
            lambda: batch.predict(forecasts[0, :2], [[1, 1, 1], [1, 2, 1]], members=[1, 4]),
            "^member 4, .*awake",
        ),
        (lambda: batch.update(forecasts[0], outcomes[0, :3]), "outcomes has shape"),
        (lambda: batch.update(forecasts[0, :, :2], outcomes[0]), "forecasts has shape"),
        (lambda: batch.run(forecasts, outcomes[:5]), "6 rounds, but outcomes has 5"),
        (lambda: batch.run(forecasts, outcomes[:, :2]), "each of 7 members"),
        (lambda: batch.run(forecasts, outcomes, awake[..., :2]), "awake has 2"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
        assert state(batch) == before


@pytest.mark.parametrize("delay", [0, 2])
def test_every_kind_of_copy_continues_bit_for_bit(batch, delay, tmp_path):
    forecasts, outcomes, awake = data(9, 7, 3)
    batch.run(forecasts, outcomes, awake, delay)
    batch.update(forecasts[0, :2], [10, 10], members=[0, 6])
    batch.save(tmp_path / "batch")
    copies = [batch, copy.copy(batch), pickle.loads(pickle.dumps(batch)), hr.load(tmp_path / "batch")]
    results = [each.run(forecasts, outcomes) for each in copies]
    assert len({(repr(result), result.predictions.tobytes()) for result in results}) == 1
    for backend in ("rust", "numpy"):
        moved = hr.load(tmp_path / "batch", backend)
        assert_close(moved.run(forecasts, outcomes).predictions, results[0].predictions)
        assert moved[6].learner.backend == backend


def test_ctrl_c_hands_over_the_rounds_that_all_have_finished(batch, ctrl_c):
    rounds = 10**7
    with pytest.raises(KeyboardInterrupt) as caught:
        batch.run(np.broadcast_to([1.0, 2, 4], (rounds, 7, 3)), np.broadcast_to(3.0, (rounds, 7)), threads=1)
    (done,) = set(batch.rounds.tolist())
    partial = caught.value.partial
    assert done == (0 if partial is None else len(partial.predictions))
    assert partial is None or partial.scored_rounds.tolist() == [done] * 7


@pytest.mark.usefixtures("many_cores")
def test_threads_change_no_bit():
    parts = data(40, 1003, 3)
    runs = [hr.Batch(hr.Combiner(), 1003).run(*parts, threads=threads) for threads in (1, 2, 3, 64)]
    assert len({run.predictions.tobytes() + run.mean_loss.tobytes() for run in runs}) == 1
