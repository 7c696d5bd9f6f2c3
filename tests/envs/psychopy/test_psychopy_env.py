"""The window, and what holds for every task that draws in it."""

import copy
import pickle

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import neurogym_fast as ngym
from neurogym_fast.envs.psychopy.psychopy_env import PsychopyEnv

IDS = [f"psychopy.{name}-v0" for name in ("RandomDotMotion", "SpatialSuppressMotion", "VisualSearch")]
SMALL = {"size": (48, 40)}


@pytest.mark.parametrize("id_", IDS)
@pytest.mark.parametrize("dt", [100, 50, 20, 8.3])
def test_playing_the_label_earns_the_reward_on_frames_in_the_space(id_, dt):
    env = ngym.make(id_, dt=dt, win_kwargs=SMALL, rewards={"correct": 3})
    env.reset(seed=0, no_step=True)
    for _ in range(3):
        total, info = 0, {"new_trial": False}
        while not info["new_trial"]:
            ob, reward, _, _, info = env.step(env.gt_now)
            total += reward
            assert (ob.shape, ob.dtype) == ((40, 48, 3), np.uint8)
            assert env.observation_space.contains(ob)
        assert (total, info["performance"]) == (3, 1)


@pytest.mark.parametrize("id_", IDS)
def test_the_frames_follow_the_seed_also_in_copies(id_):
    env, other = (ngym.make(id_, dt=50, win_kwargs=SMALL) for _ in range(2))
    env.reset(seed=1)
    other.reset(seed=1)
    films = []
    for task in (copy.deepcopy(env), pickle.loads(pickle.dumps(env)), other, env):
        films.append([(task.new_trial(), task.ob.tobytes())[1] for _ in range(4)])
    assert films == [films[0]] * 4
    assert len(set(films[0])) > 1


@pytest.mark.parametrize("id_", IDS)
def test_gymnasium_accepts_it(id_):
    check_env(ngym.make(id_, dt=100))


@pytest.mark.parametrize(
    ("window", "pixel"),
    [
        (None, [0, 0, 0]),
        ({}, [128, 128, 128]),
        ({"color": "red"}, [255, 0, 0]),
        ({"color": "#102030"}, [16, 32, 48]),
        ({"color": -1}, [0, 0, 0]),
        ({"color": (1, -1, 0)}, [255, 0, 128]),
        ({"color": (1, 2, 3), "colorSpace": "rgb255"}, [1, 2, 3]),
    ],
)
def test_frames_start_as_the_background(window, pixel):
    env = PsychopyEnv(window)
    env.add_period("blank", 200)
    assert env.view_ob().shape == (2, 100, 100, 3)
    assert (env.view_ob() == pixel).all()


@pytest.mark.parametrize(
    "window",
    [
        {"size": 100},
        {"size": (0, 5)},
        {"color": "blak"},
        {"color": 255},
        {"colorSpace": "hsv"},
        {"units": "deg"},
    ],
)
def test_a_window_that_cannot_be_drawn_is_refused(window):
    with pytest.raises(ValueError, match=next(iter(window))):
        PsychopyEnv(window)


def test_a_setting_of_a_real_screen_gets_a_warning():
    with pytest.warns(UserWarning, match="'fullscr' in win_kwargs"):
        PsychopyEnv({"fullscr": True})
