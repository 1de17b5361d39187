"""A member of a batch gives what it would give alone, whatever its rule and its neighbours."""

import copy
import pickle

import numpy as np
import pytest
from learners import (
    EVERYTHING,
    VARIANTS,
    assert_close,
    both_backends,
    every_class,
    every_variant,
    rounds_for,
    state,
    step,
)

import hedgerow as hr

# Members that fill no whole vector, and experts on both sides of each threshold.
SHAPES = [
    (1, 2),
    (3, 1),
    (13, 2),
    (8, 7),
    (13, 8),
    (3, 9),
    (13, 31),
    (3, 33),
    (8, 63),
    (3, 65),
    (3, 1023),
    (3, 1025),
]


def stacked_losses(rounds, size, n, seed=0):
    return np.random.default_rng(seed).random((rounds, size, n))


def short(make, n):
    return min(rounds_for(make, n), 40)


def assert_same_result(found, expected):
    assert (found.rounds, found.best_expert) == (expected.rounds, expected.best_expert)
    for name in ["total_loss", "regret", "final_weights", "expert_losses", "regret_bound"]:
        assert_close(*(np.array(getattr(each, name), float) for each in (found, expected)))
    for name, values in found.history.items():
        assert_close(values, expected.history[name])


def assert_runs_as_alone(batch, losses, alone=None):
    """With and without records, which take different paths."""
    alone, twin = alone or list(batch), copy.copy(batch)
    fast, recorded = twin.run(losses, record="loss"), batch.run(losses, record=EVERYTHING)
    for member, learner in enumerate(alone):
        expected = learner.run(losses if losses.ndim == 2 else losses[:, member], record=EVERYTHING)
        assert_same_result(fast[member], expected)
        assert_same_result(recorded[member], expected)
    assert batch.act().tolist() == [learner.act() for learner in alone]
    assert_close(fast.final_weights, [learner.weights for learner in alone])
    assert_close(fast.total_loss, [learner.total_loss for learner in alone])
    assert_close(fast.regret, np.array([learner.regret for learner in alone], float))


@every_variant
def test_copies_run_as_they_would_alone(make, simd_level):
    for size, n in SHAPES:
        batch = hr.Batch(make(n), size, seed=7)
        alone = [make(n, seed=member.seed) for member in batch]
        assert_runs_as_alone(batch, stacked_losses(short(make, n), size, n), alone)


@every_variant
def test_members_share_one_matrix(make, simd_level):
    for size, n in [(13, 2), (8, 9), (3, 65)]:
        alone = [make(n, seed=seed) for seed in range(size)]
        assert_runs_as_alone(hr.Batch(alone), stacked_losses(short(make, n), 1, n)[:, 0], alone)


@every_class
def test_the_reference_makes_the_same_members(make):
    ours, theirs = (hr.Batch(make(3, backend=backend), 3) for backend in ("rust", "numpy"))
    assert_runs_as_alone(theirs, stacked_losses(12, 3, 3), list(ours))


@every_variant
def test_a_round_at_a_time(make, simd_level):
    for size, n in [(13, 3), (3, 40)]:
        batch = hr.Batch(alone := [make(n, seed=seed) for seed in range(size)])
        for rows in stacked_losses(10, size, n):
            actions = batch.act()
            assert actions.tolist() == [learner.act() for learner in alone]
            paid = batch.update(rows[np.arange(size), actions] if make.is_bandit else rows)
            assert_close(paid, [step(make, *pair) for pair in zip(alone, rows, strict=True)])
        assert_close(batch.weights, [learner.weights for learner in alone])


@pytest.mark.parametrize("make", [make for make in VARIANTS if not make.is_bandit], ids=repr)
def test_neighbours_with_extreme_losses_disturb_nobody(make, simd_level):
    for n in (3, 33):
        losses, limits = stacked_losses(30, 13, n), make(n)._spec.limits
        losses[:, 1] *= 1e-100
        losses[:, 3] = np.round(losses[:, 3] * 64) / 64 + 2.0**40
        losses[4:7, 9] = -1e90
        if limits.spread == np.inf:
            losses[:, 5] *= 1e100
            losses[11, 12] *= 1e9
        if limits.infinite:
            losses[5, 6, 0] = losses[20, 10, 1] = np.inf
        assert_runs_as_alone(hr.Batch(make(n), 13), losses)


