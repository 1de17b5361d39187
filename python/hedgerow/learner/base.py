"""What every learner can do. A rule's own file adds its parameters, its recurrence and its guarantee."""

import math
from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar, Self

import numpy as np

from hedgerow import _checks, _core, _data
from hedgerow._data import Floats, Labels, Matrix, sparse
from hedgerow._data.libraries import is_sparse
from hedgerow._data.series import as_floats
from hedgerow._engine import Engine, Spec
from hedgerow._reference.engine import ReferenceEngine
from hedgerow._reference.recurrence import Recurrence
from hedgerow.learner.player import History, ItemReader, Player
from hedgerow.report.result import Result
from hedgerow.roster.books import carried_books
from hedgerow.roster.change import Change
from hedgerow.roster.changeable import Changeable, Request
from hedgerow.roster.state import State, flattened, in_rows
from hedgerow.saving.migrations import Record, learner_state
from hedgerow.saving.saveable import Recorder, Saveable
from hedgerow.theory.guarantees import Evidence


class Learner(Saveable, Changeable, Player[Result]):
    """A learner from expert advice.

    Every learner takes `seed` (an integer, a NumPy `Generator` or `SeedSequence`, or None for a
    random one) and `backend` ("rust", or "numpy" for the plain reference).
    """

    #: Whether a `Combiner` can use this rule's weights.
    _combines: ClassVar[bool] = True
    _own = frozenset(
        {"_spec", "_parameters", "_seed", "_backend", "_labels", "_engine", "_share", "_experts_changed"}
    )
    _engine: Engine
    #: A constant `alpha`. The spec leaves out one that has no effect.
    _share: float | None = None
    #: Whether experts have come or gone since the first round, which no bound allows for.
    _experts_changed = False

    def _start(
        self,
        spec: Spec,
        parameters: dict[str, Any],
        seed: _checks.Seed,
        backend: str,
        labels: Labels | None = None,
    ) -> None:
        """Ends a constructor. `parameters` are its checked keywords, from which it can be called again."""
        self._spec = spec
        self._parameters = parameters
        self._seed = _checks.seed(seed)
        self._backend = _checks.backend(backend)
        self._labels = labels
        self._engine = self._new_engine(self._seed)

    def _new_engine(self, seed: int) -> Engine:
        if self._backend == "rust":
            return _core.Engine(self._spec, seed)
        return ReferenceEngine(self._spec, seed, self._recurrence(seed))

    @abstractmethod
    def _recurrence(self, seed: int) -> Recurrence:
        """The rule in plain NumPy."""

    @abstractmethod
    def _carried_rule(self, change: Change, state: State, after: Spec) -> State:
        """The rule's own state after a change of experts, with a row for each member, as `state` has."""

    def _bound(self, evidence: Evidence) -> float | None:
        """The regret that a theorem allows, or None if none applies."""
        return None

    def _spread(self, evidence: Evidence) -> float:
        """The spread of a round that a bound allows for: `scale`, unless a round may have been wider."""
        scale: float = self._parameters["scale"]
        return min(self._spec.limits.spread, max(scale, evidence.spread))

    def _caveat(self, evidence: Evidence) -> str | None:
        """Why the rule's theorem does not apply, where a user might think that it does."""
        return None

    def _note_reading(self) -> None:
        """Only a rule whose randomness must stay secret cares."""

    def _could_be_watched(self) -> bool:
        """Whether losses may have reacted to randomness that the rule's theorem needs to be secret."""
        return False

    def _with(self, engine: Engine | None) -> Self:
        """This learner's parameters on another engine."""
        twin = self._twin()
        vars(twin)["_engine"] = engine
        return twin

    def _afresh(self, seed: int) -> Self:
        """This learner's parameters at their first round, with another seed."""
        twin = self._with(self._new_engine(seed))
        twin._seed, twin._experts_changed = seed, False
        return twin

    def _successor(self, change: Change) -> Self:
        """The learner that these parameters give for the experts after a change, at its first round."""
        twin, keywords = self._twin(), {**self._parameters, "seed": self._seed, "backend": self._backend}
        if keywords.get("prior") is not None:
            keywords["prior"] = change.prior(keywords["prior"])
        Saveable.kinds[self._kind].__init__(twin, change.n_experts, **keywords)  # type: ignore[call-arg]
        twin._labels = change.labels
        return twin

    def _carried(self, change: Change, exported: State) -> tuple[Self, State]:
        """The successor, and the state for it of any number of learners with these parameters."""
        successor, state = self._successor(change), in_rows(exported)
        successor._experts_changed = bool(state["rounds"].any())
        with np.errstate(all="ignore"):
            carried = carried_books(change, state) | self._carried_rule(change, state, successor._spec)
        return successor, flattened(carried)

    def _changed(self, change: Change) -> Self:
        successor, state = self._carried(change, self._engine.export())
        successor._engine.restore(state)
        return successor

    def _change_experts(self, request: Request) -> None:
        with self._engine:
            vars(self).update(vars(self._changed(request(self.n_experts, self._labels))))

    @property
    def n_experts(self) -> int:
        """The number of experts."""
        return self._spec.n_experts

    @property
    def seed(self) -> int:
        """The seed in use. A new learner that is given it draws the same random numbers."""
        return self._seed

    @property
    def backend(self) -> str:
        """Which plays the rounds: "rust" or "numpy"."""
        return self._backend

    @property
    def labels(self) -> Labels | None:
        """The experts' names, from the first input that had any. Later ones are matched to them."""
        return self._labels

    @property
    def rounds(self) -> int:
        """The rounds played so far."""
        return self._engine.rounds()

    @property
    def total_loss(self) -> float:
        """The sum of `weights @ losses` over all rounds so far; for a bandit, the loss incurred."""
        return self._engine.total_loss()

    @property
    def total_payoff(self) -> float:
        """The negated `total_loss`; for a bandit that gets rewards, their sum."""
        return 0.0 - self.total_loss

    @property
    def regret(self) -> float | None:
        """`total_loss` minus the best expert's.

        None if there is no best expert: all have an infinite loss, or a bandit has used `update`.
        """
        regret = self._engine.regret()
        return None if math.isnan(regret) else regret

    @property
    def eta(self) -> float | None:
        """The learning rate for the coming round, if the rule has one."""
        parameters: dict[str, float] = self._spec.parameters
        if "complexity" not in parameters:
            return parameters.get("eta")
        gap_sum = self._engine.gap_sum()
        return parameters["complexity"] / gap_sum if gap_sum else math.inf

    @property
    def alpha(self) -> float | None:
        """The share of weight that is spread after the coming round, if the rule shares."""
        return self._share

    @property
    def epsilon(self) -> float | None:
        """The rate of the noise, for the leader rules."""
        return self._spec.parameters.get("epsilon")

    @property
    def weights(self) -> Floats:
        """The distribution over the experts for the coming round, as a new array."""
        self._note_reading()
        weights = np.empty(self.n_experts)
        self._engine.weights(weights)
        return weights

    def act(self) -> int:
        """The expert to follow in the coming round. It stays the same until `update`."""
        return self._engine.act()

    def update(self, losses: Any = None, payoffs: Any = None, experts: Any = None) -> float:
        """Plays one round, and returns `weights @ losses`, or `weights @ payoffs`.

        With `experts`, a vector of their numbers, the values are theirs and every other expert's is 0.
        """
        if experts is None:
            if payoffs is None and (paid := self._engine.update(losses, False)) is not None:
                return paid
            if losses is None and (paid := self._engine.update(payoffs, True)) is not None:
                return 0.0 - paid
        data, name = _data.losses_or_payoffs(losses, payoffs)
        if experts is not None or is_sparse(data):
            paid = self._update_sparse(data, experts, name)
            return paid if name == "losses" else 0.0 - paid
        row, labels = _data.as_row(data, name, self._labels)
        paid = self._engine.update(row, name == "payoffs")
        assert paid is not None
        self._labels = labels or self._labels
        return paid if name == "losses" else 0.0 - paid

    def _update_sparse(self, values: Any, experts: Any, name: str) -> float:
        update, payoffs, width = self._engine.update_sparse, name == "payoffs", self._spec.n_experts
        if experts is None:
            values, experts, width = sparse.row_entries(values, name)
        if width == self._spec.n_experts and (paid := update(values, experts, payoffs)) is not None:
            return paid
        # Either they are in some other form, or they are bad, or the round needs the dense way.
        values, experts = as_floats(values, name), sparse.as_experts(experts, width)
        if width != self._spec.n_experts or (paid := update(values, experts, payoffs)) is None:
            paid = self._engine.update(sparse.dense_row(values, experts, width, name), payoffs)
        assert paid is not None
        return paid

    def run(
        self,
        losses: Any = None,
        *,
        payoffs: Any = None,
        record: str | Iterable[str] = (),
        progress: bool | None = None,
        threads: int | None = None,
    ) -> Result:
        """Plays many rounds, carrying on from the present state.

        Args:
            losses: A (rounds, experts) array, list, memory map, data frame or sparse matrix, or an
                iterator of rows or blocks. Bad input undoes the whole call, or for an iterator its bad item.
            payoffs: The same, negated, in place of `losses`. A bandit's lie between 0 and `scale`.
            record: What to keep for each round in `Result.history`: any of "loss", "payoff",
                "regret", "actions" and "weights".
            progress: Whether to draw a bar. By default one appears on long work in a terminal or notebook.
            threads: The most threads to use. Their number changes no bit of the result.
        """
        # On a small array, reading the options and the data in general would take longer than the rounds.
        if progress is threads is None and type(record) is tuple and not record:
            data, name = _data.losses_or_payoffs(losses, payoffs)
            if (played := self._engine.run_briefly(data, name == "payoffs")) is not None:
                return Result(self._with(played), {}, self, losses is None)
        return self._run(losses, payoffs, record, progress, threads)

    @property
    def _shape(self) -> tuple[int, ...]:
        return (self._spec.n_experts,)

    def _is_stream(self, data: Any) -> bool:
        return _data.is_stream(data)

    def _read(self, data: Any, name: str) -> Matrix:
        return _data.as_matrix(data, name, self._labels)

    def _item_reader(self, name: str) -> ItemReader:
        return _data.StreamReader(name).read

    def _play_if_plain(self, item: Any, payoffs: bool) -> float | None:
        if (paid := self._engine.update(item, payoffs)) is not None:
            return paid
        if not is_sparse(item) or item.shape not in [self._shape, (1, *self._shape)]:
            return None
        values, experts, _ = sparse.row_entries(item, "payoffs" if payoffs else "losses")
        return self._engine.update_sparse(values, experts, payoffs)

    def _play_lazily(self, rows: sparse.SparseRows, first: int, payoffs: bool, flat: History) -> int:
        stop = rows.sparse_until(first)
        return self._engine.play_sparse(rows.entries(first, stop), payoffs, flat, first)

    def _result(self, history: History, payoffs: bool, index: Any) -> Result:
        return Result(self._with(self._engine.copy()), history, self, payoffs, index)

    def _record(self, inner: Recorder) -> Record:
        return {
            "n_experts": self.n_experts,
            "parameters": self._parameters,
            "seed": self._seed,
            "backend": self._backend,
            "labels": _data.encode_labels(self._labels),
            "state": self._engine.export(),
            **({"experts_changed": True} if self._experts_changed else {}),
        }

    def _restore(self, record: Record) -> None:
        # Checked first, so that a false size allocates nothing.
        if len(record["state"]["totals"]) != record["n_experts"]:
            raise ValueError(f"the saved state is damaged: it does not hold {record['n_experts']} experts")
        keywords = {**record["parameters"], "seed": record["seed"], "backend": record["backend"]}
        Saveable.kinds[self._kind].__init__(self, record["n_experts"], **keywords)  # type: ignore[call-arg]
        self._labels = _data.decode_labels(record["labels"])
        self._experts_changed = record.get("experts_changed", False)
        self._engine.restore(learner_state(record, self._spec))

    def __repr__(self) -> str:
        shown = {
            name: "..." if isinstance(value, np.ndarray) else repr(value)
            for name, value in self._parameters.items()
        }
        if shown.get("scale") == "1.0":
            del shown["scale"]
        if self._backend != "rust":
            shown["backend"] = repr(self._backend)
        keywords = "".join(
            f", {name}={value}" for name, value in shown.items() if value not in ("None", "False")
        )
        return f"{type(self).__name__}({self.n_experts}{keywords})"
