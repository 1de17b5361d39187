"""Two learners in a matrix game."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from learners import PLAINEST, assert_close, both_backends, every_variant, rounds_for, state
from matplotlib import pyplot

import hedgerow as hr

# Rock, paper, scissors, where a win with rock counts double.
ROCK_COUNTS_DOUBLE = np.array([[0, -1, 2], [1, 0, -1], [-2, 1, 0]])
every_mode = pytest.mark.parametrize(
    ("sampled", "alternate"), [(False, False), (False, True), (True, False), (True, True)]
)


def game(rows, columns, seed=0):
    return np.random.default_rng(seed).random((2, rows, columns))


def figures(match, rows=slice(None)):
    arrays = [*match.strategies, *match.final_strategies, *match.total_payoff, *match.regret, match.gap]
    arrays += [] if match.joint is None else [match.joint]
    return np.concatenate([values[rows].ravel() for values in arrays])


def bits(match):
    return figures(match).tobytes(), np.hstack(match.curves().strategies).tobytes()


def assert_follows_the_reference(row, column, payoffs, replications, **options):
    """NumPy plays only the first two replications."""
    shape = payoffs[0].shape
    play = partial(hr.play, payoffs=payoffs[0], other_payoffs=payoffs[1], seed=3, record="joint", **options)
    ours = play(row(shape[0]), column(shape[1]), replications=replications)
    learners = row(shape[0], backend="numpy"), column(shape[1], backend="numpy")
    theirs = play(*learners, replications=min(replications, 2))
    assert_close(figures(ours, slice(theirs.replications)), figures(theirs), atol=1e-9)
    assert_close(np.hstack(ours.curves().strategies), np.hstack(theirs.curves().strategies), atol=1e-9)


def gentle_hedge(n, **keywords):
    return hr.Hedge(n, eta=0.3, **keywords)


@both_backends
@pytest.mark.parametrize("unit", [1, 1e-200, 1e100])
def test_regret_matching_is_its_formula_in_any_unit(backend, unit):
    losses, regrets, expected = np.random.default_rng(0).normal(size=(200, 5)), np.zeros(5), []
    for row in losses:
        expected.append(regrets / regrets.sum() if regrets.any() else np.full(5, 0.2))
        regrets = np.maximum(regrets + expected[-1] @ row - row, 0)
    result = hr.RegretMatching(5, backend=backend).run(losses * unit, record="weights")
    assert_close(result.history["weights"], expected)
    assert_close(result.total_loss / unit, (losses * expected).sum())
    assert_close(result.regret_bound / unit, np.ptp(losses) * np.sqrt(5 * 200))
    assert result.tracking_bound(1) is None


def test_regret_matching_keeps_its_bound_against_the_adversary():
    study = hr.simulate(hr.RegretMatching(3), hr.environments.Adversary(3), 2000, 16, seed=0)
    assert 0 < study.regret["RegretMatching"].max() <= study.summary()["RegretMatching"]["bound"]


@every_variant
def test_every_rule_follows_the_reference(make):
    options = {"rounds": min(rounds_for(make, 3), 25), "sampled": True}
    assert_follows_the_reference(make, gentle_hedge, game(3, 4), 5, **options)


@pytest.mark.parametrize("replications", [1, 4])
@pytest.mark.parametrize("make", [make for make in PLAINEST if not make.is_bandit], ids=repr)
def test_every_class_follows_the_reference_in_expectation(make, replications):
    assert_follows_the_reference(gentle_hedge, make, game(4, 3), replications, rounds=20, alternate=True)


@every_mode
@pytest.mark.parametrize(("shape", "replications"), [((1, 2), 1), ((8, 17), 1), ((9, 2), 4), ((70, 3), 4)])
def test_every_shape_and_mode_follows_the_reference(shape, replications, sampled, alternate, simd_level):
    options = {"rounds": 12, "sampled": sampled, "alternate": alternate}
    assert_follows_the_reference(hr.RegretMatching, gentle_hedge, game(*shape), replications, **options)


@pytest.mark.parametrize("replications", [1, 4])
def test_a_linear_average_counts_round_t_t_times(replications):
    assert_follows_the_reference(
        hr.RegretMatching, gentle_hedge, game(3, 4), replications, rounds=20, average="linear"
    )
    payoffs, learner = game(3, 1)[0], hr.Hedge(3, eta=0.001)
    match = hr.play(learner, hr.Hedge(1), payoffs, None, 1500, replications, average="linear")
    weights = learner.run(payoffs=np.tile(payoffs.T, (1500, 1)), record="weights").history["weights"]
    assert_close(match.strategies[0][-1], np.average(weights, axis=0, weights=np.arange(1, 1501)))


def test_alternation_is_the_loop_that_a_textbook_gives():
    payoffs, rounds = game(6, 9)[0], 2500
    row, column, earned = hr.Hedge(6, eta=0.05), hr.FixedShare(9, eta=0.05, alpha=0.01), np.zeros(2)
    match = hr.play(row, column, payoffs, rounds=rounds, alternate=True)
    for _ in range(rounds):
        earned[0] += row.update(payoffs=payoffs @ column.weights)
        earned[1] += column.update(payoffs=-row.weights @ payoffs)
    assert_close(np.hstack(match.final_strategies)[0], np.append(row.weights, column.weights))
    assert_close(match.total_payoff[:, 0], earned)
    assert_close(match.regret[:, 0], [row.regret, column.regret])


@pytest.mark.parametrize("replications", [1, 9])
@pytest.mark.parametrize("make", [make for make in PLAINEST if not make.is_bandit], ids=repr)
def test_the_gap_of_a_zero_sum_game_is_the_summed_regret_over_the_rounds(make, replications):
    match = hr.play(make(5), hr.Hedge(7), game(5, 7)[0], rounds=1500, replications=replications, seed=0)
    assert_close(match.gap, match.regret.sum(axis=0) / 1500)
    assert_close(match.total_payoff[0], -match.total_payoff[1])
    assert match.gap.min() > 0


@pytest.mark.parametrize("replications", [1, 4])
@pytest.mark.parametrize("unit", [1e-310, 1e100])
def test_regret_matching_plays_alike_in_any_unit(unit, replications):
    play = partial(hr.play, hr.RegretMatching(5), hr.RegretMatching(6), rounds=50, replications=replications)
    assert_close(np.hstack(play(game(5, 6)[0] * unit).strategies), np.hstack(play(game(5, 6)[0]).strategies))


def test_the_gap_of_any_game_is_its_formula():
    first, second = game(3, 4)
    match = hr.play(hr.Hedge(3), hr.MLpol(4), first, second, rounds=50, sampled=True, seed=0)
    (x,), (y,) = match.strategies
    assert_close(match.gap, [(first @ y).max() - x @ first @ y + (x @ second).max() - x @ second @ y])
    assert_close(match.curves().gap[-1], match.gap[0])


def test_self_play_finds_the_equilibrium():
    match = hr.play(hr.RegretMatching(3), hr.RegretMatching(3), ROCK_COUNTS_DOUBLE, alternate=True)
    assert_close(np.vstack(match.strategies), [[0.25, 0.5, 0.25]] * 2, atol=1e-3)


@pytest.mark.parametrize("replications", [1, 8])
def test_two_players_with_one_seed_draw_independently(replications):
    learner = hr.Hedge(2, eta=1, seed=7)
    match = hr.play(
        learner, learner, np.zeros((2, 2)), None, 10_000, replications, True, seed=7, record="joint"
    )
    assert_close(match.joint, np.full((replications, 2, 2), 0.25), atol=0.02)
    assert len({match.learner(p, r).seed for p in (0, 1) for r in range(4)}) == 8
    assert len({shares.tobytes() for shares in match.joint}) == replications


def test_a_seed_repeats_a_match_and_templates_stay_unchanged():
    used = hr.FTPL(3, epsilon=0.1, seed=1)
    used.update([5, 0, 1])
    play = partial(hr.play, payoffs=ROCK_COUNTS_DOUBLE, rounds=200, replications=3, sampled=True)
    before, first = state(used), play(used, used)
    assert state(used) == before
    assert bits(play(*[hr.FTPL(3, epsilon=0.1)] * 2, seed=first.seed)) == bits(first)
    assert bits(play(used, used)) != bits(first)
    assert bits(pickle.loads(pickle.dumps(first))) == bits(first)


@pytest.mark.parametrize(
    ("shape", "replications", "sampled"),
    [((3, 4), 43, True), ((3, 140), 5, True), ((600, 500), 2, False), ((40, 2500), 1, False)],
)
def test_threads_change_no_bit(shape, replications, sampled, many_cores):
    players = hr.Hedge(shape[0]), hr.RegretMatching(shape[1])
    play = partial(hr.play, *players, *game(*shape), 20, replications, sampled, seed=0)
    assert bits(play(threads=1)) == bits(play(threads=2)) == bits(play(threads=5))


@pytest.fixture(scope="module")
def dask():
    from distributed import Client

    with Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as client:
        yield client


@pytest.fixture(params=["threads", "dask"])
def executor(request):
    with ThreadPoolExecutor(2) as threads:
        yield threads if request.param == "threads" else request.getfixturevalue("dask")


def test_an_executor_changes_no_bit(executor):
    for row in hr.Hedge(3, prior=[1, 2, 3]), hr.Exp3(3, horizon=40), hr.MLpol(3, backend="numpy"):
        play = partial(hr.play, row, hr.RegretMatching(4), *game(3, 4), 40, 11, True, seed=0, record="joint")
        assert bits(play(executor=executor)) == bits(play())


def test_a_worker_hands_back_its_error(executor):
    with pytest.raises(ValueError, match="too large"):
        hr.play(hr.RegretMatching(2), hr.Hedge(2), np.eye(2) * 1e200, executor=executor)


@pytest.mark.parametrize("kind", [hr.Hedge, partial(hr.Exp3, eta=0.1)])
def test_any_replication_has_curves_and_does_not_depend_on_how_many_follow(kind):
    play = partial(hr.play, kind(3), hr.Hedge(4), *game(3, 4), 100, sampled=True, seed=0)
    fewer, more = play(replications=13), play(replications=30)
    assert figures(fewer).tobytes() == figures(more, slice(13)).tobytes()
    for replication in 5, 12:
        strategies, gap = fewer.curves(replication)
        assert_close(strategies[1][-1], fewer.strategies[1][replication])
        assert_close(gap[-1], fewer.gap[replication])
    with pytest.raises(IndexError, match="no replication 13"):
        fewer.curves(13)


@every_mode
@pytest.mark.parametrize("replications", [1, 4])
def test_a_huge_payoff_that_a_player_cannot_affect_changes_no_strategy(sampled, alternate, replications):
    first, second = np.round(game(8, 3) * 1024) / 1024
    bonus = np.array([2.0**40, 0, -(2.0**41)])
    options = {"rounds": 30, "replications": replications, "sampled": sampled, "alternate": alternate}
    play = partial(hr.play, hr.Hedge(8), hr.RegretMatching(3), seed=0, record="joint", **options)
    plain, shifted = play(first, second), play(first + bonus, second + 2.0**42)
    assert_close(np.hstack(shifted.strategies), np.hstack(plain.strategies))
    assert_close([*shifted.regret, shifted.gap], [*plain.regret, plain.gap])
    assert_close(shifted.total_payoff[1] - 30 * 2.0**42, plain.total_payoff[1], atol=0.1)
    if not alternate or not sampled:
        assert_close(shifted.total_payoff[0], plain.total_payoff[0] + 30 * plain.joint.sum(axis=1) @ bonus)


def test_a_bandit_takes_rewards_and_any_payoffs_that_fit_its_scale():
    payoffs, bandit = game(3, 1)[0], hr.Exp3(3, eta=0.05, scale=2)
    match = hr.play(bandit, hr.Hedge(1), payoffs, rounds=60, sampled=True, seed=0)
    alone = match.learner(0).run(payoffs=np.tile(payoffs.T, (60, 1)))
    assert_close(match.final_strategies[0][0], alone.final_weights)
    assert_close([match.total_payoff[0, 0], match.regret[0, 0]], [alone.total_payoff, alone.regret])

    pennies, bandit = np.array([[1, -1], [-1, 1]]), hr.Exp3(2, eta=0.01, scale=2)
    play = partial(hr.play, bandit, bandit, rounds=100, sampled=True, seed=0)
    zero_sum, rewards = play(pennies), play(1 + pennies, 1 - pennies)
    assert_close(zero_sum.strategies, rewards.strategies)
    assert_close(zero_sum.total_payoff + 100, rewards.total_payoff)


def test_a_bound_is_given_only_where_it_survives_an_opponent_who_reacts():
    def bound(row, **options):
        match = hr.play(row, hr.Hedge(3), ROCK_COUNTS_DOUBLE, None, 500, 16, seed=0, **options)
        found = match.summary()["row"]["bound"]
        assert found is None or match.regret[0].mean() <= found
        return found or match.summary().note

    assert bound(hr.RegretMatching(3)) == pytest.approx(3 * np.sqrt(3 * 500))
    assert bound(hr.Hedge(3, horizon=500, scale=3), sampled=True) == pytest.approx(
        3 * np.sqrt(250 * np.log(3))
    )
    assert bound(hr.FTPL(3, horizon=500, scale=3, redraw=True)) == pytest.approx(6 * np.sqrt(500 * np.log(3)))
    assert "pass redraw=True" in bound(hr.FTPL(3, horizon=500, scale=3))
    assert "sees a draw" in bound(hr.Hedge(3), sampled=True, alternate=True)
    assert "no bound" in bound(hr.Exp3(3, horizon=500, scale=4), sampled=True)


def labelled(values):
    return pd.DataFrame(values, ["up", "down"], ["$left$", "<b>", "right"])


def test_labels_line_up_the_matrices_and_the_priors():
    first, second = game(2, 3)
    row, column = (
        hr.Hedge(2, prior={"up": 1, "down": 3}),
        hr.Hedge(3, prior={"$left$": 1, "<b>": 2, "right": 5}),
    )
    expected = bits(hr.play(row, column, first, second, 20))
    shuffled, others = labelled(first).iloc[::-1, [2, 0, 1]], labelled(second).iloc[:, ::-1]
    arrays = [xr.DataArray(frame, dims=["a", "t"]) for frame in (shuffled, others)]
    for matrices in [
        (shuffled, others),
        (shuffled, second[::-1, [2, 0, 1]]),
        (first.tolist(), others),
        (arrays[0], arrays[1].T),
        (shuffled[::-1].to_dict("records"), np.asfortranarray(second[:, [2, 0, 1]])),
    ]:
        match = hr.play(row, column, *matrices, 20)
        assert bits(match) == expected
        assert match.labels == (("up", "down"), ("$left$", "<b>", "right"))
    plain = hr.Hedge(2), hr.Hedge(3)
    assert bits(hr.play(*plain, labelled(first), others[::-1], 20)) == bits(
        hr.play(*plain, first, second, 20)
    )
    assert hr.play(*plain, pd.DataFrame(first), rounds=1).labels == (None, None)
    with pytest.raises(ValueError, match=r"index of other_payoffs .* missing \['up'\], new \['top'\]"):
        hr.play(*plain, labelled(first), others.rename({"up": "top"}))


def test_a_match_outlives_the_callers_matrix():
    payoffs = game(2, 3)[0]
    kept, match = (
        hr.play(hr.Hedge(2), hr.Hedge(3), matrix, rounds=9) for matrix in (payoffs.copy(), payoffs)
    )
    payoffs[:] = np.nan
    assert bits(match) == bits(kept)


def test_the_summary_and_the_plot_keep_labels_as_text():
    match = hr.play(hr.Hedge(2), hr.Hedge(3), labelled([[1, 0, 2], [2, 0.5, 3]]), rounds=100)
    assert [row["most played"] for row in match.summary().values()] == ["down", "<b>"]
    assert "&lt;b&gt;" in match._repr_html_()
    for given in None, pyplot.figure().add_axes((0.1, 0.1, 0.7, 0.8)):
        gap, _, column = match.plot(given).figure.axes
        gap.figure.canvas.draw()
        assert_close(gap.lines[0].get_ydata(), match.curves().gap)
        assert [text.get_text() for text in column.get_legend().get_texts()] == list(match.labels[1])
    hr.play(hr.Hedge(1), hr.Hedge(60), np.zeros((1, 60)), rounds=1).plot().figure.canvas.draw()


@both_backends
@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"payoffs": np.zeros((3, 2))}, ValueError, r"payoffs has shape \(3, 2\).*looks transposed"),
        ({"payoffs": [1, 2, 3]}, ValueError, r"shape \(3,\), but needs a row for each"),
        ({"payoffs": [[1, 2, 3], [1]]}, ValueError, "rows of different lengths"),
        ({"payoffs": [["a"] * 3] * 2}, TypeError, "real numbers"),
        ({"other_payoffs": np.zeros((2, 2))}, ValueError, r"other_payoffs has shape \(2, 2\)"),
        ({"payoffs": [[0, 0, 0], [0, 0, np.nan]]}, ValueError, "row 1, column 2 is NaN"),
        ({"other_payoffs": labelled([[0, 0, -np.inf]] * 2)}, ValueError, "row 'up', column 'right' is -inf"),
        ({"payoffs": np.eye(2, 3) * 1e306}, ValueError, r"payoff.*e\+?30"),
        (
            {"column_learner": hr.Exp3(3, eta=0.1)},
            ValueError,
            "column player's Exp3 is a bandit.*sampled=True",
        ),
        ({"row_learner": hr.Exp3(2, eta=0.1), "sampled": True}, ValueError, "0.0 to 5.0.*pass scale=5.0"),
        ({"row_learner": hr.Hedge(2, horizon=9)}, ValueError, "row player's.*pass scale=3.0"),
        ({"column_learner": hr.FTPL(3, horizon=9)}, ValueError, "column player's.*pass scale=2.0"),
        ({"row_learner": hr.Hedge}, TypeError, "row_learner must be a learner"),
        ({"rounds": 0}, ValueError, "rounds must be at least 1"),
        ({"replications": 2**47}, MemoryError, "memory|allocate"),
        ({"record": "weights"}, ValueError, "record must be one of 'joint'"),
        ({"executor": 4}, TypeError, "executor must be"),
    ],
)
def test_bad_input_gets_a_clear_error(changes, error, message, backend):
    players = {"row_learner": hr.Hedge(2, backend=backend), "column_learner": hr.Hedge(3)}
    with pytest.raises(error, match=message):
        hr.play(**{**players, "payoffs": np.arange(6).reshape(2, 3), **changes})


@pytest.mark.parametrize(("n", "backend"), [(2, "rust"), (700, "rust"), (2, "numpy")])
def test_ctrl_c_stops_an_endless_game(n, backend, ctrl_c):
    with pytest.raises(KeyboardInterrupt) as caught:
        hr.play(hr.Hedge(n, backend=backend), hr.Hedge(n), np.eye(n), rounds=10**12, replications=2)
    assert caught.value.partial is None


def test_an_interrupted_match_keeps_the_replications_that_finished(monkeypatch):
    def interrupt(self, rounds):
        raise KeyboardInterrupt

    play = partial(hr.play, hr.Hedge(2), hr.Hedge(3), *game(2, 3), 200, sampled=True, seed=0)
    with monkeypatch.context() as patch:
        patch.setattr("hedgerow.report.progress.Progress.__call__", interrupt)
        with pytest.raises(KeyboardInterrupt) as caught:
            play(replications=500_000)
    part = caught.value.partial
    assert 0 < part.replications < 500_000
    assert (
        figures(part).tobytes()
        == figures(play(part.replication_numbers[-1] + 1), part.replication_numbers).tobytes()
    )


def test_the_bar_counts_every_round(capsys):
    hr.play(hr.Hedge(2), hr.Hedge(2), np.eye(2), rounds=30, replications=11, progress=True)
    assert "330/330" in capsys.readouterr().err
