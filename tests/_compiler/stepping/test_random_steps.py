"""Random tasks and wrappers step on the machine as they do in Python."""

import warnings
from random import Random
from textwrap import indent

from random_code import FORMS, LEAVES, Grammar, seeds
from stepping import check_steps

from neurogym_fast._compiler.stepping.printer import format_env_plan
from neurogym_fast._compiler.tracer import debug_info

SEEDS = seeds(40)
MORE_LEAVES = {
    "I": "action; action; self.t_ind; self.trial['side']; len(self.history); self.counts[action]",
    "F": "reward; self.trial['x']; self.performance; self.t / 100; self.trace[{R}]; self.rewards['hit']",
    "B": "action == 1; self.in_period('go'); action == self.gt_now; self.last is None; done",
    "V": "self.trace + 0; self.ob[self.t_ind, 2:5] + 0; self.trial['v'] + 0; ob[:3] + 0",
}
MORE_FORMS = {
    "F": """np.mean(self.history) if self.history else 0.0; sum(self.recent); np.linalg.norm({V}); {V} @ {V};
        self.recent[-1] if self.recent else {F}""",
    "V": "{M} @ {V}; np.dot({V}, {M})",
    "S": """reward += np.tanh({F}); reward = {I}; done = {B}; done = {B}; ob[{R}] = {F}; ob[2:5] += {V};
        self.performance = {B}; self.performance = np.tanh({F}); self.trace = np.tanh({V});
        self.trace[{R}] = np.tanh({F}); self.trace *= 0.5; self.counts[{R}] = {I} % 5;
        self.history = self.history[-3:] + [{I} % 4]; self.history = []; self.recent.append(np.tanh({F}));
        self.recent.clear(); self.last = None; self.last = {I} % 3; self.trial['x'] = np.tanh({F});
        self.rewards['hit'] = np.tanh({F}); self.t = self.t_ind = 0 if {B} else 1; info['extra'] = {F};
        info['extra'] = {V}; info['word'] = self.name; info['inner'] = dict(n={I}); over = over or {B};
        self.tmax = min(self.tmax, self.t + 200); self.ob[-1, {R}] = np.tanh({F})""",
}
TRIAL_ONLY = (
    "add_ob",
    "set_ob",
    "add_randn",
    "set_groundtruth",
    "self.ob[",
    "self.ob =",
    "view_ob",
    "self.gt[",
)
MODULE = """
import copy, math
from collections import deque
import gymnasium as gym
import numpy as np
import neurogym_fast as ngym

class Task(ngym.TrialEnv):
    def __init__(self):
        super().__init__()
        self.observation_space = ngym.spaces.Box(-1e9, 1e9, shape=(8,), dtype=np.{dtype})
        self.action_space = ngym.spaces.Discrete(3)
        self.timing, self.rewards = dict(cue=[300, 400], go=300), dict(hit=1.0)
        self.count, self.level, self.name, self.names = 0, 0.5, "a", dict(a=1, b=2)
        self.vector, self.matrix = np.array([0.1, -0.4, 2.0]), np.arange(9.0).reshape(3, 3) / 7
        self.trace, self.counts, self.history, self.recent = np.zeros(3), [0, 0, 0], [], deque(maxlen=3)
        self.last = None

    def _new_trial(self):
        self.add_period(["cue", "go"])
        self.add_ob(self.level + self.performance + self.count + self.trace.sum() + len(self.history), "cue")
        self.add_randn(0, 0.1, "go", [2, 3])
        self.set_groundtruth(self.rng.randint(3), "go")
        return dict(side=self.rng.randint(2), x=self.rng.rand(), v=self.rng.rand(3))

    def _step(self, action):
        ob, reward, done, over, info = self.ob[self.t_ind].copy(), 0, False, False, dict()
{step}
        return ob, reward, over and self.rng.rand() < 0.1, False, dict(info, new_trial=done)

class Wrapper(gym.Wrapper):
    def step(wrapper, action):
        ob, reward, over, cut, info = wrapper.env.step(action)
        self, done = wrapper.unwrapped, info["new_trial"]
{wrapper}
        return ob, reward, over and self.rng.rand() < 0.1, cut, info
"""
START = (
    "rng = self.rng; i, j, x, y, flag, a, b = action, 1, self.level, 0.25, False, self.trace + 1, np.ones(3)"
)
START += "; m, n = self.matrix.T * x, self.matrix.copy()"
END = "ob[:5] += [i, j, x, y, flag]; ob[2:] += np.append(a, b) + m.ravel()[:6] + n[1, 1]"


def for_steps(usual, more):
    def kept(text):
        return [each for each in text.split(";") if not any(word in each for word in TRIAL_ONLY)]

    return {
        kind: ";".join(kept(text) + (more[kind].split(";") if kind in more else []))
        for kind, text in usual.items()
    }


def source_of(seed):
    random = Random(seed)
    grammar = Grammar(for_steps(LEAVES, MORE_LEAVES), for_steps(FORMS, MORE_FORMS), random)
    step, wrapper = (
        indent("\n".join([START, *grammar.statements(random.randint(1, most)), END]), " " * 8)
        for most in (6, 3)
    )
    return MODULE.format(step=step, wrapper=wrapper, dtype=random.choice(["float32", "float64"]))


def check(seed):
    """Return the vector env of a seed's program, once it has equalled Python. A failure shows the program."""
    names, source = {"__name__": __name__}, source_of(seed)
    exec(source, names)
    env = names["Wrapper"](names["Task"]()) if seed % 2 else names["Task"]()
    try:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            warnings.simplefilter("error", UserWarning)
            return check_steps(env, *((4, 40) if seed % 5 else (24, 14)), max_episode_steps=25)
    except Exception as error:
        error.add_note(f"NGYM_FUZZ_SEED={seed} NGYM_FUZZ_COUNT=1:\n{source}")
        raise


def test_random_steps_equal_python_and_most_are_compiled():
    compiled = sum(check(seed).engine == "compiled" for seed in SEEDS)
    assert compiled >= 0.8 * len(SEEDS) or len(SEEDS) < 40  # a few programs say nothing about the share


def test_random_steps_print():
    for seed in SEEDS[::10]:
        with debug_info.wanted():
            vector = check(seed)
        if vector.engine == "compiled":
            plan = vector._players.program.plan
            lines = format_env_plan(plan).splitlines()
            assert sum(line.lstrip().startswith("return") for line in lines) == len(plan.exits)
