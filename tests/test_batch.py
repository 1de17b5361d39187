"""A batch of learners: its inputs, `members=`, its errors and its result."""

import copy
import pickle
import tracemalloc

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from learners import assert_close, both_backends, state

import hedgerow as hr

NAMES = ["a", "b", "c"]
LOSSES = np.random.default_rng(0).integers(0, 2, (6, 4, 3)).astype(float)

# Four members on each kind of engine: the core's, several of those, and the reference's.
BUILDS = {
    "alike": lambda: hr.Batch(hr.Hedge(3, eta=0.5, seed=0), 4),
    "mixed": lambda: hr.Batch([hr.Hedge(3, eta=eta, seed=0) for eta in (0.5, None, 2, None)]),
    "numpy": lambda: hr.Batch(hr.Hedge(3, eta=0.5, seed=0, backend="numpy"), 4),
}


@pytest.fixture(params=BUILDS)
def batch(request):
    return BUILDS[request.param]()


def labelled(losses):
    return xr.DataArray(losses, {"expert": NAMES}, ["time", "user", "expert"])


STACKS = {
    **{dtype: lambda a, dtype=dtype: a.astype(dtype) for dtype in ["?", "u1", "i8", "f4", ">f8", "O"]},
    "fortran": np.asfortranarray,
    "strided": lambda a: np.repeat(a, 2, axis=1)[:, ::2],
    "reversed": lambda a: np.flip(np.flip(a).copy()),
    "list": lambda a: a.tolist(),
    "list of arrays": list,
    "list of frames": lambda a: [pd.DataFrame(rows, columns=NAMES) for rows in a],
    "list of blocks": lambda a: [a[:2], a[2:2], a[2:]],
    "iterator": lambda a: iter([a[0], a[1].tolist(), a[2:4], pl.DataFrame(a[4], NAMES), a[5].astype("f4")]),
    "dask": lambda a: da.from_array(a, chunks=2),
    "xarray, time last": lambda a: labelled(a).transpose("user", "expert", "time"),
    "dataset": lambda a: labelled(a).to_dataset("expert"),
}


@pytest.mark.parametrize("form", STACKS.values(), ids=STACKS)
def test_any_form_gives_the_clean_result(batch, form):
    expected = copy.copy(batch).run(LOSSES, record="loss")
    assert_close(copy.copy(batch).run(form(LOSSES), record="loss").history["loss"], expected.history["loss"])
    assert_close(batch.run(payoffs=form(LOSSES)).expert_losses, -expected.expert_losses)


def test_one_row_or_matrix_serves_all(batch):
    twin, rows = copy.copy(batch), LOSSES[:, 0]
    expected = twin.run(np.repeat(rows[:, None], 4, axis=1), record=["loss", "weights"]).history
    assert_close(batch.update(rows[0]), expected["loss"][0])
    assert_close(batch.update(payoffs=(-rows[1]).tolist()), -expected["loss"][1])
    batch.run(iter(rows[2:4]))
    frame = pd.DataFrame(rows[4:], columns=NAMES)
    assert_close(batch.run(frame, record="weights").history["weights"], expected["weights"][4:])


def test_labelled_data_are_matched_by_name(batch):
    batch.update(pd.DataFrame(LOSSES[0], columns=NAMES))
    batch.update(pd.DataFrame(LOSSES[1], columns=NAMES).iloc[:, ::-1])
    batch.run(labelled(LOSSES[2:4]).isel(expert=[1, 2, 0]))
    batch.run([pd.DataFrame(rows, columns=NAMES).iloc[:, ::-1] for rows in LOSSES[4:]])
    result = batch.run([{"c": 9, "a": 0, "b": 9}])
    assert result.expert_losses.tolist() == (LOSSES.sum(axis=0) + np.array([0, 9, 9])).tolist()
    assert (batch.labels, batch[2].labels, result.best_label) == (tuple(NAMES), tuple(NAMES), ["a"] * 4)
    with pytest.raises(ValueError, match=r"missing \['c'\], new \['d'\]"):
        batch.update({"a": 0, "b": 0, "d": 0})


