# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""The helpers of TrialEnv, typed for the common arguments.

Each typed path checks everything before it writes, and leaves all else to `general`, which defines
the result. A method that a task overrides is always reached through `general`, too.
"""

cimport numpy as cnp
from cpython.dict cimport PyDict_GetItemWithError
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport PyObject
from libc.math cimport floor, trunc

import numpy as np

from . import general

cnp.import_array()

cdef extern from "Python.h":
    PyObject *_PyType_Lookup(type cls, object name)

cdef enum:
    WIDEST = 512  # the most channels that a typed write handles

cdef double SLACK = general.SLACK
cdef double EXACT = 2.0 ** 52
cdef object float64 = np.float64, int64 = np.int64, NO_VALUE = object()


cdef struct Block:
    # Rows of a C-contiguous float32 `ob`, and the channels to write in each. All lie inside the array.
    float *first
    Py_ssize_t rows
    Py_ssize_t stride
    Py_ssize_t width
    int channels[WIDEST]


cdef bint overridden(env, str name, original) except -1:
    return _PyType_Lookup(type(env), name) != <PyObject *>original or name in <dict?>env.__dict__


cdef inline object lookup(mapping, key):
    """Return mapping[key] from a plain dict, else NO_VALUE."""
    if type(mapping) is not dict:
        return NO_VALUE
    cdef PyObject *found = PyDict_GetItemWithError(mapping, key)
    return NO_VALUE if found == NULL else <object>found


cdef inline bint is_number(value) except -1:
    if type(value) is float or type(value) is float64:
        return True
    return (type(value) is int or type(value) is int64) and fits(value)


cdef inline bint fits(value) except -1:
    cdef int overflow = 0
    cdef long long whole = PyLong_AsLongLongAndOverflow(value, &overflow)
    return overflow == 0 and -EXACT < whole < EXACT


cdef double count_steps(double time, double dt) noexcept:
    return trunc(time / dt) if dt == floor(dt) else trunc(time / dt + SLACK)


cdef inline bint is_whole_step(dt) except -1:
    return is_number(dt) and 0 < <double>dt < EXACT and <double>dt == floor(dt)


cdef inline bint is_duration(value) except -1:
    return is_number(value) and 0 <= <double>value < EXACT


cdef bint inside(env, period, t) except -1:
    start, end = lookup(env.start_t, period), lookup(env.end_t, period)
    if start is NO_VALUE or end is NO_VALUE:
        return general.in_period(env, period, t)
    if is_number(start) and is_number(end) and is_number(t):
        return <double>start <= <double>t < <double>end
    return start <= t < end


cdef object sample_time(env, period):
    dt = env.dt
    timing = lookup(env.timing, period)
    if timing is NO_VALUE or not is_whole_step(dt):
        return general.sample_time(env, period)
    if is_number(timing):
        if not is_duration(timing) or 0 < <double>timing < <double>dt:
            return general.sample_time(env, period)
        return timing // dt * dt
    if callable(timing):
        duration = timing()
    elif type(timing) is tuple and len(timing) == 2 and type(timing[0]) is str and timing[0] == "uniform":
        duration = env.rng.uniform(*timing[1])
    else:
        duration = general._draw_duration(env, period, timing)
    if not is_duration(duration):
        general.check_duration(period, duration)
    return duration // dt * dt


cdef int add_periods(env, periods, durations, start) except -1:
    """Add periods end to end. The caller has checked dt, start and the types of the names."""
    cdef Py_ssize_t i
    cdef bint custom = overridden(env, "sample_time", SAMPLE_TIME)
    dt = env.dt
    cdef double step = dt
    for i, period in enumerate(periods):
        duration = None if durations is None else durations[i]
        if duration is None:
            duration = env.sample_time(period) if custom else sample_time(env, period)
        if not is_duration(duration):
            general.check_duration(period, duration)
        end = start + duration
        env._duration[period] = duration
        env.start_t[period] = start
        env.end_t[period] = end
        env.start_ind[period] = whole_steps(start, step)
        env.end_ind[period] = whole_steps(end, step)
        longest = env._tmax
        if end > longest:
            env._tmax = longest = end
        env.tmax = whole_steps(longest, step) * dt
        start = end
    return 0


cdef inline object whole_steps(time, double dt):
    if is_duration(time):
        return <long long>(<double>time / dt)
    return int(time / dt)


cdef bint all_text(items) except -1:
    if not (type(items) is list or type(items) is tuple) or len(items) == 0:
        return False
    for item in items:
        if type(item) is not str:
            return False
    return True


cdef object new_array(env, space):
    """Return zeros for one trial of values from `space`, or None for unusual spaces and times."""
    cdef cnp.npy_intp dims[2]
    shape, dtype, tmax, dt = space.shape, space.dtype, env._tmax, env.dt
    if type(shape) is not tuple or len(<tuple>shape) > 1 or not isinstance(dtype, cnp.dtype):
        return None
    if not (is_duration(tmax) and is_duration(dt) and <double>dt > 0):
        return None
    cdef double steps = count_steps(tmax, dt)
    cdef int type_number = (<cnp.dtype>dtype).type_num
    if steps >= EXACT or type_number > cnp.NPY_DOUBLE or not dtype.isnative:
        return None
    dims[0] = <cnp.npy_intp>steps
    dims[1] = shape[0] if shape else 0
    return cnp.PyArray_ZEROS(1 + len(<tuple>shape), dims, type_number, 0)


cdef inline bint is_plain(array, int ndim, int type_number) noexcept:
    return (
        type(array) is cnp.ndarray
        and cnp.PyArray_NDIM(<cnp.ndarray>array) == ndim
        and cnp.PyArray_TYPE(<cnp.ndarray>array) == type_number
        and cnp.PyArray_ISCARRAY(<cnp.ndarray>array)
    )


cdef bint find_rows(env, period, Py_ssize_t length, Py_ssize_t *first, Py_ssize_t *rows) except -1:
    first[0], rows[0] = 0, length
    if period is None:
        return True
    start, end = lookup(env.start_ind, period), lookup(env.end_ind, period)
    if not (type(start) is int and type(end) is int and fits(start) and fits(end)):
        return False
    first[0] = start
    rows[0] = <Py_ssize_t>end - first[0]
    return first[0] >= 0 and rows[0] >= 0 and first[0] + rows[0] <= length


cdef bint find_channels(where, Block *block) except -1:
    """List the channels, which must rise: NumPy adds only once to a channel that is repeated."""
    cdef Py_ssize_t i, channel, last = -1
    if where is None:
        block.width = block.stride
        if block.width > WIDEST:
            return False
        for i in range(block.width):
            block.channels[i] = i
        return True
    if type(where) is int or type(where) is int64:
        if not is_number(where) or not 0 <= <Py_ssize_t>where < block.stride:
            return False
        block.width, block.channels[0] = 1, where
        return True
    cdef bint is_array = is_plain(where, 1, cnp.NPY_INTP)
    if not (is_array or type(where) is range or type(where) is list):
        return False
    block.width = len(where)
    if not 0 < block.width <= WIDEST:
        return False
    if type(where) is range:
        if where.step != 1 or not fits(where.start):
            return False
        last = <Py_ssize_t>where.start - 1
    for i in range(block.width):
        if is_array:
            channel = (<cnp.npy_intp *>cnp.PyArray_DATA(<cnp.ndarray>where))[i]
        elif type(where) is range:
            channel = last + 1
        else:
            item = (<list>where)[i]
            if type(item) is not int or not fits(item):
                return False
            channel = item
        if channel < 0 or not last < channel < block.stride:
            return False
        block.channels[i] = last = channel
    return True


cdef object find_block(env, period, where, Block *block):
    """Describe a write to `ob`. Return the array, which the caller holds on to, or None."""
    cdef Py_ssize_t first
    if not (period is None or isinstance(period, str)):
        return None
    if not env._ob_built:
        if period is not None and lookup(env.start_ind, period) is NO_VALUE:
            return None
        env._init_ob()
    ob = env.ob
    if not is_plain(ob, 2, cnp.NPY_FLOAT):
        return None
    if isinstance(where, str):
        where = lookup(getattr(env.observation_space, "name", None), where)
    block.stride = cnp.PyArray_DIM(<cnp.ndarray>ob, 1)
    if block.stride >= 2 ** 31 or not find_channels(where, block):
        return None
    if not find_rows(env, period, cnp.PyArray_DIM(<cnp.ndarray>ob, 0), &first, &block.rows):
        return None
    block.first = <float *>cnp.PyArray_DATA(<cnp.ndarray>ob) + first * block.stride
    return ob


cdef bint write(env, value, period, where, bint reset) except -1:
    """Add a number or one vector to each row of a period. Return False, with nothing written, if unusual."""
    cdef Block block
    cdef double amounts[WIDEST]
    cdef Py_ssize_t row, i
    cdef bint scalar = is_number(value)
    if not (scalar or is_plain(value, 1, cnp.NPY_DOUBLE)):
        return False
    ob = find_block(env, period, where, &block)
    if ob is None:
        return False
    if scalar:
        amounts[0] = value
        if type(value) is float or type(value) is int:  # NumPy gives Python numbers the array's precision
            amounts[0] = <float>amounts[0]
        for i in range(1, block.width):
            amounts[i] = amounts[0]
    elif block.width == cnp.PyArray_DIM(<cnp.ndarray>value, 0) > 1:
        for i in range(block.width):
            amounts[i] = (<double *>cnp.PyArray_DATA(<cnp.ndarray>value))[i]
    else:
        return False
    cdef float *out = block.first
    for row in range(block.rows):
        for i in range(block.width):
            out[block.channels[i]] = <float>((0.0 if reset else out[block.channels[i]]) + amounts[i])
        out += block.stride
    return True


cdef int add_ob(env, value, period, where, bint reset) except -1:
    if overridden(env, "view_ob", VIEW_OB):
        general._add_ob(env, value, period, where, reset)
    elif all_text(period):
        for name in period:
            add_ob(env, value, name, where, reset)
    elif not write(env, value, period, where, reset):
        general._add_ob(env, value, period, where, reset)
    return 0


cdef bint write_noise(env, mu, sigma, period, where) except -1:
    cdef Block block
    cdef Py_ssize_t row, i
    if not (is_number(mu) and is_number(sigma)) or overridden(env, "view_ob", VIEW_OB):
        return False
    ob = find_block(env, period, where, &block)
    if ob is None:
        return False
    rng = env.rng
    cdef bint single = _PyType_Lookup(type(rng), "_stream") != NULL
    normal = rng.standard_normal(block.rows * block.width)
    if not is_plain(normal, 1, cnp.NPY_DOUBLE) or len(normal) != block.rows * block.width:
        raise TypeError(f"self.rng must be a NumPy generator, not {rng!r}.")
    cdef const double *z = <double *>cnp.PyArray_DATA(<cnp.ndarray>normal)
    cdef double mean = mu, scale = sigma
    cdef float *out = block.first
    for row in range(block.rows):
        for i in range(block.width):
            if single:
                out[block.channels[i]] += <float>mean + <float>z[i] * <float>scale
            else:
                out[block.channels[i]] = <float>(out[block.channels[i]] + (mean + z[i] * scale))
        out += block.stride
        z += block.width
    return True


cdef bint write_label(env, value, period, where) except -1:
    cdef Py_ssize_t first, rows, row
    if not (type(value) is int or type(value) is int64) or not (period is None or type(period) is str):
        return False
    if where is not None:
        labels = lookup(getattr(env.action_space, "name", None), where)
        if not (type(labels) is range or type(labels) is list) or not 0 <= value < len(labels):
            return False
        value = labels[value]
    gt = env.gt
    if not ((type(value) is int or type(value) is int64) and fits(value) and is_plain(gt, 1, cnp.NPY_INT64)):
        return False
    cdef cnp.int64_t label = value
    if not find_rows(env, period, len(gt), &first, &rows):
        return False
    cdef cnp.int64_t *out = <cnp.int64_t *>cnp.PyArray_DATA(<cnp.ndarray>gt)
    for row in range(first, first + rows):
        out[row] = label
    return True


cdef class TrialBase:
    """The compiled methods with which a task describes a trial."""

    def new_trial(self, **kwargs):
        """Start a trial, and return the dict that describes it. Keywords go to `_new_trial`."""
        cdef object env = self
        env._tmax = 0
        env._ob_built = env._gt_built = False
        trial = env._new_trial(**kwargs) if kwargs else env._new_trial()
        if env._ob_built and len(env.ob) == 0:
            raise general.empty_trial(env)
        env.trial = trial
        env.num_tr += 1
        env._has_gt = env._gt_built
        return trial

    def sample_time(self, period):
        """Draw a duration for `period` from `timing`, in milliseconds rounded down to whole steps."""
        return sample_time(self, period)

    def add_period(self, period, duration=None, before=None, after=None, last_period=False):
        """Add a period to the trial, or a list of periods end to end.

        Args:
            period: A name or a list of names.
            duration: Milliseconds, or a list of them. None draws from `timing`.
            before: The period at whose start this one ends.
            after: The period at whose end this one starts, or a time. The default is time 0.
            last_period: Accepted for older tasks. It has no effect.
        """
        cdef object env = self
        start = 0 if after is None else lookup(env.end_t, after) if isinstance(after, str) else after
        if before is None and not env._ob_built and is_whole_step(env.dt) and is_duration(start):
            if type(period) is str:
                add_periods(env, (period,), (duration,), start)
                return
            if all_text(period) and not overridden(env, "add_period", ADD_PERIOD):
                if duration is None or (type(duration) is list and len(duration) == len(period)):
                    add_periods(env, period, duration, start)
                    return
        general.add_period(env, period, duration, before, after, last_period)

    def in_period(self, period, t=None):
        """Return whether time `t`, by default the current time, lies in `period`."""
        cdef object env = self
        return inside(env, period, env.t if t is None else t)

    def _init_ob(self):
        cdef object env = self
        ob = new_array(env, env.observation_space) if env._default_ob_value is None else None
        if ob is None:
            general._init_ob(env)
        else:
            env.ob, env._ob_built = ob, True

    def _init_gt(self):
        cdef object env = self
        gt = new_array(env, env.action_space)
        if gt is None:
            general._init_gt(env)
        else:
            env.gt, env._gt_built = gt, True

    def view_ob(self, period=None):
        """Return the rows of `ob` in `period`, or all of them. Writing to the result changes `ob`."""
        cdef object env = self
        cdef Py_ssize_t first, rows
        if not env._ob_built:
            env._init_ob()
        ob = env.ob
        if type(period) is str and type(ob) is cnp.ndarray and find_rows(env, period, len(ob), &first, &rows):
            return ob[first:first + rows]
        return general.view_ob(env, period)

    def view_groundtruth(self, period):
        """Return the rows of `gt` in `period`. Writing to the result changes `gt`."""
        return general.view_groundtruth(self, period)

    def _add_ob(self, value, period=None, where=None, reset=False):
        add_ob(self, value, period, where, reset)

    def add_ob(self, value, period=None, where=None):
        """Add `value` to the observations.

        Args:
            value: A number, an array that broadcasts to the selection, or a function of the selection.
            period: A name, a list of names, or None for the whole trial.
            where: A name from `observation_space`, a channel, a list of channels, or None for all.
        """
        if overridden(self, "_add_ob", PRIVATE_ADD_OB):
            general.add_ob(self, value, period, where)
        else:
            add_ob(self, value, period, where, False)

    def set_ob(self, value, period=None, where=None):
        """Replace observations by `value`. The arguments are those of `add_ob`."""
        if overridden(self, "_add_ob", PRIVATE_ADD_OB):
            general.set_ob(self, value, period, where)
        else:
            add_ob(self, value, period, where, True)

    def add_randn(self, mu=0, sigma=1, period=None, where=None):
        """Add fresh normal noise of mean `mu` and standard deviation `sigma`, selecting as `add_ob` does."""
        if all_text(period) and not overridden(self, "add_randn", ADD_RANDN):
            for name in period:
                if not write_noise(self, mu, sigma, name, where):
                    general.add_randn(self, mu, sigma, name, where)
        elif not write_noise(self, mu, sigma, period, where):
            general.add_randn(self, mu, sigma, period, where)

    def set_groundtruth(self, value, period=None, where=None):
        """Set the correct response.

        Args:
            value: The label, or with `where` its position in that group of actions.
            period: A name, a list of names, or None for the whole trial.
            where: A name from `action_space`.
        """
        cdef object env = self
        if not env._gt_built:
            env._init_gt()
        if not write_label(env, value, period, where):
            general.set_groundtruth(env, value, period, where)


cdef object SAMPLE_TIME = TrialBase.__dict__["sample_time"], ADD_PERIOD = TrialBase.__dict__["add_period"]
cdef object VIEW_OB = TrialBase.__dict__["view_ob"], ADD_RANDN = TrialBase.__dict__["add_randn"]
cdef object PRIVATE_ADD_OB = TrialBase.__dict__["_add_ob"]
