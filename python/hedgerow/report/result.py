"""What `run` returns."""

import math
import weakref
from collections.abc import Hashable
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from hedgerow import _checks
from hedgerow._data import Floats, Labels, time_index
from hedgerow._engine import Engine
from hedgerow.report import plots
from hedgerow.report.summary import Summary
from hedgerow.theory.guarantees import Evidence

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Watched(Protocol):
    def _note_reading(self) -> None: ...


class Subject(Watched, Protocol):
    """What a result asks of the learner that it describes."""

    _engine: Engine
    _experts_changed: bool

    @property
    def n_experts(self) -> int: ...
    @property
    def labels(self) -> Labels | None: ...
    @property
    def rounds(self) -> int: ...
    @property
    def total_loss(self) -> float: ...
    @property
    def regret(self) -> float | None: ...
    @property
    def weights(self) -> Floats: ...
    def _bound(self, evidence: Evidence) -> float | None: ...
    def _caveat(self, evidence: Evidence) -> str | None: ...
    def _could_be_watched(self) -> bool: ...


class Curve(NamedTuple):
    """Cumulative loss and regret after each of at most 257 rounds, the last round among them."""

    rounds: NDArray[np.int64]
    loss: Floats
    regret: Floats

    @property
    def payoff(self) -> Floats:
        return 0.0 - self.loss


class Result:
    """A learner's life up to the end of one `run`. Later rounds do not change it.

    `history` holds that call's per-round arrays, under the names that were given to `record`.
    """

    def __init__(
        self,
        learner: Subject,
        history: dict[str, Any],
        source: Watched | None,
        payoffs: bool,
        index: Any = None,
    ) -> None:
        self._learner, self._in_payoffs, self._index = learner, payoffs, index
        self.history = history
        #: The learner that plays on, and whose choice `final_weights` gives away.
        self._source = None if source is None else weakref.ref(source)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_source": None}

    @property
    def rounds(self) -> int:
        """The rounds of the whole life, and not only of this call."""
        return self._learner.rounds

    @property
    def labels(self) -> Labels | None:
        """The experts' names, in the order of `expert_losses` and `final_weights`."""
        return self._learner.labels

    @property
    def total_loss(self) -> float:
        """The expected loss, given the weights; for a bandit, the loss incurred."""
        return self._learner.total_loss

    @property
    def total_payoff(self) -> float:
        """The negated `total_loss`; for a bandit that gets rewards, their sum."""
        return 0.0 - self.total_loss

    @cached_property
    def regret(self) -> float | None:
        """`total_loss` minus the best expert's. None where `best_expert` is."""
        return self._learner.regret

    @cached_property
    def final_weights(self) -> Floats:
        """The weights for the round after the last."""
        if self._source is not None and (source := self._source()) is not None:
            source._note_reading()
        return self._learner.weights

    @cached_property
    def _own_losses(self) -> Floats | None:
        """Each expert's total without the offset that all share, which could drown their differences."""
        losses = np.empty(self._learner.n_experts)
        self._learner._engine.expert_losses(losses)
        is_blind = self.regret is None and losses.min() < math.inf
        return None if is_blind else losses

    @cached_property
    def expert_losses(self) -> Floats | None:
        """Each expert's total loss. None for a bandit that has used `update`."""
        return None if self._own_losses is None else self._own_losses + self._learner._engine.offset()

    @property
    def expert_payoffs(self) -> Floats | None:
        """The negated `expert_losses`."""
        return None if self.expert_losses is None else 0.0 - self.expert_losses

    @cached_property
    def best_expert(self) -> int | None:
        """None if every expert's total is infinite, or for a bandit that has used `update`."""
        return None if self.regret is None or self._own_losses is None else int(self._own_losses.argmin())

    @property
    def best_label(self) -> Hashable:
        """The best expert's name, or their number if the experts have no names."""
        best = self.best_expert
        return best if best is None or self.labels is None else self.labels[best]

    @property
    def regret_bound(self) -> float | None:
        """What a theorem allows `regret` to be, or None if none applies.

        For FTPL and the bandits it bounds the mean over seeds, and one run may exceed it.
        """
        return self.tracking_bound(0)

    def tracking_bound(self, switches: int) -> float | None:
        """As `regret_bound`, against the best sequence of experts with at most `switches` switches."""
        evidence = self._evidence(min(_checks.integer("switches", switches), self.rounds - 1))
        if self._learner._experts_changed:
            return None
        bound = 0.0 if self._learner.n_experts == 1 else self._learner._bound(evidence)
        return bound if bound is not None and math.isfinite(bound) else None

    @property
    def why_no_bound(self) -> str | None:
        """Why `regret_bound` is None; None if it is not."""
        if self.regret_bound is not None:
            return None
        if self._learner._experts_changed:
            return "experts have come or gone since the first round, and the theorems are for a fixed set"
        return self._learner._caveat(self._evidence(0)) or "no theorem covers this rule on these losses"

    def _evidence(self, switches: int) -> Evidence:
        learner, engine = self._learner, self._learner._engine
        expert = None if switches else self.best_expert
        return Evidence(
            self.rounds, switches, engine.spread(), engine.gap_sum(), expert, learner._could_be_watched()
        )

    @cached_property
    def curve(self) -> Curve:
        """The cumulative `loss`, `payoff` and `regret` at up to 257 `rounds`, the last among them."""
        engine = self._learner._engine
        stride, flat = engine.curve()
        points = flat.reshape(-1, 2)
        if self.rounds % stride:
            points = np.vstack([points, [self.total_loss, engine.regret()]])
        rounds = np.minimum(stride * np.arange(1, len(points) + 1), self.rounds)
        return Curve(rounds, points[:, 0], points[:, 1])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draws the regret, and below it the weights if they were recorded. Returns the regret's axes.

        The axis shows the index's dates, if this run's frame had one for every round of the learner's life.
        """
        rounds, loss, regret = self.curve
        total = (0.0 - loss, "total payoff") if self._in_payoffs else (loss, "total loss")
        shown = total if self.regret is None else (regret, "regret to the best expert")
        dates = time_index.dates_for_axis(self._index, self.rounds)
        return plots.plot_curve(rounds, *shown, self.history.get("weights"), self.labels, dates, ax)

    def _summary(self) -> Summary:
        figures = {
            "rounds": self.rounds,
            **({"total payoff": self.total_payoff} if self._in_payoffs else {"total loss": self.total_loss}),
            "best expert": self.best_label,
            "regret": self.regret,
            "regret bound": self.regret_bound,
        }
        note = "" if self.why_no_bound is None else f"No bound: {self.why_no_bound}."
        return Summary({name: {"": value} for name, value in figures.items()}, repr(self._learner), note)

    def __repr__(self) -> str:
        return repr(self._summary())

    def _repr_html_(self) -> str:
        return self._summary()._repr_html_()
