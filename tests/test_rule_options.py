"""Hedge's extreme, falling and optimistic rates, and Fixed Share's memory, against their formulas."""

import math

import numpy as np
import pytest
from learners import assert_close, both_backends, random_losses

import hedgerow as hr

PRIOR = np.array([0.1, 0.0, 0.5, 0.15, 0.25])
LOSSES = random_losses(300, 5)


def weights_of(learner, losses):
    return learner.run(losses, record="weights").history["weights"]


def normalised(weights):
    return weights / weights.sum(axis=-1, keepdims=True)


def totals_before(losses):
    return np.vstack([0 * losses[0], losses.cumsum(axis=0)[:-1]])


@both_backends
@pytest.mark.parametrize("kind", [hr.Hedge, hr.FixedShare])
def test_a_rate_of_zero_plays_the_prior(kind, backend):
    learner = kind(5, eta=0, prior=PRIOR, backend=backend)
    assert_close(weights_of(learner, LOSSES * [1, -1e300, 1e300, 1, 1]), np.tile(PRIOR, (300, 1)))
    assert learner.run(LOSSES).why_no_bound == "at a rate of 0 it learns nothing"
    awake = hr.Combiner(learner).run([[1, 2, np.nan, 3, 4]] * 3, [0] * 3).predictions
    assert_close(awake, [(0.1 + 0.45 + 1) / 0.5] * 3)
    with pytest.raises(ValueError, match="expert 0: the loss is inf"):
        learner.update([np.inf, 0, 0, 0, 0])


@both_backends
@pytest.mark.parametrize("copies", [1, 300])
def test_an_infinite_rate_plays_the_prior_among_the_leaders(backend, copies, tmp_path):
    losses, prior = np.tile(LOSSES[:60].round() * [1, -1, 1, 1, 1], copies) / 2**40, np.tile(PRIOR, copies)
    totals = np.where(prior > 0, totals_before(losses), np.inf)
    expected = normalised(prior * (totals == totals.min(axis=1, keepdims=True)))
    hr.Hedge(len(prior), eta=math.inf, prior=prior, backend=backend).save(tmp_path / "leader")
    assert_close(weights_of(hr.load(tmp_path / "leader"), losses), expected)
    result = (learner := hr.load(tmp_path / "leader")).run(losses)
    assert_close(result.total_loss, (expected * losses).sum(), atol=0)
    assert (learner.eta, result.regret_bound) == (math.inf, None)
    assert "follows the leader" in result.why_no_bound


def test_a_sweep_from_zero_to_infinity_is_one_batch():
    members = [hr.Hedge(5, eta=eta) for eta in (0, 0.01, 1, 30, 1e9, math.inf)]
    together = hr.Batch(members).run(LOSSES).total_loss
    assert_close(together, [member.run(LOSSES).total_loss for member in members])
    assert_close(together[[0, -1]], [LOSSES.mean(axis=1).sum(), together[-2]])


@both_backends
@pytest.mark.parametrize(("decay", "optimistic"), [(0.5, False), (1, False), (None, True), (0.3, True)])
def test_a_falling_rate_and_optimism_follow_their_formulas(backend, decay, optimistic):
    learner = hr.Hedge(5, eta=2, decay=decay, optimistic=optimistic, prior=PRIOR, backend=backend)
    rates = 2 / np.arange(1, 302) ** (decay or 0)
    scores = totals_before(LOSSES) + optimistic * np.vstack([np.zeros(5), LOSSES[:-1]])
    result = learner.run(LOSSES, record="weights")
    assert_close(result.history["weights"], normalised(PRIOR * np.exp(-rates[:-1, None] * scores)))
    assert_close(learner.eta, rates[-1])

    uniform = hr.Hedge(5, eta=2, decay=decay, optimistic=optimistic, backend=backend).run(LOSSES)
    assert_close(uniform.regret_bound, np.log(5) / rates[-2] + rates[:-1].sum() / (2 if optimistic else 8))


@pytest.mark.parametrize("options", [{"decay": 0.5}, {"decay": 1}, {"optimistic": True}])
def test_their_bounds_hold_where_the_last_round_misleads(options):
    losses = np.tile([[0.0, 1], [1, 0]], (20_000, 1))
    losses[0, 1] = 0.5
    result = hr.Hedge(2, eta=0.5, **options).run(losses)
    rates = 0.5 / np.arange(1, 40_001) ** options.get("decay", 0)
    exact = np.log(2) / rates[-1] + rates.sum() / (2 if "optimistic" in options else 8)
    assert 0 < result.regret <= exact
    assert_close(result.regret_bound, exact)


