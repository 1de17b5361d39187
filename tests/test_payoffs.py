"""Payoffs in place of losses: rewards for bandits, and what results say of them."""

import numpy as np
import pytest
from learners import assert_close, both_backends, random_losses, state

import hedgerow as hr

REWARDS = np.round(random_losses(200, 4) * [8, 8, 16, 4]) / 4


@both_backends
@pytest.mark.parametrize("kind", [hr.Exp3, hr.Exp3S])
@pytest.mark.parametrize("copies", [1, 200])
def test_a_bandit_learns_from_scale_minus_its_reward(kind, backend, copies):
    rewards = np.tile(REWARDS, copies)
    on_losses, on_rewards, by_hand = (
        kind(4 * copies, horizon=200, scale=4, seed=3, backend=backend) for _ in range(3)
    )
    actions = on_losses.run(4 - rewards, record="actions").history["actions"]
    earned, result = rewards[np.arange(200), actions], on_rewards.run(payoffs=rewards, record="payoff")
    assert result.history["payoff"].tolist() == earned.tolist()
    assert (result.total_payoff, result.regret) == (earned.sum(), on_losses.regret)
    assert result.expert_payoffs.tolist() == rewards.sum(axis=0).tolist()
    assert [by_hand.update(payoff=row[by_hand.act()]) for row in rewards] == earned.tolist()
    assert by_hand.total_payoff == earned.sum()
    assert_close(by_hand.weights, on_losses.weights)


def test_a_batch_of_bandits_takes_each_members_own_scale():
    members = [hr.Exp3(4, eta=0.02, scale=scale, seed=1) for scale in (4, 9)]
    whole, by_hand = hr.Batch(members), hr.Batch(members)
    earned = sum(by_hand.update(payoffs=row[by_hand.act()]) for row in REWARDS)
    alone = [member.run(payoffs=REWARDS).total_payoff for member in members]
    assert whole.run(payoffs=REWARDS).total_payoff.tolist() == earned.tolist() == alone


@both_backends
@pytest.mark.parametrize("reward", [-0.5, 1.5])
@pytest.mark.parametrize("n", [2, 700])
def test_a_reward_out_of_range_is_refused(backend, reward, n):
    (bandit := hr.Exp3(n, eta=0.1, backend=backend)).act()
    before, message = state(bandit), f"payoff is {reward}.* between 0 and scale=1"
    with pytest.raises(ValueError, match=message):
        bandit.update(payoff=reward)
    with pytest.raises(ValueError, match=message):
        bandit.run(payoffs=np.r_[np.ones((3, n)), np.full((1, n), reward)])
    assert state(bandit) == before


def test_a_bandit_refuses_two_rewards_for_one_round():
    bandit = hr.Exp3(3, eta=0.1)
    bandit.act()
    with pytest.raises(TypeError, match="payoff= or payoffs=, and not both"):
        bandit.update(payoff=0.5, payoffs=0.7)
    assert bandit.rounds == 0


def test_a_result_of_payoffs_prints_a_payoff():
    for result in (
        hr.Hedge(4).run(payoffs=REWARDS),
        hr.Hedge(4).run(payoffs=iter(REWARDS)),
        hr.Batch(hr.Hedge(4), 3).run(payoffs=REWARDS),
        hr.Batch(hr.Hedge(4), 3).run(payoffs=REWARDS)[1],
        hr.be_the_leader(payoffs=REWARDS),
    ):
        for text in (repr(result), result._repr_html_()):
            assert "total payoff" in text
            assert "loss" not in text
        assert f" {np.mean(result.total_payoff):.6g}" in repr(result)
    assert "total loss" in repr(hr.Hedge(4).run(REWARDS))


@both_backends
def test_each_rounds_payoff_can_be_recorded_beside_its_loss(backend):
    result = hr.Hedge(4, backend=backend).run(payoffs=REWARDS, record=["payoff", "loss", "weights"])
    assert_close(result.history["payoff"], (result.history["weights"] * REWARDS).sum(axis=1))
    assert_close(result.history["loss"], -result.history["payoff"])
    assert_close(result.curve.payoff, result.history["payoff"].cumsum())


def test_the_best_sequence_of_payoffs():
    best = hr.best_sequence(payoffs=[[1, 0], [0, 3], [0, 1]], switches=1)
    assert (best.payoff, best.path.tolist(), best.payoff_by_switches.tolist()) == (5, [0, 1, 1], [4, 5])
    assert repr(best).startswith("BestSequence(payoff=5.0, ")
    with pytest.raises(ValueError, match="round 0, expert 1: the payoff is inf"):
        hr.best_sequence(payoffs=[[1, np.inf]], switches=1)
    with pytest.raises(TypeError, match="switches"):
        hr.best_sequence([[1, 0]])
