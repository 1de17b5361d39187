"""Studies with enough replications to play side by side, and too many to keep a curve for each."""

import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
import pytest
from learners import PLAINEST, VARIANTS, assert_close, both_backends

import hedgerow as hr
from hedgerow.environments import Adversary, Alternating, Bernoulli, Gaussian, Switching


def plainest(n, **more):
    return {repr(make): make(n, **more) for make in PLAINEST}


def uniform_losses(rng, rounds):
    return rng.random((rounds, 3))


def coin_losses(rng, rounds):
    return rng.random((rounds, 3)) < [0.3, 0.5, 0.6]


def bands(study):
    """The means and the edges of the bands, as they are drawn."""
    ax = study.plot(bounds=False)
    return [line.get_ydata() for line in ax.lines], [band.get_paths()[0].vertices for band in ax.collections]


def bits(study):
    means, edges = bands(study)
    return [
        values.tobytes() for values in (*study.total_loss.values(), *study.regret.values(), *means, *edges)
    ]


# The short ones take their regrets from running sums, and the long ones stop at each checkpoint.
@pytest.mark.parametrize(("n", "rounds"), [(2, 100), (5, 1301), (13, 4200)])
@pytest.mark.parametrize(
    "kind",
    [lambda n: Bernoulli(np.linspace(0.2, 0.8, n)), partial(Switching, switches=3, gap=0.5), Alternating],
)
def test_each_replication_equals_run_on_its_sample(kind, n, rounds):
    environment = kind(n)
    # A bandit's estimates amplify rounding from round to round.
    makes = PLAINEST if rounds <= 100 else [make for make in VARIANTS if not make.is_bandit]
    learners = {repr(make): make(n) for make in makes}
    study = hr.simulate(learners, environment, rounds, 43, seed=4)
    for replication in (10, 42):
        losses = environment.sample(rounds, seed=4, replication=replication)
        for name in learners:
            result = study.learner(name, replication).run(losses, record="regret")
            assert_close(study.total_loss[name][replication], result.total_loss)
            regrets = result.history["regret"][study.checkpoints - 1]
            assert_close(study.curves()[name][replication], regrets, atol=1e-8)
            if environment.switches is not None:
                planted = losses[np.arange(rounds), environment.path(rounds, 4, replication)].sum()
                assert_close(study.tracking_regret[name][replication], result.total_loss - planted, atol=1e-8)


@pytest.mark.parametrize("environment", [Switching(3, 2, 0.4), Adversary(3), uniform_losses, coin_losses])
def test_the_reference_simulates_the_same(environment):
    ours, theirs = (
        hr.simulate(plainest(3, backend=backend), environment, 20, 19, seed=0, curves=False)
        for backend in ("rust", "numpy")
    )
    assert_close(list(ours.regret.values()), list(theirs.regret.values()), atol=1e-9)
    for found, expected in zip(bands(ours), bands(theirs), strict=True):
        assert_close(found, expected, atol=1e-6)


def test_more_replications_leave_the_first_as_they_were():
    few, many = (hr.simulate(plainest(3), Switching(3, 2), 200, count, seed=2) for count in (3, 100))
    assert_close(list(few.regret.values()), [regret[:3] for regret in many.regret.values()], atol=1e-9)


@pytest.mark.parametrize("environment", [Switching(3, 2), uniform_losses])
@pytest.mark.parametrize("curves", [True, False])
def test_threads_and_executors_change_no_bit(environment, curves, many_cores):
    study = partial(hr.simulate, plainest(3), environment, 130, 701, seed=1, curves=curves)
    expected = bits(study(threads=1))
    assert bits(study(threads=5)) == expected
    for executor in (ThreadPoolExecutor(3), ProcessPoolExecutor(2, get_context("spawn"))):
        with executor:
            assert bits(study(executor=executor)) == expected


@pytest.mark.parametrize("environment", [Switching(3, 2), uniform_losses])
def test_a_study_without_curves_draws_the_same_and_can_play_them_again(environment):
    kept, summed = (
        hr.simulate(hr.FixedShare(3), environment, 300, 150, seed=0, curves=curves)
        for curves in (True, False)
    )
    assert len(pickle.dumps(summed)) < len(pickle.dumps(kept)) / 10
    for found, expected in zip(bands(summed), bands(kept), strict=True):
        assert_close(found, expected, atol=1e-9)
    assert_close(summed.curves()["FixedShare"], kept.curves()["FixedShare"])


def test_a_study_too_long_to_play_again_keeps_its_sums(monkeypatch):
    study = partial(hr.simulate, plainest(3), Switching(3, 2), 130, 150, seed=0, curves=False)
    brief = study()
    expected = bands(brief)
    monkeypatch.setattr("hedgerow.simulation._measures._MOST_REPLAYED", 0)
    long = study()
    monkeypatch.delattr("hedgerow.simulation.study.run")
    for found, wanted in zip(bands(long), expected, strict=True):
        assert_close(found, wanted)
    for figure in ("total_loss", "regret", "tracking_regret"):
        assert_close([*getattr(long, figure).values()], [*getattr(brief, figure).values()], atol=1e-9)


def test_a_large_study_keeps_no_curves_unasked():
    study = hr.simulate(hr.Hedge(2), Bernoulli([0.4, 0.6]), 100, 20_000, seed=0)
    assert len(pickle.dumps(study)) < 40 * study.replications
    assert study.curves()["Hedge"].shape == (20_000, len(study.checkpoints))


@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1e-10, 0), (1, 1e10)])
def test_curves_are_not_made_up_for_losses_that_do_not_repeat(unit, offset):
    private = np.random.default_rng(0)

    def losses(_, rounds):
        return uniform_losses(private, rounds) * unit + offset

    study = hr.simulate(hr.Hedge(3), losses, 10, 20, curves=False)
    with pytest.raises(ValueError, match="pass curves=True"):
        study.curves()


@both_backends
def test_a_common_loss_changes_no_tracking_regret(backend):
    learner = hr.Hedge(2, eta=1, backend=backend)
    study = hr.simulate(learner, Gaussian([1e15, 1e15 + 1], 0), 50, 20, seed=0)
    assert_close(study.tracking_regret["Hedge"], np.sum(1 / (1 + np.exp(np.arange(50)))))


def test_a_bad_loss_names_its_replication_and_keeps_those_before_it():
    calls = iter(range(100))

    def spoilt(rng, rounds):
        losses = uniform_losses(rng, rounds)
        losses[5, 1] = np.nan if next(calls) in (21, 22) else losses[5, 1]
        return losses

    with pytest.raises(ValueError, match="replication 21, learner 'Hedge', round 5, expert 1") as caught:
        hr.simulate(hr.Hedge(3), spoilt, 10, 40, seed=0)
    clean = hr.simulate(hr.Hedge(3), uniform_losses, 10, 40, seed=0)
    finished = caught.value.partial.replication_numbers
    # Another thread may have finished later ones.
    assert finished[finished < 23].tolist() == list(range(21))
    assert_close(caught.value.partial.regret["Hedge"], clean.regret["Hedge"][finished])
