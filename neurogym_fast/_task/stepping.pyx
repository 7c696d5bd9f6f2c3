# cython: auto_pickle=False
"""`step` for a single env: the dispatch to its rule or `_step`, the clock, and the change of trial."""

cimport cython
cimport numpy as cnp
from cpython.list cimport PyList_GET_ITEM
from cpython.long cimport PyLong_AsLongAndOverflow
from cpython.object cimport PyObject, PyObject_GenericSetAttr
from cpython.tuple cimport PyTuple_GET_ITEM
from libc.math cimport fabs, floor, isnan
from libc.string cimport memcpy

from neurogym_fast._base cimport attributes as at
from neurogym_fast._base.attributes cimport (
    STAMP_OF,
    VERSION_OF,
    Clock,
    Notes,
    PyObject_GenericGetDict,
    _PyType_Lookup,
    entry_at,
    get,
    overridden,
    peek,
    put,
    read_number,
    read_whole,
    state_of,
)
from neurogym_fast._task.rules cimport Scene, StepRule
from neurogym_fast._task.trial cimport TrialBase, count_steps, is_inside, shape_of

import math

import numpy as np
from gymnasium.error import ResetNeeded

from neurogym_fast._task import helpers
from neurogym_fast._base.errors import unknown_name
from neurogym_fast._task.uneven_info import UnevenTrial

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    """
    #define HAS_WEAK_REFERENCES(array) (((PyArrayObject_fields *)(array))->weakreflist != NULL)
    """
    bint HAS_WEAK_REFERENCES(PyObject *array)
    Py_ssize_t Py_REFCNT(PyObject *value)
    PyObject *Py_True
    object PyArray_ToScalar(void *data, cnp.ndarray array)

cdef enum:
    DEEPEST = 16  # the most wrappers that one call skips
    RECENT = 4  # the number of observations that are kept for reuse
    LABEL_COUNT = 256  # labels below this are made once
    SLOTS = 64
    SHORT = 1 << 30  # the clock's numbers are below this, so no sum of two overflows

cdef double SLACK = helpers.SLACK
OBNOW = helpers.OBNOW
cdef object _OBNOW = OBNOW, NO_REWARD = 0.0, ENV = "env"
cdef unsigned int STEP_METHODS = 1 << at.RULE_STEP | 1 << at.STEP_RULE | 1 << at.GT_NOW | 1 << at.POST_STEP
cdef tuple LABELS = tuple(np.arange(LABEL_COUNT, dtype=np.int64))
cdef tuple INFOS = tuple([{"new_trial": False, "gt": label} for label in LABELS])  # copying beats building


cdef bint has_nan(cnp.ndarray numbers) noexcept:
    # The caller guarantees contiguous doubles.
    cdef Py_ssize_t i
    for i in range(cnp.PyArray_SIZE(numbers)):
        if isnan((<double *>numbers.data)[i]):
            return True
    return False


cdef object quick_doubles(action, shape):
    """Return a number, or a vector of floats, as new doubles of this shape. None for all else."""
    cdef cnp.ndarray numbers, given
    cdef cnp.npy_intp i, size
    cdef double number = 0
    if read_number(action, &number) and shape == ():
        numbers = cnp.PyArray_EMPTY(0, NULL, cnp.NPY_DOUBLE, 0)
        (<double *>numbers.data)[0] = number
        return numbers
    if type(action) is not cnp.ndarray:
        return None
    given = <cnp.ndarray>action
    cdef bint single = cnp.PyArray_TYPE(given) == cnp.NPY_FLOAT
    if not (single or cnp.PyArray_TYPE(given) == cnp.NPY_DOUBLE) or not cnp.PyArray_ISCARRAY_RO(given):
        return None
    size = cnp.PyArray_SIZE(given)
    if type(shape) is not tuple or len(shape) != 1 or type(shape[0]) is not int or shape[0] != size:
        return None
    numbers = cnp.PyArray_EMPTY(1, &size, cnp.NPY_DOUBLE, 0)
    for i in range(size):
        (<double *>numbers.data)[i] = (<float *>given.data)[i] if single else (<double *>given.data)[i]
    return numbers


