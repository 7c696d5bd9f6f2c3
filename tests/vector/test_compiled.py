"""The compiled engine against single envs on the same trials."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from replaying import assert_plays_alike, replays
from stepping import check_steps

import neurogym_fast as ngym
from neurogym_fast.envs.native.economicdecisionmaking import EconomicDecisionMaking
from neurogym_fast.envs.native.perceptualdecisionmaking import PerceptualDecisionMaking
from neurogym_fast.envs.native.reaching import Reaching1D
from neurogym_fast.step_rules import ChooseTwice, FixateThenChoose
from neurogym_fast.utils.scheduler import RandomSchedule
from neurogym_fast.vector import make_vec
from neurogym_fast.wrappers import Noise, PassAction, PassReward, ReactionTime, ScheduleEnvs

P = "PerceptualDecisionMaking-v0"
OWN_STEP = {"Bandit-v0", "DawTwoStep-v0", "Null-v0"}
COMPILED = [*sorted(set(ngym.all_envs(collections=True)) - OWN_STEP), "contrib.Detection-v0"]
LEVEL = 1.0


class Cued(ngym.TrialEnv):
    step_rule = FixateThenChoose()

    def __init__(self):
        super().__init__(r_tmax=-0.25)
        self.rewards = {"abort": -0.5, "correct": 2.0, "fail": -1.0}
        self.timing = {"fixation": 200, "decision": ("uniform", (100, 400))}
        self.observation_space = ngym.spaces.Box(-np.inf, np.inf, shape=(2,))
        self.action_space = ngym.spaces.Discrete(3)

    def _level(self):
        return LEVEL

    def _new_trial(self):
        side = self.rng.choice(2)
        self.add_period(["fixation", "decision"])
        self.add_ob(self._level(), "decision", where=side)
        self.set_groundtruth(side + 1, "decision")
        return {"side": side}


class Staircase(Cued):
    level = 0.0

    def _level(self):
        self.level = self.level + (1 if self.performance else -1)
        return self.level


class RarelyAdaptive(Cued):
    def _level(self):
        return 5 + self.performance if self.num_tr == 40 else 1.0


class Remembering(Cued):
    step_rule = ChooseTwice("fixation", "decision")
    first_answer = 0


class OwnEconomy(EconomicDecisionMaking):
    def _step(self, action):
        return super()._step(action)


class OwnReach(Reaching1D):
    def post_step(self, *result):
        return result


def check(env, wrap=lambda env: env, trials=12, num_envs=3):
    vector = make_vec(wrap(env), num_envs, engine="compiled")
    ob, _ = vector.reset(seed=0)
    singles = replays(vector, env, wrap)
    first = np.array([single.unwrapped.ob[0] for single in singles])
    np.testing.assert_array_equal(ob[:, : first.shape[1]], first)
    assert not ob[:, first.shape[1] :].any()
    assert_plays_alike(vector, singles, trials)
    return vector


@pytest.mark.parametrize("task", COMPILED)
def test_each_task_steps_as_its_single_env(task):
    assert check(ngym.make(task)).engine == "compiled"


@settings(derandomize=True, deadline=None, max_examples=12)
@given(st.sampled_from([1000 / 60, 33, 12.5, 100]), st.booleans(), st.integers(2, 5))
def test_any_dt_and_abort_step_as_the_single_env(dt, abort, dim_ring):
    timing = {"stimulus": ("uniform", (100, 500)), "delay": [0, 100]}
    check(ngym.make(P, dt=dt, abort=abort, dim_ring=dim_ring, timing=timing))


def test_each_task_of_a_schedule_keeps_its_own_rule_and_rewards():
    envs = [ngym.make("yang19.dms-v0"), ngym.make("yang19.dm1-v0", rewards={"correct": 3.0}, dt=50)]
    check(ScheduleEnvs(envs, RandomSchedule(2), env_input=True), trials=30)


def test_many_reaching_envs_each_show_their_own_angle():
    check(ngym.make("Reaching1D-v0"), num_envs=70)


@pytest.mark.parametrize("task", [P, "ContextDecisionMaking-v0", "yang19.dm1-v0"])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda env: PassAction(PassReward(env)),
        lambda env: PassReward(ReactionTime(env, urgency=-0.01)),
        lambda env: ReactionTime(PassReward(env), urgency=-0.01, end_on_stimulus=False),
    ],
)
def test_step_wrappers_act_as_on_the_single_env(task, wrap):
    check(ngym.make(task), wrap)


def test_vector_actions_are_passed_back():
    check(ngym.make("SpatialSuppressMotion-v0"), PassAction, trials=3)


def test_noise_is_fresh_for_each_env_step_and_input():
    def run(env):
        vector = make_vec(env, 500, engine="compiled")
        return np.array([vector.reset(seed=1)[0], *(vector.step(np.zeros(500, int))[0] for _ in range(9))])

    noisy = run(Noise(ngym.make(P), [0.5, 1, 2]))
    noise = (noisy - run(ngym.make(P))) / [0.5, 1, 2]
    np.testing.assert_allclose(noise.std(axis=(0, 1)), 1, atol=0.04)
    assert np.abs(noise.mean(axis=(0, 1))).max() < 0.05
    assert len(np.unique(noise)) > 0.99 * noise.size
    np.testing.assert_array_equal(noisy, run(Noise(ngym.make(P), [0.5, 1, 2])))


def test_a_users_task_with_a_rule_is_compiled():
    assert check(Cued(), trials=40).engine_reason is None


def never_in_a_period():
    env = PerceptualDecisionMaking()
    env.in_period = lambda period, t=None: False
    return env


@pytest.mark.parametrize(
    "build",
    [
        *(Staircase, Remembering, OwnEconomy, OwnReach, never_in_a_period),
        lambda: Noise(Cued(), perf_th=0.7, w=5),
        lambda: ScheduleEnvs([PassReward(Cued())], RandomSchedule(1)),
        lambda: ngym.make(P, max_episode_steps=5),
    ],
)
def test_what_a_rule_cannot_express_is_compiled_from_its_code(build):
    assert check_steps(build).engine_reason is None


def test_a_late_path_that_reads_performance_is_still_right():
    vector = check(RarelyAdaptive(), trials=600, num_envs=9)
    assert vector.engine == "eager"
    assert "self.performance" in vector.engine_reason
    vector.reset(seed=1)
    assert_plays_alike(vector, replays(vector, RarelyAdaptive()))


def test_a_changed_global_takes_effect_from_the_next_trial(monkeypatch):
    vector = make_vec(Cued, 4)
    vector.reset(seed=0)
    monkeypatch.setitem(globals(), "LEVEL", 7.0)
    peaks = [vector.step(np.zeros(4, int))[0].max() for _ in range(20)]
    assert (peaks[1], max(peaks), vector.engine) == (1, 7, "compiled")


def test_a_clock_that_outruns_the_trial_is_an_error():
    class Overlong(Cued):
        def _new_trial(self):
            super()._new_trial()
            self.tmax = 5000

    vector = make_vec(Overlong, 2, engine="compiled")
    vector.reset(seed=0)
    with pytest.raises(IndexError, match="tmax"):
        for _ in range(10):
            vector.step([0, 0])
    with pytest.raises(Exception, match=r"Call reset\(\)|tmax"):
        vector.step([0, 0])
