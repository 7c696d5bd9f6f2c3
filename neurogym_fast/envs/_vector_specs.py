"""What a spec needs for `gymnasium.make_vec` to build our vector env.

Once a spec has a `vector_entry_point`, Gymnasium refuses `wrappers`, `vector_kwargs` and the spec's own
`additional_wrappers`, all of which it takes for any other spec. So that they work here too, the spec's
`kwargs` step in: `make_vec` deep-copies the spec, and pops each of its arguments from the copy's `kwargs`
with the caller's value as the default, before it chooses how to vectorize.
"""

import copy
from typing import Any

from gymnasium.envs.registration import EnvSpec

_PREFIX = "neurogym_fast.vector._entry:"
WRAPPERS = "single_env_wrappers"  # the keyword under which the entry point gets `wrappers`
registered: dict[str, EnvSpec] = {}  # by the id in their entry point


def with_vector_entry_point(spec: EnvSpec) -> EnvSpec:
    """Give a new spec our entry point, unless it has one. It is text, so that `spec.to_json` works."""
    if spec.vector_entry_point is None and ":" not in spec.id:
        spec.vector_entry_point, spec.kwargs = _PREFIX + spec.id, _Keywords(spec.kwargs or {})
        registered[spec.id] = spec
    return spec


class _Keywords(dict[str, Any]):
    """The `kwargs` of a spec."""

    _spec: EnvSpec | None = None  # in a deep copy of a spec, that copy
    _mode: Any = None

    def __reduce__(self) -> Any:
        return dict, (dict(self),)

    def __deepcopy__(self, memo: dict[int, Any]) -> "_Keywords":
        duplicate = _Keywords(copy.deepcopy(dict(self), memo))
        unfinished = (each for each in reversed(memo.values()) if type(each) is EnvSpec and not vars(each))
        duplicate._spec = next(unfinished, None)
        return duplicate

    def pop(self, key: str, *default: Any) -> Any:  # type: ignore[override]
        value, spec = super().pop(key, *default), self._spec
        if spec is None or not str(spec.vector_entry_point).startswith(_PREFIX):
            return value
        if key == "vectorization_mode":
            self._mode = value
        elif key == "vector_kwargs" and self._mode is None and (value or not _is_as_registered(spec)):
            spec.vector_entry_point = None  # Gymnasium then builds its SyncVectorEnv
        elif key == "wrappers" and value and _asks_for_entry_point(self._mode):
            self[WRAPPERS], value = list(value), []
        return value


def _asks_for_entry_point(mode: Any) -> bool:
    return getattr(mode, "value", mode) in (None, "vector_entry_point")


def _is_as_registered(spec: EnvSpec) -> bool:
    """Whether the entry point, which knows only an id, would build the env that `spec` describes."""
    known = registered.get(str(spec.vector_entry_point).removeprefix(_PREFIX))
    return known is not None and known.entry_point == spec.entry_point and not spec.additional_wrappers
