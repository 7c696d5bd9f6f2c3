"""`step` and `reset` between code that was written for the old Gym and code for Gymnasium.

An adapter is an attribute of the one wrapper or task that needs it, so all others keep their speed.
"""

import inspect
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import gymnasium as gym

from neurogym_fast._base.layers import first_with, inner_envs, is_built_in, layers_in, replaced, tasks_in
from neurogym_fast._task.helpers import five_values, trial_source
from neurogym_fast._task.hidden_step import resetting
from neurogym_fast._task.old_gym_results import EitherLength, as_pair, expects_four_values, mentions, unpacks

_OPTIONS = ("no_step", "step_fn", "new_tr_fn")


class _Style(NamedTuple):
    four_values: bool  # it unpacks what it steps into (ob, reward, done, info)
    own_step_has_four: bool
    passes_new_tr_fn: bool
    passes_options_by_name: bool
    lacks_seed: bool  # or options, in `reset`


def _style(layer: Any) -> _Style:
    return _style_of_class(layer.__class__)


@lru_cache(maxsize=1024)
def _style_of_class(cls: Any) -> _Style:
    own = [base for base in cls.__mro__[:-1] if not is_built_in(base)]
    methods = [method for base in own for method in vars(base).values() if inspect.isfunction(method)]
    resets = [vars(base)["reset"] for base in own if "reset" in vars(base)]
    return _Style(
        any(map(expects_four_values, methods)),
        any(expects_four_values(vars(base).get("step")) for base in own),
        any(mentions(method, "new_tr_fn") for method in methods),
        any(mentions(reset, option) for reset in resets for option in _OPTIONS),
        bool(resets)
        and inspect.isfunction(cls.reset)
        and not (_takes(cls.reset, "seed") and _takes(cls.reset, "options")),
    )


@lru_cache(maxsize=1024)
def _takes(function: Any, keyword: str) -> bool:
    parameters = inspect.signature(function).parameters
    return keyword in parameters or any(each.kind is each.VAR_KEYWORD for each in parameters.values())


def adapt(layers: list[Any]) -> None:
    """Give adapters to each older wrapper or task among these, and to what it wraps."""
    for layer in layers:
        style = _style(layer)
        if not any(style):
            continue
        inner = inner_envs(layer) if "env" in vars(layer) else []
        if (inner and (style.four_values or style.passes_new_tr_fn)) or style.own_step_has_four:
            _attach([layer, *inner], "step", _step)
        if style.lacks_seed or (inner and style.four_values):
            _attach([layer], "reset", _reset)
        if style.passes_options_by_name:
            _attach([each for each in inner if not _takes(type(each).reset, "step_fn")], "reset", _reset)


def _attach(layers: list[Any], name: str, adapter: Callable[..., Any]) -> None:
    for layer in layers:
        vars(layer).setdefault(name, partial(adapter, layer))


class _Top:
    """Stands in for the wrapper from which a task takes its trials."""

    def __init__(self, top: Any, new_tr_fn: Callable[[], Any] | None) -> None:
        self.top: Any = top.top if isinstance(top, _Top) else top
        self.new_trial: Any = top.new_trial if isinstance(top, _Top) else trial_source(top, new_tr_fn)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.top, name)


def _trials_from(layer: Any, new_tr_fn: Any) -> Any:
    tasks = [task for task in tasks_in(layer) if new_tr_fn is not None and "_top" in vars(task)]
    return replaced(tasks, "_top", lambda task: _Top(task._top, new_tr_fn))


def _step(layer: Any, /, *args: Any, **kwargs: Any) -> EitherLength:
    step = type(layer).step
    if "new_tr_fn" in kwargs and not _takes(step, "new_tr_fn"):
        with _trials_from(layer, kwargs.pop("new_tr_fn")):
            result = step(layer, *args, **kwargs)
    else:
        result = step(layer, *args, **kwargs)
    if len(result) != 5:
        result = five_values(result)
        # `done` does not say which of the two it was.
        if result[2] and any(vars(inner).get("_was_truncated") for inner in inner_envs(layer)):
            result = (*result[:2], False, True, result[4])
    if (truncated := bool(result[3] and not result[2])) or "_was_truncated" in vars(layer):
        vars(layer)["_was_truncated"] = truncated
    return EitherLength(result)


def _reset(layer: Any, /, *args: Any, **kwargs: Any) -> Any:
    reset = type(layer).reset
    untaken = [name for name in ("seed", "options", *_OPTIONS) if name in kwargs and not _takes(reset, name)]
    options = {name: kwargs.pop(name) for name in untaken}
    if (seed := options.pop("seed", None)) is not None:
        _seed(layer, seed)
    options = {**(options.pop("options", None) or {}), **options}
    options = {name: value for name, value in options.items() if value is not None}
    if not _takes(reset, "options"):
        kwargs |= {name: value for name, value in options.items() if _takes(reset, name)}
    elif options:
        kwargs["options"] = {**(kwargs.get("options") or {}), **options}

    four_values = isinstance(layer, gym.Wrapper) and _style(layer).four_values
    gets_bare = four_values and not is_built_in(reset) and not unpacks(reset, 2)
    result = _call_reset(layer, reset, args, kwargs, options, gets_bare)
    return as_pair(result) if untaken or four_values else result


def _call_reset(layer: Any, reset: Any, args: Any, kwargs: Any, options: Any, gets_bare: bool) -> Any:
    """With `gets_bare`, the envs inside return the observation alone."""
    inner = inner_envs(layer) if gets_bare else []
    with resetting(layer, options), replaced(inner, "reset", lambda env: partial(_bare, env.reset)):
        return reset(layer, *args, **kwargs)


def _bare(reset: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return as_pair(reset(*args, **kwargs))[0]


def _seed(env: Any, seed: int) -> None:
    """Do what `reset(seed=seed)` does before it resets."""
    gym.Env.reset(env.unwrapped, seed=int(seed))
    if hasattr(holder := first_with(env, "seed"), "seed"):
        holder.seed(seed)
    for layer in layers_in(env):
        if hasattr(type(layer), "_start_over"):
            layer._start_over()


def parents_for(namespace: dict[str, Any]) -> tuple[type, ...]:
    """Return extra bases for a task that unpacks four values from `super().step` or `super()._step`."""

    def parent(name: str) -> type:
        def method(self: Any, *args: Any, **kwargs: Any) -> EitherLength:
            result = getattr(super(cls, self), name)(*args, **kwargs)
            return EitherLength(result if len(result) == 5 else five_values(result))

        cls: Any = type("_EitherLength", (), {name: method})
        return cls

    return tuple(parent(name) for name in ("step", "_step") if expects_four_values(namespace.get(name), name))
