"""Reading, changing and copying envs while they run, on each engine."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from stepping import assert_same, play
from user_steps import Arms, Choice, MetaBandit, Reversal, Staircase
from vectors import IS_OLD, SHORT, P, both_engines, wait

import neurogym_fast as ngym
from neurogym_fast.wrappers import Noise, PassAction, PassReward, ReactionTime


class Staged(ngym.TrialWrapper):
    """Has no step of its own, so a task's step rule still applies."""

    def __init__(self, env):
        super().__init__(env)
        self.coh = 10.0

    def new_trial(self, **kwargs):
        return self.env.new_trial(coh=self.coh, **kwargs)

    def harder(self, factor):
        self.coh *= factor
        self.unwrapped.timing["fixation"] = 200
        return self.coh


BUILDS = {
    "rule": lambda: ngym.make(P),
    "rule with wrappers": lambda: PassAction(Noise(ReactionTime(Staged(ngym.make(P)), -0.01))),
    "rule with memory": lambda: ngym.make("Reaching1D-v0"),
    "rule with blocks": lambda: ngym.make("HierarchicalReasoning-v0"),
    "rules in a schedule": lambda: ngym.make_multitask(["yang19.go-v0", "yang19.dms-v0"]),
    "own step": Staircase,
    "own reset": lambda: MetaBandit(pulls=7),
    "deque": lambda: PassReward(Reversal()),
}
each_build = pytest.mark.parametrize("build", BUILDS.values(), ids=BUILDS)
staged = pytest.mark.parametrize("task", [lambda: ngym.make(P, **SHORT), Choice], ids=["rule", "own step"])


def started(build, count=3, steps=23, **kwargs):
    vector = ngym.make_vec(build, count, **{"max_episode_steps": 12} | kwargs)
    vector.reset(seed=0)
    play(vector, steps)
    return vector


def through_state_dict(vector, build):
    other = started(build, steps=2, engine="eager" if vector.engine == "eager" else "auto")
    other.load_state_dict(pickle.loads(pickle.dumps(vector.state_dict())))
    return other


@each_build
@both_engines
@pytest.mark.parametrize("way", ["deepcopy", "pickle", "state_dict"])
@pytest.mark.parametrize("steps", [12, 23])
def test_a_copy_continues_exactly(build, engine, way, steps):
    vector = started(build, steps=steps, engine=engine)
    if way == "state_dict":
        other = through_state_dict(vector, build)
    else:
        other = copy.deepcopy(vector) if way == "deepcopy" else pickle.loads(pickle.dumps(vector))
    assert_same(*([*play(each), each.reset(), *play(each)] for each in (other, vector)))
    assert other.engine == engine


def test_a_state_of_other_envs_is_refused_and_changes_nothing():
    vector, twin, state = started(Choice), started(Choice), started(Choice).state_dict()
    for other, words in [
        (started(Choice, 2).state_dict(), "num_envs=2"),
        (started(Staircase).state_dict(), "tasks='Staircase'"),
        (state | {"version": 2}, "version 2"),
        (state | {"envs": state["envs"][:500]}, "cannot be read"),
        ({}, "state_dict"),
    ]:
        with pytest.raises(ValueError, match=words):
            vector.load_state_dict(other)
    assert_same(play(vector), play(twin))


@each_build
def test_running_state_is_that_of_the_step_and_reading_it_changes_nothing(build):
    vector, twin = (started(build, max_episode_steps=None) for _ in range(2))
    for seed in range(30):
        assert vector.get_attr("t") == tuple(100 * i for i in vector.get_attr("t_ind"))
        has_gt, trials = all(vector.get_attr("_has_gt")), vector.get_attr("num_tr")
        labels = vector.get_attr("gt_now") if has_gt else None
        assert vector.call("in_period", next(iter(vector.get_attr("start_t")[0])), -1) == (False,) * 3
        ((*_, info),) = results = play(vector, 1, seed)
        assert_same(results, play(twin, 1, seed))
        if has_gt and build is not BUILDS["rule with wrappers"]:  # ReactionTime labels at the first step
            np.testing.assert_array_equal(info["gt"], labels)
        if build not in (BUILDS["own reset"], BUILDS["rules in a schedule"]):
            assert vector.get_attr("num_tr") == tuple(trials + info["new_trial"])
    assert vector.engine == "compiled"


