"""What `simulate` returns."""

import math
from collections.abc import Hashable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from hedgerow import _checks, _core
from hedgerow._data import Floats
from hedgerow.learner.base import Learner
from hedgerow.report import plots
from hedgerow.report.progress import Progress
from hedgerow.report.summary import Summary
from hedgerow.simulation._local import run
from hedgerow.simulation._measures import Measures
from hedgerow.simulation._plan import Plan
from hedgerow.theory.guarantees import Evidence

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _margin(variance: Floats, count: int) -> Floats:
    """Half the width of Student's 95% interval for the mean of `count` values. NaN for one."""
    from scipy.special import stdtrit

    margin: Floats = stdtrit(count - 1, 0.975) * np.sqrt(variance / max(count - 1, 1))
    return margin


def _mean_and_margin(samples: Floats) -> tuple[Floats, Floats]:
    """Over the first axis. NaN if undefined."""
    samples = np.ma.filled(samples, np.nan)
    with np.errstate(invalid="ignore", over="ignore"):
        return samples.mean(axis=0), _margin(samples.var(axis=0), len(samples))


def _masked(regret: Floats) -> Floats:
    """Masked where both totals are infinite, since they then have no difference."""
    undefined = np.isnan(regret)
    return np.ma.masked_array(np.where(undefined, 0, regret), undefined) if undefined.any() else regret


def _figure(value: Floats) -> float | None:
    return None if math.isnan(value) else float(value)


class Study:
    """Every learner's figures in every replication.

    Attributes:
        total_loss: For each learner's name, an array with one value for each replication.
        regret: Likewise, against each replication's best expert. Where that expert's total and the
            learner's are both infinite, there is none, and the array is masked.
        tracking_regret: Likewise, against the environment's planted path; None if it has none.
        checkpoints: The rounds after which `curves` has a value: at most 129, the last round among them.
        replication_numbers: The replication that each value is from. In the `partial` study of an
            exception, some are missing.
        seed: The seed that repeats the study.
    """

    def __init__(self, plan: Plan, measures: Measures) -> None:
        """A study of the replications that have finished."""
        self._plan: Plan | None = plan
        self._templates, self._environment = plan.templates, plan.built_in
        self._switches = None if plan.built_in is None else plan.built_in.switches
        self.seed, self.rounds, self.checkpoints = (
            plan.design.seed,
            plan.design.rounds,
            np.array(plan.checkpoints()),
        )
        self.replication_numbers = np.flatnonzero(measures.finished())
        self.replications = len(self.replication_numbers)
        rows = slice(None) if self.replications == len(measures.finals) else self.replication_numbers
        self._curves = measures.curves[rows] if plan.design.keeps_curves else None
        self._sums = None if plan.design.keeps_curves else measures.curves.sum(axis=0)
        self.total_loss = self._by_name(measures.finals[rows, :, 0])
        self.regret = self._by_name(measures.finals[rows, :, 1])
        self.tracking_regret = None if self._switches is None else self._by_name(measures.finals[rows, :, 2])

    def __getstate__(self) -> dict[str, Any]:
        # A user's function may not pickle.
        return vars(self) | ({"_plan": None} if self._environment is None else {})

    def _by_name(self, values: Floats) -> dict[Hashable, Floats]:
        return dict(zip(self._templates, map(_masked, values.swapaxes(0, 1).copy()), strict=True))

    def _comparator(self, tracking: bool) -> int:
        if tracking and self._switches is None:
            raise ValueError("this environment has no planted path, so there is no tracking regret")
        return int(tracking)

    def curves(self, tracking: bool = False) -> dict[Hashable, Floats]:
        """For each learner, the (replications, checkpoints) regret or tracking regret.

        A study that has not kept them plays again, in this process, and keeps them from then on.
        """
        comparator = self._comparator(tracking)
        if self._curves is None:
            self._curves = self._replayed_curves()
        return self._by_name(self._curves[..., comparator])

    def _replayed_curves(self) -> Floats:
        if self._plan is not None:
            plan = replace(self._plan, design=self._plan.design._replace(keeps_curves=True))
            count = int(self.replication_numbers[-1]) + 1
            with Progress(None, self.rounds * count) as bar:
                run(plan, range(count), measures := plan.allocate(count), None, bar)
            rows = slice(None) if count == self.replications else self.replication_numbers
            # Another machine may round otherwise. A total alone could be drowned by what all experts share.
            then = np.array([np.ma.filled(regret, np.nan) for regret in self.regret.values()]).T
            rounding = 1e-9 * np.abs(then[np.isfinite(then)]).max(initial=0)
            if np.allclose(measures.finals[rows, :, 1], then, 0, rounding, equal_nan=True):
                return measures.curves[rows]
        raise ValueError("this study kept no curves, and its environment cannot repeat it; pass curves=True")

    def _bands(self, tracking: bool) -> list[tuple[Floats, Floats]]:
        """Each learner's mean regret at the checkpoints, and its margin."""
        if self._sums is None:
            return [_mean_and_margin(curves) for curves in self.curves(tracking).values()]
        means, mean_squares = (
            np.moveaxis(self._sums[:, :, self._comparator(tracking)], -1, 0) / self.replications
        )
        with np.errstate(invalid="ignore", over="ignore"):
            margins = _margin(np.maximum(mean_squares - means**2, 0), self.replications)
        return list(zip(means, margins, strict=True))

    def learner(self, name: Hashable, replication: int = 0) -> Learner:
        """A new learner with the parameters and the seed that `name` had in that replication."""
        return self._templates[name].start(
            _core.learner_seed(self.seed, _checks.count("replication", replication))
        )

    def _bound(self, name: Hashable, rounds: int, tracking: bool) -> float | None:
        environment = self._environment
        evidence = Evidence(
            rounds,
            switches=min(self._switches or 0, rounds - 1) if tracking else 0,
            spread=math.inf if environment is None else environment._spread,
            reactive=environment is not None and environment._reactive,
        )
        bound = self._templates[name].learner._bound(evidence)
        return bound if bound is not None and math.isfinite(bound) else None

    def summary(self) -> Summary:
        """Each learner's mean figures, with the margin of a 95% interval and the bound that theory gives."""
        rows = {name: {"total loss": float(losses.mean())} for name, losses in self.total_loss.items()}
        for tracking in [False, True] if self._switches else [False]:
            prefix = "tracking " if tracking else ""
            for name, regrets in ((tracking and self.tracking_regret) or self.regret).items():
                mean, margin = map(_figure, _mean_and_margin(regrets))
                bound = self._bound(name, self.rounds, tracking)
                figures = {"regret": mean, "margin": margin, "bound": bound}
                rows[name] |= {prefix + column: value for column, value in figures.items()}  # type: ignore[misc]
        return Summary(rows, title=f"Means over {self.replications} replications of {self.rounds} rounds")

    def plot(self, ax: "Axes | None" = None, *, tracking: bool | None = None, bounds: bool = True) -> "Axes":
        """Draws each learner's mean regret with its 95% band, and its bound as a dashed line.

        `tracking` measures regret against the planted path, which is the default if that path switches.
        """
        tracking = bool(self._switches) if tracking is None else tracking
        bands = {}
        for name, band in zip(self._templates, self._bands(tracking), strict=True):
            bound = [
                self._bound(name, int(rounds), tracking) if bounds else None for rounds in self.checkpoints
            ]
            bands[name] = (*band, None if None in bound else np.array(bound))
        return plots.plot_bands(
            self.checkpoints, bands, "regret to the planted path" if tracking else "regret", ax
        )

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
