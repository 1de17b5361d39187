"""Studies on a user's own array, and on payoffs."""

import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from learners import PLAINEST, assert_close, both_backends

import hedgerow as hr
from hedgerow.simulation import _given, _local


def plainest(n, **more):
    return {repr(make): make(n, **more) for make in PLAINEST}


def uniform(*shape):
    return np.random.default_rng(0).random(shape)


def bits(study):
    return [values.tobytes() for values in (*study.total_loss.values(), *study.curves().values())]


def assert_equals_run(study, array, noun, replications, rtol=1e-9):
    for name in study.regret:
        for replication in replications:
            matrix = array if array.ndim == 2 else array[replication]
            result = study.learner(name, replication).run(**{noun: matrix}, record="regret")
            assert_close(study.total_loss[name][replication], result.total_loss, rtol, 1e-9)
            assert_close(study.total_payoff[name][replication], result.total_payoff, rtol, 1e-9)
            regrets = result.history["regret"][study.checkpoints - 1]
            assert_close(study.curves()[name][replication], regrets, rtol, 1e-8)


class Pickling(ThreadPoolExecutor):
    """Sends its tasks as another process would get them."""

    def __init__(self):
        super().__init__(2)
        self.sizes = []

    def submit(self, *task):
        self.sizes.append(len(sent := pickle.dumps(task)))
        return super().submit(*pickle.loads(sent))


@pytest.mark.parametrize("noun", ["losses", "payoffs"])
@pytest.mark.parametrize("kind", [np.float64, np.float32, bool])
@pytest.mark.parametrize("shape", [(70, 3), (3, 150, 3), (19, 70, 3), (17, 70, 1), (2, 40, 2500)], ids=str)
def test_a_study_on_an_array_equals_lone_runs(shape, kind, noun):
    array = uniform(*shape) < 0.4 if kind is bool else uniform(*shape).astype(kind)
    count = 19 if len(shape) == 2 else shape[0]
    study = hr.simulate(plainest(shape[-1]), array, replications=count, seed=0, payoffs=noun == "payoffs")
    assert (study.replications, study.rounds, study.tracking_regret) == (count, shape[-2], None)
    assert_equals_run(study, array, noun, [0, count - 1])


@pytest.mark.parametrize("noun", ["losses", "payoffs"])
def test_values_may_change_their_kind_along_the_way(noun):
    array = (uniform(17, 2100, 2) < 0.4) * 1.0
    array[:, 1100:] *= 0.75
    array[16, 2060:] += 1e15
    study = hr.simulate({"fixed": hr.Hedge(2, eta=0.3), "own": hr.Hedge(2)}, array, payoffs=noun == "payoffs")
    assert_equals_run(study, array, noun, [0, 16])


@both_backends
def test_a_function_may_give_payoffs(backend):
    array = uniform(30, 3) * 5
    learners = {"bandit": hr.Exp3(3, horizon=30, scale=5, backend=backend), "hedge": hr.Hedge(3)}
    study = hr.simulate(learners, lambda *_: iter([array[:7], array[7:]]), 30, 2, seed=0, payoffs=True)
    assert_equals_run(study, array, "payoffs", [0, 1])
    assert study.summary()["hedge"]["total payoff"] == study.total_payoff["hedge"].mean() > 0
    assert "loss" not in repr(study) + "".join(study.to_frame().columns)


@pytest.mark.parametrize("large", [False, True], ids=["small", "large"])
def test_every_form_gives_the_clean_result(large, monkeypatch):
    if large:
        monkeypatch.setattr(_given, "_MOST_CONVERTED", 0)
        monkeypatch.setattr(_local, "MOST_VALUES", 8 * 20 * 3)
    clean = (uniform(21, 20, 3) < 0.5) * 1.0
    named = xr.DataArray(clean, dims=("seed", "time", "model"))
    forms = [
        *(clean.astype(kind) for kind in (bool, int, np.float16, ">f8", object)),
        (clean * 255).astype(np.uint8).view(bool),
        np.asfortranarray(clean),
        clean[::-1].copy()[::-1],
        clean.tolist(),
        [pd.DataFrame(matrix) for matrix in clean],
        named,
        named.transpose("time", ...),
        xr.DataArray(clean),
    ]
    expected = hr.simulate(hr.FixedShare(3), clean).curves()["FixedShare"]
    for form in forms:
        assert_close(hr.simulate(hr.FixedShare(3), form).curves()["FixedShare"], expected, atol=1e-9)
    for form in (clean[0].astype(int), clean[0].tolist(), pd.DataFrame(clean[0]), named[0].T):
        assert_close(hr.simulate(hr.FixedShare(3), form).curves()["FixedShare"], expected[:1], atol=1e-9)


