"""Several quantiles at once: a batch of combiners, one for each level, whose predictions are sorted."""
