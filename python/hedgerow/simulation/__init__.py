"""Runs learners against an environment over many replications, here or on an executor."""

from collections.abc import Hashable, Mapping
from typing import Any

from hedgerow import _checks, _data
from hedgerow._data import Labels
from hedgerow.environments import Environment
from hedgerow.learner.base import Learner
from hedgerow.report.partial import keeping_partial
from hedgerow.report.progress import Progress
from hedgerow.saving.saveable import Saveable
from hedgerow.simulation._given import Given, is_array
from hedgerow.simulation._local import run
from hedgerow.simulation._measures import Design
from hedgerow.simulation._own_rule import OwnRule, is_own_rule
from hedgerow.simulation._plan import LossFunction, Plan
from hedgerow.simulation.study import Study
from hedgerow.simulation.template import Template


def simulate(
    learners: Mapping[Any, Learner | Any] | Learner | Any,
    environment: "Environment | LossFunction | Any",
    rounds: int | None = None,
    replications: int | None = None,
    seed: _checks.Seed = None,
    executor: Any = None,
    *,
    payoffs: bool = False,
    curves: bool | None = None,
    progress: bool | None = None,
    threads: int | None = None,
) -> Study:
    """Plays each learner from its first round on the same losses, `replications` times.

    Args:
        learners: Templates by name. They stay unchanged; only their parameters are used. A rule of your
            own is any object with `weights` and `update(losses)`, and is copied for each replication.
        environment: One of `hedgerow.environments`; a (rounds, experts) matrix that every replication
            meets; a (replications, rounds, experts) array; or a function from a NumPy `Generator` and
            a number of rounds to a matrix or an iterable of blocks.
        rounds: The length of each replication. An array has its own.
        replications: How many independent replications to run: by default one, or all in the array.
        seed: Fixes the losses and replaces the learners' seeds.
        executor: A `concurrent.futures.Executor` or a Dask `Client`. It changes no bit of the result.
        payoffs: Whether your array or function gives payoffs.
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
    payoffs = _checks.flag("payoffs", payoffs)
    environment = _checked_environment(environment, payoffs)
    templates, threads = _templates(learners, environment), _checks.threads(threads)
    rounds, replications = _extent(environment, rounds, replications)
    sizes = len(templates), next(iter(templates.values())).n_experts, rounds, replications
    repeats = isinstance(environment, Environment) and all(
        isinstance(template, Template) and template.learner.backend == "rust"
        for template in templates.values()
    )
    curves = None if curves is None else _checks.flag("curves", curves)
    design = Design.of(*sizes, _checks.seed(seed), curves, repeats)
    plan = Plan(templates, environment, design, payoffs)
    _checks.executor(executor)
    measures = plan.allocate(range(replications))

    def finished() -> int:
        return int(measures.finished().sum())

    with keeping_partial(lambda _: Study(plan, measures), finished, replications, "replications"):
        with Progress(progress, rounds * replications) as bar:
            if executor is None:
                run(plan, range(replications), measures, threads, bar)
            else:
                from hedgerow.simulation._executors import distribute

                distribute(run, plan, executor, measures, threads or 1, bar, plan.narrowed, plan.most_tasks)
        return Study(plan, measures)


def _checked_environment(environment: Any, payoffs: bool) -> "Environment | Given | LossFunction":
    if isinstance(environment, Environment):
        if payoffs:
            raise ValueError(f"{environment!r} gives losses; payoffs=True is for your own array or function")
        for name in ("sample", "path"):
            if getattr(getattr(environment, name), "__func__", None) is not getattr(Environment, name):
                raise TypeError(
                    f"{type(environment).__name__} overrides {name}(), which simulate() never calls; "
                    "give your own losses as a function of a NumPy Generator and a number of rounds"
                )
        return environment._checked()
    if not callable(environment) and is_array(environment):
        return Given.read(environment, "payoffs" if payoffs else "losses")
    if not callable(environment) or isinstance(environment, type):
        raise TypeError(
            "environment must be one of hedgerow.environments, an array or a function, "
            f"not {environment!r:.60}"
        )
    function: LossFunction = environment
    return function


def _extent(
    environment: "Environment | Given | LossFunction", rounds: Any, replications: Any
) -> tuple[int, int]:
    """The numbers of rounds and replications. An array's own must not be contradicted."""
    rounds = None if rounds is None else _checks.count("rounds", rounds, 1)
    replications = None if replications is None else _checks.size("replications", replications)
    if not isinstance(environment, Given):
        if rounds is None:
            raise TypeError("simulate() needs rounds, unless the environment is an array")
        return rounds, replications or 1
    shape = environment.values.shape
    count = (replications or 1) if environment.is_shared else shape[0]
    for name, asked, held in ("rounds", rounds, environment.rounds), ("replications", replications, count):
        if asked not in (None, held):
            axes = "(rounds, experts)" if environment.is_shared else "(replications, rounds, experts)"
            raise ValueError(f"{name} is {asked}, but the array has {held}: its shape {shape} is {axes}")
    return environment.rounds, count


def _templates(
    learners: Any, environment: "Environment | Given | LossFunction"
) -> dict[Hashable, Template | OwnRule]:
    named = learners if isinstance(learners, Mapping) else {type(learners).__name__: learners}
    if not named:
        raise ValueError("learners is empty")
    known = environment if isinstance(environment, Environment | Given) else None
    labels = None if known is None else known.labels
    templates = {name: _template(learner, name, labels) for name, learner in named.items()}
    first = next(iter(templates))
    owner, sized = (f"learner {first!r}", templates[first]) if known is None else ("the environment", known)
    for name, template in templates.items():
        if template.n_experts != sized.n_experts:
            hint = f", on the last axis of its shape {known.values.shape}" if isinstance(known, Given) else ""
            raise ValueError(
                f"learner {name!r} has {template.n_experts} experts, but {owner} has {sized.n_experts}{hint}"
            )
    return templates


def _template(learner: Any, name: Hashable, labels: Labels | None) -> Template | OwnRule:
    if isinstance(learner, Learner):
        return Template(_in_order_of(labels, learner, name))
    # A batch or a combiner has those two members, with other meanings.
    if isinstance(learner, Saveable) or not is_own_rule(learner):
        raise TypeError(
            "learners must be a learner, or a dict from names to learners; a rule of your own is an object "
            f"with `weights` and `update(losses)`, which {learner!r:.60} is not"
        )
    rule = OwnRule(learner, name)
    if labels and rule.labels and labels != rule.labels:
        raise ValueError(
            f"the weights of learner {name!r} must be in the environment's order, {labels!r:.200}"
        )
    return rule


def _in_order_of(labels: Labels | None, learner: Learner, name: Hashable) -> Learner:
    """The learner with its experts in the environment's order, since the core reads no labels."""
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
