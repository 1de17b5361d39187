"""Labels and indexes are read as they were meant, and a frame that cannot be right is refused."""

import copy
import datetime as dt
import enum
import io
import pickle
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pytest
import xarray as xr
from learners import assert_close, both_backends, random_losses, state

import hedgerow as hr

DAYS = pd.date_range("2026-01-01", periods=3)


def as_data_array(frame):
    return xr.DataArray(frame, dims=("when", "model"))


def as_series(frame):
    return [row for _, row in frame.iterrows()]


#: From a pandas frame to the other forms that keep its labels and its index.
INDEXED_FORMS = {
    "pandas": lambda frame: frame,
    "series": as_series,
    "xarray": as_data_array,
    "xarray rows": lambda frame: list(as_data_array(frame)),
    "xarray transposed": lambda frame: as_data_array(frame).rename(when="time").T,
    "xarray dataset": xr.Dataset,
}
LABELLED_FORMS = {**INDEXED_FORMS, "dicts": lambda frame: frame.to_dict("records")}
TEXT_FORMS = {
    **LABELLED_FORMS,
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "batch": pa.RecordBatch.from_pandas,
}
ROW_FORMS = {
    "dict": dict,
    "series": pd.Series,
    "frame": lambda row: pd.DataFrame([row]),
    "xarray": lambda row: xr.DataArray(pd.Series(row)),
}


def each(name, forms):
    return pytest.mark.parametrize(name, forms.values(), ids=forms)


def in_turn(width):
    """The entry points that take the rounds of a matrix in turn."""
    return [
        hr.Hedge(width).run,
        lambda data: hr.Combiner().run(data, np.zeros(3)),
        lambda data: hr.best_sequence(data, 1),
        hr.be_the_leader,
        lambda data: hr.theory.compound_hedge(data, 1, 0),
    ]


def named(array):
    return {f"e{index}": column for index, column in enumerate(array.T)}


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


@each("form", TEXT_FORMS)
def test_every_labelled_form_is_matched_by_name(form):
    losses = form(pd.DataFrame({"b": [1.0, 1.0], "a": [0.0, 0.0]}))
    (learner := hr.Hedge(2)).update({"a": 0, "b": 1})
    assert learner.run(losses).expert_losses.tolist() == [0, 3]
    result = hr.Combiner(hr.BOA(2, prior={"a": 3, "b": 1})).run(losses, [np.nan] * 2, record="weights")
    assert np.asarray(result.predictions).tolist() == [0.25, 0.25]
    assert hr.best_sequence(losses, 0).labels == hr.best_convex(losses, [0, 0]).labels == ("b", "a")
    assert hr.be_the_leader(losses, perturbation={"a": 0, "b": 9}).total_loss == 2


@each("form", ROW_FORMS)
def test_each_row_of_a_list_is_matched_by_itself(form):
    rows = [form({"a": 1, "b": 5}), form({"b": 5, "a": 1})]
    assert list(hr.Combiner().run(rows, [1, 1]).predictions) == [3, 1]
    assert hr.best_sequence(rows, 0).loss == 2
    for data in (rows, iter(rows), iter([rows]), [[0, 0], *rows]):
        assert hr.Hedge(2).run(data).expert_losses.tolist() == [2, 10]


@both_backends
def test_named_tuples_are_matched_to_known_labels(backend):
    rows = list(pd.DataFrame({"a": [0.0, 0.0], "b": 1.0}).itertuples(index=False))
    learner = hr.Hedge(2, eta=1, prior={"b": 1, "a": 0}, backend=backend)
    combiner = hr.Combiner(learner)
    assert learner.update(rows[0]) == combiner.predict(rows[0]) == 1
    assert combiner.run(rows, [5, 5]).predictions.tolist() == [1, 1]
    assert (learner.run(rows).total_loss, learner.run(iter(rows)).total_loss) == (3, 5)
    renamed = pd.DataFrame({"b 1": [1.0], "a 1": 0.0}).itertuples(index=False)
    assert learner.update(next(renamed)) == 1


