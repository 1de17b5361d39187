"""What the adapters share."""

from typing import Any

from hedgerow import _checks
from hedgerow.forecast.combiner import Combiner
from hedgerow.learner.base import Learner


def new_combiner(learner: Learner | None, **options: Any) -> Combiner:
    """A combiner that has learnt nothing, whatever `learner` has: an estimator's arguments hold no state."""
    if options["quantile"] is not None:
        # An estimator predicts one number, so it takes no list of levels.
        _checks.real("quantile", options["quantile"])
    if isinstance(learner, Learner):
        learner = learner._afresh(learner.seed)
        if learner._parameters.get("prior") is None:
            # Labels that belong to no prior came from earlier rounds.
            learner._labels = None
    return Combiner(learner, **options)
