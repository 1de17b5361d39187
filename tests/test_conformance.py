"""What every learner does, whatever its rule."""

import copy
import functools
import pickle

import numpy as np
import pytest
from learners import (
    CLASSES,
    EVERYTHING,
    REFUSED,
    VARIANTS,
    assert_close,
    both_backends,
    every_class,
    every_variant,
    random_losses,
    rounds_for,
    state,
    step,
)

import hedgerow as hr
from hedgerow import _core

# Each side of every vector width, register shape and tile size.
SIZES = [1, 2, 3, 4, 5, 8, 9, 16, 17, 25, 32, 33, 100, 1031, 4101]


@functools.cache
def reference(index, n):
    make = VARIANTS[index]
    return make(n, backend="numpy").run(random_losses(rounds_for(make, n), n), record=EVERYTHING)


def test_the_suite_finds_every_learner():
    assert {"Hedge", "FixedShare", "FTPL", "FollowTheLeader", "MLpol", "BOA", "Exp3", "Exp3S"} <= {
        kind.__name__ for kind in CLASSES
    }
    assert {make.kind for make in VARIANTS} == set(CLASSES)


@pytest.mark.parametrize("make", REFUSED, ids=repr)
def test_the_variants_that_are_left_out_are_refused(make):
    with pytest.raises(ValueError, match=r"needs e|alpha must be"):
        make(3)


@every_variant
def test_rust_agrees_with_the_reference(make, simd_level):
    for n in SIZES:
        losses, expected = random_losses(rounds_for(make, n), n), reference(VARIANTS.index(make), n)
        fast, recorded = make(n).run(losses, record="loss"), make(n).run(losses, record=EVERYTHING)
        for result in (fast, recorded):
            assert_close(result.total_loss, expected.total_loss)
            assert_close(result.final_weights, expected.final_weights)
            assert_close(result.expert_losses, losses.sum(axis=0))
            assert_close(result.regret, expected.regret)
            for name, values in result.history.items():
                assert_close(values, expected.history[name])
        assert (fast.regret_bound is None) == (expected.regret_bound is None)
        assert_close(fast.regret_bound or 0, expected.regret_bound or 0)


@every_variant
@pytest.mark.parametrize("n", [2, 11, 1031])
def test_update_and_any_split_agree_with_run(make, n):
    losses = random_losses(rounds_for(make, n), n, seed=2)
    whole, stepped, split = make(n).run(losses, record="loss"), make(n), make(n)
    assert_close([step(make, stepped, row) for row in losses], whole.history["loss"])
    split.run(losses[:5])
    split.run(iter([losses[5], losses[6:6], losses[6:9].tolist(), losses[9].tolist(), losses[10:]]))
    for learner in (stepped, split):
        assert learner.rounds == len(losses)
        assert_close(learner.weights, whole.final_weights)
        assert_close(learner.total_loss, whole.total_loss)


@pytest.mark.parametrize(
    "make",
    [make for make in VARIANTS if not make.is_bandit and make.keywords in ({}, {"horizon": 2000})],
    ids=repr,
)
def test_backends_agree_over_ten_thousand_rounds(make):
    losses = random_losses(10_000, 5, seed=3)
    ours, theirs = make(5).run(losses), make(5, backend="numpy").run(losses)
    assert_close(ours.final_weights, theirs.final_weights)
    assert_close(ours.curve, theirs.curve, atol=1e-9)


@every_variant
@pytest.mark.parametrize("n", [3000, 30_011])
@pytest.mark.usefixtures("many_cores")
def test_threads_change_no_bit(make, n):
    for losses in (clean := random_losses(40, n), np.asfortranarray(clean), clean.astype(np.float32)):
        learners = {threads: make(n) for threads in (1, 2, 3, 64)}
        for threads, learner in learners.items():
            learner.run(losses, threads=threads)
        assert len(set(map(state, learners.values()))) == 1


@every_variant
@both_backends
def test_every_kind_of_copy_continues_bit_for_bit(make, backend, tmp_path):
    losses, learner = random_losses(60, 11), make(11, backend=backend)
    learner.run(losses[:25])
    action = learner.act()
    learner.save(tmp_path / "learner")
    copies = [
        copy.copy(learner),
        copy.deepcopy(learner),
        pickle.loads(pickle.dumps(learner)),
        hr.load(tmp_path / "learner"),
    ]
    for each in [learner, *copies]:
        each.update(losses[25, action] if make.is_bandit else losses[25])
        each.run(losses[26:])
    assert len({(type(each), repr(each), state(each), each.act()) for each in [learner, *copies]}) == 1


