"""Experts who come and go, in combiners and batches."""

import copy
import pickle

import numpy as np
import pytest
from learners import COMBINING, assert_close, both_backends, every_variant, random_losses, state

import hedgerow as hr

every_combining = pytest.mark.parametrize("make", COMBINING, ids=repr)


def forecasts(rounds, *shape, seed=0):
    generator = np.random.default_rng(seed)
    outcomes = generator.normal(size=(rounds, *shape[:-1]))
    return outcomes[..., None] + generator.normal(size=(rounds, *shape)), outcomes


def swap(*models):
    for model in models:
        model.add_expert("new")
        model.remove_expert(1)


def reloaded(model, tmp_path, backend=None):
    model.save(tmp_path / "file")
    return hr.load(tmp_path / "file", backend)


@every_variant
@pytest.mark.parametrize(("size", "backend"), [(2, "rust"), (9, "rust"), (2, "numpy")])
def test_copies_change_as_they_would_alone(make, size, backend, tmp_path):
    batch, losses = (
        hr.Batch(make(4, backend=backend), size, seed=5),
        np.random.default_rng(0).random((8, size, 4)),
    )
    earlier = batch.run(losses[:4])
    alone = list(batch)
    swap(batch, *alone)
    batch = reloaded(batch, tmp_path)
    result = batch.run(losses[4:], record=["regret", "actions"])
    for member, learner in enumerate(alone):
        expected = learner.run(losses[4:, member], record=["regret", "actions"])
        assert result.history["actions"][:, member].tolist() == expected.history["actions"].tolist()
        assert_close(result.history["regret"][:, member], expected.history["regret"])
        assert_close(result.final_weights[member], expected.final_weights)
        assert_close(result.expert_losses[member], expected.expert_losses)
    assert np.isnan(result.regret_bound).all()
    assert (result.labels, earlier.labels) == ((0, 2, 3, "new"), None)
    assert_close(earlier.expert_losses, losses[:4].sum(axis=0))


@every_variant
def test_changed_learners_join_batches(make):
    changed, losses = make(5), random_losses(4, 4)
    changed.run(random_losses(4, 5))
    changed.remove_expert(0)
    for batch in (hr.Batch([make(4), changed, changed, make(4), changed]), hr.Batch(changed, 5)):
        alone = list(batch)
        assert_close(batch.regret[1], changed.regret)
        batch.run(losses)
        batch.add_expert()
        for member, learner in zip(batch, alone, strict=True):
            learner.run(losses)
            learner.add_expert()
            assert_close([*member.weights, member.regret], [*learner.weights, learner.regret])


def test_copies_of_a_changed_leader_rule_have_their_own_noise():
    learner = hr.FTPL(5, epsilon=0.1, noise="exponential", seed=0)
    learner.remove_expert(0)
    batch = hr.Batch(learner, 40)
    assert set(batch.act()) == {0, 1, 2, 3}
    assert batch.act().tolist() == [member.perturbation.argmax() for member in batch]


def test_members_who_have_played_different_rounds():
    batch = hr.Batch(hr.FixedShare(2), 5)
    batch.update([[0, 1], [1, 0], [0, 1]], members=[3, 1, 3])
    weights = batch.weights
    batch.add_expert()
    assert_close(batch.weights, np.column_stack([weights * 2 / 3, [1 / 3] * 5]))
    assert batch.rounds.tolist() == [0, 1, 0, 2, 0]


@both_backends
def test_one_members_refusal_leaves_them_all(backend):
    batch = hr.Batch(hr.Hedge(2, eta=1, backend=backend), 3)
    batch.update([[0, 0], [0, 0], [0, np.inf]])
    before = state(batch)
    with pytest.raises(ValueError, match=r"^member 2, expert 0 cannot be removed"):
        batch.remove_expert(0)
    assert state(batch) == before


@every_combining
@both_backends
def test_a_combiners_newcomer_has_an_equal_share_even_under_muting(make, backend):
    combiner, (values, outcomes) = hr.Combiner(make(4, backend=backend)), forecasts(8, 4)
    values[-1, 0] = 30 if not combiner.robust else 300
    combiner.run(values, outcomes)
    weights, own = combiner.weights, combiner.learner.weights
    combiner.add_expert()
    assert_close(combiner.weights, [*weights * 0.8, 0.2])
    assert_close(combiner.learner.weights, [*own * 0.8, 0.2])
    combiner.remove_expert(4)
    assert_close(combiner.weights, weights)
    assert combiner.rounds == 8


