"""Which seed a user has given to a task. A seed that the task's author wrote into `__init__` is none."""

from numbers import Integral
from typing import Any

from neurogym_fast._random.random_state import Seeding


def note_seed_argument(task: Any, keywords: dict[str, Any]) -> None:
    """Call this once `__init__` has run with these keywords."""
    if getattr(rng := getattr(task, "rng", None), "_seeding", None) is not None:
        rng._seeding = None  # type: ignore[union-attr]
    for name, value in keywords.items():
        if "seed" in name.split("_") and isinstance(value, Integral) and not isinstance(value, bool):
            task._seeding = Seeding(value)


def seeding_of(task: Any) -> Seeding | None:
    return getattr(getattr(task, "rng", None), "_seeding", None) or vars(task).get("_seeding")
