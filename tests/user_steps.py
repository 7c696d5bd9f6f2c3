"""Tasks with their own `_step`, and wrappers with their own `step`, in the styles that researchers write.

They serve tests and benchmarks, and run unchanged on either library, which NGYM_LIBRARY names. Those in
`OLD_GYM` are written for the old Gym, which NeuroGym 2.3.1 no longer runs.
"""

import math
import os
from collections import deque
from importlib import import_module

import gymnasium as gym
import numpy as np

LIBRARY = os.environ.get("NGYM_LIBRARY", "neurogym_fast")
core = import_module(f"{LIBRARY}.core")
spaces = import_module(f"{LIBRARY}.utils.spaces")


def box(size, **names):
    return spaces.Box(-np.inf, np.inf, shape=(size,), dtype=np.float32, name=names)


class Choice(core.TrialEnv):
    """Fixate, watch two noisy inputs, and choose the stronger. Most published steps look like this one."""

    def __init__(self, dt=100):
        super().__init__(dt=dt)
        self.timing = {"fixation": 200, "stimulus": 800, "delay": [0, 200, 400], "decision": 300}
        self.rewards = {"abort": -0.1, "correct": 1.0, "fail": 0.0}
        self.cohs, self.abort = [0.05, 0.1, 0.2, 0.4], False
        self.observation_space = box(3, fixation=0, stimulus=[1, 2])
        self.action_space = spaces.Discrete(3, name={"fixation": 0, "choice": [1, 2]})

    def conditions(self):
        return {"side": self.rng.choice([0, 1]), "coh": self.rng.choice(self.cohs)}

    def _new_trial(self, **kwargs):
        trial = self.conditions() | kwargs
        self.add_period(list(self.timing))
        self.add_ob(1, ["fixation", "stimulus", "delay"], where="fixation")
        stimulus = np.full(2, 0.5 - trial["coh"])
        stimulus[trial["side"]] = 0.5 + trial["coh"]
        self.add_ob(stimulus, "stimulus", where="stimulus")
        self.add_randn(0, 0.1, "stimulus", where="stimulus")
        self.set_groundtruth(trial["side"], "decision", where="choice")
        return trial

    def _step(self, action):
        ends, pay, gt = False, 0, self.gt_now
        if self.in_period("fixation"):
            if action != 0:
                ends = self.abort
                pay += self.rewards["abort"]
        elif self.in_period("decision") and action != 0:
            ends = True
            if action == gt:
                pay += self.rewards["correct"]
                self.performance = 1
            else:
                pay += self.rewards["fail"]
        return self.ob_now, pay, False, False, {"new_trial": ends, "gt": gt}


class Supervised(Choice):
    """Ignores the action."""

    def _step(self, action):
        return self.ob_now, 0, False, False, {"new_trial": False, "gt": self.gt_now}


class Discounted(Choice):
    """Reads the trial's conditions and the clock, and reports keys of its own."""

    def _step(self, action):
        info = {"new_trial": False, "coh": self.trial["coh"]}
        reward = -0.001
        if action and self.t >= self.start_t["stimulus"]:
            delay = self.t - self.start_t["stimulus"]
            self.performance = float(action - 1 == self.trial["side"])
            reward = self.performance * math.exp(-delay / 1000)
            info.update(new_trial=True, reaction_time=delay, outcome="hit" if self.performance else "miss")
        return self.ob_now, reward, False, False, info


class Lapses(Choice):
    """Draws in its step."""

    def _step(self, action):
        if self.rng.rand() < 0.05:
            action = self.rng.randint(3)
        ob, reward, terminated, truncated, info = super()._step(action)
        if reward > 0:
            reward *= self.rng.choice([0, 1, 3], p=[0.2, 0.7, 0.1])
        return ob, reward + 0.01 * self.rng.randn(), terminated, truncated, info


