"""The tasks, and the registry that finds them by id."""

from neurogym_fast._base.lazy import lazy_names as _lazy_names

_IN_REGISTRATION = (
    *("ALL_COLLECTIONS_ENVS", "ALL_CONTRIB_ENVS", "ALL_ENVS", "ALL_EXTENDED_ENVS", "ALL_NATIVE_ENVS"),
    *("ALL_PSYCHOPY_ENVS", "all_envs", "all_tags", "make", "register"),
)

__getattr__, __dir__ = _lazy_names(
    __name__,
    {"get_collection": "envs.collections:get_collection"},
    older={name: f"envs.registration:{name}" for name in _IN_REGISTRATION},
)
