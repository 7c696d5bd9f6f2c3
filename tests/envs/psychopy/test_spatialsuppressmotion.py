import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import neurogym_fast as ngym
from neurogym_fast.envs.psychopy.spatialsuppressmotion import SpatialSuppressMotion

SMALL = {"size": (37, 37)}


@pytest.mark.parametrize(("direction", "motion"), [(1, (0, -1)), (2, (0, 1)), (3, (-1, 0)), (4, (1, 0))])
def test_the_plaid_drifts_in_the_labelled_direction(direction, motion):
    env = SpatialSuppressMotion(dt=50)
    env.new_trial(direction=direction, contrast=0.99)
    before, after = env.ob[2:4, ..., 0] - 128.0
    shifts = [(0, 0), (0, -1), (0, 1), (-1, 0), (1, 0)]
    assert max(shifts, key=lambda shift: (np.roll(before, shift, (0, 1)) * after).sum()) == motion
    assert env.gt[-1].argmax() == direction - 1


@pytest.mark.parametrize(("contrast", "diameter"), [(0.05, 1), (0.4, 0.8), (0.99, 1.6)])
def test_the_patch_has_its_contrast_and_diameter(contrast, diameter):
    env = SpatialSuppressMotion(dt=50)
    env.new_trial(contrast=contrast, diameter=diameter)
    assert np.ptp(env.ob) / 255 == pytest.approx(contrast, rel=0.1)
    assert (env.ob != 128).any(axis=(0, 1, 3)).sum() == pytest.approx(50 * diameter, abs=5)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.sampled_from([8.3, 5, 20, 100]), st.integers(100, 900), st.floats(0, 1))
def test_labels_are_chances_that_add_up_to_one(dt, duration, contrast):
    env = SpatialSuppressMotion(dt, SMALL, {"stimulus": duration})
    env.new_trial(contrast=contrast)
    assert env.gt.min() >= 0
    assert env.gt.sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize(("dt", "row"), [(8.3, 14), (41.5, 2)])
def test_labels_are_the_human_reports_for_the_time_watched(dt, row):
    env = SpatialSuppressMotion(dt, SMALL)
    env.new_trial(direction=3, contrast=0.99)
    assert env.gt[row] == pytest.approx([0.1025, 0.1025, 0.32, 0.475])
    env.new_trial(direction=2, contrast=0.05)
    assert env.gt[row, :2] == pytest.approx([0.1417, 0.45])


@pytest.mark.parametrize("contrast", [0.05, 0.99])
def test_labels_equal_those_of_the_task_without_images(contrast):
    film, pools = SpatialSuppressMotion(win_kwargs=SMALL), ngym.make("SpatialSuppressMotion-v0")
    for env in (film, pools):
        env.new_trial(direction=4, contrast=contrast)
    assert film.gt == pytest.approx(pools.gt, abs=1e-6)


def test_all_36_frames_are_played_and_the_last_action_is_judged():
    env = SpatialSuppressMotion(win_kwargs=SMALL, rewards={"fail": -1})
    env.new_trial(direction=1)
    steps = [env.step([0, 1, 0, 0]) for _ in range(36)]
    assert [(step[1], step[4]["new_trial"]) for step in steps] == [(0, False)] * 35 + [(-1, True)]


def test_a_long_stimulus_stays_on_until_it_fades_at_the_end():
    env = SpatialSuppressMotion(timing={"stimulus": 600})
    env.new_trial(contrast=0.99)
    spans = np.ptp(env.ob, axis=(1, 2, 3))
    assert spans[6:-6].min() > 230
    assert spans[[0, -1]].max() < 15


@pytest.mark.parametrize("kwargs", [{"dt": 160}, {"win_kwargs": {"size": (100, 36)}}])
def test_frames_too_coarse_to_show_the_motion_get_a_warning(kwargs):
    with pytest.warns(UserWarning, match="aliased"):
        SpatialSuppressMotion(**kwargs).new_trial()


def test_the_envelope_has_the_shape_asked_for():
    profile, length = SpatialSuppressMotion.envelope(0.1)
    assert length == 37
    assert profile[:6] == pytest.approx([0.0071, 0.0422, 0.1685, 0.4531, 0.8205, 1], abs=1e-4)  # NeuroGym's
    gaussian, length = SpatialSuppressMotion.envelope(0.1, cut_off=False)
    assert gaussian[length // 2 + 12] == pytest.approx(np.exp(-0.5))
    assert SpatialSuppressMotion.envelope(0.1, cut_off=-1)[0].tolist() == [1] * 30


@pytest.mark.parametrize("kwargs", [{"direction": 0}, {"contrast": 50}, {"diameter": 0}])
def test_impossible_conditions_are_named(kwargs):
    with pytest.raises(ValueError, match=next(iter(kwargs))):
        SpatialSuppressMotion().new_trial(**kwargs)