class Staircase(Choice):
    """Three correct answers make the next trial harder, and one error makes it easier."""

    def __init__(self, dt=100):
        super().__init__(dt)
        self.coh, self.streak = 0.4, 0

    def conditions(self):
        return {"side": self.rng.randint(2), "coh": self.coh}

    def _step(self, action):
        result = super()._step(action)
        if result[4]["new_trial"]:
            self.streak = self.streak + 1 if self.performance else 0
            if self.streak == 3:
                self.coh, self.streak = max(0.01, self.coh * 0.8), 0
            elif not self.performance:
                self.coh = min(0.5, self.coh / 0.8)
        return result


class Shaping(Choice):
    """Moves through stages when the last trials went well."""

    def __init__(self, dt=100):
        super().__init__(dt)
        self.stage, self.recent = 0, []

    def _new_trial(self, **kwargs):
        if self.num_tr:
            self.recent.append(self.performance)
            self.recent = self.recent[-6:]
        if len(self.recent) == 6 and np.mean(self.recent) > 0.6 and self.stage < 2:
            self.stage += 1
            self.recent = []
        self.timing["delay"] = [0, 200, 600][self.stage]
        self.abort = self.stage == 2
        return super()._new_trial(**kwargs)

    def _step(self, action):
        ob, reward, terminated, truncated, info = super()._step(action)
        if self.stage == 0 and info["new_trial"] and not self.performance:
            info["new_trial"] = False  # it may try again
        info["stage"] = self.stage
        return ob, reward, terminated, truncated, info


class RepeatErrors(Choice):
    """A wrong answer brings the same side again."""

    def conditions(self):
        trial = super().conditions()
        if self.num_tr and not self.performance:
            trial["side"] = self.trial["side"]
        return trial


class Feedback(Choice):
    """Edits the observation that it returns, and shortens the trial after an answer."""

    def _new_trial(self, **kwargs):
        self.answer = None
        return super()._new_trial(**kwargs)

    def _step(self, action):
        ob, reward = self.ob[self.t_ind].copy(), 0.0
        if self.answer is None and action and not self.in_period("fixation"):
            self.answer = action
            self.performance = reward = float(action == self.trial["side"] + 1)
            self.tmax = min(self.tmax, self.t + 3 * self.dt)
        if self.answer is not None:
            ob[1:] = 0
            ob[self.answer] = 2 * self.performance - 1
        return ob, reward, False, False, {"new_trial": False}


class SkipAhead(Choice):
    """Moves the clock: an early action jumps to the decision, and breaking fixation starts it again."""

    def _step(self, action):
        if action and self.in_period("stimulus"):
            self.t, self.t_ind = self.start_t["decision"] - self.dt, self.start_ind["decision"] - 1
            return self.ob_now, 0.0, False, False, {"new_trial": False}
        if action and self.in_period("fixation"):
            self.t, self.t_ind = 0, 0
        return super()._step(action)


class Masked(Choice):
    """Writes to the rest of its trial."""

    def _step(self, action):
        if action and self.in_period("stimulus"):
            self.ob[self.t_ind + 1, 1:] = 0
        return super()._step(action)


class Lives(Choice):
    """Ends its own episodes, and has its own reset."""

    lives = 3

    def reset(self, seed=None, options=None):
        self.lives = self.rng.randint(2, 5)
        return super().reset(seed=seed, options=options)

    def _step(self, action):
        ob, reward, _, truncated, info = super()._step(action)
        if info["new_trial"] and not self.performance:
            self.lives -= 1
        info["lives"] = self.lives
        return ob, reward, self.lives == 0, truncated, info


class Gain(Choice):
    """Has a `post_step`."""

    def post_step(self, ob, reward, terminated, truncated, info):
        return ob * np.float32(1 + 0.01 * self.t_ind), reward - 0.01, terminated, truncated, info


