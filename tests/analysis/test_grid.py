import itertools

import numpy as np
import pytest
from matplotlib.figure import Figure
from trial_cases import PDM, Probe

import neurogym_fast as ngym
from neurogym_fast.analysis import plot_chronometric, sample_grid


def test_a_grid_has_each_combination_in_order_with_its_repeats():
    batch = sample_grid(Probe(), {"side": ["left", "right"], "level": np.array([0.5, 0.25, 1])}, 2, seed=0)
    expected = [pair for pair in itertools.product(["left", "right"], [0.5, 0.25, 1]) for _ in range(2)]
    assert list(zip(batch.info["side"], batch.ob[0, :, 3], strict=True)) == expected


def test_repeats_differ_only_by_noise_and_a_single_value_holds_for_all():
    grid = {"coh": [0, 50], "ground_truth": range(2), "stimulus": 300}
    noisy, clean = (sample_grid(PDM, grid, 3, seed=0, noise=noise) for noise in (True, False))
    assert set(noisy.lengths) == {5}
    assert np.ptp(noisy.ob[1, :, 1].reshape(2, 2, 3), 2).all()
    assert np.array_equal(clean.ob[1, :, 1], np.repeat([0.5, 0.5, 0.75, 0.25], 3))


@pytest.mark.parametrize(
    ("grid", "repeats", "error", "message"),
    [
        (["coh"], 1, TypeError, "dict of levels"),
        ({"coh": []}, 1, ValueError, "'coh'.* no levels"),
        ({"coh": [1]}, 0, ValueError, "repeats"),
        ({"coh": range(10**8), "delay": range(10**8)}, 1, MemoryError, "fewer levels"),
    ],
)
def test_a_bad_grid_is_refused(grid, repeats, error, message):
    with pytest.raises(error, match=message):
        ngym.analysis.sample_grid(PDM, grid, repeats)


def test_a_chronometric_curve_averages_the_trials_with_a_response():
    axes = Figure().subplots()
    times = np.ma.array([100, 300, np.nan, 50, 9000], mask=[0, 0, 0, 0, 1])
    plot_chronometric([-0.5, -0.5, -0.5, 1, 1], times, axes, legend="motion")
    assert np.array_equal(axes.lines[0].get_xydata(), [[-0.5, 200], [1, 50]])
    assert axes.get_legend().get_texts()[0].get_text() == "motion"
    with pytest.raises(ValueError, match="No trial has a reaction time"):
        plot_chronometric([0, 1], [np.nan, np.nan], axes)
    with pytest.raises(ValueError, match="but rt has 1"):
        plot_chronometric([0, 1], [5], axes)
