# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""The random numbers of batches: a function of seed, column, trial number and draw number."""

cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New
from libc.string cimport memcpy

from neurogym_fast._kernels.kernels cimport NGF_FOR_DRAWS, ngf_available, ngf_threefry
from neurogym_fast._random.samplers cimport truncated_quantile

import numpy as np

from neurogym_fast._base.forks import new_lock

cnp.import_array()

cdef enum:
    RUN = 8         # blocks of noise
    FEW_GROUPS = 3  # most trials need no more

cdef object empty = np.empty
cdef const ngf_kernels *sets[3]
cdef int set_count = ngf_available(sets)
cdef const ngf_kernels *active = sets[set_count - 1]


cdef const ngf_kernels *active_kernels() noexcept nogil:
    return active


def available_kernels():
    """Return the names of the kernel sets that this processor can run, fastest last."""
    return [sets[i].name.decode() for i in range(set_count)]


def use_kernels(name):
    """Choose a kernel set. All give the same bits, so this serves only tests and benchmarks."""
    global active
    active = sets[available_kernels().index(name)]


def threefry(key, counter):
    """Return the four words of Threefry-4x32-13 for a key and a counter of four words each."""
    cdef uint32_t k[4]
    cdef uint32_t c[4]
    cdef uint32_t out[4]
    k, c = key, counter
    ngf_threefry(k, c, out)
    return out


def fill_normals(float[::1] out, key=(0, 0, 0, 0), uint64_t trial=0):
    """Fill an array with the noise of one trial. This is the renderer's noise at its full speed."""
    cdef uint32_t k[4]
    cdef float rest[NGF_BLOCK]
    cdef Py_ssize_t i, blocks = out.shape[0] // NGF_BLOCK
    k = key
    if blocks:
        active.normals(k, trial, 0, blocks, &out[0])
    active.normals(k, trial, blocks, 1, rest)
    for i in range(out.shape[0] % NGF_BLOCK):
        out[blocks * NGF_BLOCK + i] = rest[i]


def truncated_by_inversion(double u, double mean, double low, double high):
    """Turn a uniform draw into one from a truncated exponential distribution, as the machine does."""
    return truncated_quantile(u, mean, low, high)


cdef void next_group(Position *position) noexcept nogil:
    cdef int64_t group = position.counter[0]
    if group < FEW_GROUPS:
        ngf_threefry(position.key, position.counter, position.words)
    else:
        if not 0 <= group - position.ahead_first < AHEAD:
            active.words(position.key, position.counter, AHEAD, position.ahead)
            position.ahead_first = group
        memcpy(position.words, position.ahead + 4 * (group - position.ahead_first), sizeof(position.words))
    position.counter[0] += 1
    position.used = 0


cdef uint32_t word_of(void *state) noexcept nogil:
    return next_word(<Position *>state)


cdef uint64_t long_of(void *state) noexcept nogil:
    return next_long(<Position *>state)


cdef double next_unit(void *state) noexcept nogil:
    return as_unit(next_long(<Position *>state))