def test_xarray_results_have_the_coordinates():
    forecasts = as_data_array(pd.DataFrame({"b": 3.0, "a": 1.0}, DAYS)).T
    result = hr.Combiner(hr.BOA(2, prior={"a": 3, "b": 1})).run(forecasts, [np.nan] * 3, record="weights")
    assert_close(result.predictions.sel(when=DAYS[1]), 1.5)
    assert_close(result.history["weights"].sel(when=DAYS[1], model="a"), 0.75)
    assert_close(result.summary()["a"]["final weight"], 0.75)
    result = hr.Hedge(2, prior={"a": 1, "b": 0}).run(forecasts.to_dataset("model"), record="weights")
    assert result.history["weights"].sel(when=DAYS[1], expert="a") == 1
    with pytest.raises(ValueError, match="variable 'x' of losses has the dimensions"):
        hr.Hedge(2).run(forecasts.to_dataset(name="x"))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_an_empty_column_name(frame):
    weights = hr.Hedge(2).run(frame({"": [0.0, 1], "b": [1.0, 0]}), record="weights").history["weights"]
    assert np.asarray(weights[""])[0] == 0.5


class TestNumbersNameTheExperts:
    def test_after_rounds_without_labels(self):
        learner = hr.Hedge(3, eta=50)
        learner.update([1, 1, 0])
        learner.update({2: 0, 0: 1, 1: 1})
        assert learner.act() == 2
        assert learner.run([pd.Series({1: 1, 2: 0, 0: 1})]).expert_losses.tolist() == [3, 3, 0]

    @each("form", ROW_FORMS)
    def test_in_a_row(self, form):
        def answers(row):
            weights = np.full(3, 1 / 3)
            return [
                hr.Hedge(3, prior=row).weights,
                hr.Hedge(3, prior=[1, 0, 0]).update(row),
                hr.Hedge(3, prior={"a": 1, "b": 0, "c": 0}).update(row),
                hr.Combiner().predict([1, 2, 4], awake=row),
                hr.be_the_leader([[0, 0.1, 0.2]], perturbation=row).total_loss,
                hr.kernels.hedge_weights(row, 1),
                (hr.kernels.fixed_share_update(weights, row, 1, 0.1), *weights),
                hr.kernels.perturbed_argmax(row, np.zeros(3)),
                hr.theory.ftpl_probabilities(row, 0.5),
                hr.environments.Bernoulli(row).means,
            ]

        for found, expected in zip(
            answers(form({2: 0.9, 0: 0.1, 1: 0.5})), answers([0.1, 0.5, 0.9]), strict=True
        ):
            assert_close(found, expected)

    @each("form", LABELLED_FORMS)
    def test_in_a_matrix(self, form):
        losses = random_losses(4, 3)
        data = form(pd.DataFrame(losses)[[2, 0, 1]])
        result = hr.Hedge(3).run(data)
        assert result.labels == (0, 1, 2)
        assert_close(result.expert_losses, losses.sum(axis=0))
        assert hr.best_sequence(data, 3).path.tolist() == losses.argmin(axis=1).tolist()
        assert_close(hr.theory.compound_hedge(data, 1, 0), hr.theory.compound_hedge(losses, 1, 0))

    def test_but_not_the_rounds_of_outcomes(self):
        assert hr.Combiner().run([[1.0], [2.0]], pd.Series([1.0, 2.0], [1, 0])).mean_loss == 0

    def test_unless_some_of_them_are_names(self):
        with pytest.raises(ValueError, match=r"missing \[2\], new \[0\]"):
            hr.Hedge(2, prior={1: 1, 2: 1}).update({0: 0, 1: 1})


BERLIN = ZoneInfo("Europe/Berlin")
KINDS = {
    "floats": [0.5, 0.1],
    "whole floats": [1.0, 0.0],
    "integers": [20, 10],
    "bools": [True, False],
    "nulls": [None, np.nan, pd.NaT, pd.NA],
    "tuples": [("b", 0.5), ("a", dt.date(2026, 1, 1))],
    "dates": [dt.date(2026, 1, 2), dt.date(9999, 1, 1)],
    "datetimes": [dt.datetime(2026, 10, 25, 2, tzinfo=BERLIN), dt.datetime(2026, 1, 1, tzinfo=dt.UTC)],
    "timestamps": list(DAYS[:2].as_unit("ns").tz_localize(BERLIN) + pd.Timedelta(1)),
    "periods": [pd.Period("2026-01"), pd.Period("2026Q1"), pd.Period("2026-01-07", "W")],
    "numpy": [np.datetime64("2026-01"), np.float32(0.1), np.timedelta64(3, "h")],
    "spans": [dt.timedelta(1, 2, 3), pd.Timedelta(5), dt.time(9, 30), range(3)],
    "exact": [Decimal("0.10"), Fraction(1, 3), 1j, 2**70, np.inf],
    "bytes and sets": [b"\xff", frozenset({1})],
    "intervals": [pd.Interval(0, 0.5), pd.Interval(*DAYS[:2], closed="left")],
}


