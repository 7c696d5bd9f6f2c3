cdef class Scene:
    # One step of one task, as a rule sees it. A subclass says where the numbers come from, so that a
    # rule is written once for single envs and for arrays of them.
    cdef double t            # milliseconds since the trial began
    cdef double reward       # set by the rule; starts at 0
    cdef bint ends_trial     # set by the rule; starts false

    cdef bint inside(self, int period) except -1               # is t in StepRule.periods[period]?
    cdef bint is_last_step(self) except -1                     # does time run out after this step?
    cdef double action(self, int component) except? -1         # component 0 of a Discrete action
    cdef double label(self, int component) except? -1          # the same for the ground truth
    cdef double read(self, int field) except? -1               # the value of StepRule.fields[field]
    cdef int write(self, int field, double value) except -1    # only for fields that are attributes
    cdef double performance(self) except? -1
    cdef int score(self, double performance) except -1
    cdef bint is_single(self) noexcept                         # was the action given in float32?


cdef class StepRule:
    cdef readonly tuple periods  # the names that `Scene.inside` counts in
    cdef readonly tuple fields   # (attribute, key or None, default or None) for `Scene.read`

    cdef int apply(self, Scene scene) except -1
