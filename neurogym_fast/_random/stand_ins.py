"""The random generators that a task finds in a batch.

Each of a task's generators gets a stand-in of its own. All read one position-keyed stream, until the task
seeds one, copies it, or reads or sets its state. From then on that one is an ordinary generator.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property
from typing import Any

import numpy as np

from neurogym_fast._base import forks
from neurogym_fast._random.keyed_stream import Stream, StreamBits, truncated_by_inversion
from neurogym_fast._random.outside import Outside
from neurogym_fast._random.random_state import FastRandomState

GENERATORS = (np.random.RandomState, np.random.Generator)
GLOBAL_RNG: Any = np.random.mtrand._rand
CLONING = "cloning a task"  # in the memo of a deep copy that is not the task's own doing
_numpy_random: Any = np.random  # its stubs leave out the functions for the bit generator
_global_lock = forks.new_lock()
_SMALL_STATE = np.random.SFC64(0)
# NumPy makes normals in pairs for these, and keeps the second for the next call.
_PAIRED = (
    *("beta", "chisquare", "dirichlet", "f", "gamma", "lognormal", "negative_binomial", "wald"),
    *("noncentral_chisquare", "noncentral_f", "standard_cauchy", "standard_gamma", "standard_t"),
)


class StreamRandomState(FastRandomState):
    """Stands in for a `RandomState` of a task. Its normals come from the vector kernels.

    Attributes:
        _twins: A number that it shares with the generators that must give the same draws, or None.
    """

    _stream: Any = None
    _twins: int | None = None

    def __init__(self, stream: Stream, kind: Any = None) -> None:
        self._stream = stream
        self._source = StreamBits(stream, kind)
        super().__init__(self._source)

    def __reduce__(self) -> Any:
        return StreamRandomState, (self._stream, self._source.kind), self._own_state(self._is_in_trial())

    def __deepcopy__(self, memo: dict[Any, Any]) -> Any:
        duplicate = StreamRandomState(memo.get(id(self._stream), self._stream), self._source.kind)
        by_task = CLONING not in memo and id(self._stream) not in memo and self._is_in_trial()
        if state := self._own_state(by_task):
            duplicate.__setstate__(state)
        return duplicate

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.set_state(state)  # type: ignore[call-overload]
        self._twins = state["twins"]

    def _is_in_trial(self) -> bool:
        return getattr(_numpy_random.get_bit_generator(), "stream", None) is self._stream

    def _own_state(self, leave_stream: bool) -> dict[str, Any] | None:
        if self._source.seeded is None and not leave_stream:
            return None
        return {**self.get_state(legacy=False), "twins": self._twins}

    def seed(self, seed: Any = None) -> None:
        if self._source.kind is np.random.MT19937:
            np.random.RandomState.seed(self, seed)
        else:
            self._source._legacy_seeding(seed)

    def _is_seeded(self) -> bool:
        return self._source.seeded is not None

    def _paired(self) -> np.random.RandomState:
        if self._stream.paired is None:
            self._stream.paired = np.random.RandomState(StreamBits(self._stream))  # type: ignore[arg-type]
        return self._stream.paired

    def _integers(self, low: Any, high: Any, size: Any) -> Any:
        is_narrow = low >= -(2**31) and high < 2**31  # without a dtype, Windows draws only 32 bits
        return self.randint(low, high, size, int if is_narrow else np.int64)

    def standard_normal(self, size: Any = None) -> Any:
        if self._source.seeded is not None:
            return super().standard_normal(size)
        return self._source.normals(size)

    def randn(self, *shape: int) -> Any:
        return self.standard_normal(shape or None)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        loc, scale, size = parameters(loc, scale, size)
        if np.any(scale < 0):
            raise ValueError("scale < 0")
        return loc + scale * self.standard_normal(size)

    def _truncated_exponential(self, mean: float, low: float, high: float) -> float:
        if self._source.seeded is not None:
            return super()._truncated_exponential(mean, low, high)
        return truncated_by_inversion(self.rand(), mean, low, high)


def _paired(name: str) -> Callable[..., Any]:
    """Return a method whose spare normal ends with the trial, so that no trial depends on the one before."""
    method = getattr(np.random.RandomState, name)

    def draw(self: StreamRandomState, *args: Any, **kwargs: Any) -> Any:
        if self._source.seeded is not None:
            return method(self, *args, **kwargs)
        self._source.used = True
        return method(self._paired(), *args, **kwargs)

    draw.__name__ = name
    return draw


for _name in _PAIRED:
    setattr(StreamRandomState, _name, _paired(_name))


def parameters(first: Any, second: Any, size: Any) -> tuple[Any, Any, Any]:
    """Return a distribution's two parameters as NumPy reads them, and the shape of the draw."""
    if np.ndim(first) == 0 and np.ndim(second) == 0:
        return float(first), float(second), size
    first, second = np.array(first, float), np.array(second, float)
    return first, second, np.broadcast_shapes(first.shape, second.shape) if size is None else size


