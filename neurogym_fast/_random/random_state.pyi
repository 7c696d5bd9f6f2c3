from typing import Any

import numpy as np

class Seeding:
    seed: Any
    process: int
    children: int
    def __init__(self, seed: Any) -> None: ...

class FastRandomState(np.random.RandomState):
    _seeding: Seeding | None
    def __init__(self, seed: Any = None) -> None: ...
    def _truncated_exponential(self, mean: float, low: float, high: float) -> float: ...

def truncated_exponential(rng: Any, mean: float, low: float, high: float) -> float: ...

ROUNDS_AS_NUMPY: bool
