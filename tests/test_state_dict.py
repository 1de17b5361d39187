"""Saved state inside other people's checkpoints."""

import datetime
import io
import json
import math

import pytest
from learners import assert_close, both_backends, state
from test_saving import EXAMPLES, LOSSES, example, play

import hedgerow as hr


def through_json(checkpoint):
    return json.loads(json.dumps(checkpoint, allow_nan=False))


def through_torch(checkpoint):
    torch = pytest.importorskip("torch")
    torch.save(checkpoint, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), weights_only=True)


every_checkpoint = pytest.mark.parametrize("stored", [through_json, through_torch])


@both_backends
@every_checkpoint
def test_everything_that_saves_comes_back_to_the_bit(stored, backend):
    for name in EXAMPLES:
        play(model := example(name, backend), LOSSES[:20])
        again = hr.from_state_dict(stored(model.state_dict()))
        assert (type(again), state(again)) == (type(model), state(model))
        assert play(again, LOSSES[20:]).tobytes() == play(model, LOSSES[20:]).tobytes()


@every_checkpoint
def test_awkward_values_survive(stored):
    labels = (b"", datetime.date(2020, 1, 2), ("é", 2**70))
    learner = hr.Hedge(3, eta=1, seed=2**64 - 1)
    learner.update(dict(zip(labels, [0, math.inf, 1], strict=True)))
    learner.note = math.nan
    again = hr.from_state_dict(stored(learner.state_dict()), backend="numpy")
    assert (again.labels, again.seed, again.backend) == (labels, 2**64 - 1, "numpy")
    assert math.isnan(again.note)
    assert_close(again.weights, learner.weights)
    for model in (hr.Hedge(2, eta=math.inf), hr.Combiner(), hr.Combiner(loss="pinball", quantile=[0.1, 0.9])):
        assert repr(hr.from_state_dict(stored(model.state_dict()))) == repr(model)


def test_what_is_no_state_is_refused():
    saved = hr.Hedge(2).state_dict()
    with pytest.raises(ValueError, match=r"its keys are \['model'\]"):
        hr.from_state_dict({"model": saved})
    with pytest.raises(ValueError, match="damaged"):
        hr.from_state_dict({**saved, "content": saved["content"][:-8]})
    with pytest.raises(TypeError, match="not str"):
        hr.from_state_dict("learner.hedgerow")


def test_a_subclass_may_have_a_state_dict_of_its_own():
    class Tracked(hr.Hedge):
        def state_dict(self):
            return {**super().state_dict(), "epoch": 3}

    assert hr.from_state_dict(Tracked(2).state_dict()).n_experts == 2
