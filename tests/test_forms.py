"""One round, and a small matrix, in each form that the bindings read by themselves."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from learners import assert_close, both_backends, every_class, random_losses, state

import hedgerow as hr
from hedgerow import kernels

ROW = np.array([1.0, 0, 0, 1, 1])
FORMS = {
    **{kind: ROW.astype(kind) for kind in ["f4", "i8", "i4", "u1", "?", ">f8", ">i4", "f2", "u8"]},
    "column": np.column_stack([ROW, 7 + ROW])[:, 0],
    "float32 column": np.column_stack([7 + ROW, ROW]).astype("f4")[:, 1],
    "backwards": ROW[::-1].copy()[::-1],
    "unaligned": np.frombuffer(b"x" + ROW.tobytes(), offset=1),
    "field": np.array([(9, value) for value in ROW], "u1, f8")["f1"],
    "bools that are 255": (255 * ROW).astype("u1").view("?"),
    "list": ROW.tolist(),
    "tuple": tuple(ROW),
    "mixed list": [1, 0.0, np.float32(0), True, Fraction(1)],
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_round_gives_the_bits_of_float64(form):
    def answers(row):
        learner, combiner = hr.FixedShare(5, prior=range(5)), hr.Combiner(hr.MLpol(5))
        batch, weights = hr.Batch(hr.Hedge(5), 9), np.arange(5) / 10
        return [
            *(learner.update(row), learner.update(payoffs=row), learner.run(iter([row, row])).total_loss),
            *(
                combiner.update(row, np.float32(0.25)),
                combiner.update(row, 1, awake=row),
                combiner.predict(row),
            ),
            *(*batch.update(row), *batch.update(payoffs=row)),
            *(*kernels.hedge_weights(row, 2), kernels.fixed_share_update(weights, row, 2, 0.1), *weights),
            kernels.perturbed_argmax(np.arange(5) / 10, row),
        ]

    assert answers(FORMS[form]) == answers(ROW)


@pytest.mark.parametrize(
    ("row", "error", "message"),
    [
        ([0, "1"], TypeError, "text"),
        ([0, None], ValueError, "expert 1: the loss is NaN"),
        ([0, 10**400], ValueError, "too large"),
        ([0, [1]], ValueError, "different lengths"),
        ([], ValueError, "2 experts, not 0"),
        (np.array([0, 1], "m8[ns]"), TypeError, "durations"),
        (np.ma.masked_array([0.0, 1], [0, 1]), ValueError, "masked"),
        (np.array([0, np.nan], "f4"), ValueError, "expert 1: the loss is NaN"),
    ],
)
def test_a_bad_round_in_any_form_is_named(row, error, message):
    before = state(learner := hr.Hedge(2))
    with pytest.raises(error, match=message):
        learner.update(row)
    assert state(learner) == before


@every_class
def test_a_brief_run_is_a_run_like_any_other(make):
    losses, brief, usual = random_losses(90, 6), make(6), make(6)
    for block in (losses, losses.astype("f4")[:, ::-1], np.asfortranarray(losses)):
        first = brief.run(block)
        assert repr(first) == repr(usual.run(block, threads=1))
        assert state(brief) == state(usual)
    losses[80, 2] = np.nan
    with pytest.raises(ValueError, match="round 350, expert 2"):
        brief.run(losses)
    assert state(brief) == state(usual)
    brief.run(losses[:5])
    assert first.rounds == 270


@both_backends
def test_a_bandit_takes_any_kind_of_number(backend):
    bandit = hr.Exp3(2, eta=0.1, backend=backend)
    for one in (1, 1.0, True, np.float32(1), np.uint8(1), np.array(1.0)):
        bandit.act()
        assert bandit.update(one) == 1
    assert bandit.total_loss == 6


@pytest.mark.parametrize("rate", [Decimal("0.5"), Fraction(1, 2), np.array(0.5), np.float32(0.5)])
def test_a_rate_is_anything_that_stands_for_a_real_number(rate):
    assert_close(hr.FixedShare(2, eta=rate, alpha=rate).eta, 0.5)


@pytest.mark.parametrize("rate", ["0.5", True, np.True_, 1j, np.array(1j), np.ones(1), np.timedelta64(1)])
def test_a_rate_is_nothing_else(rate):
    with pytest.raises(TypeError, match="eta must be a real number"):
        hr.Hedge(2, eta=rate)


@pytest.mark.parametrize("name", ["losses", "payoffs"])
@pytest.mark.parametrize("make", [hr.Hedge, lambda n: hr.Batch(hr.Hedge(n), 2)], ids=["alone", "batch"])
def test_a_stream_of_rows_and_blocks_records_what_the_array_does(make, name):
    values = np.random.default_rng(0).random((6, 3))
    items = [values[0], values[1].tolist(), dict(enumerate(values[2])), *values[3:]]
    streamed, whole = (
        make(3).run(**{name: data}, record=["loss", "payoff"]) for data in (iter(items), values)
    )
    for record in ("loss", "payoff"):
        np.testing.assert_allclose(streamed.history[record], whole.history[record], rtol=1e-12)
