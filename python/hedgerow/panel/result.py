"""What `Panel.run` and `Panel.update` return."""

from collections.abc import Hashable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hedgerow._data import Floats, small_block_rows
from hedgerow._data.forecast_loss import ForecastLoss
from hedgerow.batch.engines import Indices
from hedgerow.forecast._standings import Standings, cumulative_gains, gains_of
from hedgerow.panel.frames import LongFrame
from hedgerow.panel.roles import column_names
from hedgerow.panel.state import Visit
from hedgerow.panel.ticks import ZONED, as_times, in_zone, zone_of
from hedgerow.report import plots
from hedgerow.report.summary import Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MIXES = ("combination", "plain mean")


class PanelUpdate(NamedTuple):
    """What became of a frame's rows. Those that are not counted as learnt had no outcome or no forecast.

    Attributes:
        rows, learnt: The rows of the frame, and those of them that were learnt now.
        already_learnt: Rows that an earlier call had learnt, and which were left alone.
        new_groups: The groups that had not been seen before.
    """

    rows: int
    learnt: int
    already_learnt: int
    new_groups: int

    @classmethod
    def _of(cls, visit: Visit) -> "PanelUpdate":
        return cls(len(visit.rows.groups), visit.learnt, visit.already_learnt, visit.new_groups)