def test_only_the_members_named_play_and_repeats_play_in_order(batch):
    alone = list(batch)
    for members in ([2, 0], [3, 1, 3, 3, 0, 1], [1], [1, 1], []):
        rows = LOSSES.reshape(-1, 3)[: len(members)]
        expected = [alone[member].update(row) for member, row in zip(members, rows, strict=True)]
        assert_close(batch.update(rows, members=members), expected)
    assert_close(batch.update([0, 1, 1], members=[False, True, False, False]), [alone[1].update([0, 1, 1])])
    assert batch.rounds.tolist() == [2, 6, 1, 3]
    assert_close(batch.weights, [learner.weights for learner in alone])
    assert batch.act(members=[3, 0, 3]).tolist() == [alone[member].act() for member in (3, 0, 3)]


def spoilt(losses, *position):
    losses = losses.copy()
    losses[position] = np.nan
    return losses


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (
            lambda b: b.update(spoilt(LOSSES[0], 3, 1)),
            ValueError,
            "^member 3, round 1, expert 1: the loss is NaN",
        ),
        (lambda b: b.run(spoilt(LOSSES, 4, 3, 2)), ValueError, "^member 3, round 5, expert 2"),
        (lambda b: b.run([labelled(LOSSES), spoilt(LOSSES, 0, 2, 0)]), ValueError, "^member 2, round 7"),
        (lambda b: b.update(spoilt(LOSSES[0, :2], 0, 0), members=[3, 0]), ValueError, "^member 3, round 1"),
        (lambda b: b.update(spoilt(LOSSES[0], 3, 0), members=[3, 1, 0, 3]), ValueError, "^member 3, round 2"),
        (lambda b: b.update(LOSSES[0, :3]), ValueError, "3 rows, but 4 members"),
        (lambda b: b.update([0, 0, 0, 0]), ValueError, "3 experts"),
        (lambda b: b.update(LOSSES), ValueError, r"use run\(\)"),
        (lambda b: b.update(), TypeError, "either losses or payoffs"),
        (lambda b: b.update([0, 0, 0], members=[4]), ValueError, "members holds 4"),
        (lambda b: b.update([0, 0, 0], members=[-1]), ValueError, "members holds -1"),
        (lambda b: b.update([0, 0, 0], members=[0.5]), TypeError, "integers"),
        (lambda b: b.update([0, 0, 0], members=[True]), ValueError, "mask of 1"),
        (lambda b: b.run(LOSSES[:, :3]), ValueError, "with 4 members"),
        (lambda b: b.run(LOSSES[..., :2]), ValueError, "3 experts"),
        (lambda b: b.run(LOSSES[:0]), ValueError, "zero rounds"),
        (lambda b: b.run([LOSSES[0], LOSSES[1, :2]]), ValueError, "different lengths"),
        (lambda b: b.run(np.ma.masked_equal(LOSSES, 0)), ValueError, "hidden"),
        (lambda b: b.run(LOSSES.astype(str)), TypeError, "real numbers"),
        (lambda b: b.predict([0, 0, 0]), AttributeError, "learners has no predict"),
        (lambda b: b[4], IndexError, "no member 4"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(batch, call, error, message):
    batch.update(LOSSES[0])
    before = state(batch)
    with pytest.raises(error, match=message):
        call(batch)
    assert state(batch) == before


def test_an_iterator_keeps_its_good_items_and_may_react(batch):
    def opponent():
        for _ in range(3):
            yield np.eye(3)[batch.act()]
        yield spoilt(LOSSES, 1, 1, 1)

    with pytest.raises(ValueError, match="member 1, round 4"):
        batch.run(opponent())
    assert batch.rounds.tolist() == [3] * 4


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ([[]], ValueError, "empty"),
        ([hr.Hedge(2)], TypeError, "number of copies"),
        ([hr.Hedge(2), 0], ValueError, "size"),
        ([hr.Hedge(2), 2**47], MemoryError, "memory"),
        ([hr.Hedge, 2], TypeError, "learners or all combiners"),
        ([[hr.Hedge(2)], 2], TypeError, "one learner to copy"),
        ([[hr.Hedge(2), hr.Combiner()]], TypeError, "member 1"),
        ([[hr.Hedge(2), hr.BOA(2)]], ValueError, "same class.*member 1 has BOA"),
        ([[hr.Hedge(2), hr.Hedge(3)]], ValueError, "number of experts"),
        ([[hr.Hedge(2), hr.Hedge(2, backend="numpy")]], ValueError, "backend"),
        ([[hr.Hedge(1, prior={name: 1}) for name in "ab"]], ValueError, "labels"),
    ],
)
def test_what_cannot_be_a_batch_is_refused(arguments, error, message):
    with pytest.raises(error, match=message):
        hr.Batch(*arguments)


