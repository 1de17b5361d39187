"""Combining forecasts: the combiner, what its run returns, and the best fixed mix."""