class Counting(Choice):
    """Keeps counts in a dict and an array."""

    def __init__(self, dt=100):
        super().__init__(dt)
        self.outcomes = {"hit": 0, "miss": 0}
        self.choices_made = np.zeros(3)

    def _step(self, action):
        ob, reward, terminated, truncated, info = super()._step(action)
        if info["new_trial"]:
            self.outcomes["hit" if reward > 0 else "miss"] += 1
            self.choices_made[action] += 1
            reward *= 1 - self.choices_made[action] / self.choices_made.sum() / 2
            info["hits"] = self.outcomes["hit"]
        return ob, reward, terminated, truncated, info


class Arms(core.TrialEnv):
    """A bandit whose odds are a setting. A trial is one step."""

    def __init__(self, dt=100, odds=(0.2, 0.8)):
        super().__init__(dt=dt)
        self.timing, self.odds = {"choice": dt}, np.array(odds)
        self.observation_space, self.action_space = box(1), spaces.Discrete(len(odds))

    def _new_trial(self, **kwargs):
        self.add_period("choice")
        self.add_ob(1, "choice")
        return {}

    def _step(self, action):
        reward = float(self.rng.rand() < self.odds[action])
        self.performance = action == np.argmax(self.odds)
        return self.ob_now, reward, False, False, {"new_trial": True}


class MetaBandit(Arms):
    """Draws its odds anew in each episode, and shows the last action, the reward and the time."""

    def __init__(self, dt=100, pulls=100):
        super().__init__(dt)
        self.pulls, self.pulled, self.observation_space = pulls, 0, box(4)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed, options=options)
        first = self.rng.choice([0.1, 0.9])
        self.odds, self.pulled = np.array([first, 1 - first]), 0
        return np.zeros(4, np.float32), {}

    def _step(self, action):
        reward = float(self.rng.rand() < self.odds[action])
        self.pulled += 1
        ob = np.zeros(4, np.float32)
        ob[action], ob[2], ob[3] = 1, reward, 2 * self.pulled / self.pulls - 1
        return ob, reward, self.pulled == self.pulls, False, {"new_trial": True}


class Reversal(Arms):
    """The arms swap once eight of the last ten choices were of the better one."""

    def __init__(self, dt=100):
        super().__init__(dt)
        self.history, self.reversals = deque(maxlen=10), 0

    def _new_trial(self, **kwargs):
        if sum(self.history) >= 8:
            self.odds = self.odds[::-1].copy()
            self.history.clear()
            self.reversals += 1
        return super()._new_trial(**kwargs)

    def _step(self, action):
        result = super()._step(action)
        self.history.append(int(self.performance))
        return result


class Restless(Arms):
    """Four payoffs drift."""

    def __init__(self, dt=100):
        super().__init__(dt, odds=[0.5] * 4)

    def _step(self, action):
        reward = self.rng.normal(self.odds[action], 0.05)
        self.odds = np.clip(0.98 * self.odds + 0.01 + self.rng.normal(0, 0.03, 4), 0, 1)
        return self.ob_now, reward, False, False, {"new_trial": True, "best": self.odds.argmax()}


class Baited(Arms):
    """A reward stays until it is collected."""

    def __init__(self, dt=100):
        super().__init__(dt, odds=[0.1, 0.3])
        self.baited = [False, False]

    def _step(self, action):
        for arm in range(2):
            self.baited[arm] = self.baited[arm] or self.rng.rand() < self.odds[arm]
        reward, self.baited[action] = int(self.baited[action]), False
        return self.ob_now, reward, False, False, {"new_trial": True}


class Pennies(Arms):
    """An opponent learns the agent's bias."""

    def __init__(self, dt=100):
        super().__init__(dt)
        self.bias = 0.5

    def _step(self, action):
        guess = int(self.rng.random() < self.bias)
        self.bias += 0.2 * (action - self.bias)
        return np.array([guess], np.float32), float(action != guess), False, False, {"new_trial": True}


