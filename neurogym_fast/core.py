"""The base classes of tasks and wrappers."""

import copy
import copyreg
import inspect
import sys
from typing import Any, Self

import gymnasium as gym
import numpy as np

from neurogym_fast._base.copying import copy_env, without_hooks
from neurogym_fast._base.errors import InvalidOperationError, Notices, check_number
from neurogym_fast._base.iterators import make_itertools_copyable
from neurogym_fast._base.layers import first_with, layers_in, tasks_in, wrappers_in_reset
from neurogym_fast._base.pickling import portable
from neurogym_fast._random.random_state import FastRandomState
from neurogym_fast._random.seeding import note_seed_argument
from neurogym_fast._task import helpers
from neurogym_fast._task.assigning import assign_new, set_inside
from neurogym_fast._task.hidden_step import reset_around, resetting, take_hidden_step
from neurogym_fast._task.old_gym_adapters import adapt, parents_for
from neurogym_fast._task.rules import StepRule
from neurogym_fast._task.stepping import OBNOW, SteppingBase, assign
from neurogym_fast._task.trial import TrialBase
from neurogym_fast._task.uneven_info import Forms

__all__ = [
    "METADATA_DEF_KEYS",
    "OBNOW",
    "BaseEnv",
    "EnvMeta",
    "InvalidOperationError",
    "Trial",
    "TrialEnv",
    "TrialWrapper",
    "env_string",
]

make_itertools_copyable()

METADATA_DEF_KEYS = ["description", "paper_name", "paper_link", "timing", "tags"]

Trial = dict[str, Any]
"""What `_new_trial` returns: the conditions of one trial."""


def env_string(env: Any, short: bool = False) -> str:
    """Describe a task in Markdown: its documentation, paper, rewards and tags."""
    name = type(env).__name__
    if short:
        return f"<{name}>"

    def one_line(text: Any) -> str:
        return " ".join(str(text).split())

    metadata = env.metadata
    paper = one_line(metadata.get("paper_name") or "Missing paper name")
    link = metadata.get("paper_link")
    lines = [f"### {name}", f"Doc: {env.__doc__}", "Reference paper "]
    lines += [f"[{paper}]({link})"] if link else [paper, "Missing paper link"]
    if env.rewards is not None:
        lines += ["", "Reward structure "]
        is_table = isinstance(env.rewards, dict)
        lines += [f"{k} : {v}" for k, v in env.rewards.items()] if is_table else [str(env.rewards)]
    if others := [key for key in metadata if key not in (*METADATA_DEF_KEYS, "render_modes")]:
        lines += ["", "Other parameters: ", *(f"{key} : {one_line(metadata[key])}" for key in others)]
    if "tags" in metadata:
        lines += ["", f"Tags: {', '.join(metadata['tags'])}."]
    return "\n".join(lines) + "\n"


class _Copyable:
    """Copies and pickles in which lambdas, such as those in `timing`, belong to the copy."""

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return copy_env(self, memo)

    def __copy__(self) -> Self:
        duplicate = type(self).__new__(type(self))
        vars(duplicate).update(without_hooks(vars(self)))
        return duplicate

    def __reduce_ex__(self, protocol: Any) -> Any:
        if type(self).__reduce__ is not object.__reduce__:
            return self.__reduce__()
        return copyreg.__newobj__, (type(self),), portable(without_hooks(self.__getstate__()))  # type: ignore[attr-defined]


class _TaskMeta(type):
    """Takes `render_mode=None`, which Gymnasium's users pass to any env, and adapts an older `reset`."""

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        if kwargs.get("render_mode", "") is None and not _names_render_mode(cls):
            del kwargs["render_mode"]
        env = super().__call__(*args, **kwargs)
        adapt([env])
        return env


def _names_render_mode(cls: type) -> bool:
    for base in cls.__mro__:
        if inspect.isfunction(init := vars(base).get("__init__")):
            parameters = inspect.signature(init).parameters
            if "render_mode" in parameters or all(p.kind is not p.VAR_KEYWORD for p in parameters.values()):
                return "render_mode" in parameters
    return False


