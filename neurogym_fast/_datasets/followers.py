"""Those who draw from copies of a dataset, and must hear of what the user does to the original."""

import weakref
from typing import Any


class Followers:
    """Each has `reseeded(seed)`, `edited(changes)`, `replaced(envs)` and `steered(stage)`.

    The last follows the edits that begin a curriculum's stage, with the dataset's `_progress` and
    `_before_stages`, and those that change the weights of tasks, with None.

    Copies and pickles of a dataset have none.
    """

    def __init__(self) -> None:
        self._members: weakref.WeakSet[Any] = weakref.WeakSet()

    def __reduce__(self) -> Any:
        return Followers, ()

    def add(self, member: Any) -> None:
        self._members.add(member)

    def tell(self, method: str, *arguments: Any) -> None:
        for member in list(self._members) if self._members else ():
            getattr(member, method)(*arguments)
