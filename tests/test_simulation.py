import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from learners import PLAINEST, assert_close, both_backends, state
from scipy import stats

import hedgerow as hr
from hedgerow.environments import Adversary, Alternating, Bernoulli, Gaussian, Switching


def all_learners(n, **more):
    return {repr(make): make(n, **more) for make in PLAINEST}


def bits(study):
    return [curves.tobytes() for curves in study.curves().values()]


def uniform_losses(rng, rounds):
    return rng.random((rounds, 3))


@pytest.mark.parametrize("n", [3, 12, 1500, 5000])
@pytest.mark.parametrize(
    "kind",
    [lambda n: Bernoulli(np.linspace(0.2, 0.8, n)), partial(Switching, switches=3, gap=0.5), Alternating],
)
def test_a_simulation_equals_run_on_the_sample(kind, n):
    environment, learners, rounds = kind(n), all_learners(n), 1301 if n < 100 else 75
    before = list(map(state, learners.values()))
    study = hr.simulate(learners, environment, rounds, 3, seed=4)
    assert list(map(state, learners.values())) == before
    losses = environment.sample(rounds, seed=4, replication=2)
    for name in learners:
        result = study.learner(name, 2).run(losses, record="regret")
        assert_close(study.total_loss[name][2], result.total_loss)
        assert_close(study.curves()[name][2], result.history["regret"][study.checkpoints - 1], atol=1e-9)
        if environment.switches is not None:
            planted = losses[np.arange(rounds), environment.path(rounds, 4, 2)].sum()
            assert_close(study.tracking_regret[name][2], result.total_loss - planted, atol=1e-9)
    assert (study.tracking_regret is None) == (environment.switches is None)


@pytest.mark.parametrize("environment", [Switching(3, 2, 0.4), Adversary(3)], ids=repr)
def test_the_reference_simulates_the_same(environment):
    ours, theirs = (
        hr.simulate(all_learners(3, backend=backend), environment, 150, 2, seed=0)
        for backend in ("rust", "numpy")
    )
    for tracking in {False, environment.switches is not None}:
        assert_close(list(ours.curves(tracking).values()), list(theirs.curves(tracking).values()), atol=1e-9)


@pytest.mark.parametrize(("n", "replications"), [(3, 7), (30_000, 1)])
def test_threads_executors_and_company_change_no_bit(n, replications):
    study = partial(hr.simulate, environment=Switching(n, 2), rounds=100, replications=replications, seed=1)
    expected = bits(study(all_learners(n), threads=1))
    assert bits(study(all_learners(n), threads=2)) == expected
    assert bits(study(PLAINEST[1](n, seed=99))) == expected[1:2]
    for executor in (ThreadPoolExecutor(3), ProcessPoolExecutor(2, get_context("spawn"))):
        with executor:
            assert bits(study(all_learners(n), executor=executor)) == expected


def test_a_task_holds_no_state_or_losses():
    class Recorder(ThreadPoolExecutor):
        def submit(self, *task):
            sizes.append(len(pickle.dumps(task)))
            return super().submit(*task)

    sizes = []
    with Recorder(1) as executor:
        hr.simulate(all_learners(50_000), Switching(50_000), 4, 2, executor=executor)
    assert 0 < max(sizes) < 5000


def test_a_users_environment_may_give_a_matrix_blocks_or_rows():
    def in_blocks(rng, rounds):
        yield from np.array_split(uniform_losses(rng, rounds), 7)

    whole, *others = (
        hr.simulate(hr.Hedge(3), environment, 300, 2, seed=0).curves()["Hedge"]
        for environment in (
            uniform_losses,
            in_blocks,
            lambda rng, rounds: iter(uniform_losses(rng, rounds).tolist()),
        )
    )
    assert_close(others, [whole, whole])
    assert whole[0, -1] != whole[1, -1]


