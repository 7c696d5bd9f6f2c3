# The program of a whole env. It has an entry for `step`, for `reset` and for each layer's `new_trial`.

from libc.stdint cimport int32_t

from neurogym_fast._runtime.program cimport Array, Code


cdef struct Move:
    # Copies values to a place in the state, or to a field of the results.
    int32_t place, value, count
    int32_t tag    # what the place after a single value takes, or -1


cdef struct Group:
    int32_t first, count  # of the moves


cdef struct Rendering:
    Array array
    int32_t buffer, width
    int32_t length  # operand: rows
    Group inputs    # moves that name the registers that it reads


cdef struct Exit:
    Group stores, results


cdef class EnvCode(Code):
    cdef Move *moves
    cdef Group *groups
    cdef Rendering *renderings
    cdef Exit *exits        # one for each leaf
    cdef int32_t *entries   # the first instruction of each, or -1
    cdef Py_ssize_t move_count, group_count, rendering_count, exit_count, entry_count

    cdef Group add_moves(self, list moves, bint to_state) except *
