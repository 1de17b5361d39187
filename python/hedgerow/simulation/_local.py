"""Plays replications in this process: in the core if it can, or else through each learner's `run`."""

import numpy as np

from hedgerow import _core, _data
from hedgerow._data import Floats
from hedgerow.simulation._by_run import replicate
from hedgerow.simulation._measures import Measures
from hedgerow.simulation._plan import MOST_VALUES, Plan, Report, blaming


def run(plan: Plan, replications: range, out: Measures, threads: int | None, report: Report) -> None:
    """Writes each replication's measures as it ends. Of several that fail, the lowest one raises."""
    # A user's losses are gathered for the core a few whole replications at a time.
    together = MOST_VALUES // (plan.design.rounds * plan.n_experts) // 8 * 8
    has_labels = any(template.learner.labels for template in plan.templates.values())
    if plan.is_all_in_rust and plan.built_in is not None:
        _in_core(plan, plan.built_in._checked()._generator(), replications, out, threads, report)
    elif plan.is_all_in_rust and together and not has_labels:
        for first in range(0, len(replications), plan.design.share):
            end = min(first + plan.design.share, len(replications))
            for start in range(first, end, together):
                stop = min(start + together, end)
                _gathered(plan, replications[start:stop], out.part(start, stop), report)
    else:
        for row, replication in enumerate(replications):
            out.record(row, replicate(plan, replication, threads, report))


def _gathered(plan: Plan, replications: range, out: Measures, report: Report) -> None:
    losses, count = np.empty((len(replications), plan.design.rounds, plan.n_experts)), 0
    try:
        for replication, room in zip(replications, losses, strict=True):
            _read(plan, replication, room, report)
            count += 1
    finally:
        # Those before a failure are played all the same, and may fail first.
        if count:
            _in_core(plan, losses[:count], replications[:count], out.part(0, count), 1, report)


def _read(plan: Plan, replication: int, out: Floats, report: Report) -> None:
    reader, labels, filled = None, None, 0
    for item in plan.items(replication):
        report(0)
        if not filled and type(item) is np.ndarray and item.shape == out.shape and item.dtype.char in "?lfd":
            out[:], filled = item, len(out)
            continue
        with blaming(replication, next(iter(plan.templates))):
            reader = reader or _data.StreamReader("losses")
            if (matrix := reader.read(item, labels)) is None:
                continue
            matrix.check_width(plan.n_experts)
            start, filled, labels = filled, filled + matrix.rounds, matrix.labels or labels
            if filled > len(out):
                break
            out[start:filled] = matrix.rows(0, matrix.rounds)
    plan.check_rounds(replication, filled)


def _in_core(
    plan: Plan,
    source: _core.Generator | Floats,
    replications: range,
    out: Measures,
    threads: int | None,
    report: Report,
) -> None:
    """`source` generates the losses, or holds a matrix of them for each replication."""
    specs = [(repr(name), template.learner._spec) for name, template in plan.templates.items()]

    def play(start: int, stop: int) -> None:
        span, part = replications[start:stop], out.part(start, stop)
        losses = source if isinstance(source, _core.Generator) else _described(source[start:stop])
        _core.simulate(
            specs, losses, plan.design, (span.start, span.stop), part.finals, part.curves, threads, report
        )

    try:
        return play(0, len(replications))
    except ValueError as error:
        if len(replications) == 1:
            raise
        first_to_fail = error
    # Threads and lanes race to fail. Played in order, those that were cut short always give the same error.
    for row in np.flatnonzero(~out.finished()).tolist():
        play(row, row + 1)
    raise first_to_fail


def _described(losses: Floats) -> tuple[Floats, float, bool]:
    """With the rounds first, their size, and whether all are 0 or 1."""
    size = float(np.nan_to_num(np.abs(losses).max(), nan=np.inf))
    return losses.swapaxes(0, 1), size, size <= 1 and bool(((losses == 0) | (losses == 1)).all())
