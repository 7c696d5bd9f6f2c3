"""What the helpers of `TrialEnv` mean, in plain Python and NumPy.

The compiled helpers take a typed path for common arguments and come here for all others, and for
every error. The planner reads this code in place of the compiled helpers.
"""

import math
from typing import Any

import numpy as np

from neurogym_fast._base.errors import InvalidOperationError, check_fits, suggestion, unknown_name
from neurogym_fast._base.layers import layers_in
from neurogym_fast._random.random_state import truncated_exponential

NUMBER = (int, float, np.integer, np.floating)
DISTRIBUTIONS = ("uniform", "choice", "truncated_exponential", "constant", "until")
MOST_STEPS = 10**8  # of one trial
# A fractional dt is not exact in binary, so times within this part of a step count as on the step.
SLACK = 1e-7
OBNOW = "ob_unknown_yet"


def count_steps(time: Any, dt: Any) -> int:
    """Return the number of whole steps in `time` milliseconds."""
    return int(time / dt) if dt % 1 == 0 else int(time / dt + SLACK)


def snap(time: Any, dt: Any) -> Any:
    """Remove the rounding error that a sum of fractional steps has gathered."""
    if dt % 1 == 0:
        return time
    on_grid = count_steps(time, dt) * dt
    return on_grid if abs(time - on_grid) < SLACK * dt else time


def new_trial(env: Any, **kwargs: Any) -> Any:
    env._tmax = 0
    env._ob_built = env._gt_built = False
    trial = env._new_trial(**kwargs)
    if env._ob_built and len(env.ob) == 0:
        raise empty_trial(env)
    env.trial = trial
    env.num_tr += 1
    env._has_gt = env._gt_built
    return trial


def five_values(result: Any) -> tuple[Any, ...]:
    """Turn the (ob, reward, done, info) of a `_step` for the old Gym into Gymnasium's five values."""
    if len(result) != 4:
        raise ValueError(
            f"_step must return (ob, reward, terminated, truncated, info), not {len(result)} values."
        )
    return (*result[:3], False, result[3])


def step(env: Any, action: Any, new_tr_fn: Any = None) -> tuple[Any, ...]:
    result = env._step(action)
    ob, reward, terminated, truncated, info = result if len(result) == 5 else five_values(result)
    info.setdefault("new_trial", False)
    if env._has_gt and "gt" not in info:
        info["gt"] = env.gt_now

    env.t = snap(env.t + env.dt, env.dt)
    env.t_ind = index = env.t_ind + 1
    if not info["new_trial"] and snap(env.t + env.dt, env.dt) > env.tmax:
        info["new_trial"] = True
        reward = reward + env.r_tmax

    source = env
    if info["new_trial"]:
        env.t = env.t_ind = index = 0
        score = env.performance
        info["performance"] = float(score) if isinstance(score, int | np.number | np.bool_) else score
        if env.num_tr >= env.num_tr_exp:
            truncated = True
        info["trial"] = env._as_reported(trial_source(env._top, new_tr_fn)())
        env.performance = 0
        source = env._top  # a schedule may have moved on to another task
    return finish_step(source, index, (ob, reward, terminated, truncated, info))


def finish_step(source: Any, index: int, result: tuple[Any, ...]) -> tuple[Any, ...]:
    task = source.unwrapped
    ob = task.ob[index] if result[0] is OBNOW else result[0]
    if task.post_step is post_step:
        return ob.copy() if result[0] is OBNOW else ob, *result[1:]
    return task.post_step(ob, *result[1:])


def post_step(ob: Any, reward: Any, terminated: Any, truncated: Any, info: Any) -> tuple[Any, ...]:
    """Override this to change what `step` returns, once the next observation is known."""
    return ob, reward, terminated, truncated, info


def trial_source(top: Any, new_tr_fn: Any) -> Any:
    """Return what starts the next trial. The `new_trial` of a layer inside `top` would skip the others."""
    owner = getattr(new_tr_fn, "__self__", None)
    is_inside = getattr(new_tr_fn, "__name__", "") == "new_trial" and any(owner is x for x in layers_in(top))
    return top.new_trial if new_tr_fn is None or is_inside else new_tr_fn