class BaseEnv(_Copyable, gym.Env):
    """A Gymnasium environment with a time step `dt`, in milliseconds, and a generator `rng`."""

    reward_range = (-np.inf, np.inf)  # Gymnasium dropped it in 1.0, but older wrappers read it

    def __init__(self, dt: float = 100) -> None:
        super().__init__()
        check_number("dt", dt)
        self.dt = dt
        self.t: float = 0
        self.t_ind = 0
        self.tmax: float = 10000
        self.performance: float = 0
        self.rewards: Any = {}
        self.rng: np.random.RandomState = FastRandomState()

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if isinstance(cls.metadata, dict) and "render_modes" not in cls.metadata:
            cls.metadata = {**cls.metadata, "render_modes": []}  # Gymnasium insists on the key

    def seed(self, seed: int | None = None) -> list[int | None]:
        """Seed `rng` and the action space."""
        if seed is None and hasattr(getattr(self, "rng", None), "_stream"):
            self.rng.seed(None)  # in a batch, fresh draws are those of the dataset's seed
        else:
            self.rng = FastRandomState(seed)
        if getattr(self, "action_space", None) is not None:
            self.action_space.seed(None if seed is None else int(seed))
        return [seed]


class EnvMeta(_TaskMeta):
    """Checks a task once its `__init__` has run."""

    def __new__(mcs, name: str, bases: tuple[type, ...], namespace: dict[str, Any], **kwargs: Any) -> Any:
        # A class made by calling `type` would count as of this module, and so as built in.
        namespace = {"__module__": sys._getframe(1).f_globals.get("__name__")} | namespace
        return super().__new__(mcs, name, (*parents_for(namespace), *bases), namespace, **kwargs)

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        env = super().__call__(*args, **kwargs)
        env._post_init()
        note_seed_argument(env, kwargs)
        return env


