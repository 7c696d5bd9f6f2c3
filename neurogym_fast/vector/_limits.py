"""How many envs a vector env can have."""

import numbers
from typing import Any

from neurogym_fast._base.errors import check_count, check_fits

MAX_ENVS = 2**24
MAX_EAGER_ENVS = 2**20
# The least that an env takes, apart from its arrays.
COMPILED_BYTES, EAGER_BYTES = 500, 5000


def check_num_envs(value: Any) -> int:
    """Return `value` as an int, or raise unless some engine takes that many envs."""
    if isinstance(value, numbers.Real) and not value <= MAX_ENVS:
        raise ValueError(
            f"num_envs must be at most {MAX_ENVS:,}, or {MAX_EAGER_ENVS:,} on the eager engine, not {value}."
        )
    return check_count("num_envs", value)


def check_eager(count: int, reason: str) -> None:
    """Raise unless this many envs can be stepped env by env, which `reason` calls for."""
    if count > MAX_EAGER_ENVS:
        raise ValueError(
            f"num_envs must be at most {MAX_EAGER_ENVS:,} on the eager engine, not {count}. {reason}"
        )
    check_memory(count, EAGER_BYTES)


def check_memory(count: int, bytes_each: int) -> None:
    """Raise MemoryError if this machine cannot hold the envs."""
    try:
        check_fits(count * bytes_each, "The vector env")
    except MemoryError:
        raise MemoryError(
            f"{count:,} envs of this task take at least {count * bytes_each / 1e9:,.1f} GB, which is more "
            "than this machine has. Lower num_envs."
        ) from None
