"""All the drawing. Matplotlib is imported only when something is drawn."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from hedgerow._data import Floats
from hedgerow._extras import needs

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# More colours than this cannot be told apart.
_MOST_EXPERTS = 8
_MOST_ROUNDS = 1000
# Narrower stripes of weight than this blur into one another.
_MOST_STRETCHES = 500
# How far below the combination an expert stays in view, in heights of the rest of the plot.
_DEPTH = 1
_GREY = "0.82"
# Enough for the best and the heaviest experts together. C7 is left out, as it is grey.
_COLOURS = [*(f"C{rank}" for rank in range(10) if rank != 7), "navy", "gold", "darkgreen", "lightsalmon"]


def _axes(ax: "Axes | None", ylabel: str, tall: bool = False) -> "Axes":
    if ax is None:
        with needs("plot", "matplotlib"):
            from matplotlib import pyplot
        ax = pyplot.subplots(figsize=(8, 6 if tall else 4.2), layout="constrained")[1]
    ax.set(xlabel="round", ylabel=ylabel)
    ax.margins(x=0)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _legend(ax: "Axes", entries: Sequence[tuple[Any, Hashable]]) -> None:
    """A legend beside the axes, whose labels stay plain text whatever they hold."""
    handles = [handle for handle, _ in entries]
    legend = ax.legend(handles, ["-"] * len(entries), loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=str(label), parse_math=False, usetex=False)


def _stretches(rounds: int) -> NDArray[np.intp]:
    """The edges of at most `_MOST_STRETCHES` stretches of rounds."""
    return np.unique(np.linspace(0, rounds, _MOST_STRETCHES + 1).astype(np.intp))


def _thinned(values: Floats, edges: NDArray[np.intp]) -> Floats:
    """The mean over each stretch, with the first and the last once more for the ends."""
    return np.pad(np.add.reduceat(values, edges[:-1]) / np.diff(edges), 1, "edge")


def _heaviest(weights: Floats, edges: NDArray[np.intp]) -> dict[int, Floats]:
    """The thinned weights of the experts who are drawn by themselves, heaviest first."""
    chosen = np.argsort(-weights.sum(axis=0), kind="stable")[:_MOST_EXPERTS].tolist()
    layers = {expert: _thinned(weights[:, expert], edges) for expert in chosen}
    least = max(map(np.max, layers.values())) / 20 if weights.shape[1] > _MOST_EXPERTS else 0
    return {expert: layer for expert, layer in layers.items() if layer.max() >= least}


def _weights_below(
    ax: "Axes", times: NDArray[Any], weights: Any, names: Sequence[Any], coloured: Sequence[int] = ()
) -> None:
    """Splits the axes, and stacks the weights in the lower part. The `coloured` keep their colours."""
    figure, cell = ax.figure, ax.get_subplotspec()
    if cell is None:
        left, bottom, width, height = ax.get_position().bounds
        ax.set_position((left, bottom + 0.55 * height, width, 0.45 * height))
        below = figure.add_axes((left, bottom, width, 0.45 * height), sharex=ax)
    else:
        cells = cell.subgridspec(2, 1)
        ax.set_subplotspec(cells[0])
        below = figure.add_subplot(cells[1], sharex=ax)
    _axes(below, "weight").set_ylim(0, 1)
    ax.set_xlabel("")
    ax.tick_params(labelbottom=False)
    ax.xaxis.get_offset_text().set_visible(False)
    weights, edges = np.asarray(weights), _stretches(len(weights))
    times, experts = times[np.r_[0, (edges[:-1] + edges[1:]) // 2, -1]], _heaviest(weights, edges)
    palette = dict(zip(dict.fromkeys([*coloured, *experts]), _COLOURS, strict=False))
    layers, colours = [*experts.values()], [palette[expert] for expert in experts]
    labels = [names[expert] for expert in experts]
    if (others := weights.shape[1] - len(experts)) > 0:
        layers.append(_thinned(weights.sum(axis=1), edges) - sum(layers))
        colours.append(_GREY)
        labels.append(f"{others} more")
    areas = below.stackplot(times, layers, colors=colours, linewidth=0)
    _legend(below, list(zip(areas, labels, strict=True))[::-1])
    _mark_dates(below, times)


def plot_curve(
    rounds: NDArray[Any],
    values: Floats,
    ylabel: str,
    weights: Any,
    labels: Sequence[Any] | None,
    dates: NDArray[Any] | None,
    ax: "Axes | None",
) -> "Axes":
    """One curve from the origin, and below it the `weights` of its last rounds unless they are None."""

    def places(numbers: NDArray[Any]) -> NDArray[Any]:
        return numbers if dates is None else dates[np.maximum(numbers - 1, 0)]

    ax = _axes(ax, ylabel, tall=weights is not None)
    ax.plot(times := places(np.append(0, rounds)), np.append(0, values), color="black")
    _mark_dates(ax, times)
    if weights is not None:
        names = labels or [f"expert {expert}" for expert in range(weights.shape[1])]
        _weights_below(ax, places(np.arange(rounds[-1] - len(weights), rounds[-1]) + 1), weights, names)
    return ax


def plotted_rounds(rounds: int) -> NDArray[np.intp]:
    """As many of the rounds as a plot can show, with the first and the last."""
    return np.unique(np.linspace(0, rounds - 1, _MOST_ROUNDS).astype(np.intp))


def _mark_dates(ax: "Axes", times: NDArray[Any]) -> None:
    if times.dtype.kind == "M":
        from matplotlib import dates

        ax.xaxis.set_major_locator(locator := dates.AutoDateLocator())  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        ax.set_xlabel("")


def _keep_in_view(ax: "Axes", gain: Floats, others: Floats) -> None:
    """Lets the curves that fall far below the combination's leave the plot, so as not to flatten it."""
    low, high = min(gain.min(), 0), max(gain.max(), others.max(), 0)
    if high > low and others.min() < (floor := low - _DEPTH * (high - low)):
        ax.set_ylim(floor, high + (high - floor) / 20)


def plot_gain(
    times: NDArray[Any],
    gain: Floats,
    expert_gains: dict[int, Floats],
    labels: Sequence[Any],
    loss: str,
    weights: tuple[NDArray[Any], Floats] | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """The loss that a combination and its best experts have saved, against the plain mean.

    Args:
        times: K rising numbers, or datetime64 values.
        gain: The plain mean's loss less the combination's, summed up to each of the times.
        expert_gains: The same for some experts, by their numbers, best first.
        labels: The experts' names.
        loss: The name of the loss.
        weights: Times of their own and a row of weights for each, to be drawn below.
        ax: Where to draw; a new figure by default.
    """
    ax = _axes(ax, f"cumulative gain in {loss} loss\nover the plain mean", tall=weights is not None)
    entries: list[tuple[Any, Hashable]] = [
        (ax.plot(times, gain, color="black", linewidth=2, zorder=3)[0], "combination"),
        (ax.axhline(0, color="0.4", linestyle="--", linewidth=1), "plain mean"),
    ]
    for (expert, curve), colour in zip(expert_gains.items(), _COLOURS, strict=False):
        entries.append((ax.plot(times, curve, color=colour, linewidth=1)[0], labels[expert]))
    _keep_in_view(ax, gain, np.array([*expert_gains.values()]))
    _legend(ax, entries)
    _mark_dates(ax, times)
    if weights is not None:
        _weights_below(ax, *weights, labels, [*expert_gains])
    return ax
