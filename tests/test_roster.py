"""Experts who come and go, in lone learners."""

import copy
import math
import pickle

import numpy as np
import pytest
from learners import (
    EVERYTHING,
    VARIANTS,
    Variant,
    assert_close,
    both_backends,
    every_class,
    random_losses,
    state,
    step,
)

import hedgerow as hr

CHANGING = [
    *VARIANTS,
    Variant(hr.Hedge, {"eta": 0}),
    Variant(hr.Hedge, {"eta": 0, "prior": True}),
    Variant(hr.Hedge, {"eta": 1e-300}),
    Variant(hr.Hedge, {"eta": 1e9}),
    Variant(hr.Hedge, {"eta": 2.0, "decay": 0.5, "prior": True}),
    Variant(hr.Hedge, {"horizon": 50, "prior": True}),
    Variant(hr.FixedShare, {"alpha": 0}),
    Variant(hr.FixedShare, {"eta": 0}),
    Variant(hr.FixedShare, {"eta": 1.0, "alpha": 1}),
    Variant(hr.FixedShare, {"eta": 1.0, "alpha": 0.1, "memory": 1}),
    Variant(hr.FixedShare, {"eta": 1.0, "memory": 0.2, "prior": True}),
]
every_variant = pytest.mark.parametrize("make", CHANGING, ids=repr)
LEADERS = (hr.FTPL, hr.FollowTheLeader)


def normalised(weights):
    return weights / weights.sum()


def with_newcomer(weights):
    return normalised(np.append(weights, weights.mean()))


def trained(make, n, backend="rust", rounds=8):
    learner = make(n, backend=backend)
    learner.run(random_losses(rounds, n))
    return learner


def books(learner):
    """The learner's own total and each expert's, read after a round that adds nothing."""
    result = copy.copy(learner).run(np.zeros((1, learner.n_experts)))
    return result.total_loss, result.expert_losses


@every_variant
@both_backends
def test_a_newcomer_gets_an_equal_share_and_the_learners_loss(make, backend):
    for n in (1, 2, 4):
        learner = trained(make, n, backend)
        weights, (total, totals) = learner.weights, books(learner)
        learner.add_expert()
        assert (learner.n_experts, learner.rounds, learner.total_loss) == (n + 1, 8, total)
        assert_close(books(learner)[1], [*totals, totals.min() if make.kind in LEADERS else total])
        if make.kind not in LEADERS:
            assert_close(learner.weights, with_newcomer(weights), atol=0)


@every_variant
@both_backends
def test_a_removal_keeps_the_others_proportions_and_books(make, backend):
    learner = trained(make, 5, backend)
    for expert in (3, -2, 0, 1):
        weights, (total, totals) = np.delete(learner.weights, expert), books(learner)
        learner.remove_expert(expert)
        assert_close(books(learner)[1], np.delete(totals, expert))
        assert_close(learner.regret, total - np.delete(totals, expert).min())
        assert_close(learner.weights.sum(), 1)
        if weights.any() and not make.keywords.get("redraw"):
            assert_close(learner.weights, normalised(weights), atol=1e-300)


def life(learner):
    """Through one expert and back, and past a vector's width."""
    results = []
    for turn, leaver in enumerate([None, 1, 2, 1, None, None, None, 0, *[None] * 7, 4]):
        learner.add_expert() if leaver is None else learner.remove_expert(leaver)
        results.append(learner.run(random_losses(2, learner.n_experts, turn), record=EVERYTHING))
    return results


@every_variant
def test_the_backends_agree_through_many_changes(make):
    fast, plain = life(make(3)), life(make(3, backend="numpy"))
    for found, expected in zip(fast, plain, strict=True):
        assert_close(found.expert_losses, expected.expert_losses, rtol=1e-7)
        assert_close(found.regret, found.total_loss - found.expert_losses.min())
        for name, values in found.history.items():
            assert_close(values, expected.history[name], rtol=1e-7)
    assert_close(fast[-1].curve.regret, np.concatenate([result.history["regret"] for result in fast]))


