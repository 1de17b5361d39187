"""Any array gives the clean result, and bad input is named and loses nothing."""

import inspect
import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from learners import assert_close, both_backends, every_class, random_losses, state

import hedgerow as hr


def unaligned(array):
    moved = np.ndarray(array.shape, float, np.zeros(array.nbytes + 1, np.uint8), 1)
    moved[:] = array
    return moved


def in_a_record(array):
    records = np.zeros(array.shape, [("value", "f8"), ("flag", "u1")])
    records["value"] = array
    return records["value"]


def named(array):
    return {f"e{index}": column for index, column in enumerate(array.T)}


ARRAY_FORMS = {
    **{
        dtype: lambda a, dtype=dtype: a.astype(dtype)
        for dtype in ["?", "i1", "u1", "i2", "u4", "i8", "u8", "f2", "f4", "g", ">f8", ">f4", ">i2", "O"]
    },
    "list": lambda a: a.tolist(),
    "tuple of rows": tuple,
    "decimals": lambda a: np.frompyfunc(Decimal, 1, 1)(a),
    "fortran": np.asfortranarray,
    "fortran f4": lambda a: np.asfortranarray(a, "f4"),
    "fortran u1": lambda a: np.asfortranarray(a, "u1"),
    "strided": lambda a: (
        np.repeat(np.repeat(a, 2, axis=0), 3, axis=-1)[::2][..., ::3] if a.ndim > 1 else np.repeat(a, 2)[::2]
    ),
    "part of a wider array": lambda a: np.concatenate([a, a * np.nan], axis=-1)[..., : a.shape[-1]],
    "reversed": lambda a: np.flip(np.flip(a).copy()),
    "unaligned": unaligned,
    "record field": in_a_record,
    "read-only": lambda a: np.broadcast_to(a, a.shape),
    "masked, none hidden": lambda a: np.ma.array(a, mask=False),
    "pandas": lambda a: pd.DataFrame(a) if a.ndim > 1 else pd.Series(a),
    "pandas nullable": lambda a: (pd.DataFrame(a) if a.ndim > 1 else pd.Series(a)).convert_dtypes(),
    "pandas mixed": lambda a: (
        pd.DataFrame(a).astype({0: bool, 1: "Int8"}) if a.ndim > 1 else pd.Series(a, dtype=object)
    ),
    "polars": lambda a: pl.DataFrame(named(a)) if a.ndim > 1 else pl.Series(a),
    "polars mixed": lambda a: (
        pl.DataFrame(named(a)).cast({"e0": pl.Boolean, "e1": pl.Decimal(5, 1)})
        if a.ndim > 1
        else pl.Series(a, dtype=pl.Float32)
    ),
    "arrow": lambda a: pa.table(named(a)) if a.ndim > 1 else pa.array(a),
}
every_form = pytest.mark.parametrize("form", ARRAY_FORMS.values(), ids=ARRAY_FORMS)


def everything(matrix, vector, column):
    """The answers of every entry point, given a matrix, one of its rows and one of its columns."""
    n = len(vector)
    weights = np.full(n, 1 / n)
    return [
        hr.Hedge(n, eta=0.02).run(matrix).final_weights,
        hr.Hedge(n, prior=vector).run(payoffs=matrix).final_weights,
        hr.FixedShare(n, eta=0.3, alpha=0.1, backend="numpy").run(matrix).total_loss,
        hr.FixedShare(n, eta=0.3, alpha=0.1).run(matrix, record="loss").history["loss"],
        hr.Exp3(n, eta=0.01, seed=0).run(matrix).total_loss,
        hr.MLpol(n).update(vector),
        hr.best_sequence(matrix, 2).loss,
        hr.be_the_leader(matrix, perturbation=vector).total_loss,
        np.asarray(hr.Combiner(hr.Hedge(n)).run(matrix, column).predictions),
        np.asarray(hr.Combiner().run(random_losses(len(column), n), column, awake=matrix).predictions),
        hr.Combiner().predict(vector),
        hr.best_convex(matrix, column).mean_loss,
        hr.kernels.hedge_weights(vector, 1),
        hr.kernels.fixed_share_update(weights, vector, 1, 0.1),
        hr.kernels.perturbed_argmax(vector, vector),
        hr.theory.ftpl_probabilities(vector, 0.5),
    ]


