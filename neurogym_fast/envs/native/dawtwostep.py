"""The two-step task."""

from typing import Any

import numpy as np

from neurogym_fast._base.errors import warn
from neurogym_fast.core import Trial, TrialEnv
from neurogym_fast.envs._parts import action_index, unnamed_inputs
from neurogym_fast.utils import spaces
from neurogym_fast.utils.tasktools import with_defaults


class DawTwoStep(TrialEnv):
    """Choose the action that usually leads to the better of two states.

    In the first step, action 1 or 2 leads to the state of that number four times in five, and otherwise
    to the other one. The state is shown and may pay: one does so nine times in ten and the other once,
    and now and then they swap. In the second step the subject must fixate. After Daw, Gershman, Seymour,
    Dayan and Dolan (2011), Neuron 69:1204.

    As in NeuroGym, `seed` leaves the better state as it is. `reset(seed=...)` makes it state 1 again.

    Args:
        dt: Milliseconds per step.
        rewards: Changes to "abort" and "correct".
        timing: Unused: the task has no periods.
    """

    metadata = {
        "paper_link": "https://www.sciencedirect.com/science/article/pii/S0896627311001255",
        "paper_name": "Model-Based Influences on Humans Choices and Striatal Prediction Errors",
        "tags": ["two-alternative"],
    }

    def __init__(
        self, dt: float = 100, rewards: dict[str, float] | None = None, timing: dict[str, Any] | None = None
    ) -> None:
        super().__init__(dt=dt)
        if timing is not None:
            warn("DawTwoStep has no periods, so timing has no effect.")
        self.rewards = with_defaults("rewards", rewards, abort=-0.1, correct=1.0)
        self.p1 = self.p2 = 0.8  # that action 1 leads to state 1, and action 2 to state 2
        self.p_switch = 0.025
        self.high_reward_p, self.low_reward_p = 0.9, 0.1
        self.state1_high_reward = True
        self.tmax = self.mean_trial_duration = 3 * dt

        self.actions = [0, 1, 2]
        self.observation_space = unnamed_inputs(3)
        self.action_space = spaces.Discrete(3)

    def reset(self, seed: int | None = None, *args: Any, **kwargs: Any) -> tuple[Any, dict[str, Any]]:  # type: ignore[override]
        """Start the first trial, as `TrialEnv.reset` does."""
        if seed is not None:
            self.state1_high_reward = True
        return super().reset(seed, *args, **kwargs)

    def _new_trial(self, **kwargs: Any) -> Trial:
        rand = self.rng.rand
        transition, reward = np.zeros(3), np.empty(2)  # filling arrays is quicker than converting lists
        # Without branches, all envs of a vector env take one path together.
        transition[1] = 2.0 - (rand() < self.p1)
        transition[2] = 1.0 + (rand() < self.p2)
        self.state1_high_reward = bool(self.state1_high_reward) != bool(rand() < self.p_switch)
        high = 1 - self.state1_high_reward
        reward[high] = (rand() < self.high_reward_p) * self.rewards["correct"]
        reward[1 - high] = (rand() < self.low_reward_p) * self.rewards["correct"]

        trial = {"transition": transition, "reward": reward, "hi_state": high}
        self.ground_truth = high + 1
        return trial

    def _step(self, action: Any) -> tuple[Any, ...]:
        choice = action_index(action, self.action_space)
        ob = np.zeros(3, np.float32)
        if self.t_ind > 0:
            ob[0] = 1
            return ob, self.rewards["abort"] if choice else 0.0, False, False, {"new_trial": True}
        if choice == 0:
            return ob, self.rewards["abort"], False, False, {"new_trial": True}
        state = int(self.trial["transition"][choice])
        ob[state] = 1
        self.performance = float(choice == self.ground_truth)
        return ob, float(self.trial["reward"][state - 1]), False, False, {"new_trial": False}