def with_memory(losses, prior, eta, alpha, theta):
    """Each round's log weights, worked out in logarithms of extended precision."""
    with np.errstate(divide="ignore"):
        weights = memory = np.log(prior.astype(np.longdouble))
        rows = []
        for t, row in enumerate(losses, 1):
            rows.append(weights)
            share, posterior = np.longdouble(alpha or 1 / (t + 1)), weights - eta * row
            posterior -= np.logaddexp.reduce(posterior)
            weights = np.logaddexp(np.log1p(-share) + posterior, np.log(share) + memory)
            memory = np.logaddexp(np.log1p(-np.longdouble(theta)) + memory, np.log(theta) + posterior)
    return np.array(rows)


def sink_and_return():
    """The first expert sinks to a weight near exp(-2,000), and then takes the lead."""
    losses = random_losses(4400, 5) / 10
    losses[:2400, 0] += 1
    losses[2400:, 1:] += 1
    return losses


def wild_rounds():
    losses = random_losses(400, 5)
    losses[::7] *= 900
    return losses


@pytest.mark.parametrize("losses", [LOSSES, sink_and_return(), wild_rounds()], ids=["mild", "deep", "wild"])
@pytest.mark.parametrize(
    ("alpha", "theta"), [(0.01, 0.6), (None, 0.6), (0.3, 1e-3), (0.1, 1.0), (1.0, 0.5), (1e-200, 0.6)]
)
def test_memory_follows_its_formula(losses, alpha, theta):
    expected = np.exp(with_memory(losses, PRIOR, 2, alpha, theta)).astype(float)
    keywords = {"eta": 2, "alpha": alpha, "memory": theta, "prior": PRIOR}
    assert_close(weights_of(hr.FixedShare(5, **keywords), losses), expected, atol=1e-290)
    batch = hr.Batch(hr.FixedShare(5, **keywords), 4).run(losses, record="loss")
    assert_close(batch.history["loss"][:, 3], (expected * losses).sum(axis=1))


def test_a_sunken_memory_is_saved_whole_for_either_backend(tmp_path):
    losses, learner = sink_and_return(), hr.FixedShare(5, eta=2, alpha=0.01, memory=0.6)
    expected = np.exp(with_memory(losses, np.full(5, 0.2), 2, 0.01, 0.6)).astype(float)
    assert (expected[2400, 0], expected[-1].argmax()) == (0, 0)
    for stop, backend in [(2000, "numpy"), (2600, "rust"), (4399, "numpy")]:
        learner.run(losses[learner.rounds : stop])
        learner.save(tmp_path / "deep")
        learner = hr.load(tmp_path / "deep", backend)
    assert_close(learner.weights, expected[-1], atol=1e-290)
    assert_close(learner.total_loss, (expected * losses)[:-1].sum())


@pytest.mark.parametrize("rates", [{}, {"eta": 0.5, "alpha": 0.1}, {"horizon": 300}])
def test_no_memory_is_fixed_share(rates):
    found, expected = hr.FixedShare(5, memory=0, **rates), hr.FixedShare(5, **rates)
    assert weights_of(found, LOSSES).tolist() == weights_of(expected, LOSSES).tolist()
    assert_close(
        weights_of(hr.FixedShare(5, memory=1e-30, **rates), LOSSES),
        weights_of(hr.FixedShare(5, **rates), LOSSES),
    )


def test_memory_states_a_bound_only_where_one_is_proved():
    losses = hr.environments.Switching(5, switches=2, gap=0.4).sample(600, seed=0)
    result = hr.FixedShare(5, eta=0.5, alpha=0.01, memory=0.01).run(losses)
    assert_close(result.regret_bound, (np.log(5) - 599 * np.log(0.99)) / 0.5 + 0.5 * 600 / 8)
    assert result.total_loss - hr.best_sequence(losses, 2).loss < result.tracking_bound(2)
    assert "none is proved" in hr.FixedShare(5, memory=0.01).run(losses).why_no_bound


@pytest.mark.parametrize(
    ("kind", "keywords", "message"),
    [
        (hr.Hedge, {"decay": 0.5}, "decay needs eta="),
        (hr.Hedge, {"optimistic": True, "horizon": 9}, "optimistic needs eta="),
        (hr.Hedge, {"eta": 1, "decay": -1}, "decay must not be negative"),
        (hr.Hedge, {"eta": -math.inf}, "eta must be finite"),
        (hr.FixedShare, {"eta": math.inf}, "eta must be finite"),
        (hr.FixedShare, {"memory": 1.5}, r"memory must lie in \[0, 1\]"),
        (hr.Exp3, {"eta": 0}, "eta must be positive"),
    ],
)
def test_options_that_mean_nothing_are_refused(kind, keywords, message):
    with pytest.raises(ValueError, match=message):
        kind(3, **keywords)
