"""A small table that prints well in a terminal and in a notebook."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MOST_ROWS = 40


def _text(value: Any) -> str:
    if value is None:
        return "-"
    return f"{value:.6g}" if isinstance(value, float) else str(value)


class Summary(dict[Hashable, dict[str, Any]]):
    """A dict of rows, each a dict of figures. `pandas.DataFrame(summary).T` makes a frame of it."""

    def __init__(self, rows: Mapping[Any, dict[str, Any]], title: str = "", note: str = "") -> None:
        super().__init__(rows)
        self.title, self.note = title, note

    def _cells(self) -> list[list[str]]:
        columns = list(next(iter(self.values()), ()))
        cells = [[str(name), *map(_text, row.values())] for name, row in list(self.items())[:_MOST_ROWS]]
        if len(self) > _MOST_ROWS:
            cells.append([f"({len(self) - _MOST_ROWS} more)", *[""] * len(columns)])
        return [["", *columns], *cells] if any(columns) else cells

    def __repr__(self) -> str:
        cells = self._cells()
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = ["  ".join([name.ljust(widths[0]), *map(str.rjust, row, widths[1:])]) for name, *row in cells]
        return "\n".join(line.rstrip() for line in [self.title, *lines, self.note] if line)

    def _repr_html_(self) -> str:
        from html import escape

        rows = (
            f"<tr><th>{escape(name)}</th>{''.join(f'<td>{escape(cell)}</td>' for cell in row)}</tr>"
            for name, *row in self._cells()
        )
        # The classes keep Jupyter from reading dollar signs in labels as mathematics.
        table = '<table class="tex2jax_ignore mathjax_ignore">'
        note = self.note and f'<tr><td colspan="{len(self._cells()[0])}">{escape(self.note)}</td></tr>'
        return f"{table}<caption>{escape(self.title)}</caption>{''.join(rows)}{note}</table>"


def over_members(figures: Mapping[str, NDArray[Any]], title: str) -> Summary:
    """The range of each figure over the members of a batch who have it."""

    def row(values: NDArray[Any]) -> dict[str, Any]:
        known = values[~np.isnan(values)]
        with np.errstate(over="ignore", invalid="ignore"):
            found = (
                [known.min().item(), known.mean().item(), known.max().item()] if len(known) else [None] * 3
            )
        return dict(zip(["lowest", "mean", "highest"], found, strict=True))

    return Summary({name: row(values) for name, values in figures.items()}, title)
