"""The public class of batches."""

from collections.abc import Iterable, Iterator
from typing import Any, SupportsIndex, TypeVar

from hedgerow import _checks
from hedgerow._data import Floats, Labels
from hedgerow.batch.combiners import CombinerMembers
from hedgerow.batch.engines import Indices
from hedgerow.batch.learners import LearnerMembers
from hedgerow.forecast.combiner import Combiner
from hedgerow.learner.base import Learner
from hedgerow.roster.changeable import Changeable, Request
from hedgerow.saving.migrations import Record
from hedgerow.saving.saveable import Recorder, Saveable, revive

K = TypeVar("K", LearnerMembers, CombinerMembers)


def _copies(model: Learner | Combiner, size: Any, seed: _checks.Seed) -> LearnerMembers | CombinerMembers:
    if size is None:
        raise TypeError("Batch needs the number of copies to make, or a list of members")
    size = _checks.size("size", size)
    if isinstance(model, Combiner):
        return CombinerMembers([model], size, _checks.seed(0 if seed is None else seed))
    return LearnerMembers([model], size, model.seed if seed is None else _checks.seed(seed))


def _listed(members: Any) -> LearnerMembers | CombinerMembers:
    models = list(members) if isinstance(members, Iterable) else [members]
    if not models:
        raise ValueError("members is empty")
    kind = Combiner if isinstance(models[0], Combiner) else Learner
    for number, model in enumerate(models):
        if not isinstance(model, kind):
            raise TypeError(
                f"the members must all be learners or all combiners, but member {number} is {model!r:.60}"
            )
    return (CombinerMembers if kind is Combiner else LearnerMembers)(models, len(models), None)


class Batch(Saveable, Changeable):
    """B learners, or B combiners, that play as one. Each member gives what it would give alone.

    Args:
        members: A learner or combiner to copy, or a list of them with one class and one number of
            experts N. Their rates, priors, seeds and states may differ. They are left unchanged.
        size: The number of copies.
        seed: Gives each copy a random stream of its own. By default it is the learner's seed.

    >>> import hedgerow as hr
    >>> grid = Batch([hr.Hedge(2, eta=eta) for eta in (0.1, 1, 10)])
    >>> grid.run([[0, 1]] * 10).regret.round(2)
    array([3.91, 0.96, 0.5 ])
    """

    _own = frozenset({"_members"})

    def __init__(
        self,
        members: Learner | Combiner | Iterable[Learner] | Iterable[Combiner],
        size: int | None = None,
        *,
        seed: _checks.Seed = None,
    ) -> None:
        if isinstance(members, Learner | Combiner):
            self._members = _copies(members, size, seed)
            return
        self._members = _listed(members)
        if size is not None or seed is not None:
            raise TypeError("size and seed go with one learner to copy; listed members keep their own seeds")

    def _only(self, kind: type[K], name: str) -> K:
        if not isinstance(self._members, kind):
            whose = "combiners" if kind is LearnerMembers else "learners"
            raise AttributeError(f"a batch of {whose} has no {name}")
        return self._members

    def __len__(self) -> int:
        return self._members.size

    def __getitem__(self, index: SupportsIndex) -> Any:
        """A copy of one member, as an ordinary learner or combiner."""
        return self._members.member(_checks.position("member", index, len(self)))

    def __iter__(self) -> Iterator[Any]:
        return map(self._members.member, range(len(self)))

    @property
    def n_experts(self) -> int | None:
        """None until default combiners have been sized by their first forecasts."""
        return self._members.n_experts

    @property
    def labels(self) -> Labels | None:
        """The experts' names, from the first input that had any. Later ones are matched to them."""
        return self._members.labels

    @property
    def rounds(self) -> Indices:
        """Each member's rounds so far."""
        return self._members.rounds()

    @property
    def total_loss(self) -> Floats:
        """Each learner's total loss."""
        return self._only(LearnerMembers, "total_loss").figure("total_loss")

    @property
    def regret(self) -> Floats:
        """Each learner's regret; NaN where a lone learner's is None."""
        return self._only(LearnerMembers, "regret").figure("regret")

    @property
    def weights(self) -> Any:
        """The (B, N) weights for the coming round, as a new array; None while `n_experts` is."""
        return None if self.n_experts is None else self._members.weights()

    def act(self, *, members: Any = None) -> Indices:
        """Each learner's action for the coming round, or only those of `members`."""
        return self._only(LearnerMembers, "act").act(members=members)

    def predict(self, forecasts: Any, awake: Any = None, *, members: Any = None) -> Floats:
        """Each combiner's prediction from (B, N) forecasts, or from one (N,) row. It learns nothing."""
        return self._only(CombinerMembers, "predict").predict(forecasts, awake, members=members)

    def update(self, *data: Any, **keywords: Any) -> Floats:
        """Plays one round. If it fails, no member has changed.

        `update(losses)` or `update(payoffs=)` takes (B, N) values, or one (N,) row for all, and returns
        what each learner paid or earned. Bandits take (B,) values, those of their actions.

        `update(forecasts, outcomes, awake=None)` takes (B, N) forecasts and (B,) outcomes, either of
        which all may share, and returns the combiners' predictions.

        With `members=`, only those play, and there is a row of data for each. One who is named twice
        plays twice, in order.
        """
        return self._members.update(*data, **keywords)

    def run(self, *data: Any, **keywords: Any) -> Any:
        """Plays many rounds, with the arguments of `Learner.run` or of `Combiner.run`.

        Losses, payoffs, forecasts and `awake` are (T, B, N), or one (T, N) matrix for all. Outcomes are
        (T, B), or (T,). Learners also take an iterator of rounds, as for `update`, and of (t, B, N) blocks.

        Returns a `BatchResult` for learners, and a `BatchCombination` for combiners.
        """
        return self._members.run(*data, **keywords)

    def _change_experts(self, request: Request) -> None:
        self._members.change_experts(request)

    def _record(self, inner: Recorder) -> Record:
        return {"members": inner(self._members), "state": None}

    def _restore(self, record: Record) -> None:
        self._members = revive(record["members"], record.get("backend"))

    def __repr__(self) -> str:
        return repr(self._members)
