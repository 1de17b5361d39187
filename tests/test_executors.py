"""Simulations on threads, processes and Dask, and simulations that end early."""

import logging
import os
import pickle
import signal
import time
import traceback
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
import pytest
from learners import PLAINEST, VARIANTS, assert_close, both_backends

import hedgerow as hr
from hedgerow.environments import Adversary, Alternating, Bernoulli, Gaussian, Switching

FOREVER = 10**12


@pytest.fixture(scope="module")
def dask():
    from distributed import Client

    with Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as client:
        yield client


@pytest.fixture(scope="module")
def processes():
    with ProcessPoolExecutor(2, get_context("spawn")) as executor:
        assert list(executor.map(uniform_losses, [np.random.default_rng()] * 4, [1] * 4))
        yield executor


@pytest.fixture
def threads():
    with ThreadPoolExecutor(2) as executor:
        yield executor


@pytest.fixture(params=[None, "threads", "processes", "dask"])
def executor(request):
    return request.param and request.getfixturevalue(request.param)


def bits(study):
    return [curves.tobytes() for curves in study.curves().values()]


def replication_of(rng):
    return rng.bit_generator.seed_seq.spawn_key[0]


def uniform_losses(rng, rounds):
    return rng.random((rounds, 3))


def failing_from(first, rng, rounds):
    return uniform_losses(rng, rounds) if replication_of(rng) < first else 1 / 0


def endless_matrix(rng, rounds):
    return np.broadcast_to([0.0, 1.0], (rounds, 2))


def endless_but_for_one(rng, rounds):
    return 1 / 0 if replication_of(rng) == 1 else endless_matrix(rng, rounds)


@pytest.mark.parametrize(
    "environment",
    [Bernoulli([0.2, 0.5, 0.7]), Gaussian([0.4, 0.5, 0.6], 0.01), Switching(3), Alternating(3), Adversary(3)],
    ids=repr,
)
def test_dask_runs_every_learner_in_every_environment(dask, environment):
    for backend, makes in [("rust", VARIANTS), ("numpy", PLAINEST)]:
        learners = {repr(make): make(3, backend=backend) for make in makes}
        study = partial(hr.simulate, learners, environment, 20, 2, seed=0)
        assert bits(study(executor=dask)) == bits(study())


def test_a_failure_is_one_error_that_holds_the_finished_part(executor, capfd, caplog):
    study = partial(hr.simulate, hr.Hedge(3), rounds=20, seed=0)
    with pytest.raises(RuntimeError, match="replication 3: the environment raised ZeroDivision") as raised:
        study(partial(failing_from, 3), replications=40, executor=executor)
    assert "in failing_from" in "".join(traceback.format_exception(raised.value))
    error = pickle.loads(pickle.dumps(raised.value))
    assert error.__notes__ == ["3 of 40 replications finished; see this exception's `partial`"]
    assert error.partial.replication_numbers.tolist() == [0, 1, 2]
    whole = study(uniform_losses, replications=40)
    np.testing.assert_allclose(error.partial.curves()["Hedge"], whole.curves()["Hedge"][:3], atol=1e-12)
    assert "Traceback" not in capfd.readouterr().err
    assert [record for record in caplog.records if record.levelno >= logging.ERROR] == []


def test_the_cause_of_a_failure_need_not_be_picklable(dask):
    def losses(rng, rounds):
        raise OSError(number for number in range(3))

    with pytest.raises(RuntimeError, match="replication 0: the environment raised OSError"):
        hr.simulate(hr.Hedge(3), losses, 5, 2, executor=dask)


def test_the_lowest_replication_that_fails_is_named(executor):
    study = partial(hr.simulate, hr.Hedge(3, horizon=10), Gaussian([0, 0, 0], 9), 10, 8, seed=0)
    with pytest.raises(ValueError, match="replication 0") as alone:
        study(threads=1)
    with pytest.raises(ValueError, match="replication 0") as raised:
        study(executor=executor, threads=2)
    assert (str(raised.value), raised.value.partial) == (str(alone.value), None)


def test_a_task_hands_in_the_replications_before_its_failure(threads):
    with pytest.raises(RuntimeError) as raised:
        hr.simulate(hr.Hedge(3), partial(failing_from, 2), 5, 1000, executor=threads)
    assert raised.value.partial.replication_numbers.tolist() == [0, 1]


@pytest.mark.parametrize("kind", ["threads", "processes"])
def test_an_error_stops_the_other_tasks(kind, request):
    executor = request.getfixturevalue(kind)
    with pytest.raises(RuntimeError, match="replication 1"):
        hr.simulate(hr.Hedge(2), endless_but_for_one, FOREVER, 8, executor=executor)
    # Two tasks that never ended would leave no worker for this one.
    assert executor.submit(abs, -1).result(timeout=60) == 1


@both_backends
@pytest.mark.parametrize("environment", [Alternating(2), Adversary(2), endless_matrix])
def test_ctrl_c_stops_running_tasks(threads, ctrl_c, environment, backend):
    with pytest.raises(KeyboardInterrupt) as raised:
        hr.simulate(hr.Hedge(2, backend=backend), environment, FOREVER, 4, executor=threads)
    assert raised.value.partial is None
    assert threads.submit(abs, -1).result(timeout=60) == 1


@pytest.mark.parametrize("pooled", [False, True])
def test_ctrl_c_leaves_a_study_that_lines_up(threads, ctrl_c, pooled):
    environment, executor = Switching(50), threads if pooled else None
    with pytest.raises(KeyboardInterrupt) as raised:
        hr.simulate(hr.FixedShare(50), environment, 20_000, 5000, seed=0, executor=executor)
    study = raised.value.partial
    assert 0 < study.replications < 5000
    last = study.replication_numbers[-1]
    again = study.learner("FixedShare", last).run(environment.sample(20_000, 0, last))
    assert_close(study.total_loss["FixedShare"][-1], again.total_loss)


def test_a_killed_dask_worker_changes_no_result(dask, tmp_path):
    def losses(rng, rounds, fatal):
        time.sleep(0.02)
        if fatal and replication_of(rng) == 6 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return rng.random((rounds, 3))

    study = partial(hr.simulate, hr.Hedge(3, prior=[1, 2, 3]), rounds=200, replications=12, seed=0)
    assert bits(study(partial(losses, fatal=True), executor=dask)) == bits(
        study(partial(losses, fatal=False))
    )
    assert (tmp_path / "killed").exists()


class Follower:
    """Puts all its weight on whoever was best in the last round."""

    weights = np.full(3, 1 / 3)

    def update(self, losses):
        self.weights = np.eye(3)[losses.argmin()]


@pytest.mark.parametrize("shape", [(30, 3), (17, 30, 3)], ids=str)
def test_a_users_array_and_rule_travel(executor, shape):
    payoffs = np.random.default_rng(0).random(shape, np.float32)
    learners = {"own": Follower(), "bandit": hr.Exp3(3, horizon=30)}
    study = partial(hr.simulate, learners, payoffs, replications=17, seed=0, payoffs=True)
    found, last = study(executor=executor), payoffs.reshape(-1, 30, 3)[-1].astype(float)
    assert bits(found) == bits(study())
    assert_close(
        found.total_payoff["own"][-1], last[0].mean() + last[range(1, 30), last[:-1].argmax(axis=1)].sum()
    )
