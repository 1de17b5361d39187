"""Combines five pollsters to follow FiveThirtyEight's approval rating, from the data that river ships.

Takes a file name to save the plot to.
"""

import sys

import pandas as pd
from matplotlib import pyplot
from river.datasets import TrumpApproval

import hedgerow as hr

days, ratings = zip(*TrumpApproval(), strict=True)
polls = pd.DataFrame(days).set_index("ordinal_date").rename(pd.Timestamp.fromordinal)

result = hr.Combiner().run(polls, ratings, record=["weights"])
print(result.summary())

ax = result.plot()
if len(sys.argv) > 1:
    ax.figure.savefig(sys.argv[1], dpi=110)
else:
    pyplot.show()
