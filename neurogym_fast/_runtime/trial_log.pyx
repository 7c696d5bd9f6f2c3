# cython: boundscheck=False, wraparound=False, auto_pickle=False
"""Collects a row for each trial that ends in a vector env."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t
from libc.string cimport memcpy

import numpy as np

cnp.import_array()


cdef inline cnp.ndarray vector_of(values, int type_number, Py_ssize_t count):
    cdef cnp.ndarray array = cnp.PyArray_FROM_OTF(values, type_number, cnp.NPY_ARRAY_IN_ARRAY)
    if array.ndim != 1 or array.shape[0] != count:
        raise ValueError(f"A step must give one value for each of {count} envs, not {values!r:.60}.")
    return array


@cython.final
cdef class Part:
    """Consecutive rows of one column, which have one dtype and shape."""

    cdef cnp.ndarray values, valid
    cdef Py_ssize_t first, count

    cdef bint continues(self, cnp.ndarray source, Py_ssize_t row, Py_ssize_t added):
        cdef int axis
        if row != self.first + self.count or self.count + added > self.valid.shape[0]:
            return False
        if source.ndim != self.values.ndim or not cnp.PyArray_EquivArrTypes(source, self.values):
            return False
        for axis in range(1, source.ndim):
            if source.shape[axis] != self.values.shape[axis]:
                return False
        return True


@cython.final
cdef class TrialLog:
    """The rows since the last `clear`.

    Attributes:
        rows: How many there are.
    """

    cdef cnp.ndarray totals, ended, numbers
    cdef dict columns, mask_keys, spares
    cdef Py_ssize_t count, added, last_rows
    cdef readonly Py_ssize_t rows

    def __cinit__(self, Py_ssize_t count):
        self.totals, self.ended, self.numbers = np.zeros(count), np.zeros(count, np.int64), np.arange(count)
        self.count, self.columns, self.mask_keys, self.spares = count, {}, {}, {}

    cdef int append(self, name, values, mask) except -1:
        cdef cnp.ndarray source = cnp.PyArray_FROM_OF(values, cnp.NPY_ARRAY_C_CONTIGUOUS)
        if source.ndim == 0 or source.shape[0] != self.count:
            raise ValueError(f"{name} must have a value for each of {self.count} envs.")
        cdef cnp.ndarray flags = None if mask is None else vector_of(mask, cnp.NPY_BOOL, self.count)
        cdef list parts = self.columns.get(name)
        if parts is None:
            parts = self.columns[name] = []
        cdef Part part = parts[len(parts) - 1] if parts else None
        cdef Py_ssize_t i, size = cnp.PyArray_NBYTES(source) // self.count
        if part is None or not part.continues(source, self.rows, self.added):
            i = self.added + (2 * part.count if part else 0 if self.rows else self.last_rows)
            part = self.spares.pop(name, None)
            is_large = part is not None and len(part.valid) >= self.last_rows
            if not is_large or not part.continues(source, self.rows, self.added):
                part = Part()
                part.values, part.valid = np.empty((i, *np.shape(source)[1:]), source.dtype), np.ones(i, bool)
                part.first = self.rows
            parts.append(part)
        cdef const int64_t *ended = <int64_t *>self.ended.data
        cdef char *out = part.values.data + part.count * size
        if not cnp.PyArray_ISNUMBER(source):
            part.values[part.count : part.count + self.added] = source[self.ended[: self.added]]
        elif size == 8:
            for i in range(self.added):
                memcpy(out + 8 * i, source.data + 8 * ended[i], 8)
        else:
            for i in range(self.added):
                memcpy(out + size * i, source.data + size * ended[i], size)
        for i in range(0 if flags is None else self.added):
            part.valid.data[part.count + i] = flags.data[ended[i]]
        part.count += self.added
        return 0

    cdef int append_all(self, str prefix, dict info) except -1:
        for key, values in info.items():
            mask_key = self.mask_keys.get(key)
            if mask_key is None:
                mask_key = self.mask_keys[key] = f"_{key}"
            mask = info.get(mask_key)
            if mask is None or key in ("final_obs", "final_observation", "final_info"):
                continue
            if type(values) is dict:
                self.append_all(f"{prefix}{key}.", values)
            elif prefix or key not in ("env", "action", "reward", "cum_reward"):
                self.append(f"{prefix}{key}" if prefix else key, values, mask)
        return 0

    def add(self, actions, reward, terminated, truncated, dict info not None):
        """Note a step of all envs. An episode's end drops the trial that it cuts short."""
        cdef cnp.ndarray rewards = vector_of(reward, cnp.NPY_DOUBLE, self.count)
        cdef cnp.ndarray is_over = vector_of(terminated, cnp.NPY_BOOL, self.count)
        cdef cnp.ndarray is_cut = vector_of(truncated, cnp.NPY_BOOL, self.count)
        cdef cnp.ndarray ends = vector_of(info["new_trial"], cnp.NPY_BOOL, self.count)
        cdef double *totals = <double *>self.totals.data
        cdef const double *earned = <double *>rewards.data
        cdef int64_t *ended = <int64_t *>self.ended.data
        cdef const char *is_end = ends.data
        cdef const char *over = is_over.data
        cdef const char *cut = is_cut.data
        cdef Py_ssize_t i, added = 0, count = self.count
        for i in range(count):
            totals[i] += earned[i]
            ended[added] = i
            added += is_end[i] != 0
        self.added = added
        if added:
            self.append("env", self.numbers, None)
            self.append("action", actions, None)
            self.append("reward", rewards, None)
            self.append("cum_reward", self.totals, None)
            self.append_all("", info)
            self.rows += added
        for i in range(count):
            totals[i] = 0 if is_end[i] | over[i] | cut[i] else totals[i]

    def drop_trials(self, which):
        """Forget the rewards of the trials that these envs are in."""
        self.totals[which] = 0

    def parts(self):
        """Return for each column its runs of rows, as (first row, values, which of those are valid)."""
        cdef Part part
        return {
            name: [(part.first, part.values[: part.count], part.valid[: part.count]) for part in parts]
            for name, parts in self.columns.items()
        }

    def clear(self):
        """Drop the rows. Their memory serves for the next, since new pages cost more than filling them."""
        cdef Part part
        self.spares = {name: parts[len(parts) - 1] for name, parts in self.columns.items()}
        for part in self.spares.values():
            part.first = part.count = 0
            part.valid.fill(True)
        self.columns, self.rows, self.last_rows = {}, 0, self.rows
