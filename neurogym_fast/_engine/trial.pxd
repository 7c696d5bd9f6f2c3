cdef class TrialBase:
    # It has no fields: all state is in the instance's __dict__, where tasks expect to find it.
    pass


cdef bint overridden(env, str name, original) except -1
cdef bint inside(env, period, t) except -1
cdef double count_steps(double time, double dt) noexcept
