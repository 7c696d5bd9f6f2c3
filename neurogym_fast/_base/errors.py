"""Errors and warnings that name the thing, the value and the way out."""

import math
import numbers
import os
import sys
import warnings
from collections.abc import Iterable
from typing import Any, Self

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


class InvalidOperationError(Exception):
    """A method of a task was called at a point where it cannot work."""


class UnknownNameError(KeyError):
    """A period, channel or label is not among the names that the task has."""

    def __str__(self) -> str:
        return str(self.args[0])


def suggestion(name: Any, known: Iterable[Any]) -> str:
    """Return " Did you mean 'x'?" for the nearest known name, or nothing when none is near."""
    from difflib import get_close_matches

    by_lower = {str(item).lower(): str(item) for item in known}
    nearest = get_close_matches(str(name).lower(), by_lower, n=1)
    return f" Did you mean {by_lower[nearest[0]]!r}?" if nearest else ""


def unknown_name(kind: str, name: Any, caller: str, owner: str, known: Iterable[Any]) -> UnknownNameError:
    """Build the error for a name that `owner` does not have."""
    names = [str(item) for item in known]
    listed = ", ".join(names) or "none"
    return UnknownNameError(
        f"Unknown {kind} {name!r} in {caller}; {owner} has {listed}.{suggestion(name, names)}"
    )


def check_number(name: str, value: Any, *, allow_zero: bool = False) -> None:
    """Raise unless `value` is a finite number above zero (or at zero, if that is allowed)."""
    wanted = "zero or a positive number" if allow_zero else "a positive number"
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be {wanted}, not {value!r}.")
    if not math.isfinite(value) or value < 0 or (value == 0 and not allow_zero):
        raise ValueError(f"{name} must be {wanted}, not {value!r}.")


def check_count(name: str, value: Any, minimum: int = 1) -> int:
    """Return `value` as an int, or raise unless it is a whole number of at least `minimum`."""
    message = f"{name} must be a whole number of at least {minimum}, not {value!r}."
    if not isinstance(value, numbers.Real):
        raise TypeError(message)
    if not math.isfinite(value) or value < minimum or math.floor(value) != value:
        raise ValueError(message)
    return int(math.floor(value))


def check_limit(name: str, value: Any) -> int | None:
    """Return `value` as a count, or None if it is None or infinite."""
    return None if value is None or value == math.inf else check_count(name, value, minimum=0)


def check_choice(name: str, value: Any, allowed: tuple[str, ...]) -> str:
    if value not in allowed:
        listed = ", ".join(map(repr, allowed))
        raise ValueError(f"{name} must be one of {listed}, not {value!r}.{suggestion(value, allowed)}")
    return value


def check_version(state: dict[str, Any], latest: int) -> None:
    """Refuse what `state_dict` of a later release has returned."""
    if state.get("version") not in range(1, latest + 1):
        raise ValueError(
            f"This state has format version {state.get('version')!r}, but this neurogym_fast reads versions "
            f"up to {latest}. Upgrade neurogym_fast."
        )


def trial_too_large() -> MemoryError:
    return MemoryError("A trial does not fit in memory. Shorten its periods, or raise dt.")


def check_fits(nbytes: int, what: str, advice: str = "Lower batch_size or seq_len.") -> None:
    """Raise MemoryError now, where the system would otherwise kill the process when the pages are touched."""
    if sys.platform == "win32":  # which refuses at once by itself
        return
    import resource

    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if 0 <= (cap := resource.getrlimit(resource.RLIMIT_AS)[0]) < memory:
        memory = cap
    if nbytes > memory:
        raise MemoryError(
            f"{what} takes {nbytes / 1e9:,.1f} GB, but this process can have {memory / 1e9:,.1f} GB. {advice}"
        )


def warn(message: str) -> None:
    """Warn, pointing at the first caller outside this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, UserWarning, stacklevel=level)


class Notices:
    """Gives each warning once. Copies of a task share theirs, so a Dataset does not repeat it."""

    def __init__(self) -> None:
        self._given: set[str] = set()

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def warn(self, message: str) -> None:
        if message not in self._given:
            self._given.add(message)
            warn(message)
