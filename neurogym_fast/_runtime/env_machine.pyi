from enum import IntEnum
from typing import Any

import numpy as np

from neurogym_fast._runtime.env_memory import Results
from neurogym_fast._runtime.env_program import EnvCode

Place = IntEnum("Place", "EVENTS CALLS CHECKED OBJECTS COUNTERS", start=0)
MIXED: int

def event_stream(event: float) -> int: ...
def trial_stream(entry: int, trial: float, after: bool) -> int: ...

class EnvMachine:
    def run(
        self,
        code: EnvCode,
        envs: Any,
        results: Results,
        entry: int,
        actions: np.ndarray | None,
        which: np.ndarray | None,
        age: int,
        first: int,
        last: int,
    ) -> list[tuple[int, int]]: ...
    def run_unchecked(
        self, code: EnvCode, envs: Any, results: Results | None, entry: int, env: int
    ) -> tuple[int, list[int]]: ...
