"""Compares forecasters who may have been awake in different rounds."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hedgerow._data import Floats, Labels
from hedgerow._data.forecast_loss import ForecastLoss
from hedgerow._data.forecasts import Forecasts
from hedgerow.report.summary import Summary

# The columns before the experts': the combination's and the plain mean's.
_MIXES = 2
_BEST_EXPERTS = 5


class Standings(NamedTuple):
    #: Each column's mean loss over its own rounds, and their number.
    means: Floats
    rounds: Floats
    #: The same over the rounds in which every expert who ever woke was awake.
    common: Floats
    common_rounds: int

    @classmethod
    def of(cls, blocks: Iterable[Floats]) -> "Standings":
        """From blocks of losses, which are NaN where a column has none."""
        totals: Any = 0.0
        rounds: Any = 0
        common: Any = 0.0
        common_rounds = 0
        for losses in blocks:
            awake, woken = ~np.isnan(losses), np.count_nonzero(rounds)
            totals, rounds = totals + np.nansum(losses, axis=0), rounds + awake.sum(axis=0)
            if np.count_nonzero(rounds) > woken:
                # Someone has woken for the first time, and so shares none of the earlier blocks' rounds.
                common, common_rounds = 0.0, 0
            shared = losses[awake[:, rounds > 0].all(axis=1) & awake[:, 0]]
            common, common_rounds = common + shared.sum(axis=0), common_rounds + len(shared)
        with np.errstate(invalid="ignore"):
            return cls(totals / rounds, rounds, common / common_rounds, common_rounds)

    @property
    def are_uneven(self) -> bool:
        return bool(self.common_rounds < self.rounds[0])

    def ranking(self) -> NDArray[np.intp]:
        """The experts by their common loss, and in their own order where they have none."""
        return np.argsort(self.common[_MIXES:], kind="stable")

    def note(self, unit: str) -> str:
        if not self.are_uneven:
            return ""
        if not self.common_rounds:
            return "The experts share no round, so they are not ranked."
        return f"The experts are ranked on the {self.common_rounds} {unit} that they all share."

    def summary(
        self,
        title: str,
        convex: tuple[float, int],
        names: Sequence[Any],
        weights: Floats,
        with_rmse: bool = False,
        unit: str = "rounds",
    ) -> Summary:
        """`convex` is the best fixed mix's mean loss and rounds. `unit` is what to call a row of losses."""

        def row(
            mean_loss: float, rounds: float, common: float, weight: float | None = None
        ) -> dict[str, Any]:
            figures = {"mean loss": mean_loss, "rmse": mean_loss**0.5, unit: rounds, "common loss": common}
            shown = {name: None if np.isnan(value) else float(value) for name, value in figures.items()}
            if not with_rmse:
                del shown["rmse"]
            if not self.are_uneven:
                del shown["common loss"]
            return {**shown, unit: int(rounds), "final weight": weight}

        def standing(column: int, weight: float | None = None) -> dict[str, Any]:
            return row(self.means[column], self.rounds[column], self.common[column], weight)

        rows = {
            "combination": standing(0),
            "best convex mix": row(*convex, convex[0]),
            "plain mean": standing(1),
        }
        for expert in self.ranking():
            name = names[expert]
            while name in rows:
                name = f"{name} (expert)"
            rows[name] = standing(expert + _MIXES, float(weights[expert]))
        return Summary(rows, title, self.note(unit))


def expert_names(labels: Labels | None, n_experts: int) -> list[Any]:
    return list(labels or (f"expert {expert}" for expert in range(n_experts)))


def losses_of(data: Forecasts, loss: ForecastLoss, predictions: Floats) -> Iterator[Floats]:
    """Blocks of losses: the combination's, the plain mean's and each expert's, NaN where asleep."""
    for start, forecasts, outcomes in data.scored(loss):
        with np.errstate(invalid="ignore"):
            plain = np.nansum(forecasts, axis=1) / np.sum(~np.isnan(forecasts), axis=1)
        columns = np.column_stack([predictions[start : start + len(plain)], plain, forecasts])
        yield loss(columns, outcomes[:, None])


def gains_of(losses: Floats) -> Floats:
    """How much less each column has lost than the plain mean: nothing while it is asleep."""
    gains = losses[:, 1:_MIXES] - losses
    return np.where(np.isnan(gains), 0.0, gains)


def cumulative_gains(
    blocks: Callable[[], Iterable[Floats]], rounds: NDArray[np.intp]
) -> tuple[Floats, dict[int, Floats]]:
    """The summed gains by the end of these rounds: the combination's, and the best experts' by their numbers.

    It goes over the blocks of gains twice, so as to keep no curve that is not drawn.
    """
    totals: Any = 0.0
    has_moved: Any = False
    for gains in blocks():
        totals, has_moved = totals + gains.sum(axis=0), has_moved | gains.any(axis=0)
    # One who never woke has lost nothing, but is not among the best.
    best = np.lexsort([-totals[_MIXES:], ~has_moved[_MIXES:]])[:_BEST_EXPERTS]
    columns, parts, so_far, start = np.append(0, best + _MIXES), [], 0.0, 0
    for gains in blocks():
        sums = so_far + np.cumsum(gains[:, columns], axis=0)
        parts.append(sums[rounds[(rounds >= start) & (rounds < start + len(sums))] - start])
        so_far, start = sums[-1], start + len(sums)
    combination, *experts = np.vstack(parts).T
    return combination, dict(zip(best.tolist(), experts, strict=True))
