from collections.abc import Iterable
from typing import Any

import numpy as np

def fill_column(
    trials: Iterable[Any], ob: np.ndarray, gt: np.ndarray, column: int
) -> tuple[np.ndarray, np.ndarray, Any] | None: ...
