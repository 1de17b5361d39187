"""What the `run` of a batch of learners returns."""

import weakref
from collections.abc import Hashable
from functools import cached_property
from typing import Any, Protocol, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from hedgerow import _checks
from hedgerow._data import Floats, Labels
from hedgerow.report.result import Result, Subject, Watched
from hedgerow.report.summary import Summary, over_members


class Subjects(Watched, Protocol):
    """What a result asks of the members that it describes."""

    size: int

    @property
    def labels(self) -> Labels | None: ...
    def member(self, index: int) -> Subject: ...
    def figure(self, name: str) -> Floats: ...
    def rounds(self) -> NDArray[np.int64]: ...
    def weights(self) -> Floats: ...
    def own_losses(self) -> Floats: ...


class BatchResult:
    """The members' lives up to the end of one `run`: a `Result` whose figures have an axis of members.

    A figure is NaN where a lone learner's is None. `history` holds that call's (T, B) or (T, B, N) arrays,
    and `result[i]` is member i's own `Result`.
    """

    def __init__(
        self, members: Subjects, history: dict[str, Any], source: Watched, payoffs: bool, index: Any
    ) -> None:
        self._members, self.history, self._in_payoffs, self._index = members, history, payoffs, index
        #: The members who play on, and whose choices `final_weights` gives away.
        self._source: weakref.ref[Watched] | None = weakref.ref(source)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_source": None}

    def _playing_on(self) -> Watched | None:
        return None if self._source is None else self._source()

    def __len__(self) -> int:
        return self._members.size

    def __getitem__(self, index: SupportsIndex) -> Result:
        index = _checks.position("member", index, len(self))
        history = {name: values[:, index] for name, values in self.history.items()}
        return Result(self._members.member(index), history, self._playing_on(), self._in_payoffs, self._index)

    @property
    def labels(self) -> Labels | None:
        """The experts' names, in the order of `expert_losses` and `final_weights`."""
        return self._members.labels

    @cached_property
    def rounds(self) -> NDArray[np.int64]:
        """Each member's rounds."""
        return self._members.rounds()

    @cached_property
    def total_loss(self) -> Floats:
        """Each member's total loss."""
        return self._members.figure("total_loss")

    @property
    def total_payoff(self) -> Floats:
        """The negated `total_loss`."""
        return 0.0 - self.total_loss

    @cached_property
    def regret(self) -> Floats:
        """Each member's `total_loss` minus their best expert's."""
        return self._members.figure("regret")

    @cached_property
    def final_weights(self) -> Floats:
        """The (B, N) weights for the round after the last."""
        if (source := self._playing_on()) is not None:
            source._note_reading()
        return self._members.weights()

    @cached_property
    def expert_losses(self) -> Floats:
        """The (B, N) total losses of each member's experts."""
        losses = self._members.own_losses()
        losses[np.isnan(self.regret) & (losses.min(axis=1) < np.inf)] = np.nan
        return losses + self._members.figure("offset")[:, None]

    @property
    def expert_payoffs(self) -> Floats:
        """The negated `expert_losses`."""
        return 0.0 - self.expert_losses

    @cached_property
    def best_expert(self) -> NDArray[np.int64]:
        """A masked array if some member has none."""
        best, has_none = self._members.own_losses().argmin(axis=1), np.isnan(self.regret)
        return np.ma.masked_array(best, has_none) if has_none.any() else best

    @property
    def best_label(self) -> list[Hashable]:
        """Each member's best expert by name, or by number if the experts have no names."""
        labels = self.labels
        return [
            best if best is None or labels is None else labels[best] for best in self.best_expert.tolist()
        ]

    @cached_property
    def regret_bound(self) -> Floats:
        """What a theorem allows each `regret` to be. It is worked out member by member, when asked for."""
        return self.tracking_bound(0)

    def tracking_bound(self, switches: int) -> Floats:
        """As `regret_bound`, against the best sequence of experts with at most `switches` switches."""
        return np.array([self[index].tracking_bound(switches) for index in range(len(self))], float)

    def _summary(self) -> Summary:
        total = {"total payoff": self.total_payoff} if self._in_payoffs else {"total loss": self.total_loss}
        figures = {"rounds": self.rounds, **total, "regret": self.regret}
        return over_members(figures, repr(self._members))

    def __repr__(self) -> str:
        return repr(self._summary())

    def _repr_html_(self) -> str:
        return self._summary()._repr_html_()
