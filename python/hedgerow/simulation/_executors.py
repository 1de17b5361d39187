"""Spreads replications over an executor's workers, and stops them when the simulation ends early."""

import atexit
import contextlib
import itertools
import math
import os
import queue
import tempfile
import time
import traceback
from collections.abc import Callable
from concurrent.futures import CancelledError
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from hedgerow.simulation._local import run
from hedgerow.simulation._measures import MOST_SHARES, Measures
from hedgerow.simulation._plan import Plan, Report

# Seconds between two looks for a reason to stop.
_POLL = 0.05
# Seconds for earlier tasks to fail too, so that the error does not depend on which worker was quickest.
_WAIT_FOR_EARLIER = 1.0
# Seconds for stopped tasks to hand in the replications that they had finished.
_WAIT_FOR_STOPPED = 0.4


class _StopSign:
    """Stops running tasks, which no executor can do. It is a file, so that other processes see it too."""

    def __init__(self) -> None:
        self._path = Path(tempfile.gettempdir(), f"hedgerow-stop-{os.urandom(16).hex()}")

    def put_up(self) -> None:
        self._path.touch()
        atexit.register(self._path.unlink, missing_ok=True)

    def watcher(self) -> Report:
        """A task's `report`, which raises once the sign is up."""
        next_look = -math.inf

        def look(rounds: int) -> None:
            nonlocal next_look
            if time.monotonic() >= next_look:
                next_look = time.monotonic() + _POLL
                if os.path.exists(self._path):
                    raise CancelledError

        return look


class WorkerTraceback(Exception):
    """Shows where an error arose in another process."""


class _Outcome(NamedTuple):
    measures: Measures
    error: BaseException | None = None
    #: The error's traceback and causes as text, for a caller in another process.
    story: str = ""

    def __reduce__(self) -> tuple[Any, ...]:
        # Dask would pickle the error's causes too, and a user's exception may not survive that.
        bare = None if self.error is None else type(self.error)(*self.error.args)
        return _Outcome, (self.measures, bare, self.story)


def _task(plan: Plan, replications: range, threads: int, sign: _StopSign) -> _Outcome:
    """Returns its error, since a Dask worker would log a traceback for each task that raised."""
    measures, report = plan.allocate(len(replications)), sign.watcher()
    try:
        report(0)
        run(plan, replications, measures, threads, report)
    except BaseException as error:
        return _Outcome(measures, error, "".join(traceback.format_exception(error)))
    return _Outcome(measures)


class _Tasks:
    """The tasks under way. It asks only what the futures of Dask and of `concurrent.futures` share."""

    def __init__(self, plan: Plan, out: Measures, report: Report) -> None:
        self._rounds, self._out, self._report = plan.design.rounds, out, report
        self._pending: dict[Any, range] = {}
        self._done: queue.SimpleQueue[Any] = queue.SimpleQueue()
        #: The outcomes that hold an error, by their first replication.
        self.failures: dict[int, _Outcome] = {}

    def add(self, future: Any, replications: range) -> None:
        self._pending[future] = replications
        future.add_done_callback(self._done.put)

    def cancel(self, from_replication: int = 0) -> None:
        """Drops the tasks that have not started. Dask drops those that have, too."""
        for future, replications in list(self._pending.items()):
            if replications.start >= from_replication and not future.done():
                future.cancel()
                if future.cancelled():
                    del self._pending[future]

    def collect_all(self) -> None:
        """Ends early if a task fails."""
        while self._pending and not self.failures:
            self._collect_one()

    def collect(self, seconds: float, before_replication: float = math.inf) -> None:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and any(
            replications.start < before_replication for replications in self._pending.values()
        ):
            self._collect_one()

    def _collect_one(self) -> None:
        try:
            future = self._done.get(timeout=_POLL)
        except queue.Empty:
            return
        if (replications := self._pending.pop(future, None)) is not None:
            outcome = future.result()
            part = self._out.part(replications.start, replications.stop)
            part.curves[:], part.finals[:] = outcome.measures.curves, outcome.measures.finals
            if outcome.error is None:
                self._report(len(replications) * self._rounds)
            else:
                self.failures[replications.start] = outcome


def distribute(
    plan: Plan,
    executor: Any,
    out: Measures,
    threads: int,
    report: Report,
    narrowed: Callable[[range], Plan] | None = None,
    most_tasks: int = MOST_SHARES,
) -> None:
    """Does what `run` does for all the replications, on a `concurrent.futures` executor or Dask.

    `narrowed` gives a task a smaller plan, which does for its replications.
    """
    is_dask = hasattr(executor, "get_executor")
    submit = partial(executor.submit, pure=False) if is_dask else executor.submit
    tasks, sign, total, share = _Tasks(plan, out, report), _StopSign(), len(out.finals), plan.design.share
    shares = math.ceil(total / share)
    count = min(shares, MOST_SHARES, most_tasks)
    edges = [min(shares * task // count * share, total) for task in range(count + 1)]
    try:
        for replications in itertools.starmap(range, itertools.pairwise(edges)):
            part = plan if narrowed is None else narrowed(replications)
            tasks.add(submit(_task, part, replications, threads, sign), replications)
        tasks.collect_all()
        if tasks.failures:
            failed = min(tasks.failures)
            tasks.cancel(from_replication=failed)
            tasks.collect(_WAIT_FOR_EARLIER, before_replication=failed)
            _, error, story = tasks.failures[min(tasks.failures)]
            assert error is not None
            if error.__traceback__ is None:
                raise error from WorkerTraceback(f"\n{story}")
            raise error
    except BaseException:
        # The executor may be what broke, and a second error would hide the first.
        with contextlib.suppress(Exception):
            sign.put_up()
            tasks.cancel()
            tasks.collect(_WAIT_FOR_STOPPED)
        raise
