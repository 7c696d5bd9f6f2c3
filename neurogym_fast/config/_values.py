"""The kinds of value that a setting takes. Each reader converts a value, or says what it wanted."""

import math
import numbers
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

import numpy as np


class Wanted(Exception):
    """Raised by a reader, with a description of the values that it accepts."""


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise Wanted("text, in quotes")
    return value


def _flag(value: Any) -> bool:
    if isinstance(value, str | numbers.Integral | np.bool_):
        word = str(value).strip().lower()
        if word in ("true", "t", "yes", "y", "on", "1"):
            return True
        if word in ("false", "f", "no", "n", "off", "0"):
            return False
    raise Wanted("true or false")


def _number(value: Any, wanted: str) -> float:
    if isinstance(value, bool) or not isinstance(value, str | numbers.Real):
        raise Wanted(wanted)
    try:
        number = float(value)
    except (ValueError, OverflowError):
        raise Wanted(wanted) from None
    if not math.isfinite(number):
        raise Wanted(wanted)
    return number


def _positive(value: Any, wanted: str = "a positive number") -> float:
    number = _number(value, wanted)
    if number <= 0:
        raise Wanted(wanted)
    return int(number) if number.is_integer() else number


def _count(value: Any) -> int:
    wanted = "a whole number of at least 1"
    number = _positive(value, wanted)
    if not isinstance(number, int):
        raise Wanted(wanted)
    return int(value) if isinstance(value, numbers.Integral) else number


def _unit(value: Any) -> str:
    if not isinstance(value, str) or value not in ("trial", "step"):
        raise Wanted("'trial' or 'step'")
    return value


def _box(value: Any) -> tuple[float, ...]:
    wanted = "a list of two or four numbers"
    is_list = isinstance(value, Iterable) and not isinstance(value, str | Mapping)
    box = tuple(_number(item, wanted) for item in value) if is_list else ()
    if len(box) not in (2, 4):
        raise Wanted(wanted)
    return box


def _place(value: Any) -> str | Path:
    if not isinstance(value, str | os.PathLike):
        raise Wanted("a path")
    if any(character < " " for character in str(value)):
        # Between double quotes, TOML and Python both read the \n of "C:\new" as a line break.
        raise Wanted("a path without control characters (write a Windows path with / in place of \\)")
    return value if isinstance(value, str) else Path(value)


def _font(value: Any) -> Any:
    from matplotlib.font_manager import FontProperties

    wanted = "a size, a table such as {size = 9, family = 'serif'}, or a FontProperties"
    if isinstance(value, FontProperties):
        return value
    try:
        if isinstance(value, Mapping):
            return FontProperties(**value)
        return FontProperties(size=_positive(value, wanted))
    except (TypeError, ValueError):
        raise Wanted(wanted) from None


def _optional(read: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda value: None if value is None else read(value)


Text = Annotated[str, _text]
OptionalText = Annotated[str | None, _optional(_text)]
Flag = Annotated[bool, _flag]
Count = Annotated[int, _count]
Positive = Annotated[float, _positive]
Unit = Annotated[str, _unit]
Box = Annotated[tuple[float, ...], _box]
Folder = Annotated[Path, lambda value: Path(_place(value))]
OptionalPlace = Annotated[str | Path | None, _optional(_place)]
Font = Annotated[Any, _font]