class StreamGenerator(np.random.Generator):
    """Stands in for a `Generator` of a task. On the stream, the common methods are the `RandomState`'s."""

    def __init__(self, rng: StreamRandomState) -> None:
        super().__init__(rng._source)  # type: ignore[arg-type]
        self._rng = rng

    def __reduce__(self) -> Any:
        return StreamGenerator, (self._rng,)

    def __deepcopy__(self, memo: dict[Any, Any]) -> Any:
        return StreamGenerator(self._rng.__deepcopy__(memo))

    def _methods(self, are_common: bool = True) -> Any:
        return self._rng if are_common and not self._rng._is_seeded() else super()

    def random(self, size: Any = None, dtype: Any = float, out: Any = None) -> Any:
        if dtype is not float or out is not None:
            return super().random(size, dtype, out)
        return self._rng.random_sample(size)

    def integers(  # type: ignore[override]
        self, low: Any, high: Any = None, size: Any = None, dtype: Any = np.int64, endpoint: bool = False
    ) -> Any:
        if dtype is not np.int64 or np.ndim(low) or np.ndim(high) or self._rng._is_seeded():
            return super().integers(low, high, size, dtype, endpoint)
        low, high = (0, low) if high is None else (low, high)
        return np.int64(self._rng._integers(low, high + endpoint, size))

    def choice(self, a: Any, size: Any = None, replace: bool = True, p: Any = None, **more: Any) -> Any:  # type: ignore[override]
        return self._methods(not more and np.ndim(a) <= 1).choice(a, size, replace, p, **more)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        return self._methods().uniform(low, high, size)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return self._methods().normal(loc, scale, size)

    def exponential(self, scale: Any = 1.0, size: Any = None) -> Any:
        return self._methods().exponential(scale, size)

    def standard_normal(self, size: Any = None, dtype: Any = float, out: Any = None) -> Any:
        if dtype is not float or out is not None:
            return super().standard_normal(size, dtype, out)
        return self._methods().standard_normal(size)

    def binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        return self._methods().binomial(n, p, size)

    def poisson(self, lam: Any = 1.0, size: Any = None) -> Any:
        return self._methods().poisson(lam, size)

    def shuffle(self, x: Any, axis: int = 0) -> None:
        if axis:
            super().shuffle(x, axis)
        else:
            self._methods().shuffle(x)

    def permutation(self, x: Any, axis: int = 0) -> Any:
        return super().permutation(x, axis) if axis else self._methods().permutation(x)


def stand_in_of(generator: Any) -> StreamRandomState | None:
    """Return the RandomState behind a stand-in, or None for any other object."""
    generator = generator._rng if type(generator) is StreamGenerator else generator
    return generator if type(generator) is StreamRandomState else None


