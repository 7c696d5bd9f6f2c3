"""What Dataset and TrialDataset share: seeding, iteration, edits, and saving where they stand."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np

from neurogym_fast._base.errors import Notices, check_choice, check_count
from neurogym_fast._base.forks import Lock, one_at_a_time
from neurogym_fast._base.layers import first_with
from neurogym_fast._batch import checkpoints
from neurogym_fast._batch.editing import Edits, apply_edits, edit_copy, edited_template, edits_for
from neurogym_fast._batch.executor import Executor
from neurogym_fast._batch.task_weights import TASK_WEIGHTS, bounds_path, is_bounds, present_bounds
from neurogym_fast._datasets import progress
from neurogym_fast._datasets.followers import Followers
from neurogym_fast._datasets.handed_out import HandedOut
from neurogym_fast._datasets.progress import Progress, Stage
from neurogym_fast._datasets.seeds import global_seed, mixed
from neurogym_fast._datasets.stages import edits_between, try_stages
from neurogym_fast._template.template import Copy, Template

Changes = list[tuple[list[int], Edits, Copy]]  # columns, their edits, and the copy that the values come from


class DatasetBase(ABC):
    _FORMAT: str  # what its `state_dict` is called
    _executor: Executor
    _seed: int | None
    _process: int  # in which it was seeded
    _original: Copy  # the user's env, with the edits that all columns have had
    _progress: Progress | None = None  # of its curriculum
    _before_stages: Copy | None = None  # `_original` as it was before that

    def __init__(self, batch_size: int, batch_first: bool, engine: str) -> None:
        self.batch_size, self.batch_first = check_count("batch_size", batch_size), batch_first
        self._may_plan = check_choice("engine", engine, ("auto", "eager")) == "auto"
        self._i_batch, self._lock, self._followers = 0, Lock(), Followers()
        self._notices = Notices()
        self._handed_out: dict[int, HandedOut] = {}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"_followers": Followers(), "_notices": Notices(), "_handed_out": {}} | state)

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

    @one_at_a_time
    def update(self, /, **settings: Any) -> None:
        """Change attributes of the task in all columns, from the next batch on.

        A dict is merged, so `update(timing={"delay": 500})` leaves the other periods as they are. Under a
        schedule, each task that has the attribute gets it, and `task_weights` says how often each task comes.
        """
        self._apply_edits()
        edits = edits_for(settings, self._original, self._notices)
        self._edit_envs(edits, self._original)
        self._edit([(self._columns, edits, self._original)])
        if any(is_bounds(path) for path, _ in edits):
            self._followers.tell("steered", None)

    @property
    def _columns(self) -> list[int]:
        return list(range(self._executor.state.count))

    def _edit_envs(self, edits: Edits, source: Copy) -> None:
        """Show edits in the envs that have been handed out, without taking them for the user's."""
        for handed_out in self._handed_out.values():
            edit_copy(handed_out.copy, edits, source)
            handed_out.edits()

    @abstractmethod
    def _apply_edits(self) -> None:
        """Pass on what the user has done to the envs that were handed out."""

    @one_at_a_time
    def _edit(self, changes: Changes) -> None:
        for rows, edits, source in changes:
            if len(rows) == self._executor.state.count:
                edit_copy(self._original, edits, source)
        apply_edits(self._executor, changes)
        self._followers.tell("edited", changes)
        self._after_edits(changes)

    @abstractmethod
    def _after_edits(self, changes: Changes) -> None:
        """Forget what has been found out about the task. Without `changes`, a state has been loaded."""

    @abstractmethod
    def _replace(self, envs: list[Any]) -> None:
        """Go on with these envs, one for each column."""

    def _hand_out(self, column: int) -> Any:
        if column not in self._handed_out:
            own = self._original.clone()
            self._seed_copy(own.env, column)
            own.env.reset()
            self._handed_out[column] = HandedOut(own)
        return self._handed_out[column].copy.env

    def _seed_copy(self, env: Any, column: int) -> None:
        seed = np.random.SeedSequence(self._root_seed, spawn_key=(column,)).generate_state(1)[0]
        first_with(env, "seed").seed(int(seed))

    def _seed_handed_out(self) -> None:
        for column, handed_out in self._handed_out.items():
            self._seed_copy(handed_out.copy.env, column)
            handed_out.seed = None

    @one_at_a_time
    def _begin_stages(self, stages: Sequence[Stage]) -> None:
        self._apply_edits()
        try_stages(before := self._original.clone(), stages, self._notices)
        self._before_stages = before
        self._enter_stage(Progress(stages))

    @one_at_a_time
    def _enter_stage(self, reached: Progress) -> None:
        if settings := reached.stages[reached.stage].settings:
            self.update(**settings)
        self._progress = reached
        self._followers.tell("steered", (reached, self._before_stages))

    def _steering(self) -> dict[str, Any]:
        """Return what a state holds of the curriculum, and of weights that all columns have."""
        first, *others = present_bounds(self._executor)
        is_shared = bounds_path(self._original) is not None and all(each == first for each in others)
        return progress.saved(self._progress) | ({TASK_WEIGHTS: first} if is_shared else {})

    def _edits_toward(self, steering: dict[str, Any]) -> tuple[Progress | None, Edits, Copy]:
        """Return the progress in a result of `_steering`, the edits that lead there, and their source."""
        now, reached = self._progress, progress.loaded(self._progress, steering)
        edits: Edits = []
        source = self._original
        if now and reached and self._before_stages and now.stage != reached.stage:
            edits, source = edits_between(
                self._before_stages, now.stages, now.stage, reached.stage, self._notices
            )
        if TASK_WEIGHTS in steering and (path := bounds_path(self._original)):
            bounds = steering[TASK_WEIGHTS]
            if any(each != bounds for each in present_bounds(self._executor)):
                edits.append((path, bounds and list(map(float, bounds))))
        return reached, edits, source

    @one_at_a_time
    def _steer_like(self, other: "DatasetBase") -> None:
        """Take the stage and the weights of the dataset that this one is a copy of."""
        self._progress, edits, source = self._edits_toward(other._steering())
        if edits:
            self._edit([(self._columns, edits, source)])

    def _settle(self) -> None:
        """Bring the executor up to date with what the user has changed."""
        self._apply_edits()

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
        return checkpoints.save(
            self._executor, self._FORMAT, self._layout() | self._position() | self._steering()
        )

    @one_at_a_time
    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Go on with the batch that would have come next, in a dataset that was built the same way.

        This also returns to the stage of a curriculum, and to the weights of the tasks.

        A state that holds bytes is unpickled, which can run code, so load only such states as you trust.
        """
        self._settle()
        with checkpoints.reading(state, self._FORMAT) as own:
            for name, present in self._layout().items():
                checkpoints.require_same(name, own[name], present)
            attributes = self._attributes_at(own)
            checkpoints.require_tasks(self._executor, state)
            attributes["_progress"], edits, source = self._edits_toward(own)

            def edited(template: Template) -> Template:
                return (
                    edited_template(template, edits, source, self._executor.generators) if edits else template
                )

            self._executor = checkpoints.restored(self._executor, state, self._may_plan, edited)
        for name, value in attributes.items():
            setattr(self, name, value)
        if edits:
            edit_copy(self._original, edits, source)
            self._edit_envs(edits, source)
            self._followers.tell("edited", [(self._columns, edits, source)])
        if edits or self._progress:
            self._followers.tell("steered", self._progress and (self._progress, self._before_stages))
        self._after_edits([])
