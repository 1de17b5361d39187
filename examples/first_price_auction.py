"""Learns to bid in a repeated first-price auction: against a fixed distribution, and against another learner.

Each possible bid is an expert. The higher bid wins the item and is paid, and a coin settles a tie. Once the
rival's bid is known, so is the profit that every bid would have brought.
"""

import numpy as np

import hedgerow as hr

AUCTIONS, REPLICATIONS = 20_000, 40
BIDS = np.linspace(0, 1, 21)


def profits(value, rival_bids):
    """With a row for each of the rival's bids, and a column for each of our own."""
    chance = (np.sign(BIDS - rival_bids[:, None]) + 1) / 2
    return chance * (value - BIDS)


# Against a bid that is uniform from 0 to 1, a bid b earns b (value - b): the best is half the value.
VALUE = 0.8
result = hr.Hedge(len(BIDS)).run(payoffs=profits(VALUE, np.random.default_rng(0).random(AUCTIONS)))
print(f"with a value of {VALUE}, against uniform bids")
print(f"  bid at the end: {result.final_weights @ BIDS:.2f} (the best is {VALUE / 2:.2f})")
print(f"  mean profit:    {result.total_payoff / AUCTIONS:.3f} (the best is {VALUE**2 / 4:.3f})")

# A rival who learns bids up to their own value, so whoever values the item more wins with the next bid up.
HIGH, LOW = 0.9, 0.52
bidder = hr.Hedge(len(BIDS))
match = hr.play(
    bidder,
    bidder,
    profits(HIGH, BIDS).T,
    profits(LOW, BIDS),
    rounds=AUCTIONS,
    replications=REPLICATIONS,
    sampled=True,
    seed=0,
    record="joint",
)
price = (match.joint * np.maximum.outer(BIDS, BIDS)).sum(axis=(1, 2)).mean()
first_wins = (match.joint * (np.sign(np.subtract.outer(BIDS, BIDS)) + 1) / 2).sum(axis=(1, 2)).mean()
print(f"two learners with values of {HIGH} and {LOW}, over {REPLICATIONS} replications")
print(f"  mean price:     {price:.2f} (a second-price auction would bring {LOW})")
print(f"  the first wins: {first_wins:.1%} of the auctions")
print(f"  mean profits:   {(match.total_payoff.mean(axis=1) / AUCTIONS).round(3)}")
print(f"  largest gain from deviating: {match.gap.max():.4f} an auction")
