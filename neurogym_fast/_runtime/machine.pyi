from enum import IntEnum
from typing import Any

import numpy as np

from neurogym_fast._runtime.program import Code
from neurogym_fast._runtime.unfinished_trials import UnfinishedTrials

Field = IntEnum("Field", "TRIAL OFFSET FILLED STOPPED CHECKED LONGEST FIELDS", start=0)
DTYPES: tuple[np.dtype, ...]

class Machine:
    def fill(
        self,
        unfinished: UnfinishedTrials,
        columns: Any,
        which: np.ndarray,
        ob: np.ndarray,
        gt: np.ndarray,
        cut: bool,
        afresh: bool = False,
    ) -> int: ...
    def outputs(self) -> np.ndarray: ...
    def skip(self, code: Code, columns: Any, which: np.ndarray, goals: np.ndarray) -> int: ...
    def whole_trial(
        self, code: Code, columns: Any, column: int, spaces: Any, trusting: bool
    ) -> tuple[int, int, np.ndarray, np.ndarray]: ...
