# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""The helpers of TrialEnv, typed for the common arguments.

Each typed path checks everything before it writes, and leaves all else to `general`, which defines
the result. A method that a task overrides is always reached through `general`, too.
"""

cimport numpy as cnp
from cpython.dict cimport PyDict_GetItemWithError
from cpython.object cimport PyObject
from libc.float cimport FLT_MAX
from libc.math cimport fabs, floor, trunc
from libc.string cimport memset

from neurogym_fast._base cimport attributes as at
from neurogym_fast._base.attributes cimport get, overridden, put, read_number, read_whole, state_of

from gymnasium import spaces

from neurogym_fast._random.random_state import FastRandomState
from neurogym_fast._task import helpers

cnp.import_array()

cdef enum:
    WIDEST = 512  # the most channels that a typed write handles
    MOST_PERIODS = 16  # in one call, on the quickest path
    LARGEST = 1 << 16  # the most values in an array that is cleared here; NumPy gets zeros from the system

cdef double SLACK = helpers.SLACK
cdef double EXACT = 2.0 ** 52
cdef object NO_VALUE = object(), SHAPE = spaces.Space.shape, BOX_SHAPE = spaces.Box.shape


cdef struct Block:
    # Rows of a C-contiguous float32 `ob`, and the channels to write in each. All lie inside the array.
    float *first
    Py_ssize_t rows
    Py_ssize_t stride
    Py_ssize_t width
    int channels[WIDEST]


cdef inline object lookup(mapping, key):
    """Return mapping[key] from a plain dict, else NO_VALUE."""
    if type(mapping) is not dict:
        return NO_VALUE
    cdef PyObject *found = PyDict_GetItemWithError(mapping, key)
    return NO_VALUE if found == NULL else <object>found


cdef inline bint read_duration(value, double *out) noexcept:
    return read_number(value, out) and 0 <= out[0] < EXACT


cdef inline bint read_whole_step(dt, double *out) noexcept:
    return read_duration(dt, out) and out[0] > 0 and out[0] == floor(out[0])


cdef bint is_inside(env, dict state, period, t) except -1:
    cdef double low = 0, high = 0, now = 0
    start, end = lookup(get(env, state, at.START_T), period), lookup(get(env, state, at.END_T), period)
    if read_number(start, &low) and read_number(end, &high) and read_number(t, &now):
        return low <= now < high
    return helpers.in_period(env, period, t)


cdef object sample_time(env, dict state, period):
    cdef double step = 0, time = 0
    dt = get(env, state, at.DT)
    timing = lookup(get(env, state, at.TIMING), period)
    if timing is NO_VALUE or not read_whole_step(dt, &step):
        return helpers.sample_time(env, period)
    if read_duration(timing, &time) and not 0 < time < step:
        if type(timing) is int and type(dt) is int and <long long>time % <long long>step == 0:
            return timing
        return timing // dt * dt
    if callable(timing):
        duration = timing()
    elif type(timing) is tuple and len(timing) == 2 and type(timing[0]) is str and timing[0] == "uniform":
        duration = get(env, state, at.RNG).uniform(*timing[1])
    elif type(timing) is tuple or type(timing) is list:
        duration = helpers._draw_duration(env, period, timing)
    else:
        return helpers.sample_time(env, period)
    if not read_duration(duration, &time):
        helpers.check_duration(period, duration)
    return duration // dt * dt


cdef bint add_fixed_periods(env, dict state, tuple periods, start) except -1:
    """Add a few periods whose timing is ints that dt divides. Otherwise add nothing and return False."""
    cdef Py_ssize_t i, time, step, latest, count = len(periods)
    cdef Py_ssize_t lengths[MOST_PERIODS]
    dt, longest, timing = get(env, state, at.DT), get(env, state, at.LONGEST), get(env, state, at.TIMING)
    if count > MOST_PERIODS or overridden(env, at.SAMPLE_TIME):
        return False
    step, time, latest = short_value(dt), short_value(start), short_value(longest)
    if step <= 0 or time < 0 or latest < 0:
        return False
    for i in range(count):
        lengths[i] = short_value(lookup(timing, periods[i]))
        if lengths[i] < 0 or lengths[i] % step:
            return False
    lasting, start_t = get(env, state, at.DURATION), get(env, state, at.START_T)
    end_t, start_ind = get(env, state, at.END_T), get(env, state, at.START_IND)
    end_ind, first = get(env, state, at.END_IND), <object>(time // step)
    for i in range(count):
        time += lengths[i]
        period, end, stop = periods[i], <object>time, <object>(time // step)
        store(lasting, period, lengths[i])
        store(start_t, period, start)
        store(end_t, period, end)
        store(start_ind, period, first)
        store(end_ind, period, stop)
        start, first = end, stop
    time = max(time, latest)
    put(env, state, at.LONGEST, time)
    put(env, state, at.TMAX, time // step * step)
    return True


cdef inline Py_ssize_t short_value(value) noexcept:
    """Return an int from 0 to 2**30, or a negative number for any other value."""
    cdef long long whole = 0
    return whole if type(value) is int and read_whole(value, &whole) and whole < 1 << 30 else -1


cdef int add_periods(env, dict state, tuple periods, durations, start, double step) except -1:
    """Add periods end to end. The caller has checked dt (`step`), start and the types of the names."""
    cdef Py_ssize_t i
    cdef double time = 0
    if durations is None and add_fixed_periods(env, state, periods, start):
        return 0
    cdef bint custom = overridden(env, at.SAMPLE_TIME)
    dt = get(env, state, at.DT)
    first = whole_steps(start, dt, step)
    for i, period in enumerate(periods):
        duration = None if durations is None else (<tuple>durations)[i]
        if duration is None:
            duration = env.sample_time(period) if custom else sample_time(env, state, period)
        elif not read_duration(duration, &time):
            helpers.check_duration(period, duration)
        end = start + duration
        stop = whole_steps(end, dt, step)
        store(get(env, state, at.DURATION), period, duration)
        store(get(env, state, at.START_T), period, start)
        store(get(env, state, at.END_T), period, end)
        store(get(env, state, at.START_IND), period, first)
        store(get(env, state, at.END_IND), period, stop)
        longest = get(env, state, at.LONGEST)
        if end > longest:
            put(env, state, at.LONGEST, end)
            put(env, state, at.TMAX, stop * dt)
        elif i == 0:
            put(env, state, at.TMAX, whole_steps(longest, dt, step) * dt)
        start, first = end, stop
    return 0


cdef inline int store(mapping, key, value) except -1:
    if type(mapping) is dict:
        (<dict>mapping)[key] = value
    else:
        mapping[key] = value
    return 0


cdef inline object whole_steps(time, dt, double step):
    cdef double value = 0
    if read_duration(time, &value):
        return <long long>(value / step)
    return int(time / dt)


cdef bint all_text(items) except -1:
    if not (type(items) is list or type(items) is tuple) or len(items) == 0:
        return False
    for item in items:
        if type(item) is not str:
            return False
    return True


cdef double count_steps(double time, double dt) noexcept:
    """As `helpers.count_steps`."""
    return trunc(time / dt + (0 if dt == floor(dt) else SLACK))


cdef object shape_of(space):
    """Return `space.shape`. Gymnasium's property is slow."""
    getter = getattr(type(space), "shape", None)
    return space._shape if getter is SHAPE or getter is BOX_SHAPE else space.shape


