# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""Runs a plan for whole trials of column 0, in two passes.

The survey finds the length and the outputs of each trial. Then the arrays can be made, and any number of
threads can paint parts of them, each from a state that the survey has noted.
"""

from libc.stdint cimport int64_t
from libc.string cimport memcpy

from .evaluate cimport DONE, FAULT, Status, at
from .machine cimport Machine, target_of
from .program cimport Code

cpdef enum:
    STRETCH = 64  # the trials between two noted states


cdef class Sampler(Machine):
    """A job has `slots`, the places in the state of keywords that vary, and `values`, a row for each trial."""

    cdef const int64_t[::1] slots
    cdef const double[:, ::1] values
    cdef int64_t[::1] lengths

    cdef int load_job(self, Code code, columns, job) except -1:
        cdef Py_ssize_t i
        self.load(code, columns)
        self.check_column(0)
        self.slots, self.values, self.lengths = job.slots, job.values, job.lengths
        if self.values.shape[0] != self.lengths.shape[0] or self.values.shape[1] != self.slots.shape[0]:
            raise ValueError("Each keyword needs a value for each trial.")
        for i in range(self.slots.shape[0]):
            if not 0 <= self.slots[i] < self.state.shape[1]:
                raise IndexError(f"There is no slot {self.slots[i]}.")
        return 0

    cdef inline Status begin_number(self, int64_t trial, bint trusting) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.slots.shape[0]):
            self.state[0, self.slots[i]] = self.values[trial, i]
        return self.begin(0, trusting)

    def advance(self, Code code not None, columns, job, int64_t first):
        """Run the job's trials from number `first` until one needs Python. Returns a Status."""
        cdef Status status = DONE
        cdef int64_t i
        self.load_job(code, columns, job)
        with nogil:
            for i in range(max(first, 0), self.lengths.shape[0]):
                status = self.begin_number(i, False)
                if status != DONE:
                    break
                self.finish(0)
        return <int>status

    def survey(self, Code code not None, columns, job, bint trusting, const int64_t[:, ::1] places,
               double[:, ::1] table, int64_t[::1] leaves, double[:, ::1] states):
        """Run all the job's trials, unless one needs Python. Returns a Status.

        Output j of a trial goes to row `places[leaf, j]` of its column of `table`. `states` gets the state
        before each stretch.
        """
        cdef Status status = DONE
        cdef int64_t i, j, row, count
        cdef const double *outputs
        self.load_job(code, columns, job)
        count = self.lengths.shape[0]
        if table.shape[1] != count or leaves.shape[0] != count or places.shape[0] != code.leaf_count:
            raise ValueError("The tables do not match the job and the plan.")
        if states.shape[0] * STRETCH < count or states.shape[1] != self.state.shape[1]:
            raise ValueError("There is no room for the state before each stretch.")
        with nogil:
            for i in range(count):
                if i % STRETCH == 0:
                    memcpy(&states[i // STRETCH, 0], &self.state[0, 0], states.shape[1] * sizeof(double))
                status = self.begin_number(i, trusting)
                if status != DONE:
                    break
                self.lengths[i], leaves[i] = self.length, self.cpu.leaf
                outputs = at(&self.cpu, self.leaf.outputs)
                for j in range(min(self.leaf.output_count, places.shape[1])):
                    row = places[self.cpu.leaf, j]
                    if 0 <= row < table.shape[0]:
                        table[row, i] = outputs[j]
                self.finish(0)
        return <int>status

    def paint(self, Code code not None, columns, job, int64_t first, int64_t stop, ob, gt, int64_t step):
        """Paint the surveyed trials [first, stop), from the state that `columns` has. Returns a Status.

        `ob` and `gt` are indexed by step, column and channel. The trials follow each other in column 0 from
        `step` on or, if that is negative, each has its own column.
        """
        cdef Status status = DONE
        cdef int64_t i, steps = len(ob)
        cdef bint padded = step < 0
        self.load_job(code, columns, job)
        if not 0 <= first <= stop <= self.lengths.shape[0]:
            raise IndexError(f"The job has no trials {first} to {stop}.")
        self.targets[0] = target_of(ob, steps, stop if padded else 1)
        self.targets[1] = target_of(gt, steps, stop if padded else 1)
        with nogil:
            for i in range(first, stop):
                step = 0 if padded else step
                status = self.begin_number(i, True)
                if status == DONE and (self.length != self.lengths[i] or self.length > steps - step):
                    status = FAULT
                if status == DONE:
                    status = self.draw(0, self.length, step, i if padded else 0)
                if status != DONE:
                    break
                step += self.length
                self.finish(0)
        return <int>status
