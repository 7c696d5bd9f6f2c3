# cython: boundscheck=False, wraparound=False
"""A RandomState whose common single draws skip NumPy's argument handling, on the same stream."""

cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.math cimport isfinite
from libc.stdint cimport int64_t
from numpy.random cimport bitgen_t

from neurogym_fast._base.attributes cimport read_whole
from neurogym_fast._random.samplers cimport (
    draw_exponential,
    draw_permutation,
    draw_unit,
    draw_upto,
    draw_weighted,
    truncated_mass,
    truncated_quantile,
    weights_total,
)

import os

import numpy as np
from numpy.random import MT19937, RandomState, SeedSequence

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    object PyArray_Scalar(void *data, cnp.dtype descr, void *base)

cdef enum:
    SHORT = 256  # the longest population that is shuffled or weighted on the stack

cdef int64_t WORD = 0xFFFFFFFF
cdef double RAREST_REJECTION = 1e-6  # below this chance of success, redrawing would seem to hang
cdef cnp.dtype FLOAT = np.dtype(float), INT = np.dtype(int)
cdef object asarray = np.asarray, float64 = np.float64, TEXT = np.str_


cdef bint numpy_fuses() except -1:
    """Whether NumPy's `uniform` multiplies and adds with one rounding, as it does on Apple's processors."""
    drawn, units = RandomState(0).uniform(200, 500, 64), RandomState(0).random_sample(64)
    return (drawn != 200 + 300 * units).any()


cdef bint NUMPY_FUSES = numpy_fuses()
ROUNDS_AS_NUMPY = not NUMPY_FUSES  # whether our own code for a distribution gives NumPy's last digit


cdef class _Bits:
    """Keeps a bit generator alive beside the pointer to its C interface."""

    cdef object owner
    cdef bitgen_t *bits

    def __cinit__(self, owner):
        self.owner = owner
        self.bits = <bitgen_t *>PyCapsule_GetPointer(owner.capsule, "BitGenerator")


cdef inline bitgen_t *bits_of(rng) except NULL:
    return (<_Bits?>rng._bits).bits


cdef inline bint is_small_int(value) except -1:
    cdef long long whole = 0
    return read_whole(value, &whole) and -WORD < whole < WORD


cdef inline bint is_real(value) except -1:
    return type(value) is float or type(value) is float64 or is_small_int(value)


cdef object list_type(items):
    """Return the dtype that NumPy would give a list of Python numbers, TEXT for words, or None."""
    if len(items) and type(items[0]) is str:
        for item in items:
            if type(item) is not str or "\0" in <str>item:
                return None
        return TEXT
    found = INT
    for item in items:
        if type(item) is float:
            found = FLOAT
        elif not (type(item) is int and is_small_int(item)):
            return None
    return found


cdef int64_t pick(bitgen_t *bits, int64_t n, p) except -2:
    """Draw an index below n. Return -1, having drawn nothing, when NumPy must judge `p`."""
    cdef double weights[SHORT]
    cdef double total
    cdef int64_t i
    if p is None:
        return draw_upto(bits, n - 1)
    if n > SHORT or not (type(p) is list or type(p) is tuple or type(p) is cnp.ndarray) or len(p) != n:
        return -1
    for i in range(n):
        item = p[i]
        if not is_real(item):
            return -1
        weights[i] = item
    total = weights_total(weights, n)
    return draw_weighted(bits, weights, n, total) if total > 0 else -1


cdef cnp.ndarray pick_many(bitgen_t *bits, int64_t n, cnp.npy_intp size, bint replace):
    cdef double order[SHORT]
    cdef cnp.ndarray chosen = cnp.PyArray_EMPTY(1, &size, cnp.NPY_INTP, 0)
    cdef cnp.npy_intp *out = <cnp.npy_intp *>cnp.PyArray_DATA(chosen)
    cdef int64_t i
    if not replace:
        draw_permutation(bits, order, n)
    for i in range(size):
        out[i] = draw_upto(bits, n - 1) if replace else <cnp.npy_intp>order[i]
    return chosen


cdef object quick_choice(bitgen_t *bits, a, size, replace, p):
    """Return NumPy's `choice`, or NotImplemented (having drawn nothing) for unusual arguments."""
    cdef int64_t n, index
    cdef double real
    cdef cnp.npy_intp whole
    population = item_type = None
    if is_small_int(a):
        n = a
    else:
        if size is None and (type(a) is list or type(a) is tuple):
            item_type = list_type(a)
        population = a if item_type is not None or type(a) is cnp.ndarray else asarray(a)
        if item_type is None and (<cnp.ndarray>population).ndim != 1:
            return NotImplemented
        n = len(population)
    if not 0 < n < WORD:
        return NotImplemented

    if size is not None:
        if p is not None or not is_small_int(size) or size < 0 or not (replace or size <= n <= SHORT):
            return NotImplemented
        chosen = pick_many(bits, n, size, replace)
        return chosen if population is None else population[chosen]
    index = pick(bits, n, p) if replace else -1
    if index < 0:
        return NotImplemented
    if population is None:
        return index
    if item_type is TEXT:
        return TEXT(population[index])
    if item_type is FLOAT:
        real = population[index]
        return PyArray_Scalar(&real, FLOAT, NULL)
    if item_type is INT:
        whole = population[index]
        return PyArray_Scalar(&whole, INT, NULL)
    return population[index]


