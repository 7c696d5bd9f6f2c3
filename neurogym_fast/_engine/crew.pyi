from typing import Any, NoReturn

import numpy as np

from neurogym_fast._engine.carry import Carry
from neurogym_fast._engine.machine import Machine

class Helper:
    def serve(self) -> NoReturn: ...

def fill(
    machine: Machine,
    helpers: tuple[Helper, ...],
    carry: Carry,
    columns: Any,
    which: np.ndarray,
    ob: np.ndarray,
    gt: np.ndarray,
    cut: bool,
) -> int: ...
