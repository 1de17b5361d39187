"""Draws a game."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from hedgerow._data import Floats, Labels
from hedgerow.report.plots import _GREY, _axes, _legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# As many as a panel's legend has room for, and as many grey lines as can be told from a block.
_MOST_NAMED = 5
_MOST_DRAWN = 40


def _split(ax: "Axes", panels: int) -> list["Axes"]:
    """Shrinks the axes to the top one of some panels, and returns the others."""
    figure, cell, below = ax.figure, ax.get_subplotspec(), range(1, panels)
    if cell is None:
        left, bottom, width, height = ax.get_position().bounds
        boxes = [(left, bottom + height * at / panels, width, 0.8 * height / panels) for at in range(panels)]
        ax.set_position(boxes.pop())
        return [figure.add_axes(boxes.pop(), sharex=ax) for _ in below]
    cells = cell.subgridspec(panels, 1)
    ax.set_subplotspec(cells[0])
    return [figure.add_subplot(cells[panel], sharex=ax) for panel in below]


def _draw_strategy(ax: "Axes", rounds: NDArray[Any], weights: Floats, labels: Labels | None) -> None:
    """The actions with the most weight at the end get a colour."""
    names = labels or [f"action {action}" for action in range(weights.shape[1])]
    ranking = np.argsort(-weights[-1], kind="stable")
    entries = [
        (ax.plot(rounds, weights[:, action], color=f"C{rank}")[0], names[action])
        for rank, action in enumerate(np.sort(ranking[:_MOST_NAMED]))
    ]
    if len(others := ranking[_MOST_NAMED:_MOST_DRAWN]):
        lines = ax.plot(rounds, weights[:, others], color=_GREY, linewidth=0.7, zorder=0)
        entries.append((lines[0], f"the next {len(others)}"))
    ax.set_ylim(bottom=0)
    _legend(ax, entries)


def plot_match(
    rounds: NDArray[Any],
    gap: Floats,
    players: dict[str, tuple[Floats, Labels | None]],
    ax: "Axes | None",
) -> "Axes":
    """The gap, and below it each player's strategy, whose actions have these labels."""
    ax = _axes(ax, "gap", tall=True)
    ax.plot(rounds, gap, color="black")
    ax.set_xscale("log")
    if gap.any():
        ax.set_yscale("log", nonpositive="mask")
    above = ax
    for panel, (player, strategy) in zip(_split(ax, 1 + len(players)), players.items(), strict=True):
        _draw_strategy(_axes(panel, f"{player} player's\nmean strategy"), rounds, *strategy)
        above.set_xlabel("")
        above.tick_params(labelbottom=False, which="both")
        above = panel
    return ax