@every_form
@pytest.mark.parametrize("n", [3, 19])
def test_every_form_gives_the_clean_result_everywhere(form, n):
    clean = np.round(random_losses(40, n + 1))
    clean[0, 0] = 1
    data = clean[:, :n].copy(), clean[0, :n].copy(), clean[:, n].copy()
    for found, expected in zip(everything(*map(form, data)), everything(*data), strict=True):
        assert_close(found, expected)


@pytest.mark.parametrize(
    "name", ["?", "i2", "f4", "fortran", "fortran u1", "strided", "part of a wider array", "list"]
)
@pytest.mark.parametrize(("rounds", "n"), [(9000, 10), (70, 1500), (37, 9001), (5, 140_001)])
def test_forms_that_span_many_blocks_and_tiles(name, rounds, n):
    clean = np.round(random_losses(rounds, n))
    for make in (lambda: hr.Hedge(n, eta=0.02), lambda: hr.FixedShare(n, eta=0.02, alpha=0.01)):
        assert_close(make().run(ARRAY_FORMS[name](clean)).final_weights, make().run(clean).final_weights)


def test_memory_maps_and_broadcasts(tmp_path):
    losses = random_losses(50, 4)
    np.save(tmp_path / "losses.npy", losses)
    mapped = np.load(tmp_path / "losses.npy", mmap_mode="r")
    assert hr.Hedge(4).run(mapped).total_loss == hr.Hedge(4).run(losses).total_loss
    assert hr.Hedge(4).update(mapped[0]) == hr.Hedge(4).update(losses[0])
    for broadcast in (np.broadcast_to(losses[0], (50, 4)), np.broadcast_to(losses[:, :1], (50, 4))):
        assert_close(hr.Hedge(4).run(broadcast).total_loss, hr.Hedge(4).run(broadcast.copy()).total_loss)


@pytest.mark.parametrize("name", ["f4", "u1", "i2", ">f8", "fortran", "reversed", "unaligned", "pandas"])
def test_no_form_is_copied_whole(name):
    losses = ARRAY_FORMS[name](np.ones((20_000, 100)))
    hr.Hedge(100).run(losses[:1])
    tracemalloc.start()
    hr.Hedge(100, eta=0.01).run(losses)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000 * 100


@every_class
@both_backends
@pytest.mark.parametrize("bad", [np.nan, -np.inf, np.inf, 1e308])
@pytest.mark.parametrize("n", [3, 21, 5000])
def test_a_bad_loss_is_named_and_undoes_the_call(make, backend, bad, n):
    losses, learner = random_losses(45, n), make(n, backend=backend)
    learner.run(losses[:5])
    before, losses[40, n - 2] = state(learner), bad
    for form in (np.asarray, np.asfortranarray, lambda a: a.astype(">f8")):
        with pytest.raises(ValueError, match=f"round 40, expert {n - 2}: the loss is"):
            learner.run(form(losses[5:]))
    if not make.is_bandit:
        with pytest.raises(ValueError, match=f"round 5, expert {n - 2}: the payoff is"):
            learner.update(payoffs=-losses[40])
    with pytest.raises(ValueError, match=f"round 40, expert {n - 2}"):
        learner.run([losses[5:20], losses[20:]])
    assert state(learner) == before
    with pytest.raises(ValueError, match=f"round 40, expert {n - 2}"):
        learner.run(iter([losses[5:20], losses[20], losses[21:]]))
    assert learner.rounds == 21


