from typing import Any

import numpy as np

from neurogym_fast._engine.machine import Machine
from neurogym_fast._engine.program import Code

STRETCH: int

class Sampler(Machine):
    def advance(self, code: Code, columns: Any, job: Any, first: int) -> int: ...
    def survey(
        self,
        code: Code,
        columns: Any,
        job: Any,
        trusting: bool,
        places: np.ndarray,
        table: np.ndarray,
        leaves: np.ndarray,
        states: np.ndarray,
    ) -> int: ...
    def paint(
        self,
        code: Code,
        columns: Any,
        job: Any,
        first: int,
        stop: int,
        ob: np.ndarray,
        gt: np.ndarray,
        step: int,
    ) -> int: ...
