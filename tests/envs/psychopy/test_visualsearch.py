import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neurogym_fast.envs.psychopy.visualsearch import VisualSearch


def patch(frame, x, y):
    row, column = round(50 - 50 * y), round(50 + 50 * x)
    return frame[row - 20 : row + 20, column - 20 : column + 20]


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 2**31))
def test_only_the_labelled_bar_equals_the_sample(seed):
    env = VisualSearch(dt=500)
    env.seed(seed)
    env.new_trial()
    sample = patch(env.view_ob("sample")[0], 0, 0)
    matches = [place for place in env.target_centers if np.array_equal(patch(env.ob[-1], *place), sample)]
    assert matches == [tuple(env.gt[-1])]
    assert (env.view_ob("fixation") == 128).all()
    assert (env.view_ob("delay") == 128).all()


def test_a_bar_has_its_place_size_and_colour():
    env = VisualSearch(dt=500, target_centers=[(0.5, 0.5)], length=0.2, line_width=4)
    env.new_trial(angles=[0], colors=[(1, 0, 0.5)], centers=[(-0.5, 0.2)])
    expected = np.full((100, 100, 3), 128)
    expected[38:42, 15:35] = (255, 128, 191)
    np.testing.assert_array_equal(env.ob[-1], expected)
    assert env.gt[-1] == pytest.approx([-0.5, 0.2])


@pytest.mark.parametrize("delta_angle", [0, 1.0])
def test_distractors_differ_by_the_given_amounts(delta_angle):
    env = VisualSearch(dt=500, delta_angle=delta_angle, delta_color=np.array([0.0, 0.0, 0.001]))
    env.seed(0)
    changes = set()
    for trial in (env.new_trial() for _ in range(5)):
        for angle, color in zip(trial["angles"][1:], trial["colors"][1:], strict=True):
            changes.add(
                (round(np.cos(angle - trial["angles"][0]), 6), round(sum(color - trial["colors"][0]), 6))
            )
    assert changes == {(round(np.cos(delta_angle), 6), 0), (1, 0.001)}


def test_a_gaze_off_the_middle_breaks_fixation_or_answers():
    env = VisualSearch(dt=500, timing={"decision": 1500}, rewards={"fail": -2})
    target = env.new_trial()["ground_truth"]
    steps = [env.step(gaze) for gaze in [target, target, target, target, [0.05, 0], -target]]
    assert [step[1] for step in steps] == [-0.1, 0, 0, 0, 0, -2]
    assert steps[-1][4]["performance"] == 0


@pytest.mark.parametrize(
    "kwargs",
    [
        {"target_centers": [(0, 0)]},
        {"target_centers": [(2, 0)]},
        {"target_centers": []},
        {"length": 0},
        {"line_width": -1},
        {"delta_color": [1]},
        {"delta_angle": np.nan},
    ],
)
def test_bad_arguments_are_named(kwargs):
    with pytest.raises(ValueError, match=next(iter(kwargs))):
        VisualSearch(**kwargs)