def empty_trial(env: Any) -> ValueError:
    return ValueError(
        f"A trial of {type(env).__name__} has zero steps at dt={env.dt}: its periods last {env._duration}. "
        "Add the periods before the inputs, make them longer, or lower dt."
    )


def check_duration(period: Any, duration: Any) -> None:
    if not 0 <= duration < np.inf:
        raise ValueError(f"Period {period!r} must last zero or more milliseconds, not {duration!r}.")


def sample_time(env: Any, period: Any) -> Any:
    if period not in env.timing:
        raise unknown_name("period", period, "add_period or sample_time", "timing", env.timing)
    timing = env.timing[period]
    fixed = isinstance(timing, NUMBER)
    duration = timing if fixed else _draw_duration(env, period, timing)
    check_duration(period, duration)
    dt = env.dt
    if fixed and 0 < duration < dt * (1 - SLACK):
        if period in env._cues:
            return dt
        env._notices.warn(
            f"Period {period!r} of {type(env).__name__} is shorter than dt={dt}, so it has zero steps and "
            "its inputs and labels never appear. Lower dt, or lengthen it in timing."
        )
    return duration // dt * dt if dt % 1 == 0 else count_steps(duration, dt) * dt


def _draw_duration(env: Any, period: Any, timing: Any) -> Any:
    if callable(timing):
        return timing()
    if isinstance(timing, np.ndarray) and timing.ndim == 0:
        return timing.item()
    check_timing_form(period, timing)
    if not isinstance(timing[0], str):
        return env.rng.choice(timing)
    kind, args = timing
    if kind == "uniform":
        return env.rng.uniform(*args)
    if kind == "choice":
        return env.rng.choice(args)
    if kind == "truncated_exponential":
        return trunc_exp(env.rng, *args)
    if kind == "constant":
        return args
    elapsed = count_steps(env._tmax, env.dt) * env.dt
    if snap(args, env.dt) < elapsed:
        raise ValueError(f"Period {period!r} cannot last until {args} ms: the trial is at {elapsed} ms.")
    return snap(args, env.dt) - elapsed


def trunc_exp(rng: Any, vmean: float, vmin: float = 0, vmax: float = np.inf) -> float:
    """Draw from an exponential distribution of mean `vmean`, cut to [vmin, vmax).

    Gives `vmax` when the interval is empty.
    """
    return truncated_exponential(rng, vmean, vmin, vmax)


def choose_other(rng: Any, options: Any, excluded: Any) -> Any:
    """Draw from `options` until the draw is not `excluded`. A plan needs no path for each further try."""
    while (drawn := rng.choice(options)) == excluded:
        if all(option == excluded for option in options):
            raise ValueError(f"There is nothing but {excluded} to choose from.")
    return drawn


def check_timing_form(period: Any, timing: Any) -> None:
    """Raise unless `timing` is a sequence of durations or a (distribution, arguments) pair."""
    if isinstance(timing, (str, dict)) or not hasattr(timing, "__getitem__") or len(timing) == 0:
        raise ValueError(
            f"timing[{period!r}] must be milliseconds, a list of them, a function, or a pair such as "
            f"('uniform', (200, 500)), not {timing!r}."
        )
    if isinstance(timing[0], str) and (timing[0] not in DISTRIBUTIONS or len(timing) != 2):
        raise ValueError(
            f"timing[{period!r}] is {timing!r}, but must be (distribution, arguments) with one of "
            f"{', '.join(DISTRIBUTIONS)}.{suggestion(timing[0], DISTRIBUTIONS)}"
        )