cpdef read_action(action, space):
    """Return an action as a float array of the shape of `space`, or raise an error that says why not."""
    numbers = quick_doubles(action, shape_of(space))
    if numbers is not None and not has_nan(numbers):
        return numbers
    try:
        values = np.asarray(action.detach().cpu() if hasattr(action, "detach") else action)
    except ValueError:
        values = np.asarray(None)
    cdef bint numeric = values.dtype.kind in "biuf"
    if numeric and values.size == math.prod(space.shape):
        numbers = values.astype(float, order="C").reshape(space.shape)
        if not has_nan(numbers):
            return numbers
    if space.shape:
        wanted = f"an array of numbers with shape {space.shape}"
    else:
        wanted = f"one number from {space}" + (" (take argmax of a one-hot vector)" if values.ndim else "")
    raise (ValueError if numeric else TypeError)(f"The action must be {wanted}, not {action!r}.")


cpdef bint has_single_precision(action):
    """Whether an action is an array of float32."""
    return isinstance(action, cnp.ndarray) and cnp.PyArray_TYPE(<cnp.ndarray>action) == cnp.NPY_FLOAT


@cython.final
cdef class EnvScene(Scene):
    """Reads a rule's numbers from the env at the moment of use, so that edits take effect at once."""

    cdef object env, time, gt
    cdef cnp.ndarray actions  # contiguous doubles, or None for a single number
    cdef dict state
    cdef StepRule rule
    cdef double choice
    cdef bint single

    cdef int take(self, action) except -1:
        if not read_number(action, &self.choice) or isnan(self.choice):
            self.actions = read_action(action, get(self.env, self.state, at.ACTION_SPACE))
            self.single = has_single_precision(action)
        return 0

    cdef bint is_single(self) noexcept:
        return self.actions is not None and self.single

    cdef bint inside(self, int period) except -1:
        if overridden(self.env, at.IN_PERIOD):
            return self.env.in_period(self.rule.periods[period])
        return is_inside(self.env, self.state, self.rule.periods[period], self.time)

    cdef bint is_last_step(self) except -1:
        cdef const Clock *clock = &(<Notes>self.env).clock
        if read_clock(self.env, self.state) and clock.time == <PyObject *>self.time:
            return <double>clock.t + 2.0 * clock.dt > clock.tmax
        dt = get(self.env, self.state, at.DT)
        return is_over(later(self.time, dt), dt, get(self.env, self.state, at.TMAX))

    cdef double action(self, int component) except? -1:
        if self.actions is None and component == 0:
            return self.choice
        if self.actions is None:
            self.actions = read_action(self.choice, self.env.action_space)
        if not 0 <= component < cnp.PyArray_SIZE(self.actions):
            raise IndexError(
                f"The rule {type(self.rule).__name__} needs an action of at least {component + 1} numbers, "
                f"but action_space is {self.env.action_space}."
            )
        return (<double *>self.actions.data)[component]

    cdef double label(self, int component) except? -1:
        return self.gt[component] if type(self.gt) is cnp.ndarray else self.gt

    cdef double read(self, int field) except? -1:
        attribute, key, default = <tuple>self.rule.fields[field]
        if key is None:
            return getattr(self.env, attribute) if default is None else getattr(self.env, attribute, default)
        values = getattr(self.env, attribute)
        if default is not None:
            return values.get(key, default)
        if key not in values:
            raise unknown_name("key", key, f"the rule {type(self.rule).__name__}", attribute, values)
        return values[key]

    cdef int write(self, int field, double value) except -1:
        setattr(self.env, self.rule.fields[field][0], value)
        return 0

    cdef double performance(self) except? -1:
        return self.env.performance

    cdef int score(self, double performance) except -1:
        self.env.performance = performance
        return 0


