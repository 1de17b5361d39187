"""Any array gives the clean result, and bad input is named and loses nothing."""

import inspect
import io
import subprocess
import sys
import tracemalloc
from decimal import Decimal

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xarray as xr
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


def in_pandas(array):
    return pd.DataFrame(array) if array.ndim > 1 else pd.Series(array)


def encoded(column):
    return pa.chunked_array([column[:2], column[2:]]).dictionary_encode()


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
    "arrow batch": lambda a: pa.record_batch(named(a)) if a.ndim > 1 else pa.chunked_array([a[:1], a[1:]]),
    "arrow batches": lambda a: pa.table(named(a)).to_batches(7) if a.ndim > 1 else pa.array(a),
    "arrow encoded": lambda a: (
        pa.table({k: encoded(v) for k, v in named(a).items()}) if a.ndim > 1 else encoded(a)
    ),
    "polars Int128": lambda a: (
        pl.DataFrame(named(a)).cast(pl.Int128) if a.ndim > 1 else pl.Series(a).cast(pl.Int128)
    ),
    **{
        f"pandas {dtype}": lambda a, dtype=dtype: in_pandas(a).astype(dtype)
        for dtype in [
            "object",
            "Sparse[float]",
            "Sparse[int]",
            "Sparse[bool]",
            "category",
            "boolean",
            "double[pyarrow]",
        ]
    },
    "pandas decimals": lambda a: in_pandas(np.frompyfunc(Decimal, 1, 1)(a)),
    "pandas arrow decimals": lambda a: in_pandas(a).astype(pd.ArrowDtype(pa.decimal128(5, 1))),
    "bools of 255": lambda a: (255 * a).astype("u1").view(bool),
    "pandas bools of 255": lambda a: in_pandas((255 * a).astype("u1").view(bool)),
    "dicts": lambda a: pd.DataFrame(named(a)).to_dict("records") if a.ndim > 1 else a,
    "series": lambda a: list(map(pd.Series, a)) if a.ndim > 1 else a,
    "xarray": xr.DataArray,
    "xarray rows": lambda a: list(xr.DataArray(a)),
    "xarray transposed": lambda a: xr.DataArray(a, dims=["time", "model"][: a.ndim]).T,
    "xarray dataset": lambda a: pd.DataFrame(named(a)).to_xarray() if a.ndim > 1 else xr.DataArray(a),
    "dask": lambda a: da.from_array(a, chunks=7),
}
every_form = pytest.mark.parametrize("form", ARRAY_FORMS.values(), ids=ARRAY_FORMS)


def everything(matrix, vector, column, shape=None):
    """The answers of every entry point, given a matrix, one of its rows and one of its columns."""
    rounds, n = shape or (len(column), len(vector))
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
        np.asarray(hr.Combiner().run(random_losses(rounds, n), column, awake=matrix).predictions),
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
    "name",
    ["?", "i2", "f4", "fortran", "fortran u1", "strided", "part of a wider array", "list", "bools of 255"],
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


@pytest.mark.parametrize(
    "name", ["f4", "u1", "i2", ">f8", "fortran", "reversed", "unaligned", "pandas", "?", "xarray"]
)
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
    "eta": [-1, np.nan, -np.inf, "1", 10**400],
    "alpha": [-0.1, 1.1, np.nan],
    "epsilon": [0, 1.5, np.nan, 1e-305],
    "decay": [-1, np.nan, np.inf],
    "optimistic": [1, None],
    "memory": [-0.1, 1.1, np.nan],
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


def test_numeric_columns_of_any_type_may_have_nulls():
    frame = pd.DataFrame({"a": np.ones(150), "late": [None] * 100 + [2.0] * 50}, dtype=object)
    floats = frame.astype(float)
    table = pa.table({"a": floats["a"], "late": encoded(pa.array(floats["late"]))})
    expected = hr.Combiner().run(floats.to_numpy(), np.ones(150)).predictions
    for data in (frame, table, *map(floats.astype, ["Sparse[float]", "category", "Int8", "int8[pyarrow]"])):
        result = hr.Combiner().run(data, np.ones(150))
        assert (result.scored_rounds, np.asarray(result.predictions).tolist()) == (150, expected.tolist())
    assert hr.Combiner().run(np.ones((150, 2)), table["late"]).scored_rounds == 50


