"""Picks one of ten stocks each day with Hedge, Fixed Share and FTPL, and times them against NumPy.

The data are the daily S&P 500 returns that the river package ships, from 2013 to 2018, in percent.
"""

import timeit
from functools import partial

import numpy as np
from river.datasets import SP500Stocks

import hedgerow as hr

days = [returns for returns, _ in SP500Stocks()]
tickers, returns = list(days[0]), np.array([list(day.values()) for day in days])
rounds, n = returns.shape
spread = np.ptp(returns, axis=1).max()


def hedge(learner):
    before = returns.cumsum(axis=0) - returns
    weights = np.exp(learner.eta * (before - before.max(axis=1, keepdims=True)))
    return np.vdot(weights / weights.sum(axis=1, keepdims=True), returns)


def fixed_share(learner):
    weights, earned, alpha = np.full(n, 1 / n), 0.0, learner.alpha
    for row, factors in zip(returns, np.exp(learner.eta * returns), strict=True):
        earned += weights @ row
        weights *= factors
        weights = weights * ((1 - alpha) / weights.sum()) + alpha / n
    return earned


def ftpl(learner):
    before = returns.cumsum(axis=0) - returns
    return returns[np.arange(rounds), (before + learner.perturbation).argmax(axis=1)].sum()


def microseconds(call):
    return min(timeit.repeat(call, number=1, repeat=10)) * 1e6


def race(kind, by_hand):
    make = partial(kind, n, horizon=rounds, scale=spread, seed=0)
    result, parameters = make().run(payoffs=returns), make()
    assert np.isclose(result.total_payoff, by_hand(parameters))
    assert np.isclose(result.total_payoff, make(backend="numpy").run(payoffs=returns).total_payoff)
    ours = microseconds(lambda: make().run(payoffs=returns))
    numpy = microseconds(lambda: by_hand(parameters))
    reference = microseconds(lambda: make(backend="numpy").run(payoffs=returns))
    print(
        f"{kind.__name__:12}{result.total_payoff:8.1f}{result.regret:8.1f}{result.regret_bound:8.0f}"
        f"{ours:8.0f} us{numpy / ours:11.1f}x{reference / ours:15.0f}x"
    )


totals = returns.sum(axis=0)
print(f"{rounds} days, {n} stocks.")
print(f"The best is {tickers[totals.argmax()]}: its daily returns sum to {totals.max():.0f}%.\n")
print(f"{'':12}{'payoff':>8}{'regret':>8}{'bound':>8}{'time':>11}{'over NumPy':>12}{'over reference':>16}")
race(hr.Hedge, hedge)
race(hr.FixedShare, fixed_share)
race(hr.FTPL, ftpl)
print("\nNumPy is the few lines in this file. The reference is backend='numpy', which is slow on purpose.")