@staged
def test_a_running_trial_is_shown_with_the_settings_that_drew_it(task):
    vector = started(Staged(task()), steps=0, max_episode_steps=None)
    vector.set_attr("coh", [1.0, 2.0, 3.0])
    assert [trial["coh"] for trial in vector.get_attr("trial")] == [10] * 3
    play(vector, 20)
    vector.set_attr("coh", 5.0)
    assert [trial["coh"] for trial in vector.get_attr("trial")] == [1, 2, 3]


@staged
@both_engines
@pytest.mark.parametrize("steps", [None, 0, 5])
def test_a_call_changes_the_envs_and_a_seed_does_not_undo_it(task, engine, steps):
    vector = ngym.make_vec(Staged(task()), 3, engine=engine)
    vector.set_attr("coh", [1.0, 2.0, 3.0])
    if steps is None and engine == "compiled":
        vector = ngym.make_vec(Staged(task()), 3, engine=engine)
        expected = (20, 20, 20)
    else:
        vector.reset(seed=0)
        play(vector, steps or 0)
        expected = (2, 4, 6)
    assert vector.call("harder", 2) == expected
    for go_on in (lambda: steps is None or play(vector, 20), lambda: vector.reset(seed=1)):
        if go_on() is not True:
            assert tuple(trial["coh"] for trial in vector.get_attr("trial")) == expected
            assert [ends["fixation"] for ends in vector.get_attr("end_t")] == [200] * 3
    assert vector.engine == engine


@pytest.mark.parametrize("name", [name for name in BUILDS if "rule" in name and "wrappers" not in name])
def test_envs_with_a_rule_go_on_with_their_trials_once_they_need_their_own_code(name):
    vector, twin = started(BUILDS[name]), started(BUILDS[name])
    vector.set_attr("performance", list(vector.get_attr("performance")))
    assert type(vector._players) is not type(twin._players)
    assert_same(play(vector, 150), play(twin, 150))
    assert vector.engine_reason is None


@both_engines
@pytest.mark.parametrize(("task", "name"), [(Arms, "odds"), ("Bandit-v0", "p")])
def test_each_bandit_has_its_own_odds(task, name, engine):
    vector, odds = ngym.make_vec(task, 32, engine=engine), np.random.default_rng(0).random((32, 2))
    vector.set_attr(name, odds)
    vector.reset(seed=0)
    np.testing.assert_array_equal(vector.get_attr(name), odds)
    means = np.mean([vector.step(np.ones(32, int))[1] for _ in range(600)], 0)
    np.testing.assert_allclose(means, odds[:, 1], atol=0.08)
    assert vector.engine == engine


@staged
def test_each_env_has_its_own_timing(task):
    vector = started(task, max_episode_steps=None)
    vector.set_attr(
        "timing", [{"fixation": 100 * n, "stimulus": 100, "delay": 0, "decision": 100} for n in (1, 2, 4)]
    )
    vector.reset(seed=1)
    assert np.sum([wait(vector)[4]["new_trial"] for _ in range(24)], 0).tolist() == [8, 6, 4]
    assert vector.engine == "compiled"


@both_engines
def test_each_factory_builds_its_env(engine):
    vector = ngym.make_vec([lambda p=p: Arms(odds=(p, 1 - p)) for p in (0.0, 1.0, 1.0)], engine=engine)
    vector.reset(seed=0)
    assert (wait(vector)[1].tolist(), vector.engine) == ([0, 1, 1], engine)


@each_build
def test_factories_that_build_alike_give_what_one_gives(build):
    assert_same(play(started([lambda: build() for _ in range(3)])), play(started(build)))


def test_factories_of_different_tasks_run_env_by_env():
    vector = ngym.make_vec([Choice, Staircase])
    assert "different tasks" in vector.engine_reason
    with pytest.raises(ValueError, match="each of 2 envs, but num_envs is 3"):
        ngym.make_vec([Choice, Staircase], 3)


