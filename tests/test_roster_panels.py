"""Experts who come and go, in panels."""

import numpy as np
import pandas as pd
import pytest
from learners import assert_close, both_backends, state

import hedgerow as hr

KINDS = [hr.MLpol, hr.BOA, hr.Hedge, hr.FixedShare]


def rows(groups, times, experts, seed=0):
    frame = pd.MultiIndex.from_product([groups, times], names=["unique_id", "ds"]).to_frame(index=False)
    values = np.random.default_rng(seed).normal(size=(1 + len(experts), len(frame)))
    return frame.assign(y=values[0], **dict(zip(experts, values[0] + values[1:], strict=True)))


def swap(model):
    model.add_expert("d")
    model.remove_expert("b")


@both_backends
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("lag", [None, 3])
def test_each_group_changes_as_a_lone_combiner_would(kind, lag, backend, tmp_path):
    template = hr.Combiner(kind(3, backend=backend))
    panel = hr.Panel(template, issued=lag and "cutoff", experts=list("abc"))
    before, after = rows(range(5), range(8), "abc"), rows(range(6), range(8, 14), "acd", seed=1)
    panel.run(before.assign(cutoff=before.ds - 3))
    swap(panel)
    panel.save(tmp_path / "file")
    for each in (hr.load(tmp_path / "file"), panel):
        predictions = each.run(after.assign(cutoff=after.ds - 3)).predictions
        for group, late in after.groupby("unique_id"):
            early, alone = before[before.unique_id == group], hr.Combiner(kind(3))
            # The outcomes after the last issue wait, and without `issued` none do.
            learnt = early[early.ds < 5] if lag else early
            alone.predict(dict.fromkeys("abc", 0.0))
            for row in learnt.to_dict("records"):
                alone.update({name: row[name] for name in "abc"}, row["y"])
            swap(alone)
            pending = pd.concat([early.drop(learnt.index).assign(d=np.nan), late]).to_dict("records")
            for index, row in late.iterrows():
                while pending[0]["ds"] <= row.ds - (lag or 1):
                    known = pending.pop(0)
                    alone.update({name: known[name] for name in "acd"}, known["y"])
                assert_close(predictions[index], alone.predict(row[list("acd")]))


@pytest.mark.parametrize("kind", KINDS)
def test_every_group_and_level_gives_the_newcomer_an_equal_share(kind):
    frame = pd.concat([rows(range(5), range(8), "abc").assign(level=level) for level in (0.2, 0.8)])
    panel = hr.Panel(hr.Combiner(kind(3)), quantile="level")
    earlier = panel.run(frame)
    shown, weights = repr(earlier.summary()), panel.weights[list("abc")]
    panel.add_expert("d")
    assert_close(panel.weights[list("abcd")], (weights * 0.75).assign(d=0.25))
    assert repr(earlier.summary()) == shown
    retried = panel.run(frame.assign(d=0.0))
    assert retried.already_learnt == len(frame)
    # What has been learnt must never reach a prediction for its own time.
    assert retried.predictions.isna().all()
    assert panel.update(rows([0, 9], [8], "abcd").assign(level=0.2)).new_groups == 1


def test_errors_name_the_calls_and_change_nothing():
    panel, frame = hr.Panel(), rows(range(2), range(3), "ab")
    with pytest.raises(ValueError, match="no experts yet"):
        panel.add_expert("a")
    panel.run(frame)
    before = state(panel)
    for call, argument, message in [
        (panel.predict, frame.assign(c=1.0), r"add_expert\('c'\)"),
        (panel.predict, frame.drop(columns="b"), r"remove_expert\('b'\)"),
        (panel.add_expert, "y", "named twice"),
        (panel.add_expert, "a", "already an expert"),
        (panel.add_expert, None, "needs a label"),
        (panel.remove_expert, "c", "no expert with the label"),
    ]:
        with pytest.raises(ValueError, match=message):
            call(argument)
    assert state(panel) == before


@pytest.mark.parametrize(
    "panel",
    [hr.Panel(experts=list("abc")), hr.Panel(hr.Combiner(hr.Hedge(3, prior=dict.fromkeys("abc", 1))))],
    ids=["listed", "in the combiner"],
)
def test_experts_can_change_before_the_first_frame(panel):
    swap(panel)
    frame = rows(range(2), [0], "dca")
    assert panel.labels == ("a", "c", "d")
    assert_close(panel.run(frame).predictions, frame[list("acd")].mean(axis=1))
