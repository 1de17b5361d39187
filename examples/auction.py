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

# The guarantee is for the mean over the noise, so take many sellers.
sellers = [hr.FTPL(len(prices), horizon=AUCTIONS, scale=HIGHEST_BID, seed=seed) for seed in range(50)]
earned = np.mean([seller.run(payoffs=revenues).total_payoff for seller in sellers])

best = revenues.sum(axis=0).max()
promised = hr.theory.ftpl_payoff_bound(len(prices), best, sellers[0].epsilon, HIGHEST_BID)
final_prices = [prices[seller.act()] for seller in sellers]
print(f"median reserve price at the end: {np.median(final_prices):.0f} (for uniform bids, 50 is best)")
print("mean revenue for each auction")
print(f"  with no reserve:          {second.mean():.2f}")
print(f"  guaranteed:               {promised / AUCTIONS:.2f}")
print(f"  earned:                   {earned / AUCTIONS:.2f}")
print(f"  best price in hindsight:  {best / AUCTIONS:.2f}")