def test_ctrl_c_leaves_all_members_at_one_round(batch, ctrl_c):
    with pytest.raises(KeyboardInterrupt):
        batch.run(np.broadcast_to(LOSSES[0], (10**11, 4, 3)))
    (rounds,) = set(batch.rounds.tolist())
    assert batch.run(LOSSES[:1]).expert_losses.tolist() == ((rounds + 1) * LOSSES[0]).tolist()


def test_a_batch_that_is_running_can_be_read_but_not_changed(batch):
    class Meddling:
        shape, __array__ = LOSSES.shape, None

        def __getitem__(self, span):
            assert copy.copy(batch).rounds.tolist() == [0] * 4
            for meddle in (
                batch.act,
                lambda: batch.update(LOSSES[0, 0], members=[1]),
                lambda: batch.run(LOSSES),
            ):
                with pytest.raises(RuntimeError, match="in use"):
                    meddle()
            return LOSSES[span]

    assert batch.run(Meddling()).rounds.tolist() == [6] * 4


@both_backends
def test_copies_start_from_the_learners_state_with_seeds_of_their_own(backend):
    (learner := hr.FTPL(50, epsilon=0.1, seed=5, backend=backend)).update(np.arange(50) / 50)
    before, batch = state(learner), hr.Batch(learner, 6)
    assert state(batch) == state(hr.Batch(learner, 6, seed=5)) != state(hr.Batch(learner, 6, seed=6))
    assert len({member.perturbation.tobytes() for member in batch}) == len(batch) == 6
    assert batch.total_loss.tolist() == [learner.total_loss] * 6
    batch[-1].update(np.zeros(50))
    batch.update(np.zeros(50))
    assert (state(learner), batch.rounds.tolist(), batch[-1].seed) == (before, [2] * 6, batch[5].seed)


@both_backends
def test_bandits_take_the_losses_of_their_actions(backend):
    batch = hr.Batch(hr.Exp3(3, eta=0.1, backend=backend), 3)
    batch.act(members=[0, 2])
    with pytest.raises(ValueError, match=r"^member 1, round 0: call act"):
        batch.update([0.5, 0.5, 0.5])
    with pytest.raises(ValueError, match=r"^member 2, round 1: call act"):
        batch.update([0.5, 0.5], members=[2, 2])
    with pytest.raises(ValueError, match="vector"):
        batch.update(np.ones((3, 3)))
    assert batch.update(payoffs=[0.25, 1], members=[2, 0]).tolist() == [0.25, 1]
    result = batch.run([[0, 0, 0]])
    assert result.total_loss.tolist() == [-1, 0, -0.25]
    assert_close(result.regret, [np.nan, 0, np.nan])
    assert_close(result.expert_losses[:, 0], [np.nan, 0, np.nan])
    assert result.best_expert.tolist() == result.best_label == [None, 0, None]
    assert "nan" not in repr(result)