cdef object new_array(env, dict state, space):
    """Return zeros for one trial of values from `space`, or None for unusual spaces and times."""
    cdef cnp.npy_intp dims[2]
    cdef double time = 0, step = 0
    cdef long long width = 1
    shape, dtype = shape_of(space), space.dtype
    if type(shape) is not tuple or len(<tuple>shape) > 1 or not isinstance(dtype, cnp.dtype):
        return None
    if len(<tuple>shape) and not (read_whole((<tuple>shape)[0], &width) and width >= 0):
        return None
    longest, dt = get(env, state, at.LONGEST), get(env, state, at.DT)
    if not (read_duration(longest, &time) and read_duration(dt, &step)):
        return None
    cdef double steps = count_steps(time, step)
    cdef int type_number = (<cnp.dtype>dtype).type_num
    if not steps * max(width, 1) <= LARGEST or type_number > cnp.NPY_DOUBLE:
        return None
    if not cnp.PyArray_ISNBO((<cnp.dtype>dtype).byteorder):
        return None
    dims[0], dims[1] = <cnp.npy_intp>steps, width
    cdef cnp.ndarray array = cnp.PyArray_EMPTY(1 + len(<tuple>shape), dims, type_number, 0)
    memset(cnp.PyArray_DATA(array), 0, dims[0] * dims[1] * cnp.PyArray_ITEMSIZE(array))
    return array


