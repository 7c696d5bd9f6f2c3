from enum import IntEnum
from typing import Any

import numpy as np

from neurogym_fast._runtime.machine import Machine
from neurogym_fast._runtime.program import Code

STRETCH: int
Form = IntEnum("Form", "PACKED TRIAL_MAJOR TIME_MAJOR", start=0)

class Sampler(Machine):
    def advance(self, code: Code, columns: Any, job: Any, first: int) -> int: ...
    def survey(
        self,
        code: Code,
        columns: Any,
        job: Any,
        trusting: bool,
        tables: Any,
        states: np.ndarray,
        arrays: Any,
        form: Form,
    ) -> tuple[int, bool]: ...
    def render(
        self, code: Code, columns: Any, job: Any, first: int, stop: int, arrays: Any, form: Form, step: int
    ) -> int: ...
    def describe(
        self, code: Code, columns: Any, which: np.ndarray, tables: Any, lengths: np.ndarray
    ) -> int: ...