def test_any_true_byte_is_one():
    losses = np.array([[255, 0], [255, 255]], np.uint8).view(bool)  # as Pillow makes them
    for data in (losses, losses[::-1], iter(losses), da.from_array(losses)):
        assert hr.Hedge(2).run(data).expert_losses.tolist() == [2, 1]


def test_parquet_streams_in_batches():
    table = pa.table({"a": [1.0, 3.0], "b": [2.0, 1.0]})
    pq.write_table(table, file := io.BytesIO())
    for stream in (
        pq.ParquetFile(file).iter_batches(),
        pq.ParquetFile(file).iter_batches(1),
        table.to_reader(1),
    ):
        assert hr.Hedge(2).run(stream).expert_losses.tolist() == [4, 3]
    assert hr.be_the_leader(table.to_reader(1)).best_label == "b"
    assert hr.Combiner().run(table.to_reader(1), [0, 0]).labels == ("a", "b")


@pytest.mark.parametrize("chunks", [-1, (70_000, 10), (999, -1)])
@pytest.mark.parametrize("wrap", [lambda lazy: lazy, lambda lazy: xr.DataArray(lazy, {"dim_1": range(20)})])
def test_a_lazy_array_is_computed_once(chunks, wrap):
    values, computed = random_losses(150_000, 20), []
    lazy = da.from_array(values, chunks, name=False).map_blocks(
        lambda block: computed.append(block.size) or block, meta=values[:0]
    )
    for call in (
        lambda data: hr.Hedge(20, eta=0.1).run(data).total_loss,
        lambda data: hr.be_the_leader(data).total_loss,
        lambda data: hr.Combiner().run(data, values.mean(axis=1)).mean_loss,
    ):
        computed.clear()
        assert_close(call(wrap(lazy)), call(values))
        assert sum(computed) == values.size


@pytest.mark.parametrize(
    "form",
    [
        pd.DataFrame,
        lambda columns: pd.DataFrame(columns, dtype=object),
        lambda columns: pd.DataFrame(columns).astype("category"),
        lambda columns: pd.DataFrame(columns).to_xarray(),
        pl.DataFrame,
        pa.table,
    ],
)
def test_a_column_of_text_shows_its_first_value_that_is_no_number(form):
    with pytest.raises(TypeError, match=r"column 'b' of losses .* '1,5'"):
        hr.Hedge(2).run(form({"a": [1, 2, 3, 4], "b": ["0.5", None, "1,5", "-"]}))


def test_text_in_a_row_is_shown_too():
    for row in ({"a": 1, "b": "n/a"}, pd.Series({"a": 1, "b": "n/a"})):
        with pytest.raises(TypeError, match=r"column 'b' of losses .* 'n/a'"):
            hr.Hedge(2).update(row)
    with pytest.raises(TypeError, match=r"outcomes .* 'n/a'"):
        hr.Combiner().run(np.eye(2), pl.Series(["1", "n/a"]))


def test_arrays_and_dicts_import_no_frame_library():
    program = (
        "import sys, hedgerow as hr; hr.Combiner().run([{'a': 1, 'b': 2}], [1]); hr.Hedge(1).run([[1]]);"
        "print(*{'narwhals', 'pandas', 'pyarrow', 'xarray'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", program]).strip() == b""


def test_arrow_floats_may_be_sliced_chunked_and_null():
    columns = {
        "a": pa.array([9, None, 1, 2, None], pa.float32()),
        "b": pa.array([9, 3, None, 4, 5], pa.float64()),
    }
    table = pa.table(columns)
    chunked = pa.concat_tables([table[1:3], table[:0], table[3:]])
    assert hr.Combiner().predict(chunked).to_pylist() == [3, 1, 3, 5]
