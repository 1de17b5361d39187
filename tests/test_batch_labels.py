"""The arguments of one call to a batch of combiners belong together."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from learners import assert_close

import hedgerow as hr

RNG = np.random.default_rng(0)
FORECASTS, OUTCOMES, AWAKE = RNG.normal(size=(20, 3, 3)), RNG.normal(size=(20, 3)), RNG.random((20, 3, 3))
EXPECTED = hr.Batch(hr.Combiner(), 3).run(FORECASTS, OUTCOMES, AWAKE).predictions


def batch():
    return hr.Batch(hr.Combiner(), 3)


def cubes(shops=("x", "y", "z")):
    coordinates = {"shop": list(shops), "model": ["a", "b", "c"]}
    forecasts, awake = (xr.DataArray(v, coordinates, ["step", "shop", "model"]) for v in (FORECASTS, AWAKE))
    return forecasts, xr.DataArray(OUTCOMES, {"shop": list(shops)}, ["step", "shop"], name="sales"), awake


@pytest.mark.parametrize("shops", ["xyz", [2, 0, 1]])
def test_dimensions_are_matched_by_name(shops):
    forecasts, outcomes, awake = cubes(shops)
    assert_close(batch().run(forecasts, outcomes.T, awake.T).predictions, EXPECTED)
    assert_close(batch().run(forecasts.to_dataset("model"), outcomes.T, awake.T).predictions, EXPECTED)
    frames = [[each.to_pandas() for each in cube] for cube in (forecasts, awake)]
    assert_close(batch().run(frames[0], outcomes.to_pandas(), frames[1]).predictions, EXPECTED)
    update = batch().update
    assert_close([update(f, o, a.T) for f, o, a in zip(forecasts, outcomes, awake, strict=True)], EXPECTED)


@pytest.mark.parametrize("name", ["outcomes", "awake"])
def test_members_in_another_order_are_refused(name):
    data = dict(zip(["forecasts", "outcomes", "awake"], cubes(), strict=True))
    data[name] = data[name].sel(shop=["z", "y", "x"])
    for call in (
        lambda: batch().run(**data),
        lambda: batch().update(*(cube[0] for cube in data.values())),
        lambda: batch().update(*(cube[0].to_pandas() for cube in data.values())),
    ):
        with pytest.raises(ValueError, match=f"{name} does not have the members of forecasts"):
            call()


def test_members_that_move_from_round_to_round_are_refused():
    frame = cubes()[0][0].to_pandas()
    with pytest.raises(ValueError, match="round 1 of forecasts does not have the members"):
        batch().run([frame, frame[::-1]], OUTCOMES[:2])


def test_the_outcome_among_the_forecasts_is_refused():
    forecasts, outcomes, _ = cubes()
    dataset = forecasts.to_dataset("model").assign(sales=outcomes)
    frame = dataset.isel(step=0).to_pandas()
    for call in (
        lambda: batch().run(dataset, dataset.sales),
        lambda: batch().run(dataset, OUTCOMES),
        lambda: batch().run(frame, frame.sales),
        lambda: batch().update(frame, frame.sales),
    ):
        with pytest.raises(ValueError, match="column 'sales' of forecasts is the outcome itself"):
            call()


def test_a_shared_mask_follows_each_members_order():
    forecasts = [[{"a": 1, "b": 2}, {"b": 2, "a": 1}], [{"a": 1, "b": 2}] * 2]
    result = hr.Batch(hr.Combiner(), 2).run(forecasts, [1, 1], [[1, 0]] * 2)
    assert result.predictions.tolist() == [[1, 2], [1, 1]]
    named = pd.DataFrame({"b": [0, 0], "a": [1, 1]})
    assert hr.Batch(hr.Combiner(), 2).run(forecasts, [1, 1], named).predictions.tolist() == [[1, 1], [1, 1]]