def copies(model, folder):
    model.save(folder / "saved")
    return [model, hr.load(folder / "saved"), pickle.loads(pickle.dumps(model)), copy.deepcopy(model)]


@each("labels", KINDS)
def test_labels_come_back_as_they_were_given(labels, tmp_path):
    frame = pd.DataFrame([range(len(labels))], columns=pd.Index(labels, object, tupleize_cols=False))
    learner, combiner, shown = hr.Hedge(len(labels)), hr.Combiner(), repr(tuple(labels))
    assert learner.run(frame).best_label is labels[0]
    assert set(labels) < set(combiner.run(frame, [0.5]).summary())
    for twin in copies(learner, tmp_path):
        result = twin.run(frame.iloc[:, ::-1], record="weights")
        assert repr(result.labels) == repr(tuple(result.history["weights"].columns)) == shown
        assert result.expert_losses.tolist() == [2 * expert for expert in range(len(labels))]
    assert {repr(twin.labels) for twin in copies(combiner, tmp_path)} == {shown}


def test_typed_columns_keep_their_type():
    assert hr.Hedge(2).run(pd.DataFrame([[1.0, 0.0]], columns=[0.1, 0.5])).best_label == 0.5
    columns = pd.MultiIndex.from_product([["arima"], [1, 2]], names=["model", "order"])
    result = hr.Hedge(2).run(pd.DataFrame([[1.0, 0.0]], columns=columns), record="weights")
    assert result.best_label == ("arima", 2)
    assert result.history["weights"].columns.identical(columns)


class Model(enum.Enum):
    ARIMA = 1


def test_a_label_that_cannot_be_saved_loses_no_file_and_still_pickles(tmp_path):
    hr.Hedge(5).save(tmp_path / "saved")
    learner = hr.Hedge(2, prior={("a", Model.ARIMA): 1, "b": 1})
    for model in (learner, hr.Combiner(learner)):
        with pytest.raises(TypeError, match=r"cannot save a label .*Model\.ARIMA"):
            model.save(tmp_path / "saved")
        assert pickle.loads(pickle.dumps(model)).labels == copy.deepcopy(model).labels == learner.labels
    assert [hr.load(path).n_experts for path in tmp_path.iterdir()] == [5]


#: Release 0.1.0 saved `Hedge(3)` after one round of `pd.DataFrame([[1, 2, 3]], columns=columns)`.
OLD_COLUMNS = {
    "numbers": [2, 0, 1],
    "mixed": [True, None, Decimal("0.5")],
    "floats": pd.Index([0.3, 0.1, 0.2], "float32"),
    "tuples": pd.MultiIndex.from_product([["a"], [3, 1, 2]]),
    "times": DAYS.tz_localize(BERLIN),
}


@pytest.mark.parametrize("kind", OLD_COLUMNS)
def test_labels_that_format_1_saved_still_match(kind):
    learner = hr.load(Path(__file__).parent / f"data/saved/format-1/labels-{kind}.hedgerow")
    frame = pd.DataFrame([[1, 2, 3]], columns=OLD_COLUMNS[kind])
    learner.update(frame.iloc[0, ::-1])
    learner.update([1, 2, 3])
    assert learner.run(frame.iloc[:, [1, 2, 0]]).expert_losses.tolist() == [4, 8, 12]


def test_two_labelled_arguments_are_matched_by_name():
    assert hr.kernels.perturbed_argmax({"a": 1, "b": 0}, pd.Series({"b": 5, "a": 0})) == 1
    with pytest.raises(ValueError, match=r"missing \['b'\], new \['c'\]"):
        hr.kernels.perturbed_argmax({"a": 1, "b": 0}, {"a": 0, "c": 0})


