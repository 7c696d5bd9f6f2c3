# cython: auto_pickle=False
"""`step` for a single env: the dispatch to its rule or `_step`, the clock, and the change of trial."""

cimport cython
cimport numpy as cnp
from cpython.object cimport PyObject, PyObject_GenericGetAttr
from libc.math cimport floor, isnan
from libc.string cimport memcpy

from .attributes cimport (
    PyObject_GenericGetDict,
    _PyType_Lookup,
    get,
    overridden,
    put,
    read_number,
    read_whole,
    state_of,
)
from .rules cimport Scene, StepRule
from .trial cimport TrialBase, inside

import math

import numpy as np
from gymnasium.error import ResetNeeded

from . import general
from .errors import unknown_name

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    object PyArray_ToScalar(void *data, cnp.ndarray array)

cdef enum:
    DEEPEST = 16  # the most wrappers that one call skips

OBNOW = "ob_unknown_yet"
cdef object _OBNOW = OBNOW


cdef bint has_nan(cnp.ndarray numbers) noexcept:
    # The caller guarantees contiguous doubles.
    cdef Py_ssize_t i
    for i in range(cnp.PyArray_SIZE(numbers)):
        if isnan((<double *>numbers.data)[i]):
            return True
    return False


def read_action(action, space):
    """Return an action as a float array of the shape of `space`, or raise an error that says why not."""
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


@cython.final
cdef class EnvScene(Scene):
    """Reads a rule's numbers from the env at the moment of use, so that edits take effect at once."""

    cdef object env, time, gt, actions
    cdef dict state
    cdef StepRule rule
    cdef double choice

    cdef int take(self, action) except -1:
        if not read_number(action, &self.choice) or isnan(self.choice):
            self.actions = read_action(action, self.env.action_space).ravel()
        return 0

    cdef bint inside(self, int period) except -1:
        if overridden(self.env, self.state, "in_period", IN_PERIOD):
            return self.env.in_period(self.rule.periods[period])
        return inside(self.env, self.state, self.rule.periods[period], self.time)

    cdef bint is_last_step(self) except -1:
        dt = get(self.env, self.state, "dt")
        return is_over(later(self.time, dt), dt, get(self.env, self.state, "tmax"))

    cdef double action(self, int component) except? -1:
        if self.actions is None and component == 0:
            return self.choice
        if self.actions is None:
            read_action(self.choice, self.env.action_space)
        return self.actions[component]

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
    return general.snap(t + dt, dt)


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


cdef object label_now(env, dict state):
    cdef long long position = 0
    gt, index = get(env, state, "gt"), get(env, state, "t_ind")
    if has_row(gt, 1, index, &position):
        return PyArray_ToScalar(cnp.PyArray_GETPTR1(<cnp.ndarray>gt, position), <cnp.ndarray>gt)
    return gt[index]


cdef inline object gt_now(env, dict state):
    return label_now(env, state) if _PyType_Lookup(type(env), "gt_now") == <PyObject *>GT_NOW else env.gt_now


cdef object row(array, index):
    """Return a copy of array[index], so that the caller may keep or change it."""
    cdef cnp.ndarray source, copy
    cdef size_t size
    cdef long long position = 0
    if has_row(array, 2, index, &position):
        source = <cnp.ndarray>array
        copy = cnp.PyArray_EMPTY(1, source.shape + 1, cnp.PyArray_TYPE(source), 0)
        size = source.shape[1] * cnp.PyArray_ITEMSIZE(source)
        memcpy(copy.data, source.data + position * size, size)
        return copy
    value = array[index]
    return value.copy() if isinstance(value, cnp.ndarray) else value


cdef inline int check_started(env, dict state) except -1:
    if get(env, state, "trial") is None and env.num_tr == 0:
        raise ResetNeeded(f"{type(env).__name__} has no trial yet. Call reset() before step().")
    return 0


cdef EnvScene apply_rule(env, dict state, action):
    check_started(env, state)
    rule = env.step_rule
    if not isinstance(rule, StepRule):
        if rule is not None:
            raise TypeError(f"step_rule must be a rule such as FixateThenChoose(), not {rule!r}.")
        raise NotImplementedError(f"{type(env).__name__} needs a `_step` method or a `step_rule`.")
    cdef EnvScene scene = EnvScene.__new__(EnvScene)
    scene.env, scene.state, scene.rule, scene.time = env, state, <StepRule>rule, get(env, state, "t")
    if not read_number(scene.time, &scene.t):
        scene.t = scene.time
    scene.take(action)
    if get(env, state, "_has_gt"):
        scene.gt = gt_now(env, state)
    scene.rule.apply(scene)
    return scene


