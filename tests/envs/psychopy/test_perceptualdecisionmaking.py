import numpy as np
import pytest

from neurogym_fast.envs.psychopy.perceptualdecisionmaking import RandomDotMotion


def dots(**conditions):
    env = RandomDotMotion(dim_ring=4, win_kwargs={"size": (80, 80)})  # a dot moves two pixels a frame
    env.seed(0)
    env.new_trial(**conditions)
    return env.view_ob("stimulus")[..., 0] == 255


def share_moving(film, down, right):
    return (np.roll(film[:-1], (down, right), axis=(1, 2)) & film[1:]).sum() / film[:-1].sum()


@pytest.mark.parametrize(("label", "shift"), [(0, (0, 2)), (1, (-2, 0)), (2, (0, -2)), (3, (2, 0))])
def test_dots_move_in_the_labelled_direction(label, shift):
    film = dots(ground_truth=label, coh=100)
    assert share_moving(film, *shift) > 0.8
    assert share_moving(film, -shift[0], -shift[1]) < 0.05


def test_coherence_is_the_share_of_dots_that_move_together():
    none, half, full = (share_moving(dots(ground_truth=0, coh=coh), 0, 2) for coh in (0, 50, 100))
    assert half == pytest.approx((none + full) / 2, abs=0.07)
    assert none < 0.2


def test_white_dots_show_on_grey_only_in_the_disc_and_the_stimulus():
    env = RandomDotMotion(timing={"stimulus": 320})
    env.new_trial()
    assert np.unique(env.ob).tolist() == [128, 255]
    frames, rows, columns = np.nonzero(env.ob[..., 0] == 255)
    assert set(frames) == set(range(6, 26))
    assert np.hypot(rows - 49.5, columns - 49.5).max() < 26


def test_stim_scale_scales_coherence_up_to_100():
    assert RandomDotMotion(stim_scale=0.5).cohs.max() == 25.6
    with pytest.raises(ValueError, match="stim_scale=2"):
        RandomDotMotion(stim_scale=2)
    with pytest.raises(ValueError, match="coh must be"):
        RandomDotMotion().new_trial(coh=101)