class _Entropy(SeedSequence):
    """Fresh words from the system. Stretching a few into MT19937's 624 would double the cost of a task."""

    def generate_state(self, n_words, dtype=np.uint32):
        return np.frombuffer(bytearray(os.urandom(n_words * np.dtype(dtype).itemsize)), dtype)


class Seeding:
    """A seed that was given to a task. Each dataset that is made from the task takes another child of it."""

    def __init__(self, seed):
        self.seed, self.process, self.children = seed, os.getpid(), 0

    def __deepcopy__(self, memo):
        return self


class FastRandomState(RandomState):
    """`numpy.random.RandomState`, draw for draw, with quick `choice`, `randint`, `uniform` and `rand`."""

    _seeding = None

    def __init__(self, seed=None):
        if isinstance(seed, int) and seed > WORD:
            seed = [seed >> shift & WORD for shift in range(0, seed.bit_length(), 32)]
        is_source = hasattr(seed, "capsule")
        RandomState.__init__(self, seed if is_source else MT19937(_Entropy()))
        if seed is not None and not is_source:
            self.seed(seed)
        self._bits = _Bits(self._bit_generator)

    def __reduce__(self):
        return FastRandomState, (), self.get_state(legacy=False) | {"seeding": self._seeding}

    def __setstate__(self, state):
        self.set_state(state)
        self._seeding = state.get("seeding")

    def seed(self, seed=None):
        """Start the sequence of this seed, as `RandomState.seed` does."""
        RandomState.seed(self, seed)
        self._seeding = None if seed is None else Seeding(seed)

    def choice(self, a, size=None, replace=True, p=None):
        """Draw from a population, as `RandomState.choice` does."""
        drawn = quick_choice(bits_of(self), a, size, replace, p)
        return RandomState.choice(self, a, size, replace, p) if drawn is NotImplemented else drawn

    def randint(self, low, high=None, size=None, dtype=int):
        """Draw integers, as `RandomState.randint` does."""
        cdef int64_t first, span
        if size is None and dtype is int and is_small_int(low) and (high is None or is_small_int(high)):
            first = 0 if high is None else low
            span = <int64_t>(low if high is None else high) - first
            if 0 < span <= WORD:
                return first + draw_upto(bits_of(self), span - 1)
        return RandomState.randint(self, low, high, size, dtype)

    def uniform(self, low=0.0, high=1.0, size=None):
        """Draw from an interval, as `RandomState.uniform` does."""
        cdef double first, span
        if NUMPY_FUSES:
            if type(self) is FastRandomState:
                return RandomState.uniform(self, low, high, size)
            # A subclass serves batches, which round twice on every processor, as the machine does.
            low = asarray(low, float)
            drawn = low + RandomState.uniform(self, 0, asarray(high, float) - low, size)
            return float(drawn) if type(drawn) is float64 else drawn
        if size is None and is_real(low) and is_real(high):
            first = low
            span = <double>high - first
            if isfinite(span):
                return first + span * draw_unit(bits_of(self))
        return RandomState.uniform(self, low, high, size)

    def rand(self, *shape):
        """Draw from [0, 1), as `RandomState.rand` does."""
        return RandomState.random_sample(self, shape) if shape else draw_unit(bits_of(self))

    def _truncated_exponential(self, double mean, double low, double high):
        # Redraws as NeuroGym does, unless that would take too long. The caller has checked the arguments.
        cdef bitgen_t *bits = bits_of(self)
        cdef double value
        if not truncated_mass(mean, low, high) > RAREST_REJECTION:
            return truncated_quantile(draw_unit(bits), mean, low, high)
        while True:
            value = mean * draw_exponential(bits)
            if low <= value < high:
                return value


def truncated_exponential(rng, mean, low, high):
    """Draw from the exponential distribution with this mean, given that the value is in [low, high)."""
    if not (0 < mean < np.inf and low == low and high == high):
        raise ValueError(
            f"A truncated exponential needs a positive mean and numbers as bounds, not {(mean, low, high)}."
        )
    if low >= high:
        return high
    if high <= 0:
        raise ValueError(f"A truncated exponential needs a positive upper bound, not {high!r}.")
    if isinstance(rng, FastRandomState):
        return rng._truncated_exponential(mean, low, high)
    if not truncated_mass(mean, low, high) > RAREST_REJECTION:
        return truncated_quantile(rng.random(), mean, low, high)
    while True:
        value = rng.exponential(mean)
        if low <= value < high:
            return value
