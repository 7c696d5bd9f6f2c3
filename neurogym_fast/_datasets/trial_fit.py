"""Whether a task's trials fit between two restarts, for each set of keywords that has been probed."""

from collections.abc import Iterable
from typing import Any

from neurogym_fast._template.inspection import same

_KEPT = 64


class Verdicts:
    """`entries` has (keywords, whether they fit), latest first."""

    def __init__(self, entries: Iterable[tuple[dict[str, Any], bool]] = ()) -> None:
        self.entries = list(entries)
        self._marks = [_mark(keywords) for keywords, _ in self.entries]

    def add(self, keywords: dict[str, Any], fits: bool) -> None:
        self.entries = [(keywords, fits), *self.entries[: _KEPT - 1]]
        self._marks = [_mark(keywords), *self._marks[: _KEPT - 1]]

    def find(self, keywords: dict[str, Any]) -> bool | None:
        wanted = _mark(keywords)
        for mark, (known, fits) in zip(self._marks, self.entries, strict=True):
            if mark == wanted and same(known, keywords):
                return fits
        return None


def _mark(keywords: dict[str, Any]) -> list[Any]:
    """Return something that is quick to compare, and equal for all keywords that are the same."""
    return [value for value in keywords.values() if isinstance(value, (int, float, str))]
