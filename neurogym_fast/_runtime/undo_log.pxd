# What a block of envs has overwritten so far, so that the envs that stop can be put back as they were.

from libc.stdint cimport int64_t
from libc.stdlib cimport free, realloc

from neurogym_fast._runtime.env_memory cimport Buffer
from neurogym_fast._runtime.interpreter cimport DONE
from neurogym_fast._runtime.lanes cimport Block


cdef struct Stack:
    char *items
    int64_t count, capacity


cdef struct Overwritten:
    double *place
    double value
    Py_ssize_t lane


cdef struct Replaced:
    Buffer *place
    Buffer buffer
    Py_ssize_t lane


cdef struct UndoLog:
    Stack overwritten, replaced
    Stack spares  # buffers that no env uses


cdef inline void *push(Stack *stack, int64_t count, size_t size) noexcept nogil:
    # Return room for so many more items, or NULL.
    cdef void *items
    if stack.count + count > stack.capacity or stack.items == NULL:
        items = realloc(stack.items, (2 * (stack.count + count) + 1) * size)
        if items == NULL:
            return NULL
        stack.items, stack.capacity = <char *>items, 2 * (stack.count + count)
    stack.count += count
    return stack.items + (stack.count - count) * size


cdef inline bint set_aside(UndoLog *log, Buffer *buffer, Py_ssize_t lane) noexcept nogil:
    # Put a spare buffer in the place of this one. Return false if there is no memory.
    cdef Replaced *old = <Replaced *>push(&log.replaced, 1, sizeof(Replaced))
    if old == NULL:
        return False
    old[0], buffer[0] = Replaced(buffer, buffer[0], lane), Buffer(NULL, 0, 0)
    if log.spares.count:
        log.spares.count -= 1
        buffer[0] = (<Buffer *>log.spares.items)[log.spares.count]
    return True


cdef inline void settle(UndoLog *log, const Block *block) noexcept nogil:
    # Undo what the lanes that have stopped did, and keep the rest.
    cdef const Overwritten *values = <Overwritten *>log.overwritten.items
    cdef Replaced *old
    cdef Buffer *spare
    cdef int64_t i
    for i in range(log.overwritten.count - 1 if block.stops else -1, -1, -1):
        if block.statuses[values[i].lane] != DONE:
            values[i].place[0] = values[i].value
    for i in range(log.replaced.count - 1, -1, -1):
        old = <Replaced *>log.replaced.items + i
        if block.statuses[old.lane] != DONE:
            old.place[0], old.buffer = old.buffer, old.place[0]
        spare = <Buffer *>push(&log.spares, 1, sizeof(Buffer))
        if spare == NULL:
            free(old.buffer.data)
        else:
            spare[0] = old.buffer
    log.overwritten.count = log.replaced.count = 0


cdef inline void release(UndoLog *log) noexcept nogil:
    cdef int64_t i
    for i in range(log.spares.count):
        free((<Buffer *>log.spares.items)[i].data)
    free(log.overwritten.items)
    free(log.replaced.items)
    free(log.spares.items)