cdef inline dict rule_info(EnvScene scene):
    if scene.gt is None:
        return {"new_trial": scene.ends_trial}
    return {"new_trial": scene.ends_trial, "gt": scene.gt}


cdef object step(env, dict state, action):
    cdef EnvScene scene
    cdef bint ended
    if overridden(env, state, "_step", RULE_STEP):
        try:
            result = env._step(action)
        except (AttributeError, KeyError, TypeError):
            check_started(env, state)
            raise
        if len(result) != 5:
            result = env._five_values(result)
        ob, reward, terminated, truncated, info = result
        if "new_trial" not in info:
            info["new_trial"] = False
        if get(env, state, "_has_gt") and "gt" not in info:
            info["gt"] = gt_now(env, state)
        ended = info["new_trial"]
    else:
        scene = apply_rule(env, state, action)
        ob, reward, terminated, truncated, info = _OBNOW, scene.reward, False, False, rule_info(scene)
        ended = scene.ends_trial

    dt = get(env, state, "dt")
    t, index = later(get(env, state, "t"), dt), get(env, state, "t_ind") + 1
    if not ended and is_over(t, dt, get(env, state, "tmax")):
        info["new_trial"] = True
        ended, reward = True, reward + get(env, state, "r_tmax")
    if ended:
        t = index = 0
    put(env, state, "t", t)
    put(env, state, "t_ind", index)
    if ended:
        performance = get(env, state, "performance")
        info["performance"] = float(performance) if isinstance(performance, NUMBERS) else performance
        if get(env, state, "num_tr") >= get(env, state, "num_tr_exp"):
            truncated = True
        top = get(env, state, "_top")
        info["trial"] = top.new_trial()
        put(env, state, "performance", 0)
        if top is not env:
            env = top.unwrapped  # a schedule may have moved on to another task
            state = state_of(env)

    if overridden(env, state, "post_step", POST_STEP):
        return env.post_step(env.ob[index] if ob is _OBNOW else ob, reward, terminated, truncated, info)
    return row(get(env, state, "ob"), index) if ob is _OBNOW else ob, reward, terminated, truncated, info


def pass_step(self, action):
    """Take a step in the wrapped env."""
    # This is the `step` of wrappers that leave steps alone. It skips all such layers below, too.
    cdef PyObject *found = NULL
    cdef int _
    env = self
    for _ in range(DEEPEST):
        env = PyObject_GenericGetAttr(env, "env")
        found = _PyType_Lookup(type(env), "step")
        if found != <PyObject *>PASS_STEP or "step" in <dict?>PyObject_GenericGetDict(env, NULL):
            break
    if found == <PyObject *>STEP:
        state = state_of(env)
        if not overridden(env, state, "step", STEP):
            return step(env, state, action)
    return env.step(action)


cdef class SteppingBase(TrialBase):
    """The compiled methods with which an agent plays a trial."""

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
        cdef EnvScene scene = apply_rule(self, state_of(self), action)
        return _OBNOW, scene.reward, False, False, rule_info(scene)

    def step(self, action):
        """Take an action, and return Gymnasium's (observation, reward, terminated, truncated, info).

        `info["new_trial"]` tells whether the trial has ended. If so, `info["performance"]` scores it,
        and the observation and `info["trial"]` belong to the next one.
        """
        return step(self, state_of(self), action)

    @staticmethod
    def post_step(ob, reward, terminated, truncated, info):
        """Override this to change what `step` returns, once the next observation is known."""
        return ob, reward, terminated, truncated, info


cdef object STEP = SteppingBase.__dict__["step"], RULE_STEP = SteppingBase.__dict__["_step"]
cdef object POST_STEP = SteppingBase.__dict__["post_step"], GT_NOW = SteppingBase.__dict__["gt_now"]
cdef object PASS_STEP = pass_step
cdef object IN_PERIOD = TrialBase.__dict__["in_period"]
cdef tuple NUMBERS = (int, np.number, np.bool_)
