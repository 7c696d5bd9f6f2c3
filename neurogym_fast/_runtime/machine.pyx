# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""Runs a plan for the columns of a batch: evaluates trial after trial, and has each one rendered."""

cimport numpy as cnp
from libc.stdint cimport int64_t, uint32_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from neurogym_fast._random.keyed_stream cimport active_kernels, connect, start_trial
from neurogym_fast._runtime.interpreter cimport (
    DONE,
    FAULT,
    NO_MEMORY,
    PAUSED,
    UNCHECKED,
    UNKNOWN_PATH,
    Status,
    at,
    evaluate,
)
from neurogym_fast._runtime.program cimport OFTEN, Array, Code, Leaf, Store
from neurogym_fast._runtime.render.narrow_rows cimport (
    FEWEST_COLUMNS,
    TILE_COLUMNS,
    begin_column,
    prepare_tile,
    render_narrow,
    turn_tile,
)
from neurogym_fast._runtime.render.wide_rows cimport Target, prepare_noise, render
from neurogym_fast._runtime.render.write_layout cimport LAYOUTS, reserve
from neurogym_fast._runtime.unfinished_trials cimport UnfinishedTrials

import numpy as np

cnp.import_array()

DTYPES = (np.dtype(np.float32), np.dtype(np.float64), np.dtype(np.int32), np.dtype(np.int64))


cdef Target target_of(cnp.ndarray array, int64_t steps, int64_t columns) except *:
    """Describe an array indexed by step and column. The further axes hold the channels."""
    cdef int64_t width = 1
    cdef int axis
    cdef int type_number = cnp.PyArray_TYPE(array), size = cnp.PyArray_ITEMSIZE(array)
    if cnp.PyArray_ISSIGNED(array):  # a platform can have two names for one size
        type_number = cnp.NPY_INT64 if size == 8 else type_number
    if type_number not in (cnp.NPY_FLOAT, cnp.NPY_DOUBLE, cnp.NPY_INT32, cnp.NPY_INT64):
        raise ValueError(f"Cannot render into an array of {array.dtype}.")
    if array.ndim < 2 or array.shape[0] < steps or array.shape[1] < columns:
        raise ValueError(f"Cannot render {steps} steps of {columns} columns into {(<object>array).shape}.")
    cdef bint is_usable = cnp.PyArray_ISBEHAVED(array)
    for axis in range(array.ndim - 1, 1, -1):
        is_usable &= array.shape[axis] <= 1 or array.strides[axis] == width * size
        width *= array.shape[axis]
    if not is_usable:
        raise ValueError("The renderer needs a writable array with contiguous rows.")
    return Target(array.data, array.strides[0], array.strides[1], width, type_number)


cdef void *data_of(cnp.ndarray array, int type_number, int64_t size) except? NULL:
    """Return the memory of a contiguous array. A typed memoryview would cost as much as several trials."""
    if array is None or not (cnp.PyArray_ISCARRAY(array) and cnp.PyArray_SIZE(array) == size
                             and cnp.PyArray_EquivTypenums(cnp.PyArray_TYPE(array), type_number)):
        raise ValueError("An array of the executor has the wrong size, dtype or layout.")
    return array.data


