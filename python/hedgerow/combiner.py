"""Where the pickles of 0.1.0 look for `Combiner`."""

from hedgerow.forecast.combiner import Combiner

__all__ = ["Combiner"]
