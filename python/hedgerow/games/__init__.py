"""Plays two learners against each other in a matrix game, here or on an executor."""

from collections.abc import Iterable
from typing import Any

from hedgerow import _checks
from hedgerow.games._local import run
from hedgerow.games._payoffs import read_payoffs
from hedgerow.games._plan import Plan
from hedgerow.games._seat import PLAYERS, Seat
from hedgerow.games.match import Match
from hedgerow.learner.base import Learner
from hedgerow.report.partial import keeping_partial
from hedgerow.report.progress import Progress


def play(
    row_learner: Learner,
    column_learner: Learner,
    payoffs: Any,
    other_payoffs: Any = None,
    rounds: int = 10_000,
    replications: int = 1,
    sampled: bool = False,
    alternate: bool = False,
    seed: _checks.Seed = None,
    executor: Any = None,
    *,
    average: str = "plain",
    record: str | Iterable[str] = (),
    progress: bool | None = None,
    threads: int | None = None,
) -> Match:
    """Plays a repeated matrix game between two learners, `replications` times.

    Args:
        row_learner: A template with an expert for each row. It stays unchanged; only its parameters are used.
        column_learner: Likewise, for the columns. It may be the same learner.
        payoffs: What the row player gets for each pair of actions. A frame's index and columns name them.
        other_payoffs: What the column player gets, laid out in the same way. By default `-payoffs`.
        rounds: The length of each replication.
        replications: How many independent replications to play.
        sampled: Whether each player draws an action and learns its payoffs against the other's action,
            and not against the other's weights. Bandits need this.
        alternate: Whether the row player learns first, so that the column player faces its new weights.
        seed: Replaces the learners' seeds. Each player has a stream of its own in each replication.
        executor: A `concurrent.futures.Executor` or a Dask `Client`. It changes no bit of the result.
        average: With "linear", round t counts t times in the mean strategies, which often shrinks their gap.
        record: "joint" keeps how often each pair of actions was played.
        progress: Whether to draw a bar. By default one appears on long work in a terminal or notebook.
        threads: The most threads to use: by default all cores, or with an executor one for each task.

    If Ctrl-C or an error ends the work, the exception's `partial` is a `Match` of the replications
    that finished, or None if none did.

    >>> import hedgerow as hr
    >>> match = play(hr.RegretMatching(2), hr.RegretMatching(2), [[2, -1], [-1, 1]], alternate=True)
    >>> match.strategies[0].round(2)
    array([[0.4, 0.6]])
    """
    for player, learner in zip(PLAYERS, (row_learner, column_learner), strict=True):
        if not isinstance(learner, Learner):
            raise TypeError(f"{player}_learner must be a learner such as Hedge(n), not {learner!r:.60}")
    _checks.executor(executor)
    rounds, replications = _checks.count("rounds", rounds, 1), _checks.size("replications", replications)
    sampled, alternate = _checks.flag("sampled", sampled), _checks.flag("alternate", alternate)
    joint, threads = bool(_checks.choices("record", record, ["joint"])), _checks.threads(threads)
    linear = _checks.choice("average", average, ("plain", "linear")) == "linear"
    first, second, labels = read_payoffs(row_learner, column_learner, payoffs, other_payoffs)
    seats = (
        Seat.checked(0, row_learner, first, 1.0, sampled),
        Seat.checked(1, column_learner, *((first, -1.0) if second is None else (second, 1.0)), sampled),
    )
    plan = Plan.of(
        seats,
        rounds,
        replications,
        _checks.seed(seed),
        sampled=sampled,
        alternate=alternate,
        linear=linear,
        joint=joint,
    )
    measures = plan.allocate(range(replications))

    def finished() -> int:
        return int(measures.finished().sum())

    with keeping_partial(
        lambda _: Match(plan, measures, labels),
        finished,
        replications,
        "replications",
    ):
        with Progress(progress, rounds * replications) as bar:
            if executor is None:
                run(plan, range(replications), measures, threads, bar)
            else:
                from hedgerow.simulation._executors import distribute

                distribute(run, plan, executor, measures, threads or 1, bar)
        return Match(plan, measures, labels)