@every_variant
@both_backends
def test_a_changed_learner_is_saved_whole(make, backend, tmp_path):
    learner = trained(make, 4, backend)
    learner.remove_expert(1)
    learner.add_expert("new")
    learner.act()
    learner.save(tmp_path / "file")
    twins = [hr.load(tmp_path / "file"), pickle.loads(pickle.dumps(learner)), copy.deepcopy(learner)]
    other = hr.load(tmp_path / "file", backend="numpy" if backend == "rust" else "rust")
    for each in (learner, other, *twins):
        each.add_expert("newer")
        assert each.run(random_losses(3, 5)).regret_bound is None
    assert {state(twin) for twin in twins} == {state(learner)}
    assert other.labels == (0, 1, 2, "new", "newer")
    assert_close([*other.weights, other.regret], [*learner.weights, learner.regret], rtol=1e-7)


# A prior's newcomer has the mean, and FTPL keeps a tuned rate.
@pytest.mark.parametrize(
    "make",
    [each for each in CHANGING if "prior" not in each.keywords and repr(each) != "FTPL-horizon=2000"],
    ids=repr,
)
def test_before_the_first_round_a_change_gives_the_learner_of_that_size(make):
    grown, expected = make(4), make(5)
    grown.add_expert()
    found, expected = (each.run(random_losses(8, 5), record="weights") for each in (grown, expected))
    assert_close(found.history["weights"], expected.history["weights"])
    assert found.regret_bound == pytest.approx(expected.regret_bound)


@every_variant
def test_a_changed_learner_is_a_template_for_simulations(make):
    learner, environment = trained(make, 5), hr.environments.Switching(4)
    learner.remove_expert(1)
    study = hr.simulate({"it": learner}, environment, 8, replications=5, seed=0)
    again = study.learner("it", 3).run(environment.sample(8, seed=0, replication=3))
    assert_close(again.total_loss, study.total_loss["it"][3])
    assert "come or gone" not in (again.why_no_bound or "")


@every_class
def test_a_changed_learner_is_a_template_for_games(make):
    totals = []
    for backend in ("rust", "numpy"):
        learner = trained(make, 4, backend)
        learner.remove_expert(0)
        match = hr.play(
            learner, learner, random_losses(3, 3), random_losses(3, 3, 1), 8, sampled=True, seed=0
        )
        totals.append(match.total_payoff)
    assert_close(*totals)


@every_class
def test_bounds_end_with_a_change_and_earlier_results_stay(make):
    learner = make(2)
    earlier, expected = learner.run(random_losses(8, 2)), make(2).run(random_losses(8, 2))
    learner.remove_expert(0)
    later = learner.run([[0.5]])
    assert later.regret_bound is later.tracking_bound(1) is None
    assert "experts have come or gone" in later.why_no_bound
    assert repr(earlier) == repr(expected)
    assert_close(earlier.final_weights, expected.final_weights)


@every_class
def test_a_learner_without_changes_saves_nothing_about_them(make):
    record = trained(make, 3).__getstate__()
    assert not {"experts_changed", "noise", "handicaps"} & {*record, *record["state"]}


@both_backends
@pytest.mark.parametrize("n", [3, 40, 5000])
def test_hedge_goes_on_from_the_weights_that_a_change_left(backend, n):
    learner, losses = hr.Hedge(n, eta=0.5, backend=backend), random_losses(40, n + 1, 1)
    before = learner.run(random_losses(30, n) + 2.0**20)
    learner.add_expert()
    result = learner.run(losses, record=["regret", "loss"])
    expected = with_newcomer(before.final_weights) * np.exp(-0.5 * losses.sum(axis=0))
    assert_close(result.final_weights, normalised(expected))
    behind = before.total_loss - np.append(before.expert_losses, before.total_loss)
    regrets = behind + np.cumsum(result.history["loss"][:, None] - losses, axis=0)
    assert_close(result.history["regret"], regrets.max(axis=1), atol=1e-7)


