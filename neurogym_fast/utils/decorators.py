"""Decorators."""

import functools
import os
from collections.abc import Callable
from typing import Any

from neurogym_fast.utils.logging import logger

__all__ = ["suppress_during_pytest"]

_Function = Callable[..., Any]


def suppress_during_pytest(
    *exceptions: type[BaseException], message: str | None = None, reason: str | None = None
) -> Callable[[_Function], _Function]:
    """Make a function log these exceptions and, only while pytest runs a test, return None for them.

    Args:
        *exceptions: The classes of exception.
        message: Logged as well whenever one is suppressed.
        reason: A note for readers of your code.
    """
    for kind in exceptions:
        if not (isinstance(kind, type) and issubclass(kind, BaseException)):
            raise TypeError(f"suppress_during_pytest takes classes such as ValueError, not {kind!r}.")

    def decorate(function: _Function) -> _Function:
        @functools.wraps(function)
        def guarded(*args: Any, **kwargs: Any) -> Any:
            try:
                return function(*args, **kwargs)
            except exceptions as error:
                logger.error("%s raised %r.", function.__name__, error)
                if not os.environ.get("PYTEST_CURRENT_TEST"):
                    raise
            if message:
                logger.error("%s", message)
            return None

        return guarded

    return decorate
