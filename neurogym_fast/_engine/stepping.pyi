from typing import Any

import numpy as np

from neurogym_fast._engine.trial import TrialBase

OBNOW: str

def read_action(action: Any, space: Any) -> np.ndarray: ...

class SteppingBase(TrialBase):
    @property
    def ob_now(self) -> Any: ...
    @property
    def gt_now(self) -> Any: ...
    def _step(self, action: Any) -> tuple[Any, ...]: ...
    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]: ...
    def post_step(
        self, ob: Any, reward: Any, terminated: bool, truncated: bool, info: dict[str, Any]
    ) -> tuple[Any, Any, bool, bool, dict[str, Any]]: ...
