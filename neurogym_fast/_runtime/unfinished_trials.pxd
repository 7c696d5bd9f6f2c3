from libc.stdint cimport int32_t, int64_t

from neurogym_fast._runtime.interpreter cimport Processor
from neurogym_fast._runtime.program cimport Code, Leaf


cdef struct Span:
    int32_t first, count


cdef struct Recipe:
    # What one leaf depends on in the state, followed by what rendering it needs of the registers.
    int32_t first, in_state, in_registers  # its spans
    int32_t size                           # their values, or 0 if evaluating again is as quick


cdef class UnfinishedTrials:
    cdef readonly Code code
    cdef Recipe *recipes
    cdef Span *spans
    cdef int64_t leaf_count, span_count
    cdef double *rows
    cdef int64_t columns, width

    cdef list operands_of(self, const Leaf *leaf)
    cdef int prepare(self, int64_t columns) except -1
    cdef void keep(self, const Processor *cpu, const double *state, int64_t column) noexcept nogil
    cdef bint recall(self, Processor *cpu, const double *state, int64_t column) noexcept nogil
