"""The kinds of value that a setting takes. Each has a reader, which converts a value or raises `Wanted`."""

import numbers
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

# pydantic's validators without its model layer, whose import would add 0.1 s to the first Monitor or plot.
from pydantic_core import CoreSchema, SchemaValidator, ValidationError
from pydantic_core import core_schema as schema


class Wanted(Exception):
    """Raised by a reader, with a description of the values that it accepts."""


def _reader(kind: CoreSchema, wanted: str) -> Callable[[Any], Any]:
    validator = SchemaValidator(kind)

    def read(value: Any) -> Any:
        try:
            return validator.validate_python(value)
        except (ValidationError, OverflowError):
            raise Wanted(wanted) from None

    return read


def _as_number(value: Any) -> Any:
    """Left to itself, pydantic takes True for 1, and takes neither "1e3" nor 1e30 for a whole number."""
    if isinstance(value, bool) or not isinstance(value, str | numbers.Real):
        raise ValueError("not a number")
    number = float(value)
    return int(value if isinstance(value, numbers.Integral) else number) if number.is_integer() else number


_prepared = schema.no_info_before_validator_function
_TEXT = schema.is_instance_schema(str)
_FLAG = _prepared(lambda value: str(value).strip(), schema.bool_schema())
_NUMBER = _prepared(_as_number, schema.float_schema(allow_inf_nan=False))
_COUNT = _prepared(_as_number, schema.int_schema(gt=0))
_FRACTION = _prepared(_as_number, schema.float_schema(gt=0, allow_inf_nan=False))
_POSITIVE = schema.union_schema([_COUNT, _FRACTION], mode="left_to_right")
_POINT_OR_RECTANGLE = schema.union_schema([schema.tuple_schema([_NUMBER] * length) for length in (2, 4)])
_BOX = schema.chain_schema([schema.list_schema(), _POINT_OR_RECTANGLE])  # an iterator can be read only once
_FONT = "a size, a table such as {size = 9, family = 'serif'}, or a FontProperties"
_font_size = _reader(_POSITIVE, _FONT)


def _place(value: Any) -> str | Path:
    if not isinstance(value, str | os.PathLike):
        raise Wanted("a path")
    if any(character < " " for character in str(value)):
        # Between double quotes, TOML and Python both read the \n of "C:\new" as a line break.
        raise Wanted("a path without control characters (write a Windows path with / in place of \\)")
    return value if isinstance(value, str) else Path(value)


def _font(value: Any) -> Any:
    from matplotlib.font_manager import FontProperties

    if isinstance(value, FontProperties):
        return value
    try:
        return FontProperties(**value if isinstance(value, Mapping) else {"size": _font_size(value)})
    except (TypeError, ValueError):
        raise Wanted(_FONT) from None


Text = Annotated[str, _reader(_TEXT, "text, in quotes")]
OptionalText = Annotated[str | None, _reader(schema.nullable_schema(_TEXT), "text, in quotes")]
Flag = Annotated[bool, _reader(_FLAG, "true or false")]
Count = Annotated[int, _reader(_COUNT, "a whole number of at least 1")]
Positive = Annotated[float, _reader(_POSITIVE, "a positive number")]
Unit = Annotated[str, _reader(schema.literal_schema(["trial", "step"]), "'trial' or 'step'")]
Box = Annotated[tuple[float, ...], _reader(_BOX, "a list of two or four numbers")]
Folder = Annotated[Path, lambda value: Path(_place(value))]
OptionalPlace = Annotated[str | Path | None, lambda value: None if value is None else _place(value)]
Font = Annotated[Any, _font]
