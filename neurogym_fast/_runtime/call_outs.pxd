from neurogym_fast._random.keyed_stream cimport Position


# Have a Python object make `n` values of `count` others. With a `position` it draws, and moves that and the
# two `spares`. Return false for a fault.
cdef bint call_out(void *callee, Position *position, double *spares, const double *values, Py_ssize_t count,
                   double *out, Py_ssize_t n) noexcept nogil
