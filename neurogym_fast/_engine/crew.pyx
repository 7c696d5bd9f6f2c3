# cython: cdivision=True, auto_pickle=False
"""Hands out the columns of a batch to threads that do not hold the GIL."""

from cpython.pythread cimport (
    NOWAIT_LOCK,
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_free_lock,
    PyThread_release_lock,
)
from libc.stdlib cimport free, malloc

cdef enum:
    STINTS_PER_SHARE = 32
    TRIES = 4000  # waking from sleep takes about as long as these, and longer than most waits


cdef void acquire(PyThread_type_lock lock) noexcept nogil:
    for _ in range(TRIES):
        if PyThread_acquire_lock(lock, NOWAIT_LOCK):
            return
    PyThread_acquire_lock(lock, WAIT_LOCK)


cdef class Crew:
    """Divides `count` items among some members.

    Each works through a share of its own, so it finds the same memory in its cache from batch to batch.
    Then it helps from the far end of the largest share, so nobody waits for a member that starts late.
    """

    def __cinit__(self, int64_t count, int members):
        if not 0 < members <= count < 2**32:
            raise ValueError(f"Cannot divide {count} items among {members} threads.")
        self.guard, self.idle = PyThread_allocate_lock(), PyThread_allocate_lock()
        self.shares = <Stint *>malloc(members * sizeof(Stint))
        if self.guard == NULL or self.idle == NULL or self.shares == NULL:
            raise MemoryError()
        self.count, self.members, self.most = count, members, max(1, count // members // STINTS_PER_SHARE)
        for i in range(members):
            self.shares[i] = Stint(count * i // members, count * (i + 1) // members)

    def __dealloc__(self):
        free(self.shares)
        if self.guard != NULL:
            PyThread_free_lock(self.guard)
        if self.idle != NULL:
            PyThread_free_lock(self.idle)

    cdef bint claim(self, int member, Stint *stint) noexcept nogil:
        """Take some items, if any are left. `report` must follow."""
        cdef Stint *share = self.shares + member
        cdef int64_t size
        cdef int i
        acquire(self.guard)
        cdef bint is_own = share.first < share.stop
        for i in range(0 if is_own else self.members):
            if self.shares[i].stop - self.shares[i].first > share.stop - share.first:
                share = self.shares + i
        size = 0 if self.is_closed else min(self.most, (share.stop - share.first + 1) // 2)
        if is_own:
            stint[0] = Stint(share.first, share.first + size)
            share.first += size
        else:
            stint[0] = Stint(share.stop - size, share.stop)
            share.stop -= size
        self.working += size > 0
        PyThread_release_lock(self.guard)
        return size > 0

    cdef void report(self, int64_t result) noexcept nogil:
        acquire(self.guard)
        self.total += result
        self.working -= 1
        if self.is_closed and self.working == 0:
            PyThread_release_lock(self.idle)
        PyThread_release_lock(self.guard)

    def close(self):
        """Hand out no more, wait for the items under way, and return the sum of all results."""
        cdef bint waits
        with nogil:
            acquire(self.guard)
            waits = self.working > 0 and not self.is_closed
            self.is_closed = True
            if waits:
                acquire(self.idle)
            PyThread_release_lock(self.guard)
            if waits:
                acquire(self.idle)
                PyThread_release_lock(self.idle)
        return self.total
