"""Online learning from expert advice, with a Rust core.

>>> import hedgerow as hr
>>> result = hr.Hedge(2).run([[0, 1], [1, 0], [1, 0]])
>>> round(result.total_loss, 6), result.best_expert
(1.8, 1)
"""

from hedgerow import environments, kernels, theory
from hedgerow._core import __version__
from hedgerow.batch.batch import Batch
from hedgerow.forecast.combination import Combination
from hedgerow.forecast.combiner import Combiner
from hedgerow.forecast.convex import best_convex
from hedgerow.games import play
from hedgerow.games.match import Match
from hedgerow.hindsight import be_the_leader, best_sequence
from hedgerow.learner.base import Learner
from hedgerow.panel.panel import Panel
from hedgerow.panel.result import PanelResult, PanelUpdate
from hedgerow.quantiles.combination import QuantileCombination
from hedgerow.quantiles.combiner import QuantileCombiner
from hedgerow.report.batch_combination import BatchCombination
from hedgerow.report.batch_result import BatchResult
from hedgerow.report.result import Result
from hedgerow.rules.boa import BOA
from hedgerow.rules.exp3 import Exp3, Exp3S
from hedgerow.rules.fixed_share import FixedShare
from hedgerow.rules.ftpl import FTPL, FollowTheLeader
from hedgerow.rules.hedge import Hedge
from hedgerow.rules.mlpol import MLpol
from hedgerow.rules.regret_matching import RegretMatching
from hedgerow.saving.saveable import load
from hedgerow.simulation import simulate
from hedgerow.simulation.study import Study

__all__ = [
    "BOA",
    "FTPL",
    "Batch",
    "BatchCombination",
    "BatchResult",
    "Combination",
    "Combiner",
    "Exp3",
    "Exp3S",
    "FixedShare",
    "FollowTheLeader",
    "Hedge",
    "Learner",
    "MLpol",
    "Match",
    "Panel",
    "PanelResult",
    "PanelUpdate",
    "QuantileCombination",
    "QuantileCombiner",
    "RegretMatching",
    "Result",
    "Study",
    "__version__",
    "be_the_leader",
    "best_convex",
    "best_sequence",
    "environments",
    "kernels",
    "load",
    "play",
    "simulate",
    "theory",
]
