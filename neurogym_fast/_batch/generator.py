"""The random generators that a task finds in a batch. All read one position-keyed stream."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from neurogym_fast._engine.rng import FastRandomState
from neurogym_fast._engine.stream import Stream, StreamBits, truncated_by_inversion

GLOBAL_RNG: Any = np.random.mtrand._rand
_numpy_random: Any = np.random  # its stubs leave out the functions for the bit generator
_global_lock = threading.RLock()


class StreamRandomState(FastRandomState):
    """Stands in for every `RandomState` of a task. Its normals come from the vector kernels."""

    _stream: Any = None

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._source = StreamBits(stream)
        super().__init__(self._source)

    def __reduce__(self) -> Any:
        return StreamRandomState, (self._stream,)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return self

    def seed(self, seed: Any = None) -> None:
        self._source.state = np.random.RandomState(seed).get_state(legacy=False)

    def standard_normal(self, size: Any = None) -> Any:
        if self._source.seeded is not None:
            return super().standard_normal(size)
        return self._stream.normals(size)

    def randn(self, *shape: int) -> Any:
        return self.standard_normal(shape or None)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        loc, scale, size = parameters(loc, scale, size)
        if np.any(scale < 0):
            raise ValueError("scale < 0")
        return loc + scale * self.standard_normal(size)

    def _truncated_exponential(self, mean: float, low: float, high: float) -> float:
        return truncated_by_inversion(self.rand(), mean, low, high)


def parameters(first: Any, second: Any, size: Any) -> tuple[Any, Any, Any]:
    """Return a distribution's two parameters as NumPy reads them, and the shape of the draw."""
    if np.ndim(first) == 0 and np.ndim(second) == 0:
        return float(first), float(second), size
    first, second = np.array(first, float), np.array(second, float)
    return first, second, np.broadcast_shapes(first.shape, second.shape) if size is None else size


class StreamGenerator(np.random.Generator):
    """Stands in for every `Generator` of a task. The common methods are those of the `RandomState`."""

    def __init__(self, rng: StreamRandomState) -> None:
        super().__init__(rng._source)  # type: ignore[arg-type]
        self._rng = rng

    def __reduce__(self) -> Any:
        return StreamGenerator, (self._rng,)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return self

    def random(self, size: Any = None, dtype: Any = float, out: Any = None) -> Any:
        if dtype is not float or out is not None:
            return super().random(size, dtype, out)
        return self._rng.random_sample(size)

    def integers(  # type: ignore[override]
        self, low: Any, high: Any = None, size: Any = None, dtype: Any = np.int64, endpoint: bool = False
    ) -> Any:
        if dtype is not np.int64 or np.ndim(low) or np.ndim(high):
            return super().integers(low, high, size, dtype, endpoint)
        low, high = (0, low) if high is None else (low, high)
        return np.int64(self._rng.randint(low, high + endpoint, size))

    def choice(self, a: Any, size: Any = None, replace: bool = True, p: Any = None, **more: Any) -> Any:  # type: ignore[override]
        if more or np.ndim(a) > 1:
            return super().choice(a, size, replace, p, **more)
        return self._rng.choice(a, size, replace, p)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        return self._rng.uniform(low, high, size)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return self._rng.normal(loc, scale, size)

    def exponential(self, scale: Any = 1.0, size: Any = None) -> Any:
        return self._rng.exponential(scale, size)

    def standard_normal(self, size: Any = None, dtype: Any = float, out: Any = None) -> Any:
        if dtype is not float or out is not None:
            return super().standard_normal(size, dtype, out)
        return self._rng.standard_normal(size)

    def binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        return self._rng.binomial(n, p, size)

    def poisson(self, lam: Any = 1.0, size: Any = None) -> Any:
        return self._rng.poisson(lam, size)

    def shuffle(self, x: Any, axis: int = 0) -> None:
        return super().shuffle(x, axis) if axis else self._rng.shuffle(x)

    def permutation(self, x: Any, axis: int = 0) -> Any:
        return super().permutation(x, axis) if axis else self._rng.permutation(x)


class Generators:
    """The stream of one Dataset, with the generators that read it."""

    def __init__(self) -> None:
        self.stream = Stream()
        self.rng = StreamRandomState(self.stream)
        self.generator = StreamGenerator(self.rng)
        self._global = StreamBits(self.stream)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Generators":
        """Copies of tasks share their generators, unless these have been copied first."""
        duplicate = Generators()
        memo[id(self.rng)], memo[id(self.generator)] = duplicate.rng, duplicate.generator
        return duplicate

    def start(self, key: tuple[int, ...], column: int, trial: int) -> None:
        """Go to the beginning of a trial. Call this inside `diverting_global`."""
        self.stream.start(key, column, trial)
        # NumPy keeps the second of each pair of normals, until a generator is given its bits anew.
        if self.rng._source.refresh():
            np.random.RandomState.__init__(self.rng, self.rng._source)  # type: ignore[arg-type]
        if self._global.refresh():
            _numpy_random.set_bit_generator(self._global)

    @contextmanager
    def diverting_global(self) -> Iterator[None]:
        """Let this thread's `np.random` calls read the stream. The user's own sequence does not move."""
        with _global_lock:
            original = _numpy_random.get_bit_generator()
            if original is self._global:
                yield
                return
            self._global.stand_in_for(original)
            before = self._spare_normal(original)
            _numpy_random.set_bit_generator(self._global)
            try:
                yield
            finally:
                _numpy_random.set_bit_generator(original)
                if before["has_gauss"]:
                    GLOBAL_RNG.set_state({**original.state, **before})

    def _spare_normal(self, original: Any) -> dict[str, Any]:
        """Return what `np.random` keeps of its last pair of normals. A new bit generator would drop it."""
        try:
            GLOBAL_RNG._bit_generator = self._global  # whose state is far quicker to list than MT19937's
            state = GLOBAL_RNG.get_state(legacy=False)
        finally:
            GLOBAL_RNG._bit_generator = original
        return {"has_gauss": state["has_gauss"], "gauss": state["gauss"]}
