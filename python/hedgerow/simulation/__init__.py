"""Runs learners against an environment over many replications, here or on an executor."""

from collections.abc import Hashable, Mapping
from typing import Any

from hedgerow import _checks, _data
from hedgerow._data import Labels
from hedgerow.environments import Environment
from hedgerow.learner.base import Learner
from hedgerow.report.progress import Progress
from hedgerow.simulation._local import run
from hedgerow.simulation._measures import Design
from hedgerow.simulation._plan import LossFunction, Plan
from hedgerow.simulation.study import Study
from hedgerow.simulation.template import Template


def simulate(
    learners: Mapping[Any, Learner] | Learner,
    environment: "Environment | LossFunction",
    rounds: int,
    replications: int = 1,
    seed: _checks.Seed = None,
    executor: Any = None,
    *,
    curves: bool | None = None,
    progress: bool | None = None,
    threads: int | None = None,
) -> Study:
    """Plays each learner from its first round on the same generated losses, `replications` times.

    Args:
        learners: Templates by name. They stay unchanged; only their parameters are used.
        environment: One of `hedgerow.environments`, or a function from a NumPy `Generator` and a
            number of rounds to a loss matrix or an iterable of blocks.
        rounds: The length of each replication.
        replications: How many independent replications to run.
        seed: Fixes the losses and replaces the learners' seeds.
        executor: A `concurrent.futures.Executor` or a Dask `Client`. It changes no bit of the result.
        curves: Whether to keep each replication's curve. By default a small study does, and a large one
            plays again if `Study.curves` is called.
        progress: Whether to draw a bar. By default one appears on long work in a terminal or notebook.
        threads: The most threads to use: by default all cores, or with an executor one for each task.

    If Ctrl-C or an error ends the work, the exception's `partial` is a `Study` of the replications
    that finished, or None if none did.

    >>> import hedgerow as hr
    >>> study = simulate({"hedge": hr.Hedge(2)}, hr.environments.Bernoulli([0.4, 0.6]), 1000, 20, seed=0)
    >>> study.regret["hedge"].shape
    (20,)
    """
    environment = _checked_environment(environment)
    templates, rounds = _templates(learners, environment), _checks.count("rounds", rounds, 1)
    replications, threads = _checks.size("replications", replications), _checks.threads(threads)
    sizes = len(templates), next(iter(templates.values())).learner.n_experts, rounds, replications
    design = Design.of(*sizes, _checks.seed(seed), None if curves is None else _checks.flag("curves", curves))
    plan = Plan(templates, environment, design)
    if executor is not None and not hasattr(executor, "submit"):
        raise TypeError(
            f"executor must be a concurrent.futures.Executor or a Dask Client, not {type(executor).__name__}"
        )
    measures = plan.allocate(replications)
    try:
        with Progress(progress, rounds * replications) as bar:
            if executor is None:
                run(plan, range(replications), measures, threads, bar)
            else:
                from hedgerow.simulation._executors import distribute

                distribute(plan, executor, measures, threads or 1, bar)
        return Study(plan, measures)
    except BaseException as error:
        done = int(measures.finished().sum())
        vars(error)["partial"] = Study(plan, measures) if done else None
        if done:
            error.add_note(f"{done} of {replications} replications finished; see this exception's `partial`")
        raise


def _checked_environment(environment: Any) -> "Environment | LossFunction":
    if isinstance(environment, Environment):
        for name in ("sample", "path"):
            if getattr(getattr(environment, name), "__func__", None) is not getattr(Environment, name):
                raise TypeError(
                    f"{type(environment).__name__} overrides {name}(), which simulate() never calls; "
                    "give your own losses as a function of a NumPy Generator and a number of rounds"
                )
        return environment._checked()
    if not callable(environment) or isinstance(environment, type):
        raise TypeError(
            f"environment must be one of hedgerow.environments or a function, not {environment!r:.60}"
        )
    function: LossFunction = environment
    return function


def _templates(learners: Any, environment: "Environment | LossFunction") -> dict[Hashable, Template]:
    named = {type(learners).__name__: learners} if isinstance(learners, Learner) else learners
    if not isinstance(named, Mapping) or not all(isinstance(learner, Learner) for learner in named.values()):
        raise TypeError("learners must be a learner, or a dict from names to learners")
    if not named:
        raise ValueError("learners is empty")
    first = next(iter(named))
    owner, sized = (
        ("the environment", environment)
        if isinstance(environment, Environment)
        else (f"learner {first!r}", named[first])
    )
    for name, learner in named.items():
        if learner.n_experts != sized.n_experts:
            raise ValueError(
                f"learner {name!r} has {learner.n_experts} experts, but {owner} has {sized.n_experts}"
            )
    labels = environment.labels if isinstance(environment, Environment) else None
    return {name: Template(_in_order_of(labels, learner, name)) for name, learner in named.items()}


def _in_order_of(labels: Labels | None, learner: Learner, name: Hashable) -> Learner:
    """The learner with its experts in the environment's order, since generated losses carry no labels."""
    if labels is None or learner.labels is None:
        return learner
    twin, prior = learner._with(None), learner._parameters.get("prior")
    if prior is None:
        # Its labels came from earlier rounds, which a template does not keep.
        twin._labels = labels
        return twin
    columns = {label: column for column, label in enumerate(labels)}
    places, _ = _data.as_row(columns, f"the environment of learner {name!r}", learner.labels)
    prior = {learner.labels[expert]: prior[expert] for expert in places.argsort()}
    keywords = {**learner._parameters, "prior": prior, "backend": learner.backend}
    Learner.kinds[learner._kind].__init__(twin, learner.n_experts, **keywords)  # type: ignore[call-arg]
    return twin
