cdef class TrialBase:
    # It has no fields: all state is in the instance's __dict__, where tasks expect to find it.
    pass


cdef bint inside(env, dict state, period, t) except -1
