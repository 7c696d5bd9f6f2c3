"""The lines of a task's code, to which messages and the printed program refer."""

from __future__ import annotations

import linecache
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

from neurogym_fast._compiler.ir import Source
from neurogym_fast._template.template import Path

if TYPE_CHECKING:
    from neurogym_fast._compiler.frontend.interpreter import Frame

is_wanted = ContextVar("is_wanted", default=False)
"""Whether traces record debug info, and plans keep their IR. Only printing needs them, and they cost time."""

_PACKAGE = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
_INTERNAL = tuple(
    os.path.join(_PACKAGE, name)
    for name in ("_base", "_random", "_task", "_template", "_compiler", "_batch", "vector", "core.py")
)


@contextmanager
def wanted(wish: bool = True) -> Iterator[None]:
    token = is_wanted.set(wish)
    try:
        yield
    finally:
        is_wanted.reset(token)


class DebugInfo:
    """Where in the task's code the parts of one trace come from.

    Attributes:
        frames: The calls of the task's own functions that have recorded something.
        stores: The line of the last write to each path.
        default: The line for what is recorded while none of the task's code runs.
    """

    def __init__(self, running: list[Frame]) -> None:
        self._running = running
        self.frames: dict[Frame, None] = {}
        self.stores: dict[Path, Source | None] = {}
        self.default: Source | None = None

    def source(self) -> Source | None:
        """Return the line of the task that is running."""
        lines = {frame: line for frame in reversed(self._running) if (line := task_line(frame))}
        self.frames |= dict.fromkeys(lines)
        return next(iter(lines.values()), self.default)


def task_line(frame: Frame) -> Source | None:
    """Return the present line of a task or a wrapper, or None for one of the helpers that they call."""
    file = frame.code.co_filename
    return None if file.startswith(_INTERNAL) else Source(file, frame.line)


def text_of(source: Source) -> str:
    return linecache.getline(source.file, source.line).strip()


def place_of(source: Source) -> str:
    """Describe a line for a message."""
    text = text_of(source)
    return f"{source.file}, line {source.line}" + (f" (`{text}`)" if text else "")