cdef inline object later(t, dt):
    if type(dt) is int or <double>dt == floor(dt):
        return t + dt
    time = t + dt
    if type(time) is not float or type(dt) is not float or not 0 <= <double>time < 1e15 * <double>dt:
        return helpers.snap(time, dt)
    cdef double step = dt, on_grid = count_steps(time, step) * step
    return on_grid if fabs(<double>time - on_grid) < SLACK * step else time


cdef inline bint is_over(t, dt, tmax) except -1:
    """Whether no whole step is left after time `t`."""
    cdef double now = 0, step = 0, end = 0
    if read_number(t, &now) and read_number(dt, &step) and read_number(tmax, &end) and step == floor(step):
        return now + step > end
    return later(t, dt) > tmax


cdef inline bint has_row(array, int ndim, index, long long *position) noexcept:
    """Whether `index` lies inside an ordinary array of numbers with this many axes."""
    return (
        type(array) is cnp.ndarray
        and cnp.PyArray_NDIM(<cnp.ndarray>array) == ndim
        and cnp.PyArray_ISNUMBER(<cnp.ndarray>array)
        and cnp.PyArray_ISCARRAY_RO(<cnp.ndarray>array)
        and read_whole(index, position)
        and 0 <= position[0] < cnp.PyArray_DIM(<cnp.ndarray>array, 0)
    )


cdef inline bint is_known_label(gt, Py_ssize_t index) noexcept:
    """Whether gt[index] exists and is among LABELS."""
    return (
        type(gt) is cnp.ndarray
        and cnp.PyArray_NDIM(<cnp.ndarray>gt) == 1
        and cnp.PyArray_TYPE(<cnp.ndarray>gt) == cnp.NPY_INT64
        and cnp.PyArray_ISCARRAY_RO(<cnp.ndarray>gt)
        and 0 <= index < cnp.PyArray_DIM(<cnp.ndarray>gt, 0)
        and 0 <= (<cnp.int64_t *>cnp.PyArray_DATA(<cnp.ndarray>gt))[index] < LABEL_COUNT
    )


cdef object label_now(env, dict state):
    cdef long long position = 0
    gt, index = get(env, state, at.GT), get(env, state, at.T_IND)
    if has_row(gt, 1, index, &position):
        return PyArray_ToScalar(cnp.PyArray_GETPTR1(<cnp.ndarray>gt, position), <cnp.ndarray>gt)
    return gt[index]


cdef inline object gt_now(env, dict state):
    return env.gt_now if overridden(env, at.GT_NOW) else label_now(env, state)


cdef list recent_rows = [np.empty(0) for _ in range(RECENT)]
cdef unsigned int row_count = 0


cdef inline cnp.ndarray empty_row(cnp.ndarray source):
    """Return an array for one row of `source`. Like `zip`, it reuses a result that nobody holds any more."""
    global row_count
    row_count = (row_count + 1) % RECENT
    cdef PyObject *old = PyList_GET_ITEM(recent_rows, row_count)
    if (
        Py_REFCNT(old) == 1
        and not HAS_WEAK_REFERENCES(old)
        and cnp.PyArray_NDIM(<cnp.ndarray>old) == 1
        and cnp.PyArray_DIM(<cnp.ndarray>old, 0) == cnp.PyArray_DIM(source, 1)
        and cnp.PyArray_DESCR(<cnp.ndarray>old) == cnp.PyArray_DESCR(source)
        and cnp.PyArray_ISCARRAY(<cnp.ndarray>old)
        and cnp.PyArray_CHKFLAGS(<cnp.ndarray>old, cnp.NPY_ARRAY_OWNDATA)
    ):
        return <cnp.ndarray>old
    fresh = cnp.PyArray_EMPTY(1, cnp.PyArray_DIMS(source) + 1, cnp.PyArray_TYPE(source), 0)
    recent_rows[row_count] = fresh
    return <cnp.ndarray>fresh


