"""A user's own rule in a study."""

import random
import threading
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
import pytest
from learners import assert_close, both_backends

import hedgerow as hr
from hedgerow.environments import Adversary, Alternating, Gaussian, Switching


class NumpyHedge:
    def __init__(self, n, eta=0.3):
        self.weights, self.eta = np.full(n, 1 / n), eta

    def update(self, losses):
        # In place, which must harm no other learner.
        losses -= losses.min()
        self.weights *= np.exp(-self.eta * losses)
        self.weights /= self.weights.sum()


class Scripted:
    """Has these weights from its fourth round on, or raises this error in it."""

    def __init__(self, fault):
        self.weights, self.fault, self.rounds = [0.5, 0.5], fault, 0

    def update(self, losses):
        self.rounds += 1
        if not isinstance(self.fault, Exception):
            self.weights = self.fault if self.rounds >= 3 else self.weights
        elif self.rounds == 4:
            raise self.fault


def uniform(*shape):
    return np.random.default_rng(0).random(shape)


def never_the_same(_, rounds, private=np.random.default_rng(0)):  # noqa: B008
    return private.random((rounds, 3))


def in_frames(rng, rounds):
    frame = pd.DataFrame(rng.random((rounds, 3)), columns=[*"abc"])
    return iter([frame[:9], frame[9:][[*"cab"]]])


@pytest.mark.parametrize(("replications", "backend"), [(2, "rust"), (35, "rust"), (2, "numpy")])
@pytest.mark.parametrize(
    "environment",
    [
        Switching(3, 2),
        Gaussian([1e15, 1e15 + 1, 1e15], 0),
        Adversary(3),
        never_the_same,
        in_frames,
        "matrix",
        "array",
    ],
)
def test_hedge_in_numpy_equals_ours(environment, replications, backend):
    arrays = {"matrix": uniform(40, 3), "array": uniform(replications, 40, 3)}
    learners = {"first": NumpyHedge(3), "ours": hr.Hedge(3, eta=0.3, backend=backend), "last": NumpyHedge(3)}
    study = hr.simulate(learners, arrays.get(environment, environment), 40, replications, seed=0)
    for name in ("first", "last"):
        assert_close(study.total_loss[name], study.total_loss["ours"])
        for tracking in {False, study.tracking_regret is not None}:
            assert_close(study.curves(tracking)[name], study.curves(tracking)["ours"], atol=1e-9)
    assert learners["first"].weights.tolist() == study.learner("first").weights.tolist() == [1 / 3] * 3


@pytest.mark.parametrize("shape", [(3001, 3), (70, 5000)], ids=str)
def test_a_rule_alone_gets_payoffs_as_losses(shape):
    payoffs = uniform(*shape)
    own, ours = (
        hr.simulate({0: learner}, payoffs, payoffs=True)
        for learner in (NumpyHedge(shape[1]), hr.Hedge(shape[1], eta=0.3))
    )
    assert_close(own.total_payoff[0], ours.total_payoff[0])
    assert_close(own.curves()[0], ours.curves()[0], atol=1e-9)


def test_an_executor_changes_no_bit_and_company_no_result():
    def study(executor=None, **more):
        learners = {**more, "ftpl": hr.FTPL(3, horizon=20), "hedge": hr.Hedge(3)}
        return hr.simulate(learners, Switching(3), 20, 70, 0, executor, curves=False)

    here, alone = study(own=NumpyHedge(3)), study()
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        there = study(executor, own=NumpyHedge(3))
    assert here.to_frame().equals(there.to_frame())
    assert_close(here.to_frame()["regret"][70:], alone.to_frame()["regret"])
    assert_close(here.plot().lines[0].get_ydata()[1:], here.curves(True)["own"].mean(axis=0))


