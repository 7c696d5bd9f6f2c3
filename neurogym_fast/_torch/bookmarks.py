"""Taking a dataset back to an earlier batch. Unlike `load_state_dict`, this usually keeps its plans."""

import copy
from typing import Any

from neurogym_fast._batch.executor import Executor
from neurogym_fast._batch.plan_cache import Group


class Bookmark:
    """Where a dataset stands. It can return there once, if it has only drawn batches since."""

    def __init__(self, dataset: Any) -> None:
        self._dataset, self._attributes = dataset, dataset._attributes_at(dataset._position())
        state = dataset._executor.state
        saved = self._state = copy.copy(state)
        saved.cursors, saved.slots = state.cursors.copy(), copy.deepcopy(state.slots)
        saved.copies = {row: task.clone() for row, task in state.copies.items()}
        saved.rests, saved.looped, saved.reasons = dict(state.rests), set(state.looped), list(state.reasons)

    def go_back(self) -> None:
        executor, saved = self._dataset._executor, self._state
        state = executor.state
        if state.looped == saved.looped and state.slots._width == saved.slots._width:
            state.cursors[:], state.slots.values[:] = saved.cursors, saved.slots.values
            state.rests, state.copies = saved.rests, saved.copies
            for task in state.copies.values():
                executor.describer.prepare(task)
        else:  # the later batches have changed what is kept between trials, and the plans rely on that
            # Each template gets a new copy for checks, since its old one holds what those batches kept.
            groups = [Group(each.template.with_layers(each.template), each.rows) for each in executor.groups]
            self._dataset._executor = Executor(
                executor.generators, groups, executor.spaces, type(executor.describer)(), state=saved
            )
        vars(self._dataset).update(self._attributes)
