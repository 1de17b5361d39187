"""Picks one of ten stocks each day with Hedge, Fixed Share and FTPL, on both backends.

The data are the daily S&P 500 returns that the river package ships, from 2013 to 2018, in percent.
"""

import timeit

import numpy as np
from river.datasets import SP500Stocks

import hedgerow as hr

days = [returns for returns, _ in SP500Stocks()]
tickers, returns = list(days[0]), np.array([list(day.values()) for day in days])
rounds, n = returns.shape
spread = np.ptp(returns, axis=1).max()

totals = returns.sum(axis=0)
print(f"{rounds} days, {n} stocks.")
print(f"The best is {tickers[totals.argmax()]}: its daily returns sum to {totals.max():.0f}%.\n")
print(f"{'':12}{'payoff':>8}{'regret':>8}{'bound':>8}{'Rust':>10}{'NumPy':>10}{'speed-up':>10}")
for kind in (hr.Hedge, hr.FixedShare, hr.FTPL):

    def play(backend, kind=kind):
        return kind(n, horizon=rounds, scale=spread, seed=0, backend=backend).run(payoffs=returns)

    result = play("rust")
    assert np.isclose(result.regret, play("numpy").regret)
    rust, reference = (
        min(timeit.repeat(lambda name=name: play(name), number=1, repeat=5)) for name in ("rust", "numpy")
    )
    print(
        f"{kind.__name__:12}{result.total_payoff:8.1f}{result.regret:8.1f}{result.regret_bound:8.0f}"
        f"{rust * 1e3:8.2f}ms{reference * 1e3:8.1f}ms{reference / rust:9.0f}x"
    )