@both_backends
@pytest.mark.parametrize("kind", [hr.Hedge, hr.FixedShare, hr.FTPL])
@pytest.mark.parametrize("n", [3, 5000])
def test_a_tuned_rate_takes_any_offset_but_no_wider_spread(backend, kind, n):
    losses, learner = (
        2 * random_losses(9, n) + 100 * np.arange(9)[:, None],
        kind(n, horizon=5, scale=2, backend=backend),
    )
    learner.run(losses)
    before, losses[3, 1] = state(learner), 303
    with pytest.raises(ValueError, match=r"round 12: expert 1 .* scale=2"):
        learner.run(losses)
    assert state(learner) == before


@both_backends
@pytest.mark.parametrize("alpha", [0, 0.1, 1e-200])
@pytest.mark.parametrize("n", [2, 5000])
def test_ruling_out_every_expert_is_an_error(backend, alpha, n):
    learner = hr.FixedShare(n, eta=1, alpha=alpha, prior=np.arange(n), backend=backend)
    before, fatal = state(learner), np.where(np.arange(n), np.inf, 0)
    with pytest.raises(ValueError, match="round 0: every expert"):
        learner.update(fatal)
    with pytest.raises(ValueError, match="round 1: every expert"):
        learner.run([np.zeros(n), fatal, np.zeros(n)])
    assert state(learner) == before


BAD_MATRICES = [
    (np.ones((3, 5)), ValueError, r"\(3, 5\).*transposed"),
    (np.ones((0, 3)), ValueError, "zero rounds"),
    ([], ValueError, "zero rounds"),
    (np.ones(3), ValueError, "matrix"),
    (np.ones((2, 2, 3)), ValueError, "matrix"),
    ([[1, 2, 3], [1, 2]], ValueError, "round 1"),
    (np.ones((5, 3), complex), TypeError, "complex"),
    (np.full((5, 3), "1"), TypeError, "text"),
    (np.full((5, 3), "1", object), TypeError, "str"),
    (np.ones((5, 3), "M8[D]"), TypeError, "dates"),
    ("losses.csv", TypeError, "text"),
    (pl.LazyFrame(np.ones((5, 3))), TypeError, "lazy frame"),
    (np.full((5, 3), 10**400), ValueError, "too large for float64"),
    (np.ma.masked_equal(np.eye(5, 3), 1), ValueError, "masked"),
    (list(np.ma.masked_equal(np.eye(5, 3), 1)), ValueError, "masked"),
    (pd.DataFrame({"a": [1] * 5, "b": [1] * 5, "day": pd.date_range("2020", periods=5)}), TypeError, "'day'"),
    (pl.DataFrame({"a": [1] * 5, "city": ["x"] * 5, "b": [1] * 5}), TypeError, "'city'"),
    (pd.DataFrame({"a": [1] * 5, "b": [1] * 5, "note": [1, 1, "x", 1, 1]}), TypeError, "'note'"),
    (pd.DataFrame(np.ones((5, 3)), columns=["a", "b", "a"]), ValueError, "'a'"),
]


@pytest.mark.parametrize(("data", "error", "message"), BAD_MATRICES)
def test_a_bad_matrix_is_named_by_every_entry_point(data, error, message):
    learner, combiner = hr.Hedge(3), hr.Combiner(hr.Hedge(3))
    calls = [learner.run, lambda data: combiner.run(data, np.ones(2 if message == "round 1" else 5))]
    if "transposed" in message:
        message = "transposed"
    else:
        calls += [
            lambda data: hr.best_sequence(data, 1),
            hr.be_the_leader,
            lambda data: hr.theory.compound_hedge(data, 1, 0),
        ]
    for call in calls:
        with pytest.raises(error, match=message):
            call(data)
    assert learner.rounds == combiner.rounds == 0