@both_backends
def test_the_newcomer_can_be_the_best_expert(backend):
    learner = hr.Hedge(2, eta=1, backend=backend)
    learner.run([[0, 1], [1, 0]] * 20)
    total = learner.total_loss
    learner.add_expert("new")
    result = learner.run([[1, 1, 0]] * 30)
    assert result.best_label == "new"
    assert_close(result.regret, result.total_loss - total)


@both_backends
def test_a_falling_rate_does_not_turn_a_newcomers_booking_into_weight(backend):
    learner = hr.Hedge(3, backend=backend)
    learner.run([[0, 1, 1]] * 3000)
    learner.remove_expert(0)
    learner.add_expert()
    learner.run(np.tile(np.eye(3), (30, 1)))
    assert learner.eta < 0.5
    assert_close(learner.weights, [1 / 3] * 3)


@both_backends
@pytest.mark.parametrize(
    "keywords",
    [{"alpha": 0}, {"alpha": 1e-100}, {"alpha": 1e-300}, {"alpha": 1e-3, "memory": 0.5}],
    ids=str,
)
def test_removing_the_one_who_held_all_the_weight(keywords, backend):
    learner = hr.FixedShare(3, eta=1, prior=[1, 1, 3], backend=backend, **keywords)
    learner.run([[0, 100, 100]] * 1200)
    assert learner.weights[0] == 1
    learner.remove_expert(0)
    assert_close(learner.weights, [0.25, 0.75])
    assert_close(learner.update([1, 0]), 0.25)


@both_backends
def test_boa_and_exp3_also_recover_weights_that_had_underflowed(backend):
    boa = hr.BOA(3, prior=[1, 1, 3], backend=backend)
    boa.run([[0, 1, 1]])
    record = boa.__getstate__()
    record["state"]["scores"][0] = 1e4
    boa.__setstate__(record)
    bandit = hr.Exp3(3, eta=1000, seed=0, backend=backend)
    bandit.run([[0, 0.5, 0.5]] * 30)
    for learner, expected in [(boa, [0.25, 0.75]), (bandit, None)]:
        assert learner.weights.tolist() == [1, 0, 0]
        estimates = learner.__getstate__()["state"].get("estimates")
        learner.remove_expert(0)
        assert_close(learner.weights, expected or np.arange(2) == estimates[1:].argmin())


@both_backends
def test_boa_keeps_the_proportion_of_an_expert_who_has_had_no_regret(backend):
    learner = hr.BOA(3, backend=backend)
    weights = learner.run([[0.3, 0.2, 0.1]]).final_weights
    learner.remove_expert(0)
    assert_close(learner.weights, normalised(weights[1:]))


@both_backends
@pytest.mark.parametrize(
    "keywords", [{"alpha": 0.5e-140}, {"alpha": 3.5e-140}, {"alpha": 0.1, "memory": 3.5e-50}]
)
def test_fixed_share_may_change_its_form(keywords, backend):
    learner = hr.FixedShare(3, eta=1, backend=backend, **keywords)
    weights = learner.run(random_losses(5, 3)).final_weights
    learner.add_expert()
    assert_close(learner.weights, with_newcomer(weights))
    learner.remove_expert(3)
    expected = hr.FixedShare(3, eta=1, **keywords).run(random_losses(9, 3))
    assert_close(learner.run(random_losses(9, 3)[5:]).final_weights, expected.final_weights)


@both_backends
def test_fixed_share_goes_on_from_a_weight_below_its_new_floor(backend):
    learner = hr.FixedShare(3, eta=5, alpha=0.3, backend=backend)
    weights = normalised(learner.run([[0, 1, 1]] * 5).final_weights[:2])
    assert weights[1] < 0.3 / 2
    learner.remove_expert(2)
    for row in random_losses(3, 2):
        assert_close(learner.update(row), hr.kernels.fixed_share_update(weights, row, eta=5, alpha=0.3))


