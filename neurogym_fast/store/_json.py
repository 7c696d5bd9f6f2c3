"""Values as JSON.

JSON has no NaN and no infinity, though Python writes and reads them as bare words. In a store such a
number is an object like {"$float": "NaN"}, and a user's key that begins with "$" gets a second one.
"""

import json
import math
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np

from neurogym_fast._base.errors import warn

_REPEATING = int, str, np.integer
_FLOAT = "$float"
_NEEDS_TAGS = re.compile(r'NaN|Infinity|"\$')


def plain(value: Any, is_condition: bool = False) -> Any:
    """Return `value` in JSON's types. Any other object is reduced to a name, the same in every process."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float) and not math.isfinite(value):
        return value if is_condition else str(value)
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, dict):
        return {str(plain(key)): plain(item, is_condition) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item, is_condition) for item in value]
    if isinstance(value, set | frozenset):
        return sorted((plain(item, is_condition) for item in value), key=repr)
    if is_condition:
        warn(f"A trial dict holds a {type(value).__name__}, of which a store keeps only the name.")
    return f"<{getattr(value, '__qualname__', type(value).__qualname__)}>"


def as_texts(values: np.ndarray) -> np.ndarray:
    """Return Python's JSON for each value. A store's fingerprint depends on these texts."""

    def text(value: Any) -> str:
        return json.dumps(plain(value, is_condition=True))

    if values.ndim == 1 and set(map(type, items := values.tolist())) <= {int, str}:
        places = {item: place for place, item in enumerate(dict.fromkeys(items))}
        return np.array(list(map(text, places)), str)[list(map(places.__getitem__, items))]
    known = lru_cache(None, typed=True)(text)
    return np.array([known(v) if isinstance(v, _REPEATING) else text(v) for v in values], str)


def strict(texts: np.ndarray) -> np.ndarray:
    """Turn what `as_texts` gave into JSON that any parser reads."""
    if not _NEEDS_TAGS.search("".join(items := texts.tolist())):
        return texts
    tagged = {text: json.dumps(_tagged(json.loads(text)), allow_nan=False) for text in set(items)}
    return np.array([tagged[text] for text in items], object)


def _tagged(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return {_FLOAT: json.dumps(value)}
    if isinstance(value, dict):
        return {f"${key}" if key.startswith("$") else key: _tagged(item) for key, item in value.items()}
    return [_tagged(item) for item in value] if isinstance(value, list) else value


def _untagged(value: dict[str, Any]) -> Any:
    if _FLOAT in value:
        return float(value[_FLOAT])
    return {key.removeprefix("$"): item for key, item in value.items()}


def parsed(texts: Iterable[str], format_version: int) -> list[Any]:
    """Return the value of each text. Version 1 has the bare words, and no tags."""
    joined = f"[{','.join(texts)}]"
    return json.loads(joined, object_hook=_untagged if format_version > 1 and '"$' in joined else None)
