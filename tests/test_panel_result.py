"""A panel's summaries and plot."""

import pickle

import numpy as np
import pandas as pd
import pytest
from panels import EXPERTS, assert_same, by_horizon, every_library, ragged

import hedgerow as hr

FRAME = ragged(series=20, days=30)


def losses_of(frame, result):
    mixes = {"combination": result.predictions, "plain mean": frame[EXPERTS].mean(axis=1)}
    return pd.DataFrame(mixes).join(frame[EXPERTS]).sub(frame.y, axis=0) ** 2


def test_the_summary_pools_the_groups_whatever_becomes_of_the_frame():
    frame = FRAME.copy()
    result = by_horizon().run(frame)
    losses = losses_of(FRAME, result)
    frame.loc[:, ["y", *EXPERTS]] = 0.0
    result.predictions[:] = 0.0
    summary = pd.DataFrame(pickle.loads(pickle.dumps(result)).summary()).T
    assert list(summary.index) == ["combination", "plain mean", *EXPERTS]
    assert_same(summary["mean loss"], losses.mean())
    assert_same(summary["common loss"], losses.dropna().mean())
    assert_same(summary["rows"], losses.count())
    assert_same(result.mean_loss, losses.combination.mean())
    totals = losses.dropna(subset="noisy").groupby([FRAME.unique_id, FRAME.h]).sum()
    assert_same(summary["median ratio"]["noisy"], (totals.noisy / totals["plain mean"]).median())


@pytest.mark.parametrize("by", ["h", "unique_id", ["h", "unique_id"]])
def test_the_summary_lists_the_groups_by_any_of_their_keys(by):
    result = by_horizon().run(FRAME)
    losses = losses_of(FRAME, result).join(FRAME[["unique_id", "h"]]).dropna(subset="combination")
    expected, summary = losses.groupby(by)[["combination", "plain mean", *EXPERTS]], result.summary(by=by)
    assert list(summary) == list(expected.mean().index)
    assert_same(pd.DataFrame(summary).T, expected.mean().assign(rows=expected.size()))


def test_a_summary_says_what_it_cannot_do():
    with pytest.raises(ValueError, match=r"among the panel's key columns \['unique_id', 'h'\], not \['ds'\]"):
        by_horizon().run(FRAME).summary(by="ds")
    result = by_horizon().run(FRAME.assign(y=np.nan))
    assert "mean square loss" in repr(result)
    with pytest.raises(ValueError, match="both a prediction and an outcome"):
        result.summary()


def test_labels_stay_text_and_take_no_other_lines_place():
    names = {"close": "<b>$x$", "biased": "combination", "noisy": "rows"}
    result = by_horizon().run(FRAME.rename(columns=names).assign(unique_id="<i>" + FRAME.unique_id))
    assert len(result.summary()) == 5
    assert len(result.summary(by="h")[1]) == 6
    html = result.summary(by="unique_id")._repr_html_()
    assert "&lt;b&gt;$x$" in html
    assert "<i>" not in html
    assert "<b>$x$" in [text.get_text() for text in result.plot().get_legend().get_texts()]


def test_the_plot_shows_the_gain_over_the_plain_mean_against_the_dates():
    result = by_horizon().run(FRAME)
    losses = losses_of(FRAME, result)
    gain = (losses["plain mean"] - losses.combination).dropna().groupby(FRAME.ds).sum().cumsum()
    times, drawn = result.plot().lines[0].get_data()
    assert (times == gain.index).all()
    assert_same(drawn, gain)


@every_library
def test_the_plot_shows_local_times(convert):
    zoned = FRAME.assign(**{name: FRAME[name].dt.tz_localize("Europe/Paris") for name in ("ds", "cutoff")})
    result = pickle.loads(pickle.dumps(by_horizon().run(convert(zoned))))
    assert (result.plot().lines[0].get_xdata() == by_horizon().run(FRAME).plot().lines[0].get_xdata()).all()


def test_a_panel_shows_how_it_was_made():
    assert repr(hr.Panel(issued="cutoff")) == (
        "Panel(Combiner(None, loss='square', gradient=True), "
        "by=['unique_id'], time='ds', outcome='y', issued='cutoff')"
    )