@both_backends
def test_at_an_infinite_rate_a_newcomer_is_among_the_leaders(backend):
    learner = hr.Hedge(3, eta=math.inf, backend=backend)
    total = learner.run([[0, 1, 3], [0.1, 0, 0]]).total_loss
    learner.add_expert()
    assert_close(learner.weights, [0.5, 0, 0, 0.5])
    assert_close(books(learner)[1][3], total)
    learner.remove_expert(0)
    learner.remove_expert(2)
    assert learner.weights.tolist() == [1, 0]


@both_backends
@pytest.mark.parametrize("keywords", [{}, {"optimistic": True}])
def test_experts_who_are_ruled_out_stay_out(keywords, backend):
    learner = hr.Hedge(3, eta=1, prior=[1, 1, 0], backend=backend, **keywords)
    learner.update([math.inf, 1, 0])
    with pytest.raises(ValueError, match="expert 1 cannot be removed"):
        learner.remove_expert(1)
    learner.add_expert()
    assert_close(learner.weights, [0, 0.75, 0, 0.25])
    assert books(learner)[1].tolist() == [math.inf, 1, 0, math.inf]
    learner.remove_expert(1)
    assert learner.update([5, 5, 2]) == 2


@both_backends
@pytest.mark.parametrize("keywords", [{"horizon": 100}, {"epsilon": 0.1, "noise": "gumbel"}], ids=str)
def test_head_starts_stay_with_their_experts(keywords, backend):
    learner = hr.FTPL(20, seed=3, backend=backend, **keywords)
    dealt = hr.FTPL(22, seed=3, backend=backend, **(keywords | {"epsilon": learner.epsilon})).perturbation
    learner.add_expert()
    learner.remove_expert(20)
    learner.remove_expert(2)
    learner.add_expert()
    assert learner.perturbation.tolist() == np.delete(dealt, [2, 20]).tolist()
    result = learner.run(random_losses(30, 20))
    assert learner.act() == (result.expert_losses - learner.perturbation).argmin()


@both_backends
def test_ties_are_settled_as_before(backend):
    for seed in range(10):
        learner = hr.FollowTheLeader(9, seed=seed, backend=backend)
        learner.update(dict.fromkeys("abcdefghi", 1.0))
        leader = learner.labels[learner.act()]
        for label in [label for label in learner.labels if label != leader]:
            learner.remove_expert(label)
            assert learner.labels[learner.act()] == leader


@every_class
def test_a_learner_that_began_with_one_expert_learns(make):
    learner = make(1)
    step(make, learner, np.zeros(1))
    learner.add_expert()
    assert learner.run([[1, 0]] * 500).final_weights[1] > 0.9


@both_backends
def test_a_bandits_loss_is_not_credited_across_a_change(backend):
    learner = hr.Exp3(3, eta=0.1, seed=0, backend=backend)
    learner.update(0.5 + 0 * learner.act())
    learner.act()
    learner.remove_expert(0)
    with pytest.raises(ValueError, match=r"call act\(\)"):
        learner.update(0.5)
    assert learner.run([[0, 1]]).expert_losses is None


def test_labels_follow_the_changes():
    learner = hr.Hedge(2, prior={"a": 1, "b": 3})
    learner.add_expert(np.str_("c"))
    learner.remove_expert("a")
    assert learner.labels == ("b", "c")
    assert_close(learner.update({"c": 1, "b": 0}), 0.4)
    with pytest.raises(ValueError, match="same experts"):
        learner.update({"a": 1, "b": 0})
    learner.remove_expert(0)
    assert learner.labels == ("c",)


def test_labels_that_are_numbers_or_times():
    learner = hr.Hedge(2)
    learner.update({1: 0.0, 0: 1.0})
    learner.add_expert()
    learner.remove_expert(1)
    with pytest.raises(ValueError, match="no expert with the label 1"):
        learner.remove_expert(1)
    learner.add_expert(np.datetime64("2020-01-02"))
    learner.remove_expert(np.datetime64("2020-01-02T00:00:00"))
    assert learner.labels == (0, 2)


