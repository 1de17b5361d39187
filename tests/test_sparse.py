"""Sparse rounds give what their dense rows give."""

import copy
import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from learners import EVERYTHING, assert_close, both_backends, every_class, state

import hedgerow as hr

N = 300
PRIOR = 1e-2 ** (np.arange(N) % 5) * (np.arange(N) % 7 != 3)
LAZY = {
    "Hedge": lambda n=N: hr.Hedge(n, eta=0.3, seed=1),
    "Hedge, steep": lambda: hr.Hedge(N, eta=60, seed=1),
    "Hedge, prior": lambda: hr.Hedge(N, eta=2, prior=PRIOR, seed=1),
    "FixedShare": lambda n=N: hr.FixedShare(n, eta=0.3, alpha=1e-3, seed=1),
    "FixedShare, steep": lambda: hr.FixedShare(N, eta=60, alpha=1e-30, seed=1),
    "FixedShare, prior": lambda: hr.FixedShare(N, eta=2, prior=PRIOR, seed=1),
    "FixedShare, large share": lambda: hr.FixedShare(N, eta=2, alpha=0.9, seed=1),
    "FTPL": lambda n=N: hr.FTPL(n, epsilon=0.3, scale=0.1, seed=1),
    "FollowTheLeader": lambda: hr.FollowTheLeader(N, seed=1),
}
every_lazy_rule = pytest.mark.parametrize("make", LAZY.values(), ids=LAZY)


def scattered(rounds=2500, n=N, low=0):
    """Tenths, whose sums tie inexactly, and many empty rows."""
    rng = np.random.default_rng(0)
    return rng.integers(low, 11, (rounds, n)) / 10 * (rng.random((rounds, n)) < 2 / n)


def leaders_hit():
    """A few experts gain all the weight, lose it again, and so on."""
    losses = scattered(3000)
    losses[:, :2] = np.repeat(np.tile([-1.0, 1.0], 10), 150)[:, None] * [1, 0.999]
    return losses


def comeback():
    """The crowd underflows behind two leaders. One of it comes back by gains, and the rest by waiting."""
    losses = scattered(9000)
    losses[:3000, [0, 150]], losses[3000:6000, 77], losses[6000:, [0, 77, 150]] = -1, -1, 1.001
    return losses


def with_wild_rounds():
    losses = scattered(low=-10)
    losses[100::400] *= 1e7
    losses[700] = 0.25
    return losses


INPUTS = {
    "scattered": scattered(),
    "negative": scattered(low=-10),
    "leaders hit": leaders_hit(),
    "comeback": comeback(),
    "wild": with_wild_rounds(),
}


def assert_same_result(found, expected):
    assert found.rounds == expected.rounds
    assert_close([found.total_loss, found.regret], [expected.total_loss, expected.regret], atol=1e-9)
    assert_close(found.final_weights, expected.final_weights, atol=1e-290)
    assert_close(found.expert_losses, expected.expert_losses, atol=1e-9)
    assert_close(found.curve, expected.curve, atol=1e-8)
    assert found.regret_bound == expected.regret_bound


@every_lazy_rule
@pytest.mark.parametrize("name", INPUTS)
def test_a_sparse_run_is_the_dense_one(make, name):
    losses, record = INPUTS[name], ["loss", "regret", "actions"]
    expected, found = (make().run(form(losses), record=record) for form in (np.array, scipy.sparse.csr_array))
    assert found.history["actions"].tolist() == expected.history["actions"].tolist()
    assert_close(found.history["loss"], expected.history["loss"])
    assert_close(found.history["regret"], expected.history["regret"], atol=1e-8)
    assert_same_result(found, expected)
    assert_same_result(make().run(payoffs=scipy.sparse.csr_array(-losses)), expected)


@every_lazy_rule
def test_sparse_and_dense_rounds_mix_with_looks_and_copies(make, tmp_path):
    rng, (learner, dense) = np.random.default_rng(1), (make(), make())
    for t, row in enumerate(INPUTS["negative"][:1200]):
        assert learner.act() == dense.act()
        experts = rng.permutation(np.flatnonzero(row))
        paid = learner.update(row) if t % 97 == 5 else learner.update(row[experts], experts=experts)
        assert_close([paid, learner.regret], [dense.update(row), dense.regret])
        if t % 211 == 0:
            assert_close(learner.weights, dense.weights, atol=1e-290)
            learner.save(tmp_path / "sparse")
            assert_close(hr.load(tmp_path / "sparse", "numpy").weights, dense.weights, atol=1e-290)
            learner = hr.load(tmp_path / "sparse") if t % 2 else copy.copy(learner)
    assert_close(hr.Batch([learner] * 5).weights[4], dense.weights, atol=1e-290)


