"""Listing the conditions that a task can be given."""

import inspect
from collections.abc import Iterator
from typing import Any

from neurogym_fast._batch.metadata import TASK_INDEX
from neurogym_fast._batch.task_weights import weights_holder
from neurogym_fast._datasets.env_checks import check_source
from neurogym_fast._datasets.keyword_effects import Experiment
from neurogym_fast._datasets.resolver import EnvSource, as_env
from neurogym_fast._template.template import Copy

__all__ = ["settable_conditions"]

_METHODS = ("new_trial", "_new_trial", "step", "_step")
_DURATION = 1000


def settable_conditions(env: EnvSource, env_kwargs: dict[str, Any] | None = None) -> list[str]:
    """Return the keywords of `new_trial` that change a task's trials, in alphabetical order.

    The keys of its trial dicts, its periods and the names in its code are each tried on a copy. Under a
    schedule, a keyword is listed if any task uses it.

    Args:
        env: A task's id, a collection's name, a list of tasks, or an env, which is left as it is.
        env_kwargs: Keywords for `make`, when tasks are given by name.
    """
    env = as_env(env, env_kwargs)
    check_source(env)
    original = Copy.of(env).clone()
    experiment = Experiment(original)
    classes = {base for layer in original.layers for base in type(layer).__mro__}
    candidates: dict[Any, Any] = {name: 1 for cls in classes for name in _names_in(cls)}
    samples = experiment.sample()
    candidates |= {period: _DURATION for _, periods in samples for period in periods}
    candidates |= {key: value for trial, _ in samples for key, value in trial.items() if value is not None}

    def works(name: str) -> bool:
        for finding in experiment.observe(name, lambda _: {name: candidates[name]}):
            if finding.has_effect and not finding.is_unknown:
                return True
        return False

    found = {name for name in candidates if isinstance(name, str) and works(name)}
    return sorted(found if weights_holder(env) is None else found | {TASK_INDEX})


def _names_in(cls: type) -> Iterator[str]:
    """Yield what might be a keyword, though no trial dict has it."""
    for method in map(vars(cls).get, _METHODS):
        if inspect.isfunction(method):
            code = inspect.unwrap(method).__code__
            yield from code.co_varnames[1 : code.co_argcount + code.co_kwonlyargcount]
            if not cls.__module__.startswith("neurogym_fast.envs."):  # these record all that they take
                yield from (text for text in code.co_consts if isinstance(text, str) and text.isidentifier())
