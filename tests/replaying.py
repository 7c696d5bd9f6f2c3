"""Single envs that play the very trials of a compiled vector env, for the tests to compare."""

import numpy as np

import neurogym_fast as ngym
from neurogym_fast._base.layers import tasks_in
from neurogym_fast._random.stand_ins import Generators
from neurogym_fast._runtime.columns import TRIAL
from neurogym_fast._template.template import Copy, Template


class Replay(ngym.TrialWrapper):
    """Draws each trial from the stream of one column."""

    def __init__(self, env, generators, key, column):
        super().__init__(env)
        self.place, self.generators, self.count = (key, column), generators, 0

    def new_trial(self):
        with self.generators.diverting_global():
            self.generators.start(*self.place, self.count)
            self.count += 1
            return self.env.new_trial()


def replays(vector, env, wrap=lambda env: env):
    """Return a single env for each env of a vector env that has just been reset, at the same trial."""
    state, generators = vector._players._trials.state, Generators()
    template, singles = Template.build(Copy.of(env), generators), []
    for column in range(vector.num_envs):
        single = Replay(template.clone().env, generators, state.key, column)
        for _ in range(state.cursors[column, TRIAL] - 1):
            single.new_trial()
        for task in tasks_in(single):
            task.num_tr = 0
        single.new_trial()
        singles.append(wrap(single))
    return singles


def mixed_actions(singles, rng):
    """Return actions that are mostly the label, so that trials reach all their periods, and else random."""
    space, actions = singles[0].action_space, []
    for i, single in enumerate(singles):
        task = single.unwrapped
        if space.shape:
            actions.append(rng.uniform(-1, 1, space.shape).astype(space.dtype))
            continue
        label = task.gt_now if task._has_gt and task.gt.dtype.kind == "i" else 0
        errs = rng.random() < (0.02, 0.1, 0.6)[i % 3] or (label and rng.random() < 0.3)
        actions.append(rng.integers(space.n) if errs else label)
    return np.array(actions)


def assert_same_step(result, singles, actions):
    """Step the single envs, and compare them with the vector env. Count the trials that ended."""
    obs, rewards, terminated, truncated, infos = result
    for i, single in enumerate(singles):
        ob, reward, *ends, info = single.step(actions[i])
        np.testing.assert_array_equal(obs[i], ob, strict=True)
        assert (rewards[i], terminated[i], truncated[i]) == (reward, *ends)
        assert {key for key in infos if key[0] != "_" and infos[f"_{key}"][i]} == info.keys() - {"trial"}
        for key in info.keys() - {"trial"}:
            assert np.array_equal(infos[key][i], info[key]), key
    return infos["new_trial"].sum()


def assert_plays_alike(vector, singles, trials=12):
    rng = np.random.default_rng(0)
    while trials > 0:
        actions = mixed_actions(singles, rng)
        trials -= assert_same_step(vector.step(actions), singles, actions)
