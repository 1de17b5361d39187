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
_MOST_LEARNERS = 10
_MOST_ROUNDS = 1000
_GREY = "0.82"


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


def _thinned(weights: Any, first_round: int) -> tuple[Floats, Floats]:
    """The mean weights over at most `_MOST_ROUNDS` stretches, and the middle round of each."""
    weights = np.asarray(weights)
    edges = np.unique(np.linspace(0, len(weights), _MOST_ROUNDS + 1).astype(int))
    means = np.add.reduceat(weights, edges[:-1], axis=0) / np.diff(edges)[:, None]
    return first_round + (edges[:-1] + edges[1:] + 1) / 2, means


def _heaviest(weights: Floats) -> NDArray[np.intp]:
    """The experts who get a colour of their own."""
    peaks = weights.max(axis=0)
    chosen = np.argsort(-peaks, kind="stable")[:_MOST_EXPERTS]
    visible = peaks[chosen] >= peaks.max() / 100 if len(peaks) > _MOST_EXPERTS else slice(None)
    return np.sort(chosen[visible])


def _weights_below(ax: "Axes", rounds: Floats, weights: Floats, names: Sequence[Any]) -> None:
    """Splits the axes, and stacks the weights in the lower part."""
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
    experts = _heaviest(weights)
    layers, colours = [*weights[:, experts].T], [f"C{rank}" for rank in range(len(experts))]
    labels = [names[expert] for expert in experts]
    if (others := weights.shape[1] - len(experts)) > 0:
        layers.append(weights.sum(axis=1) - weights[:, experts].sum(axis=1))
        colours.append(_GREY)
        labels.append(f"{others} more")
    areas = below.stackplot(rounds, layers, colors=colours, linewidth=0)
    _legend(below, list(zip(areas, labels, strict=True))[::-1])


def plot_curve(
    rounds: NDArray[Any],
    values: Floats,
    ylabel: str,
    weights: Any,
    labels: Sequence[Any] | None,
    ax: "Axes | None",
) -> "Axes":
    """One curve from the origin, and below it the `weights` of its last rounds unless they are None."""
    ax = _axes(ax, ylabel, tall=weights is not None)
    ax.plot(np.append(0, rounds), np.append(0, values), color="black")
    if weights is not None:
        names = labels or [f"expert {expert}" for expert in range(weights.shape[1])]
        _weights_below(ax, *_thinned(weights, rounds[-1] - len(weights)), names)
    return ax


def plot_bands(
    rounds: NDArray[Any],
    bands: dict[Hashable, tuple[Floats, Floats, Floats | None]],
    ylabel: str,
    ax: "Axes | None",
) -> "Axes":
    """Each band is a mean, its margin and its bound. Of a large grid, only the best get a colour."""
    ax = _axes(ax, ylabel)
    best = set(sorted(bands, key=lambda name: bands[name][0][-1])[:_MOST_LEARNERS])
    entries: list[tuple[Any, Hashable]] = []
    extras: dict[str, Any] = {}
    from_start = np.append(0, rounds)
    for name, (mean, margin, bound) in bands.items():
        mean, margin, colour = np.append(0, mean), np.append(0, margin), f"C{len(entries)}"
        if name not in best:
            extras[f"{len(bands) - len(best)} more"] = ax.plot(
                from_start, mean, color=_GREY, linewidth=0.7, zorder=0
            )[0]
            continue
        entries.append((ax.plot(from_start, mean, color=colour)[0], name))
        ax.fill_between(from_start, mean - margin, mean + margin, color=colour, alpha=0.25, linewidth=0)
        if bound is not None:
            ax.plot(rounds, bound, color=colour, linestyle="--", linewidth=1)
            extras["bound"] = (
                extras.get("bound") or ax.plot([], [], color="0.3", linestyle="--", linewidth=1)[0]
            )
    # A loose bound must not flatten the curves that the plot is about.
    top = max(np.max(mean, where=np.isfinite(mean), initial=0) for mean, _, _ in bands.values())
    if 0 < 4 * top < ax.get_ylim()[1]:
        lowest = min(np.min(mean, where=np.isfinite(mean), initial=0) for mean, _, _ in bands.values())
        ax.set_ylim(1.1 * lowest - 0.1 * top, 4 * top)
    _legend(ax, entries + [(handle, label) for label, handle in extras.items()])
    return ax


def plot_combination(
    rounds: NDArray[Any],
    totals: Floats,
    names: Sequence[Any],
    ranking: NDArray[np.intp],
    loss: str,
    weights: Any,
    ax: "Axes | None",
) -> "Axes":
    """`totals` has a column for the combination, one for the plain mean, and one for each expert."""
    ax = _axes(ax, f"cumulative {loss} loss", tall=weights is not None)
    thinned = None if weights is None else _thinned(weights, 0)
    experts = np.sort(ranking[:_MOST_EXPERTS]) if thinned is None else _heaviest(thinned[1])
    entries = [
        (ax.plot(rounds, totals[:, 0], color="black", linewidth=2, zorder=3)[0], "combination"),
        (ax.plot(rounds, totals[:, 1], color="0.4", linestyle="--")[0], "plain mean"),
    ]
    for rank, expert in enumerate(experts):
        entries.append(
            (ax.plot(rounds, totals[:, expert + 2], color=f"C{rank}", linewidth=1)[0], names[expert])
        )
    _legend(ax, entries)
    if thinned is not None:
        _weights_below(ax, *thinned, names)
    return ax