cdef inline bint is_plain(array, int ndim, int type_number) noexcept:
    return (
        type(array) is cnp.ndarray
        and cnp.PyArray_NDIM(<cnp.ndarray>array) == ndim
        and cnp.PyArray_TYPE(<cnp.ndarray>array) == type_number
        and cnp.PyArray_ISCARRAY(<cnp.ndarray>array)
    )


cdef bint find_rows(env, dict state, period, Py_ssize_t size, Py_ssize_t *first, Py_ssize_t *rows) except -1:
    cdef long long start = 0, end = size
    if period is not None and not (
        read_whole(lookup(get(env, state, at.START_IND), period), &start)
        and read_whole(lookup(get(env, state, at.END_IND), period), &end)
    ):
        return False
    first[0], rows[0] = start, end - start
    return 0 <= start <= end <= size


cdef bint find_channels(where, Block *block) except -1:
    """List the channels, which must rise: NumPy adds only once to a channel that is repeated."""
    cdef Py_ssize_t i
    cdef long long channel = 0, stop = block.stride, last = -1
    cdef bint is_array = is_plain(where, 1, cnp.NPY_INTP)
    if is_array or type(where) is list:
        block.width = len(where)
        if not 0 < block.width <= WIDEST:
            return False
        for i in range(block.width):
            if is_array:
                channel = (<cnp.npy_intp *>cnp.PyArray_DATA(<cnp.ndarray>where))[i]
            elif not read_whole((<list>where)[i], &channel):
                return False
            if not last < channel < block.stride:
                return False
            block.channels[i] = last = channel
        return True
    if type(where) is range:
        if where.step != 1 or not (read_whole(where.start, &channel) and read_whole(where.stop, &stop)):
            return False
    elif read_whole(where, &channel):
        stop = channel + 1
    elif where is not None:
        return False
    if not (0 <= channel < stop <= block.stride and stop - channel <= WIDEST):
        return False
    block.width = stop - channel
    for i in range(block.width):
        block.channels[i] = channel + i
    return True


cdef object find_block(env, dict state, period, where, Block *block):
    """Describe a write to `ob`. Return the array, which the caller holds on to, or None."""
    cdef Py_ssize_t first
    if not (period is None or isinstance(period, str)):
        return None
    if isinstance(where, str):
        where = lookup(getattr(get(env, state, at.OBSERVATION_SPACE), "name", None), where)
        if where is NO_VALUE:
            return None
    if not get(env, state, at.OB_BUILT):
        if period is not None and lookup(get(env, state, at.START_IND), period) is NO_VALUE:
            return None
        env._init_ob()
    ob = get(env, state, at.OB)
    if not is_plain(ob, 2, cnp.NPY_FLOAT):
        return None
    block.stride = cnp.PyArray_DIM(<cnp.ndarray>ob, 1)
    if block.stride >= 2 ** 31 or not find_channels(where, block):
        return None
    if not find_rows(env, state, period, cnp.PyArray_DIM(<cnp.ndarray>ob, 0), &first, &block.rows):
        return None
    block.first = <float *>cnp.PyArray_DATA(<cnp.ndarray>ob) + first * block.stride
    return ob


