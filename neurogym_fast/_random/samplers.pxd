# The sampling algorithms of NumPy's RandomState, whose streams NumPy has frozen.
# The fast RandomState and the batch machine both use these, on their own sources of bits.

from libc.math cimport exp, expm1, log, log1p
from libc.stdint cimport int64_t, uint32_t
from numpy.random cimport bitgen_t


cdef inline double draw_unit(bitgen_t *bits) noexcept nogil:
    return bits.next_double(bits.state)


cdef inline uint32_t mask_for(uint32_t top) noexcept nogil:
    top |= top >> 1
    top |= top >> 2
    top |= top >> 4
    top |= top >> 8
    return top | top >> 16


cdef inline uint32_t draw_upto(bitgen_t *bits, uint32_t top) noexcept nogil:
    # An integer from 0 to top, both included. No bits are used when top is 0.
    cdef uint32_t mask = mask_for(top), value
    if top == 0:
        return 0
    while True:
        value = bits.next_uint32(bits.state) & mask
        if value <= top:
            return value


cdef inline void draw_permutation(bitgen_t *bits, double *out, int64_t n) noexcept nogil:
    # The caller guarantees room for n values, and n < 2**32.
    cdef int64_t i, j
    for i in range(n):
        out[i] = i
    for i in range(n - 1, 0, -1):
        j = draw_upto(bits, i)
        out[i], out[j] = out[j], out[i]


cdef inline double weights_total(const double *p, int64_t n) noexcept nogil:
    # The sum of p when it plainly is a probability vector, else -1: NumPy then decides.
    cdef double total = 0
    cdef int64_t i
    for i in range(n):
        if not p[i] >= 0:
            return -1
        total += p[i]
    return total if -1e-9 < total - 1 < 1e-9 else -1


cdef inline int64_t draw_weighted(bitgen_t *bits, const double *p, int64_t n, double total) noexcept nogil:
    cdef double u = draw_unit(bits), running = 0
    cdef int64_t i
    for i in range(n - 1):
        running += p[i]
        if running / total > u:
            return i
    return n - 1


cdef inline double draw_exponential(bitgen_t *bits) noexcept nogil:
    return -log(1.0 - draw_unit(bits))


cdef inline double truncated_mass(double mean, double low, double high) noexcept nogil:
    return exp(-max(low, 0) / mean) - exp(-max(high, 0) / mean)


cdef inline double truncated_quantile(double u, double mean, double low, double high) noexcept nogil:
    # The exponential distribution forgets, so a draw above `low` is `low` plus a fresh one.
    low = max(low, 0)
    cdef double value = low - mean * log1p(u * expm1((low - high) / mean))
    return value if value < high else low