class Foraging(Arms):
    """A patch runs out while the agent stays, and leaving takes time."""

    def _new_trial(self, **kwargs):
        self.add_period("patch", duration=30 * self.dt)
        self.add_ob(1, "patch")
        self.left, self.travel = self.rng.uniform(0.5, 1.5), 3
        return {"richness": self.left}

    def _step(self, action):
        if self.travel > 0:
            self.travel -= 1
            return np.zeros(1, np.float32), 0.0, False, False, {"new_trial": False}
        reward = 0.0 if action else self.left
        self.left *= 0.9
        return np.float32([self.left]), reward, False, False, {"new_trial": action == 1}


class TwoStep(core.TrialEnv):
    """A state machine with text for its states, and a one-hot observation."""

    def __init__(self, dt=100):
        super().__init__(dt=dt)
        self.transitions = np.array([[0.8, 0.2], [0.2, 0.8]])
        self.timing, self.good = {"trial": 3 * dt}, 0
        self.observation_space, self.action_space = box(3), spaces.Discrete(2)

    def _new_trial(self, **kwargs):
        self.add_period("trial")
        self.add_ob([1, 0, 0], "trial")
        if self.rng.rand() < 0.025:
            self.good = 1 - self.good
        self.phase = "first"
        return {"good": self.good}

    def _step(self, action):
        if self.phase == "first":
            self.second = self.rng.choice(2, p=self.transitions[action])
            self.phase = "second"
            return np.eye(3, dtype=np.float32)[1 + self.second], 0, False, False, {"new_trial": False}
        reward = self.rng.binomial(1, 0.9 if self.second == self.good else 0.1)
        return self.ob_now, reward, False, False, {"new_trial": True, "second": self.second}


class Maze(core.TrialEnv):
    """Walks on a grid."""

    MOVES = {0: (0, 1), 1: (0, -1), 2: (1, 0), 3: (-1, 0)}

    def __init__(self, dt=100, size=5):
        super().__init__(dt=dt)
        self.timing, self.size = {"search": 40 * dt}, size
        self.observation_space, self.action_space = box(4), spaces.Discrete(4)

    def _new_trial(self, **kwargs):
        self.add_period("search")
        self.add_ob(0, "search")
        self.position = np.array([2, 2])
        return {"goal": self.rng.randint(self.size, size=2)}

    def _step(self, action):
        self.position = np.clip(self.position + self.MOVES[action], 0, self.size - 1)
        found = bool((self.position == self.trial["goal"]).all())
        self.performance = found
        ob = np.concatenate([self.position, self.trial["goal"]]).astype(np.float32) / self.size
        return ob, 1.0 if found else -0.01, False, False, {"new_trial": found}


class Reach(core.TrialEnv):
    """Continuous actions move a hand."""

    def __init__(self, dt=100):
        super().__init__(dt=dt)
        self.timing = {"hold": 300, "move": 1500}
        self.observation_space = box(4, target=[0, 1], hand=[2, 3])
        self.action_space = spaces.Box(-1.0, 1.0, shape=(2,), dtype=np.float32)

    def _new_trial(self, **kwargs):
        angle = self.rng.uniform(0, 2 * np.pi)
        target = np.array([np.cos(angle), np.sin(angle)])
        self.add_period(["hold", "move"])
        self.add_ob(target, where="target")
        self.set_groundtruth(target, "move")
        self.hand = np.zeros(2)
        return {"target": target}

    def _step(self, action):
        if self.in_period("move"):
            self.hand += 0.3 * np.clip(action, -1, 1)
        distance = np.linalg.norm(self.hand - self.trial["target"])
        ob = self.ob[self.t_ind].copy()
        ob[2:] = self.hand
        self.performance = float(distance < 0.3)
        reward = -distance - 0.1 * np.sum(np.square(action))
        return ob, reward, False, False, {"new_trial": distance < 0.3, "hand": self.hand.copy()}


class Tracking(Reach):
    """Compares its action with the ground truth."""

    def _step(self, action):
        error = np.mean((action - self.gt_now) ** 2)
        self.performance += np.exp(-error) / len(self.ob)
        return self.ob_now, 1 / (1 + error), False, False, {"new_trial": False}


class OldChoice(Choice):
    def _step(self, action):
        ob, reward, _, _, info = super()._step(action)
        return ob, reward, False, info