class TrialEnv(SteppingBase, BaseEnv, metaclass=EnvMeta):  # type: ignore[misc]
    """A task made of trials.

    A subclass sets the spaces and `timing` in `__init__`, describes a trial in `_new_trial`, and either
    names a `step_rule` or writes `_step`.

    Args:
        dt: Milliseconds per step.
        num_trials_before_reset: The number of trials after which `step` reports `truncated`.
        r_tmax: The reward for letting a trial run out.

    Attributes:
        timing: For each period, its duration in milliseconds: a number, a list to choose from, a
            function, or a pair such as `("uniform", (200, 500))`.
        ob: The observations of the current trial, one row a step. Each trial has a new array.
        gt: The ground truth of the current trial, likewise.
        trial: What `_new_trial` returned.
    """

    step_rule: StepRule | None = None
    _cues: tuple[str, ...] = ()  # periods that last at least one step, however large dt is
    _uneven_keys: Forms | None = None  # those of `trial` whose values differ in type or shape

    ob: np.ndarray
    gt: np.ndarray

    def __init__(self, dt: float = 100, num_trials_before_reset: int = 10000000, r_tmax: float = 0) -> None:
        super().__init__(dt=dt)
        self.r_tmax = r_tmax
        self.num_tr = 0
        self.num_tr_exp = num_trials_before_reset
        self.trial: Any = None
        self.timing: dict[str, Any] = {}
        self.start_t: dict[str, Any] = {}
        self.end_t: dict[str, Any] = {}
        self.start_ind: dict[str, int] = {}
        self.end_ind: dict[str, int] = {}
        self._duration: dict[str, Any] = {}
        self._tmax: float = 0
        self._ob_built = self._gt_built = self._has_gt = False
        self._default_ob_value: Any = None
        self._top: Any = self
        self._notices = Notices()

    def __str__(self) -> str:
        return env_string(self, short=True)

    def _post_init(self, allow_empty_timing: bool = True) -> None:
        """Reject durations that can never work. Tasks may keep other things in `timing`, too."""
        for period, timing in (getattr(self, "timing", None) or {}).items():
            for duration in _stated_durations(timing):
                helpers.check_duration(period, duration)

    def _new_trial(self, **kwargs: Any) -> Any:
        """Draw a trial, describe it with the helpers, and return a dict of its conditions."""
        raise NotImplementedError(f"{type(self).__name__} needs a `_new_trial` method.")

    def _five_values(self, result: Any) -> tuple[Any, ...]:
        return helpers.five_values(result)

    def seed(self, seed: int | None = None) -> list[int | None]:
        """Seed `rng`, the action space, and the distributions in `timing`."""
        previous = getattr(self, "rng", None)
        super().seed(seed)
        distributions = {id(item): item for item in self.timing.values() if hasattr(item, "seed")}
        seeded = 0
        for distribution in distributions.values():
            if getattr(distribution, "rng", None) is previous:
                distribution.rng = self.rng
                continue
            # The first has NeuroGym's stream. With the same seed, the others would repeat its draws.
            if seed is None or seeded == 0:
                distribution.seed(seed)
            else:
                distribution.seed(int(np.random.SeedSequence([seed, seeded]).generate_state(1)[0]))
            seeded += 1
        return [seed]

    def reset(  # type: ignore[override]
        self, seed: int | None = None, options: dict[str, Any] | None = None, **more: Any
    ) -> tuple[Any, dict[str, Any]]:
        """Start the first trial, and return its observation after one step, as NeuroGym does.

        Args:
            seed: If given, `seed(seed)` is called first.
            options: `{"no_step": True}` returns the trial's first observation and takes no step.
                `{"step_fn": f}` takes that step through `f`.
            **more: The same keys, as keywords.
        """
        if unknown := more.keys() - {"no_step", "step_fn", "new_tr_fn"}:
            raise TypeError(f"reset() takes seed and options, not {', '.join(sorted(unknown))}.")
        reset, callers = reset_around(self), wrappers_in_reset(self)
        given = {**(options or {}), **more}
        options = (reset.options if reset else {}) | {k: v for k, v in given.items() if v is not None}
        adapt(callers)
        in_batch = hasattr(self.rng, "_stream")  # batches never step
        if seed is not None:
            gym.Env.reset(self, seed=int(seed))
            self.seed(seed)
        self._uneven = self._uneven_keys
        self.num_tr = 0
        self.t = self.t_ind = 0
        self.performance = 0
        helpers.trial_source(self._top, options.get("new_tr_fn"))()
        if reset is not None:
            reset.stepped = not options.get("no_step")
        if options.get("no_step") or in_batch:
            ob = getattr(self._top.unwrapped, "ob", None)
            space = self.observation_space
            return (np.zeros(space.shape or (), space.dtype) if ob is None else ob[0].copy()), {}
        return take_hidden_step(self, options.get("step_fn"), callers), {}

    def render(self, mode: str = "human") -> None:
        """Do nothing: tasks are drawn by `plot_env`."""

    def set_top(self, wrapper: Any) -> None:
        """Make `wrapper` the one that `step` and `reset` ask for each new trial."""
        self._top = wrapper

    def trial_length_stats(self, num_trials: int = 10000) -> dict[str, Any]:
        """Return the "mean", "std", "percentile_95" and "max" of trial lengths, in steps.

        The trials come from a copy, so the current trial and the random stream stay as they are.
        """
        return _trial_length_stats(self, num_trials)


def _show_sources() -> None:
    """Let `inspect.getsource` find the Python form of each compiled method, as it does for NeuroGym's."""
    for name, method in (vars(TrialBase) | {"step": vars(SteppingBase)["step"]}).items():
        if callable(method) and not name.startswith("__"):
            method.__signature__ = inspect.signature(method)  # type: ignore[attr-defined]
            method.__wrapped__ = getattr(helpers, name)  # type: ignore[attr-defined]


_show_sources()


def _trial_length_stats(original: Any, num_trials: int) -> dict[str, Any]:
    check_number("num_trials", num_trials)
    env = copy.deepcopy(original)
    shared_stream = np.random.get_state(legacy=False)
    lengths = []
    try:
        for _ in range(num_trials):
            env.new_trial()
            task, ob = env.unwrapped, getattr(env, "ob", None)
            lengths.append(helpers.count_steps(task._tmax, task.dt) if ob is None else len(ob))
    finally:
        np.random.set_state(shared_stream)
    if min(lengths) == max(lengths):
        return {"mean": lengths[0], "std": 0, "percentile_95": lengths[0], "max": lengths[0]}
    return {
        "mean": round(np.mean(lengths), 3),
        "std": round(np.std(lengths), 3),
        "percentile_95": round(np.percentile(lengths, 95), 3),
        "max": max(lengths),
    }


