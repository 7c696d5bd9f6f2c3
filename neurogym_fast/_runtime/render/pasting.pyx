"""Copies trials that Python has made into a column of a batch."""

cimport numpy as cnp
from libc.string cimport memcpy

from neurogym_fast._kernels.kernels cimport ngf_kernels
from neurogym_fast._random.keyed_stream cimport active_kernels

import numpy as np

cnp.import_array()


cdef Py_ssize_t plain_row_bytes(source, cnp.ndarray batch, Py_ssize_t rows) noexcept:
    """Return the size of a row if `source` has at least these rows, laid out like the batch's; or else 0."""
    if type(source) is not cnp.ndarray:
        return 0
    cdef cnp.ndarray array = source
    cdef Py_ssize_t size = cnp.PyArray_ITEMSIZE(batch)
    cdef int axis
    if array.ndim != batch.ndim - 1 or array.shape[0] < rows or array.descr is not batch.descr:
        return 0
    if not (cnp.PyArray_ISCARRAY_RO(array) and cnp.PyArray_ISNUMBER(array) and cnp.PyArray_ISBEHAVED(batch)):
        return 0
    for axis in range(array.ndim - 1, 0, -1):
        if array.shape[axis] != batch.shape[axis + 1] or batch.strides[axis + 1] != size:
            return 0
        size *= array.shape[axis]
    return size if cnp.PyArray_ITEMSIZE(batch) % 4 == 0 else 0


cdef int paste(source, Py_ssize_t rows, cnp.ndarray batch, Py_ssize_t step, Py_ssize_t column) except -1:
    cdef Py_ssize_t size = plain_row_bytes(source, batch, rows)
    cdef char *out = batch.data + step * batch.strides[0] + column * batch.strides[1]
    cdef const ngf_kernels *kernels = active_kernels()
    if size:
        kernels.copy(<float *>out, batch.strides[0] // 4, rows, size // 4,
                     <float *>(<cnp.ndarray>source).data, size // 4)
    elif source.ndim != batch.ndim - 1:
        raise ValueError
    else:
        batch[step : step + rows, column] = source[:rows]
    return 0


cdef object rest_of(source, cnp.ndarray batch, Py_ssize_t first, Py_ssize_t stop):
    cdef Py_ssize_t size = plain_row_bytes(source, batch, stop)
    cdef cnp.npy_intp shape[64]
    if not size:
        return source[first:stop].copy()
    cdef cnp.ndarray array = source
    memcpy(shape, array.shape, array.ndim * sizeof(cnp.npy_intp))
    shape[0] = stop - first
    cdef cnp.ndarray rest = cnp.PyArray_EMPTY(array.ndim, shape, cnp.PyArray_TYPE(array), 0)
    memcpy(rest.data, array.data + first * size, (stop - first) * size)
    return rest


def fill_column(trials, cnp.ndarray ob not None, cnp.ndarray gt not None, Py_ssize_t column):
    """Copy (ob, gt, anything) trials end to end until the column is full. Return what is left, or None."""
    if min(ob.ndim, gt.ndim) < 2 or len(gt) < len(ob) or not 0 <= column < min(ob.shape[1], gt.shape[1]):
        raise ValueError(f"The batch has no column {column}.")
    cdef Py_ssize_t length, count, filled = 0, room = ob.shape[0]
    for trial_ob, trial_gt, about in trials:
        length = len(trial_ob)
        count = min(length, room - filled)
        try:
            paste(trial_ob, count, ob, filled, column)
            paste(trial_gt, count, gt, filled, column)
        except (ValueError, AttributeError):
            raise ValueError(
                f"A trial has ob of shape {np.shape(trial_ob)} and gt of shape {np.shape(trial_gt)}, but the "
                f"spaces call for arrays with rows of shape {np.shape(ob)[2:]} and {np.shape(gt)[2:]}."
            ) from None
        filled += count
        if filled == room:
            if count == length:
                return None
            return rest_of(trial_ob, ob, count, length), rest_of(trial_gt, gt, count, length), about
    return None
