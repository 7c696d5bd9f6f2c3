from neurogym_fast._base.attributes cimport Notes


cdef class TrialBase(Notes):
    # All of a task's state is in the instance's __dict__, where tasks expect to find it.
    pass


cdef bint is_inside(env, dict state, period, t) except -1
cdef object shape_of(space)
cdef double count_steps(double time, double dt) noexcept
