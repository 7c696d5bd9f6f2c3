# cython: auto_pickle=False
"""Step rules: how a task rewards actions and ends trials."""


cdef class Scene:
    cdef bint inside(self, int period) except -1:
        raise NotImplementedError

    cdef bint is_last_step(self) except -1:
        raise NotImplementedError

    cdef double action(self, int component) except? -1:
        raise NotImplementedError

    cdef double label(self, int component) except? -1:
        raise NotImplementedError

    cdef double read(self, int field) except? -1:
        raise NotImplementedError

    cdef int write(self, int field, double value) except -1:
        raise NotImplementedError

    cdef double performance(self) except? -1:
        raise NotImplementedError

    cdef int score(self, double performance) except -1:
        raise NotImplementedError


cdef class StepRule:
    """A compiled `_step`. A task names one in its class attribute `step_rule`. Rules are immutable."""

    def __cinit__(self):
        self.periods = self.fields = ()

    def __deepcopy__(self, memo):
        return self

    cdef int apply(self, Scene scene) except -1:
        raise NotImplementedError("StepRule is only the base class. Use a rule such as FixateThenChoose.")


cdef tuple period_names(str argument, periods):
    names = () if periods is None else (periods,) if isinstance(periods, str) else periods
    if not isinstance(names, (tuple, list)) or not all([isinstance(name, str) for name in names]):
        raise TypeError(f"{argument} must be a period's name, a list of names or None, not {periods!r}.")
    return tuple(names)


cdef bint inside_any(Scene scene, int first, int stop) except -1:
    cdef int period
    for period in range(first, stop):
        if scene.inside(period):
            return True
    return False


# The first fields of every rule in which the subject must hold fixation.
cdef enum:
    ABORTS, ABORT_REWARD, CORRECT_REWARD, FAIL_REWARD

cdef tuple FIXATION_FIELDS = (
    ("abort", None, 0),
    ("rewards", "abort", 0),
    ("rewards", "correct", None),
    ("rewards", "fail", 0),
)


cdef int break_fixation(Scene scene) except -1:
    scene.reward = scene.read(ABORT_REWARD)
    scene.ends_trial = scene.read(ABORTS) != 0
    return 0


cdef class FixateThenChoose(StepRule):
    """Hold fixation (action 0), then end the trial with any other action.

    Breaking fixation earns `rewards["abort"]`, and ends the trial if the task's `abort` is true. A
    response earns `rewards["correct"]` and performance 1 if it equals the ground truth, and otherwise
    `rewards["fail"]` and performance 0. In periods that are named nowhere, actions have no effect.

    Args:
        hold: The period or periods of fixation. None means all but `respond`.
        respond: The period or periods in which to respond. None means all but `hold`.
        withhold: Whether letting the trial run out scores performance 1 where the last label is 0.
    """

    cdef readonly object hold, respond
    cdef readonly bint withhold
    cdef int held, named

    def __init__(self, hold="fixation", respond="decision", *, withhold=False):
        if hold is None and respond is None:
            raise ValueError("FixateThenChoose needs a period in hold or in respond.")
        self.hold, self.respond, self.withhold = hold, respond, withhold
        self.periods = period_names("hold", hold) + period_names("respond", respond)
        self.held, self.named = len(period_names("hold", hold)), len(self.periods)
        self.fields = FIXATION_FIELDS

    def __reduce__(self):
        return _rebuild, (type(self), (self.hold, self.respond), {"withhold": self.withhold})

    cdef int apply(self, Scene scene) except -1:
        cdef double action = scene.action(0)
        cdef bint correct
        if action == 0:
            if self.withhold and scene.is_last_step() and scene.label(0) == 0:
                scene.score(1)
        elif inside_any(scene, 0, self.held):
            break_fixation(scene)
        elif self.respond is None or inside_any(scene, self.held, self.named):
            correct = action == scene.label(0)
            scene.reward = scene.read(CORRECT_REWARD if correct else FAIL_REWARD)
            scene.ends_trial = True
            scene.score(correct)
        elif self.hold is None:
            break_fixation(scene)
        return 0


def _rebuild(rule_class, args, kwargs):
    return rule_class(*args, **kwargs)