@every_variant
def test_looking_at_a_learner_changes_nothing(make):
    watched, alone = make(5), make(5)
    for row in random_losses(30, 5):
        weights = watched.weights
        assert weights.dtype == np.float64
        assert weights.sum() == pytest.approx(1, abs=1e-14)
        assert weights[watched.act()] > 0
        assert watched.act() == watched.act()
        weights[:] = np.nan
        assert step(make, watched, row) == step(make, alone, row)
    # FTPL alone remembers that it was watched.
    assert state(watched, "first_read") == state(alone, "first_read")


@every_class
def test_a_result_is_a_snapshot(make):
    losses, learner = random_losses(20, 4), make(4)
    first = learner.run(losses[:10])
    second = learner.run(losses[10:], record="loss")
    assert (first.rounds, second.rounds, len(second.history["loss"])) == (10, 20, 10)
    assert_close(first.expert_losses, losses[:10].sum(axis=0))
    assert_close(first.final_weights, make(4).run(losses[:10]).final_weights)
    assert second.best_expert == losses.sum(axis=0).argmin()
    assert pickle.loads(pickle.dumps(second)).regret == second.regret


@every_class
@both_backends
def test_a_payoff_is_a_negated_loss(make, backend):
    losses = random_losses(30, 4)
    expected, learner = make(4, backend=backend).run(losses, record="loss"), make(4, backend=backend)
    # A bandit's payoffs are rewards from 0 to 1.
    payoffs, paid = make.is_bandit - losses, expected.history["loss"] - make.is_bandit
    assert_close(
        learner.update(payoffs=payoffs[0, learner.act()] if make.is_bandit else payoffs[0]), -paid[0]
    )
    assert_close(learner.run(payoffs=payoffs[1:]).total_payoff, -paid.sum())


@every_class
def test_the_seed_fixes_the_actions(make):
    def actions(learner):
        return learner.run(np.zeros((20, 1000)), record="actions").history["actions"].tolist()

    unseeded = make(1000, seed=None)
    assert actions(make(1000, seed=unseeded.seed)) == actions(unseeded)
    assert (
        len({tuple(actions(make(1000, seed=seed))) for seed in (0, 1, 2**70, np.random.default_rng(0))}) > 2
    )


def test_seeded_draws_never_change():
    for backend in ("rust", "numpy"):
        actions = (
            hr.Hedge(10, seed=0, backend=backend).run(np.zeros((8, 10)), record="actions").history["actions"]
        )
        assert actions.tolist() == [9, 1, 1, 6, 5, 6, 2, 1]
        assert hr.FTPL(8, epsilon=0.1, seed=0, backend=backend).perturbation.tolist() == [
            1,
            9,
            2,
            2,
            2,
            53,
            0,
            2,
        ]
    assert hr.environments.Bernoulli([0.5] * 12).sample(1, seed=0)[0].tolist() == [
        0,
        1,
        1,
        0,
        1,
        0,
        1,
        1,
        0,
        1,
        1,
        0,
    ]


@every_class
def test_the_curve_is_bounded_and_exact(make):
    losses = random_losses(3001, 3)
    result = make(3).run(losses, record="loss")
    rounds, loss, regret = result.curve
    assert 128 <= len(rounds) <= 257
    assert rounds[-1] == 3001
    assert_close(loss, result.history["loss"].cumsum()[rounds - 1])
    assert_close(regret, loss - losses.cumsum(axis=0).min(axis=1)[rounds - 1], atol=1e-9)


@every_class
def test_numpy_accepts_the_weights_of_a_million_experts(make):
    n = 1_000_000
    weights = make(n).run(random_losses(3, n)).final_weights
    assert weights[np.random.default_rng(0).choice(n, p=weights)] > 0
    assert abs(weights.sum() - 1) < 1e-12


@every_variant
def test_repr_rebuilds_the_learner(make):
    learner = make(4)
    if "prior" in make.keywords:
        assert "prior=..." in repr(learner)
    else:
        assert eval(repr(learner), vars(hr))._spec == learner._spec


@every_variant
def test_the_core_refuses_a_specification_that_it_does_not_know(make):
    spec = make(3)._spec
    with pytest.raises(ValueError, match="unknown field `etta`"):
        _core.Engine(spec._replace(parameters={**spec.parameters, "etta": 1.0}), 0)
    with pytest.raises(ValueError, match="unknown variant `hegde`"):
        _core.Engine(spec._replace(rule="hegde"), 0)
