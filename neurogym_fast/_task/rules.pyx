# cython: auto_pickle=False
"""Step rules: how a task rewards actions and ends trials."""

from libc.math cimport INFINITY, M_PI, fabs, pow, powf

from neurogym_fast._base.errors import check_count, check_number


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

    cdef bint is_single(self) noexcept:
        return False


cdef class StepRule:
    """A compiled `_step`. A task names one in its class attribute `step_rule`. Rules are immutable."""

    def __cinit__(self):
        self.periods = self.fields = ()

    def __reduce__(self):
        return _rebuild, (type(self), self._arguments())

    def _arguments(self):
        """Return the keywords that build this rule again."""
        return {}

    def _memory(self):
        """Return the numbers of the fields that the rule writes."""
        return ()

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


cdef str period_name(str argument, period):
    if not isinstance(period, str):
        raise TypeError(f"{argument} must be a period's name, not {period!r}.")
    return str(period)


cdef double share(double reward, double worst, double best) except? -1:
    """Return how far `reward` lies on the way from `worst` (0) to `best` (1)."""
    return 1 if best == worst else (reward - worst) / (best - worst)


def _rebuild(rule_class, arguments):
    return rule_class(**arguments)


# The first fields of every rule in which the subject must hold fixation. Its own follow, from OWN.
cdef enum:
    ABORTS, ABORT_REWARD, CORRECT_REWARD, FAIL_REWARD, OWN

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


cdef int judge(Scene scene, bint correct) except -1:
    scene.reward = scene.read(CORRECT_REWARD if correct else FAIL_REWARD)
    scene.ends_trial = True
    return scene.score(correct)


cdef class _FixationRule(StepRule):
    """Action 0 is fixation. Any other breaks it in the `hold` periods, and is an `answer` in `respond`."""

    cdef readonly object hold, respond
    cdef int held, named  # periods[:held] are those of hold, periods[held:named] those of respond

    def __init__(self, hold="fixation", respond="decision"):
        if hold is None and respond is None:
            raise ValueError(f"{type(self).__name__} needs a period in hold or in respond.")
        self.hold, self.respond = hold, respond
        self.periods = period_names("hold", hold) + period_names("respond", respond)
        self.held, self.named = len(period_names("hold", hold)), len(self.periods)
        self.fields = FIXATION_FIELDS

    def _arguments(self):
        return {"hold": self.hold, "respond": self.respond}

    cdef int apply(self, Scene scene) except -1:
        cdef double action = scene.action(0)
        if action == 0:
            return self.wait(scene)
        if inside_any(scene, 0, self.held):
            return break_fixation(scene)
        if self.respond is None or inside_any(scene, self.held, self.named):
            return self.answer(scene, action)
        return break_fixation(scene) if self.hold is None else 0

    cdef int wait(self, Scene scene) except -1:
        return 0

    cdef int answer(self, Scene scene, double action) except -1:
        return judge(scene, action == scene.label(0))


cdef class FixateThenChoose(_FixationRule):
    """Hold fixation (action 0), then end the trial with any other action.

    Breaking fixation earns `rewards["abort"]`, and ends the trial if the task's `abort` is true. A
    response earns `rewards["correct"]` and performance 1 if it equals the ground truth, and otherwise
    `rewards["fail"]` and performance 0. In periods that are named nowhere, actions have no effect.

    Args:
        hold: The period or periods of fixation. None means all but `respond`.
        respond: The period or periods in which to respond. None means all but `hold`.
        withhold: Whether letting the trial run out scores performance 1 where the last label is 0.
    """

    cdef readonly bint withhold

    def __init__(self, hold="fixation", respond="decision", *, withhold=False):
        super().__init__(hold, respond)
        self.withhold = withhold

    def _arguments(self):
        return super()._arguments() | {"withhold": self.withhold}

    cdef int wait(self, Scene scene) except -1:
        if self.withhold and scene.is_last_step() and scene.label(0) == 0:
            scene.score(1)
        return 0


cdef class ChooseOrOptOut(_FixationRule):
    """As `FixateThenChoose`, with one more action, the task's `sure_action`, that declines to choose.

    Where `trial["wager"]` is true it earns `rewards["sure"]`, and a performance between 0 and 1 as that
    lies between the rewards "fail" and "correct". Otherwise it earns `rewards["abort"]`.
    """

    def __init__(self, hold="fixation", respond="decision"):
        super().__init__(hold, respond)
        self.fields += (("sure_action", None, None), ("trial", "wager", None), ("rewards", "sure", None))

    cdef int answer(self, Scene scene, double action) except -1:
        cdef int sure_action = OWN, offered = OWN + 1, sure_reward = OWN + 2
        if action != scene.read(sure_action):
            return judge(scene, action == scene.label(0))
        scene.ends_trial = True
        if scene.read(offered) == 0:
            scene.reward = scene.read(ABORT_REWARD)
            return 0
        scene.reward = scene.read(sure_reward)
        return scene.score(share(scene.reward, scene.read(FAIL_REWARD), scene.read(CORRECT_REWARD)))


