cimport numpy as cnp
from libc.stdint cimport int64_t, uint32_t

from neurogym_fast._runtime.interpreter cimport Processor, Status
from neurogym_fast._runtime.program cimport Code, Leaf
from neurogym_fast._runtime.render.narrow_rows cimport Tile
from neurogym_fast._runtime.render.wide_rows cimport Renderer, Target
from neurogym_fast._runtime.render.write_layout cimport Scratch
from neurogym_fast._runtime.unfinished_trials cimport UnfinishedTrials

cpdef enum Field:
    # The fields of a cursor, which says where a column stands. Its state is that from before TRIAL.
    TRIAL      # the number of the current trial
    OFFSET     # the steps of that trial which earlier batches have taken
    FILLED     # the steps of this batch which are written
    STOPPED    # a Status: why the machine left the column
    CHECKED    # one more than the number of the last trial that was compared with the Python loop
    LONGEST    # the most steps that a trial has had
    FIELDS


cdef enum:
    # Work is counted in values written. A quota takes about a tenth of a second.
    QUOTA = 1 << 25
    TRIAL_WORK = 128


cdef struct Batch:
    const int64_t *which   # the columns to fill
    double *saved          # the state of each column before the batch, once `is_saved` says so
    int64_t *saved_cursors
    char *is_saved
    int64_t steps
    bint cut


cdef Target target_of(cnp.ndarray array, int64_t steps, int64_t columns) except *


cdef class Machine:
    cdef Processor cpu
    cdef Renderer renderer
    cdef Scratch registers
    cdef Code code
    cdef Target targets[2]        # where `render_rows` puts ob and gt
    cdef Tile turned[2]           # through which it does so, while they have a column
    cdef int64_t[:, ::1] cursors  # a row for each column
    cdef double[:, ::1] state     # likewise
    cdef object cursor_array, state_array  # behind those two
    cdef object streams           # as in `Columns`
    cdef const uint32_t *stream_words  # its memory, or NULL
    cdef Batch batch
    cdef UnfinishedTrials unfinished
    cdef int64_t revision         # of the code that the renderer's layouts are for
    cdef int64_t widths[2]        # of the targets, likewise
    cdef const Leaf *leaf         # of the trial that `begin` evaluated
    cdef int64_t length           # its steps
    cdef int64_t quota            # the work that is left before a pause

    cdef int load(self, Code code, columns) except -1
    cdef int check_column(self, int64_t column) except -1
    cdef inline void seek(self, int64_t column) noexcept nogil
    cdef Status begin(self, int64_t column, bint trusting) noexcept nogil
    cdef Status accept(self, int64_t column, bint trusting) noexcept nogil
    cdef void finish(self, int64_t column) noexcept nogil
    cdef Status render_rows(self, int64_t first, int64_t rows, int64_t step, int64_t column) noexcept nogil
    cdef void open_column(self, int64_t column) noexcept nogil
    cdef Status fill_column(self, int64_t column) noexcept nogil
    cdef int64_t fill_tile(self, const int64_t *which, int64_t most) noexcept nogil
    cdef int64_t fill_columns(self, int64_t first, int64_t stop) noexcept nogil
    cdef int64_t load_batch(self, UnfinishedTrials unfinished, columns, which, ob, gt, bint cut) except -1
