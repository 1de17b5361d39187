"""Each rule against values that were worked out independently."""

import copy
import json
import math
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from learners import assert_close, both_backends, random_losses

import hedgerow as hr

HARD_CASES = json.loads((Path(__file__).parent / "data/hard_cases.json").read_text())["cases"]
ROWS = [[0, 1], [1, 0], [1, 0]]
every_hard_case = pytest.mark.parametrize("case", HARD_CASES, ids=lambda case: case["name"])


def hard_learner(case, backend="rust", copies=1):
    parts = case["losses"]
    losses = np.repeat(
        np.array([part["row"] for part in parts], float), [part["repeat"] for part in parts], axis=0
    )
    prior = np.repeat(case["prior"], copies) if "prior" in case else None
    keywords = {"eta": case["eta"], "prior": prior, "backend": backend}
    n = losses.shape[1] * copies
    learner = (
        hr.Hedge(n, **keywords)
        if case["algorithm"] == "hedge"
        else hr.FixedShare(n, alpha=case["alpha"], **keywords)
    )
    return learner, losses


def assert_meets(case, weights, total):
    tolerance, expected = case["tolerance"], case["expected_total_loss"]
    assert_close(weights, case["expected_weights"], tolerance["weights_rtol"], tolerance["weights_atol"])
    assert_close(total, math.inf if expected is None else expected, tolerance["loss_rtol"], 0)


@every_hard_case
@pytest.mark.parametrize("call", ["run", "update"])
def test_hard_cases(case, call, simd_level):
    learner, losses = hard_learner(case)
    total = learner.run(losses).total_loss if call == "run" else math.fsum(map(learner.update, losses))
    assert_meets(case, learner.weights, total)
    assert_meets(case, learner.weights, learner.total_loss)


@every_hard_case
def test_hard_cases_on_the_reference(case):
    learner, losses = hard_learner(case, "numpy")
    assert_meets(case, learner.run(losses).final_weights, learner.total_loss)