@pytest.mark.parametrize("environment", [Bernoulli([0.5] * 11), Gaussian(np.zeros(11))], ids=repr)
def test_losses_are_independent_across_experts_rounds_replications_and_seeds(environment):
    rounds = 100_000
    first, second, third = (environment.sample(rounds + 2, *address) for address in [(0, 0), (0, 1), (1, 0)])
    columns = np.hstack([first[2:], first[1:-1], first[:-2], second[2:], third[2:]])
    for values in (columns, columns**2):
        scores = np.corrcoef(values.T)[np.triu_indices(55, 1)] * np.sqrt(rounds)
        assert np.abs(scores).max() < 4.5
        assert 0.85 < scores.std() < 1.15


def test_losses_have_the_law_they_were_given(simd_level):
    means, rounds = np.array([0, 0.001, 0.3, 0.9, 1]), 200_000
    coins = Bernoulli(means).sample(rounds, 0)
    assert (np.abs(coins.mean(axis=0) - means) <= 4 * np.sqrt(means * (1 - means) / rounds)).all()
    normal = (Gaussian(means, 1 + means).sample(rounds, 0) - means) / (1 + means)
    assert stats.kstest(normal.ravel(), "norm").pvalue > 0.001
    switching = Switching(5, switches=7, gap=0.2)
    losses, path = switching.sample(rounds, 0), switching.path(rounds, 0)
    assert np.flatnonzero(np.diff(path)).tolist() == [25_000 * k - 1 for k in range(1, 8)]
    planted = np.eye(5, dtype=bool)[path]
    assert_close([losses[planted].mean(), losses[~planted].mean()], [0.4, 0.6], 0, 0.004)
    assert np.count_nonzero(np.diff(switching.path(3, 0))) == 2


def test_a_loss_depends_only_on_its_address():
    environment = Bernoulli(np.linspace(0, 1, 300_001))
    assert np.array_equal(environment.sample(8, 0)[:5], environment.sample(5, 0))


def test_only_fresh_noise_survives_an_adversary():
    learners = {redraw: hr.FTPL(2, horizon=10_000, redraw=redraw) for redraw in (False, True)}
    summary = hr.simulate(learners, Adversary(2), 10_000, 100, seed=0).summary()
    assert summary[False]["bound"] is None
    assert summary[True]["regret"] < summary[True]["bound"] < summary[False]["regret"]


def test_the_summary_has_means_margins_and_bounds():
    study = hr.simulate(
        {"share": hr.FixedShare(10, horizon=1000, switches=5)}, Switching(10, 5), 1000, 30, seed=0
    )
    row, regrets = study.summary()["share"], study.tracking_regret["share"]
    low, high = stats.ttest_1samp(regrets, 0).confidence_interval()
    assert_close(
        [row["tracking regret"], row["tracking margin"], row["tracking bound"]],
        [regrets.mean(), (high - low) / 2, 150.4818286],
    )
    assert bits(pickle.loads(pickle.dumps(study))) == bits(study)


def failing(rng, rounds):
    return uniform_losses(rng, rounds) if rng.bit_generator.seed_seq.spawn_key != (2,) else 1 / 0


