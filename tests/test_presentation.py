"""Plots, printing and progress bars."""

import io
import sys

import numpy as np
import pandas as pd
import pytest
from learners import assert_close, both_backends, every_class, random_losses, state
from matplotlib import dates, pyplot

import hedgerow as hr
from hedgerow.report import progress as _progress

AWKWARD = ["<script>alert(1)</script>", r"$\broken{$", "_hidden", "combination"]


def legend(ax):
    ax.figure.savefig(io.BytesIO())
    return [text.get_text() for text in ax.get_legend().get_texts()]


@every_class
def test_a_result_plots_its_regret_on_the_axes_given(make):
    result, ax = make(3).run(random_losses(500, 3)), pyplot.subplots()[1]
    assert result.plot(ax=ax) is ax
    assert_close(ax.lines[0].get_ydata()[-1], result.regret)
    assert f"{result.regret:.6g}" in repr(result)


@pytest.mark.parametrize(("n", "entries"), [(3, 3), (10_000, 9)])
def test_the_weights_have_a_short_legend(n, entries):
    ax = hr.Hedge(n).run(random_losses(50, n), record="weights").plot()
    assert len(legend(ax.figure.axes[1])) == entries


def test_labels_stay_text():
    frame = pd.DataFrame(random_losses(30, 4) * [0.1, 1, 1, 1], columns=AWKWARD)
    result = hr.Hedge(4).run(frame, record="weights")
    combination = hr.Combiner().run(frame, np.zeros(30), record="weights")
    study = hr.simulate({name: hr.Hedge(2) for name in AWKWARD}, hr.environments.Alternating(2), 30, 2)
    for ax in (result.plot().figure.axes[1], combination.plot(), study.plot()):
        assert set(AWKWARD) <= set(legend(ax))
    for shown in (result, combination.summary(), study):
        assert "&lt;script&gt;" in shown._repr_html_()
        assert "<script>" not in shown._repr_html_()
    assert len(combination.summary()) == 7


def test_a_combination_plots_its_gain_and_that_of_the_best_experts():
    outcomes, sizes = np.zeros(3000), np.array([100, 0.3, 0.2, 0.1, 0.4, 0.5, -100])
    forecasts = np.random.default_rng(0).normal(size=(3000, 7)) * np.minimum(np.abs(sizes), 1) + sizes
    forecasts[100:200, 3] = np.nan
    result = hr.Combiner().run(forecasts, outcomes)
    ax, plain = result.plot(), np.nanmean(forecasts, axis=1) ** 2
    assert legend(ax) == ["combination", "plain mean", *(f"expert {expert}" for expert in (3, 2, 1, 4, 5))]
    for line, predictions in (ax.lines[0], result.predictions), (ax.lines[2], forecasts[:, 3]):
        assert_close(line.get_ydata(), np.nancumsum(plain - predictions**2)[line.get_xdata() - 1])


def test_bad_experts_do_not_flatten_the_gain():
    forecasts = np.random.default_rng(0).normal(size=(500, 4)) + np.array([0, 0, 100, -100])
    ax = hr.Combiner().run(forecasts, np.zeros(500)).plot()
    (low, high), gain = ax.get_ylim(), ax.lines[0].get_ydata()
    assert low <= gain.min() <= gain.max() <= high
    assert high - low < 3 * np.ptp(np.append(gain, 0))


DAYS = pd.date_range("2024-01-01", periods=40)


@pytest.mark.parametrize(
    "index",
    [
        DAYS,
        DAYS.tz_localize("Asia/Tokyo"),
        DAYS.to_period(),
        DAYS.strftime("%Y-%m-%d"),
        pd.MultiIndex.from_product([["north"], DAYS]),
    ],
    ids=["dates", "zoned", "periods", "text", "levels"],
)
def test_dates_go_on_the_axis(index):
    forecasts, outcomes = random_losses(40, 3), np.zeros(40)
    for data in (pd.DataFrame(forecasts, index), outcomes), (forecasts, pd.Series(outcomes, index)):
        above, below = hr.Combiner().run(*data, record="weights").plot().figure.axes
        assert (above.lines[0].get_xdata() == DAYS).all()
        assert below.get_xlim() == tuple(dates.date2num(DAYS[[0, -1]]))