class TestAMaskFollowsItsData:
    @pytest.fixture
    def combiner(self):
        combiner = hr.Combiner()
        combiner.run(pd.DataFrame({"a": [10.0], "b": [10.0]}), [10.0])
        return combiner

    @each("form", TEXT_FORMS)
    def test_in_a_run(self, combiner, form):
        frame = pd.DataFrame({"b": [-999.0], "a": [10.0]})
        plain = (frame != -999).to_numpy()
        for mask in (plain, plain.tolist(), pd.DataFrame(plain), [pd.Series(plain[0])], [{"a": 1, "b": 0}]):
            assert np.asarray(combiner.run(form(frame), [10.0], awake=mask).predictions).tolist() == [10]

    @each("form", ROW_FORMS)
    def test_in_a_round(self, combiner, form):
        row = form({"b": -999.0, "a": 10.0})
        for mask in ([0, 1], np.array([0.0, 1.0]), pd.Series([0, 1]), {"a": 1, "b": 0}):
            assert combiner.predict(row, mask) == combiner.update(row, 10.0, mask) == 10
        with pytest.raises(ValueError, match="awake has 3 values"):
            combiner.predict(row, [0, 1, 1])

    def test_when_both_are_transposed(self, combiner):
        forecasts = as_data_array(pd.DataFrame({"b": -999.0, "a": 10.0}, DAYS[:2])).T
        labelled = forecasts != -999
        for mask in (labelled, labelled.T, labelled.drop_vars("when"), labelled.values):
            assert combiner.run(forecasts, [10, 10], mask).predictions.values.tolist() == [10, 10]

    def test_row_by_row(self, combiner):
        rows = [{"b": -999, "a": 10}, {"a": 10, "b": -999}, {"b": -999, "a": 10}]
        assert (
            list(combiner.run(rows, [10] * 3, awake=[[0, 1], [1, 0], {"a": 1, "b": 0}]).predictions)
            == [10] * 3
        )

    def test_among_numbered_experts(self):
        assert hr.Combiner().predict({1: -999, 0: 10}, [0, 1]) == 10
        assert hr.be_the_leader(pd.DataFrame({1: [2.0], 0: [1.0]}), perturbation=[9, 0]).total_loss == 2


SAME_DAYS = {
    "seconds": DAYS.as_unit("s"),
    "nanoseconds": DAYS.as_unit("ns"),
    "dates": pd.Index(DAYS.date),
    "datetimes": pd.Index(DAYS.to_pydatetime(), object),
    "numpy": pd.Index(list(DAYS.to_numpy("M8[D]")), object),
    "periods": DAYS.to_period(),
    "categories": pd.CategoricalIndex(DAYS),
    "arrow times": DAYS.astype("timestamp[ms][pyarrow]"),
    "arrow dates": pd.Index(DAYS.date, "date32[pyarrow]"),
}


class TestEqualInstantsLineUp:
    @each("days", SAME_DAYS)
    @each("form", {**INDEXED_FORMS, "arrow": pa.Table.from_pandas})
    def test_in_indexes(self, form, days):
        forecasts = form(pd.DataFrame({"a": 1.0, "b": 3.0}, DAYS))
        assert hr.Combiner().run(forecasts, pd.Series(2.0, days)).mean_loss == 0
        with pytest.raises(ValueError, match="does not line up"):
            hr.Combiner().run(form(pd.DataFrame({"a": 1.0}, DAYS.shift(1))), pd.Series(2.0, days))

    @pytest.mark.parametrize(
        "index", [lambda times: times, lambda times: pd.MultiIndex.from_product([["x"], times])]
    )
    def test_across_zones(self, index):
        hours = pd.date_range("2026-10-25", periods=3, freq="h", tz="UTC")
        frame = pd.DataFrame({"a": 1.0, "b": 3.0}, index(hours.tz_convert(BERLIN)))
        outcomes = pd.Series(2.0, index(hours))
        assert hr.Combiner().run(frame, outcomes).mean_loss == 0
        assert hr.Combiner().run(as_series(frame), xr.DataArray(outcomes)).mean_loss == 0
        with pytest.raises(ValueError, match="does not line up"):
            hr.Combiner().run(frame, pd.Series(2.0, index(hours.tz_localize(None))))

    def test_but_text_that_only_looks_like_dates_must_be_equal(self):
        frame = pd.DataFrame({"a": [1.0, 3.0]}, ["2019-20", "2020-21"])
        outcomes = pd.Series([2.0, 4.0], frame.index.tolist())
        assert hr.Combiner().run(frame, outcomes).mean_loss == 1
        with pytest.raises(ValueError, match="does not line up"):
            hr.Combiner().run(frame, outcomes[::-1])

    @each("days", SAME_DAYS)
    def test_as_labels(self, days):
        learner = hr.Hedge(3, prior=pd.Series([1, 0, 0], DAYS))
        assert learner.update(pd.Series([7, 8, 9], days)[::-1]) == 7
        learner = hr.Hedge(2, prior={("x", DAYS[0]): 1, ("x", DAYS[1]): 0})
        assert learner.update({("x", days[1]): 8, ("x", days[0]): 7}) == 7