def _figure(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


class PanelResult:
    """The predictions of one `Panel.run`. It keeps a copy of the data for `summary` and `plot`.

    Attributes:
        predictions: A series of the frame's library, in the frame's row order.
        rows, learnt, already_learnt, new_groups: As for `PanelUpdate`.
        unpredicted: The rows whose prediction is NaN because an earlier call had taught their group
            outcomes from after their issue.
        labels: The experts' columns.
    """

    def __init__(self, visit: Visit, frame: LongFrame) -> None:
        state = visit.state
        self.rows, self.learnt, self.already_learnt, self.new_groups = PanelUpdate._of(visit)
        self.unpredicted, self.labels = len(visit.overtaken), state.experts
        self._data, self._predictions = visit.rows, visit.predictions
        self.predictions: Any = frame.series(self._predictions.copy(), "prediction")
        self._groups, self._times = state.groups, as_times(state.calendar[:, 0].copy(), state.clock)
        self._zone = zone_of(frame, state.roles.time) if state.clock == ZONED else None
        self._levels, self._learner = state.levels, repr(state.template.learner)
        self._loss = state.template._loss if self._levels is None else ForecastLoss("pinball", np.nan)

    def _score(self, forecasts: Floats, rows: slice | Indices) -> Floats:
        """The losses of some rows' (rows, columns) forecasts."""
        loss: Any = self._loss
        if self._levels is not None:
            loss = loss._replace(quantile=self._levels[self._data.groups[rows], None])
        return np.asarray(loss(forecasts, self._data.outcomes[rows, None]))

    def _scored(self) -> Indices:
        return np.flatnonzero(~np.isnan(self._predictions) & ~np.isnan(self._data.outcomes))

    @property
    def mean_loss(self) -> float:
        """The mean over the rows that have a prediction and an outcome."""
        rows = self._scored()
        return float(self._score(self._predictions[rows, None], rows).mean()) if len(rows) else np.nan

    def _losses(self, rows: Indices) -> Iterator[tuple[int, Floats]]:
        """Blocks of these rows' losses: the combination's, the plain mean's and each expert's."""
        step = small_block_rows(len(self.labels))
        for start in range(0, len(rows), step):
            own = rows[start : start + step]
            forecasts = self._data.forecasts.take(own, axis=1)
            columns = np.vstack([self._predictions[own], np.nanmean(forecasts, axis=0), forecasts])
            yield start, self._score(columns.T, own)

    def _totals(self, rows: Indices) -> Floats:
        """(3, groups, columns): each column's loss, the plain mean's on the same rows, and their number."""
        totals = np.zeros((3, len(_MIXES) + len(self.labels), self._groups.size))
        for start, losses in self._losses(rows):
            groups, awake = self._data.groups[rows[start : start + len(losses)]], ~np.isnan(losses.T)
            for total, terms in zip(totals, (losses.T, losses[:, 1], np.ones(1)), strict=True):
                for out, column in zip(total, np.where(awake, terms, 0), strict=True):
                    np.add.at(out, groups, column)
        return totals.transpose(0, 2, 1)

    def _names(self, taken: tuple[str, ...] = ()) -> list[Hashable]:
        names: list[Hashable] = [*_MIXES]
        for name in self.labels:
            while name in names or name in taken:
                name = f"{name} (expert)"
            names.append(name)
        return names

    def _some_scored(self) -> Indices:
        if not len(rows := self._scored()):
            raise ValueError("no row of this run has both a prediction and an outcome")
        return rows

    def summary(self, by: Any = None) -> Summary:
        """The mean loss of the combination, the plain mean and each expert, over the rows they forecast.

        By default it pools the groups. Large series dominate that mean, so "median ratio" gives the typical
        group's loss over the plain mean's. With `by`, which is one or more of the panel's `by` and
        `quantile` columns, there is a row for each of their values.
        """
        return self._pooled() if by is None else self._listed(column_names("by", by))

    def _pooled(self) -> Summary:
        rows, names = self._some_scored(), self._names()
        standings = Standings.of(losses for _, losses in self._losses(rows))
        own, plain, _ = self._totals(rows)

        def line(column: int) -> dict[str, Any]:
            compared = plain[:, column] > 0
            ratios = own[compared, column] / plain[compared, column]
            figures = {"mean loss": standings.means[column]}
            if self._loss.name == "square":
                figures["rmse"] = standings.means[column] ** 0.5
            if standings.are_uneven:
                figures["common loss"] = standings.common[column]
            figures["median ratio"] = np.median(ratios) if len(ratios) else np.nan
            shown = {name: _figure(value) for name, value in figures.items()}
            return {**shown, "rows": int(standings.rounds[column])}

        order = [*range(len(_MIXES)), *(standings.ranking() + len(_MIXES))]
        return Summary(
            {names[column]: line(column) for column in order}, self._title(), standings.note("rows")
        )

    def _listed(self, by: tuple[Hashable, ...]) -> Summary:
        columns = self._groups.columns()
        if not by or not {*by} <= columns.keys():
            raise ValueError(f"by must be among the panel's key columns {list(columns)}, not {list(by)}")
        keys = [
            *zip(*([columns[name].values[code] for code in columns[name].codes] for name in by), strict=True)
        ]
        distinct = list(dict.fromkeys(keys))
        # Keys of mixed types stay in the order of their appearance.
        with suppress(TypeError):
            distinct = sorted(distinct)
        places = dict(zip(distinct, range(len(distinct)), strict=True))
        own, _, counts = self._totals(self._some_scored())
        pooled = np.zeros((len(distinct), 2, own.shape[1]))
        np.add.at(pooled, [places[key] for key in keys], np.stack([own, counts], axis=1))
        names = self._names(taken=("rows",))
        lines: dict[Any, Any] = {}
        for key, (totals, numbers) in zip(distinct, pooled.tolist(), strict=True):
            if numbers[0]:
                means = (total / n if n else None for total, n in zip(totals, numbers, strict=True))
                line = dict(zip(names, means, strict=True)) | {"rows": int(numbers[0])}
                lines[key if len(by) > 1 else key[0]] = line
        return Summary(lines, f"{self._title()}: the mean by {', '.join(map(str, by))}")

    def _title(self) -> str:
        return f"{self._learner} under {self._loss.name} loss"

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draws the cumulative gain over the plain mean, summed over the groups, against time."""
        rows = self._some_scored()
        rows = rows[np.argsort(self._times[self._data.stamps[rows]], kind="stable")]
        times = self._times[self._data.stamps[rows]]
        ends = np.flatnonzero(np.append(times[1:] != times[:-1], True))
        shown = ends[plots.plotted_rounds(len(ends))]
        gains = cumulative_gains(lambda: (gains_of(losses) for _, losses in self._losses(rows)), shown)
        times = times[shown] if self._zone is None else in_zone(times[shown], self._zone)
        ax = plots.plot_gain(times, *gains, self.labels, self._loss.name, ax=ax)
        if times.dtype.kind != "M":
            ax.set_xlabel("time")
        return ax

    def _figures(self) -> Summary:
        figures = {
            "rows": self.rows,
            "new groups": self.new_groups,
            "learnt": self.learnt,
            "already learnt": self.already_learnt,
            "unpredicted": self.unpredicted,
            f"mean {self._loss.name} loss": _figure(self.mean_loss),
        }
        return Summary({name: {"": value} for name, value in figures.items()}, f"Panel of {self._learner}")

    def __repr__(self) -> str:
        return repr(self._figures())

    def _repr_html_(self) -> str:
        return self._figures()._repr_html_()