@pytest.mark.parametrize("make", [make for make in VARIANTS if rounds_for(make, 3) > 12], ids=repr)
def test_members_may_be_at_different_rounds(make, simd_level):
    alone = [make(3, seed=seed) for seed in range(5)]
    for learner, rounds in zip(alone[1:], [1, 1000, 1023, 1024], strict=True):
        learner.run(stacked_losses(rounds, 1, 3)[:, 0])
    # Tenths make a leader rule's ties depend on how its totals are rounded.
    assert_runs_as_alone(hr.Batch(alone), np.round(stacked_losses(50, 5, 3), 1), alone)


@every_class
def test_every_variant_of_a_class_can_share_a_batch(make, simd_level):
    variants = [each for each in VARIANTS if each.kind is make.kind] * 2
    alone = [each(5, seed=seed) for seed, each in enumerate(variants)]
    assert_runs_as_alone(hr.Batch(alone), stacked_losses(12, len(alone), 5), alone)
    assert_runs_as_alone(hr.Batch(alone), stacked_losses(3, 1, 5)[:, 0], alone)


@pytest.mark.parametrize("n", [2, 9, 70])
def test_a_grid_of_rates_and_priors(n, simd_level):
    rates, priors = np.geomspace(1e-4, 1e3, 13), stacked_losses(1, 13, n)[0]
    for alone in (
        [hr.Hedge(n, eta=eta, prior=prior) for eta, prior in zip(rates, priors, strict=True)],
        [hr.FixedShare(n, eta=eta, alpha=1e-4 / eta) for eta in rates],
        [hr.FTPL(n, epsilon=min(eta, 1), scale=eta**0.5, seed=0) for eta in rates],
    ):
        assert_runs_as_alone(hr.Batch(alone), stacked_losses(60, 1, n)[:, 0], alone)


@pytest.mark.usefixtures("many_cores")
@every_class
@pytest.mark.parametrize(("size", "n"), [(1003, 3), (5, 3000)])
def test_threads_change_no_bit(make, size, n):
    losses = stacked_losses(40, size, n)
    # Members whose losses need more care than their neighbours'.
    losses[:, ::5] *= 1e-3
    for data in (losses, losses[:, 0]):
        batches = {threads: hr.Batch(make(n), size) for threads in (1, 2, 3, 64)}
        for threads, batch in batches.items():
            batch.run(data, threads=threads)
        assert len(set(map(state, batches.values()))) == 1


@every_class
@both_backends
@pytest.mark.parametrize("listed", [False, True])
def test_every_kind_of_copy_continues_bit_for_bit(make, backend, listed, tmp_path):
    variants = [each for each in VARIANTS if each.kind is make.kind][:3] * 3
    members = [each(4, seed=seed, backend=backend) for seed, each in enumerate(variants[:3])]
    batch, losses = hr.Batch(members) if listed else hr.Batch(members[0], 3), stacked_losses(12, 3, 4)
    batch.run(losses[:5])
    batch.act()
    batch.save(tmp_path / "batch")
    copies = [
        copy.copy(batch),
        copy.deepcopy(batch),
        pickle.loads(pickle.dumps(batch)),
        hr.load(tmp_path / "batch"),
    ]
    moved = hr.load(tmp_path / "batch", other := {"rust": "numpy", "numpy": "rust"}[backend])
    for each in [batch, *copies, moved]:
        each.update(losses[5, :, 0] if make.is_bandit else losses[5])
        each.run(losses[6:])
    assert len({(type(each), repr(each), state(each)) for each in [batch, *copies]}) == 1
    assert [(member.backend, member.seed) for member in moved] == [(other, member.seed) for member in batch]
    assert_close(moved.weights, batch.weights)
