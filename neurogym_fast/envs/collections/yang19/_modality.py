"""Showing a task with one ring of inputs in either of two modalities."""

from collections.abc import Callable
from typing import Any

import numpy as np

from neurogym_fast._task.stepping import pass_step
from neurogym_fast.core import TrialEnv, TrialWrapper
from neurogym_fast.utils import spaces
from neurogym_fast.utils.scheduler import RandomSchedule
from neurogym_fast.wrappers.block import ScheduleEnvs


class MultiModalityStimulus(TrialWrapper):
    """Gives a task `n_modality` rings of inputs, and sends its "stimulus" to ring `modality`."""

    step = pass_step

    def __init__(self, env: Any, modality: int = 0, n_modality: int = 1) -> None:
        super().__init__(env)
        self.modality = modality
        narrow = self.task.observation_space
        ring = np.array(narrow.name["stimulus"])
        self.observation_space = self.task.observation_space = spaces.Box(
            -np.inf,
            np.inf,
            shape=(narrow.shape[0] + len(ring) * (n_modality - 1),),
            dtype=narrow.dtype,
            name={"fixation": 0, "stimulus": ring + len(ring) * modality},
        )

    def new_trial(self, **kwargs: Any) -> Any:
        return self.env.new_trial(**kwargs)


def in_either_modality(task: Callable[..., TrialEnv], kwargs: dict[str, Any]) -> ScheduleEnvs:
    """Build a task whose trials alternate between the two modalities."""
    envs: list[Any] = [MultiModalityStimulus(task(**kwargs), modality, n_modality=2) for modality in range(2)]
    env: Any = ScheduleEnvs(envs, RandomSchedule(2))
    first, second = (each.observation_space.name["stimulus"].tolist() for each in envs)
    # Padding goes by these, since the space names only the first ring.
    env._channels = {"fixation": 0, "stimulus_mod1": first, "stimulus_mod2": second}
    return env
