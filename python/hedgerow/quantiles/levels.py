"""The batch of combiners behind several quantiles, with a member for each level."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from hedgerow import _data
from hedgerow._data import Block, Floats
from hedgerow._data.stacked_forecasts import StackedForecasts
from hedgerow._engine import feed
from hedgerow.batch.combiners import CombinerMembers
from hedgerow.batch.engines import as_member
from hedgerow.forecast import _keeping
from hedgerow.forecast._run import CombinerEngine
from hedgerow.quantiles.combination import QuantileCombination
from hedgerow.report.batch_combination import BatchCombination


class Levels(CombinerMembers):
    """Its predictions are not sorted, except in the result of `run`."""

    @property
    def quantiles(self) -> tuple[float, ...]:
        return tuple(pattern._loss.quantile for pattern in self._patterns)

    @contextmanager
    def naming_the_level(self) -> Iterator[None]:
        """Makes an error that names a member name its level instead."""
        try:
            yield
        except ValueError as error:
            if (member := vars(error).pop("member", None)) is not None:
                problem = str(error).removeprefix(f"member {member}, ")
                error.args = (f"quantile {self.quantiles[member]}, {problem}",)
            elif "members" in str(error):
                error.add_note(f"The members are the quantiles {self.quantiles}.")
            raise

    def predict_rounds(self, forecasts: Any, awake: Any) -> Floats:
        """The (rounds, levels) predictions from the present weights."""
        data = StackedForecasts(forecasts, np.full(len(forecasts), np.nan), awake, self._labels, self.size)
        data.forecasts.check_width(self.n_experts or data.forecasts.width)
        predictions = _data.allocate((self.size, data.forecasts.rounds))

        def predict(first: int, rows: Block, _: Floats, confidences: Block | None) -> int:
            def predict_level(at: int) -> int:
                own = None if confidences is None else confidences[:, at]
                with as_member(at):
                    return engines[at].predict_rows(rows[:, at], own, predictions[at], first)

            return min(map(predict_level, range(self.size)))

        with self._lock, self._adopting(data.forecasts.width, data.labels):
            snapshot = self._engine.copy()
            engines: list[CombinerEngine] = [snapshot.member(at) for at in range(self.size)]
            feed(data.blocks(), predict)
        return predictions.T

    def _play(self, data: StackedForecasts, *options: Any, **named: Any) -> Any:
        if data._outcomes.width != 1:
            raise ValueError(
                f"outcomes has shape {data._outcomes.shape}, but needs one number for each round"
            )
        outcomes = np.vstack(list(data._outcomes.blocks()), dtype=np.float64).ravel()
        index = data._outcomes.index if data.forecasts.index is None else data.forecasts.index
        if (kept := _copied(data, self.size)) is not None:
            data.forecasts = replace(data.forecasts, source=kept, block_rows=len(kept))

        def sorted_result(unsorted: BatchCombination) -> QuantileCombination:
            return QuantileCombination(repr(self._learner), self.quantiles, unsorted, kept, outcomes, index)

        try:
            return sorted_result(super()._play(data, *options, **named))
        except BaseException as error:
            if (finished := vars(error).get("partial")) is not None:
                vars(error)["partial"] = sorted_result(finished)
            raise


def _copied(data: StackedForecasts, levels: int) -> Floats | None:
    """The forecasts, with each level's in one piece and NaN for sleepers; None if they are too many."""
    (rounds, width), start = data.forecasts.shape, 0
    if rounds * levels * width > _keeping._MOST_COPIED:
        return None
    kept = _data.allocate((levels, rounds, width)).swapaxes(0, 1)
    # A block stays in cache while it is dealt out to the levels.
    block_rows = min(data.forecasts.block_rows, _data.small_block_rows(levels * width))
    data.forecasts = replace(data.forecasts, block_rows=block_rows)
    for forecasts, _, awake in data.blocks():
        kept[start : start + len(forecasts)] = (
            forecasts if awake is None else np.where(awake, forecasts, np.nan)
        )
        start += len(forecasts)
    return kept
