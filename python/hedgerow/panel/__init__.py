"""Many series in one long frame, each with a combiner of its own."""
