"""Values as people type them in a shell, which strips quotes. Nothing is ever evaluated as code."""

import argparse
import ast
import math
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal, InvalidOperation
from difflib import get_close_matches
from typing import Any

_WORDS = {"true": True, "false": False, "none": None, "null": None, "inf": math.inf, "nan": math.nan}


def whole_number(minimum: int) -> Callable[[str], int]:
    """Return a reader of counts such as 1000000, 1_000_000, 1,000,000 and 1e6."""

    def read(text: str) -> int:
        first, *groups = text.split(",")
        try:
            number = Decimal(first + "".join(groups) if all(len(group) == 3 for group in groups) else text)
            if number.adjusted() < 60 and number == int(number) >= minimum:
                return int(number)
        except (InvalidOperation, ValueError, OverflowError):
            pass
        raise argparse.ArgumentTypeError(f"must be a whole number of at least {minimum}, not {text!r}.")

    return read


def task_arguments(words: Sequence[str], options: Iterable[str] = ()) -> dict[str, Any]:
    """Read `dt=20`, `--dt 20` and `timing.delay=500` into keywords. `options` are the command's own."""
    options = list(options)
    arguments: dict[str, Any] = {}
    remaining = iter(words)
    for word in remaining:
        name, equals, text = word.partition("=")
        if word.startswith("--"):
            if near := get_close_matches(name, options, n=1, cutoff=0.8):
                raise ValueError(f"Unknown option {name}. Did you mean {near[0]}?")
            name, text = name[2:], text if equals else next(remaining, "")
        elif not equals or word.startswith("-"):
            raise ValueError(f"Cannot read {word!r}. Give the task's arguments as NAME=VALUE, as in dt=20.")
        first, *keys = name.split(".")
        first = first.replace("-", "_")
        if not first.isidentifier() or not all(keys):
            raise ValueError(f"{name!r} is not the name of an argument, such as dt or timing.delay.")
        value = _value(name, text)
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


def _value(name: str, text: str) -> Any:
    text = text.strip()
    if not text:
        raise ValueError(f"{name} needs a value, as in {name}=1.")
    try:
        value = _literal(ast.parse(text, mode="eval").body, text)
    except (SyntaxError, ValueError, TypeError, RecursionError):
        if any(character in text for character in "()[]{}"):
            raise ValueError(
                f"Cannot read {text!r} as the value of {name}. Use numbers, words, lists, tuples and dicts, "
                f"and put '{name}=...' in quotes if it has spaces or brackets."
            ) from None
        return text
    return list(value) if isinstance(value, tuple) and not text.startswith("(") else value


def _literal(node: Any, source: str) -> Any:
    """As `ast.literal_eval`, but a bare word is text, and 1e3 is an integer."""
    if isinstance(node, ast.Name):
        return _WORDS.get(node.id.lower(), node.id)
    if isinstance(node, ast.List | ast.Tuple):
        items = [_literal(item, source) for item in node.elts]
        return items if isinstance(node, ast.List) else tuple(items)
    if isinstance(node, ast.Dict):
        return {_literal(k, source): _literal(v, source) for k, v in zip(node.keys, node.values, strict=True)}
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        return -_literal(node.operand, source)
    value = ast.literal_eval(node)
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return value if "." in (ast.get_source_segment(source, node) or ".") else int(value)
    return value
