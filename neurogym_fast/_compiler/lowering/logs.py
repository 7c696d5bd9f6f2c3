"""Tells a list that only grows, such as a log of all trials, from one of bounded length.

Each length is a path, so a log is best sent to the Python loop at once. A wrong guess costs only time.
"""

from functools import lru_cache
from typing import Any

from neurogym_fast._compiler.frontend.decoder import decode
from neurogym_fast._compiler.frontend.instructions import Op
from neurogym_fast._compiler.kept import MAX_ITEMS
from neurogym_fast._template.inspection import running_methods

_SHORTENING = {"pop", "popleft", "clear", "remove"}
_MEASURED = 32  # items, where the code asks for the length and so may stop adding at some


@lru_cache(maxsize=1024)
def longest_expected(cls: Any, attribute: str) -> int:
    """Return the length beyond which a list in this attribute is taken for a log."""
    own = [
        each
        for each in running_methods(cls)
        if not each.__module__.startswith(("neurogym_fast.core", "neurogym_fast._"))
    ]
    code = [step for each in own if each.__name__ != "reset" for step in decode(each.__code__).instructions]
    if any(
        op is Op.DELETE_ITEM
        or (op, name) == (Op.SET_ATTRIBUTE, attribute)
        or (op is Op.GET_ATTRIBUTE and name in _SHORTENING)
        for op, name, _ in code
    ):
        return MAX_ITEMS
    names = [name for op, name, _ in code if op in (Op.GLOBAL, Op.GET_ATTRIBUTE)]
    return _MEASURED if ("len", attribute) in zip(names, names[1:], strict=False) else 0
