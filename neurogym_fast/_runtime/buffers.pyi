import numpy as np

class Buffers:
    shape: tuple[int, ...]
    dtype: np.dtype
    nbytes: int
    def __init__(self, shape: tuple[int, ...], dtype: np.dtype) -> None: ...
    def take(self) -> np.ndarray: ...
