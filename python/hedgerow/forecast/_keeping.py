"""Keeps the data of a combiner's run for its summary, which may be asked for long after."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hedgerow import _core
from hedgerow._data.forecasts import Forecasts

# 1 GiB. More might not fit in memory beside the original, which may be a file or a lazy array.
_MOST_COPIED = 1 << 27
# From about here, a copy takes longer than starting a thread.
_LEAST_ASIDE = 1 << 18


class Keeping(NamedTuple):
    #: What to play.
    data: Forecasts
    #: Gives a copy that the caller cannot change; None if the data are too large.
    copy: Callable[[], Forecasts] | None


def keep(data: Forecasts, threads: int | None) -> Keeping:
    size = data.matrix.rounds * data.matrix.width
    if size > _MOST_COPIED:
        return Keeping(data, None)
    in_place = all(isinstance(part.source, np.ndarray) for part in (data.matrix, data.awake or data.matrix))
    if size < _LEAST_ASIDE or _core.thread_count(threads) == 1 or not in_place:
        copied = data.copied()
        return Keeping(copied, lambda: copied)

    from concurrent.futures import ThreadPoolExecutor

    # The copy takes about as long as the run, so it is made beside it.
    pool = ThreadPoolExecutor(1)
    try:
        copying = pool.submit(data.copied)
    except RuntimeError:
        # A process that is short of memory can start no thread.
        return keep(data, threads=1)
    finally:
        pool.shutdown(wait=False)
    return Keeping(data, copying.result)
