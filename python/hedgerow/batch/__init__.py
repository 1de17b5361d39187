"""Many learners or combiners as one.

`batch.Batch` is the public face. Behind it, `learners` or `combiners` reads the input and drives one batch
engine: the core's, or `sections` of them where the members cannot all share one.
"""
