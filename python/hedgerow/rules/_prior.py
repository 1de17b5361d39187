"""Priors over the experts."""

import math
from typing import Any, NamedTuple

import numpy as np

from hedgerow import _data
from hedgerow._data import Floats


class Prior(NamedTuple):
    n_experts: int
    #: As the user gave it, so that a saved learner normalises it to the same bits. None is uniform.
    given: Floats | None = None
    probabilities: Floats | None = None
    labels: _data.Labels | None = None

    @classmethod
    def checked(cls, prior: Any, n_experts: int) -> "Prior":
        if prior is None:
            return cls(n_experts)
        values, labels = _data.as_row(prior, "prior", None)
        if len(values) != n_experts:
            raise ValueError(f"prior has {len(values)} values, but there are {n_experts} experts")
        for expert in np.flatnonzero(~(np.isfinite(values) & (values >= 0))):
            raise ValueError(
                f"prior must be finite and not negative, but expert {expert} has {values[expert]}"
            )
        if not values.any():
            raise ValueError("prior must be positive for at least one expert")
        probabilities = values / values.max()
        probabilities /= probabilities.sum()
        return cls(n_experts, values.copy(), probabilities, labels)

    def smallest_positive(self) -> float:
        if self.probabilities is None:
            return 1 / self.n_experts
        return float(self.probabilities.min(where=self.probabilities > 0, initial=1.0))

    def cost(self, expert: int | None) -> float:
        """ln(1 / prior) of this expert, or of the least likely one."""
        if self.probabilities is None:
            return math.log(self.n_experts)
        probability = self.probabilities.min() if expert is None else self.probabilities[expert]
        return -math.log(probability) if probability else math.inf