@pytest.mark.parametrize("name", ["Hedge", "FixedShare", "FTPL"])
def test_a_million_rounds_on_the_same_few_experts(name):
    rounds, n = 1_000_000, 64
    losses = np.zeros((rounds, n), np.float32)
    losses[::2, :3], losses[1::2, :3] = [-0.7, -0.1, 0.1], [0.7, 0.1, -0.1]
    losses[np.arange(rounds), 3 + np.arange(rounds) % 61] = 1e-4
    learners = LAZY[name](n), LAZY[name](n)
    assert_same_result(learners[0].run(scipy.sparse.csr_array(losses)), learners[1].run(losses))


@pytest.mark.parametrize("name", ["Hedge", "FixedShare", "FTPL"])
def test_many_experts_are_never_made_dense(name):
    """Beyond the cache, where single experts are carried and summed, and with rows that would take 3 GB."""
    n, rounds = 100_000, 4000
    losses = scipy.sparse.random_array((rounds, n), density=2 / n, rng=0, format="csr")
    losses.data -= 0.7
    learner = LAZY[name](n)
    tracemalloc.start()
    result = learner.run(losses, record="actions")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * n
    dense = LAZY[name](n).run((losses[t : t + 100].toarray() for t in range(0, 1100, 100)), record="actions")
    assert result.history["actions"][:1100].tolist() == dense.history["actions"].tolist()
    assert_close(result.expert_losses, losses.sum(axis=0))
    assert_close(result.curve.loss[result.curve.rounds == 1024], dense.curve.loss[dense.curve.rounds == 1024])


@every_class
@both_backends
def test_every_learner_takes_sparse_input(make, backend):
    losses = scattered(40, 50)
    expected = make(50, backend=backend).run(losses, record=EVERYTHING)
    found = make(50, backend=backend).run(scipy.sparse.csr_array(losses), record=EVERYTHING)
    for name in EVERYTHING:
        assert_close(found.history[name], expected.history[name])
    if not make.is_bandit:
        learner = make(50, backend=backend)
        paid = [learner.update(row[row > 0], experts=np.flatnonzero(row)) for row in losses]
        assert_close(paid, expected.history["loss"])


def with_duplicates(dense):
    """Unsorted, with each entry in two halves, and a zero that is stored."""
    rows = [np.r_[np.flatnonzero(row)[::-1], np.flatnonzero(row), 0] for row in dense]
    values = np.concatenate([np.r_[row[at[:-1]] / 2, 0] for row, at in zip(dense, rows, strict=True)])
    return scipy.sparse.csr_array(
        (values, np.concatenate(rows), np.cumsum([0, *map(len, rows)])), dense.shape
    )


@pytest.mark.parametrize(
    "form",
    [
        *(getattr(scipy.sparse, f"{kind}_array") for kind in ["csr", "csc", "coo", "lil", "dok", "bsr"]),
        scipy.sparse.csr_matrix,
        with_duplicates,
        lambda dense: with_duplicates(dense).tocoo(),
        lambda dense: scipy.sparse.csr_array(dense > 0),
        lambda dense: scipy.sparse.csr_array(dense.astype("f4")),
        lambda dense: scipy.sparse.csr_array((dense * 10).astype("i1")),
    ],
)
def test_a_scipy_matrix_means_what_its_toarray_does(form):
    matrix, make = form(scattered(60)), LAZY["FixedShare"]
    dense, stored = matrix.toarray(), matrix.nnz
    expected = make().run(dense)
    rows = [matrix.tocsr()[[t]].asformat(matrix.format) for t in range(60)]
    for data in (matrix, rows, iter(rows), iter(matrix.tocsr()), [matrix.tocsr()[:0], matrix]):
        assert_same_result(make().run(data), expected)
    learner = make()
    assert_close(sum(map(learner.update, rows)), expected.total_loss)
    assert_close(hr.Batch(make(), 4).run(matrix).total_loss, [expected.total_loss] * 4)
    assert hr.best_sequence(matrix, 1).loss == hr.best_sequence(dense, 1).loss
    assert matrix.nnz == stored


