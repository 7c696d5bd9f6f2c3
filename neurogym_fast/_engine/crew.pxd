from cpython.pythread cimport PyThread_type_lock
from libc.stdint cimport int64_t


cdef struct Stint:
    int64_t first, stop


cdef class Crew:
    cdef PyThread_type_lock guard   # over all that follows
    cdef PyThread_type_lock idle    # held until the last stint after closing ends
    cdef Stint *shares              # what is left for each member
    cdef readonly int members
    cdef readonly int64_t count
    cdef readonly bint is_closed
    cdef int64_t most, working, total

    cdef bint claim(self, int member, Stint *stint) noexcept nogil
    cdef void report(self, int64_t result) noexcept nogil