cdef object row(array, index):
    """Return a copy of array[index], so that the caller may keep or change it."""
    cdef cnp.ndarray source, copy
    cdef size_t size
    cdef long long position = 0
    if has_row(array, 2, index, &position):
        source = <cnp.ndarray>array
        copy = empty_row(source)
        size = source.shape[1] * cnp.PyArray_ITEMSIZE(source)
        memcpy(copy.data, source.data + position * size, size)
        return copy
    value = array[index]
    return value.copy() if isinstance(value, cnp.ndarray) else value


def copy_of_row(array, index):
    """Return array[index].copy(), in a fraction of the time."""
    return row(array, index)


cdef inline int check_started(env, dict state) except -1:
    if get(env, state, at.TRIAL) is None and env.num_tr == 0:
        raise ResetNeeded(f"{type(env).__name__} has no trial yet. Call reset() before step().")
    return 0


cdef EnvScene spare = None  # the last step's scene, emptied


cdef StepRule rule_of(env, dict state):
    check_started(env, state)
    rule = env.step_rule
    if isinstance(rule, StepRule):
        return <StepRule>rule
    if rule is not None:
        raise TypeError(f"step_rule must be a rule such as FixateThenChoose(), not {rule!r}.")
    raise NotImplementedError(f"{type(env).__name__} needs a `_step` method or a `step_rule`.")


cdef dict apply_rule(env, dict state, action, double *reward, bint *ended):
    rule = rule_of(env, state)
    gt = gt_now(env, state) if get(env, state, at.HAS_GT) else None
    play(env, state, rule, get(env, state, at.T), gt, action, reward, ended)
    return {"new_trial": ended[0]} if gt is None else {"new_trial": ended[0], "gt": gt}


cdef inline int play(env, dict state, StepRule rule, t, gt, action, double *reward, bint *ended) except -1:
    """Play a rule for one step."""
    global spare
    cdef EnvScene scene = EnvScene.__new__(EnvScene) if spare is None else spare
    spare = None
    scene.env = env
    scene.state = state
    scene.rule = rule
    scene.time = t
    scene.gt = gt
    scene.reward, scene.ends_trial = 0, False
    if not read_number(t, &scene.t):
        scene.t = t
    scene.take(action)
    rule.apply(scene)
    reward[0], ended[0] = scene.reward, scene.ends_trial
    scene.env = scene.state = scene.gt = scene.actions = None
    spare = scene
    return 0


cdef inline bint peek_int(env, dict state, at.Field field, Py_ssize_t *out) noexcept:
    cdef PyObject *found = peek(env, state, field)
    cdef int overflow = 0
    if found == NULL or type(<object>found) is not int:
        return False
    out[0] = PyLong_AsLongAndOverflow(<object>found, &overflow)
    return overflow == 0 and -SHORT < out[0] < SHORT


cdef inline bint peek_time(env, dict state, at.Field field, double *out) noexcept:
    cdef PyObject *found = peek(env, state, field)
    return found != NULL and read_number(<object>found, out)


cdef inline bint read_clock(env, dict state) noexcept:
    """Bring the env's `clock` up to date. Return false unless its times are whole milliseconds."""
    cdef Clock *clock = &(<Notes>env).clock
    if clock.stamp == STAMP_OF(state) != 0:
        return True
    clock.stamp, clock.time = 0, peek(env, state, at.T)
    if not (
        peek_int(env, state, at.T, &clock.t)
        and peek_int(env, state, at.DT, &clock.dt)
        and peek_int(env, state, at.T_IND, &clock.index)
        and peek_time(env, state, at.TMAX, &clock.tmax)
    ):
        return False
    clock.ob = peek(env, state, at.OB)
    clock.gt = peek(env, state, at.GT) if peek(env, state, at.HAS_GT) == Py_True else NULL
    clock.stamp = STAMP_OF(state)
    return True