cdef Py_ssize_t read_vector(value, double *out) noexcept:
    """Copy a list or float64 array of 2 to WIDEST numbers, and return their count. Otherwise return 0."""
    cdef Py_ssize_t i, count
    cdef bint is_array = is_plain(value, 1, cnp.NPY_DOUBLE)
    if not (is_array or type(value) is list):
        return 0
    count = cnp.PyArray_DIM(<cnp.ndarray>value, 0) if is_array else len(<list>value)
    if not 1 < count <= WIDEST:
        return 0
    for i in range(count):
        if is_array:
            out[i] = (<double *>cnp.PyArray_DATA(<cnp.ndarray>value))[i]
        elif not read_number((<list>value)[i], &out[i]):
            return 0
    return count


cdef bint write(env, dict state, value, period, where, bint reset) except -1:
    """Add a number or one vector to each row of a period. Return False, with nothing written, if unusual."""
    cdef Block block
    cdef double amounts[WIDEST]
    cdef Py_ssize_t _, i
    cdef Py_ssize_t count = 1 if read_number(value, amounts) else read_vector(value, amounts)
    ob = find_block(env, state, period, where, &block) if count else None
    if ob is None or (count != 1 and count != block.width):
        return False
    if count == 1:
        if type(value) is float or type(value) is int:  # NumPy gives Python numbers the array's precision
            amounts[0] = <float>amounts[0]
        for i in range(1, block.width):
            amounts[i] = amounts[0]
    cdef float *out = block.first
    for _ in range(block.rows):
        for i in range(block.width):
            out[block.channels[i]] = <float>((0.0 if reset else out[block.channels[i]]) + amounts[i])
        out += block.stride
    return True


cdef int add_ob(env, dict state, value, period, where, bint reset) except -1:
    if overridden(env, at.VIEW_OB):
        helpers._add_ob(env, value, period, where, reset)
        return 0
    for name in period if all_text(period) else (period,):
        if not write(env, state, value, name, where, reset):
            helpers._add_ob(env, value, name, where, reset)
    return 0


cdef bint write_noise(env, dict state, mu, sigma, period, where) except -1:
    cdef Block block
    cdef Py_ssize_t _, i
    cdef double mean = 0, scale = 0
    if not (read_number(mu, &mean) and read_number(sigma, &scale)):
        return False
    ob = None if overridden(env, at.VIEW_OB) else find_block(env, state, period, where, &block)
    if ob is None:
        return False
    rng = get(env, state, at.RNG)
    cdef bint single = type(rng) is not FastRandomState and hasattr(type(rng), "_stream")
    normal = rng.standard_normal(block.rows * block.width)
    if not is_plain(normal, 1, cnp.NPY_DOUBLE) or len(normal) != block.rows * block.width:
        raise TypeError(f"self.rng must be a NumPy generator, not {rng!r}.")
    cdef const double *z = <double *>cnp.PyArray_DATA(<cnp.ndarray>normal)
    cdef float *out = block.first
    for _ in range(block.rows):
        for i in range(block.width):
            if single:
                out[block.channels[i]] += <float>mean + <float>z[i] * <float>scale
            else:
                out[block.channels[i]] = <float>(out[block.channels[i]] + (mean + z[i] * scale))
        out += block.stride
        z += block.width
    return True


