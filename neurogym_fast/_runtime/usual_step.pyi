from typing import Any

import numpy as np

from neurogym_fast._runtime.env_memory import Results

class UsualStep:
    def __init__(
        self,
        program: Any,
        entry: int,
        results: Results,
        model: np.ndarray,
        entries: dict[Any, Any],
        steps_per_age: int,
    ) -> None: ...
    def __call__(self, actions: Any, shown: np.ndarray) -> tuple[Any, ...] | list[tuple[int, int]] | None: ...
