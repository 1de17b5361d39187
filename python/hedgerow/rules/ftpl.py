"""Follow the Perturbed Leader, and the leader without noise."""

import math
from typing import Self

import numpy as np

from hedgerow import _checks, _core
from hedgerow._data import Floats
from hedgerow._engine import NOISES, Limits, Spec
from hedgerow._reference.books import Books
from hedgerow._reference.random import Purpose, uniforms_at
from hedgerow._reference.recurrence import Recurrence, log
from hedgerow.learner.base import Learner
from hedgerow.roster.books import level_with_the_best
from hedgerow.roster.change import Change
from hedgerow.roster.state import State
from hedgerow.saving.migrations import Record
from hedgerow.saving.saveable import Recorder
from hedgerow.theory import guarantees
from hedgerow.theory.guarantees import Evidence

# A head start is at most 37 times scale / epsilon, and differences of them must stay finite.
_LARGEST_NOISE = 1e300


class LeaderRule(Learner):
    """A rule that puts all its weight on one expert."""

    _combines = False
    _own = Learner._own | {"_tickets_issued"}
    #: Once the experts have changed, each holds a ticket: a position in the noise that nobody else gets.
    _tickets_issued: int | None = None

    def _recurrence(self, seed: int) -> Recurrence:
        return LeaderRecurrence(self._spec, seed)

    def _carried_rule(self, change: Change, state: State, after: Spec) -> State:
        return level_with_the_best(change, state)

    def _successor(self, change: Change) -> Self:
        successor = super()._successor(change)
        if self._spec.rule == "fresh_ftpl":
            return successor
        held, issued = self._spec.per_expert, self._tickets_issued or self.n_experts
        tickets = change.applied(np.arange(issued, dtype=float) if held is None else held, issued)
        # Another rate would move every head start. One that was tuned for a lone expert gave none.
        epsilon = (self if self.n_experts > 1 else successor)._spec.parameters["epsilon"]
        successor._deal(tickets, issued + (change.leaver is None), epsilon)
        return successor

    def _deal(self, tickets: Floats, issued: int, epsilon: float) -> None:
        """Starts again at the first round, with the noise of these tickets."""
        law = {**self._spec.parameters, "epsilon": epsilon, "tickets": True}
        self._spec = self._spec._replace(parameters=law, per_expert=np.array(tickets, float))
        self._tickets_issued, self._engine = issued, self._new_engine(self._seed)

    def _record(self, inner: Recorder) -> Record:
        record = super()._record(inner)
        if (issued := self._tickets_issued) is not None:
            record["noise"] = {"tickets": self._spec.per_expert, "issued": issued, "epsilon": self.epsilon}
        return record

    def _restore(self, record: Record) -> None:
        super()._restore(record)
        if "noise" in record:
            self._deal(**record["noise"])
            self._engine.restore(record["state"])


class FTPL(LeaderRule):
    """Follows the expert whose total payoff plus a random head start is highest.

    A random priority settles ties. Noise that is drawn once is only safe on losses that do not react
    to the learner's actions; against an opponent who watches them, pass `redraw=True`.

    Args:
        n_experts: The number of experts.
        epsilon: The rate of the noise, in (0, 1]. Head starts are about scale / epsilon.
        horizon: The number of rounds to tune `epsilon` for, as sqrt(ln N / T). One of the two is needed.
        scale: The unit of the noise, and with `horizon` the widest spread of losses within a round.
        noise: "geometric", "exponential", or "gumbel", whose actions have exactly Hedge's law.
        redraw: Whether to draw new noise for every round.

    >>> learner = FTPL(3, horizon=100, seed=0)
    >>> learner.run(payoffs=[[0, 0, 1]] * 100).final_weights
    array([0., 0., 1.])

    Hannan (1957); Kalai and Vempala (2005).
    """

    _own = LeaderRule._own | {"_first_read"}
    #: The round whose choice was the first to be read. Later losses may have reacted to the noise.
    _first_read: int | None = None

    def __init__(
        self,
        n_experts: int,
        *,
        epsilon: float | None = None,
        horizon: int | None = None,
        scale: float = 1.0,
        noise: str = "geometric",
        redraw: bool = False,
        seed: _checks.Seed = None,
        backend: str = "rust",
    ) -> None:
        n_experts = _checks.size("n_experts", n_experts)
        epsilon = None if epsilon is None else _checks.fraction("epsilon", epsilon, zero=False)
        horizon = None if horizon is None else _checks.count("horizon", horizon, 1)
        scale, noise = _checks.positive("scale", scale), _checks.choice("noise", noise, NOISES)
        redraw = _checks.flag("redraw", redraw)
        parameters = {
            "epsilon": epsilon,
            "horizon": horizon,
            "scale": scale,
            "noise": noise,
            "redraw": redraw,
        }
        limits = Limits(spread=scale) if epsilon is None else Limits()
        if epsilon is None:
            if horizon is None:
                raise ValueError("FTPL needs epsilon=, or horizon= to tune it for")
            epsilon = guarantees.tuned_epsilon(n_experts, horizon)
        if max(scale, 1) / epsilon > _LARGEST_NOISE:
            raise ValueError(f"epsilon={epsilon} is too small for scale={scale}: the noise would overflow")
        law = {"epsilon": epsilon, "scale": scale, "noise": noise}
        spec = Spec("fresh_ftpl" if redraw else "ftpl", n_experts, law, limits=limits)
        self._start(spec, parameters, seed, backend)

    def _afresh(self, seed: int) -> Self:
        twin = super()._afresh(seed)
        twin._first_read = None
        return twin

    def _note_reading(self) -> None:
        if self._first_read is None and not self._parameters["redraw"]:
            self._first_read = self.rounds

    def _could_be_watched(self) -> bool:
        return self._first_read is not None and self._first_read < self.rounds

    def act(self) -> int:
        """The expert to follow in the coming round. It stays the same until `update`."""
        if self._first_read is None:
            self._note_reading()
        return self._engine.act()

    @property
    def perturbation(self) -> Floats:
        """Each expert's head start for the coming round, in payoff units."""
        self._note_reading()
        draw = self.rounds if self._parameters["redraw"] else 0
        if self.backend == "numpy":
            return LeaderRecurrence(self._spec, self.seed).noise(draw)[0]
        head_starts = np.empty(self.n_experts)
        _core.perturbation(self._spec, self.seed, draw, head_starts)
        return head_starts

    def _record(self, inner: Recorder) -> Record:
        return {**super()._record(inner), "first_read": self._first_read}

    def _restore(self, record: Record) -> None:
        super()._restore(record)
        self._first_read = record["first_read"]

    def _caveat(self, evidence: Evidence) -> str | None:
        if evidence.reactive and not self._parameters["redraw"]:
            return (
                "the choice was read before later losses came, and noise that is drawn once has no "
                "guarantee if they can react to it; pass redraw=True"
            )
        return None

    def _bound(self, evidence: Evidence) -> float | None:
        law, rounds, spread = self._spec.parameters, evidence.rounds, self._spread(evidence)
        epsilon, scale = law["epsilon"], law["scale"]
        if evidence.switches or self._caveat(evidence):
            return None
        if law["noise"] == "gumbel":
            return guarantees.exponential_bound(math.log(self.n_experts), rounds, epsilon / scale, spread)
        if spread > scale:
            return None
        return guarantees.perturbed_leader_bound(self.n_experts, scale * rounds, epsilon, scale)


