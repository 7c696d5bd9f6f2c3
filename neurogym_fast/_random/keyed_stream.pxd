from libc.stdint cimport int64_t, uint32_t, uint64_t
from numpy.random cimport bitgen_t

from neurogym_fast._kernels.kernels cimport NGF_BLOCK, ngf_kernels

cdef enum:
    AHEAD = 16  # groups, which the kernel makes in the time of two


cdef struct Position:
    # A place in the random numbers of one trial. Draws and noise are two separate sequences.
    uint32_t key[4]          # three words from the seed, then the column
    uint32_t counter[4]      # the next group of four words to draw
    uint32_t words[4]        # the current group
    int used                 # how many of them have been drawn
    uint32_t ahead[4 * AHEAD]  # the words of the groups from `ahead_first` on
    int64_t ahead_first
    uint64_t trial
    int64_t normals_drawn    # the place in the noise
    int64_t block            # the block of noise that `cache` holds, or -1
    float cache[NGF_BLOCK]


cdef class Stream:
    cdef Position position
    cdef bitgen_t bits
    cdef readonly object lock
    cdef public object paired


cdef const ngf_kernels *active_kernels() noexcept nogil
cdef void connect(bitgen_t *bits, Position *position) noexcept nogil
cdef void read_units(Position *position, int64_t count, double *out) noexcept nogil
cdef void read_normals(Position *position, int64_t first, int64_t count, double *out) noexcept nogil
cdef void next_group(Position *position) noexcept nogil


cdef inline uint32_t next_word(Position *position) noexcept nogil:
    if position.used == 4:
        next_group(position)
    position.used += 1
    return position.words[position.used - 1]


cdef inline uint64_t next_long(Position *position) noexcept nogil:
    cdef uint64_t high = next_word(position)
    return high << 32 | next_word(position)


cdef inline double as_unit(uint64_t bits) noexcept nogil:
    return <int64_t>(bits >> 11) * (1.0 / 9007199254740992.0)


cdef inline void start_trial(Position *position, uint32_t column, uint64_t trial) noexcept nogil:
    position.key[3] = column
    position.trial = trial
    position.counter[0] = 0
    position.counter[2] = <uint32_t>trial
    position.counter[3] = <uint32_t>(trial >> 32)
    position.used = 4
    position.normals_drawn = 0
    position.block, position.ahead_first = -1, -<int>AHEAD