@both_backends
@pytest.mark.parametrize(
    ("prior", "call", "argument", "error", "message"),
    [
        ({"a": 1, "b": 1}, "add_expert", "a", ValueError, "already an expert 'a'"),
        ({"a": 1, "b": 1}, "add_expert", None, ValueError, "needs a label"),
        ({"a": 1, "b": 1}, "add_expert", ["c"], TypeError, "hashable"),
        ({"a": 1, "b": 1}, "remove_expert", "c", ValueError, "no expert with the label 'c'"),
        ({"a": 1, "b": 0}, "remove_expert", "a", ValueError, "prior of 0"),
        ([1, 1], "add_expert", 1, ValueError, "already an expert 1"),
        ([1, 1], "remove_expert", 2, ValueError, "no expert 2 among 2"),
        ([1, 1], "remove_expert", True, ValueError, "have no labels"),
        ([1], "remove_expert", 0, ValueError, "last expert"),
    ],
)
def test_a_bad_call_changes_nothing(prior, call, argument, error, message, backend):
    learner = hr.Hedge(len(prior), prior=prior, backend=backend)
    learner.update(np.arange(len(prior)))
    before = state(learner)
    with pytest.raises(error, match=message):
        getattr(learner, call)(argument)
    assert state(learner) == before


def test_a_generator_may_change_the_experts_between_its_rounds():
    learner = hr.Hedge(2, eta=math.log(2))

    def rounds():
        yield {"a": 0, "b": 1}
        learner.add_expert("c")
        yield {"c": 1, "a": 0, "b": 0}

    assert_close(learner.run(rounds(), record="loss").history["loss"], [1 / 2, 1 / 3])


def test_weights_are_not_recorded_across_a_change():
    learner = hr.Hedge(2)

    def rounds():
        yield [0, 1]
        learner.add_expert()
        yield [0, 1, 1]

    with pytest.raises(ValueError, match="number of experts has changed"):
        learner.run(rounds(), record="weights")
    assert learner.run(iter([[0, 1, 1]])).rounds == 2


def test_a_change_is_refused_while_a_run_is_under_way():
    learner = hr.Hedge(2)
    with learner._engine, pytest.raises(RuntimeError, match="in use"):
        learner.add_expert()
    assert learner.n_experts == 2


def test_a_subclass_keeps_its_class_and_attributes():
    class Named(hr.FixedShare):
        def __init__(self, name):
            super().__init__(2)
            self.name = name

    learner = Named("mine")
    learner.add_expert()
    assert (type(learner), learner.name, learner.n_experts) == (Named, "mine", 3)


@pytest.mark.parametrize(
    "make",
    [
        Variant(hr.Hedge, {"eta": 0.7}),
        Variant(hr.Hedge, {"horizon": 100, "scale": 2, "prior": True}),
        Variant(hr.FixedShare, {"eta": 3.0, "alpha": 0.2}),
        Variant(hr.FixedShare, {"eta": 3.0, "prior": True}),
        Variant(hr.FTPL, {"epsilon": 0.5, "noise": "exponential"}),
    ],
    ids=repr,
)
def test_sparse_rounds_equal_dense_ones_across_changes(make):
    lazy, plain, generator = make(40), make(40, backend="numpy"), np.random.default_rng(0)
    for turn in range(8):
        for _ in range(15):
            # The last experts are the newcomers and the leaders, so they are hit most.
            experts = np.array([generator.integers(30), lazy.n_experts - generator.integers(1, 4)])
            values = generator.uniform(-1, 0.6, 2)
            assert_close(lazy.update(values, experts=experts), plain.update(values, experts=experts))
            assert_close([lazy.regret, lazy.act()], [plain.regret, plain.act()])
        leaver = int(plain.weights.argmax()) if turn % 4 == 1 else 5
        for learner in (lazy, plain):
            learner.remove_expert(leaver) if turn % 2 else learner.add_expert()
        assert_close(lazy.weights, plain.weights)