def add_period(
    env: Any,
    period: Any,
    duration: Any = None,
    before: Any = None,
    after: Any = None,
    last_period: bool = False,
) -> None:
    if env._ob_built:
        raise InvalidOperationError(
            f"add_period({period!r}) came after the observations were built. Add all periods first."
        )
    if not isinstance(period, str):
        _add_periods(env, period, duration, after, last_period)
        return
    if duration is None:
        duration = env.sample_time(period)
    else:
        check_duration(period, duration)
    env._duration[period] = duration

    dt = env.dt
    if after is not None:
        start = _edge(env.end_t, after, "add_period") if isinstance(after, str) else after
    elif before is not None:
        start = snap(_edge(env.start_t, before, "add_period") - duration, dt)
    else:
        start = 0
    end = snap(start + duration, dt)
    env.start_t[period], env.end_t[period] = start, end
    env.start_ind[period], env.end_ind[period] = count_steps(start, dt), count_steps(end, dt)
    if end > env._tmax:
        env._tmax = end
    env.tmax = count_steps(env._tmax, dt) * dt


def _add_periods(env: Any, periods: Any, durations: Any, after: Any, last_period: bool) -> None:
    if durations is None:
        durations = [None] * len(periods)
    elif not hasattr(durations, "__len__") or len(durations) != len(periods):
        raise ValueError(f"add_period needs one duration for each of {list(periods)}, not {durations!r}.")
    env.add_period(periods[0], duration=durations[0], after=after)
    for i in range(1, len(periods)):
        last = last_period and i == len(periods) - 1
        env.add_period(periods[i], duration=durations[i], after=periods[i - 1], last_period=last)


def _edge(edges: Any, period: Any, caller: str) -> Any:
    if period not in edges:
        raise unknown_name("period", period, caller, "this trial", edges)
    return edges[period]


def _rows(env: Any, array: Any, period: Any, caller: str) -> Any:
    start = _edge(env.start_ind, period, caller)
    if start < 0:
        raise ValueError(f"Period {period!r} starts at {env.start_t[period]} ms, before the trial does.")
    return array[start : env.end_ind[period]]


def _named(space: Any, where: Any, caller: str, owner: str) -> Any:
    names = getattr(space, "name", {})
    if where not in names:
        raise unknown_name("channel", where, caller, owner, names)
    return names[where]


def _each(period: Any) -> Any:
    return [period] if period is None or isinstance(period, str) else period


def in_period(env: Any, period: Any, t: Any = None) -> Any:
    if t is None:
        t = env.t
    return bool(_edge(env.start_t, period, "in_period") <= t < env.end_t[period])


def _trial_shape(env: Any, space: Any, name: str) -> tuple[int, ...]:
    if space.shape is None:
        raise ValueError(f"{name} has no shape, so a trial cannot be an array. Use Box or Discrete.")
    return (count_steps(env._tmax, env.dt), *space.shape)


def check_size(env: Any, name: str) -> None:
    """Refuse a trial that is too long for an array of this space. Plans leave this to the per-trial loop."""
    steps, *shape = _trial_shape(env, space := getattr(env, name), name)
    advice = "Raise dt, or shorten its periods."
    if steps > MOST_STEPS:
        raise MemoryError(
            f"At dt={env.dt} a trial has {steps:,} steps, above the limit of {MOST_STEPS:,}. {advice}"
        )
    if (nbytes := steps * math.prod(shape) * np.dtype(space.dtype).itemsize) > 1 << 27:
        check_fits(nbytes, f"At dt={env.dt} a trial of {steps:,} steps", advice)


def _init_ob(env: Any) -> None:
    space = env.observation_space
    shape = _trial_shape(env, space, "observation_space")
    if env._default_ob_value is None:
        env.ob = np.zeros(shape, space.dtype)
    else:
        env.ob = np.full(shape, env._default_ob_value, space.dtype)
    env._ob_built = True


def _init_gt(env: Any) -> None:
    env.gt = np.zeros(_trial_shape(env, env.action_space, "action_space"), env.action_space.dtype)
    env._gt_built = True


def view_ob(env: Any, period: Any = None) -> Any:
    if not env._ob_built:
        env._init_ob()
    return env.ob if period is None else _rows(env, env.ob, period, "view_ob")


