# cython: cdivision=True, auto_pickle=False
"""The threads that help the caller's, with a batch or with the parts of any other work.

To fill a batch they never take the GIL: passing it back and forth would cost as much as a hundred columns.
"""

cimport cython
from cpython.object cimport PyObject
from cpython.pythread cimport (
    NOWAIT_LOCK,
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_free_lock,
    PyThread_release_lock,
    PyThread_type_lock,
)
from cpython.ref cimport Py_INCREF
from cpython.sequence cimport PySequence_Fast_ITEMS
from libc.stdint cimport int64_t
from libc.stdlib cimport free, malloc

from neurogym_fast._runtime.machine cimport Machine
from neurogym_fast._runtime.render.narrow_rows cimport TILE_COLUMNS
from neurogym_fast._runtime.unfinished_trials cimport UnfinishedTrials

cdef enum:
    STINTS_PER_SHARE = 16
    TRIES = 4000  # waking from sleep takes about as long as these, and longer than most waits


cdef struct Range:
    int64_t first, stop


cdef struct Work:
    # Each member goes through a share of its own, so it finds the same memory in its cache from batch to
    # batch. Then it helps from the far end of the largest share, so nobody waits for one that starts late.
    PyThread_type_lock guard
    Range *shares           # what is left for each member, in grains
    int64_t members, columns, grain
    int64_t most            # grains at a time
    PyObject *function      # it takes a range. With NULL, each member's machine fills those columns
    PyObject *errors        # a list of what the function has raised


cdef void acquire(PyThread_type_lock lock) noexcept nogil:
    for _ in range(TRIES):
        if PyThread_acquire_lock(lock, NOWAIT_LOCK):
            return
    PyThread_acquire_lock(lock, WAIT_LOCK)


cdef Range claim(Work *work, int64_t member) noexcept nogil:
    # Take some columns. The range is empty when none are left.
    cdef Range *share = work.shares + member
    cdef int64_t i, first, size
    acquire(work.guard)
    cdef bint is_own = share.first < share.stop
    for i in range(0 if is_own else work.members):
        if work.shares[i].stop - work.shares[i].first > share.stop - share.first:
            share = work.shares + i
    size = min(work.most, (share.stop - share.first + 3) // 4)
    if is_own:
        first = share.first
        share.first += size
    else:
        share.stop -= size
        first = share.stop
    PyThread_release_lock(work.guard)
    return Range(first * work.grain, min((first + size) * work.grain, work.columns))


cdef void call_function(Work *work, Range stint) noexcept with gil:
    try:
        (<object>work.function)(stint.first, stint.stop)
    except BaseException as error:  # after an error or Ctrl-C, the other threads stop too
        (<list>work.errors).append(error)
        acquire(work.guard)
        for i in range(work.members):
            work.shares[i].stop = work.shares[i].first
        PyThread_release_lock(work.guard)


cdef int64_t drain(Work *work, int64_t member, Machine machine) noexcept nogil:
    cdef int64_t stopped = 0
    cdef Range stint = claim(work, member)
    while stint.first < stint.stop:
        if work.function == NULL:
            stopped += machine.fill_columns(stint.first, stint.stop)
        else:
            call_function(work, stint)
        stint = claim(work, member)
    return stopped


@cython.final
cdef class Helper:
    """A machine for a thread that runs `serve`. One caller at a time may use it."""

    cdef Machine machine
    cdef PyThread_type_lock called, finished  # each is released to give that signal
    cdef Work *work
    cdef int64_t member, stopped

    def __cinit__(self):
        self.machine = Machine()
        self.called, self.finished = PyThread_allocate_lock(), PyThread_allocate_lock()
        if self.called == NULL or self.finished == NULL:
            raise MemoryError()
        acquire(self.called)
        acquire(self.finished)

    def __dealloc__(self):
        if self.called != NULL:
            PyThread_free_lock(self.called)
        if self.finished != NULL:
            PyThread_free_lock(self.finished)

    def serve(self):
        """Never returns, so needs a daemon thread."""
        Py_INCREF(self)  # the thread outlives the interpreter
        with nogil:
            while True:
                acquire(self.called)
                self.stopped = drain(self.work, self.member, self.machine)
                PyThread_release_lock(self.finished)

    cdef void call(self, Work *work, int64_t member) noexcept nogil:
        self.work, self.member = work, member
        PyThread_release_lock(self.called)

    cdef int64_t dismiss(self) noexcept nogil:
        if PyThread_acquire_lock(self.called, NOWAIT_LOCK):  # it never started
            return 0
        acquire(self.finished)
        return self.stopped


def fill(tuple helpers not None, Machine machine not None, UnfinishedTrials unfinished not None, columns,
         which, ob, gt, bint cut):
    """Do `machine.fill` together with some helpers."""
    cdef Work work
    cdef int64_t members = len(helpers) + 1
    work.function, work.columns = NULL, machine.load_batch(unfinished, columns, which, ob, gt, cut)
    for helper in helpers:
        (<Helper?>helper).machine.load_batch(unfinished, columns, which, ob, gt, cut)
    work.grain = TILE_COLUMNS if work.columns >= 4 * members * TILE_COLUMNS else 1
    work.most = max(1, (work.columns + work.grain - 1) // work.grain // members // STINTS_PER_SHARE)
    return run(&work, helpers, machine)


def share(tuple helpers not None, function, int64_t count, int64_t size):
    """Call `function(first, stop)` for ranges of `size` that cover `range(count)`, here and on helpers."""
    cdef Work work
    cdef list errors = []
    work.function, work.errors = <PyObject *>function, <PyObject *>errors
    work.columns, work.grain, work.most = max(count, 0), max(size, 1), 1
    run(&work, tuple([<Helper?>helper for helper in helpers]), None)
    if errors:
        raise errors.pop(0)


cdef int64_t run(Work *work, tuple helpers, Machine machine) except -1:
    cdef int64_t i, stopped, grains = (work.columns + work.grain - 1) // work.grain
    if len(set(helpers)) < len(helpers):
        raise ValueError("Each helper must be another.")
    work.members = len(helpers) + 1
    work.guard, work.shares = PyThread_allocate_lock(), <Range *>malloc(work.members * sizeof(Range))
    cdef PyObject **team = PySequence_Fast_ITEMS(helpers)
    try:
        if work.guard == NULL or work.shares == NULL:
            raise MemoryError()
        with nogil:
            for i in range(work.members):
                work.shares[i] = Range(grains * i // work.members, grains * (i + 1) // work.members)
            for i in range(work.members - 1):
                (<Helper>team[i]).call(work, i + 1)
            stopped = drain(work, 0, machine)
            for i in range(work.members - 1):
                stopped += (<Helper>team[i]).dismiss()
    finally:
        free(work.shares)
        if work.guard != NULL:
            PyThread_free_lock(work.guard)
    return stopped
