"""What the machine reads of the columns that it runs."""

from typing import NamedTuple

import numpy as np

from neurogym_fast._runtime.machine import Field

TRIAL, OFFSET, FILLED, STOPPED, CHECKED, LONGEST, FIELDS = map(int, Field)
Key = tuple[int, ...]  # three 32-bit words, which a seed fixes


class Columns(NamedTuple):
    """Columns for the machine to move on. Any object with these attributes will do.

    Attributes:
        streams: For each row, the three words of its key and the column whose random numbers it draws. With
            None, row i is column i of `key`.
        cursors: For each row, the fields that `Field` lists.
        state: For each row, the numbers that the task keeps between trials.
    """

    key: Key
    streams: np.ndarray | None
    cursors: np.ndarray
    state: np.ndarray
