"""What `simulate` returns."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import replace
from functools import cached_property
from itertools import repeat
from typing import TYPE_CHECKING, Any

import numpy as np

from hedgerow import _checks, _core
from hedgerow._data import Floats
from hedgerow.report import study_plots
from hedgerow.report.progress import Progress
from hedgerow.report.summary import Summary
from hedgerow.simulation._local import run
from hedgerow.simulation._measures import Design, Measures
from hedgerow.simulation._own_rule import OwnRule
from hedgerow.simulation._plan import Plan
from hedgerow.theory.guarantees import Evidence

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

# A note on missing bounds names this many learners for each reason.
_MOST_NAMED = 3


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
        has_sums = not (plan.design.keeps_curves or plan.design.ends_only)
        self._sums = measures.curves.sum(axis=0) if has_sums else None
        self._can_sum = plan.design.ends_only and self.replications == len(measures.finals)
        self._finals, self._payoffs = measures.finals[rows, :, :3], plan.payoffs
        spread = math.inf if plan.built_in is None else plan.built_in._spread
        spreads = measures.finals[rows, :, 3].max(axis=0).tolist() if spread == math.inf else repeat(spread)
        self._spreads = dict(zip(self._templates, spreads, strict=False))

    @cached_property
    def total_loss(self) -> dict[Hashable, Floats]:
        """For each learner's name, an array with one value for each replication."""
        return self._by_name(self._finals[..., 0])

    @cached_property
    def total_payoff(self) -> dict[Hashable, Floats]:
        """As `total_loss`, negated."""
        return self._by_name(0.0 - self._finals[..., 0])

    @cached_property
    def regret(self) -> dict[Hashable, Floats]:
        """As `total_loss`, against each replication's best expert.

        Where that expert's total and the learner's are both infinite, there is none, and the array is masked.
        """
        return self._by_name(self._finals[..., 1])

    @cached_property
    def tracking_regret(self) -> dict[Hashable, Floats] | None:
        """As `regret`, against the environment's planted path; None if it has none."""
        return None if self._switches is None else self._by_name(self._finals[..., 2])

    def __getstate__(self) -> dict[str, Any]:
        # A user's function may not pickle, and their array may be huge.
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

    def _replayed(self, design: Design) -> Measures:
        assert self._plan is not None
        plan, count = replace(self._plan, design=design), int(self.replication_numbers[-1]) + 1
        with Progress(None, self.rounds * count) as bar:
            run(plan, range(count), measures := plan.allocate(count), None, bar)
        return measures

    def _replayed_curves(self) -> Floats:
        if self._plan is not None:
            measures = self._replayed(self._plan.design.with_curves())
            rows = slice(None) if len(measures.finals) == self.replications else self.replication_numbers
            # Another machine may round otherwise. A total alone could be drowned by what all experts share.
            then = self._finals[..., 1]
            rounding = 1e-9 * np.abs(then[np.isfinite(then)]).max(initial=0)
            if np.allclose(measures.finals[rows, :, 1], then, 0, rounding, equal_nan=True):
                return measures.curves[rows]
        raise ValueError("this study kept no curves, and its environment cannot repeat it; pass curves=True")

    def _bands(self, tracking: bool) -> list[tuple[Floats, Floats]]:
        """Each learner's mean regret at the checkpoints, and its margin."""
        if self._sums is None and self._can_sum and self._plan is not None:
            sizes = len(self._templates), self._plan.n_experts, self.rounds, self.replications
            self._sums = self._replayed(Design.of(*sizes, self.seed, curves=False)).curves.sum(axis=0)
        if self._sums is None:
            return [_mean_and_margin(curves) for curves in self.curves(tracking).values()]
        means, mean_squares = (
            np.moveaxis(self._sums[:, :, self._comparator(tracking)], -1, 0) / self.replications
        )
        with np.errstate(invalid="ignore", over="ignore"):
            margins = _margin(np.maximum(mean_squares - means**2, 0), self.replications)
        return list(zip(means, margins, strict=True))

    def learner(self, name: Hashable, replication: int = 0) -> Any:
        """A new learner with the parameters and the seed that `name` had in that replication.

        For a rule of your own, it is the copy that started it.
        """
        return self._templates[name].start(
            _core.learner_seed(self.seed, _checks.count("replication", replication))
        )

    def _evidence(self, name: Hashable, rounds: int, tracking: bool) -> Evidence:
        environment = self._environment
        return Evidence(
            rounds,
            switches=min(self._switches or 0, rounds - 1) if tracking else 0,
            spread=self._spreads[name],
            reactive=environment is not None and environment._reactive,
        )

    def _bound(self, name: Hashable, rounds: int, tracking: bool) -> float | None:
        if isinstance(template := self._templates[name], OwnRule):
            return None
        bound = template.learner._bound(self._evidence(name, rounds, tracking))
        return bound if bound is not None and math.isfinite(bound) else None

    def _why_no_bound(self, name: Hashable, tracking: bool) -> str:
        if isinstance(template := self._templates[name], OwnRule):
            return "no theorem is known for a rule of your own"
        evidence = self._evidence(name, self.rounds, tracking)
        if caveat := template.learner._caveat(evidence):
            return caveat
        if tracking:
            return "no theorem covers this rule against a best expert who changes"
        if evidence.reactive:
            return "no theorem covers this rule on losses that react to it"
        if evidence.spread == math.inf:
            return "some losses are infinite"
        return "no theorem covers this rule on these losses"

    def _note(self, rows: dict[Hashable, dict[str, Any]]) -> str:
        """Why each missing bound is missing, with a line for each reason."""
        missing: dict[tuple[str, str], list[str]] = {}
        for name, row in rows.items():
            # Whoever has no bound has no tracking bound either.
            if column := next((key for key in ("bound", "tracking bound") if row.get(key, 0) is None), None):
                missing.setdefault((column, self._why_no_bound(name, column != "bound")), []).append(
                    str(name)
                )
        lines = []
        for (column, reason), names in missing.items():
            more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
            lines.append(f"No {column} for {', '.join(names[:_MOST_NAMED])}{more}: {reason}.")
        return "\n".join(lines)

    def _totals(self) -> tuple[str, dict[Hashable, Floats]]:
        """In the terms that the environment gave."""
        return ("total payoff", self.total_payoff) if self._payoffs else ("total loss", self.total_loss)

    def _regrets(self, tracking: bool) -> dict[Hashable, Floats]:
        return (self._comparator(tracking) and self.tracking_regret) or self.regret

    def summary(self) -> Summary:
        """Each learner's mean figures, with the margin of a 95% interval and the bound that theory gives."""
        heading, totals = self._totals()
        rows: dict[Hashable, dict[str, Any]] = {
            name: {heading: float(total.mean())} for name, total in totals.items()
        }
        for tracking in [False, True] if self._switches else [False]:
            prefix = "tracking " if tracking else ""
            for name, regrets in self._regrets(tracking).items():
                mean, margin = map(_figure, _mean_and_margin(regrets))
                bound = self._bound(name, self.rounds, tracking)
                figures = {"regret": mean, "margin": margin, "bound": bound}
                rows[name] |= {prefix + column: value for column, value in figures.items()}
        count = f"{self.replications} replication{'s' * (self.replications != 1)}"
        return Summary(rows, f"Means over {count} of {self.rounds} rounds", self._note(rows))

    def to_frame(self) -> "pd.DataFrame":
        """A pandas frame with a row for each learner and replication. A masked regret is NaN in it."""
        import pandas as pd

        heading, totals = self._totals()
        figures = {
            heading.replace(" ", "_"): totals,
            "regret": self.regret,
            "tracking_regret": self.tracking_regret,
        }
        return pd.DataFrame(
            {
                "learner": pd.Index([*self._templates], tupleize_cols=False).repeat(self.replications),
                "replication": np.tile(self.replication_numbers, len(self._templates)),
            }
            | {
                column: np.concatenate([np.ma.filled(values, np.nan) for values in by_name.values()])
                for column, by_name in figures.items()
                if by_name is not None
            }
        )

    def _bounds(self, name: Hashable, rounds: Iterable[int], tracking: bool) -> Floats | None:
        bounds = [self._bound(name, int(played), tracking) for played in rounds]
        return None if None in bounds else np.array(bounds)

    def _axis(self, tracking: bool | None) -> tuple[bool, str]:
        """Whether a plot is of the tracking regret, and what it calls its regret."""
        tracking = bool(self._switches) if tracking is None else tracking
        return tracking, "regret to the planted path" if tracking else "regret"

    def plot(self, ax: "Axes | None" = None, *, tracking: bool | None = None, bounds: bool = True) -> "Axes":
        """Draws each learner's mean regret with its 95% band, and its bound as a dashed line.

        Among more than ten learners, those named by numbers go along a colour scale, without their bounds.
        `tracking` measures regret against the planted path, which is the default if that path switches.
        """
        tracking, label = self._axis(tracking)
        bands = {
            name: study_plots.Band(*band, self._bounds(name, self.checkpoints, tracking) if bounds else None)
            for name, band in zip(self._templates, self._bands(tracking), strict=True)
        }
        return study_plots.plot_bands(self.checkpoints, bands, label, ax)

    def plot_sweep(
        self, ax: "Axes | None" = None, *, tracking: bool | None = None, bounds: bool = True
    ) -> "Axes":
        """Draws the mean final regret against the learners' names, where those are numbers.

        Any other learner is a level line. The options are those of `plot`.
        """
        tracking, label = self._axis(tracking)
        bands = {
            name: study_plots.Band(
                *_mean_and_margin(regrets[:, None]),
                self._bounds(name, [self.rounds], tracking) if bounds else None,
            )
            for name, regrets in self._regrets(tracking).items()
        }
        return study_plots.plot_sweep(bands, f"{label} after {self.rounds} rounds", ax)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
