import numpy as np
import pytest

import neurogym_fast as ngym

TASKS = ngym.get_collection("yang19")
NAMES = [task.split(".")[1].removesuffix("-v0") for task in TASKS]
WITHOUT_GO_CUE = [task for task in TASKS if "dm" in task or "dnm" in task]


def make(name, **kwargs):
    env = ngym.make(name if name.endswith("-v0") else f"yang19.{name}-v0", **kwargs)
    env.reset(seed=0, options={"no_step": True})
    return env


@pytest.mark.parametrize("name", NAMES)
def test_perfect_play_scores_one_in_every_trial(name):
    env, scores = make(name), []
    assert (env.observation_space.shape, env.action_space.n) == ((33,), 17)
    while len(scores) < 30:
        info = env.step(env.unwrapped.gt_now)[4]
        scores += [info["performance"]] if info["new_trial"] else []
    assert scores == [1] * 30


@pytest.mark.parametrize("name", ["dms", "dnms", "dmc", "dnmc"])
def test_withholding_scores_only_where_it_is_right(name):
    env, seen = make(name), set()
    for *_, info in (env.step(0) for _ in range(700)):
        if info["new_trial"]:
            seen.add((bool(info["gt"] == 0), info["performance"]))
    assert seen == {(True, 1), (False, 0)}


@pytest.mark.parametrize(("name", "go_on_match"), [("dmc", True), ("dnmc", False)])
def test_sample_and_test_share_one_category_boundary(name, go_on_match):
    env, samples = make(name), set()
    for _ in range(400):
        trial = env.new_trial()
        sample, test = (round(trial[key] / np.pi * 8) for key in ("sample_theta", "test_theta"))
        go = (sample // 8 == test // 8) == go_on_match
        assert env.gt[-1] == (test + 1 if go else 0)
        samples.add(sample)
    assert len(samples) == 16


@pytest.mark.parametrize("name", ["dlygo", "dlyanti"])
def test_timing_changes_the_delayed_tasks_and_keeps_their_delay(name):
    assert len(make(name, timing={"delay": 1000}).ob) == 25
    assert len(make(name, timing={"fixation": 100}).ob) == 16


def test_timing_keeps_the_varied_stimulus_of_dm1():
    env = make("dm1", timing={"decision": 300})
    assert {env.new_trial()["stim_period"] for _ in range(40)} == {200, 400, 600}
    assert np.count_nonzero(env.gt) == 3


@pytest.mark.parametrize("name", ["dm1", "multidm", "ctxdm2", "dlydm2", "multidlydm"])
def test_keywords_fix_the_directions_and_strengths(name):
    env = make(name, sigma=0)
    strengths = {"coh1_mod1": 0.1, "coh1_mod2": 0.1, "coh2_mod1": 0.9, "coh2_mod2": 0.9}
    for _ in range(5):
        env.new_trial(theta1=0.0, theta2=np.pi, **strengths)
        assert env.gt[-1] == 9
        assert env.ob[:, 1:].max(axis=0).argmax() % 16 == 8


@pytest.mark.parametrize("task", [*WITHOUT_GO_CUE, "PerceptualDecisionMaking-v0"])
@pytest.mark.parametrize(
    ("hold", "edge", "period"), [(False, "end_ind", "fixation"), (True, "start_ind", "decision")]
)
def test_the_fixation_input_ends_with_fixation_unless_held(task, hold, edge, period):
    env = make(task, hold_fixation=hold)
    assert np.flatnonzero(env.ob[:, 0]).tolist() == list(range(getattr(env, edge)[period]))


def test_a_wrong_answer_earns_the_fail_reward():
    env = make("rtgo", rewards={"fail": -2})
    rewards = [env.step(0)[1] for _ in range(5)] + [env.step(env.gt[-1] % 16 + 1)[1]]
    assert rewards == [0] * 5 + [-2]


@pytest.mark.parametrize("task", ["yang19.go-v0", "yang19.dm1-v0", "yang19.dms-v0"])
def test_new_directions_change_the_stimuli(task):
    usual, changed = (ngym.make(task).unwrapped for _ in range(2))
    changed.theta = changed.theta / 2
    for env in (usual, changed):
        env.seed(0)
        env.new_trial()
    assert not np.allclose(usual.ob, changed.ob)
    with pytest.raises(ValueError, match="read-only"):
        changed.theta[0] = 1
