"""Plays replications in this process: in the core if it can, or else through each learner's `run`."""

import time
from dataclasses import replace

import numpy as np

from hedgerow import _core, _data
from hedgerow._data import Floats
from hedgerow.simulation._by_run import replicate
from hedgerow.simulation._given import Given
from hedgerow.simulation._measures import Measures
from hedgerow.simulation._plan import MOST_VALUES, Plan, Report, blaming

# Seconds for which a user's losses are gathered before they are played, so that progress shows.
_GATHERING = 0.05
# The core plays this many replications ahead of a user's own rules: a whole number of vectors.
_AHEAD_OF_OWN_RULES = 32


def run(plan: Plan, replications: range, out: Measures, threads: int | None, report: Report) -> None:
    """Writes each replication's measures as it ends. Of several that fail, the lowest one raises."""
    # A user's losses are gathered for the core a few whole replications at a time.
    together = MOST_VALUES // (plan.design.rounds * plan.n_experts) // 8 * 8
    is_ready = plan.built_in is not None or (plan.given is not None and plan.given.in_place)
    # A function's losses may have labels, which each learner must match for itself.
    matches = plan.given is None and any(template.labels for template in plan.templates.values())
    if not plan.ours or not plan.is_all_in_rust or (not is_ready and (matches or not together)):
        for row, replication in enumerate(replications):
            out.record(row, *replicate(plan, replication, threads, report))
    elif is_ready:
        _play(plan, replications, out, threads, report)
    else:
        room = np.empty((min(together, len(replications)), plan.design.rounds, plan.n_experts))
        start, share = 0, plan.design.share
        while start < len(replications):
            # Whole shares, or a part of one.
            edge = (start + together) // share * share
            stop = min(edge if edge > start else start + together, len(replications))
            start += _gathered(plan, replications[start:stop], room, out.part(start, stop), threads, report)


def _gathered(
    plan: Plan, replications: range, room: Floats, out: Measures, threads: int | None, report: Report
) -> int:
    """Plays the first replications, or all, and returns their number."""
    count, due = 0, time.monotonic() + _GATHERING
    try:
        for replication in replications:
            _read(plan, replication, room[count], report)
            count += 1
            if (replication + 1) % plan.design.share == 0 and time.monotonic() > due:
                break
    finally:
        # Those before a failure are played all the same, and may fail first.
        if count:
            gathered = replace(plan, environment=Given(room[:count], first=replications.start))
            _play(gathered, replications[:count], out.part(0, count), threads, report)
    return count


def _read(plan: Plan, replication: int, out: Floats, report: Report) -> None:
    reader, labels, filled = None, None, 0
    for item in plan.items(replication):
        report(0)
        if (
            not filled
            and type(item) is np.ndarray
            and item.shape == out.shape
            and item.dtype.char in "?bBhHilefd"
        ):
            out[:], filled = item, len(out)
            continue
        with blaming(replication, next(iter(plan.templates))):
            reader = reader or _data.StreamReader(plan.noun)
            if (matrix := reader.read(item, labels)) is None:
                continue
            matrix.check_width(plan.n_experts)
            start, filled, labels = filled, filled + matrix.rounds, matrix.labels or labels
            if filled > len(out):
                break
            out[start:filled] = matrix.rows(0, matrix.rounds)
    plan.check_rounds(replication, filled)


def _play(plan: Plan, replications: range, out: Measures, threads: int | None, report: Report) -> None:
    """For an environment that the core can read. A user's own rules follow it on the same losses."""
    if len(ours := plan.ours) == len(plan.templates):
        return _in_core(plan, replications, out, threads, report)
    core = replace(plan, templates={**ours}, design=plan.design.with_curves())
    own = replace(plan, templates={name: rule for name, rule in plan.templates.items() if name not in ours})
    places = {name: place for place, name in enumerate([*ours, *own.templates])}
    order = [places[name] for name in plan.templates]
    for start in range(0, len(replications), _AHEAD_OF_OWN_RULES):
        some, failure = replications[start : start + _AHEAD_OF_OWN_RULES], None
        try:
            _in_core(core, some, ahead := core.allocate(len(some)), threads, lambda _: report(0))
        except ValueError as error:
            failure = error
        for row, finished in enumerate(ahead.finished()):
            if not finished:
                break
            finals, regrets = replicate(own, some[row], threads, report)
            out.record(
                start + row,
                np.concatenate([ahead.finals[row], finals])[order],
                np.concatenate([ahead.curves[row], regrets])[order],
            )
        if failure is not None:
            raise failure


def _in_core(plan: Plan, replications: range, out: Measures, threads: int | None, report: Report) -> None:
    specs = [(repr(name), template.learner._spec) for name, template in plan.ours.items()]

    def play(start: int, stop: int) -> None:
        span, part = replications[start:stop], out.part(start, stop)
        losses = _source(plan.narrowed(span))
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


def _source(plan: Plan) -> _core.Generator | tuple[_data.Block, bool]:
    if plan.given is not None:
        return plan.given.for_the_core(), plan.payoffs
    assert plan.built_in is not None
    return plan.built_in._checked()._generator()