@both_backends
@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda learner: learner.update(), TypeError, "either losses or payoffs"),
        (lambda learner: learner.run([[0, 0]], payoffs=[[0, 0]]), TypeError, "not both"),
        (lambda learner: learner.update(np.zeros(3)), ValueError, "2 experts, not 3"),
        (lambda learner: learner.update(np.zeros((2, 2))), ValueError, "vector"),
        (lambda learner: learner.update([0, None]), ValueError, "expert 1"),
        (lambda learner: learner.update(np.ma.masked_equal([0.0, 1.0], 1)), ValueError, "masked"),
        (lambda learner: learner.run(iter([])), ValueError, "zero rounds"),
        (lambda learner: learner.run([[0, 0]], record="weight"), ValueError, "record must be one of"),
        (lambda learner: learner.run([[0, 0]], threads=0), ValueError, "threads"),
        (lambda learner: learner.run([[0, 0]], progress="yes"), TypeError, "progress"),
    ],
)
def test_bad_calls(backend, call, error, message):
    learner = hr.Hedge(2, backend=backend)
    with pytest.raises(error, match=message):
        call(learner)
    assert learner.rounds == 0


BAD_PARAMETERS = {
    "n_experts": [0, -1, 2.5, "3", None, True],
    "eta": [0, -1, np.nan, np.inf, "1", 10**400],
    "alpha": [-0.1, 1.1, np.nan],
    "epsilon": [0, 1.5, np.nan, 1e-305],
    "horizon": [0, 1.5, np.nan, np.inf, 10**30],
    "switches": [-1, 0.5],
    "scale": [0, -1, np.nan, np.inf],
    "prior": [[1, 1], [1, -1, 1], [0, 0, 0], [1, np.nan, 1], "uniform"],
    "noise": ["normal", 1],
    "redraw": ["yes"],
    "seed": [-1, 0.5, "0"],
    "backend": ["jax"],
}


@every_class
def test_every_bad_parameter_is_named(make):
    for name in inspect.signature(make.kind).parameters:
        for value in BAD_PARAMETERS[name]:
            with pytest.raises((TypeError, ValueError), match=name):
                make.kind(**{"n_experts": 3, **make.keywords, name: value})


@pytest.mark.parametrize("kind", [hr.FTPL, hr.Exp3, hr.Exp3S])
def test_a_learner_that_cannot_adapt_asks_for_a_rate(kind):
    with pytest.raises(ValueError, match="horizon="):
        kind(3)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_labels_come_back_and_are_matched_by_name(frame):
    losses = random_losses(30, 3)
    columns, learner = named(losses), hr.Hedge(3)
    learner.run(frame(columns)[:10])
    learner.update({"e2": losses[10, 2], "e0": losses[10, 0], "e1": losses[10, 1]})
    learner.update(pd.Series(losses[11, ::-1], ["e2", "e1", "e0"]))
    result = learner.run(frame(columns)[["e1", "e2", "e0"]][12:], record="weights")
    assert_close(result.final_weights, hr.Hedge(3).run(losses).final_weights)
    assert result.labels == ("e0", "e1", "e2") == tuple(result.history["weights"].columns)
    assert result.best_label == f"e{losses.sum(axis=0).argmin()}"
    with pytest.raises(ValueError, match=r"missing \['e2'\], new \['x'\]"):
        learner.update({"e0": 0, "e1": 0, "x": 0})


def test_a_labelled_prior_is_matched_by_name():
    result = hr.Hedge(2, eta=1, prior={"b": 1, "a": 0}).run(pd.DataFrame({"a": [5.0], "b": [7.0]}))
    assert result.total_loss == 7


def test_integer_labels_are_matched_in_a_row_too():
    learner = hr.Hedge(2, eta=1, prior=[1, 0])
    learner.run(pd.DataFrame({1: [0.0], 0: [0.0]}))
    assert learner.update(pd.DataFrame({0: [5.0], 1: [7.0]}).iloc[0]) == 7