class Generators:
    """The stream of one Dataset, and the stand-in that `np.random` gets while its trials run.

    Args:
        reaches_outside: Whether Python's `random` and generators in globals get stand-ins too.
    """

    _drew_global = reaches_outside = False

    def __init__(self, reaches_outside: bool = False) -> None:
        self.stream, self.reaches_outside = Stream(), reaches_outside
        self._global = StreamBits(self.stream)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "outside"}

    @cached_property
    def outside(self) -> Outside:
        return Outside(self.stand_in)

    @property
    def drew_global(self) -> bool:
        """Whether any trial so far has used the functions of `np.random`."""
        return self._drew_global or self._global.used

    def stand_in(self, generator: Any = None) -> Any:
        """Return a new stand-in for a RandomState, or else for a Generator."""
        if isinstance(generator, np.random.RandomState):
            return StreamRandomState(self.stream)
        kind = getattr(generator, "bit_generator", None).__class__
        is_numpys = getattr(np.random, kind.__name__, None) is kind
        return StreamGenerator(StreamRandomState(self.stream, kind if is_numpys else np.random.PCG64))

    def is_on_stream(self, rng: Any) -> bool:
        """Whether this is the stand-in of a RandomState, and its draws are those that a plan would make."""
        return type(rng) is StreamRandomState and rng._stream is self.stream and rng._source.seeded is None

    def start(self, key: tuple[int, ...], column: int, trial: int) -> None:
        """Go to the beginning of a trial. Call this inside `diverting_global`."""
        self.stream.start(key, column, trial)
        if self._global.refresh():  # NumPy keeps a spare normal, until it is given its bits anew
            self._drew_global = True
            _numpy_random.set_bit_generator(self._global)
        if self.outside.places:
            self.outside.refresh()

    @contextmanager
    def rewinding(self) -> Iterator[Callable[[], bool]]:
        """Take back the draws that are made meanwhile. Yields what tells whether there have been any."""
        stream, place, paired, shared = self.stream, Stream(), self.stream.paired, spare_of(GLOBAL_RNG)
        own = math.nan if paired is None else spare_of(paired)
        place.go_to(stream)
        try:
            yield lambda: not stream.is_at(place)
        finally:
            stream.go_to(place)
            stream.paired = paired
            set_spare(GLOBAL_RNG, shared)
            if paired is not None:
                set_spare(paired, own)

    def draw_seed(self) -> int:
        return int(StreamRandomState(self.stream).randint(2**32, dtype=np.int64))

    @contextmanager
    def diverting_global(self) -> Iterator[None]:
        """Let this thread's `np.random` calls read the stream. The user's own sequence does not move."""
        with _global_lock:
            original = _numpy_random.get_bit_generator()
            if original is self._global:
                yield
                return
            self._global.stand_in_for(original)
            before = spare_of(GLOBAL_RNG)  # a new bit generator drops it
            _numpy_random.set_bit_generator(self._global)
            try:
                with self.outside.diverting() if self.outside.places else nullcontext():
                    yield
            finally:
                _numpy_random.set_bit_generator(original)
                if not math.isnan(before):
                    set_spare(GLOBAL_RNG, before)


def spare_of(rng: Any) -> float:
    """Return what a RandomState keeps of its last pair of normals, or NaN."""
    bits, rng._bit_generator = rng._bit_generator, _SMALL_STATE  # which is far quicker to list than MT19937's
    try:
        state = rng.get_state(legacy=False)
    finally:
        rng._bit_generator = bits
    return state["gauss"] if state["has_gauss"] else math.nan


def set_spare(rng: Any, value: float) -> None:
    bits, rng._bit_generator = rng._bit_generator, _SMALL_STATE
    try:
        rng.set_state({**_SMALL_STATE.state, "has_gauss": not math.isnan(value), "gauss": value})
    finally:
        rng._bit_generator = bits


@contextmanager
def users_global() -> Iterator[Any]:
    """Yield the bit generator of `np.random`, while no other thread's trials are running."""
    with _global_lock:
        yield _numpy_random.get_bit_generator()


@forks.repair
def _end_diversion() -> None:
    while type(bits := _numpy_random.get_bit_generator()) is StreamBits:
        _numpy_random.set_bit_generator(bits.original)