@pytest.mark.parametrize("kind", ["timestamp[us, tz=Asia/Tokyo][pyarrow]", object, "category"])
def test_the_axis_shows_local_times_whatever_their_type(kind):
    frame = pd.DataFrame(random_losses(40, 3), DAYS.tz_localize("Asia/Tokyo").astype(kind))
    assert (hr.Combiner().run(frame, np.zeros(40)).plot().lines[0].get_xdata() == DAYS).all()


def test_a_learners_plot_has_dates_if_one_frame_held_all_its_rounds():
    frame, learner = pd.DataFrame(random_losses(40, 3), DAYS), hr.Hedge(3)
    for result in (
        learner.run(frame, record="weights"),
        hr.Batch(hr.Hedge(3), 2).run(frame, record="weights")[1],
    ):
        above, below = result.plot().figure.axes
        days, regret = above.lines[0].get_data()
        assert (days[1:] == DAYS[result.curve.rounds - 1]).all()
        assert_close(regret[1:], result.curve.regret)
        assert below.get_xlim() == tuple(dates.date2num(DAYS[[0, -1]]))
    assert learner.run(frame).plot().lines[0].get_xdata()[[0, -1]].tolist() == [0, 80]


@pytest.mark.parametrize("index", [DAYS.where(DAYS.day != 3), DAYS[[0] * 40], range(40)])
def test_rounds_go_on_the_axis_unless_each_has_a_time(index):
    ax = hr.Combiner().run(pd.DataFrame(random_losses(40, 3), index), np.zeros(40)).plot()
    assert ax.lines[0].get_xdata().tolist() == list(range(1, 41))


def test_a_study_plots_means_bands_and_bounds():
    learners = {"tuned": hr.FixedShare(5, horizon=400, switches=2), "leader": hr.FollowTheLeader(5)}
    study = hr.simulate(learners, hr.environments.Switching(5, 2, 0.3), 400, 10, seed=0)
    ax = study.plot()
    assert legend(ax) == ["tuned", "leader", "bound"]
    assert len(ax.collections) == 2
    ends = [line.get_ydata()[-1] for line in ax.lines[:2]]
    assert_close(ends, [study.tracking_regret["tuned"].mean(), hr.theory.fixed_share_bound(5, 400, 2)])


def test_a_large_grid_stays_readable():
    study = hr.simulate(
        {str(eta): hr.Hedge(2, eta=eta) for eta in np.geomspace(0.01, 1, 100)},
        hr.environments.Alternating(2),
        50,
    )
    assert legend(study.plot(bounds=False))[10:] == ["90 more"]
    assert "(60 more)" in repr(study)


@pytest.mark.parametrize(
    ("progress", "terminal", "long", "shown"),
    [
        (None, True, True, True),
        (None, True, False, False),
        (None, False, True, False),
        (True, False, False, True),
        (False, True, True, False),
    ],
)
def test_the_bar_appears_on_long_work_in_a_terminal(monkeypatch, capsys, progress, terminal, long, shown):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setattr(_progress, "_PATIENCE", 0 if long else 1e9)
    for call in (
        lambda: hr.Hedge(200).run(np.zeros((500, 200)), progress=progress),
        lambda: hr.Combiner().run(np.zeros((500, 2)), np.zeros(500), progress=progress),
        lambda: hr.simulate(hr.Hedge(2), hr.environments.Alternating(2), 100, 5, progress=progress),
    ):
        call()
        assert ("500/500" in capsys.readouterr().err) == shown


class Logger:
    def write(self, text): ...
    def flush(self): ...


@pytest.mark.parametrize("stream", [None, Logger(), io.StringIO()], ids=["none", "logger", "closed"])
def test_stderr_need_not_be_an_open_file(monkeypatch, stream):
    getattr(stream, "close", list)()
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(_progress, "_PATIENCE", 0)
    assert hr.Hedge(2).run([[0, 1]]).rounds == 1


@both_backends
def test_a_call_that_fails_after_its_last_round_changes_nothing(monkeypatch, backend):
    def fail(*_):
        raise OSError("the terminal has gone")

    monkeypatch.setattr(_progress.Progress, "__exit__", fail)
    learner, combiner = hr.Hedge(2, backend=backend), hr.Combiner(hr.Hedge(2, backend=backend))
    before, frame = (state(learner), state(combiner)), pd.DataFrame({"a": [0.0], "b": [1.0]})
    for call in (
        lambda: learner.run(frame),
        lambda: learner.run([frame]),
        lambda: combiner.run(frame, [0.5]),
    ):
        with pytest.raises(OSError, match="gone"):
            call()
    assert (state(learner), state(combiner)) == before