def view_groundtruth(env: Any, period: Any) -> Any:
    if not env._gt_built:
        env._init_gt()
    return _rows(env, env.gt, period, "view_groundtruth")


def _ob_of(env: Any, period: Any, caller: str) -> Any:
    if period is not None:
        _edge(env.start_ind, period, caller)
    return env.view_ob(period=period)


def _misfit(error: Exception, caller: str, value: Any, period: Any, where: Any, target: Any) -> Exception:
    """Say which write failed. `target` is the array written to, or its part if that exists."""
    place = f"{caller} in period {period!r}" if period is not None else f"{caller} over the whole trial"
    if isinstance(error, IndexError):
        return IndexError(f"{place}: where={where!r} is not among the {target.shape[-1]} channels.")
    channel = "" if where is None else f", where={where!r}"
    return ValueError(
        f"{place}{channel}: a value of shape {np.shape(value)} does not fit shape {target.shape}. ({error})"
    )


def _add_ob(env: Any, value: Any, period: Any = None, where: Any = None, reset: bool = False) -> None:
    caller = "set_ob" if reset else "add_ob"
    channels = where
    if isinstance(where, str):
        channels = _named(env.observation_space, where, caller, "observation_space")
    index = ... if channels is None else (..., channels)
    for name in _each(period):
        ob = _ob_of(env, name, caller)
        try:
            if reset:
                ob[index] = 0
            part = ob[index]
        except IndexError as error:
            raise _misfit(error, caller, value, name, where, ob) from None
        amount = value(part) if callable(value) else value
        try:
            ob[index] += amount
        except ValueError as error:
            raise _misfit(error, caller, amount, name, where, part) from None


def add_ob(env: Any, value: Any, period: Any = None, where: Any = None) -> None:
    env._add_ob(value, period, where, reset=False)


def set_ob(env: Any, value: Any, period: Any = None, where: Any = None) -> None:
    env._add_ob(value, period, where, reset=True)


def add_randn(env: Any, mu: Any = 0, sigma: Any = 1, period: Any = None, where: Any = None) -> None:
    if not (period is None or isinstance(period, str)):
        for name in period:
            env.add_randn(mu, sigma, name, where)
        return
    ob = _ob_of(env, period, "add_randn")
    channels = where
    if isinstance(where, str):
        channels = _named(env.observation_space, where, "add_randn", "observation_space")
    index = ... if channels is None else (..., channels)
    try:
        part = ob[index]
    except IndexError as error:
        raise _misfit(error, "add_randn", sigma, period, where, ob) from None
    try:
        ob[index] += noise(env.rng, part, mu, sigma)
    except ValueError as error:
        raise _misfit(error, "add_randn", sigma if np.ndim(sigma) else mu, period, where, part) from None


def noise(rng: Any, like: Any, mu: Any, sigma: Any) -> Any:
    """Draw normal noise of the shape of `like`.

    Batches compute it in single precision for float32 inputs. The eager path has NeuroGym's doubles.
    """
    normal = rng.standard_normal(like.shape)
    single = like.dtype == np.float32 and hasattr(rng, "_stream")
    if single and isinstance(mu, NUMBER) and isinstance(sigma, NUMBER):
        return np.float32(mu) + normal.astype(np.float32) * np.float32(sigma)
    return mu + normal * sigma


def set_groundtruth(env: Any, value: Any, period: Any = None, where: Any = None) -> None:
    if not env._gt_built:
        env._init_gt()
    if where is not None:
        labels = _named(env.action_space, where, "set_groundtruth", "action_space")
        try:
            value = labels[value]
        except IndexError:
            raise IndexError(
                f"set_groundtruth: {value!r} is not a position among the {len(labels)} actions of {where!r}."
            ) from None
    if not (period is None or isinstance(period, str)):
        for name in period:
            env.set_groundtruth(value, name)
        return
    gt = env.gt if period is None else _rows(env, env.gt, period, "set_groundtruth")
    try:
        gt[:] = value
    except ValueError as error:
        raise _misfit(error, "set_groundtruth", value, period, where, gt) from None
