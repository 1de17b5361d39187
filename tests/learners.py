"""Finds every public learner, and the ways to set it up, from the package's exports and their signatures."""

import hashlib
import inspect
from typing import NamedTuple

import numpy as np
import pytest

import hedgerow as hr

CLASSES = [
    kind
    for kind in (getattr(hr, name) for name in hr.__all__)
    if inspect.isclass(kind) and issubclass(kind, hr.Learner) and not inspect.isabstract(kind)
]

# A class gets each set of keywords that its signature has.
KEYWORDS = [
    {},
    {"horizon": 2000},
    {"eta": 0.01},
    {"eta": 0.01, "alpha": 0.001},
    {"eta": 0.4, "alpha": 0.05},
    {"eta": 50.0, "alpha": 0.01},
    {"eta": 2.0, "alpha": 1e-200},
    {"eta": 3.0},
    {"alpha": 0.02},
    {"eta": 0.8, "decay": 0.4, "optimistic": True},
    {"eta": 0.4, "alpha": 0.05, "memory": 0.1},
    {"prior": True, "memory": 0.1},
    {"prior": True},
    {"prior": True, "eta": 0.02},
    {"prior": True, "eta": 40.0},
    {"epsilon": 0.3, "noise": "exponential"},
    {"epsilon": 0.3, "noise": "gumbel"},
    {"epsilon": 0.5, "redraw": True},
]
# The rates that a class must be given unless it has a horizon.
NEEDED_RATES = {hr.FTPL: {"epsilon"}, hr.Exp3: {"eta"}, hr.Exp3S: {"eta", "alpha"}}


class Variant(NamedTuple):
    kind: type
    keywords: dict

    def __call__(self, n, seed=1, **more):
        keywords = dict(self.keywords)
        if keywords.get("prior"):
            # Uneven, and with a zero in it from N = 3.
            keywords["prior"] = (np.arange(n) + 5) % 7
        return self.kind(n, seed=seed, **keywords, **more)

    def __repr__(self):
        return "-".join([self.kind.__name__, *(f"{name}={value}" for name, value in self.keywords.items())])

    @property
    def is_bandit(self):
        return "loss" in inspect.signature(self.kind.update).parameters

    @property
    def fits_the_signature(self):
        return self.keywords.keys() <= inspect.signature(self.kind).parameters.keys()

    @property
    def should_be_refused(self):
        """Decided without calling the constructor, so that a broken one fails tests and hides none."""
        lacks_a_rate = not NEEDED_RATES.get(self.kind, set()) <= self.keywords.keys()
        is_too_small = self.kind is hr.Exp3S and self.keywords.get("alpha", 1) < 1e-100
        return (lacks_a_rate and "horizon" not in self.keywords) or is_too_small


CANDIDATES = [
    each for kind in CLASSES for keywords in KEYWORDS if (each := Variant(kind, keywords)).fits_the_signature
]
VARIANTS = [each for each in CANDIDATES if not each.should_be_refused]
REFUSED = [each for each in CANDIDATES if each.should_be_refused]
PLAINEST = [next(each for each in VARIANTS if each.kind is kind) for kind in CLASSES]
COMBINING = [each for each in VARIANTS if each.kind._combines and "horizon" not in each.keywords]

every_variant = pytest.mark.parametrize("make", VARIANTS, ids=repr)
every_class = pytest.mark.parametrize("make", PLAINEST, ids=repr)
both_backends = pytest.mark.parametrize("backend", ["rust", "numpy"])


EVERYTHING = ["loss", "regret", "actions", "weights"]


def random_losses(rounds, n, seed=0):
    return np.random.default_rng(seed).random((rounds, n))


def rounds_for(make, n):
    # A bandit's estimates amplify rounding from round to round.
    if make.is_bandit and make.keywords.get("eta", 0) > 0.1:
        return 12
    return 70 if n > 100 or make.is_bandit else 300


def step(make, learner, row):
    return learner.update(row[learner.act()] if make.is_bandit else row)


def state(learner, *ignored):
    """Equal exactly when two learners, combiners or batches are the same to the bit."""
    record = {key: value for key, value in learner.__getstate__().items() if key not in ignored}
    return hashlib.sha256(repr(_plain(record)).encode()).hexdigest()


def _plain(value):
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    return value.tobytes() if isinstance(value, np.ndarray) else value


def assert_close(found, expected, rtol=1e-9, atol=1e-12):
    np.testing.assert_allclose(found, expected, rtol=rtol, atol=atol)
