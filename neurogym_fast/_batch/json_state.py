"""Values as JSON holds them, without loss of their types. What has no such form is pickled."""

import base64
import json
import math
import pickle
import zlib
from typing import Any

import numpy as np

_CONTAINERS = {"tuple": tuple, "frozenset": frozenset, "set": set}
_TYPES = {"bool": bool, "int": int, "float": float}


def to_plain(value: Any) -> Any:
    kind = type(value)
    if value is None or kind in (bool, int, str):
        return value
    if kind is float:
        return value if math.isfinite(value) else {"float": repr(value)}
    if kind is list:
        return [to_plain(item) for item in value]
    if kind in _CONTAINERS.values():
        return {kind.__name__: [to_plain(item) for item in value]}
    if kind is dict:
        return {"dict": [[to_plain(key), to_plain(item)] for key, item in value.items()]}
    if kind is type and (value in _TYPES.values() or issubclass(value, np.number | np.bool_)):
        return {"type": value.__name__} if value in _TYPES.values() else {"dtype": np.dtype(value).name}
    if (kind is np.ndarray or isinstance(value, np.generic)) and value.dtype.kind in "biufUO":
        parts = [value.dtype.str, list(value.shape), to_plain(value.ravel().tolist())]
        return {"array" if kind is np.ndarray else "scalar": parts}
    return {"pickle": pickled(value)}


def pickled(value: Any) -> bytes:
    try:
        return pickle.dumps(value)
    except (pickle.PicklingError, AttributeError):
        import cloudpickle

        return cloudpickle.dumps(value)


def from_plain(plain: Any) -> Any:
    if isinstance(plain, list):
        return [from_plain(item) for item in plain]
    if not isinstance(plain, dict):
        return plain
    ((kind, content),) = plain.items()
    if kind in _CONTAINERS:
        return _CONTAINERS[kind](map(from_plain, content))
    if kind in ("array", "scalar"):
        dtype, shape, items = content
        array = np.fromiter(map(from_plain, items), dtype, len(items)).reshape(shape)
        return array if kind == "array" else array[()]
    readers: dict[str, Any] = {
        "float": float,
        "dict": lambda pairs: dict(from_plain(pairs)),
        "type": _TYPES.__getitem__,
        "dtype": lambda name: np.dtype(name).type,
        "pickle": pickle.loads,
    }
    return readers[kind](content)


def compressed(plain: dict[str, Any]) -> Any:
    """Return repetitive plain data as short text, or as it is if something in it is pickled."""
    try:
        return base64.b64encode(zlib.compress(json.dumps(plain).encode())).decode()
    except TypeError:
        return plain


def expanded(packed: Any) -> Any:
    return json.loads(zlib.decompress(base64.b64decode(packed))) if isinstance(packed, str) else packed