cdef bint write_label(env, dict state, value, period, where) except -1:
    cdef Py_ssize_t first, rows, row
    cdef long long label = 0
    if not read_whole(value, &label) or not (period is None or type(period) is str):
        return False
    if where is not None:
        labels = lookup(getattr(get(env, state, at.ACTION_SPACE), "name", None), where)
        if not (type(labels) is range or type(labels) is list or is_plain(labels, 1, cnp.NPY_INT64)):
            return False
        if not (0 <= label < len(labels) and read_whole(labels[label], &label)):
            return False
    gt = get(env, state, at.GT)
    if not (is_plain(gt, 1, cnp.NPY_INT64) and find_rows(env, state, period, len(gt), &first, &rows)):
        return False
    cdef cnp.int64_t *out = <cnp.int64_t *>cnp.PyArray_DATA(<cnp.ndarray>gt)
    for row in range(first, first + rows):
        out[row] = label
    return True


cdef bint write_target(env, dict state, value, period) except -1:
    """Set each row of a period in a `gt` of floats to a number or one vector. Return False if unusual."""
    cdef double amounts[WIDEST]
    cdef Py_ssize_t first, rows, row, i, width
    cdef Py_ssize_t count = 1 if read_number(value, amounts) else read_vector(value, amounts)
    gt = get(env, state, at.GT)
    if count == 0 or type(gt) is not cnp.ndarray or not (period is None or type(period) is str):
        return False
    cdef cnp.ndarray array = gt
    cdef int ndim = 2 if array.ndim == 2 else 1
    cdef bint single = is_plain(gt, ndim, cnp.NPY_FLOAT)
    if not (single or is_plain(gt, ndim, cnp.NPY_DOUBLE)):
        return False
    if not find_rows(env, state, period, len(gt), &first, &rows):
        return False
    width = array.shape[1] if ndim == 2 else 1
    if count != 1 and count != width:
        return False
    for i in range(count):
        if single and not fabs(amounts[i]) <= FLT_MAX:  # NumPy warns
            return False
    for row in range(first, first + rows):
        for i in range(width):
            if single:
                (<float *>array.data)[row * width + i] = <float>amounts[i if count > 1 else 0]
            else:
                (<double *>array.data)[row * width + i] = amounts[i if count > 1 else 0]
    return True


