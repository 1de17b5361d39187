"""A study's tables and its plots of a grid."""

import io
import math

import numpy as np
import pytest
from learners import assert_close

import hedgerow as hr
from hedgerow.environments import Adversary, Bernoulli, Switching

RATES = np.geomspace(0.01, 10, 18).tolist()


def sweep(rates, **others):
    learners = {eta: hr.Hedge(2, eta=eta) for eta in rates}
    return hr.simulate(learners | others, Bernoulli([0.4, 0.6]), 50, 9, seed=0)


def texts(labels):
    return [label.get_text() for label in labels]


def test_a_frame_has_a_row_for_each_learner_and_replication():
    study = hr.simulate({(1, "a"): hr.Hedge(3), 0.5: hr.FixedShare(3)}, Switching(3), 20, 3, seed=0)
    frame = study.to_frame()
    assert list(frame) == ["learner", "replication", "total_loss", "regret", "tracking_regret"]
    assert frame["learner"].tolist() == [(1, "a")] * 3 + [0.5] * 3
    figures = study.total_loss, study.regret, study.tracking_regret
    assert frame.iloc[4].tolist() == [0.5, 1, *(figure[0.5][1] for figure in figures)]


@pytest.mark.parametrize(
    ("learners", "environment", "note"),
    [
        ({"a": hr.Hedge(2)}, Bernoulli([0, 1]), ""),
        ({"a": hr.Hedge(2, eta=0)}, Bernoulli([0, 1]), "No bound for a: at a rate of 0 it learns nothing."),
        ({"a": hr.Hedge(2)}, Switching(2), "No tracking bound for a: no theorem covers this rule against a"),
        ({"a": hr.FTPL(2, horizon=9)}, Adversary(2), "pass redraw=True."),
        ({"a": hr.Exp3(2, horizon=9)}, Adversary(2), "losses that react to it."),
        ({"a": hr.Hedge(2, eta=1)}, [[0, np.inf]] * 9, "No bound for a: some losses are infinite."),
        (dict.fromkeys("abcde", hr.FollowTheLeader(2)), Switching(2), "No bound for a, b, c and 2 more: no"),
    ],
)
def test_a_missing_bound_says_why(learners, environment, note):
    study = hr.simulate(learners, environment, 9)
    assert note in repr(study)
    assert note in study._repr_html_()
    assert bool(note) == bool(study.summary().note)


def test_a_grid_is_drawn_whole_along_a_colour_scale():
    study = sweep([0, *RATES, math.inf], **{r"$\broken{$": hr.Hedge(2)})
    ax = study.plot()
    ax.figure.savefig(io.BytesIO())
    assert len({line.get_color() for line in ax.lines[:21]}) == 21
    assert_close([line.get_ydata()[-1] for line in ax.lines[:21]], np.mean([*study.regret.values()], axis=1))
    assert {"0", "0.1", "∞"} <= {*texts(ax.figure.axes[1].get_yticklabels())}
    assert texts(ax.get_legend().get_texts()) == [r"$\broken{$", "bound"]


def test_a_sweep_sets_zero_and_infinity_apart():
    study = sweep([math.inf, *RATES[::-1], 0], adaptive=hr.Hedge(2))
    ax = study.plot_sweep()
    assert ax.get_xscale() == "log"
    assert_close(ax.lines[0].get_xydata(), [(eta, study.regret[eta].mean()) for eta in RATES])
    (left, low), (right, high) = ax.containers[0].lines[0].get_xydata()
    assert ax.get_xlim()[0] < left < RATES[0] < RATES[-1] < right < ax.get_xlim()[1]
    assert_close([low, high], [study.regret[0].mean(), study.regret[math.inf].mean()])
    ticks = dict(zip(ax.get_xticks(), texts(ax.get_xticklabels()), strict=True))
    assert (ticks[left], ticks[right]) == ("0", "∞")
    assert texts(ax.get_legend().get_texts()) == ["mean", "bound", "adaptive"]


@pytest.mark.parametrize(
    "rates", [[1], [0], [math.inf], [0, math.inf], [0, 1, 2, 3, 4, 5, math.inf]], ids=str
)
def test_an_even_or_tiny_grid_gets_a_linear_axis(rates):
    ax = sweep(rates).plot_sweep()
    ax.figure.savefig(io.BytesIO())
    assert ax.get_xscale() == "linear"
    assert {f"{rate:g}".replace("inf", "∞") for rate in rates} == {*texts(ax.get_xticklabels())}


def test_a_sweep_needs_numbers():
    with pytest.raises(ValueError, match="names are numbers"):
        sweep([], adaptive=hr.Hedge(2)).plot_sweep()