BACKWARDS = {
    **{name: days[::-1] for name, days in SAME_DAYS.items()},
    "text": DAYS[::-1].astype(str),
    "repeated": DAYS[[0, 1, 0]],
    "across a gap": pd.DatetimeIndex([DAYS[1], None, DAYS[0]]),
    "stacked": pd.MultiIndex.from_product([["x", "y"], DAYS[:2]])[:3],
}


class TestTimeRunsForwards:
    @each("index", BACKWARDS)
    def test_in_any_index(self, index):
        frame, message = pd.DataFrame({"a": 1.0, "b": 3.0}, index), "backwards.*2026-01-0.*2026-01-0"
        for call in in_turn(2):
            with pytest.raises(ValueError, match=message):
                call(frame)
        with pytest.raises(ValueError, match=message):
            hr.Combiner().run(frame.to_numpy(), pd.Series(2.0, index))
        with pytest.raises(ValueError, match=message):
            hr.Hedge(2).run(as_series(frame))
        assert hr.best_convex(frame, pd.Series(2.0, index)).mean_loss < 1e-20

    @each("form", {**INDEXED_FORMS, "arrow": pa.Table.from_pandas})
    def test_in_any_form(self, form):
        for call in in_turn(2):
            with pytest.raises(ValueError, match=r"2026-01-03.* is followed by 2026-01-02"):
                call(form(pd.DataFrame({"a": 1.0, "b": 3.0}, DAYS[::-1])))

    def test_in_dates_with_slashes(self):
        frame = pd.DataFrame({"a": 1.0, "b": 3.0}, DAYS.strftime("%Y/%m/%d %H:%M"))
        assert hr.Combiner().run(frame, pd.Series(2.0, DAYS)).mean_loss == 0
        for data in (frame[::-1], as_series(frame[::-1])):
            with pytest.raises(ValueError, match=r"2026/01/03.* is followed by 2026/01/02"):
                hr.Hedge(2).run(data)

    def test_from_block_to_block(self):
        frame, learner = pd.DataFrame({"a": 1.0, "b": 3.0}, DAYS), hr.Hedge(2)
        before = state(learner)
        with pytest.raises(ValueError, match=r"2026-01-03.* is followed by 2026-01-01"):
            learner.run([frame, frame])
        assert (state(learner), learner.labels) == (before, None)

    def test_but_may_stand_still_and_other_indexes_are_free(self):
        for index in (DAYS[[0, 0, 1]], [500, 300, 900], ["c", "b", "a"]):
            assert hr.Hedge(1).run(pd.DataFrame({"a": 1.0}, index)).rounds == 3


@pytest.mark.parametrize("name", [None, "id"])
def test_a_stored_index_is_not_an_expert(name):
    frame = pd.DataFrame({"a": 1.0, "b": 1.0}, pd.Index([500, 300, 900], name=name))
    table = pa.Table.from_pandas(frame)
    assert hr.Combiner().run(table, [1, 1, 1]).labels == ("a", "b")
    assert hr.Hedge(2).run(table.to_reader(2)).labels == ("a", "b")
    assert hr.Hedge(1).run(table.select(["b"])).labels == ("b",)