READINGS = {
    "nothing": (lambda batch: batch.run(LOSSES).regret, [False] * 4),
    "act": (lambda batch: batch.act(), [True] * 4),
    "one member's act": (lambda batch: batch.act(members=[2]), [False, False, True, False]),
    "weights": (lambda batch: batch.weights, [True] * 4),
    "recorded actions": (lambda batch: batch.run(LOSSES, record="actions"), [True] * 4),
    "final weights": (lambda batch: batch.run(LOSSES).final_weights, [True] * 4),
}


@both_backends
@pytest.mark.parametrize(("read", "exposed"), READINGS.values(), ids=READINGS)
def test_one_draw_has_no_bound_once_losses_could_have_seen_it(backend, read, exposed):
    once, fresh = (
        hr.Batch(hr.FTPL(3, horizon=99, redraw=redraw, backend=backend), 4) for redraw in (False, True)
    )
    earlier = once.run(LOSSES)
    read(once), read(fresh)
    for batch in (copy.copy(once), hr.Batch(list(once)), once):
        assert np.isnan(batch.run(LOSSES).regret_bound).tolist() == exposed
    assert np.isfinite([earlier.regret_bound, fresh.run(LOSSES).regret_bound]).all()


def test_a_result_is_a_snapshot_that_prints_and_pickles(batch):
    result = batch.run(LOSSES)
    batch.run(LOSSES)
    for each in (result, pickle.loads(pickle.dumps(result))):
        assert each.rounds.tolist() == [6] * 4
        assert each.best_expert.tolist() == LOSSES.sum(axis=0).argmin(axis=1).tolist()
        assert_close(each.regret, -each.total_payoff - LOSSES.sum(axis=0).min(axis=1))
        assert_close(each[-1].curve.regret[-1], each.regret[3])
    assert repr(result).startswith(repr(batch))
    assert f"{result.regret.max():.6g}" in result._repr_html_()


def test_repr_is_short():
    assert repr(BUILDS["alike"]()) == "Batch(Hedge(3, eta=0.5), 4)"
    assert repr(BUILDS["mixed"]()) == "Batch([Hedge(3, eta=0.5), ... 2 more, Hedge(3)])"


class Tagged(hr.Batch):
    def tag(self):
        return self.note


def test_subclasses_and_attributes_survive():
    (learner := hr.Hedge(2)).note = "member"
    (batch := Tagged(learner, 2)).note = "batch"
    copied = pickle.loads(pickle.dumps(batch))
    assert (copied.tag(), copied[1].note) == ("batch", "member")


def peak_bytes(work):
    """Of what Python and NumPy allocate."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_python_holds_nothing_for_each_member(tmp_path):
    size, batches = 100_000, []
    assert peak_bytes(lambda: batches.append(hr.Batch(hr.Hedge(2), size))) < size
    assert peak_bytes(lambda: batches[0].update([[0, 1], [1, 0]], members=[7, 9])) < size
    batches[0].save(tmp_path / "batch")
    assert int.from_bytes((tmp_path / "batch").read_bytes()[8:16], "little") < 5000
    assert state(hr.load(tmp_path / "batch")) == state(batches[0])


def test_a_stack_is_converted_a_block_at_a_time():
    losses = np.broadcast_to(np.int16(1), (400, 1000, 5))
    assert peak_bytes(lambda: hr.Batch(hr.Hedge(5, eta=1), 1000).run(losses)) < losses.size


@pytest.mark.parametrize("members", [[4, 1], np.array([4, 1], np.int32), (4, 1), np.array([4, 1], np.uint8)])
def test_some_members_play_alike_in_any_form_and_a_bad_row_changes_nobody(members):
    batch, rows = hr.Batch(hr.Hedge(2, eta=np.log(3)), 6), np.array([[0, 1.0], [1, 0]])
    assert batch.update(rows, members=members).tolist() == [0.5, 0.5]
    with pytest.raises(ValueError, match="member 1, round 1, expert 0"):
        batch.update(rows + np.array([[0], [np.nan]]), members=members)
    assert batch.rounds.tolist() == [0, 1, 0, 0, 1, 0]
    assert_close(batch.weights[[4, 1]], [[0.75, 0.25], [0.25, 0.75]])
