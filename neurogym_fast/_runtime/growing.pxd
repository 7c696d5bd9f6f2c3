from libc.stdlib cimport realloc


cdef inline void *grown(void *items, Py_ssize_t count, Py_ssize_t more, size_t size) except NULL:
    # Make room for `more` items after `count`. Capacities are powers of two, so need no record.
    cdef Py_ssize_t capacity = 16
    while capacity < count:
        capacity *= 2
    if items != NULL and count + more <= capacity:
        return items
    while capacity < count + more:
        capacity *= 2
    if capacity >= 2 ** 30 or (items := realloc(items, capacity * size)) == NULL:
        raise MemoryError("The plan does not fit in memory.")
    return items
