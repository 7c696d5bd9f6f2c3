"""The results of `step` and `reset` as the old Gym had them, and the code that expects them."""

import sys
from collections.abc import Iterator
from opcode import opmap
from types import CodeType
from typing import Any

_UNPACK = opmap["UNPACK_SEQUENCE"]


class EitherLength(tuple):
    """Gymnasium's five values, which also unpack as the old (ob, reward, done, info)."""

    __slots__ = ()

    def __iter__(self) -> Iterator[Any]:
        caller = sys._getframe(1)
        if tuple(caller.f_code.co_code[caller.f_lasti : caller.f_lasti + 2]) == (_UNPACK, 4):
            return iter((self[0], self[1], self[2] or self[3], self[4]))
        return super().__iter__()


def as_pair(result: Any) -> Any:
    """Return (ob, info) for the result of a `reset`, which used to be the observation alone."""
    is_pair = isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)
    return result if is_pair else (result, {})


def _code_of(function: Any) -> CodeType | None:
    while hasattr(function, "__wrapped__"):
        function = function.__wrapped__
    return getattr(function, "__code__", None)


def _instructions(code: CodeType) -> set[tuple[int, int]]:
    return set(zip(code.co_code[::2], code.co_code[1::2], strict=True))


def mentions(function: Any, word: str) -> bool:
    """Whether a function has this word as a variable, a string or a keyword."""
    code = _code_of(function)
    return code is not None and (
        word in code.co_varnames
        or any(word in (item if type(item) is tuple else [item]) for item in code.co_consts)
    )


def unpacks(function: Any, count: int) -> bool:
    """Whether a function assigns a sequence to this many variables."""
    code = _code_of(function)
    return code is not None and (_UNPACK, count) in _instructions(code)


def expects_four_values(function: Any, method: str = "step") -> bool:
    """Whether a function seems to unpack the result of `method` into four variables.

    It only decides who gets an `EitherLength`, which is slower than a tuple.
    """
    code = _code_of(function)
    return code is not None and method in code.co_names and unpacks(function, 4) and not unpacks(function, 5)
