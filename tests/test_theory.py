"""The theorems, checked with the library's own tools."""

import itertools
import json
import math
from pathlib import Path

import numpy as np
import pytest
from learners import assert_close, random_losses

import hedgerow as hr
from hedgerow import theory
from hedgerow.theory import _best_path

OPERA = Path(__file__).parent / "data/opera_synthetic"
T = 2000
INPUTS = {
    "uniform": random_losses(T, 4),
    "coins": (random_losses(T, 4) < 0.5) * 1.0,
    "alternating": hr.environments.Alternating(4).sample(T, 0),
    "switching": 1 - np.repeat(np.eye(4), T // 4, axis=0),
    "one good expert": np.tile([0.0, 1, 1, 1], (T, 1)),
}


def brute_force(losses, switches):
    rounds, n = losses.shape
    paths = np.array(list(itertools.product(range(n), repeat=rounds)))
    totals, changes = losses[np.arange(rounds), paths].sum(axis=1), (np.diff(paths) != 0).sum(axis=1)
    return [totals[changes <= allowed].min() for allowed in range(switches + 1)]


def assert_path_earns(best, losses, switches):
    assert np.count_nonzero(np.diff(best.path)) <= switches
    assert_close(losses[np.arange(len(losses)), best.path].sum(), best.loss)


@pytest.mark.parametrize(("rounds", "n"), [(1, 3), (5, 1), (9, 2), (7, 3), (5, 6), (4, 11), (3, 19)])
def test_best_sequence_equals_brute_force(rounds, n, simd_level):
    uniform = random_losses(rounds, n) - 0.3
    for losses in (uniform, np.round(2 * uniform), np.where(uniform > 0.5, np.inf, uniform)):
        for switches in (0, 1, 2, rounds + 2):
            best = hr.best_sequence(losses, switches)
            assert_close(best.loss_by_switches, brute_force(losses, switches))
            assert_path_earns(best, losses, switches)
            assert hr.best_sequence(losses, switches, path=False)[:2] == (best.loss, None)


@pytest.mark.parametrize(("rounds", "n"), [(3000, 5), (400, 100), (30, 5000)])
def test_best_sequence_equals_the_plain_recurrence(rounds, n):
    losses, costs = random_losses(rounds, n), np.zeros((8, n))
    for row in losses:
        costs[1:] = np.minimum(costs[1:], costs[:-1].min(axis=1, keepdims=True))
        costs += row
    best = hr.best_sequence(losses, 7)
    assert_close(best.loss_by_switches, costs.min(axis=1))
    assert_path_earns(best, losses, 7)


@pytest.mark.parametrize(("n", "switches"), [(1, 8), (2, 8), (3, 15), (5, 16), (20, 70), (30_000, 2)])
def test_the_loss_alone_is_that_of_the_path(n, switches, simd_level):
    losses = random_losses(max(20, 3000 // n), n)
    losses[5::7, 1:] = np.inf
    alone, traced = (hr.best_sequence(losses, switches, path) for path in (False, True))
    assert alone.loss_by_switches.tolist() == traced.loss_by_switches.tolist()
    assert_path_earns(traced, losses, switches)


@pytest.mark.parametrize(
    "oracle", json.loads((OPERA / "cases.json").read_text())["oracles"], ids=lambda each: each["loss"]
)
def test_best_sequence_equals_operas_shifting_oracle(oracle):
    table = np.loadtxt(OPERA / "forecasts.csv", delimiter=",", skiprows=1)
    errors = table[:, 1:] - table[:, :1]
    losses = {"square": errors**2, "absolute": abs(errors), "pinball": ((errors > 0) - 0.25) * errors}[
        oracle["loss"]
    ]
    assert_close(hr.best_sequence(losses, 119).loss_by_switches / 120, oracle["shifting_mean_loss"], 1e-12, 0)


@pytest.mark.parametrize(("rounds", "n"), [(12, 2), (7, 3), (4, 9), (40, 1)])
@pytest.mark.parametrize("alpha", [0, 0.01, 0.5, 1])
def test_fixed_share_is_hedge_over_compound_experts(rounds, n, alpha):
    losses = random_losses(rounds, n)
    weights = hr.FixedShare(n, eta=1.5, alpha=alpha).run(losses, record="weights").history["weights"]
    assert_close(weights, theory.compound_hedge(losses, 1.5, alpha), 0, 1e-12)


def test_sizes_that_cannot_be_enumerated_are_refused():
    with pytest.raises(ValueError, match="too many to enumerate"):
        theory.compound_hedge(np.broadcast_to(0.0, (10**9, 10)), 1, 0.1)
    with pytest.raises(ValueError, match="epsilon=1e-12 is too small"):
        theory.ftpl_probabilities([0, 1], 1e-12)


def test_worked_bounds():
    assert_close(theory.fixed_share_bound(10, 1000, 5), 150.4818286)
    assert_close(theory.fixed_share_bound(10, 1000, 5, eta=0.5984163024, alpha=50 / 8991), 149.6040756)
    assert_close(theory.hedge_bound(10, 1000, scale=3), 3 * math.sqrt(1000 * math.log(10) / 2))
    assert_close(theory.hedge_bound(10, 1000, eta=0.1), 10 * math.log(10) + 12.5)
    assert_close(theory.ftpl_payoff_bound(10, 100, 0.1, scale=2), 90 - 20 * math.log(10))
    assert_close(theory.hedge_bound(10**400, 2), math.sqrt(400 * math.log(10)))
    assert theory.hedge_bound(1, 1000) == theory.fixed_share_bound(1, 1000, 5) == 0
    losses = random_losses(1000, 10)
    assert_close(hr.FixedShare(10, horizon=1000, switches=5).run(losses).tracking_bound(5), 150.4818286)
    assert_close(hr.Hedge(10, horizon=1000).run(losses).regret_bound, theory.hedge_bound(10, 1000))
    assert_close(hr.FTPL(10, horizon=1000).run(losses).regret_bound, 2 * math.sqrt(1000 * math.log(10)))
    assert_close(hr.Exp3(10, horizon=1000).run(losses).regret_bound, math.sqrt(20_000 * math.log(10)))


@pytest.mark.parametrize(
    ("k", "epsilon", "expected"),
    [
        (2, 0.5, 5 / 3),
        (3, 0.5, 15 / 7),
        (128, 0.5, 7.338376083775),
        (2, 0.1, 261 / 19),
        (10, 0.1, 27.299486702216),
    ]
    + [(5, 1, 0), (1, 0.2, 4)]
    + [(2, e, 2 * (1 - e) / e - (1 - e) ** 2 / (e * (2 - e))) for e in (2e-4, 5e-5, 1e-12)],
)
def test_expected_max_geometric(k, epsilon, expected):
    assert_close(theory.expected_max_geometric(k, epsilon), expected, 1e-12)


@pytest.mark.parametrize(
    ("payoffs", "noise", "expected"),
    [
        ([0, 1], "geometric", [1 / 4, 3 / 4]),
        ([0.5, 0], "geometric", [2 / 3, 1 / 3]),
        ([0, 0, 1], "geometric", [5 / 24, 5 / 24, 7 / 12]),
        ([2, 0, 1], "geometric", [2 / 3, 5 / 48, 11 / 48]),
        ([0, 1, 2], "exponential", [0.146751360561, 0.266076969832, 0.587171669607]),
        ([7], "geometric", [1]),
        ([7], "exponential", [1]),
    ],
)
def test_worked_probabilities(payoffs, noise, expected):
    assert_close(theory.ftpl_probabilities(payoffs, 0.5, noise=noise), expected, 1e-11)


@pytest.mark.parametrize("noise", ["geometric", "exponential"])
@pytest.mark.parametrize("epsilon", [0.05, 0.5, 1])
def test_probabilities_sum_to_one_among_many_experts(noise, epsilon):
    for payoffs in (np.zeros(20_000), np.arange(20_000) % 5, 30 * random_losses(1, 3000)[0]):
        assert_close(theory.ftpl_probabilities(payoffs, epsilon, noise=noise).sum(), 1, 1e-8)


@pytest.mark.parametrize("name", INPUTS)
@pytest.mark.parametrize("prior", [None, [1, 2, 3, 4]])
@pytest.mark.parametrize("keywords", [{}, {"horizon": T}, {"eta": 0.1}])
def test_hedge_and_fixed_share_keep_their_bounds(name, prior, keywords):
    losses = INPUTS[name]
    hedge = hr.Hedge(4, prior=prior, **keywords).run(losses)
    assert hedge.regret <= hedge.regret_bound < T / 20
    assert hedge.tracking_bound(1) is None
    for alpha in (None, 0.002):
        share = hr.FixedShare(4, switches=3, alpha=alpha, prior=prior, **keywords).run(losses)
        for switches, best in enumerate(hr.best_sequence(losses, 3).loss_by_switches):
            assert share.total_loss - best <= share.tracking_bound(switches) < T / 4


def test_the_bounds_are_close_on_the_inputs_that_are_hardest():
    hedge = hr.Hedge(4, horizon=T).run(INPUTS["alternating"])
    assert hedge.regret > 0.45 * hedge.regret_bound
    share = hr.FixedShare(4, horizon=T, switches=3).run(INPUTS["switching"])
    assert share.total_loss > 0.4 * share.tracking_bound(3)


def test_a_bound_widens_with_the_losses_or_is_withheld():
    wide = 50 * INPUTS["alternating"]
    result = hr.Hedge(4, eta=0.01).run(wide)
    assert theory.hedge_bound(4, T, eta=0.01) < result.regret <= result.regret_bound
    for learner in (
        hr.FTPL(4, epsilon=0.1),
        hr.FollowTheLeader(4),
        hr.MLpol(4),
        hr.FixedShare(4, eta=1, alpha=1, prior=[1, 2, 3, 4]),
    ):
        assert learner.run(wide).regret_bound is None
    assert hr.Hedge(2, eta=1).run([[0, np.inf]]).regret_bound is None
    assert hr.Hedge(2, prior=[0, 1]).run([[0, 1]]).regret_bound is None


@pytest.mark.parametrize("name", INPUTS)
@pytest.mark.parametrize("kind", [hr.FTPL, hr.Exp3, hr.Exp3S])
def test_randomised_learners_keep_their_bounds_on_average(name, kind):
    results = [kind(4, horizon=T, seed=seed).run(INPUTS[name]) for seed in range(200)]
    assert np.mean([result.regret for result in results]) <= results[0].regret_bound < T / 4
    if kind is hr.Exp3S:
        best = hr.best_sequence(INPUTS[name], 1).loss
        assert np.mean([result.total_loss for result in results]) - best <= results[0].tracking_bound(1)


@pytest.mark.parametrize("name", INPUTS)
def test_be_the_leader_earns_at_least_the_best_expert(name):
    payoffs, head_starts = 1 - INPUTS[name], np.array([3.3, 0, 7.1, 1.2])
    assert hr.be_the_leader(payoffs=payoffs).total_payoff >= payoffs.sum(axis=0).max() - 1e-9
    leaders = np.argmax(payoffs.cumsum(axis=0) + head_starts, axis=1)
    perturbed = hr.be_the_leader(payoffs=payoffs, perturbation=head_starts)
    assert perturbed.regret <= perturbed.regret_bound == 7.1
    assert_close(-perturbed.history["loss"], payoffs[np.arange(T), leaders])


@pytest.mark.parametrize("name", INPUTS)
def test_ftpl_earns_nearly_what_the_perturbed_leader_does(name):
    payoffs, epsilon = np.round((1 - INPUTS[name][::8]) * 8) / 8, 0.1
    totals = np.vstack([np.zeros(4), payoffs.cumsum(axis=0)])
    laws = np.array([theory.ftpl_probabilities(row, epsilon) for row in totals])
    follower, leader, best = np.sum(laws[:-1] * payoffs), np.sum(laws[1:] * payoffs), totals[-1].max()
    assert leader >= best - (
        theory.expected_max_geometric(4, epsilon) - theory.expected_max_geometric(1, epsilon)
    )
    assert follower >= (1 - epsilon) * leader - 1e-9
    assert follower >= theory.ftpl_payoff_bound(4, best, epsilon) > best / 2


def test_follow_the_leader_has_linear_regret_where_ftpl_does_not():
    for rounds in (1000, 10_000):
        learners = {"leader": hr.FollowTheLeader(2), "perturbed": hr.FTPL(2, horizon=rounds)}
        regret = hr.simulate(learners, hr.environments.Alternating(2), rounds, 2000, seed=0).regret
        assert regret["leader"].min() >= rounds / 2 - 1
        assert regret["perturbed"].mean() <= 2 * math.sqrt(rounds * math.log(2))


@pytest.mark.parametrize("switches", [1, 2, 7, 40, 500])
@pytest.mark.parametrize("form", ["losses", "payoffs", "barred", "hopeless", "offset"])
def test_a_path_that_is_found_by_halves_is_as_good(monkeypatch, switches, form):
    losses = np.round(random_losses(131, 5) * 8) + 1e15 * (form == "offset")
    if form in ("barred", "hopeless"):
        losses[[9, 70], :2], losses[65, 1:] = np.inf, np.inf if form == "hopeless" else 3
    given = {"payoffs": -losses} if form == "payoffs" else {"losses": losses}
    expected = hr.best_sequence(**given, switches=switches)
    monkeypatch.setattr(_best_path, "_LONGEST_TRAIL", 4)
    found = hr.best_sequence(**given, switches=switches)
    assert found.loss_by_switches.tolist() == expected.loss_by_switches.tolist()
    assert np.count_nonzero(np.diff(found.path)) <= switches
    paid = [
        (losses - 1e15 * (form == "offset"))[np.arange(131), best.path].sum() for best in (found, expected)
    ]
    assert paid[0] == paid[1]
