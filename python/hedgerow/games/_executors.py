"""Spreads a game's replications over an executor's workers, as a study's are."""

import traceback
from typing import Any

from hedgerow.games._local import run
from hedgerow.games._plan import Measures, Plan
from hedgerow.simulation._executors import _Outcome, _StopSign, distribute
from hedgerow.simulation._plan import Report


def _task(plan: Plan, replications: range, threads: int, sign: _StopSign) -> _Outcome:
    measures: Any = plan.allocate(replications)
    try:
        (report := sign.watcher())(0)
        run(plan, replications, measures, threads, report)
    except BaseException as error:
        return _Outcome(measures, error, "".join(traceback.format_exception(error)))
    return _Outcome(measures)


class _ForGames:
    """An executor that runs a game's task in place of a study's."""

    def __init__(self, executor: Any) -> None:
        self._executor = executor

    def __getattr__(self, name: str) -> Any:
        return getattr(self._executor, name)

    def submit(self, _: Any, /, *arguments: Any, **options: Any) -> Any:
        return self._executor.submit(_task, *arguments, **options)


def distribute_games(plan: Plan, executor: Any, out: Measures, threads: int, report: Report) -> None:
    distribute(plan, _ForGames(executor), out, threads, report)  # type: ignore[arg-type]