def test_options_reach_a_reset_and_the_steps_stay_compiled():
    class Given(Arms):
        def reset(self, seed=None, options=None):
            self.odds = np.array(options.get("odds", self.odds) if options else self.odds)
            return super().reset(seed=seed, options=options)[0], {"best": self.odds.argmax()}

    vector = ngym.make_vec(Given, 2)
    assert vector.reset(seed=0, options={"odds": [1.0, 0.0]})[1]["best"].tolist() == [0, 0]
    assert (vector.step([0, 1])[1].tolist(), vector.engine) == ([1, 0], "compiled")


def conditions_of(info, key):
    if IS_OLD:
        return np.array([own[key] for own in info["conditions"][info["_conditions"]]])
    return info["conditions"][key][info["conditions"][f"_{key}"]]


@both_engines
@pytest.mark.parametrize("mode", ["next_step", "same_step"])
def test_details_describe_the_finished_trial_and_the_present_period(engine, mode):
    vector = ngym.make_vec(
        P, 4, engine=engine, details=True, max_episode_steps=10, autoreset_mode=mode, **SHORT
    )
    ob, info = vector.reset(seed=0)
    ends = 0
    for _ in range(40):
        assert info["_period"].all()
        shown = np.where(ob[:, 0] > 0, "fixation", np.where(ob[:, 1] != 0, "stimulus", "decision"))
        np.testing.assert_array_equal(info["period"], shown)
        ob, _, _, _, info = wait(vector)
        if (ended := info["new_trial"]).any():
            np.testing.assert_array_equal(conditions_of(info, "ground_truth") + 1, info["gt"][ended])
            ends += ended.sum()
    assert (ends >= 24, vector.engine) == (True, engine)


@both_engines
def test_details_name_the_task_and_leave_out_the_periods_of_earlier_trials(engine):
    class Either(Choice):
        def _new_trial(self):
            name = self.rng.choice(["a", "b"]).item()
            self.add_period(name, 200)
            self.add_ob(float(name == "a"))
            return {"name": name}

        def _step(self, action):
            return self.ob_now, 0, False, False, {}

    vector = ngym.make_vec([Either(), Either()], 4, engine=engine, details=True)
    before = vector.reset(seed=0)[1]["period"]
    for _ in range(10):
        ob, *_, info = wait(vector)
        np.testing.assert_array_equal(info["period"], np.where(ob[:, 0], "a", "b"))
        info = wait(vector)[4]
        np.testing.assert_array_equal(conditions_of(info, "name"), before)
        assert set(conditions_of(info, "task_index")) <= {0, 1}
        before = info["period"]
    assert vector.engine == engine


@pytest.mark.parametrize("task", [P, "yang19.dm1-v0", Staircase])
def test_details_leave_the_trials_as_they_are(task):
    plain, detailed = (play(started(task, details=details)) for details in (False, True))
    assert_same([each[:4] for each in plain], [each[:4] for each in detailed])


@pytest.mark.skipif(IS_OLD, reason="Gymnasium 0.29 passes no keywords on.")
def test_gymnasium_passes_on_details_and_threads():
    assert "period" in gym.make_vec(P, 2, details=True, threads=2).reset(seed=0)[1]


def test_stable_baselines_reads_sets_and_calls_compiled_envs():
    pytest.importorskip("stable_baselines3")
    from neurogym_fast.vector.sb3 import make_vec_env

    class Summing(Arms):
        def total(self, factor):
            return factor * self.odds.sum()

    envs = make_vec_env(Summing, 3, seed=0, max_episode_trials=5, odds=(0.0, 0.0))
    envs.set_attr("odds", np.ones(2), indices=[1])
    envs.reset()
    assert envs.step(np.zeros(3, int))[1].tolist() == [0, 1, 0]
    assert envs.env_method("total", 2, indices=[1, 2]) == [4, 0]
    assert envs.get_attr("num_tr") == [2, 2, 2]
    assert envs.unwrapped.vector_env.engine == "compiled"