@both_backends
@pytest.mark.parametrize("loss", ["square", "log"])
def test_a_newcomer_sleeps_through_the_rounds_that_wait(loss, backend, tmp_path):
    values, outcomes = random_losses(12, 3), np.arange(12.0) % 2
    delayed, live = (hr.Combiner(hr.MLpol(3, backend=backend), loss) for _ in range(2))
    delayed.run(values[:8], outcomes[:8], delay=3)
    live.run(values[:5], outcomes[:5])
    swap(delayed, live)
    found = reloaded(delayed, tmp_path).run(values[8:], outcomes[8:], delay=3).predictions
    late = np.vstack([np.column_stack([values[5:8, [0, 2]], [np.nan] * 3]), values[8:]])
    for turn in range(4):
        assert_close(found[turn], live.predict(values[8 + turn]))
        live.update(late[turn], outcomes[5 + turn])


@both_backends
def test_a_waiting_round_may_lose_its_only_forecast(backend):
    combiner = hr.Combiner(hr.MLpol(3, backend=backend))
    combiner.run([[1, np.nan, np.nan]], [2], delay=1)
    combiner.remove_expert(0)
    assert combiner.run([[1, 3]], [np.nan]).final_weights.tolist() == [0.5, 0.5]


@pytest.mark.parametrize("kind", [hr.MLpol, hr.BOA, hr.Hedge, hr.FixedShare])
def test_a_good_newcomer_takes_over_and_a_bad_one_fades(kind):
    (values, outcomes), noise = forecasts(900, 3), np.random.default_rng(1).normal(size=600)
    for spread, lowest, highest in [(0.05, 0.8, 1), (10, 0, 0.05)]:
        combiner = hr.Combiner(kind(3))
        combiner.run(values[:300], outcomes[:300])
        combiner.add_expert()
        later = np.column_stack([values[300:], outcomes[300:] + spread * noise])
        weights = combiner.run(later, outcomes[300:], record="weights").history["weights"]
        assert lowest <= weights[-100:, 3].mean() <= highest


def test_a_combiners_labels_and_earlier_results():
    combiner = hr.Combiner()
    for unsized in (combiner, hr.Batch(combiner, 2), hr.Combiner(quantile=[0.1, 0.9])):
        with pytest.raises(ValueError, match="no experts yet"):
            unsized.add_expert("c")
    earlier = combiner.run([{"a": 1, "b": 3}], [1])
    shown = repr(earlier.summary())
    combiner.add_expert("c")
    combiner.remove_expert("b")
    assert combiner.labels == combiner.learner.labels == ("a", "c")
    assert_close(combiner.predict({"c": 3, "a": 0}), 1)
    assert repr(earlier.summary()) == shown


@pytest.mark.parametrize("kind", [hr.MLpol, hr.BOA, hr.Hedge, hr.FixedShare])
@pytest.mark.parametrize("form", ["copies", "listed", "delayed", "numpy"])
def test_a_batch_of_combiners_changes_as_they_would_alone(kind, form, tmp_path):
    combiner = hr.Combiner(kind(3, backend="numpy" if form == "numpy" else "rust"))
    batch = hr.Batch([combiner] * 5) if form == "listed" else hr.Batch(combiner, 5)
    (values, outcomes), delay = forecasts(10, 5, 3), 2 * (form == "delayed")
    values[5, 2, 0] = 1e3
    batch.run(values[:6], outcomes[:6], delay=delay)
    alone = list(batch)
    swap(batch, *alone)
    for each in (reloaded(batch, tmp_path), batch):
        predictions = each.run(values[6:], outcomes[6:], delay=delay).predictions
        assert each.labels == each[4].labels == (0, 2, "new")
        for member, own in enumerate(map(copy.copy, alone)):
            expected = own.run(values[6:, member], outcomes[6:, member], delay=delay)
            assert_close(predictions[:, member], expected.predictions)
            assert_close(each[member].learner.regret, own.learner.regret)


@both_backends
def test_each_quantile_changes_as_it_would_alone(backend):
    levels, (values, outcomes) = [0.1, 0.5, 0.9], forecasts(10, 3, 3)
    several = hr.Combiner(hr.MLpol(3, backend=backend), quantile=levels)
    alone = [hr.Combiner(loss="pinball", quantile=level) for level in levels]
    for rounds in (slice(6), slice(6, 10)):
        several.run(values[rounds], outcomes[rounds, 0], delay=1)
        for level, combiner in enumerate(alone):
            combiner.run(values[rounds, level], outcomes[rounds, 0], delay=1)
        for combiner in (several, *alone):
            combiner.add_expert(f"from {rounds.stop}")
            combiner.remove_expert(combiner.labels[0])
        several = pickle.loads(pickle.dumps(several))
        assert_close(several.weights, [combiner.weights for combiner in alone])
    assert several.labels == (2, "from 6", "from 10")
