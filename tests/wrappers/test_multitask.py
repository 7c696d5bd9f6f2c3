import gymnasium as gym
import numpy as np
import pytest
from blank_task import Blank

import neurogym_fast as ngym
from neurogym_fast._base.layers import tasks_in
from neurogym_fast.utils.scheduler import RandomSchedule, SequentialSchedule
from neurogym_fast.wrappers.block import MultiEnvs, ScheduleEnvs


def yang19():
    envs = [ngym.make(task) for task in ngym.get_collection("yang19")]
    return ScheduleEnvs(envs, RandomSchedule(len(envs)), env_input=True)


def pair(**kwargs):
    return ScheduleEnvs([Blank(), Blank(timing={"fixation": 400})], SequentialSchedule(2), **kwargs)


def test_a_switch_shows_the_first_row_of_the_new_task_with_its_rule_input():
    env, seen = yang19(), set()
    env.reset(seed=0)
    for _ in range(3000):
        ob, _, _, _, info = env.step(0)
        assert ob.shape == (53,)
        assert np.flatnonzero(ob[33:]).tolist() == [env.i_env]
        if info["new_trial"]:
            np.testing.assert_array_equal(ob, env.unwrapped.ob[0])
            seen.add(env.i_env)
    assert len(seen) == 20


def test_reset_gives_each_task_of_nested_schedules_one_trial():
    env = yang19()
    ob, _ = env.reset(seed=0)
    assert {(task.num_tr, task.t_ind) for task in tasks_in(env)} == {(1, 1)}
    assert env.schedule.total_count == 21
    np.testing.assert_array_equal(ob, env.unwrapped.ob[1])


def test_reset_options_reach_the_active_task():
    env = pair(env_input=True)
    ob, _ = env.reset(options={"no_step": True})
    assert env.unwrapped.t_ind == 0
    np.testing.assert_array_equal(ob, env.unwrapped.ob[0])


def test_multienvs_resets_to_an_observation_and_runs_the_chosen_task():
    env = MultiEnvs([Blank(), Blank(timing={"fixation": 400})], env_input=True)
    ob, info = env.reset(seed=0)
    assert (ob.shape, info) == ((6,), {})
    env.set_i(1)
    assert env.new_trial(mark=1) == {"mark": 1}
    assert env.ob[:, 4:].tolist() == [[0, 1]] * 7


def test_seed_gives_each_task_the_same_seed():
    env = pair()
    env.seed(3)
    assert [task.rng.rand() for task in env.envs] == [np.random.RandomState(3).rand()] * 2


def test_a_wrapper_around_a_schedule_draws_the_trials_of_every_task():
    class Marked(ngym.TrialWrapper):
        def new_trial(self, **kwargs):
            return self.env.new_trial(mark=True)

    env = Marked(pair())
    env.reset(seed=0)
    trials = [info["trial"] for *_, info in (env.step(0) for _ in range(40)) if info["new_trial"]]
    assert len(trials) > 3
    assert trials == [{"mark": True}] * len(trials)


@pytest.mark.parametrize("place", ["wrapper class", "wrapper", "task class", "task"])
def test_step_skips_no_layer_that_has_its_own_step(place):
    task = type("Task", (Blank,), {})()
    inner = type("Inner", (MultiEnvs,), {})([task])
    env = MultiEnvs([inner])
    env.reset()
    owner = inner if place.startswith("wrapper") else task
    (type(owner) if place.endswith("class") else owner).step = lambda *args: "replaced"
    assert env.step(0) == "replaced"


def test_settings_assigned_to_a_schedule_reach_every_task():
    env = pair()
    env.timing = {"fixation": 100, "decision": 100}
    for _ in range(2):
        env.new_trial()
        assert len(env.ob) == 2


@pytest.mark.parametrize(
    ("build", "error", "words"),
    [
        (lambda: MultiEnvs([]), ValueError, "one or more"),
        (lambda: MultiEnvs(["yang19.go-v0"]), TypeError, "make"),
        (lambda: MultiEnvs([gym.make("CartPole-v1")]), TypeError, "make"),
        (lambda: MultiEnvs([Blank(), ngym.make("yang19.go-v0")], True), ValueError, "task 1 has"),
        (lambda: ScheduleEnvs([Blank()], RandomSchedule(2)), ValueError, "2 conditions"),
        (lambda: ScheduleEnvs([Blank()], 1), TypeError, "RandomSchedule"),
    ],
)
def test_bad_arguments_are_explained(build, error, words):
    with pytest.raises(error, match=words):
        build()


def test_trial_length_stats_covers_every_task_of_a_schedule_and_has_no_side_effect():
    env, twin = pair(), pair()
    env.reset(seed=0)
    twin.reset(seed=0)
    short, long = sorted(task.trial_length_stats(1)["max"] for task in env.envs)
    stats = ngym.wrappers.Noise(env).trial_length_stats(10)
    assert short < long
    assert (stats["mean"], stats["max"]) == ((short + long) / 2, long)
    assert (env.i_env, env.schedule.total_count) == (twin.i_env, twin.schedule.total_count)


def test_trial_length_stats_of_yang19_reaches_its_longest_trial():
    assert ngym.make_multitask("yang19").trial_length_stats(500)["max"] == 32


@pytest.mark.parametrize("allow_repeats", [False, True])
def test_two_random_tasks_alternate_unless_repeats_are_allowed(allow_repeats):
    def fill(engine):
        env = ngym.make_multitask([Blank(), Blank()], allow_repeats=allow_repeats)
        dataset = ngym.Dataset(env, batch_size=4, seq_len=500, seed=0, engine=engine)
        return dataset()[0], dataset.engine

    inputs, engine = fill("auto")
    assert engine == "planned"
    np.testing.assert_array_equal(inputs, fill("eager")[0])
    tasks = inputs[:: Blank().trial_length_stats(1)["max"], :, -1]
    assert (tasks[1:] == tasks[:-1]).mean() == (pytest.approx(0.5, abs=0.1) if allow_repeats else 0)


def test_allow_repeats_is_refused_with_a_schedule_that_it_would_not_reach():
    with pytest.raises(ValueError, match="allow_repeats is for the default schedule"):
        ngym.make_multitask([Blank(), Blank()], schedule=RandomSchedule(2), allow_repeats=True)


def test_a_subclass_keeps_its_own_task_weights_and_task_names():
    class Mine(ScheduleEnvs):
        def __init__(self):
            super().__init__([Blank(), Blank()], RandomSchedule(2))
            self.task_weights, self.task_names = [1, 0], "ab"

    data = ngym.TrialDataset(Mine(), batch_size=4)
    data.update(task_weights=[2, 0])
    assert (data.env.task_weights, data.env.task_names) == ([2, 0], "ab")
    assert set(data().info["task_index"]) == {0, 1}