cdef void read_units(Position *position, int64_t count, double *out) noexcept nogil:
    # What `count` calls of next_unit give. A pass takes the current group's last words and whole new groups.
    cdef uint32_t words[4 + 4 * NGF_BLOCK]
    cdef int64_t i, groups
    while count >= 8:
        groups = min(count // 2, NGF_BLOCK)
        active.words(position.key, position.counter, groups, words + 4)
        for i in range(4):
            words[i], position.words[i] = position.words[i], words[4 * groups + i]
        active.units(words + position.used, 2 * groups, out)
        position.counter[0] += groups
        count, out = count - 2 * groups, out + 2 * groups
    for i in range(count):
        out[i] = next_unit(position)


cdef void connect(bitgen_t *bits, Position *position) noexcept nogil:
    position.counter[1] = NGF_FOR_DRAWS
    bits.state = position
    bits.next_uint32, bits.next_double = word_of, next_unit
    bits.next_uint64 = bits.next_raw = long_of


cdef void read_normals(Position *position, int64_t first, int64_t count, double *out) noexcept nogil:
    cdef float run[RUN * NGF_BLOCK]
    cdef int64_t i, offset, part
    while count > NGF_BLOCK:  # the kernel is quickest with several blocks at a time
        offset = first % NGF_BLOCK
        part = min(count, RUN * NGF_BLOCK - offset)
        active.normals(position.key, position.trial, first // NGF_BLOCK,
                       (offset + part + NGF_BLOCK - 1) // NGF_BLOCK, run)
        for i in range(part):
            out[i] = run[offset + i]
        first, count, out = first + part, count - part, out + part
    while count > 0:
        if position.block != first // NGF_BLOCK:
            position.block = first // NGF_BLOCK
            active.normals(position.key, position.trial, position.block, 1, position.cache)
        offset = first % NGF_BLOCK
        part = min(count, NGF_BLOCK - offset)
        for i in range(part):
            out[i] = position.cache[offset + i]
        first, count, out = first + part, count - part, out + part


cdef struct Switch:
    # The source of bits behind a NumPy generator, which can be changed after NumPy has taken hold.
    bitgen_t *source
    bitgen_t *elsewhere   # if not NULL, the source for all threads but `thread`
    unsigned long thread
    bint used


cdef inline bitgen_t *source_of(void *state) noexcept nogil:
    cdef Switch *switch = <Switch *>state
    if switch.elsewhere != NULL and switch.thread != thread_ident():
        return switch.elsewhere
    switch.used = True
    return switch.source


cdef extern from "pythread.h" nogil:
    unsigned long thread_ident "PyThread_get_thread_ident"()


cdef uint32_t switch_word(void *state) noexcept nogil:
    cdef bitgen_t *bits = source_of(state)
    return bits.next_uint32(bits.state)


cdef uint64_t switch_long(void *state) noexcept nogil:
    cdef bitgen_t *bits = source_of(state)
    return bits.next_uint64(bits.state)


cdef double switch_unit(void *state) noexcept nogil:
    cdef bitgen_t *bits = source_of(state)
    return bits.next_double(bits.state)


cdef bitgen_t *bits_of(bit_generator) except NULL:
    return <bitgen_t *>PyCapsule_GetPointer(bit_generator.capsule, "BitGenerator")


cdef class Stream:
    """The draws and the noise of one trial at a time.

    Attributes:
        paired: A RandomState for distributions that make normals in pairs, which lasts for this trial.
    """

    def __cinit__(self):
        self.lock = new_lock()
        connect(&self.bits, &self.position)
        start_trial(&self.position, 0, 0)

    def __reduce__(self):
        return Stream, ()

    def start(self, tuple key not None, uint32_t column, uint64_t trial):
        """Go to the beginning of a trial. `key` is the seed's three words."""
        self.position.key[0], self.position.key[1], self.position.key[2] = key
        start_trial(&self.position, column, trial)
        self.paired = None

    def go_to(self, Stream other not None):
        """Take the place that another stream is at."""
        self.position = other.position

    def is_at(self, Stream other not None):
        """Whether another stream of the same trial has drawn as much."""
        cdef Position *a = &self.position
        cdef Position *b = &other.position
        return (a.counter[0], a.used, a.normals_drawn) == (b.counter[0], b.used, b.normals_drawn)

    def normals(self, size):
        """Draw an array of the given shape from the noise, or a float when `size` is None."""
        cdef double single
        cdef cnp.npy_intp count
        cdef cnp.ndarray out
        if size is None:
            read_normals(&self.position, self.position.normals_drawn, 1, &single)
            self.position.normals_drawn += 1
            return single
        count = size if type(size) is int and 0 <= size < 1 << 30 else -1
        out = empty(size) if count < 0 else cnp.PyArray_EMPTY(1, &count, cnp.NPY_DOUBLE, 0)
        count = cnp.PyArray_SIZE(out)
        read_normals(&self.position, self.position.normals_drawn, count, <double *>out.data)
        self.position.normals_drawn += count
        return out


cdef class StreamBits:
    """A NumPy bit generator that reads a Stream, until it is seeded or its state is read or set.

    From then on it passes on the bits of `seeded`, an ordinary bit generator, and so behaves as one in
    every way. Seeding it with None returns it to the stream.

    Args:
        stream: What it reads.
        kind: The class of the bit generator that it stands in for.
    """

    cdef Switch switch
    cdef bitgen_t bits
    cdef readonly Stream stream
    cdef readonly object capsule, lock, kind, original
    cdef object own
    cdef object spare  # an MT19937 to seed, since making one takes far longer

    def __cinit__(self, Stream stream not None, kind=None):
        self.bits.state = &self.switch
        self.bits.next_uint32, self.bits.next_double = switch_word, switch_unit
        self.bits.next_uint64 = self.bits.next_raw = switch_long
        self.capsule = PyCapsule_New(&self.bits, "BitGenerator", NULL)
        self.stream, self.lock, self.kind = stream, stream.lock, kind or np.random.MT19937
        self.switch.source = &stream.bits

    def __reduce__(self):
        return StreamBits, (self.stream, self.kind)

    @property
    def __class__(self):
        # NumPy's `seed` and `get_state` refuse whatever `isinstance` does not take for an MT19937.
        return self.kind

    cpdef bint is_elsewhere(self):
        """Whether the calling thread is one that gets the original."""
        return self.switch.elsewhere != NULL and self.switch.thread != thread_ident()

    @property
    def seeded(self):
        return self.original if self.is_elsewhere() else self.own

    cdef int pass_on(self, seeded) except -1:
        self.switch.source = &self.stream.bits if seeded is None else bits_of(seeded)
        self.own, self.switch.used = seeded, True
        return 0

    def stand_in_for(self, original):
        """Serve only the calling thread. Others get the bit generator `original`."""
        self.switch.thread = thread_ident()
        self.switch.elsewhere = bits_of(original)
        self.original = original

    def refresh(self):
        """Return to the stream, and say whether it was used since the last call."""
        cdef bint used = self.switch.used
        self.switch.source, self.switch.used, self.own = &self.stream.bits, False, None
        return used

    @property
    def used(self):
        """Whether it has been drawn from or seeded."""
        return self.switch.used

    @used.setter
    def used(self, bint value):
        self.switch.used = value

    def normals(self, size):
        """Draw from the stream's noise."""
        self.switch.used = True
        return self.stream.normals(size)

    def _legacy_seeding(self, seed):
        """NumPy calls this to seed a RandomState."""
        if self.is_elsewhere():
            return self.original._legacy_seeding(seed)
        if seed is None:
            self.switch.source, self.own = &self.stream.bits, None
        elif self.kind is np.random.MT19937:
            self.spare = self.spare or self.kind(0)
            self.spare._legacy_seeding(seed)
            self.pass_on(self.spare)
        else:
            self.pass_on(self.kind(seed))

    @property
    def state(self):
        if self.is_elsewhere():
            return self.original.state
        if self.own is None:
            self._legacy_seeding([next_word(&self.stream.position) for _ in range(4)])
        return self.own.state

    @state.setter
    def state(self, value):
        if self.is_elsewhere():
            self.original.state = value
            return
        if not isinstance(value, dict):
            raise TypeError(f"state must be a dict, not {value!r}.")
        kind = getattr(np.random, str(value.get("bit_generator")), self.kind)
        seeded = self.own if type(self.own) is kind else kind(0)
        seeded.state = value
        self.pass_on(seeded)
