"""Python envs in the states that envs under a step rule are in, made by drawing their trials again."""

import copy
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from neurogym_fast._base.copying import copy_env
from neurogym_fast._base.layers import first_with, layers_in, tasks_in
from neurogym_fast._compiler.state import State
from neurogym_fast._compiler.stepping.decoding import Clock
from neurogym_fast._runtime.env_machine import Place
from neurogym_fast._template.template import Copy
from neurogym_fast.vector._attributes import holders_of
from neurogym_fast.vector._driver import Driver
from neurogym_fast.vector._layers import Holder, copy_of
from neurogym_fast.vector._trials import Trials
from neurogym_fast.wrappers.reaction_time import ReactionTime


class _Settings(NamedTuple):
    """All that an edit changes.

    Attributes:
        env: The env with all its wrappers, of which `inner` is the part that makes trials.
        each: The settings that differ between envs.
    """

    env: Any
    inner: Any
    each: dict[str, list[Any]]
    template: Copy
    slots: State


class _Replay(NamedTuple):
    copy: Copy
    serial: int  # of its trial
    edition: int  # of its settings


class Replays:
    """The arguments are the engine's own, which it goes on to change."""

    def __init__(self, env: Any, inner: Any, each: dict[str, list[Any]], trials: Trials) -> None:
        self._env, self._inner, self._each, self._trials = env, inner, each, trials
        self._edition = 0
        self._earlier: list[tuple[_Settings, np.ndarray, int]] = []  # with the trials that were running
        self._replays: dict[int, _Replay] = {}
        self._calls = np.zeros(trials.state.count, int)

    def before_edit(self) -> None:
        """Keep the present settings for the trials that are running."""
        trials, serials = self._trials, self._trials.env_slots.serials()
        self._earlier = [each for each in self._earlier if (each[1] == serials).any()]
        if trials.state.looped:  # an edit changes the very copies that have drawn them
            for row in range(len(serials)) if trials.has_started else ():
                self.at(row)
        elif not self._earlier or (self._earlier[-1][1] != serials).any():
            env, inner = copy_of((self._env, self._inner))
            settings = _Settings(
                env, inner, dict(self._each), trials.template, copy.deepcopy(trials.state.slots)
            )
            self._earlier.append((settings, serials, self._edition))
        self._edition += 1

    def is_current(self, row: int) -> bool:
        """Whether the trial that `at` has last shown of an env has all edits."""
        return self._replays[row].edition == self._edition

    def at(self, row: int) -> Copy:
        """Return an env as a single env would be at this step, inside a Driver."""
        trials = self._trials
        index, serial = trials.env_slots.step_index(row), trials.env_slots.serials().item(row)
        if row not in self._replays or self._replays[row].serial != serial:
            self._replays[row] = self._replay(row, serial)
        driver = self._replays[row].copy.env
        task = trials.as_played(driver, row)
        task.t, task.t_ind = index * task.dt, index
        for layer in layers_in(driver) if index else ():
            if type(layer) is ReactionTime:
                layer._open_early(task)
                layer.tr_dur = index
        key, column, trial = trials.state.position(row)
        counts = np.zeros(Place.COUNTERS + 1)
        counts[[Place.CALLS, Place.COUNTERS]] = self._calls[row], trial
        self._calls[row] += 1
        driver.set_clock(Clock(trials.generators, np.array([*key, column]), counts))
        return self._replays[row].copy

    def _replay(self, row: int, serial: int) -> _Replay:
        trials, known = self._trials, self._replays.get(row)
        present = _Settings(self._env, self._inner, self._each, trials.template, trials.state.slots)
        settings, edition = next(
            ((settings, edition) for settings, then, edition in self._earlier if then[row] == serial),
            (present, self._edition),
        )
        if row in trials.state.copies:
            own = self._dressed(trials.state.copies[row], settings)
        else:
            trials.check_replayable(row)
            own = (
                known.copy
                if known and known.edition == edition
                else self._dressed(settings.template, settings)
            )
            inner = first_with(_inside(own.env.env, settings), "new_trial")
            layers = Copy([own.env, *Copy.of(_inside(own.env.env, settings)).layers])
            with trials.generators.diverting_global():
                settings.slots.restore(row, layers, set(), partial(self._draw, inner, row))
        set_own_numbers(own, settings.each, row)
        return _Replay(own, serial, edition)

    def _draw(self, layer: Any, row: int, trial: int, keywords: dict[str, Any]) -> None:
        self._trials.generators.start(*self._trials.state.position(row)[:2], trial)
        type(layer).new_trial(layer)

    def _dressed(self, played: Copy, settings: _Settings) -> Copy:
        """Return a clone of what makes the trials, inside the other wrappers."""
        inner = played.clone().env.env
        env = copy_env(Holder(settings.env), {id(settings.inner): inner}).env
        top = layers_in(env)[layers_in(settings.env).index(settings.env.unwrapped._top)]
        for task in tasks_in(env):
            task.set_top(top)
            vars(task).pop("_rule_layout", None)
        return Copy.of(Driver(env, None, None)).with_stand_ins(self._trials.generators)


def set_own_numbers(own: Copy, each: dict[str, list[Any]], row: int) -> None:
    """Give an env inside a Driver its values of the settings that differ between envs."""
    for name, numbers in each.items():
        for holder in holders_of(own.env.env, name):
            setattr(holder, name, numbers[row])


def _inside(env: Any, settings: _Settings) -> Any:
    """Return the layer of a copy that corresponds to `inner`."""
    return layers_in(env)[layers_in(settings.env).index(settings.inner)]
