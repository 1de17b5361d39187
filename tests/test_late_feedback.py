"""A bandit's feedback that names its action and probability."""

from collections import deque

import numpy as np
import pytest
from learners import assert_close, both_backends, random_losses, state

import hedgerow as hr

both_bandits = pytest.mark.parametrize("kind", [hr.Exp3, hr.Exp3S])


@both_bandits
@both_backends
def test_naming_the_present_draw_changes_nothing(kind, backend):
    named, plain = (kind(5, horizon=60, seed=0, backend=backend) for _ in range(2))
    for row in random_losses(60, 5):
        action = named.act()
        assert_close(named.probability(action), named.weights[action])
        named.update(payoff=1 - row[action], action=action, probability=named.probability(action))
        plain.update(row[plain.act()])
    assert_close(named.weights, plain.weights)


@both_backends
def test_logged_feedback_is_divided_by_its_own_probability(backend):
    bandit = hr.Exp3(3, eta=0.1, backend=backend)
    assert bandit.update(0.5, action=2, probability=0.01) == 0.5
    assert_close(bandit.weights, np.array([1, 1, np.exp(-5)]) / (2 + np.exp(-5)))
    bandit.update(0, action=1, probability=5e-324)
    bandit.update(1, action=0, probability=5e-324)
    assert_close(bandit.weights, np.array([0, 1, np.exp(-5)]) / (1 + np.exp(-5)))


@both_bandits
def test_feedback_that_is_five_rounds_late_finds_the_best_arm(kind):
    losses = hr.environments.Bernoulli([0.6] * 4 + [0.1]).sample(20_000, seed=0)
    bandit, waiting = kind(5, horizon=20_000, seed=0), deque()
    for row in losses:
        action = bandit.act()
        waiting.append((row[action], action, bandit.probability(action)))
        if len(waiting) > 5:
            loss, action, probability = waiting.popleft()
            bandit.update(loss, action=action, probability=probability)
    assert bandit.total_loss / bandit.rounds < 0.125


@both_backends
@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"action": 1}, TypeError, "together"),
        ({"probability": 0.5}, TypeError, "together"),
        ({"action": 3, "probability": 0.5}, ValueError, "no action 3 among 3"),
        ({"action": -1, "probability": 0.5}, ValueError, "action must be at least 0"),
        ({"action": np.array([1, 2]), "probability": 0.5}, TypeError, "action must be an integer"),
        ({"action": np.array(1.5), "probability": 0.5}, ValueError, "action must be a whole number"),
        ({"action": 1, "probability": 0}, ValueError, "probability must lie in"),
        ({"action": 1, "probability": np.nan}, ValueError, "probability must be finite"),
    ],
)
def test_bad_feedback_is_named_and_changes_nothing(backend, keywords, error, message):
    before = state(bandit := hr.Exp3(3, eta=0.1, backend=backend))
    with pytest.raises(error, match=message):
        bandit.update(0.5, **keywords)
    assert state(bandit) == before


@pytest.mark.parametrize("alpha", [1e-4, 1e-8, 1e-13, 1e-19])
def test_feedback_that_hits_the_leader_hard_loses_no_digits(alpha):
    found, expected = (hr.Exp3S(2, eta=1, alpha=alpha, backend=backend) for backend in ("rust", "numpy"))
    for action in (0, 1, 0, 0, 1):
        for bandit in (found, expected):
            bandit.update(1.0, action=action, probability=0.01)
        assert_close(found.weights, expected.weights, atol=0)