cdef class ChooseByValue(_FixationRule):
    """As `FixateThenChoose`, but action `a` earns `payoffs[a]`, from a dict that `_new_trial` sets.

    Performance is 1 when the action pays more than each of the others.

    Args:
        hold: The period or periods of fixation.
        respond: The period or periods in which to respond.
        options: The number of actions beside fixation. They count from 1.
    """

    cdef readonly int options

    def __init__(self, hold="fixation", respond="decision", *, options=2):
        super().__init__(hold, respond)
        self.options = check_count("options", options)
        # The first two fields suffice: this rule pays neither "correct" nor "fail".
        self.fields = self.fields[:2] + tuple([("payoffs", i + 1, None) for i in range(self.options)])

    def _arguments(self):
        return super()._arguments() | {"options": self.options}

    cdef int answer(self, Scene scene, double action) except -1:
        cdef double best_other = -INFINITY
        cdef int option
        for option in range(1, self.options + 1):
            if option == action:
                scene.reward, scene.ends_trial = scene.read(ABORT_REWARD + option), True
            else:
                best_other = max(best_other, scene.read(ABORT_REWARD + option))
        return scene.score(scene.reward > best_other) if scene.ends_trial else 0


cdef class RespondOnTime(_FixationRule):
    """Hold fixation, then end the trial as near as possible to the task's `target_time`.

    `_new_trial` sets `target_time` and `tolerance`, in milliseconds. A response within the tolerance
    scores performance 1, and earns from all of `rewards["correct"]` at the target down to a tenth at the
    edge. Any other earns `rewards["fail"]`. The arguments are those of `FixateThenChoose`.
    """

    def __init__(self, hold="fixation", respond="production"):
        super().__init__(hold, respond)
        self.fields += (("target_time", None, None), ("tolerance", None, None))

    cdef int answer(self, Scene scene, double action) except -1:
        cdef double error = fabs(scene.t - scene.read(OWN)), tolerance = scene.read(OWN + 1)
        judge(scene, error <= tolerance)
        if 0 < error <= tolerance:
            scene.reward *= max(pow(1 - error / tolerance, 1.5), 0.1)
        return 0


cdef class RespondThroughout(_FixationRule):
    """Hold fixation, then give the ground truth, which may be 0, at every step of `respond`.

    Each step earns `rewards["correct"]` or `rewards["fail"]`, and one right step scores performance 1.
    Responses do not end the trial. The arguments are those of `FixateThenChoose`.
    """

    cdef int wait(self, Scene scene) except -1:
        if inside_any(scene, 0, self.held):
            return 0
        if self.respond is None or inside_any(scene, self.held, self.named):
            self.answer(scene, 0)
        return 0

    cdef int answer(self, Scene scene, double action) except -1:
        cdef bint correct = action == scene.label(0)
        scene.reward = scene.read(CORRECT_REWARD if correct else FAIL_REWARD)
        return scene.score(1) if correct else 0


cdef class _TwoAnswers(_FixationRule):
    """An answer in `first`, which the attribute `memory` remembers, and a final one in `second`."""

    cdef readonly str first

    def __init__(self, first, second, str memory):
        super().__init__(None, period_name("second", second))
        self.first = period_name("first", first)
        self.periods += (self.first,)
        self.fields += ((memory, None, None),)

    def _arguments(self):
        return {"first": self.first, "second": self.respond}

    def _memory(self):
        return (<int>OWN,)


cdef class ChooseTwice(_TwoAnswers):
    """Answer in the period `first` and again in `second`, which ends the trial. Fixate in all others.

    Every answer earns `rewards["correct"]` or `rewards["fail"]`. Performance is 1 when the earliest
    answer of both periods is right. The task's `first_answer` remembers that of `first` (1 for right,
    -1 for wrong), and `_new_trial` sets it to 0.
    """

    def __init__(self, first, second):
        super().__init__(first, second, "first_answer")

    cdef int apply(self, Scene scene) except -1:
        if scene.action(0) == 0 or not scene.inside(self.named):
            return _FixationRule.apply(self, scene)
        cdef bint correct = scene.action(0) == scene.label(0)
        scene.reward = scene.read(CORRECT_REWARD if correct else FAIL_REWARD)
        return scene.write(OWN, 1 if correct else -1) if scene.read(OWN) == 0 else 0

    cdef int answer(self, Scene scene, double action) except -1:
        judge(scene, action == scene.label(0))
        return 0 if scene.read(OWN) > 0 else scene.score(0)