def _stated_durations(timing: Any) -> list[Any]:
    """Return the durations that can be read from an entry of `timing` without drawing."""
    if isinstance(timing, (list, tuple)) and len(timing) == 2 and isinstance(timing[0], str):
        timing = timing[1] if timing[0] in ("uniform", "choice", "constant", "until") else ()
    items = timing.ravel() if isinstance(timing, np.ndarray) else timing
    items = items if isinstance(items, (list, tuple, np.ndarray)) else [items]
    return [item for item in items if isinstance(item, helpers.NUMBER)]


class _ForwardingWrapper(_Copyable, gym.Wrapper):
    """A wrapper that offers the public attributes of what it wraps, on every Gymnasium version."""

    env: Any
    _sees_hidden_step = True  # the step that `reset` takes
    _assign_new = assign_new

    if tuple(map(int, gym.__version__.split(".")[:2])) < (1, 2):
        __setattr__ = assign  # these versions assign to the first wrapper that shows the attribute

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        adapt(layers_in(self))

    def __getattr__(self, name: str) -> Any:
        if name == "env" or name.startswith("_"):
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
        env = self.env
        while isinstance(env, gym.Wrapper) and not isinstance(env, _ForwardingWrapper):
            if name in vars(env) or hasattr(type(env), name):
                break
            env = env.env
        return getattr(env, name)

    def set_wrapper_attr(self, name: str, value: Any, *, force: bool = True) -> bool:
        """Assign to the outermost layer that has the attribute itself, and in a schedule for every task.

        If no layer has it, `force` gives it to the tasks. Return whether it was assigned.
        """
        return set_inside(self, name, value, force)

    @property
    def spec(self) -> Any:  # type: ignore[override]
        """The description from which `gymnasium.make` builds this stack again."""
        from neurogym_fast._task.wrapper_specs import spec_of

        self._cached_spec = self._cached_spec or spec_of(self)
        return super().spec

    def trial_length_stats(self, num_trials: int = 10000) -> dict[str, Any]:
        """As the task's method, but over the trials that the wrappers and schedules pick."""
        source = first_with(self, "new_trial")
        if not isinstance(source, gym.Wrapper):
            return source.trial_length_stats(num_trials)
        return _trial_length_stats(source, num_trials)

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None, **more: Any
    ) -> tuple[Any, dict[str, Any]]:
        """Reset what is wrapped. A `seed` reaches this wrapper's own `seed` method first."""
        options = {**(options or {}), **more}
        if seed is not None and hasattr(type(self), "seed"):
            self.seed(seed)
            gym.Env.reset(self.unwrapped, seed=int(seed))
            seed = None
        return self._reset_inside(seed, options)

    def _reset_inside(self, seed: int | None, options: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        given = {"seed": seed, "options": options or None}  # a plain env may take neither
        with resetting(self, options):
            return self.env.reset(**{name: value for name, value in given.items() if value is not None})


class TrialWrapper(_ForwardingWrapper):
    """Base class of wrappers that change how trials are drawn. A subclass writes `new_trial`."""

    def __init__(self, env: Any) -> None:
        if not isinstance(getattr(env, "unwrapped", None), TrialEnv):
            raise TypeError(f"{type(self).__name__} wraps a TrialEnv, not {env!r}.")
        super().__init__(env)
        for task in tasks_in(env):
            task.set_top(self)
        # Gymnasium 1.x's wrappers would hide `new_trial` from a subclass that calls `self.env.new_trial`.
        is_users = not type(self).__module__.startswith("neurogym_fast.")
        if is_users and not hasattr(type(env), "__getattr__") and not hasattr(env, "new_trial"):
            env.new_trial = first_with(env, "new_trial").new_trial

    @property
    def task(self) -> Any:
        """The task inside all wrappers."""
        return self.unwrapped

    def new_trial(self, **kwargs: Any) -> Any:
        """Start a trial, usually through `self.env.new_trial`, and return its dict."""
        raise NotImplementedError(f"{type(self).__name__} needs a `new_trial` method.")
