# cython: auto_pickle=False
"""What the programs of whole envs work on besides the state: each env's buffers, and the results."""

from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy

from neurogym_fast._runtime.growing cimport grown
from neurogym_fast._runtime.interpreter cimport bits_of
from neurogym_fast._runtime.lanes cimport value_of

import numpy as np

cnp.import_array()

RESULT_DTYPES = (np.dtype(np.float32), np.dtype(np.float64), np.dtype(np.int64), np.dtype(bool))

ctypedef fused result:
    float
    double
    int64_t
    char


cdef bint resize(Buffer *buffer, int64_t size) noexcept nogil:
    # Its values are lost. Return false if there is no memory.
    if size > buffer.capacity or buffer.data == NULL:
        free(buffer.data)
        buffer.data = <double *>malloc((size + size // 4 + 1) * sizeof(double))
        buffer.capacity = 0 if buffer.data == NULL else size + size // 4
    buffer.size = 0 if buffer.data == NULL else size
    return buffer.data != NULL


cdef inline void convert(result *out, int64_t width, Lanes lanes, Operand values) noexcept nogil:
    cdef Py_ssize_t i, j, lane
    for j in range(lanes.count):
        lane = lanes.numbers[j]
        for i in range(width):
            if result is char:
                out[lane * width + i] = value_of(values, i, lane) != 0
            else:
                out[lane * width + i] = <result>value_of(values, i, lane)


cdef inline void convert_rows(result *out, int64_t width, Lanes lanes, Operand values) noexcept nogil:
    if width > 1:
        convert(out, width, lanes, values)
    elif width and (values.mask or bits_of(values.data[0])):  # the results begin as zeros
        convert(out, 1, lanes, values)


cdef void deliver(Field *field, int64_t first, Lanes lanes, Operand values) noexcept nogil:
    cdef int64_t i, width = field.width
    cdef char *mask = field.mask
    if field.type_number == cnp.NPY_FLOAT:
        convert_rows(<float *>field.data + first * width, width, lanes, values)
    elif field.type_number == cnp.NPY_DOUBLE:
        convert_rows(<double *>field.data + first * width, width, lanes, values)
    elif field.type_number == cnp.NPY_BOOL:
        convert_rows(field.data + first * width, width, lanes, values)
    else:
        convert_rows(<int64_t *>field.data + first * width, width, lanes, values)
    for i in range(0 if mask == NULL else lanes.count):
        mask[first + lanes.numbers[i]] = True
    if not field.is_used:  # threads would take turns at owning this line of the cache
        field.is_used = True


cdef class EnvBuffers:
    """For each env, the same number of flat arrays of doubles, which differ in length."""

    def __cinit__(self, int64_t rows):
        if rows < 1:
            raise ValueError(f"There cannot be {rows} envs.")
        self.rows = rows

    def __dealloc__(self):
        cdef int64_t i
        for i in range(self.rows * self.count):
            free(self.table[i].data)
        free(self.table)

    def add(self):
        """Give each env one more buffer, and return its number."""
        cdef int64_t row, count = self.count
        cdef Buffer *table = <Buffer *>calloc(self.rows, (count + 1) * sizeof(Buffer))
        if table == NULL:
            raise MemoryError("The envs do not fit in memory.")
        for row in range(self.rows if count else 0):
            memcpy(table + row * (count + 1), self.table + row * count, count * sizeof(Buffer))
        free(self.table)
        self.table, self.count = table, count + 1
        return count

    cdef Buffer *find(self, int64_t row, int64_t number) except NULL:
        if not (0 <= row < self.rows and 0 <= number < self.count):
            raise IndexError(f"There is no buffer {number} of env {row}.")
        return self.table + row * self.count + number

    def get(self, int64_t row, int64_t number):
        """Return a copy of a buffer."""
        cdef Buffer *buffer = self.find(row, number)
        cdef cnp.ndarray values = np.empty(buffer.size)
        if buffer.size:
            memcpy(values.data, buffer.data, buffer.size * sizeof(double))
        return values

    def set(self, rows, int64_t number, values):
        """Give each of these envs a copy of the values."""
        cdef cnp.ndarray flat = np.ascontiguousarray(values, float)
        cdef Buffer *buffer
        for row in rows:
            buffer = self.find(row, number)
            if not resize(buffer, cnp.PyArray_SIZE(flat)):
                raise MemoryError("The envs do not fit in memory.")
            memcpy(buffer.data, flat.data, buffer.size * sizeof(double))


cdef class Results:
    """The arrays that one call for all envs returns. Each field has one, with a mask if it is optional."""

    def __cinit__(self, int64_t rows):
        self.rows, self.models, self.arrays, self.masks = rows, [], [], []

    def __dealloc__(self):
        free(self.fields)

    def add(self, tuple shape not None, dtype, bint is_optional):
        """Append a field, and return its number."""
        if dtype not in RESULT_DTYPES:
            raise ValueError(f"Results cannot hold {dtype}.")
        cdef cnp.ndarray model = np.empty((self.rows, *shape), dtype)
        self.fields = <Field *>grown(self.fields, self.field_count, 1, sizeof(Field))
        cdef int type_number = cnp.NPY_INT64 if model.dtype.kind == "i" else cnp.PyArray_TYPE(model)
        self.fields[self.field_count] = Field(NULL, NULL, model.size // max(self.rows, 1), type_number, False)
        self.models.append((model, is_optional))
        self.arrays.append(None)
        self.masks.append(None)
        self.allocate(self.field_count)
        self.field_count += 1
        return self.field_count - 1

    cdef int allocate(self, Py_ssize_t number) except -1:
        cdef cnp.ndarray model, array, mask
        model, is_optional = <tuple>self.models[number]
        array = cnp.PyArray_ZEROS(model.ndim, model.shape, cnp.PyArray_TYPE(model), 0)
        self.arrays[number], self.fields[number].data, self.fields[number].is_used = array, array.data, False
        if is_optional:
            mask = cnp.PyArray_ZEROS(1, model.shape, cnp.NPY_BOOL, 0)
            self.masks[number], self.fields[number].mask = mask, mask.data
        return 0

    def renew(self):
        """Leave the present arrays to the caller, and go on with zeros. Unused optional fields are kept."""
        cdef Py_ssize_t number
        for number in range(self.field_count):
            if self.fields[number].is_used or self.fields[number].mask == NULL:
                self.allocate(number)

    def named(self, list entries not None):
        """Return a dict with an array and a mask for each (key, mask's key, source).

        A source is the number of a used field, or else an array whose like is returned, all zeros and masked.
        """
        cdef dict found = {}
        cdef cnp.ndarray model
        for key, mask_key, source in entries:
            if type(source) is int:
                found[key], found[mask_key] = self.arrays[source], self.masks[source]
            elif (model := source) is not None and model.ndim:
                found[key] = cnp.PyArray_ZEROS(model.ndim, model.shape, cnp.PyArray_TYPE(model), 0)
                found[mask_key] = cnp.PyArray_ZEROS(1, model.shape, cnp.NPY_BOOL, 0)
        return found

    def used(self):
        """Return the numbers of the fields that some env has written."""
        cdef Py_ssize_t number
        return tuple([number for number in range(self.field_count) if self.fields[number].is_used])
