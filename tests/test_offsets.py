"""Adding a constant to a round changes nothing, however large it is."""

import numpy as np
import pytest
from learners import VARIANTS, assert_close, both_backends, random_losses

import hedgerow as hr

full_feedback = pytest.mark.parametrize("make", [make for make in VARIANTS if not make.is_bandit], ids=repr)


def with_constants(n):
    """Losses, and a constant for each round whose sum with them is exact."""
    losses, constants = np.round(random_losses(45, n) * 64) / 64, np.zeros(45)
    constants[[0, 1, 2, 20, 21, 22]] = 1e100, 1e100, 1e100, -3e60, 1e17, 7e80
    losses[constants != 0], constants[10:18], constants[30:35] = 0, 2.0**45, -(2.0**30)
    return losses, constants[:, None]


@full_feedback
@pytest.mark.parametrize(("n", "backend"), [(2, "rust"), (11, "rust"), (1500, "rust"), (3, "numpy")])
def test_a_learner_ignores_them(make, n, backend):
    losses, constants = with_constants(n)
    expected = make(n, backend=backend).run(losses, record=["loss", "actions"])
    stepped = make(n, backend=backend)
    paid = [stepped.update(row) for row in (losses + constants)[:-1]]
    assert_close(paid, (expected.history["loss"] + constants[:, 0])[:-1])
    recorded = make(n, backend=backend).run(losses + constants, record="actions")
    assert recorded.history["actions"].tolist() == expected.history["actions"].tolist()
    whole = make(n, backend=backend).run(payoffs=-(losses + constants))
    for result in (whole, recorded, stepped.run(losses[-1:])):
        assert_close(result.final_weights, expected.final_weights, 1e-7)
        assert_close(result.curve.regret, expected.curve.regret, 1e-7, 1e-9)
        assert result.best_expert == expected.best_expert
        assert_close([result.total_loss, *result.expert_losses], constants.sum())


@pytest.mark.parametrize("kind", [hr.Hedge, hr.FixedShare, hr.MLpol, hr.BOA, hr.FollowTheLeader])
@pytest.mark.parametrize("unit", [1, 1e-40])
def test_small_differences_count_after_a_huge_common_loss(kind, unit):
    result = kind(2, seed=0).run(np.array([[1e100, 1e100]] * 3 + [[1, 0]] * 5000) * unit)
    assert result.final_weights[1] > 0.99
    assert 0 <= result.regret < 30 * unit


def test_hindsight_ignores_them():
    losses, constants = with_constants(5)
    assert hr.best_sequence(losses + constants, 3).path.tolist() == hr.best_sequence(losses, 3).path.tolist()
    assert_close(hr.best_sequence(losses + constants, 3).loss, constants.sum())
    assert hr.be_the_leader(losses + constants).regret == hr.be_the_leader(losses).regret


@both_backends
def test_one_experts_huge_gain_is_no_offset(backend):
    result = hr.Hedge(3, eta=1, prior=[0, 1, 1], backend=backend).run([[-1e100, 0.25, 0.5]])
    assert result.expert_losses.tolist() == [-1e100, 0.25, 0.5]
    assert_close(result.final_weights[1] / result.final_weights[2], np.exp(0.25))


def test_a_simulation_ignores_them():
    losses, constants = with_constants(3)
    plain, moved = (
        hr.simulate(hr.Hedge(3), lambda rng, rounds, table=table: table, 45, 2).curves()["Hedge"]
        for table in (losses, losses + constants)
    )
    assert_close(moved, plain)
