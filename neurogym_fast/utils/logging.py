"""The package's logger. Nothing is configured: `logging.basicConfig(level="INFO")` shows its messages."""

import logging
from collections.abc import MutableMapping
from typing import Any

__all__ = ["logger"]


class _Logger(logging.LoggerAdapter):
    """A standard logger that also takes the keywords with which NeuroGym's decorates a message."""

    def process(self, msg: Any, kwargs: MutableMapping[str, Any]) -> tuple[Any, MutableMapping[str, Any]]:
        return msg, {name: value for name, value in kwargs.items() if name not in ("color", "style")}


logger = _Logger(logging.getLogger("neurogym_fast"))
