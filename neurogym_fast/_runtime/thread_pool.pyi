from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from neurogym_fast._runtime.machine import Machine
from neurogym_fast._runtime.unfinished_trials import UnfinishedTrials

class Helper:
    def serve(self) -> NoReturn: ...

def fill(
    helpers: tuple[Helper, ...],
    machine: Machine,
    unfinished: UnfinishedTrials,
    columns: Any,
    which: np.ndarray,
    ob: np.ndarray,
    gt: np.ndarray,
    cut: bool,
) -> int: ...
def share(
    helpers: tuple[Helper, ...], function: Callable[[int, int], None], count: int, size: int
) -> None: ...