cdef class DeclareThenChoose(_TwoAnswers):
    """Declare a rule in the period `first`, unrewarded, and answer in `second`. Fixate in all others.

    The answer counts as right only if the last action of `first` was the ground truth too. The task's
    `chose_correct_rule` remembers that, and `_new_trial` sets it to False.
    """

    def __init__(self, first, second):
        super().__init__(first, second, "chose_correct_rule")

    cdef int apply(self, Scene scene) except -1:
        if scene.inside(self.named):
            return scene.write(OWN, scene.action(0) == scene.label(0))
        return _FixationRule.apply(self, scene)

    cdef int answer(self, Scene scene, double action) except -1:
        return judge(scene, action == scene.label(0) and scene.read(OWN) != 0)


cdef class Steer(StepRule):
    """Turn the angle in the task's `state` towards the ground truth: action 1 adds, action 2 subtracts.

    Each step of `respond` earns `rewards["correct"]` less the distance around the circle, and at least
    `rewards["fail"]`. Performance averages that, scaled from 0 to 1, over the task's `dec_per_dur` steps.

    Args:
        respond: The period or periods that are rewarded.
        turn: Radians per action.
    """

    cdef readonly double turn

    def __init__(self, respond="reach", *, turn=0.05):
        check_number("turn", turn)
        self.periods, self.turn = period_names("respond", respond), turn
        self.fields = (
            ("state", None, None),
            ("dec_per_dur", None, None),
            ("rewards", "correct", None),
            ("rewards", "fail", 0),
        )

    def _arguments(self):
        return {"respond": self.periods, "turn": self.turn}

    def _memory(self):
        return (0,)

    cdef int apply(self, Scene scene) except -1:
        cdef int state = 0, steps = 1, correct = 2, fail = 3
        cdef double action = scene.action(0)
        cdef double angle = (scene.read(state) + self.turn * ((action == 1) - (action == 2))) % (2 * M_PI)
        scene.write(state, angle)
        if not inside_any(scene, 0, len(self.periods)):
            return 0
        cdef double best = scene.read(correct), worst = scene.read(fail)
        cdef double apart = fabs(angle - scene.label(0)) % (2 * M_PI)
        scene.reward = max(best - min(apart, 2 * M_PI - apart), worst)
        return scene.score(scene.performance() + share(scene.reward, worst, best) / scene.read(steps))


cdef class ChooseAtEnd(StepRule):
    """Give a vector of preferences. At the trial's last step, its largest entry is the choice.

    That earns `rewards["correct"]` and performance 1 if no entry of the ground truth is larger than the
    chosen one, and otherwise `rewards["fail"]`.

    Args:
        options: The length of the action.
    """

    cdef readonly int options

    def __init__(self, options):
        self.options = check_count("options", options)
        self.fields = FIXATION_FIELDS

    def _arguments(self):
        return {"options": self.options}

    cdef int apply(self, Scene scene) except -1:
        cdef int option, chosen = 0, best = 0
        for option in range(1, self.options):
            if scene.action(option) > scene.action(chosen):
                chosen = option
        if not scene.is_last_step():
            return 0
        for option in range(1, self.options):
            if scene.label(option) > scene.label(best):
                best = option
        return judge(scene, scene.label(chosen) == scene.label(best))


cdef double TWO = 2  # as a constant it would turn pow into a product, whose last bit can differ from NumPy's


cdef class GoWithValue(_FixationRule):
    """Give a pair (go, value). Go must be negative in `hold`, and a positive go in `respond` ends the trial.

    The error is the distance of the value from the second entry of the ground truth. Performance is
    1 / (1 + error)², and the reward lies that far from `rewards["fail"]` towards `rewards["correct"]`. Both
    have the precision of the action. The arguments are those of `FixateThenChoose`.
    """

    cdef int apply(self, Scene scene) except -1:
        cdef double go = scene.action(0), value = scene.action(1)
        cdef bint holds = inside_any(scene, 0, self.held)
        if not holds and (self.respond is None or inside_any(scene, self.held, self.named)):
            return self.answer(scene, value) if go > 0 else 0
        return break_fixation(scene) if go >= 0 and (holds or self.hold is None) else 0

    cdef int answer(self, Scene scene, double action) except -1:
        cdef double worst = scene.read(FAIL_REWARD), span = scene.read(CORRECT_REWARD) - worst
        cdef double error = fabs(action - scene.label(1)), penalty = pow(1 + error, TWO)
        cdef float rounded = powf(<float>1 + <float>error, <float>TWO)
        scene.ends_trial = True
        if scene.is_single():
            scene.reward = <float>(<float>worst + <float>(<float>span / rounded))
            return scene.score(<float>(<float>1 / rounded))
        scene.reward = worst + span / penalty
        return scene.score(1 / penalty)


cdef class IgnoreActions(StepRule):
    """Let each trial run its course without reward, for tasks that serve supervised learning alone."""

    cdef int apply(self, Scene scene) except -1:
        return 0
