"""The older names of the functions in `utils.info`."""

import inspect
from typing import Any

from neurogym_fast.envs import registration
from neurogym_fast.utils import info as current


def info(env: Any, show_code: bool = False) -> None:
    """Print what `show_info` does, and with `show_code` the source too."""
    current.show_info(env)
    if show_code:
        found = current._resolve(env)
        print(inspect.getsource(found if isinstance(found, type) else type(found)))


def info_wrapper(wrapper: str, show_code: bool = False) -> None:
    """Print what `show_info` does, and with `show_code` the source too."""
    info(wrapper, show_code)


def all_tasks(tag: str | None = None) -> None:
    """Print what `show_all_tasks` does."""
    current.show_all_tasks(tag)


def all_tags(verbose: int = 1) -> list[str]:
    """Return the tags, and unless `verbose` is 0 print them as `show_all_tags` does."""
    if verbose:
        current.show_all_tags()
    return registration.all_tags()