@both_backends
@pytest.mark.parametrize(
    ("environment", "error", "message"),
    [
        (Switching(4), ValueError, "learner 'tuned' has 3 experts, but the environment has 4"),
        (Gaussian([0, 0, 0], 9), ValueError, r"replication \d, learner 'tuned', round \d.*scale"),
        (failing, RuntimeError, "replication 2: the environment raised ZeroDivisionError"),
        (
            lambda rng, rounds: rng.random((rounds - 1, 3)),
            ValueError,
            "replication 0: .* 10 rounds, the environment gave 9",
        ),
        (lambda rng, rounds: iter(lambda: [0, 0, 0], None), ValueError, "replication 0: .* gave more"),
        (lambda rng, rounds: rng.random((rounds, 4)), ValueError, "replication 0, .*3 experts"),
        (lambda rng, rounds: None, ValueError, "replication 0: .* must give a .* matrix .* not None"),
        ("losses.csv", TypeError, "environment must be"),
        (Alternating, TypeError, "environment must be"),
    ],
)
def test_a_bad_environment_is_named(environment, error, message, backend):
    with pytest.raises(error, match=message):
        hr.simulate({"tuned": hr.Hedge(3, horizon=10, backend=backend)}, environment, 10, 4, seed=0)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Bernoulli([0.5, 1.5]), "means .* expert 1"),
        (lambda: Bernoulli([np.nan]), "means .* expert 0"),
        (lambda: Bernoulli([]), "empty"),
        (lambda: Gaussian([0, 0], [1, -1]), "std .* expert 1"),
        (lambda: Gaussian([0, 0], [1]), "std has 1"),
        (lambda: Switching(3, 1, gap=2), "gap"),
        (lambda: Switching(1, 1), "n_experts"),
        (lambda: Adversary(2).sample(5, 0), "reacts to the learner"),
        (lambda: hr.simulate({}, Alternating(2), 5), "learners is empty"),
        (lambda: hr.simulate(hr.Hedge(2), Alternating(2), 0), "rounds"),
    ],
)
def test_bad_parameters_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@both_backends
def test_infinite_totals_on_both_sides_give_no_regret(backend):
    def losses(rng, rounds):
        both_out = rng.bit_generator.seed_seq.spawn_key == (1,)
        return [[1, 0], [np.inf, 0], [0, np.inf if both_out else 0]]

    study = hr.simulate({"share": hr.FixedShare(2, eta=1, alpha=0.1, backend=backend)}, losses, 3, 2)
    assert study.regret["share"].tolist() == [np.inf, None]
    assert study.curves()["share"].tolist() == [[0.5, np.inf, np.inf], [0.5, np.inf, None]]
    assert study.summary()["share"] == {"total loss": np.inf, "regret": None, "margin": None, "bound": None}
    assert study.plot().lines[0].get_ydata()[1] == 0.5


@both_backends
@pytest.mark.parametrize("noise", ["geometric", "exponential", "gumbel"])
def test_one_draw_of_noise_has_no_bound_against_any_adversary(noise, backend):
    class Mine(Adversary):
        pass

    study = hr.simulate(hr.FTPL(2, horizon=50, noise=noise, backend=backend), Mine(2), 50, 2)
    assert study.summary()["FTPL"]["bound"] is None


@pytest.mark.parametrize("method", ["sample", "path"])
def test_an_environment_that_overrides_a_method_is_refused(method):
    subclass, patched = type("Mine", (Switching,), {method: lambda *_: None})(2), Switching(2)
    setattr(patched, method, lambda *_: None)
    for environment in (subclass, patched):
        with pytest.raises(TypeError, match=f"overrides {method}"):
            hr.simulate(hr.Hedge(2), environment, 10)


@both_backends
def test_an_environments_parameters_are_read_as_they_stand(backend):
    class Rigged(Bernoulli):
        def __init__(self):
            super().__init__([0.5, 0.5])
            self.means = [1, 1]

    assert hr.simulate(hr.Hedge(2, backend=backend), Rigged(), 10).total_loss["Hedge"].tolist() == [10]
    assert Rigged().sample(10, 0).all()


@pytest.mark.parametrize(
    ("environment", "name", "value", "error"),
    [
        (Bernoulli([0, 1]), "n_experts", 3, TypeError),
        (Bernoulli([0, 1]), "switches", 3, TypeError),
        (Alternating(2), "switches", 0, TypeError),
        (Bernoulli([0, 1]), "means", np.array([0.0, 7.0]), ValueError),
        (Gaussian([0, 1]), "std", -1, ValueError),
        (Switching(2), "gap", 7, ValueError),
    ],
)
def test_an_attribute_that_cannot_be_obeyed_is_named(environment, name, value, error):
    setattr(environment, name, value)
    for call in (partial(hr.simulate, hr.Hedge(2), environment, 10), partial(environment.sample, 10, 0)):
        with pytest.raises(error, match=name):
            call()


def test_environments_and_studies_survive_unaligned_pickles():
    def sent(thing):
        buffers = []
        data = pickle.dumps(thing, 5, buffer_callback=buffers.append)
        return pickle.loads(data, buffers=[memoryview(b"x" + bytes(each.raw()))[1:] for each in buffers])

    for environment in (Bernoulli([0.0, 1.0]), Gaussian([0.0, 1.0], 0)):
        assert sent(environment).sample(1, 0).tolist() == [[0, 1]]
        assert sent(environment).path(1, 0).tolist() == [0]
    study = sent(hr.simulate(hr.Hedge(2, prior=[1, 3]), Alternating(2), 5))
    assert_close(study.learner("Hedge").weights, [0.25, 0.75])


