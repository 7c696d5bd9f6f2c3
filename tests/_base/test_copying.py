import copy
import multiprocessing
import pickle
import threading
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from blank_task import Blank

from neurogym_fast._base.layers import tasks_in
from neurogym_fast.utils.ngym_random import TruncExp
from neurogym_fast.utils.scheduler import RandomSchedule
from neurogym_fast.wrappers import ScheduleEnvs


class Timed(Blank):
    def __init__(self, style):
        super().__init__()
        self.seed(0)
        rng, method = self.rng, self.draw

        def ping(n=2):
            return pong(n - 1) if n else self.draw()

        def pong(n):
            return ping(n)

        self.timing["decision"] = {
            "lambda": lambda: self.rng.uniform(100, 2000),
            "generator": lambda: rng.uniform(100, 2000),
            "default": lambda env=self: env.draw(),
            "keyword": lambda *, env=self: env.draw(),
            "method": method,
            "captured method": lambda: method() + 1,
            "recursive": ping,
            "partial": partial(lambda top: self.rng.uniform(100, top), 2000),
            "TruncExp": TruncExp(900, 100, 2000, rng=self.rng),
        }[style]

    def draw(self):
        return self.rng.uniform(100, 2000)


def scheduled(style):
    env = ScheduleEnvs([Timed(style), Timed(style)], RandomSchedule(2), env_input=True)
    env.schedule.seed(0)
    return env


def play(env):
    return np.array([env.step(0)[0] for _ in range(60)])


def pickled(env):
    return pickle.loads(pickle.dumps(env))


STYLES = "lambda,generator,default,keyword,method,captured method,recursive,partial,TruncExp".split(",")  # noqa: SIM905
BUILDERS = [Timed, scheduled, lambda style: gym.Wrapper(scheduled(style))]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, pickled])
@pytest.mark.parametrize("build", BUILDERS, ids=["bare", "scheduled", "wrapped"])
@pytest.mark.parametrize("style", STYLES)
def test_a_copy_plays_the_same_trials_and_leaves_the_original_alone(style, build, duplicate):
    env, untouched = build(style), build(style)
    env.reset()
    untouched.reset()
    expected = play(untouched)
    np.testing.assert_array_equal(play(duplicate(duplicate(env))), expected)
    np.testing.assert_array_equal(play(env), expected)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_env_continues_its_trials():
    env, context = scheduled("lambda"), multiprocessing.get_context("fork")
    env.reset()
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(play(env)))
    child.start()
    sender.close()
    np.testing.assert_array_equal(receiver.recv(), play(env))
    child.join()


def test_a_scripts_lambda_on_a_global_env_follows_the_pickled_env():
    env = Blank()
    env.timing["decision"] = eval("lambda: env.rng.uniform(100, 2000)", {"env": env, "__name__": "__main__"})
    env.reset(seed=0)
    np.testing.assert_array_equal(play(pickled(env)), play(env))


class Locked(Blank):
    __slots__ = ("slot",)

    def __getstate__(self):
        return {**vars(self), "lock": None}, {"slot": self.slot}


@pytest.mark.parametrize("duplicate", [copy.deepcopy, pickled])
def test_a_tasks_own_getstate_is_honoured(duplicate):
    env = Locked()
    env.lock, env.slot = threading.Lock(), 7
    twin = duplicate(env)
    assert (twin.lock, twin.slot, twin._top) == (None, 7, twin)


def test_the_tasks_of_a_copied_schedule_answer_to_the_copy():
    twin = copy.deepcopy(scheduled("lambda"))
    assert [task._top for task in tasks_in(twin)] == [twin, twin]