cdef class Machine:
    """The working memory of one thread."""

    def __cinit__(self):
        connect(&self.cpu.bits, &self.cpu.position)

    def __dealloc__(self):
        free(self.registers.data)
        free(self.renderer.buffer.data)
        free(self.renderer.noise.data)
        free(self.turned[0].memory.data)
        free(self.turned[1].memory.data)
        for i in range(LAYOUTS):
            free(self.renderer.cache.layouts[i].memory.data)

    cdef int load(self, Code code, columns) except -1:
        self.leaf, self.quota = NULL, QUOTA
        if code is not self.code or self.revision != code.revision:  # its arrays may have moved
            self.renderer.cache.era += 1
            self.revision = code.revision
        self.code, cursors, state = code, columns.cursors, columns.state
        if cursors is not self.cursor_array or state is not self.state_array or state is None:
            self.cursor_array = None
            self.cursors, self.state = cursors, state
            self.cursor_array, self.state_array = cursors, state
        if self.cursors.shape[1] != FIELDS or self.state.shape[0] != self.cursors.shape[0]:
            raise ValueError("The cursors do not match the state.")
        if self.state.shape[1] < max(code.slot_count, 1):
            raise ValueError("The state has fewer slots than the plan uses.")
        if not reserve(&self.registers, code.register_count * sizeof(double)):
            raise MemoryError("The plan's registers do not fit in memory.")
        self.streams = columns.streams
        self.stream_words = NULL
        if self.streams is not None:
            self.stream_words = <uint32_t *>data_of(self.streams, cnp.NPY_UINT32, 4 * self.state.shape[0])
        self.cpu.position.key[0], self.cpu.position.key[1], self.cpu.position.key[2] = columns.key
        self.cpu.instructions, self.cpu.constants = code.instructions, code.constants
        self.cpu.loops, self.cpu.registers = code.loops, <double *>self.registers.data
        self.renderer.kernels = active_kernels()
        return 0

    cdef int check_column(self, int64_t column) except -1:
        if not 0 <= column < self.cursors.shape[0]:
            raise IndexError(f"There is no column {column}.")
        if self.cursors[column, <int>OFFSET] < 0 or self.cursors[column, <int>FILLED] < 0:
            raise ValueError(f"The cursor of column {column} is negative.")
        return 0

    cdef inline void seek(self, int64_t column) noexcept nogil:
        """Go to the random numbers of a column's current trial."""
        cdef int64_t trial = self.cursors[column, <int>TRIAL]
        if self.stream_words != NULL:
            memcpy(self.cpu.position.key, self.stream_words + 4 * column, 3 * sizeof(uint32_t))
            column = self.stream_words[4 * column + 3]
        start_trial(&self.cpu.position, <uint32_t>column, trial)

    cdef Status begin(self, int64_t column, bint trusting) noexcept nogil:
        """Evaluate the column's current trial, and set `leaf` and `length`. Nothing else changes."""
        if self.code.instruction_count == 0:
            return UNKNOWN_PATH
        self.seek(column)
        cdef Status status = evaluate(&self.cpu, &self.state[column, 0], 0)
        return self.accept(column, trusting) if status == DONE else status

    cdef Status accept(self, int64_t column, bint trusting) noexcept nogil:
        cdef int64_t *cursor = &self.cursors[column, 0]
        self.renderer.block_count = 0
        self.leaf = self.code.leaves + self.cpu.leaf
        cdef double length = at(&self.cpu, self.leaf.length)[0]
        if not cursor[<int>OFFSET] < length < 1e12:
            return FAULT
        self.length = <int64_t>length
        self.quota -= TRIAL_WORK
        cdef int64_t age = cursor[<int>TRIAL] - self.code.birth
        if self.leaf.unchecked > 0 or (age >= self.leaf.due and age >= self.code.rest):
            if not trusting and cursor[<int>CHECKED] != cursor[<int>TRIAL] + 1:
                return UNCHECKED
        return DONE

    cdef void finish(self, int64_t column) noexcept nogil:
        """Keep what the trial did to the task's state, and move on to the next trial."""
        cdef int64_t *cursor = &self.cursors[column, 0]
        cdef double *state = &self.state[column, 0]
        cdef const Store *store = self.code.stores + self.leaf.first_store
        cdef int i
        for i in range(self.leaf.store_count):
            state[store[i].slot] = at(&self.cpu, store[i].value)[0]
        if self.leaf.taken < OFTEN:
            (<Leaf *>self.leaf).taken += 1
        cursor[<int>TRIAL] += 1
        cursor[<int>OFFSET] = 0
        cursor[<int>LONGEST] = max(cursor[<int>LONGEST], self.length)

    cdef Status render_rows(self, int64_t first, int64_t rows, int64_t step, int64_t column) noexcept nogil:
        cdef const Target *target
        cdef const Array *array
        cdef Status status
        cdef int i
        self.renderer.length = self.length
        if rows == self.length and self.cpu.position.normals_drawn > 0:  # one long run is quickest
            if not prepare_noise(&self.renderer, &self.cpu, 0, self.cpu.position.normals_drawn):
                return NO_MEMORY
        for i in range(2):
            target = &self.targets[i]
            if target.width != self.widths[i]:
                self.renderer.cache.era += 1
                self.widths[i] = target.width
            array = &self.leaf.arrays[i]
            self.quota -= rows * target.width
            if self.turned[i].column != NULL:
                status = render_narrow(&self.turned[i], &self.renderer, &self.cpu, self.code.writes, array,
                                       first, rows, step, target)
            else:
                status = render(&self.renderer, &self.cpu, self.code.writes, array, first, rows, target,
                                target.data + step * target.row_stride + column * target.column_stride)
            if status != DONE:
                return status
        return DONE

    cdef void open_column(self, int64_t column) noexcept nogil:
        """Save a column and mark it as empty, once. The thread that fills it does so, having it in cache."""
        if self.batch.is_saved[column]:
            return
        cdef int64_t slots = self.state.shape[1]
        memcpy(self.batch.saved + column * slots, &self.state[column, 0], slots * sizeof(double))
        memcpy(self.batch.saved_cursors + column * <int>FIELDS, &self.cursors[column, 0],
               <int>FIELDS * sizeof(int64_t))
        self.cursors[column, <int>FILLED], self.batch.is_saved[column] = 0, True

    cdef Status fill_column(self, int64_t column) noexcept nogil:
        cdef int64_t *cursor = &self.cursors[column, 0]
        cdef double *state = &self.state[column, 0]
        cdef int64_t rows
        cdef Status status
        cdef bint is_recalled
        if cursor[<int>OFFSET] < 0 or cursor[<int>FILLED] < 0:
            return FAULT
        while cursor[<int>FILLED] < self.batch.steps:
            if self.quota < 0:
                return PAUSED
            is_recalled = False
            if cursor[<int>OFFSET]:
                self.seek(column)
                is_recalled = self.unfinished.recall(&self.cpu, state, column)
            status = self.accept(column, False) if is_recalled else self.begin(column, False)
            if status != DONE:
                return status
            rows = min(self.length - cursor[<int>OFFSET], self.batch.steps - cursor[<int>FILLED])
            status = self.render_rows(cursor[<int>OFFSET], rows, cursor[<int>FILLED], column)
            if status != DONE:
                return status
            cursor[<int>FILLED] += rows
            cursor[<int>OFFSET] += rows
            if self.batch.cut or cursor[<int>OFFSET] == self.length:
                self.finish(column)
            elif not is_recalled:
                self.unfinished.keep(&self.cpu, state, column)
        return DONE

    cdef int64_t fill_tile(self, const int64_t *which, int64_t most) noexcept nogil:
        """If the first columns are empty neighbours, fill each as far as it goes. Return their number."""
        cdef int64_t number, count = 0
        cdef int i
        while count < most and which[count] == which[0] + count:
            self.open_column(which[count])
            if self.cursors[which[count], <int>FILLED]:
                break
            count += 1
        if count < FEWEST_COLUMNS:
            return 0
        for number in range(count):
            for i in range(2):
                begin_column(&self.turned[i], &self.targets[i], number)
            self.fill_column(which[number])
        for i in range(2):
            turn_tile(&self.turned[i], self.renderer.kernels, &self.targets[i], which[0], count,
                      self.batch.steps)
        return count

    cdef int64_t fill_columns(self, int64_t first, int64_t stop) noexcept nogil:
        """Fill a range of the loaded batch's columns, and return how many stopped early."""
        cdef const int64_t *which = self.batch.which
        cdef int64_t i, tiled = first if self.turned[0].planes or self.turned[1].planes else stop, stopped = 0
        cdef Status status
        for i in range(first, stop):
            if i >= tiled and self.quota >= 0:
                tiled = i + self.fill_tile(which + i, min(stop - i, TILE_COLUMNS))
            status = DONE
            self.open_column(which[i])
            if self.cursors[which[i], <int>FILLED] < self.batch.steps:
                status = self.fill_column(which[i])
            self.cursors[which[i], <int>STOPPED] = status
            stopped += status != DONE
        return stopped

    cdef int64_t load_batch(self, UnfinishedTrials unfinished, columns, which, ob, gt, bint cut) except -1:
        """Prepare for `fill_columns`, and return the number of columns. The caller keeps the arrays alive."""
        cdef int64_t i, count = len(which), width = 0
        self.load(unfinished.code, columns)
        self.unfinished = unfinished
        self.batch = Batch(
            <int64_t *>data_of(which, cnp.NPY_INT64, count),
            <double *>data_of(columns.slots.saved, cnp.NPY_DOUBLE, self.state.shape[0] * self.state.shape[1]),
            <int64_t *>data_of(columns.saved_cursors, cnp.NPY_INT64, self.state.shape[0] * <int>FIELDS),
            <char *>data_of(columns.is_saved, cnp.NPY_BOOL, self.state.shape[0]),
            len(ob),
            cut,
        )
        for i in range(count):
            if not 0 <= self.batch.which[i] < self.cursors.shape[0]:
                raise IndexError(f"There is no column {self.batch.which[i]}.")
            width = max(width, self.batch.which[i] + 1)
        for i in range(2):
            self.targets[i] = target_of(gt if i else ob, self.batch.steps, width)
            prepare_tile(&self.turned[i], &self.targets[i], self.batch.steps, self.code.mixing[i])
        unfinished.prepare(self.cursors.shape[0])
        return count

    def fill(self, UnfinishedTrials unfinished not None, columns, which, ob, gt, bint cut, bint afresh=False):
        """Fill the columns `which` of `ob` and `gt`, whose first axes are step and column.

        With `cut`, the last trial is dropped where the batch ends. A column that is not saved yet, as none is
        `afresh`, is saved and starts empty. Returns how many columns stopped early.
        """
        cdef int64_t stopped, count = self.load_batch(unfinished, columns, which, ob, gt, cut)
        with nogil:
            if afresh:
                memset(self.batch.is_saved, False, self.state.shape[0])
            stopped = self.fill_columns(0, count)
        return stopped

    def skip(self, Code code not None, columns, const int64_t[::1] which, const int64_t[::1] goals):
        """Advance each column in `which` to the trial that `goals` gives for it, rendering nothing."""
        cdef int64_t i, column, stopped = 0
        cdef Status status
        self.load(code, columns)
        if goals.shape[0] != self.cursors.shape[0]:
            raise ValueError("Each column needs a goal.")
        for i in range(which.shape[0]):
            column, status = which[i], DONE
            self.check_column(column)
            while status == DONE and self.cursors[column, <int>TRIAL] < goals[column]:
                status = PAUSED if self.quota < 0 else self.begin(column, True)
                if status == DONE:
                    self.finish(column)
            self.cursors[column, <int>STOPPED] = status
            stopped += status != DONE
        return stopped

    def whole_trial(self, Code code not None, columns, int64_t column, spaces, bint trusting):
        """Render a column's current trial, and move past it. `spaces` has two (shape, dtype) pairs.

        Returns (status, leaf, ob, gt). Unless the status is DONE, the column has not moved.
        """
        self.load(code, columns)
        self.check_column(column)
        cdef Status status = self.begin(column, trusting)
        cdef int i
        arrays = [None, None]
        if status == DONE:
            for i in range(2):
                shape, dtype = spaces[i]
                arrays[i] = np.empty((self.length, *shape), dtype)
                self.targets[i] = target_of(arrays[i].reshape(self.length, 1, -1), self.length, 1)
            status = self.render_rows(0, self.length, 0, 0)
        if status == DONE:
            self.finish(column)
        return <int>status, self.cpu.leaf, arrays[0], arrays[1]

    def outputs(self):
        """Return the further values of the trial that `whole_trial` has just rendered."""
        if self.leaf == NULL:
            raise ValueError("No trial has been rendered.")
        cdef cnp.npy_intp count = self.leaf.output_count
        cdef cnp.ndarray values = cnp.PyArray_EMPTY(1, &count, cnp.NPY_DOUBLE, 0)
        memcpy(values.data, at(&self.cpu, self.leaf.outputs), count * sizeof(double))
        return values
