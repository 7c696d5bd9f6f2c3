cimport numpy as cnp
from libc.stdint cimport int64_t

from neurogym_fast._runtime.lanes cimport Lanes, Operand


cdef struct Buffer:
    # An array of one env whose length differs between trials, such as `ob`.
    double *data
    int64_t size, capacity


cdef class EnvBuffers:
    cdef Buffer *table  # `count` buffers for each of `rows` envs
    cdef readonly int64_t rows, count

    cdef Buffer *find(self, int64_t row, int64_t number) except NULL


cdef struct Field:
    # One array of the results, with `width` values for each env.
    char *data
    char *mask       # set for each env that writes it, or NULL
    int64_t width
    int type_number  # NumPy's float32, float64, int64 or bool
    bint is_used


cdef class Results:
    cdef Field *fields
    cdef readonly int64_t rows
    cdef int64_t field_count
    cdef list models
    cdef readonly list arrays, masks

    cdef int allocate(self, Py_ssize_t number) except -1


cdef bint resize(Buffer *buffer, int64_t size) noexcept nogil
# Write what some lanes return. That of lane 0 goes to row `first`.
cdef void deliver(Field *field, int64_t first, Lanes lanes, Operand values) noexcept nogil
