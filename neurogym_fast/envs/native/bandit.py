"""The multi-armed bandit."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from neurogym_fast._base.errors import check_count, warn
from neurogym_fast.core import Trial, TrialEnv
from neurogym_fast.envs._parts import action_index, check_probabilities, unnamed_inputs
from neurogym_fast.utils import spaces

_EVEN_ODDS = (0.5, 0.5)


def _per_arm(name: str, values: Any, n: int) -> np.ndarray:
    array = np.array(values)
    message = f"{name} needs one number for each of the n={n} arms, not {values!r}."
    if array.ndim != 1 or array.dtype.kind not in "biuf" or len(array) < n:
        raise ValueError(message)
    if len(array) > n:
        warn(f"{message} The rest are unused.")
    return array


class Bandit(TrialEnv):
    """Find out by trial and error which arm pays best.

    A trial is a single step: the subject pulls an arm, which pays with its own probability. The input is
    always zero, and there is no ground truth. See Wang et al. (2018), Nat. Neurosci. 21:860.

    Args:
        dt: Milliseconds per step.
        n: The number of arms.
        p: The probability that each arm pays. The default is one half for all `n`.
        rewards: What each arm pays. The default is 1.
        timing: Unused: the task has no periods.
    """

    metadata = {
        "paper_link": "https://www.nature.com/articles/s41593-018-0147-8",
        "paper_name": "Prefrontal cortex as a meta-reinforcement learning system",
        "tags": ["n-alternative"],
    }

    def __init__(
        self,
        dt: float = 100,
        n: int = 2,
        p: Sequence[float] = _EVEN_ODDS,
        rewards: Sequence[float] | None = None,
        timing: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(dt=dt)
        if timing is not None:
            warn("Bandit has no periods, so timing has no effect.")
        self.n = n = check_count("n", n)
        self._p = _per_arm("p", [0.5] * n if p is _EVEN_ODDS else p, n)
        check_probabilities("p", p)
        self._rewards = np.ones(n) if rewards is None else _per_arm("rewards", rewards, n)

        self.observation_space = unnamed_inputs(1)
        self.action_space = spaces.Discrete(n)

    @property
    def p(self) -> np.ndarray:
        """The probability that each arm pays. A new one applies from the next trial on."""
        return self._p

    @p.setter
    def p(self, values: Sequence[float]) -> None:
        array = np.array(values, float)
        if array.shape != (self.n,) or not np.all((array >= 0) & (array <= 1)):
            raise ValueError(f"p needs a probability for each of the n={self.n} arms, not {values!r}.")
        self._p = array

    def reset(self, *args: Any, **kwargs: Any) -> tuple[Any, dict[str, Any]]:  # type: ignore[override]
        """Start the first trial, as `TrialEnv.reset` does."""
        ob, info = super().reset(*args, **kwargs)
        return ob.astype(np.float32), info

    def _new_trial(self, **kwargs: Any) -> Trial:
        self.ob = np.zeros((1, 1))  # doubles, as in NeuroGym; agents receive the space's float32
        return {"p": self._p.tolist(), "rewards": self._rewards.tolist()} | kwargs

    def _step(self, action: Any) -> tuple[Any, ...]:
        arm = action_index(action, self.action_space)
        pays = self.rng.rand() < self.trial["p"][arm]
        reward = float(self.trial["rewards"][arm]) if pays else 0.0
        return np.zeros(1, np.float32), reward, False, False, {"new_trial": True}
