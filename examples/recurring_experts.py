"""Tracks a small pool of experts who take turns at being best, hidden among 20,000.

Fixed Share pays about ln N to find the best expert after every switch. With `memory` it pays that
once for each member of the pool, and afterwards looks first among those who were good before.
"""

import numpy as np

import hedgerow as hr

EXPERTS, POOL, SPELLS, SPELL = 20_000, 4, 40, 100
ROUNDS = SPELLS * SPELL

rng = np.random.default_rng(0)
pool = rng.choice(EXPERTS, POOL, replace=False)
path = np.repeat(pool[np.arange(SPELLS) % POOL], SPELL)
# Everyone errs in half of the rounds, but for the expert whose turn it is, who errs in a tenth.
losses = rng.integers(2, size=(ROUNDS, EXPERTS), dtype=bool)
losses[np.arange(ROUNDS), path] = rng.random(ROUNDS) < 0.1
planted = losses[np.arange(ROUNDS), path].sum()

rates = {"eta": 2.0, "alpha": 1 / SPELL}
learners = {
    "Hedge": hr.Hedge(EXPERTS),
    "Fixed Share": hr.FixedShare(EXPERTS, **rates),
    # The memory should span several turns of the whole pool.
    "with memory": hr.FixedShare(EXPERTS, **rates, memory=1 / (3 * POOL * SPELL)),
}
regrets = {name: learner.run(losses).total_loss - planted for name, learner in learners.items()}
print("regret to the experts whose turn it was")
for name, regret in regrets.items():
    print(f"  {name:12}{regret:6.0f}")
print(f"memory cuts Fixed Share's regret by {1 - regrets['with memory'] / regrets['Fixed Share']:.0%}")
