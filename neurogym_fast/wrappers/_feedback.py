"""The base of the wrappers that show the agent what happened on its last step."""

from typing import Any

import numpy as np

from neurogym_fast.utils import spaces
from neurogym_fast.wrappers._base import StepWrapper


class FeedbackWrapper(StepWrapper):
    """Appends inputs to each observation. They are zero before any step."""

    _shown: str

    def _widen(self, extra: int) -> None:
        space = self.env.observation_space
        if space.shape is None or len(space.shape) > 1:
            raise ValueError(
                f"{type(self).__name__} needs observations that are vectors or numbers, not {space}. "
                "Flatten them first."
            )
        self._width = width = int(np.prod(space.shape))
        names = dict(getattr(space, "name", {})) if space.shape else {}
        names.setdefault(self._shown, width if extra == 1 else list(range(width, width + extra)))
        self.observation_space = spaces.Box(-np.inf, np.inf, names, shape=(width + extra,), dtype=np.float32)

    def _append(self, ob: Any, values: Any) -> np.ndarray:
        return np.concatenate((ob, values), axis=None).astype(np.float32, copy=False)

    def _before_any_step(self, ob: Any) -> np.ndarray:
        return self._append(ob, np.zeros((self.observation_space.shape or (0,))[0] - self._width))

    def _for_batches(self) -> None:
        raise TypeError(
            f"{type(self).__name__} shows the previous {self._shown}, which depends on the agent, and a "
            "Dataset takes no actions. Build the Dataset without this wrapper, or step the env."
        )