@pytest.mark.parametrize("kind", [bool, np.float32, np.int16])
def test_a_memory_map_is_not_copied(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(_given, "_MOST_CONVERTED", 1000)
    monkeypatch.setattr(_local, "MOST_VALUES", 1 << 16)
    np.save(tmp_path / "losses.npy", (uniform(40, 500, 100) < 0.5).astype(kind))
    array = np.load(tmp_path / "losses.npy", mmap_mode="r")
    tracemalloc.start()
    study = hr.simulate(hr.Hedge(100), array)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < array.nbytes / 2
    assert len(pickle.dumps(study)) < array.nbytes / 10
    assert_equals_run(study, array, "losses", [39])


@both_backends
def test_columns_are_matched_by_name(backend):
    frame = pd.DataFrame({"a": [1.0] * 4, "b": [3.0] * 4})
    learners = {
        first: hr.Hedge(2, eta=1, prior={first: 1, second: 0}, backend=backend)
        for first, second in ("ab", "ba")
    }
    for data in (frame, [frame, frame[["b", "a"]]]):
        study = hr.simulate(learners, data, replications=2)
        assert [totals.tolist() for totals in study.total_loss.values()] == [[4, 4], [12, 12]]
    with pytest.raises(ValueError, match="does not name the same experts"):
        hr.simulate(learners, frame.rename(columns={"b": "c"}))


@pytest.mark.parametrize("curves", [True, False])
def test_threads_and_executors_change_no_bit_and_a_task_carries_only_its_part(curves):
    array = uniform(403, 130, 3)
    array[:100] = array[:100] < 0.5
    expected = bits(hr.simulate(plainest(3), array, seed=0, curves=curves, threads=1))
    assert bits(hr.simulate(plainest(3), array, seed=0, curves=curves)) == expected
    with Pickling() as executor:
        assert bits(hr.simulate(plainest(3), array, seed=0, curves=curves, executor=executor)) == expected
        assert max(executor.sizes) < array.nbytes / 2
        here, there = (
            hr.simulate(plainest(3), array[-1], None, 20, 0, where, curves=curves)
            for where in (None, executor)
        )
    assert bits(here) == bits(there)


@pytest.mark.parametrize(
    ("data", "more", "error", "message"),
    [
        (np.ones((5, 3)), {"rounds": 4}, ValueError, "rounds is 4, but the array has 5"),
        (np.ones((2, 5, 3)), {"replications": 1}, ValueError, "replications is 1, but the array has 2"),
        (np.ones((3, 5)), {}, ValueError, r"3 experts, but the environment has 5, .* \(3, 5\)"),
        (np.ones(3), {}, ValueError, r"must be \(rounds, experts\) or .* \(3,\)"),
        ([1, 2, 3], {}, ValueError, r"must be \(rounds, experts\) or"),
        (np.ones((0, 5, 3)), {}, ValueError, "empty"),
        ([np.ones((5, 3)), np.ones((4, 3))], {}, ValueError, r"replication 1 of losses has shape \(4, 3\)"),
        (np.full((5, 3), "a"), {}, TypeError, "real numbers"),
        (np.ma.masked_all((5, 3)), {}, ValueError, "masked"),
        (iter([[0, 0, 1]]), {"rounds": 1}, TypeError, "environment must be"),
        (hr.environments.Alternating(3), {}, TypeError, "needs rounds"),
        (hr.environments.Alternating(3), {"rounds": 5, "payoffs": True}, ValueError, "gives losses"),
    ],
)
def test_a_bad_array_is_named(data, more, error, message):
    with pytest.raises(error, match=message):
        hr.simulate(hr.Hedge(3), data, **more)


@both_backends
@pytest.mark.parametrize(("make", "value"), [(hr.Hedge, np.inf), (hr.Hedge, np.nan), (hr.Exp3, -0.5)])
def test_a_bad_payoff_is_named_and_earlier_replications_are_kept(make, value, backend):
    array = uniform(20, 6, 3)
    array[[11, 17], 4, 2] = value
    with pytest.raises(ValueError, match=r"replication 11, .* round 4, expert 2: the payoff is") as caught:
        hr.simulate(make(3, eta=0.1, backend=backend), array, payoffs=True)
    assert caught.value.partial.replication_numbers[:11].tolist() == list(range(11))


@both_backends
def test_a_bound_allows_for_the_widest_losses_that_were_met(backend):
    array = uniform(2, 50, 3)
    array[1] *= 7
    study = hr.simulate(hr.Hedge(3, eta=0.1, backend=backend), array)
    assert_close(study.summary()["Hedge"]["bound"], hr.Hedge(3, eta=0.1).run(array[1]).regret_bound)