@pytest.mark.parametrize(
    "case", [case for case in HARD_CASES if "long_run" not in case["name"]], ids=lambda case: case["name"]
)
def test_hard_cases_with_each_expert_spread_over_tiles(case):
    copies = 5000 // len(case["expected_weights"])
    learner, losses = hard_learner(case, copies=copies)
    learner.run(np.repeat(block, copies, axis=1) for block in np.array_split(losses, 1 + len(losses) // 200))
    assert_meets(case, learner.weights.reshape(-1, copies).sum(axis=1), learner.total_loss)


@both_backends
@pytest.mark.parametrize(
    ("kind", "keywords", "weights", "total", "gap_sum"),
    [
        (hr.Hedge, {"eta": math.log(2)}, [1 / 2, 2 / 3, 1 / 2, 1 / 3], 5 / 3, None),
        (
            hr.FixedShare,
            {"eta": math.log(2), "alpha": 0.5},
            [1 / 2, 7 / 12, 31 / 68, 167 / 420],
            157 / 102,
            None,
        ),
        (hr.Hedge, {}, [1 / 2, 4 / 5, 1 / 2, 0.28863891], 9 / 5, 0.76845271),
        (hr.FixedShare, {}, [1 / 2, 0.72058824, 0.33063660, 0.21111191], 1.55122483, 0.96003574),
    ],
)
def test_worked_values(backend, kind, keywords, weights, total, gap_sum):
    learner = kind(2, backend=backend, **keywords)
    result, atol = learner.run(ROWS, record="weights"), 1e-8 if gap_sum else 1e-14
    assert_close([*result.history["weights"][:, 0], result.final_weights[0]], weights, 0, atol)
    assert_close(result.total_loss, total, 0, atol)
    if gap_sum:
        assert_close(learner.eta, math.log(2 if kind is hr.Hedge else 4) / gap_sum, 1e-7)


def test_tuned_rates():
    share = hr.FixedShare(10, horizon=1000, switches=5)
    assert_close([share.alpha, share.eta], [5 / 999, 0.6019273142])
    assert_close(hr.FixedShare(10, horizon=1000, switches=5, scale=4).eta, 0.6019273142 / 4)
    assert_close(hr.Hedge(10, horizon=1000).eta, math.sqrt(8 * math.log(10) / 1000))
    assert_close(hr.FTPL(10, horizon=1000).epsilon, math.sqrt(math.log(10) / 1000))
    assert_close(hr.Exp3(10, horizon=1000).eta, math.sqrt(2 * math.log(10) / 10_000))
    assert hr.FixedShare(10, horizon=1000).alpha == 1 / 999
    assert hr.FixedShare(10, horizon=5, switches=99).alpha == 1
    assert hr.FixedShare(10, horizon=1).alpha == 0
    assert hr.Hedge(10, horizon=1000, eta=0.5).eta == 0.5
    assert (hr.FixedShare(3).eta, hr.FixedShare(3).alpha, hr.MLpol(3).eta) == (math.inf, 0.5, None)


@pytest.mark.parametrize("keywords", [{"eta": 0.3}, {"horizon": 50}, {}])
def test_fixed_share_without_a_share_is_hedge(keywords):
    losses = random_losses(200, 6)
    share = hr.FixedShare(6, alpha=0, **keywords).run(losses)
    assert_close(share.final_weights, hr.Hedge(6, **keywords).run(losses).final_weights, 1e-12, 0)


@pytest.mark.parametrize("kind", [hr.Hedge, hr.FixedShare, hr.MLpol, hr.BOA])
@pytest.mark.parametrize(("unit", "offset"), [(1e-60, 0), (1e60, 0), (1, -1024), (1, 2.0**20)])
def test_tuning_free_rules_ignore_units_and_offsets(kind, unit, offset):
    losses = np.round(random_losses(200, 5) * 1024) / 1024
    moved = kind(5).run(losses * unit + offset * (np.arange(200) % 3)[:, None])
    assert_close(moved.final_weights, kind(5).run(losses).final_weights, 1e-6 if offset else 1e-9)


@both_backends
def test_boa_treats_rounding_as_no_regret(backend):
    assert_close(
        hr.BOA(3, backend=backend).run([[0.3, 0.2, 0.1]]).final_weights, [0.137, 0.333, 0.529], 0, 1e-3
    )


def frequencies(n, rows, draws=6000, **keywords):
    """How often each action is played in each round, over seeds."""
    actions = [
        hr.FTPL(n, seed=seed, **keywords).run(payoffs=rows, record="actions").history["actions"]
        for seed in range(draws)
    ]
    return (np.array(actions)[:, :, None] == np.arange(n)).mean(axis=0)


@pytest.mark.parametrize("redraw", [False, True])
def test_ftpl_plays_the_worked_frequencies(redraw):
    found = frequencies(2, [[0.5, 0], [0, 1], [0, 1]], epsilon=0.5, redraw=redraw)
    assert_close(found[:, 0], [1 / 2, 2 / 3, 1 / 3], 0, 0.02)


@pytest.mark.parametrize("noise", ["geometric", "exponential", "gumbel"])
def test_sampled_actions_match_the_exact_probabilities(noise):
    payoffs, rounds = np.array([0, 1, 1, 2.5, 3, 0.5]), 100_000
    learner = hr.FTPL(6, epsilon=0.4, scale=2, noise=noise, redraw=True, seed=0)
    learner.update(payoffs=payoffs)
    actions = learner.run(np.zeros((rounds, 6)), record="actions").history["actions"]
    exact = hr.theory.ftpl_probabilities(payoffs, 0.4, 2, noise)
    assert_close(np.bincount(actions) / rounds, exact, 0, 0.005)
    if noise == "gumbel":
        assert_close(exact, hr.Hedge(6, eta=0.2).run(payoffs=[payoffs]).final_weights)


def test_actions_follow_the_weights():
    prior = np.array([0.1, 0, 0.6, 0.3, 0])
    actions = (
        hr.Hedge(5, eta=1, prior=prior, seed=0)
        .run(np.zeros((100_000, 5)), record="actions")
        .history["actions"]
    )
    assert_close(np.bincount(actions, minlength=5) / 100_000, prior, 0.03, 0)


@both_backends
@pytest.mark.parametrize("redraw", [False, True])
def test_ftpl_follows_its_own_perturbation(backend, redraw):
    learner, totals = (
        hr.FTPL(20, epsilon=0.2, noise="exponential", redraw=redraw, seed=3, backend=backend),
        np.zeros(20),
    )
    for row in random_losses(50, 20):
        assert learner.act() == np.argmax(totals + learner.perturbation)
        learner.update(payoffs=row)
        totals += row


@pytest.mark.parametrize("n", [2, 7, 13, 40, 3000])
@pytest.mark.parametrize("epsilon", [1, 0.5])
def test_ftpl_settles_ties_like_the_reference(n, epsilon):
    losses = np.random.default_rng(n).integers(0, 3, (400, n)) / 2
    ours, theirs = (
        hr.FTPL(n, epsilon=epsilon, seed=5, backend=each).run(losses, record="loss")
        for each in ("rust", "numpy")
    )
    assert ours.history["loss"].tolist() == theirs.history["loss"].tolist()


def test_ftpl_pays_for_its_own_action_on_inexact_ties():
    learner = hr.FollowTheLeader(40, seed=0)
    for row in np.random.default_rng(0).integers(0, 2, (3000, 40)) * 0.1:
        action, twin = learner.act(), copy.deepcopy(learner)
        assert learner.update(row) == twin.update(row) == row[action]


@pytest.mark.parametrize(
    "keywords", [{}, {"epsilon": 0.05, "scale": 0.1}, {"epsilon": 0.3, "scale": 0.3, "redraw": True}], ids=str
)
@pytest.mark.parametrize(("rounds", "n", "seeds"), [(2100, 5, 12), (1100, 40, 4), (1100, 1100, 2)])
@pytest.mark.parametrize("offset", [0, 0.7, 5000])
def test_recording_or_splitting_never_changes_a_leaders_choice(keywords, rounds, n, seeds, offset):
    for seed in range(seeds):
        make = partial(hr.FTPL if keywords else hr.FollowTheLeader, n, seed=seed, **keywords)
        rng = np.random.default_rng(seed)
        losses = rng.integers(0, 3, (rounds, n)) / 10 + offset * rng.integers(0, 2, (rounds, 1))
        losses[50] *= 1e8
        actions = make().run(losses, record="actions").history["actions"]
        pieces = np.split(np.asfortranarray(losses), np.sort(rng.integers(0, rounds, 9)))
        for paid in (
            make().run(losses, record="loss").history["loss"],
            make().run(iter(pieces), record="loss").history["loss"],
            list(map(make().update, losses)),
        ):
            assert_close(paid, losses[np.arange(rounds), actions], 1e-15, 0)


@both_backends
def test_neither_noise_nor_totals_drown_the_other(backend):
    learner = hr.FTPL(5, epsilon=0.01, seed=0, backend=backend)
    first = learner.act()
    learner.run(payoffs=np.full((3, 5), 1e17))
    assert learner.act() == first == learner.perturbation.argmax()
    seed = next(
        seed for seed in range(99) if hr.FTPL(2, epsilon=0.5, seed=seed).perturbation.tolist() == [1, 1]
    )
    for best in (0, 1):
        learner = hr.FTPL(2, epsilon=0.5, scale=1e12, seed=seed, backend=backend)
        assert learner.run(payoffs=[np.eye(2)[best] * 1e-5] * 2).final_weights[best] == 1


def test_long_sums_do_not_drift():
    rounds = 20_000_000
    result = hr.Hedge(2, eta=1e-7).run(np.broadcast_to([0.1, 0.3], (rounds, 2)))
    assert_close(result.expert_losses, [0.1 * rounds, 0.3 * rounds], 1e-13)
    assert_close(result.final_weights[0], 1 / (1 + math.exp(-0.4)), 1e-12)


@pytest.mark.parametrize("kind", [hr.Exp3, hr.Exp3S])
class TestBandits:
    def test_a_million_rounds_stay_finite(self, kind):
        result = kind(2, horizon=10**6, seed=0).run(np.broadcast_to([0.5, 1.0], (10**6, 2)))
        assert np.isfinite(result.final_weights).all()
        assert 500_000 < result.total_loss < 510_000

    @both_backends
    def test_the_estimate_divides_by_the_probability_of_the_draw(self, kind, backend):
        rates = {"eta": 0.05} if kind is hr.Exp3 else {"eta": 0.05, "alpha": 0.03}
        bandit, twin = (
            kind(5, seed=0, backend=backend, **rates),
            (hr.Hedge if kind is hr.Exp3 else hr.FixedShare)(5, **rates),
        )
        for row in random_losses(3000, 5) * [1, 1, 0.5, 1, 1]:
            action, weights = bandit.act(), bandit.weights
            assert bandit.update(row[action]) == row[action]
            twin.update(np.eye(5)[action] * row[action] / weights[action])
            assert_close(bandit.weights, twin.weights, 1e-8)

    @both_backends
    def test_update_needs_act_and_hides_the_regret(self, kind, backend):
        bandit = kind(3, horizon=10, backend=backend)
        with pytest.raises(ValueError, match=r"call act\(\) before update"):
            bandit.update(0.5)
        bandit.act()
        with pytest.raises(ValueError, match="scale"):
            bandit.update(1.5)
        with pytest.raises(ValueError, match="one number"):
            bandit.update([0.5, 0.5, 0.5])
        bandit.update(np.float32(0.5))
        with pytest.raises(ValueError, match=r"round 1: call act"):
            bandit.update(0.5)
        result = bandit.run(np.ones((4, 3)))
        assert (result.total_loss, result.regret, result.expert_losses, result.best_expert) == (
            4.5,
            None,
            None,
            None,
        )

    def test_run_shows_only_the_entry_played(self, kind):
        losses = random_losses(200, 4)
        first = kind(4, horizon=200, seed=0).run(losses, record="actions")
        hidden = np.where(np.eye(4, dtype=bool)[first.history["actions"]], losses, 1.0)
        assert kind(4, horizon=200, seed=0).run(hidden).final_weights.tolist() == first.final_weights.tolist()

    def test_an_arm_comes_back_from_underflow(self, kind):
        rates = {"eta": 800.0} if kind is hr.Exp3 else {"eta": 800.0, "alpha": 1e-100}
        actions = kind(2, seed=0, **rates).run(np.ones((200, 2)), record="actions").history["actions"]
        assert 50 < actions.sum() < 150


@both_backends
@pytest.mark.parametrize("later", [0, 100])
def test_no_best_expert_is_invented(backend, later):
    learner = hr.FixedShare(2, eta=1, alpha=0.1, backend=backend)
    result = learner.run([[np.inf, 0], [0, np.inf]] + [[1, 0]] * later)
    assert [learner.regret, result.regret, result.best_expert, result.best_label] == [None] * 4
    assert result.expert_losses.tolist() == [np.inf, np.inf]
    assert "nan" not in repr(result)


READINGS = {
    "act": lambda learner: learner.act(),
    "weights": lambda learner: learner.weights,
    "perturbation": lambda learner: learner.perturbation,
    "recorded actions": lambda learner: learner.run(ROWS, record="actions"),
    "recorded weights": lambda learner: learner.run(ROWS, record="weights"),
    "final weights": lambda learner: learner.run(ROWS).final_weights,
}


@both_backends
@pytest.mark.parametrize("read", READINGS.values(), ids=READINGS)
def test_one_draw_has_no_bound_once_losses_could_have_seen_it(backend, read, tmp_path):
    once, fresh = (hr.FTPL(2, horizon=100, redraw=redraw, backend=backend) for redraw in (False, True))
    earlier = once.run(ROWS)
    for learner in (once, fresh):
        read(learner)
    once.save(tmp_path / "once")
    for learner in (hr.load(tmp_path / "once"), once):
        result = learner.run(ROWS)
        assert result.regret_bound is None
        assert "redraw=True" in result.why_no_bound
        assert result.why_no_bound in repr(result)
    assert earlier.why_no_bound is fresh.run(ROWS).why_no_bound is None


def test_one_draw_keeps_its_bound_if_it_is_read_only_afterwards():
    learner = hr.FTPL(2, horizon=100)
    learner.update([0, 1])
    result = learner.run(ROWS, record="actions")
    assert result.final_weights[learner.act()] == 1
    assert result.regret_bound > 0
    opposed = hr.FTPL(2, horizon=100)
    assert opposed.run(np.eye(2)[opposed.act()] for _ in range(100)).regret_bound is None
