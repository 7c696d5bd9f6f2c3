# cython: auto_pickle=False
"""Memory for batches. It is reused only after the caller has dropped every view of it."""

cimport cython
cimport numpy as cnp
from cpython.object cimport PyObject, PyTypeObject
from cpython.ref cimport Py_INCREF

import math

import numpy as np

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    PyTypeObject PyArray_Type
    object PyArray_NewFromDescr(PyTypeObject *, void *, int, cnp.npy_intp *, cnp.npy_intp *, void *, int,
                                PyObject *)

cdef enum:
    SMALL = 1 << 10  # NumPy itself keeps blocks below this size
    LINE = 64        # of the cache. Threads then share none, when each has 16 columns at a time.


@cython.final
cdef class Spares:
    """The two blocks that were given back last, or None. A list would be resized for each."""

    cdef cnp.ndarray first, second


@cython.final
@cython.freelist(8)
@cython.no_gc
cdef class Lease:
    """The base of a batch's array. Fresh pages from the system would cost more than filling them."""

    cdef cnp.ndarray memory
    cdef Spares spares

    def __dealloc__(self):
        if self.spares is not None:
            self.spares.first, self.spares.second = self.memory, self.spares.first


cdef class Buffers:
    """Hands out uninitialised arrays of one shape and dtype."""

    cdef readonly tuple shape
    cdef readonly object dtype, nbytes
    cdef Spares spares
    cdef bint is_small

    def __cinit__(self, tuple shape not None, cnp.dtype dtype not None):
        self.shape, self.dtype, self.spares = shape, dtype, Spares()
        self.nbytes = math.prod(shape) * dtype.itemsize
        self.is_small = self.nbytes < SMALL

    def __reduce__(self):
        return Buffers, (self.shape, self.dtype)

    cdef cnp.ndarray aligned(self):
        cdef cnp.ndarray block = np.empty(self.nbytes + LINE, np.uint8)
        return np.ndarray(self.shape, self.dtype, block, -<size_t>block.data % LINE)

    def take(self):
        if self.is_small:
            return np.empty(self.shape, self.dtype)
        cdef cnp.ndarray memory = self.spares.first
        self.spares.first, self.spares.second = self.spares.second, None
        if memory is None:
            memory = self.aligned()
        cdef Lease lease = Lease.__new__(Lease)
        lease.memory, lease.spares = memory, self.spares
        cdef object dtype = memory.descr
        Py_INCREF(dtype)  # the new array takes this reference
        array = PyArray_NewFromDescr(&PyArray_Type, <void *>dtype, memory.ndim, memory.shape, NULL,
                                     memory.data, cnp.NPY_ARRAY_CARRAY, NULL)
        cnp.set_array_base(array, lease)
        return array
