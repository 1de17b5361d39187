"""What `simulate` returns."""

import math
from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from hedgerow import _checks, _core
from hedgerow._data import Floats
from hedgerow.environments import Environment
from hedgerow.learner.base import Learner
from hedgerow.report import plots
from hedgerow.report.summary import Summary
from hedgerow.simulation.template import Template
from hedgerow.theory.guarantees import Evidence

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _mean_and_margin(samples: Floats) -> tuple[Floats, Floats]:
    """The mean over the first axis, and half the width of Student's 95% interval. NaN if undefined."""
    from scipy.special import stdtrit

    samples, count = np.ma.filled(samples, np.nan), len(samples)
    with np.errstate(invalid="ignore", over="ignore"):
        if count == 1:
            return samples[0], samples[0] * np.nan
        standard_error = samples.std(axis=0, ddof=1) / math.sqrt(count)
        return samples.mean(axis=0), stdtrit(count - 1, 0.975) * standard_error


def _masked(regret: Floats) -> Floats:
    """Masked where both totals are infinite, since they then have no difference."""
    undefined = np.isnan(regret)
    return np.ma.masked_array(np.where(undefined, 0, regret), undefined) if undefined.any() else regret.copy()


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

    def __init__(
        self,
        templates: dict[Hashable, Template],
        environment: Environment | None,
        seed: int,
        checkpoints: list[int],
        replication_numbers: NDArray[np.intp],
        measures: Floats,
    ) -> None:
        self._templates, self._environment, self._measures = templates, environment, measures
        self._switches = None if environment is None else environment.switches
        self.seed, self.checkpoints = seed, np.array(checkpoints)
        self.rounds, self.replications = checkpoints[-1], len(measures)
        self.replication_numbers = replication_numbers
        self.total_loss = {name: measures[:, index, -1, 0].copy() for index, name in enumerate(templates)}
        self.regret = self._regrets(-1, tracking=False)
        self.tracking_regret = None if self._switches is None else self._regrets(-1, tracking=True)

    def _regrets(self, points: int | slice, tracking: bool) -> dict[Hashable, Floats]:
        if tracking and self._switches is None:
            raise ValueError("this environment has no planted path, so there is no tracking regret")
        regrets = self._measures[:, :, points, 2 if tracking else 1]
        return {name: _masked(regrets[:, at]) for at, name in enumerate(self._templates)}

    def curves(self, tracking: bool = False) -> dict[Hashable, Floats]:
        """For each learner, the (replications, checkpoints) regret or tracking regret."""
        return self._regrets(slice(None), tracking)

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
            for name, regrets in self._regrets(-1, tracking).items():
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
        for name, curves in self.curves(tracking).items():
            bound = [
                self._bound(name, int(rounds), tracking) if bounds else None for rounds in self.checkpoints
            ]
            bands[name] = (*_mean_and_margin(curves), None if None in bound else np.array(bound))
        return plots.plot_bands(
            self.checkpoints, bands, "regret to the planted path" if tracking else "regret", ax
        )

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
