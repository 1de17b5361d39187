"""Learns the reserve price of a second-price auction with FTPL, on payoffs in [0, h].

Each candidate price is an expert. Once the bids are known, so is the revenue that every price would
have brought. The bidders do not react to the seller, so the noise can be drawn once.
"""

import numpy as np

import hedgerow as hr

HIGHEST_BID, AUCTIONS, BIDDERS = 100.0, 200_000, 2
prices = np.linspace(0, HIGHEST_BID, 21)

bids = np.sort(np.random.default_rng(0).uniform(0, HIGHEST_BID, (AUCTIONS, BIDDERS)))
highest, second = bids[:, -1:], bids[:, -2:-1]
revenues = np.where(highest >= prices, np.maximum(second, prices), 0)

seller = hr.FTPL(len(prices), horizon=AUCTIONS, scale=HIGHEST_BID, seed=0)
result = seller.run(payoffs=revenues)

best = revenues.sum(axis=0).max()
promised = hr.theory.ftpl_payoff_bound(len(prices), best, seller.epsilon, HIGHEST_BID)
print(f"reserve price now: {prices[seller.act()]:.0f} (for uniform bids, 50 is best)")
print("revenue for each auction")
print(f"  with no reserve:          {second.mean():.2f}")
print(f"  guaranteed, on average:   {promised / AUCTIONS:.2f}")
print(f"  earned:                   {result.total_payoff / AUCTIONS:.2f}")
print(f"  best price in hindsight:  {best / AUCTIONS:.2f}")