cdef inline int tick(env, dict state) except -1:
    """Move a clock that has just been read on by one step."""
    cdef Clock *clock = &(<Notes>env).clock
    cdef bint notes_hold = (<Notes>env).stamp == clock.stamp
    clock.stamp, clock.t, clock.index = 0, clock.t + clock.dt, clock.index + 1
    time = <object>clock.t
    put(env, state, at.T, time)
    put(env, state, at.T_IND, clock.index)
    if -SHORT < clock.t < SHORT:
        clock.time, clock.stamp = <PyObject *>time, STAMP_OF(state)
        if notes_hold:
            (<Notes>env).stamp = clock.stamp
    return 0


cdef object step(env, dict state, action):
    """Take the usual step, under a rule and with whole milliseconds, on C numbers. Pass on all others."""
    cdef double paid = 0
    cdef bint ended = False
    cdef PyObject *rule = (<Notes>env).rule
    cdef const Clock *clock = &(<Notes>env).clock
    if not (
        (<Notes>env).replaced & STEP_METHODS == 0
        and rule != NULL
        and isinstance(<object>rule, StepRule)
        and read_clock(env, state)
        and clock.gt != NULL  # so a trial has begun
        and is_known_label(<object>clock.gt, clock.index)
    ):
        return any_step(env, state, action)
    cdef Py_ssize_t label = (<cnp.int64_t *>(<cnp.ndarray>clock.gt).data)[clock.index]
    time = <object>clock.time
    play(env, state, <StepRule>rule, time, <object>PyTuple_GET_ITEM(LABELS, label), action, &paid, &ended)
    info = (<dict>PyTuple_GET_ITEM(INFOS, label)).copy()
    if ended:
        info["new_trial"] = True
    return advance(env, state, _OBNOW, paid if paid else NO_REWARD, False, False, info, ended)


cdef object any_step(env, dict state, action):
    cdef double paid = 0
    cdef bint ended = False
    if overridden(env, at.RULE_STEP):
        try:
            result = env._step(action)
        except (AttributeError, KeyError, TypeError):
            check_started(env, state)
            raise
        if len(result) != 5:
            result = env._five_values(result)
        ob, reward, terminated, truncated, info = result
        if type(info) is dict:
            ended = (<dict>info).setdefault("new_trial", False)
        else:
            ended = info.setdefault("new_trial", False)
        if get(env, state, at.HAS_GT) and "gt" not in info:
            info["gt"] = gt_now(env, state)
    else:
        info = apply_rule(env, state, action, &paid, &ended)
        ob, reward, terminated, truncated = _OBNOW, paid, False, False
    return advance(env, state, ob, reward, terminated, truncated, info, ended)


cdef inline object advance(env, dict state, ob, reward, terminated, truncated, info, bint ended):
    """Move the clock, start the next trial if this one is over, and return the step's five values."""
    cdef const Clock *clock = &(<Notes>env).clock
    if (
        ended
        or overridden(env, at.POST_STEP)
        or not read_clock(env, state)
        or not <double>clock.t + 2.0 * clock.dt <= clock.tmax
        or (ob is _OBNOW and clock.ob == NULL)
    ):
        return any_advance(env, state, ob, reward, terminated, truncated, info, ended)
    rows = <object>clock.ob if ob is _OBNOW else None
    tick(env, state)
    return row(rows, clock.index) if ob is _OBNOW else ob, reward, terminated, truncated, info


cdef inline object as_reported(env, trial):
    forms = (<SteppingBase>env)._uneven
    if forms is None or type(trial) is not dict:
        return trial
    trial = UnevenTrial(trial)
    trial.forms = forms
    return trial