def test_sparse_rows_may_follow_dense_ones_in_a_list():
    losses, make = scattered(6), LAZY["Hedge"]
    matrix, outcomes = scipy.sparse.csr_array(losses), np.arange(6.0)
    for rest in (list(matrix[1:]), [matrix[1:]]):
        assert_same_result(make().run([losses[0], *rest]), make().run(losses))
    assert hr.best_sequence(list(matrix), 1).loss == hr.best_sequence(losses, 1).loss
    found, expected = (hr.Combiner().run(rows, outcomes) for rows in (list(matrix), losses))
    assert_close(found.predictions, expected.predictions)


def test_a_batch_takes_sparse_rounds_for_each_member():
    losses = scattered(900).reshape(300, 3, N)
    expected = hr.Batch(LAZY["Hedge"](), 3).run(losses)
    stack, rounds = scipy.sparse.coo_array(losses), [*map(scipy.sparse.csr_array, losses)]
    for data in (stack, [stack], iter([stack]), rounds, iter(rounds)):
        found = hr.Batch(LAZY["Hedge"](), 3).run(data)
        assert_close(found.total_loss, expected.total_loss)
        assert_close(found.final_weights, expected.final_weights)


def test_a_game_takes_sparse_payoffs():
    payoffs, player = np.diag([1.0, 2, 3]), hr.Hedge(3, eta=1)
    found, expected = (
        hr.play(player, player, form(payoffs), rounds=9) for form in (scipy.sparse.csr_array, np.array)
    )
    assert_close(found.gap, expected.gap)


@pytest.mark.parametrize(
    "experts", [[7, 2], (7, 2), range(7, 0, -5), np.array([7, 2], "i4"), np.array([7, 0, 2], "u1")[::2]]
)
def test_experts_come_in_any_form_of_integers(experts):
    learner = hr.Hedge(10, eta=1)
    assert learner.update(payoffs=np.float32([1, 2]), experts=experts) == pytest.approx(0.3)
    assert learner.update([], experts=[]) == 0
    assert_close(learner.weights, hr.kernels.hedge_weights([0, 0, -2, 0, 0, 0, 0, -1, 0, 0], 1))


@both_backends
@pytest.mark.parametrize(
    ("values", "experts", "error", "message"),
    [
        ([1, 1], [3, 3], ValueError, "expert 3 twice"),
        ([1, 1, 1], [3, 1, 3], ValueError, "expert 3 twice"),
        ([1], [50], ValueError, "expert 50, but the experts run from 0 to 49"),
        ([1], [-1], ValueError, "expert -1, but"),
        ([1, 1], [3], ValueError, "2 values, but 1 experts"),
        ([1], [3.0], TypeError, "integers"),
        ([1, 1], [True, False], TypeError, "integers"),
        ([1], [[3]], ValueError, "vector"),
        ([1, 1], [[3], [4, 5]], ValueError, "experts must be a vector"),
        ([1, 1], np.ma.array([3, 4], mask=[0, 1]), ValueError, "experts is a masked array"),
        ([0, np.nan], [3, 9], ValueError, "round 1, expert 9: the loss is NaN"),
        ([-1, 1], [3, 9], ValueError, "round 1: expert 9 and expert 3 are 2.0 apart"),
        (scipy.sparse.csr_array((1, 49)), None, ValueError, "50 experts, not 49"),
        (scipy.sparse.csr_array((2, 50)), None, ValueError, "use run"),
        (scipy.sparse.csr_array(np.eye(50)[:1] * 1j), None, TypeError, "complex"),
    ],
)
def test_a_bad_sparse_round_is_named_and_changes_nothing(backend, values, experts, error, message):
    learner = hr.FixedShare(50, horizon=100, backend=backend)
    learner.update([1], experts=[4])
    before = state(learner)
    with pytest.raises(error, match=message):
        learner.update(values, experts=experts)
    assert state(learner) == before


@every_lazy_rule
def test_a_bad_entry_undoes_the_run(make):
    learner, good = make(), scipy.sparse.csr_array(INPUTS["scattered"])
    learner.run(good)
    before, poisoned, astray = state(learner), good.copy(), good.copy()
    poisoned.data[-1], astray.indices[-1] = np.nan, N
    for bad, message in [(poisoned, "the loss is NaN"), (astray, f"expert {N}, but")]:
        with pytest.raises(ValueError, match=message):
            learner.run(bad)
        assert state(learner) == before
    assert_same_result(learner.run(good), make().run(np.tile(INPUTS["scattered"], (2, 1))))


def test_an_infinite_entry_rules_an_expert_out():
    learner = hr.Hedge(50, eta=1)
    assert learner.update([np.inf], experts=[3]) == np.inf
    assert learner.update([-100, 1], experts=[3, 4]) == pytest.approx(1 / 49)
    assert learner.weights[3] == 0
