"""Draws a study: regret over the rounds, and final regret over a grid of parameters."""

import math
import numbers
from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hedgerow._data import Floats
from hedgerow.report.plots import _GREY, _axes, _legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

# More colours than this cannot be told apart.
_MOST_LEARNERS = 10
# Fewer numbers than this are no grid.
_LEAST_GRID = 3
# For the other learners beside a grid: none is on its colour scale.
_BESIDE_A_GRID = ("tab:red", "black", "tab:orange", "magenta", "tab:brown", "tab:pink")
# A number that an axis cannot hold is drawn this part of its length beyond its end.
_APART = 0.12


class Band(NamedTuple):
    """A learner's mean regret at some rounds, its margin, and its bound if it has one."""

    mean: Floats
    margin: Floats
    bound: Floats | None


def grid_of(names: Iterable[Any]) -> dict[Hashable, float]:
    """The names that are numbers, with their values, in rising order."""
    grid: dict[Hashable, float] = {
        name: float(name)
        for name in names
        if isinstance(name, numbers.Real) and not isinstance(name, bool) and not math.isnan(name)
    }
    return dict(sorted(grid.items(), key=lambda item: item[1]))


class _Scale:
    """Places a grid on a linear or a logarithmic axis, whichever spreads it more evenly."""

    def __init__(self, grid: dict[Hashable, float]) -> None:
        values = np.unique([*grid.values()])
        finite = values[np.isfinite(values)]
        positive = finite[finite > 0]
        self.is_log = bool(
            len(positive) > 1
            and finite[0] >= 0
            and positive[-1] > 4 * positive[0]
            and _widest_gap(np.log(positive)) < _widest_gap(finite)
        )
        self._held = held = positive if self.is_log else finite
        low, high = (float(held[0]), float(held[-1])) if len(held) else (0.0, 0.0)
        self._low, self._high = low, high
        if self.is_log:
            step = math.exp(_APART * (math.log(high) - math.log(low)))
            before, after = low / step, high * step
        else:
            step = _APART * (high - low) or 1.0
            before, after = low - step, high + step
        #: Where each name is drawn.
        self.places = {name: min(max(value, before), after) for name, value in grid.items()}
        #: The places of 0 and the infinities, if the axis does not hold them, with their labels.
        self.apart = {
            self.places[name]: f"{value:g}".replace("inf", "∞")
            for name, value in grid.items()
            if not low <= value <= high
        }

    def mark(self, axis: "Axis") -> None:
        from matplotlib import ticker

        low, high = self._low, self._high
        locator: ticker.Locator = ticker.MaxNLocator(6, steps=[1, 2, 5, 10])
        if self.is_log:
            locator = ticker.LogLocator(subs=(1, 2, 5) if high < 1000 * low else (1,), numticks=12)
        slack = 1e-9 * (low if self.is_log else high - low)
        ticks = [
            tick
            for tick in locator.tick_values(low, high)
            if low - slack <= tick <= high * (1 + 1e-9) + slack
        ]
        labels = {tick: f"{tick:g}" for tick in (ticks if low < high else self._held)} | self.apart
        axis.set_ticks([*labels], [*labels.values()])
        axis.set_ticks([], minor=True)


def _widest_gap(values: Floats) -> float:
    return float(np.diff(values).max() / (values[-1] - values[0]))


def _colour_bar(ax: "Axes", grid: dict[Hashable, float]) -> dict[Hashable, Any]:
    """Draws it, and returns each name's colour."""
    from matplotlib import cm, colors

    scale = _Scale(grid)
    ends = min(scale.places.values()), max(scale.places.values())
    shades = cm.ScalarMappable((colors.LogNorm if scale.is_log else colors.Normalize)(*ends), "viridis")
    scale.mark(ax.figure.colorbar(shades, ax=ax, pad=0.02).long_axis)
    return dict(zip(grid, map(tuple, shades.to_rgba(np.array([*scale.places.values()]))), strict=True))


def _draw_others(
    ax: "Axes", rounds: Any, bands: dict[Hashable, Band], palette: Iterable[str]
) -> list[tuple[Any, Hashable]]:
    """Gives a colour to as many of the best as there are colours, and returns the legend's entries."""
    palette = list(palette)
    best = set(sorted(bands, key=lambda name: bands[name].mean[-1])[: len(palette)])
    entries: list[tuple[Any, Hashable]] = []
    extras: dict[str, Any] = {}
    for name, band in bands.items():
        if name not in best:
            line = ax.plot(rounds, band.mean, color=_GREY, linewidth=0.7, zorder=0)[0]
            extras[f"{len(bands) - len(best)} more"] = line
            continue
        entries.append((_draw(ax, rounds, band, palette[len(entries)]), name))
        if band.bound is not None and "bound" not in extras:
            extras["bound"] = ax.plot([], [], color="0.3", linestyle="--", linewidth=1)[0]
    return entries + [(handle, label) for label, handle in extras.items()]