cdef object any_advance(env, dict state, ob, reward, terminated, truncated, info, bint ended):
    dt = get(env, state, at.DT)
    t, index = later(get(env, state, at.T), dt), get(env, state, at.T_IND) + 1
    if not ended and is_over(t, dt, get(env, state, at.TMAX)):
        info["new_trial"] = True
        ended, reward = True, reward + get(env, state, at.R_TMAX)
    if ended:
        t = index = 0
    put(env, state, at.T, t)
    put(env, state, at.T_IND, index)
    if ended:
        performance = get(env, state, at.PERFORMANCE)
        info["performance"] = float(performance) if isinstance(performance, NUMBERS) else performance
        if get(env, state, at.NUM_TR) >= get(env, state, at.NUM_TR_EXP):
            truncated = True
        top = get(env, state, at.TOP)
        info["trial"] = as_reported(env, top.new_trial())
        put(env, state, at.PERFORMANCE, 0)
        if top is not env:
            env = <TrialBase?>top.unwrapped  # a schedule may have moved on to another task
        state = state_of(env)

    if overridden(env, at.POST_STEP):
        return env.post_step(env.ob[index] if ob is _OBNOW else ob, reward, terminated, truncated, info)
    return row(get(env, state, at.OB), index) if ob is _OBNOW else ob, reward, terminated, truncated, info


def assign(self, name, value):
    """Assign an attribute."""
    # This is the `__setattr__` of wrappers that may pass assignments on. What they hold already is theirs.
    if name in <dict>PyObject_GenericGetDict(self, NULL) or (<str?>name).startswith("_"):
        PyObject_GenericSetAttr(self, name, value)
    else:
        self._assign_new(name, value)


cdef unsigned int passing_versions[SLOTS]


cdef inline bint passes_steps(wrapper) noexcept:
    """Whether its class has `pass_step` as `step`, and keeps `env` in the __dict__."""
    cdef unsigned int version = VERSION_OF(wrapper)
    if version != 0 and passing_versions[version % SLOTS] == version:
        return True
    if _PyType_Lookup(type(wrapper), "step") != <PyObject *>PASS_STEP or _PyType_Lookup(type(wrapper), "env"):
        return False
    passing_versions[VERSION_OF(wrapper) % SLOTS] = VERSION_OF(wrapper)
    return True


def pass_step(self, action):
    """Take a step in the wrapped env."""
    # This is the `step` of wrappers that leave steps alone. It skips all such layers below, too.
    cdef PyObject *first
    cdef dict state
    cdef int depth
    env = self
    for depth in range(DEEPEST):
        state = <dict>PyObject_GenericGetDict(env, NULL) if passes_steps(env) else None
        if depth and (state is None or "step" in state):
            break
        first = NULL if state is None else entry_at(state, 0, <PyObject *>ENV)
        env = env.env if first == NULL else <object>first
        if isinstance(env, SteppingBase):
            state = state_of(env)
            return env.step(action) if overridden(env, at.STEP) else step(env, state, action)
    return env.step(action)


cdef class SteppingBase(TrialBase):
    """The compiled methods with which an agent plays a trial."""

    cdef public object _uneven  # see uneven_info.py. Each reset finds it again, so copies need none

    @property
    def ob_now(self):
        """A placeholder for `_step` to return. `step` puts the next observation in its place."""
        return _OBNOW

    @property
    def gt_now(self):
        """The ground truth of the current step."""
        return label_now(self, state_of(self))

    def _step(self, action):
        """Respond to an action with (ob, reward, terminated, truncated, info). The default is `step_rule`."""
        cdef double reward = 0
        cdef bint ended = False
        info = apply_rule(self, state_of(self), action, &reward, &ended)
        return _OBNOW, reward, False, False, info

    def _as_reported(self, trial):
        """Return what `info["trial"]` holds for this trial."""
        return as_reported(self, trial)

    def step(self, action, new_tr_fn=None):
        """Take an action, and return Gymnasium's (observation, reward, terminated, truncated, info).

        `info["new_trial"]` tells whether the trial has ended. If so, `info["performance"]` scores it,
        and the observation and `info["trial"]` belong to the next one. Older wrappers pass `new_tr_fn`,
        which then starts that trial.
        """
        if new_tr_fn is not None:
            return helpers.step(self, action, new_tr_fn)
        return step(self, state_of(self), action)

    post_step = staticmethod(helpers.post_step)


at.note_originals(SteppingBase)
cdef object PASS_STEP = pass_step
cdef tuple NUMBERS = (int, np.number, np.bool_)
