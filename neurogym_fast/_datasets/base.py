"""What Dataset and TrialDataset share: seeding, iteration, and saving where they stand."""

import os
from abc import ABC, abstractmethod
from typing import Any, Literal, Self

from neurogym_fast._base.errors import check_choice, check_count
from neurogym_fast._base.forks import Lock, one_at_a_time
from neurogym_fast._batch import checkpoints
from neurogym_fast._batch.executor import Executor
from neurogym_fast._datasets.followers import Followers
from neurogym_fast._datasets.seeds import global_seed, mixed


class DatasetBase(ABC):
    _FORMAT: str  # what its `state_dict` is called
    _executor: Executor
    _seed: int | None
    _process: int  # in which it was seeded

    def __init__(self, batch_size: int, batch_first: bool, engine: str) -> None:
        self.batch_size, self.batch_first = check_count("batch_size", batch_size), batch_first
        self._may_plan = check_choice("engine", engine, ("auto", "eager")) == "auto"
        self._i_batch, self._lock, self._followers = 0, Lock(), Followers()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"_followers": Followers()} | state)

    def __iter__(self) -> Self:
        return self

    @abstractmethod
    def _start(self, seed: int | None, inherited: int | None = None, *, only_fresh: bool = False) -> None:
        """Go to the first batch. Without `seed`, take `inherited` and what `global_seed` gives."""

    @abstractmethod
    def _change_seed(self, seed: int) -> None:
        """Go on with the trials of a seed that `np.random` has given."""

    @one_at_a_time
    def seed(self, seed: int | None = None) -> None:
        """Start again from the first batch of this seed. None takes a fresh one."""
        self._start(seed)
        self._followers.tell("reseeded", self._root_seed)

    @property
    def _root_seed(self) -> int:
        """A number that fixes the batches, also where the user has given no seed."""
        return mixed(self._executor.state.key) if self._seed is None else self._seed

    def _follow_process_and_global(self) -> None:
        """Keep a dataset without a seed apart from its copies in other processes, and with `np.random`."""
        if self._process != os.getpid():
            self._start(None, only_fresh=True)
        elif (drawn := global_seed(self._executor, only_fresh=True)) is not None:
            self._change_seed(drawn)

    def _plans(self) -> list[Any]:
        """Return the present plan of each group of columns."""
        return [group.plans[0] for group in self._executor.groups if group.plans]

    @property
    def engine(self) -> Literal["planned", "eager"]:
        """Whether all trials come from a compiled plan ("planned"), or some run in Python ("eager")."""
        return "eager" if self._executor.state.looped else "planned"

    @property
    def engine_reason(self) -> str | None:
        """Why trials run in Python, with the line to change. None when all are planned."""
        return self._executor.reason

    def _settle(self) -> None:  # noqa: B027
        """Bring the executor up to date with what the user has changed."""

    def _layout(self) -> dict[str, Any]:
        """Return the arguments that a saved state must share with the dataset that loads it."""
        return {}

    def _position(self) -> dict[str, Any]:
        """Return what `state_dict` holds besides the layout and the executor's state."""
        return {"seed": self._seed, "batch": self._i_batch}

    def _attributes_at(self, position: dict[str, Any]) -> dict[str, Any]:
        """Return the attributes that a saved position stands for."""
        return {"_seed": position["seed"], "_i_batch": int(position["batch"]), "_process": os.getpid()}

    @one_at_a_time
    def state_dict(self) -> dict[str, Any]:
        """Return where the dataset stands. JSON can hold it, unless a task keeps objects between trials."""
        self._settle()
        return checkpoints.save(self._executor, self._FORMAT, self._layout() | self._position())

    @one_at_a_time
    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Go on with the batch that would have come next, in a dataset that was built the same way.

        A state that holds bytes is unpickled, which can run code, so load only such states as you trust.
        """
        self._settle()
        with checkpoints.reading(state, self._FORMAT) as own:
            for name, present in self._layout().items():
                checkpoints.require_same(name, own[name], present)
            attributes = self._attributes_at(own)
            self._executor = checkpoints.restored(self._executor, state, self._may_plan)
        for name, value in attributes.items():
            setattr(self, name, value)