def _draw(ax: "Axes", places: Any, band: Band, colour: Any, **style: Any) -> Any:
    mean, margin, bound = band
    line = ax.plot(places, mean, color=colour, **style)[0]
    ax.fill_between(places, mean - margin, mean + margin, color=colour, alpha=0.25, linewidth=0)
    if bound is not None:
        ax.plot(places, bound, color=colour, linestyle="--", linewidth=1)
    return line


def _keep_in_view(ax: "Axes", bands: Iterable[Band], ceiling: float = math.inf) -> None:
    """A loose bound must not flatten the curves that the plot is about. Nothing above `ceiling` need show."""
    means = np.concatenate([band.mean for band in bands])
    top, lowest = (extreme(means, where=np.isfinite(means), initial=0) for extreme in (np.max, np.min))
    if 0 < (highest := min(4 * top, 1.25 * max(top, ceiling))) < ax.get_ylim()[1]:
        ax.set_ylim(1.1 * lowest - 0.025 * highest, highest)


def plot_bands(rounds: NDArray[Any], bands: dict[Hashable, Band], ylabel: str, ax: "Axes | None") -> "Axes":
    """Of many learners, those named by numbers go on a colour scale. Only the best others get a colour."""
    ax, rounds = _axes(ax, ylabel), np.append(0, rounds)
    bands = {
        name: Band(
            np.append(0, mean), np.append(0, margin), None if bound is None else np.append(np.nan, bound)
        )
        for name, (mean, margin, bound) in bands.items()
    }
    grid = grid_of(bands)
    if len(bands) <= _MOST_LEARNERS or len(grid) < _LEAST_GRID:
        _legend(ax, _draw_others(ax, rounds, bands, (f"C{rank}" for rank in range(_MOST_LEARNERS))))
    else:
        for name, colour in _colour_bar(ax, grid).items():
            _draw(ax, rounds, bands[name]._replace(bound=None), colour, linewidth=1.2)
        if others := {name: band for name, band in bands.items() if name not in grid}:
            _legend(ax, _draw_others(ax, rounds, others, _BESIDE_A_GRID))
            # The colour bar has the legend's usual place.
            ax.get_legend().set_bbox_to_anchor((0, 1))  # type: ignore[union-attr]
    _keep_in_view(ax, bands.values())
    return ax


def plot_sweep(bands: dict[Hashable, Band], ylabel: str, ax: "Axes | None") -> "Axes":
    """Each band has one round. Those not named by a number are drawn as levels."""
    if not (grid := grid_of(bands)):
        raise ValueError("a sweep needs learners whose names are numbers, as in {eta: hr.Hedge(n, eta=eta)}")
    ax, scale = _axes(ax, ylabel), _Scale(grid)
    ax.set(xlabel="", xscale="log" if scale.is_log else "linear")
    ax.margins(x=0.03)
    places = np.array([*scale.places.values()])
    table = [
        (band.mean, band.margin, [np.nan] if band.bound is None else band.bound)
        for band in map(bands.__getitem__, grid)
    ]
    mean, margin, bound = np.array(table)[..., 0].T
    apart = np.isin(places, [*scale.apart])
    joined = Band(mean[~apart], margin[~apart], None if np.isnan(bound[~apart]).all() else bound[~apart])
    entries: list[tuple[Any, Hashable]] = [
        (_draw(ax, places[~apart], joined, "C0", marker="o", markersize=4), "mean")
    ]
    if joined.bound is not None:
        entries.append((ax.lines[-1], "bound"))
    if apart.any():
        ax.errorbar(places[apart], mean[apart], margin[apart], fmt="o", color="C0", markersize=5)
    levels = {
        name: Band(band.mean.repeat(2), band.margin.repeat(2), None)
        for name, band in bands.items()
        if name not in grid
    }
    _legend(ax, entries + _draw_others(ax, places[[0, -1]], levels, _BESIDE_A_GRID))
    scale.mark(ax.xaxis)
    _keep_in_view(ax, bands.values(), math.inf if joined.bound is None else np.nanmin(joined.bound))
    return ax
