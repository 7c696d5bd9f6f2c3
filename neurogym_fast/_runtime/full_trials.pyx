# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""Runs a plan for whole trials, and notes their outputs.

The survey finds the length and the outputs of each trial, and renders it too while it fits the arrays that
were made on a guess. Otherwise any number of threads render afterwards, from states that the survey noted.
"""

cimport numpy as cnp
from libc.stdint cimport int64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from neurogym_fast._runtime.interpreter cimport DONE, FAULT, PAUSED, UNCHECKED, Status, at
from neurogym_fast._runtime.machine cimport QUOTA, Machine, target_of
from neurogym_fast._runtime.program cimport Code
from neurogym_fast._runtime.render.wide_rows cimport Target
from neurogym_fast._runtime.render.write_layout cimport Scratch, reserve

from neurogym_fast._base.errors import trial_too_large

cnp.import_array()

cpdef enum:
    STRETCH = 64  # the trials between two noted states

cpdef enum Form:
    PACKED        # (all steps, 1, channels)
    TRIAL_MAJOR   # (trials, steps, channels)
    TIME_MAJOR    # (steps, trials, channels)

cdef enum:
    # A trial's rows lie far apart in a time-major array, so some trials at a time are gathered in cache.
    TILE_BYTES = 1 << 17
    MOST_IN_TILE = 63  # a power of two would put all rows in the same few sets of the cache


cdef class Sampler(Machine):
    """A job has `slots`, the places of the keywords that vary, and their `values`, a row for each trial."""

    cdef object job
    cdef const int64_t[::1] slots
    cdef const double[:, ::1] values
    cdef int64_t[::1] lengths

    cdef const int64_t[:, ::1] places  # these four are the fields of `Tables`
    cdef double[:, ::1] numbers
    cdef int64_t[:, ::1] edges
    cdef int64_t[::1] leaves

    cdef Form form
    cdef Target arrays[2]
    cdef int64_t row_bytes[2]
    cdef int64_t steps, step      # the room for a trial, or when packed for all; and how much of that is used
    cdef Scratch tiles[2]         # all zeros, apart from the trials that they hold
    cdef int64_t tile_size, tile_first, tile_count, tile_longest

    def __dealloc__(self):
        free(self.tiles[0].data)
        free(self.tiles[1].data)

    cdef int load_job(self, Code code, columns, job) except -1:
        cdef Py_ssize_t i
        self.load(code, columns)
        self.check_column(0)
        self.job = job
        self.slots, self.values, self.lengths = job.slots, job.values, job.lengths
        if self.values.shape[0] != self.lengths.shape[0] or self.values.shape[1] != self.slots.shape[0]:
            raise ValueError("Each keyword needs a value for each trial.")
        for i in range(self.slots.shape[0]):
            if not 0 <= self.slots[i] < self.state.shape[1]:
                raise IndexError(f"There is no slot {self.slots[i]}.")
        return 0

    cdef int load_tables(self, tables) except -1:
        self.places, self.numbers, self.edges, self.leaves = tables
        if min(self.numbers.shape[1], self.edges.shape[1], self.leaves.shape[0]) < self.lengths.shape[0]:
            raise ValueError("The tables are too short.")
        if self.places.shape[0] != self.code.leaf_count:
            raise ValueError("The tables do not match the plan.")
        return 0

    cdef int load_arrays(self, arrays, Form form, int64_t first, int64_t step) except -1:
        """Prepare to render from trial `first` on, which in packed arrays starts at `step`."""
        cdef cnp.ndarray array
        cdef int i
        if step < 0:
            raise IndexError(f"There is no step {step}.")
        self.form, self.step = form, step if form == PACKED else 0
        self.steps = arrays[0].shape[1 if form == TRIAL_MAJOR else 0]
        for i in range(2):
            array = arrays[i]
            if not cnp.PyArray_IS_C_CONTIGUOUS(array):
                raise ValueError("Whole trials need contiguous arrays.")
            self.targets[i] = self.arrays[i] = target_of(
                array.swapaxes(0, 1) if form == TRIAL_MAJOR else array,
                self.steps, 1 if form == PACKED else self.lengths.shape[0])
            self.row_bytes[i] = self.arrays[i].width * array.itemsize
        self.tile_first, self.tile_count, self.tile_longest = first, 0, 0
        self.tile_size = min(TILE_BYTES // max(1, self.steps * self.row_bytes[0]) | 1, MOST_IN_TILE)
        for i in range(2 if form == TIME_MAJOR else 0):
            if not reserve(&self.tiles[i], self.steps * self.tile_size * self.row_bytes[i]):
                raise trial_too_large()
            memset(self.tiles[i].data, 0, self.steps * self.tile_size * self.row_bytes[i])
            self.targets[i].data = <char *>self.tiles[i].data
            self.targets[i].column_stride = self.row_bytes[i]
            self.targets[i].row_stride = self.tile_size * self.row_bytes[i]
        return 0

    cdef inline Status begin_number(self, int64_t trial, bint trusting) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.slots.shape[0]):
            self.state[0, self.slots[i]] = self.values[trial, i]
        return self.begin(0, trusting)

    cdef inline void note(self, int64_t trial) noexcept nogil:
        """Put the evaluated trial in the tables."""
        cdef const double *outputs = at(&self.cpu, self.leaf.outputs)
        cdef int64_t i, row
        self.lengths[trial], self.leaves[trial] = self.length, self.cpu.leaf
        for i in range(min(self.leaf.output_count, self.places.shape[1])):
            row = self.places[self.cpu.leaf, i]
            if 0 <= row < self.numbers.shape[0]:
                self.numbers[row, trial] = outputs[i]
            elif 0 <= ~row < self.edges.shape[0]:
                self.edges[~row, trial] = <int64_t>min(outputs[i], self.length) if outputs[i] > 0 else 0

    cdef inline bint fits(self) noexcept nogil:
        return self.length <= self.steps - self.step

    cdef Status put(self, int64_t trial) noexcept nogil:
        """Render the evaluated trial, which fits, and its padding. Trials come in order."""
        cdef const Target *array
        cdef Status status
        cdef int i
        if self.form == PACKED:
            self.step += self.length
            return self.render_rows(0, self.length, self.step - self.length, 0)
        if self.form == TRIAL_MAJOR:
            for i in range(2):
                array = &self.arrays[i]
                memset(array.data + trial * array.column_stride + self.length * self.row_bytes[i], 0,
                       (self.steps - self.length) * self.row_bytes[i])
            return self.render_rows(0, self.length, 0, trial)
        status = self.render_rows(0, self.length, 0, self.tile_count)
        self.tile_count += 1
        self.tile_longest = max(self.tile_longest, self.length)
        if self.tile_count == self.tile_size:
            self.empty_tiles()
        return status

    cdef void empty_tiles(self) noexcept nogil:
        cdef int64_t row, size
        cdef char *out
        cdef int i
        for i in range(2 if self.tile_count else 0):
            size, out = self.tile_count * self.row_bytes[i], self.arrays[i].data
            out += self.tile_first * self.row_bytes[i]
            for row in range(self.tile_longest):
                memcpy(out + row * self.arrays[i].row_stride,
                       self.targets[i].data + row * self.targets[i].row_stride, size)
            for row in range(self.tile_longest, self.steps):
                memset(out + row * self.arrays[i].row_stride, 0, size)
            memset(self.targets[i].data, 0, self.tile_longest * self.targets[i].row_stride)
        self.tile_first += self.tile_count
        self.tile_count = self.tile_longest = 0

    cdef int let_python_attend(self, columns, Status status) except -1:
        job = self.job
        job.attend(<int>status)
        is_same_job = job is self.job and self.revision == self.code.revision
        if not is_same_job or columns.state is not self.state_array:
            raise RuntimeError("A dataset was asked for a batch while it was making one.")
        self.quota = QUOTA
        return 0

    def advance(self, Code code not None, columns, job, int64_t first):
        """Run the job's trials from number `first` until one needs Python, or a pause. Returns a Status."""
        cdef Status status = DONE
        cdef int64_t i
        self.load_job(code, columns, job)
        with nogil:
            for i in range(max(first, 0), self.lengths.shape[0]):
                status = PAUSED if self.quota < 0 else self.begin_number(i, False)
                if status != DONE:
                    break
                self.finish(0)
        return <int>status

    def survey(self, Code code not None, columns, job, bint trusting, tables, double[:, ::1] states, arrays,
               Form form):
        """Run all the job's trials, unless one needs Python. Returns a Status, and whether all are rendered.

        `tables` is as `Layout.tables` gives it. `states` gets the state before each stretch. For a check
        or a pause it calls `job.attend(status)` and goes on, so that call must not use this sampler.
        """
        cdef Status status = DONE
        cdef int64_t i, count
        cdef bint rendering = arrays is not None
        self.load_job(code, columns, job)
        count = self.lengths.shape[0]
        self.load_tables(tables)
        if states.shape[0] * STRETCH < count or states.shape[1] != self.state.shape[1]:
            raise ValueError("There is no room for the state before each stretch.")
        if rendering:
            self.load_arrays(arrays, form, 0, 0)
        with nogil:
            for i in range(count):
                if i % STRETCH == 0:
                    memcpy(&states[i // STRETCH, 0], &self.state[0, 0], states.shape[1] * sizeof(double))
                status = self.begin_number(i, trusting)
                if status == UNCHECKED or (status == DONE and self.quota < 0):
                    with gil:
                        self.let_python_attend(columns, UNCHECKED if status == UNCHECKED else PAUSED)
                    status = DONE
                rendering = rendering and status == DONE and self.fits()
                if rendering:
                    status = self.put(i)
                if status != DONE:
                    break
                self.note(i)
                self.finish(0)
            if rendering:
                self.empty_tiles()
        return <int>status, rendering

    def render(self, Code code not None, columns, job, int64_t first, int64_t stop, arrays, Form form,
               int64_t step):
        """Render the surveyed trials [first, stop), from the state that `columns` has. Returns a Status."""
        cdef Status status = DONE
        cdef int64_t i
        self.load_job(code, columns, job)
        if not 0 <= first <= stop <= self.lengths.shape[0]:
            raise IndexError(f"The job has no trials {first} to {stop}.")
        self.load_arrays(arrays, form, first, step)
        with nogil:
            for i in range(first, stop):
                status = self.begin_number(i, True)
                if status == DONE:
                    status = self.put(i) if self.length == self.lengths[i] and self.fits() else FAULT
                if status != DONE:
                    break
                self.finish(0)
            self.empty_tiles()
        return <int>status

    def describe(self, Code code not None, columns, const int64_t[::1] which, tables, lengths):
        """Put the next trial of column `which[i]` in place i of the tables, for each i. Returns a Status."""
        cdef Status status = DONE
        cdef int64_t i
        self.load(code, columns)
        self.lengths = lengths
        self.load_tables(tables)
        if which.shape[0] != self.lengths.shape[0]:
            raise ValueError("Each trial needs a place for its length.")
        for i in range(which.shape[0]):
            self.check_column(which[i])
            status = self.begin(which[i], True)
            if status != DONE:
                break
            self.note(i)
            self.finish(which[i])
        return <int>status