cdef class TrialBase(Notes):
    """The compiled methods with which a task describes a trial."""

    def new_trial(self, **kwargs):
        """Start a trial, and return the dict that describes it. Keywords go to `_new_trial`."""
        cdef object env = self
        state = state_of(env)
        put(env, state, at.LONGEST, 0)
        put(env, state, at.OB_BUILT, False)
        put(env, state, at.GT_BUILT, False)
        trial = env._new_trial(**kwargs) if kwargs else env._new_trial()
        if get(env, state, at.OB_BUILT) and len(get(env, state, at.OB)) == 0:
            raise helpers.empty_trial(env)
        put(env, state, at.TRIAL, trial)
        put(env, state, at.NUM_TR, get(env, state, at.NUM_TR) + 1)
        put(env, state, at.HAS_GT, get(env, state, at.GT_BUILT))
        return trial

    def sample_time(self, period):
        """Draw a duration for `period` from `timing`, in milliseconds rounded down to whole steps."""
        return sample_time(self, state_of(self), period)

    def add_period(self, period, duration=None, before=None, after=None, last_period=False):
        """Add a period to the trial, or a list of periods end to end.

        Args:
            period: A name or a list of names.
            duration: Milliseconds, or a list of them. None draws from `timing`.
            before: The period at whose start this one ends.
            after: The period at whose end this one starts, or a time. The default is time 0.
            last_period: Accepted for older tasks. It has no effect.
        """
        cdef double step = 0, time = 0
        state = state_of(self)
        start = 0 if after is None else after
        if isinstance(after, str):
            start = lookup(get(self, state, at.END_T), after)
        if (
            before is None
            and not get(self, state, at.OB_BUILT)
            and read_whole_step(get(self, state, at.DT), &step)
            and read_duration(start, &time)
        ):
            if type(period) is str:
                add_periods(self, state, (period,), (duration,), start, step)
                return
            if all_text(period) and not overridden(self, at.ADD_PERIOD):
                if duration is None or (type(duration) is list and len(duration) == len(period)):
                    add_periods(self, state, tuple(period), duration and tuple(duration), start, step)
                    return
        helpers.add_period(self, period, duration, before, after, last_period)

    def in_period(self, period, t=None):
        """Return whether time `t`, by default the current time, lies in `period`."""
        state = state_of(self)
        return is_inside(self, state, period, get(self, state, at.T) if t is None else t)

    def _init_ob(self):
        state = state_of(self)
        ob = new_array(self, state, get(self, state, at.OBSERVATION_SPACE))
        if ob is None or get(self, state, at.DEFAULT_OB_VALUE) is not None:
            if ob is None:
                helpers.check_size(self, "observation_space")
            helpers._init_ob(self)
        else:
            put(self, state, at.OB, ob)
            put(self, state, at.OB_BUILT, True)

    def _init_gt(self):
        state = state_of(self)
        gt = new_array(self, state, get(self, state, at.ACTION_SPACE))
        if gt is None:
            helpers.check_size(self, "action_space")
            helpers._init_gt(self)
        else:
            put(self, state, at.GT, gt)
            put(self, state, at.GT_BUILT, True)

    def view_ob(self, period=None):
        """Return the rows of `ob` in `period`, or all of them. Writing to the result changes `ob`."""
        cdef Py_ssize_t first, rows
        state = state_of(self)
        if not get(self, state, at.OB_BUILT):
            (<object>self)._init_ob()
        ob = get(self, state, at.OB)
        if period is None:
            return ob
        if type(period) is str and type(ob) is cnp.ndarray:
            if find_rows(self, state, period, len(ob), &first, &rows):
                return ob[first:first + rows]
        return helpers.view_ob(self, period)

    def view_groundtruth(self, period):
        """Return the rows of `gt` in `period`. Writing to the result changes `gt`."""
        return helpers.view_groundtruth(self, period)

    def _add_ob(self, value, period=None, where=None, reset=False):
        add_ob(self, state_of(self), value, period, where, reset)

    def add_ob(self, value, period=None, where=None):
        """Add `value` to the observations.

        Args:
            value: A number, an array that broadcasts to the selection, or a function of the selection.
            period: A name, a list of names, or None for the whole trial.
            where: A name from `observation_space`, a channel, a list of channels, or None for all.
        """
        state = state_of(self)
        if overridden(self, at.PRIVATE_ADD_OB):
            helpers.add_ob(self, value, period, where)
        else:
            add_ob(self, state, value, period, where, False)

    def set_ob(self, value, period=None, where=None):
        """Replace observations by `value`. The arguments are those of `add_ob`."""
        state = state_of(self)
        if overridden(self, at.PRIVATE_ADD_OB):
            helpers.set_ob(self, value, period, where)
        else:
            add_ob(self, state, value, period, where, True)

    def add_randn(self, mu=0, sigma=1, period=None, where=None):
        """Add fresh normal noise of mean `mu` and standard deviation `sigma`, selecting as `add_ob` does."""
        state = state_of(self)
        several = all_text(period) and not overridden(self, at.ADD_RANDN)
        for name in period if several else (period,):
            if not write_noise(self, state, mu, sigma, name, where):
                helpers.add_randn(self, mu, sigma, name, where)

    def set_groundtruth(self, value, period=None, where=None):
        """Set the correct response.

        Args:
            value: The label, or with `where` its position in that group of actions.
            period: A name, a list of names, or None for the whole trial.
            where: A name from `action_space`.
        """
        state = state_of(self)
        if not get(self, state, at.GT_BUILT):
            (<object>self)._init_gt()
        if write_label(self, state, value, period, where):
            return
        if where is not None or not write_target(self, state, value, period):
            helpers.set_groundtruth(self, value, period, where)


at.note_originals(TrialBase)