@pytest.mark.parametrize("index", [None, [500, 300, 900]])
@pytest.mark.parametrize(
    ("read", "column"), [(pd.read_csv, "'Unnamed: 0'"), (pl.read_csv, "''"), (pyarrow.csv.read_csv, "''")]
)
def test_row_numbers_are_not_an_expert(read, column, index):
    frame = read(io.BytesIO(pd.DataFrame({"a": [1.5] * 3, "b": 1.0}, index).to_csv().encode()))
    rows = pa.table(frame).to_pylist()
    calls = [*in_turn(3), lambda data: hr.best_convex(data, [1, 1, 1])]
    for call, data in [
        *((call, data) for call in calls for data in (frame, rows)),
        *(
            (call, data)
            for call in (hr.Hedge(3).update, hr.Combiner().predict)
            for data in (frame[:1], rows[0])
        ),
    ]:
        with pytest.raises(ValueError, match=f"column {column} of .* holds row numbers"):
            call(data)


def test_an_expert_may_be_called_index():
    assert hr.Hedge(2).run(pd.DataFrame({"index": [0, 1, 0], "": [0, 1, 1]})).best_label == "index"
    with pytest.raises(ValueError, match="'index' of losses holds row numbers"):
        hr.Hedge(2).run(pd.DataFrame({"a": [0, 1, 0]}).reset_index())


class TestTheOutcomeIsNotAnExpert:
    FRAME = pd.DataFrame({"price": [1.1, 4, 2], "a": [2.0, 3, 2], "b": [0.0, 5, 1]})

    @each("form", TEXT_FORMS)
    def test_under_any_name(self, form):
        price, combiner = self.FRAME["price"], hr.Combiner()
        for outcomes in (price, price.rename("y"), price.tolist(), price.to_numpy("f4"), price.to_frame()):
            for call in (combiner.run, hr.best_convex):
                with pytest.raises(ValueError, match="'price' of forecasts is the outcome"):
                    call(form(self.FRAME), outcomes)
        assert combiner.learner is None

    def test_under_its_own_name_one_round_is_enough(self):
        first = self.FRAME[:1]
        for call in (hr.Combiner().run, hr.Combiner().update):
            for outcome in (first["price"], first[["price"]]):
                with pytest.raises(ValueError, match="'price' of forecasts is the outcome"):
                    call(first, outcome)

    def test_of_yes_or_no_it_takes_many_rounds(self):
        frame = pd.DataFrame({"right": [0, 1] * 10, "unsure": 0.5})
        assert hr.Combiner().run(frame[:19], frame["right"][:19].tolist()).final_weights[0] == 1
        with pytest.raises(ValueError, match="'right' of forecasts is the outcome"):
            hr.Combiner().run(frame, frame["right"].tolist())

    def test_a_known_expert_may_have_a_perfect_batch(self):
        (combiner := hr.Combiner()).run(self.FRAME, [1, 3, 3])
        assert combiner.run(self.FRAME, self.FRAME["a"].tolist()).summary()["a"]["mean loss"] == 0
        with pytest.raises(ValueError, match="'price' of forecasts is the outcome"):
            combiner.run(self.FRAME, self.FRAME["price"])

    def test_but_an_honest_forecaster_may_be_exact(self):
        frame, price = self.FRAME, self.FRAME["price"]
        for forecasts, outcomes in [
            (frame[:2], price[:2].to_numpy()),
            (frame.assign(price=2.0), [2.0] * 3),
            (frame, [1.1, 4, 3]),
            (frame, price.shift(-1, fill_value=3)),
            (frame.to_numpy(), price),
        ]:
            assert hr.Combiner().run(forecasts, outcomes).scored_rounds == len(outcomes)


@pytest.mark.parametrize("index", [pd.Index([1.0, 3.0]), pd.RangeIndex(1, 5, 2), pd.Index([1, 3], "Int64")])
def test_an_index_is_an_array_of_its_values(index):
    assert hr.Combiner().run([[0.0], [0.0]], index).mean_loss == 5
    assert_close(hr.Hedge(2, prior=index).update(index), 2.5)
    assert_close(hr.Hedge(2, eta=1).run([index]).expert_losses, [1, 3])
