"""Plays replications of a game in this process: in the core, unless a learner is the NumPy reference."""

import numpy as np

from hedgerow import _core
from hedgerow._data.arrays import as_plain
from hedgerow.games._plan import Measures, Plan
from hedgerow.games._reference import replicate
from hedgerow.simulation._plan import Report


def run(plan: Plan, replications: range, out: Measures, threads: int | None, report: Report) -> None:
    """Writes each replication's measures as it ends. The first must start a share."""
    if all(seat.template.learner.backend == "rust" for seat in plan.seats):
        # Dask unpickles arrays in place, unaligned, where the core cannot read them.
        seats = [(s.template.learner._spec, as_plain(s.matrix), s.sign, s.top) for s in plan.seats]
        _core.play(seats, plan.design, replications.start, out.finals, out.curves, threads, report)
        return
    for row, replication in enumerate(replications):
        finals, curve = replicate(plan, replication, report)
        out.curves[row : row + 1], out.finals[row] = curve, np.concatenate(finals, axis=None)
