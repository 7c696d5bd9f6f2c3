"""A stimulus-response rule that reverses without notice."""

import numpy as np

from neurogym_fast.envs.contrib._continuing import ContinuingTask
from neurogym_fast.utils import spaces


class ContextSwitch(ContinuingTask):
    """Answer one of two stimuli by a rule that reverses now and then.

    Each step shows stimulus 0 or 1 as a one-hot vector. The action of the same number earns 1 in context
    0, and the other action does in context 1. Before each answer is judged, the context flips with chance
    `p_switch` (0.1). Only the rewards reveal it. There are no trials.

    This is serial reversal learning; NeuroGym names no paper for it.

    Args:
        dt: Milliseconds per step.
    """

    def __init__(self, dt: float = 100) -> None:
        super().__init__(dt=dt)
        self.p_switch = 0.1
        self.ob2action_context1, self.ob2action_context2 = {0: 0, 1: 1}, {0: 1, 1: 0}
        self.observation_space = spaces.Box(-1, 1, shape=(2,))
        self.action_space = spaces.Discrete(2)
        self._start()

    def _start(self) -> None:
        self.context = self.ob = 0

    def _act(self, action: int) -> float:
        self.context ^= self.rng.rand() < self.p_switch
        answer = (self.ob2action_context1, self.ob2action_context2)[self.context][self.ob]
        self.ob = self.rng.randint(2)
        return float(action == answer)

    def _observe(self) -> np.ndarray:
        return np.array([self.ob == 0, self.ob == 1], np.float32)
