"""Values as people type them in a shell, which strips quotes. Nothing is ever evaluated as code."""

import argparse
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal, InvalidOperation
from difflib import get_close_matches
from inspect import Parameter
from typing import Any

from neurogym_fast._base.errors import warn
from neurogym_fast._cli import literals

_SWITCHES = {"yes": True, "on": True, "no": False, "off": False}
_FLAGS = _SWITCHES | {"y": True, "t": True, "n": False, "f": False}  # where only true or false will do
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_DIGITS_AND_COMMAS = re.compile(r"[-+.\d\s]*,[-+.,\d\s]*")
_LEADING_ZERO = re.compile(r"(?<![\d.])0\d")
_LABEL = re.compile(r"0\d+|(?!\d{1,3}(_\d{3})+$)\d+(_\d+)+|\d+[jJ]")  # 007, 2024_01_15, 12j
_UNKNOWN = Parameter("unknown", Parameter.KEYWORD_ONLY)


def whole_number(minimum: int) -> Callable[[str], int]:
    """Return a reader of counts such as 1000000, 1_000_000, 1,000,000 and 1e6."""

    def read(text: str) -> int:
        try:
            number = Decimal(text.replace(",", "") if _GROUPED.fullmatch(text.strip()) else text)
            if number.adjusted() < 60 and number == int(number) >= minimum:
                if re.fullmatch(r"[1-9]\d{0,2}\.000", text):
                    warn(f"{text} is read as {int(number)}. For thousands, write {text.replace('.', '')}.")
                return int(number)
        except (InvalidOperation, ValueError, OverflowError):
            pass
        raise argparse.ArgumentTypeError(f"must be a whole number of at least {minimum}, not {text!r}.")

    return read


def task_arguments(
    words: Sequence[str], options: Iterable[str] = (), parameters: Mapping[str, Parameter] | None = None
) -> dict[str, Any]:
    """Read `dt=20`, `--dt 20` and `timing.delay=500` into keywords.

    Args:
        words: What the command's own options have left over.
        options: The command's own options.
        parameters: The task's. Their defaults and annotations settle what a value such as `no` means.
    """
    options = list(options)
    arguments: dict[str, Any] = {}
    remaining = iter(words)
    for word in remaining:
        name, equals, text = word.partition("=")
        if word.startswith("--"):
            is_parameter = name[2:].partition(".")[0].replace("-", "_") in (parameters or {})
            if not is_parameter and (near := get_close_matches(name, options, n=1, cutoff=0.8)):
                raise ValueError(f"Unknown option {name}. Did you mean {near[0]}?")
            name, text = name[2:], text if equals else next(remaining, "")
        elif not equals or word.startswith("-"):
            raise ValueError(f"Cannot read {word!r}. Give the task's arguments as NAME=VALUE, as in dt=20.")
        first, *keys = name.split(".")
        first = unicodedata.normalize("NFKC", first.replace("-", "_"))  # as Python does to a parameter's name
        if not first.isidentifier() or not all(keys):
            raise ValueError(f"{name!r} is not the name of an argument, such as dt or timing.delay.")
        if not text.strip():
            raise ValueError(f"{name} needs a value, as in {name}=1.")
        value = _value(name, text.strip(), _UNKNOWN if keys else (parameters or {}).get(first, _UNKNOWN))
        for key in reversed(keys):
            value = {key: value}
        _merge(arguments, {first: value}, name)
    if isinstance(timing := arguments.get("timing"), dict):
        for period, value in timing.items():
            if isinstance(value, list) and value and isinstance(value[0], str):
                timing[period] = tuple(value)  # a distribution, which JSON cannot write as a tuple
    return arguments


def _merge(into: dict[Any, Any], new: dict[Any, Any], name: str) -> None:
    for key, value in new.items():
        if key not in into:
            into[key] = value
        elif isinstance(value, dict) and isinstance(into[key], dict):
            _merge(into[key], value, name)
        else:
            raise ValueError(f"{name} is given twice.")


def _value(name: str, text: str, parameter: Parameter) -> Any:
    usual = type(parameter.default)
    if parameter.annotation in (str, "str", str | None, "str | None"):
        may_be_none = parameter.default is None or "None" in str(parameter.annotation)
        return None if may_be_none and text.lower() in ("none", "null") else literals.unquoted(text)
    if usual is bool or parameter.annotation in (bool, "bool"):
        return _flag(name, text)
    if usual is not str and text.lower() in _SWITCHES:
        return _SWITCHES[text.lower()]
    if _LABEL.fullmatch(text):
        if usual not in (int, float, complex):
            return text
        text = text.lstrip("0_") or "0"
    if _DIGITS_AND_COMMAS.fullmatch(text):
        if _LEADING_ZERO.search(text) and usual is str:
            return text
        text = _settle_commas(name, text, usual in (int, float))
    return _literal(name, text)


def _flag(name: str, text: str) -> Any:
    """Any other text would count as true."""
    value = _FLAGS[text.lower()] if text.lower() in _FLAGS else _literal(name, text)
    if isinstance(value, str):
        raise ValueError(f"{name} must be true or false, not {text!r}.")
    return value


def _settle_commas(name: str, text: str, is_usually_a_number: bool) -> str:
    """A comma parts a list's items, but people also put one between thousands or before decimals."""
    joined, is_grouped = text.replace(",", ""), _GROUPED.fullmatch(text)
    if _LEADING_ZERO.search(text):  # which no item of a list has
        if is_grouped:
            return joined
        raise ValueError(
            f"Cannot tell what the commas in {name}={text} mean. Write decimals with a point, and the "
            "numbers of a list without leading zeros or commas of their own."
        )
    if is_grouped and (is_usually_a_number or len(text.lstrip("+-").partition(",")[0]) < 3):
        number = joined
    elif is_usually_a_number and re.fullmatch(r"[-+]?\d+,\d+", text):
        number = text.replace(",", ".")
    else:
        return text
    warn(f"{name}={text} is read as a list. Write {name}={number} for one number, or '{name}=[{text}]'.")
    return text


def _literal(name: str, text: str) -> Any:
    try:
        return literals.read(text)
    except ValueError as error:
        if not re.search(r"[()\[\]{}]", text):
            return text
        raise ValueError(
            f"Cannot read {text!r} as the value of {name}: {error}. Use numbers, words, quoted text, lists, "
            f"tuples and dicts, and put '{name}=...' in quotes if it has spaces or brackets."
        ) from None