@pytest.mark.parametrize(
    ("source", "draw"),
    [
        (np.random.default_rng(0), lambda rng: rng.integers(2)),
        (np.random.RandomState(0), lambda rng: rng.randint(2)),
        (random.Random(0), lambda rng: rng.randrange(2)),
        (hr.FTPL(2, horizon=100, seed=0), lambda learner: learner.act()),
    ],
)
def test_each_replication_draws_for_itself(source, draw):
    class Gambler:
        def __init__(self):
            self.source = source

        @property
        def weights(self):
            return np.eye(2)[draw(self.source)]

        def update(self, losses): ...

    first, again, other = (
        hr.simulate(Gambler(), [[0, 1]], None, 30, seed).regret["Gambler"] for seed in (0, 0, 1)
    )
    assert 5 < first.sum() < 25
    assert first.tolist() == again.tolist() != other.tolist()


@pytest.mark.parametrize("environment", [Alternating(2), Adversary(2)], ids=repr)
@pytest.mark.parametrize(
    ("fault", "error", "message"),
    [
        ([1, 1], ValueError, "not a distribution, since they add up to 2.0"),
        ([0, 0], ValueError, "not a distribution, since they add up to 0.0"),
        ([1.5, -0.5], ValueError, "not a distribution, since expert 1 has -0.5"),
        ([1, np.nan], ValueError, "not a distribution, since expert 1 has nan"),
        ([0.5, 0.25, 0.25], ValueError, r"weights have shape \(3,\), but there are 2 experts"),
        (0.5, ValueError, r"weights have shape \(\), but there are 2 experts"),
        (KeyError("gone"), RuntimeError, r"the rule raised KeyError\('gone'\)"),
    ],
)
def test_a_fault_is_named(fault, error, message, environment):
    with pytest.raises(error, match=f"^replication 0, learner 'mine', round 3: .*{message}"):
        hr.simulate({"ours": hr.Hedge(2), "mine": Scripted(fault)}, environment, 10, 3)


@both_backends
@pytest.mark.parametrize(("value", "blamed"), [(np.nan, "ours"), (np.inf, "mine")])
def test_a_bad_loss_keeps_the_replications_before_it(value, blamed, backend):
    array = uniform(40, 5, 2)
    array[35, 2, 1] = value
    with pytest.raises(ValueError, match=f"replication 35, learner '{blamed}', round 2, expert 1") as caught:
        hr.simulate({"ours": hr.Hedge(2, eta=0.3, backend=backend), "mine": NumpyHedge(2)}, array)
    partial = caught.value.partial
    assert partial.replications == 35
    assert_close(partial.regret["mine"], partial.regret["ours"])


def changed(**members):
    vars(rule := NumpyHedge(2)).update(members)
    return rule


@pytest.mark.parametrize(
    ("rule", "error", "message"),
    [
        (NumpyHedge, TypeError, "an object with `weights` and `update"),
        (object(), TypeError, "an object with `weights` and `update"),
        (changed(weights=list), TypeError, "has a method `weights`"),
        (changed(lock=threading.Lock()), TypeError, "cannot be copied"),
        (changed(weights=pd.Series({"b": 1, "a": 0})), ValueError, "in the environment's order"),
        (changed(weights={"a": 1, "b": 0}), TypeError, "must be an array or a list"),
        (NumpyHedge(3), ValueError, "learner 'mine' has 3 experts, but the environment has 2"),
    ],
)
def test_what_is_no_rule_is_refused(rule, error, message):
    with pytest.raises(error, match=message):
        hr.simulate({"mine": rule}, pd.DataFrame({"a": [0], "b": [1]}))


@pytest.mark.parametrize(
    "model", [hr.Combiner(), hr.Combiner(hr.Hedge(2)), hr.Batch(hr.Hedge(2), 3)], ids=repr
)
def test_a_combiner_or_a_batch_is_not_taken_for_a_rule(model):
    with pytest.raises(TypeError, match="learners must be a learner"):
        hr.simulate(model, np.eye(2))