class FollowTheLeader(LeaderRule):
    """Follows the expert whose total loss is lowest. A random priority settles ties.

    It is hard to beat when losses are independent from round to round, and has no guarantee otherwise.

    >>> FollowTheLeader(2, seed=0).run([[0, 1], [0, 1]]).final_weights
    array([1., 0.])
    """

    def __init__(self, n_experts: int, *, seed: _checks.Seed = None, backend: str = "rust") -> None:
        self._start(leader_spec(_checks.size("n_experts", n_experts)), {}, seed, backend)


def leader_spec(n_experts: int, head_starts: Floats | None = None, foresight: bool = False) -> Spec:
    """Geometric noise at the rate 1 is always 0."""
    parameters = {"epsilon": 1.0, "scale": 1.0, "noise": "geometric", "foresight": foresight}
    return Spec("ftpl", n_experts, parameters, head_starts)


class LeaderRecurrence(Recurrence):
    def __init__(self, spec: Spec, seed: int) -> None:
        super().__init__(spec)
        self.seed, self.redraw = seed, spec.rule == "fresh_ftpl"
        tickets = spec.per_expert if "tickets" in self.parameters else np.arange(self.n)
        self.tickets = np.asarray(tickets, np.uint64)
        self.first_noise = self.noise(0)

    def noise(self, draw: int) -> tuple[Floats, Floats]:
        """The head starts, and the priorities."""
        epsilon, scale = self.parameters["epsilon"], self.parameters["scale"]
        positions = self.tickets + np.uint64(draw * self.n % 2**64)
        exponentials = -np.log(uniforms_at(self.seed, Purpose.NOISE, positions))
        if self.parameters["noise"] == "geometric":
            units = np.floor(exponentials / -math.log1p(-epsilon)) if epsilon < 1 else np.zeros(self.n)
        else:
            units = (
                exponentials if self.parameters["noise"] == "exponential" else -np.log(exponentials)
            ) / epsilon
        # The low bits of a priority are the expert's number, so no two are equal.
        numbers = 2 ** (self.n - 1).bit_length()
        ranks = np.floor(uniforms_at(self.seed, Purpose.PRIORITY, positions) * (2**52 / numbers))
        return scale * units, ranks * numbers + np.arange(self.n)

    def leader(self, books: Books) -> int:
        head_starts, priorities = self.noise(books.rounds) if self.redraw else self.first_noise
        gaps = books.gaps(among=np.ones(self.n, bool))
        # Compare differences from a close guess, so that neither losses nor noise drown the other.
        guess = np.argmin(gaps - head_starts)
        scores = (gaps - gaps[guess]) - (head_starts - head_starts[guess])
        return int(np.argmax(np.where(scores == scores.min(), priorities, -1)))

    def log_weights(self, books: Books) -> Floats:
        return log((np.arange(self.n) == self.leader(books)).astype(float))

    def learn(self, losses: Floats, books: Books) -> None:
        """The totals in the books are all that it needs."""

    def play(self, losses: Floats, books: Books) -> float:
        return float(losses[self.leader(books)])
