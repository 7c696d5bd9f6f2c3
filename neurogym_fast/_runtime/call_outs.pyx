# cython: boundscheck=False, wraparound=False
"""The one instruction that takes the GIL: a call of a Python function without side effects."""

cimport numpy as cnp
from libc.string cimport memcpy

from neurogym_fast._random.keyed_stream cimport Stream

import threading

cnp.import_array()

cdef dict interruptions = {}  # by thread. Until it has raised its own, its further calls fault at once


def raise_interruption():
    """Raise what has made this thread's calls fault, if that was Ctrl-C or the like."""
    if interruptions and threading.get_ident() in interruptions:
        raise interruptions.pop(threading.get_ident())


cdef bint run(callee, Position *position, double *spares, const double *values, cnp.npy_intp count,
              double *out, Py_ssize_t n) except -1:
    cdef cnp.ndarray result, numbers = cnp.PyArray_EMPTY(1, &count, cnp.NPY_DOUBLE, 0)
    cdef Stream stream
    memcpy(numbers.data, values, count * sizeof(double))
    if position == NULL:
        found = callee(numbers)
    else:
        stream = <Stream?>callee.stream()
        stream.position = position[0]
        found, spares[0], spares[1] = callee.draw(numbers, spares[0], spares[1])
        position[0] = stream.position
    result = cnp.PyArray_FROMANY(found, cnp.NPY_DOUBLE, 0, 0, cnp.NPY_ARRAY_CARRAY_RO)
    if cnp.PyArray_SIZE(result) != n:
        return False
    memcpy(out, result.data, n * sizeof(double))
    return True


cdef bint call_out(void *callee, Position *position, double *spares, const double *values, Py_ssize_t count,
                   double *out, Py_ssize_t n) noexcept nogil:
    with gil:
        if interruptions and threading.get_ident() in interruptions:
            return False
        try:
            return run(<object>callee, position, spares, values, count, out, n)
        except (KeyboardInterrupt, SystemExit) as error:
            interruptions[threading.get_ident()] = error
        except BaseException:  # the Python loop will raise it again
            pass
    return False
