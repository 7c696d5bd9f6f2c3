"""The tasks, and the registry that finds them by id."""

from neurogym_fast._base.lazy import lazy_names as _lazy_names

__getattr__, __dir__ = _lazy_names(__name__, {"get_collection": "envs.collections:get_collection"})
