# cython: auto_pickle=False
"""`step` for a single env: the dispatch to its rule or `_step`, the clock, and the change of trial."""

cimport cython
cimport numpy as cnp
from libc.math cimport floor, isnan
from libc.string cimport memcpy

from .rules cimport Scene, StepRule
from .trial cimport TrialBase, inside, overridden

import numpy as np
from gymnasium.error import ResetNeeded

from . import general
from .errors import unknown_name

cnp.import_array()

OBNOW = "ob_unknown_yet"
cdef object _OBNOW = OBNOW, int64 = np.int64


def read_action(action, space):
    """Return an action as a float array of the shape of `space`, or raise an error that says why not."""
    try:
        values = np.asarray(action.detach().cpu() if hasattr(action, "detach") else action)
    except ValueError:
        values = np.asarray(None)
    cdef bint numeric = values.dtype.kind in "biuf"
    if numeric and values.size == np.prod(space.shape) and not np.isnan(values).any():
        return values.astype(float).reshape(space.shape)
    if space.shape:
        wanted = f"an array of numbers with shape {space.shape}"
    else:
        wanted = f"one number from {space}" + (" (take argmax of a one-hot vector)" if values.ndim else "")
    raise (ValueError if numeric else TypeError)(f"The action must be {wanted}, not {action!r}.")


@cython.final
cdef class EnvScene(Scene):
    """Reads a rule's numbers from the env at the moment of use, so that edits take effect at once."""

    cdef object env, time, gt, actions
    cdef StepRule rule
    cdef double choice

    cdef int take(self, action) except -1:
        if type(action) is int or type(action) is int64 or (type(action) is float and not isnan(action)):
            self.choice = action
        else:
            self.actions = read_action(action, self.env.action_space).ravel()
        return 0

    cdef bint inside(self, int period) except -1:
        if overridden(self.env, "in_period", IN_PERIOD):
            return self.env.in_period(self.rule.periods[period])
        return inside(self.env, self.rule.periods[period], self.time)

    cdef bint is_last_step(self) except -1:
        dt = self.env.dt
        return later(later(self.time, dt), dt) > self.env.tmax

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


cdef object row(array, index):
    """Return a copy of array[index], so that the caller may keep or change it."""
    cdef cnp.ndarray source, copy
    cdef Py_ssize_t position
    if type(array) is cnp.ndarray and type(index) is int:
        source = <cnp.ndarray>array
        if source.ndim == 2 and cnp.PyArray_ISNUMBER(source) and cnp.PyArray_ISCARRAY_RO(source):
            position = index
            if 0 <= position < source.shape[0]:
                copy = cnp.PyArray_EMPTY(1, source.shape + 1, cnp.PyArray_TYPE(source), 0)
                memcpy(copy.data, source.data + position * cnp.PyArray_NBYTES(copy), cnp.PyArray_NBYTES(copy))
                return copy
    value = array[index]
    return value.copy() if isinstance(value, cnp.ndarray) else value


cdef int check_started(env) except -1:
    if env.trial is None and env.num_tr == 0:
        raise ResetNeeded(f"{type(env).__name__} has no trial yet. Call reset() before step().")
    return 0


cdef EnvScene apply_rule(env, action):
    check_started(env)
    rule = env.step_rule
    if not isinstance(rule, StepRule):
        if rule is not None:
            raise TypeError(f"step_rule must be a rule such as FixateThenChoose(), not {rule!r}.")
        raise NotImplementedError(f"{type(env).__name__} needs a `_step` method or a `step_rule`.")
    cdef EnvScene scene = EnvScene.__new__(EnvScene)
    scene.env, scene.rule, scene.time = env, rule, env.t
    scene.t = scene.time
    scene.take(action)
    if env._has_gt:
        scene.gt = env.gt_now
    scene.rule.apply(scene)
    return scene


cdef inline dict rule_info(EnvScene scene):
    if scene.gt is None:
        return {"new_trial": scene.ends_trial}
    return {"new_trial": scene.ends_trial, "gt": scene.gt}


cdef class SteppingBase(TrialBase):
    """The compiled methods with which an agent plays a trial."""

    @property
    def ob_now(self):
        """A placeholder for `_step` to return. `step` puts the next observation in its place."""
        return _OBNOW

    @property
    def gt_now(self):
        """The ground truth of the current step."""
        cdef object env = self
        return env.gt[env.t_ind]

    def _step(self, action):
        """Respond to an action with (ob, reward, terminated, truncated, info). The default is `step_rule`."""
        cdef EnvScene scene = apply_rule(self, action)
        return _OBNOW, scene.reward, False, False, rule_info(scene)

    def step(self, action):
        """Take an action, and return Gymnasium's (observation, reward, terminated, truncated, info).

        `info["new_trial"]` tells whether the trial has ended. If so, `info["performance"]` scores it,
        and the observation and `info["trial"]` belong to the next one.
        """
        cdef object env = self
        cdef EnvScene scene
        if overridden(env, "_step", STEP):
            try:
                result = env._step(action)
            except (AttributeError, KeyError, TypeError):
                check_started(env)
                raise
            if len(result) != 5:
                result = env._five_values(result)
            ob, reward, terminated, truncated, info = result
            if "new_trial" not in info:
                info["new_trial"] = False
            if env._has_gt and "gt" not in info:
                info["gt"] = env.gt_now
        else:
            scene = apply_rule(env, action)
            ob, reward, terminated, truncated, info = _OBNOW, scene.reward, False, False, rule_info(scene)

        dt = env.dt
        env.t = t = later(env.t, dt)
        env.t_ind = index = env.t_ind + 1
        showing = env
        if not info["new_trial"] and later(t, dt) > env.tmax:
            info["new_trial"] = True
            reward = reward + env.r_tmax
        if info["new_trial"]:
            performance = env.performance
            info["performance"] = float(performance) if isinstance(performance, NUMBERS) else performance
            if env.num_tr >= env.num_tr_exp:
                truncated = True
            env.t = env.t_ind = index = 0
            top = env._top
            info["trial"] = top.new_trial()
            env.performance = 0
            if top is not env:
                showing = top.unwrapped  # a schedule may have moved on to another task

        if overridden(showing, "post_step", POST_STEP):
            ob = showing.ob[index] if ob is _OBNOW else ob
            return showing.post_step(ob, reward, terminated, truncated, info)
        return row(showing.ob, index) if ob is _OBNOW else ob, reward, terminated, truncated, info

    @staticmethod
    def post_step(ob, reward, terminated, truncated, info):
        """Override this to change what `step` returns, once the next observation is known."""
        return ob, reward, terminated, truncated, info


cdef object STEP = SteppingBase.__dict__["_step"], POST_STEP = SteppingBase.__dict__["post_step"]
cdef object IN_PERIOD = TrialBase.__dict__["in_period"]
cdef tuple NUMBERS = (int, np.number, np.bool_)