class OldBlocks(Arms):
    """Has the old `reset` too, and ends its episodes."""

    pulled = 0

    def reset(self):
        self.odds, self.pulled = self.rng.permutation(self.odds), 0
        return super().reset()

    def _step(self, action):
        self.pulled += 1
        return self.ob_now, self.rng.rand() < self.odds[action], self.pulled >= 20, {"new_trial": True}


class Curriculum(core.TrialWrapper):
    """Picks each trial's coherence by a running mean of the performance."""

    def __init__(self, env):
        super().__init__(env)
        self.mean = 0.5

    def new_trial(self, **kwargs):
        return self.env.new_trial(coh=0.5 - 0.4 * self.mean, **kwargs)

    def step(self, action):
        ob, reward, terminated, truncated, info = self.env.step(action)
        if info["new_trial"]:
            self.mean += 0.1 * (info["performance"] - self.mean)
        return ob, reward, terminated, truncated, {**info, "mean": self.mean}


class LastOutcome(gym.Wrapper):
    """Shows the last action, one-hot, and the last reward."""

    def __init__(self, env):
        super().__init__(env)
        self.observation_space = box(env.observation_space.shape[0] + env.action_space.n + 1)

    def reset(self, **kwargs):
        ob, info = self.env.reset(**kwargs)
        return np.concatenate([ob, np.zeros(self.action_space.n + 1)]).astype(np.float32), info

    def step(self, action):
        ob, reward, terminated, truncated, info = self.env.step(action)
        chosen = np.zeros(self.action_space.n)
        chosen[action] = 1
        return np.concatenate([ob, chosen, [reward]]).astype(np.float32), reward, terminated, truncated, info


class Sticky(gym.Wrapper):
    """Now and then repeats the last action."""

    last = 0

    def step(self, action):
        if self.unwrapped.rng.rand() > 0.25:
            self.last = action
        return self.env.step(self.last)


class Repeat(gym.Wrapper):
    """Holds each action for two steps, within a trial."""

    def step(self, action):
        total = 0.0
        for _ in range(2):
            ob, reward, terminated, truncated, info = self.env.step(action)
            total += reward
            if terminated or info["new_trial"]:
                break
        return ob, total, terminated, truncated, info


class Smoothed(gym.ObservationWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.trace = np.zeros(env.observation_space.shape, np.float32)

    def observation(self, observation):
        self.trace = 0.7 * self.trace + 0.3 * observation
        return self.trace


class Centred(gym.RewardWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.baseline = 0.0

    def reward(self, reward):
        self.baseline += 0.01 * (reward - self.baseline)
        return np.clip(reward - self.baseline, -1, 1)


class Mirrored(gym.ActionWrapper):
    def action(self, action):
        return [0, 2, 1][action]


class OldPenalty(core.TrialWrapper):
    def new_trial(self, **kwargs):
        return self.env.new_trial(**kwargs)

    def step(self, action):
        ob, reward, done, info = self.env.step(action)
        return ob, reward - 0.05 * (action != 0), done, info


def _wrapped(wrapper, task):
    return lambda: wrapper(task())


_TASKS = [
    *(Choice, Supervised, Discounted, Lapses, Staircase, Shaping, RepeatErrors, Feedback, SkipAhead, Masked),
    *(Lives, Gain, Counting, Arms, MetaBandit, Reversal, Restless, Baited, Pennies, Foraging, TwoStep, Maze),
    *(Reach, Tracking),
]
_WRAPPERS = Curriculum, Sticky, Repeat, Smoothed, Centred, Mirrored
ENVS = {cls.__name__: cls for cls in _TASKS} | {cls.__name__: _wrapped(cls, Choice) for cls in _WRAPPERS}
ENVS["LastOutcome"] = _wrapped(LastOutcome, Reversal)
OLD_GYM = {"OldChoice": OldChoice, "OldBlocks": OldBlocks, "OldPenalty": _wrapped(OldPenalty, OldChoice)}
