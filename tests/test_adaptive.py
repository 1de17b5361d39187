"""The rules that set their own rate, over runs that are long enough to reach every pace."""

import numpy as np
import pytest
from learners import assert_close, random_losses

import hedgerow as hr

ROUNDS = 6000


def plainly(losses, prior, switches):
    """The formulas in extended precision: AdaHedge, or with `switches` Fixed Share. Each round's loss."""
    live = prior > 0
    losses, prior, paid = losses[:, live].astype(np.longdouble), prior[live] / prior.sum(), []
    complexity, gap_sum, tilts = (switches + 1) * np.log(len(live)), np.longdouble(0), 0 * losses[0]
    for t, row in enumerate(losses, 1):
        weights, excess, before = prior * np.exp(tilts), row - row.min(), gap_sum
        weights /= weights.sum()
        paid.append(weights @ row)
        gap_sum += weights @ excess
        if before:
            gap_sum += np.log(weights @ np.exp(-complexity / before * excess)) * before / complexity
        if gap_sum:
            tilts = (tilts * before - complexity * excess) / gap_sum
        tilts -= np.log(prior @ np.exp(tilts))
        if switches:
            tilts = np.log((t * np.exp(tilts) + 1) / (t + 1))
    return np.array(paid, float), float(complexity / gap_sum)


def comeback(n):
    """Hard rounds bring the rate down. Then half the experts fall far behind, and later take the lead."""
    losses, behind = random_losses(ROUNDS, n), np.arange(n) % 2
    losses[2000:3500] = 0.1 * losses[2000:3500] + 0.9 * behind
    losses[3500:] = 0.1 * losses[3500:] + 0.9 * (1 - behind)
    return losses


def one_wild_round(n):
    losses = random_losses(ROUNDS, n)
    losses[4000] *= 3000
    return losses


INPUTS = {
    "uniform": lambda n: random_losses(ROUNDS, n),
    "offset": lambda n: random_losses(ROUNDS, n) + 100,
    "easy": lambda n: hr.environments.Bernoulli(np.linspace(0.3, 0.7, n)).sample(ROUNDS, seed=1),
    "comeback": comeback,
    "one wild round": one_wild_round,
}


@pytest.mark.parametrize("name", INPUTS)
@pytest.mark.parametrize(("n", "uneven"), [(2, False), (11, True), (70, False), (70, True)])
@pytest.mark.parametrize("kind", [hr.Hedge, hr.FixedShare])
def test_every_pace_keeps_to_the_formula(kind, n, uneven, name):
    losses = INPUTS[name](n)
    prior = 1e-3 ** (np.arange(n) % 9) * (np.arange(n) != 3) if uneven else np.ones(n)
    paid, eta = plainly(losses, prior, switches=int(kind is hr.FixedShare))
    lone, watched = (kind(n, prior=prior if uneven else None) for _ in range(2))
    batch = hr.Batch(lone, 5)
    assert_close(lone.run(losses, record="loss").history["loss"], paid, 1e-10)
    assert_close(lone.eta, eta, 1e-10)
    assert_close(batch.run(losses, record="loss").history["loss"][:, 4], paid, 1e-10)
    weights = watched.run(losses, record="weights").history["weights"]
    assert_close((weights * losses).sum(axis=1), paid, 1e-10)


@pytest.mark.parametrize("eta", [0.02, 0.3, 1.0, 2.0, 5.0, 7.0])
def test_a_given_rate_is_exact_after_any_number_of_halvings(eta, simd_level):
    losses = random_losses(600, 40) - 0.5
    for make in (lambda **more: hr.Hedge(40, **more), lambda **more: hr.FixedShare(40, alpha=1e-9, **more)):
        found, expected = (make(eta=eta, backend=backend).run(losses) for backend in ("rust", "numpy"))
        assert_close(found.total_loss, expected.total_loss, 1e-11)
        assert_close(found.final_weights, expected.final_weights, 1e-11, 0)


@pytest.mark.parametrize("kind", [hr.Hedge, hr.FixedShare])
@pytest.mark.parametrize("least", [1e-20, 1e-49, 1e-279])
def test_a_huge_rate_loses_no_gap(kind, least):
    """The gaps stay tiny at first, since the losses hardly differ, or one expert has all the prior."""
    faint = np.r_[np.tile([0, least, least], (100, 1)), [[0, 0.1, 0.7], [0.7, 0.2, 0]]]
    for losses, prior in [(faint, None), (random_losses(300, 3), [1, least, least])]:
        found, expected = (kind(3, prior=prior, backend=each).run(losses) for each in ("rust", "numpy"))
        assert_close([found.total_loss, *found.final_weights], [expected.total_loss, *expected.final_weights])
