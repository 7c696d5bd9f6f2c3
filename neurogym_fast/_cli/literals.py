"""Python's and JSON's literals, in which a word needs no quotes.

Python's parser sees only the brackets, commas and colons. Given the words too, it would drop all after a
"#", replace letters such as "µ", and refuse words such as "in".
"""

import ast
import json
import math
import re
from typing import Any

_WORDS = {"true": True, "false": False, "none": None, "null": None}
_QUOTED = re.compile(r"""[rRbB]?(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')""")
_ATOM = re.compile(rf"{_QUOTED.pattern}|[^\s,:()\[\]{{}}]+")


def read(text: str) -> Any:
    """Return the value of a literal, or raise ValueError. Commas outside any brackets make a list."""
    atoms: dict[str, str] = {}

    def set_aside(atom: re.Match[str]) -> str:
        atoms[name := f"_{len(atoms)}"] = atom[0]
        return f"{name} "

    try:
        value = _built(ast.parse(_ATOM.sub(set_aside, text), mode="eval").body, atoms)
    except (SyntaxError, TypeError, RecursionError, MemoryError):
        raise ValueError("its brackets, commas or quotes do not fit") from None
    return list(value) if isinstance(value, tuple) and not text.startswith("(") else value


def unquoted(text: str) -> Any:
    """Return the text, or what it quotes."""
    if not _QUOTED.fullmatch(text):
        return text
    try:
        return json.loads(text)
    except ValueError:
        try:
            return ast.literal_eval(text)
        except SyntaxError:
            raise ValueError(f"{text} has a backslash that must be doubled") from None


def _built(node: ast.expr | None, atoms: dict[str, str]) -> Any:
    if isinstance(node, ast.Name):
        return _atom(atoms[node.id])
    if isinstance(node, ast.List | ast.Tuple | ast.Set):
        items = [_built(item, atoms) for item in node.elts]
        return {ast.List: list, ast.Tuple: tuple, ast.Set: set}[type(node)](items)
    if not isinstance(node, ast.Dict):
        raise ValueError("it is not a literal")
    table = {_built(k, atoms): _built(v, atoms) for k, v in zip(node.keys, node.values, strict=True)}
    if len(table) < len(node.keys):
        raise ValueError("a key is given twice")
    return table


def _atom(text: str) -> Any:
    if _QUOTED.fullmatch(text):
        return unquoted(text)
    signed = text.replace("\N{MINUS SIGN}", "-")
    if re.fullmatch(r"[-+]?(inf|infinity|nan)", signed.lower()):
        return float(signed)
    if text.isidentifier():
        return _WORDS.get(text.lower(), text)
    return _number(signed)


def _number(text: str) -> int | float | complex:
    """As Python reads it, but 1e3 is an integer."""
    try:
        is_numeral = re.fullmatch(r"[-+]?(?!0[0_]+$)\.?\d[-+.\w]*", text, re.ASCII)
        number = ast.literal_eval(text) if is_numeral else None
    except (SyntaxError, ValueError):
        number = None
    if number is None or number in (math.inf, -math.inf):
        raise ValueError(f"{text} is neither a number nor a word")
    is_whole = isinstance(number, float) and number.is_integer() and abs(number) < 2**53
    return int(number) if is_whole and "." not in text else number