@pytest.mark.parametrize("form", [dict, pd.Series])
def test_std_is_matched_to_the_means_by_name(form):
    expected = Gaussian([1, 2, 3], [0, 5, 7]).sample(4, 0)
    numbered = form({2: 3, 0: 1, 1: 2})
    for means, std in [
        (form({"a": 1, "b": 2, "c": 3}), form({"c": 7, "a": 0, "b": 5})),
        ([1, 2, 3], form({2: 7, 0: 0, 1: 5})),
        (numbered, form({1: 5, 2: 7, 0: 0})),
        (numbered, [7, 0, 5]),
    ]:
        assert np.array_equal(Gaussian(means, std).sample(4, 0), expected)
    with pytest.raises(ValueError, match=r"std .* missing \['b'\], new \['x'\]"):
        Gaussian(form({"a": 1, "b": 2}), form({"a": 1, "x": 1}))


@both_backends
@pytest.mark.parametrize("kind", [Bernoulli, partial(Gaussian, std=0)])
def test_means_are_matched_to_each_prior_by_name(kind, backend):
    def only(first, *others):
        return hr.Hedge(3, eta=1, prior={first: 1, **dict.fromkeys(others, 0)}, backend=backend)

    (trained := hr.Hedge(3, eta=1, backend=backend)).update({"x": 0, "y": 0, "z": 0})
    environment = kind({"a": 0, "b": 0, "c": 1})
    learners = {"a": only("a", "c", "b"), "c": only("c", "a", "b"), "trained": trained}
    study = hr.simulate(learners, environment, 10)
    assert (study.total_loss["a"], study.total_loss["c"]) == (0, 10)
    assert {study.learner(name).labels for name in learners} == {("a", "b", "c")}
    assert study.learner("c").run(environment.sample(10, study.seed)).total_loss == 10
    assert learners["c"].labels == ("c", "a", "b")

    numbered = kind({2: 0, 1: 0, 0: 1})
    study = hr.simulate({"numbers": only(0, 2, 1), "names": only("c", "a", "b")}, numbered, 10)
    assert (study.total_loss["numbers"], study.total_loss["names"]) == (10, 10)
    for learner, means in [(only("a", "b", "x"), environment), (only(1, 2, 3), numbered)]:
        with pytest.raises(ValueError, match="learner 'Hedge' does not name the same experts"):
            hr.simulate(learner, means, 10)


@both_backends
def test_time_runs_forwards_from_item_to_item(backend):
    frame = pd.DataFrame({"a": 1.0, "b": 3.0}, pd.date_range("2026-01-01", periods=4))
    learners = {
        first: hr.Hedge(2, eta=1, prior={first: 1, second: 0}, backend=backend)
        for first, second in ("ab", "ba")
    }
    study = hr.simulate(learners, lambda *_: iter([frame[:2], frame[:0], frame[2:]]), 4, 2)
    assert [totals.tolist() for totals in study.total_loss.values()] == [[4, 4], [12, 12]]
    for items in ([frame[2:], frame[:2]], [frame.iloc[day] for day in (2, 3, 0, 1)]):
        with pytest.raises(ValueError, match=r"replication 0.*2026-01-04.* is followed by 2026-01-01"):
            hr.simulate(learners, lambda *_, items=items: iter(items), 4)


def test_a_wide_matrix_is_cut_along_its_rounds():
    losses = xr.DataArray(np.ones((3000, 2)), dims=("model", "time"))
    assert_close(hr.simulate(hr.Hedge(3000), lambda *_: losses, 2).total_loss["Hedge"], [2])


def test_a_common_loss_changes_no_tracking_regret_of_the_reference():
    plain, raised = (
        hr.simulate(hr.Hedge(2, backend="numpy"), Gaussian([common, common + 1], 0), 200)
        for common in (0, 1e15)
    )
    assert_close(raised.tracking_regret["Hedge"], plain.regret["Hedge"])
