"""Operant conditioning of a pond snail's breathing."""

import math
from typing import Any

import numpy as np

from neurogym_fast._base.errors import suggestion
from neurogym_fast.envs.contrib._checks import warn_unused
from neurogym_fast.envs.contrib._continuing import ContinuingTask
from neurogym_fast.utils import spaces
from neurogym_fast.utils.tasktools import with_defaults

_PHASES = {
    "set_default_behavior": {"swim": 0.1, "skin": 0.5, "pneumostome": 1.0},
    "training_session": {"swim": 0.1, "skin": 1.0, "pneumostome": -1.0},
    "testing_session": {"swim": 0.0, "skin": 0.0, "pneumostome": 0.0},
}


class Pneumostomeopening(ContinuingTask):
    """Be a snail that breathes through its pneumostome or its skin, or swims.

    There are no trials. The observation is one of four levels in a beaker, random at first. The snail
    starts with 10 units of oxygen. Opening the pneumostome (action 0) adds 5, and breathing through the
    skin (1) adds 1. Swimming (2 for the next level, 3 for the one before) multiplies the oxygen by
    exp(-steps since the start), and the episode terminates when it rounds to 0. As in NeuroGym, that makes
    swimming deadly after a few steps, and the pneumostome works at every level.

    To punish the opening of the pneumostome, set `env.rewards = env.phase("training_session")`.

    After Lukowiak, Ringseis, Spencer, Wildering and Syed (1996), J. Exp. Biol. 199:683.

    Args:
        dt: Milliseconds per step.
        rewards: Changes to "pneumostome", "skin" and "swim".
        timing: Not used. It gets a warning.
        sigma: Not used. Any value but the default gets a warning.
        extra_input_param: Not used. It gets a warning.
    """

    metadata = {
        "paper_link": "https://jeb.biologists.org/content/199/3/683.long",
        "paper_name": "Operant conditioning of aerial respiratory behaviour in Lymnaea stagnalis",
        "tags": [
            "operant conditioning",
            "learning",
            "Lymnaea Stagnalis",
            "associative learning",
            "aerial respiratory behaviour",
            "hypoxia",
            "molluscan model",
            "system",
            "snail",
        ],
    }

    def __init__(
        self,
        dt: float = 100,
        rewards: dict[str, float] | None = None,
        timing: dict[str, Any] | None = None,
        sigma: float = 1.0,
        extra_input_param: Any = None,
    ) -> None:
        super().__init__(dt=dt)
        warn_unused(
            self, timing=timing, sigma=None if sigma == 1 else sigma, extra_input_param=extra_input_param
        )
        self.rewards = with_defaults("rewards", rewards, **self.phase("set_default_behavior"))
        self.observation_space = spaces.Discrete(4, name={f"depth{level + 1}": level for level in range(4)})
        self.action_space = spaces.Discrete(
            4, name={"breathingpneumostome": 0, "breathingskin": 1, "up": 2, "down": 3}
        )
        self._start()

    def phase(self, phase: str, **kwargs: Any) -> dict[str, float]:
        """Return the rewards of "set_default_behavior", "training_session" or "testing_session"."""
        if phase not in _PHASES:
            raise ValueError(
                f"phase must be one of {', '.join(_PHASES)}, not {phase!r}.{suggestion(phase, _PHASES)}"
            )
        return dict(_PHASES[phase])

    def _start(self) -> None:
        self.agent_pos = self.rng.randint(4)
        self.oxygen_level = 10

    def _act(self, action: int) -> float:
        if action < 2:
            organ, breath = (("pneumostome", 5), ("skin", 1))[action]
            self.oxygen_level += breath
            return self.rewards[organ]
        self.agent_pos = min(self.agent_pos + 1, 3) if action == 2 else max(self.agent_pos - 1, 0)
        self.oxygen_level = round(self.oxygen_level * math.exp(-self.t_ind))
        self.terminated |= self.oxygen_level <= 0
        return self.rewards["swim"]

    def _observe(self) -> np.int64:
        return np.int64(self.agent_pos)
