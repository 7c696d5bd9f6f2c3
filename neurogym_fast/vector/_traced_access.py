"""`get_attr`, `set_attr` and `call` for envs that exist only as rows of state."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from functools import partial
from inspect import getattr_static
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np

from neurogym_fast._base.copying import deep_copy
from neurogym_fast._base.layers import layers_in
from neurogym_fast._compiler.stepping.changes import absorb
from neurogym_fast._compiler.stepping.decoding import Instance
from neurogym_fast._compiler.stepping.encoding import assign
from neurogym_fast._compiler.tracer.graph import Unplannable
from neurogym_fast._random.stand_ins import CLONING, GENERATORS
from neurogym_fast._template.template import MISSING, Copy, Path
from neurogym_fast.vector._attributes import (
    MASKS,
    RUNNING,
    assignments,
    holder_of,
    holders_of,
    is_running,
    is_weights,
)
from neurogym_fast.vector._driver import Driver
from neurogym_fast.vector._edits import changes, marks_of

if TYPE_CHECKING:
    from neurogym_fast.vector._traced import TracedEnvs

# Putting a row into a Python env takes as long as this many steps in Python. The first visits are free.
_STEPS_PER_VISIT, _FREE_VISITS = 30, 20_000
_BOUNDS = "_next_bounds"  # takes the weights of tasks in the form that a schedule keeps


class Access:
    """Reads and changes each env through a Python env that takes its state.

    Attributes:
        settings: For each env, what `set_attr` has given it. A seed does not undo that.
        edits: Likewise, what its methods have assigned when they were called from outside.
    """

    def __init__(self, envs: TracedEnvs) -> None:
        self.envs, self.state = envs, envs.state
        self.settings: dict[int, dict[str, Any]] = {}
        self.edits: dict[int, dict[Path, Any]] = {}
        self._visitor: Instance | None = None
        self._visits = 0

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_visitor": None}

    def visit(self, env: int, use: Callable[[Copy], Any], *, may_change: bool) -> Any:
        """Return `use(copy)` for an env as a Python env, whose outermost layer is a Driver."""
        envs, state = self.envs, self.state
        self._visits += 1
        if not envs.copies and (self._visits - _FREE_VISITS) * _STEPS_PER_VISIT > envs.calls * state.count:
            envs.leave_program("Its attributes or methods are used at nearly every step.")
        if envs.copies:
            with state.generators.diverting_global():
                return use(envs.copies[env])
        visitor, self._visitor = self._visitor or Instance(state), None
        driver = visitor.at(env)
        before = marks_of(visitor.copy) if may_change else {}
        try:
            with state.generators.diverting_global():
                return use(visitor.copy)
        finally:
            state.values[env, : state.action.start] = driver.clock.counts
            if not may_change or marks_of(visitor.copy) == before:
                self._visitor = visitor
            else:
                self.take(env, visitor)

    def take(self, env: int, instance: Instance) -> None:
        """Give an env the state of a Python env, which then may be all that is left of it."""
        if not self.envs.copies:
            try:
                absorb(self.envs.program.plan, instance, [env])
            except Unplannable as obstacle:
                self.envs.leave_program(f"After a call, {obstacle}.")
        if self.envs.copies:
            self.envs.copies[env] = instance.copy

    def _is_constant(self, name: str) -> bool:
        """Whether an attribute is the template's in all envs."""
        state = self.state
        if self.envs.copies or state.schedules or any(name in own for own in self.settings.values()):
            return False
        if hasattr(getattr_static(holder_of(state.template.env.env, name), name, property()), "__get__"):
            return False
        return not any(path[1] == name for path in state.root_paths())

    def has_attr(self, name: str) -> bool:
        return self.visit(0, lambda own: hasattr(holder_of(own.env.env, name), name), may_change=False)

    def get_attr(self, name: str, which: Sequence[int]) -> list[Any]:
        """Return an attribute of these envs. A setting has the value that their next trial will have."""

        def read(env: int, own: Copy) -> Any:
            waiting = _waiting_values(own, name)
            value = waiting[0] if waiting else getattr(holder_of(own.env.env, name), name)
            return partial(self.call, env, name) if callable(value) else copy.deepcopy(value)

        is_method = callable(getattr_static(type(holder_of(self.state.template.env.env, name)), name, None))
        if is_method and not self.state.schedules:
            return [partial(self.call, env, name) for env in which]
        if self._is_constant(name):
            return [read(env, self.state.template) for env in which]
        return [self.visit(env, partial(read, env), may_change=False) for env in which]

    def held(self, name: str) -> list[list[Any]]:
        """Return, for each env, the value that each holder of a setting will have in its next trial."""

        def read(own: Copy) -> list[Any]:
            values = _waiting_values(own, name) or [
                getattr(each, name) for each in holders_of(own.env.env, name)
            ]
            return deep_copy(values, {CLONING: True})

        if self._is_constant(name):
            return [read(self.state.template)] * self.state.count
        return [self.visit(env, read, may_change=False) for env in range(self.state.count)]

    def call(self, env: int, name: str, /, *args: Any, **kwargs: Any) -> Any:
        def call(own: Copy) -> Any:
            before = {} if name == MASKS else marks_of(own)
            own.env.clock.start_call()
            result = getattr(holder_of(own.env.env, name), name)(*args, **kwargs)
            if before:
                self.keep_edits(env, own, changes(before, marks_of(own)))
            return copy.deepcopy(result)

        return self.visit(env, call, may_change=name != MASKS)

    def keep_edits(self, env: int, own: Copy, paths: list[Path]) -> None:
        """Note what a call has assigned, unless it has stepped or reset the env."""
        if any(path[1] in RUNNING - {"performance"} for path in paths):
            return
        edits = self.edits.setdefault(env, {})
        for path in paths:
            if self.settings.get(env, {}).pop(path[1], MISSING) is not MISSING:
                path = path[:2]
            for earlier in [each for each in edits if each[: len(path)] == path]:
                del edits[earlier]
            value = own.get(path)
            edits[path] = value if value is MISSING else self.state.template.transplant(value, own, {})

    def after_seed(self, envs: list[int]) -> None:
        """Give back to these envs what the user has changed in them."""

        def edit(env: int, own: Copy) -> None:
            for path, value in self.edits[env].items():
                own.set(path, value if value is MISSING else own.transplant(value, self.state.template, {}))

        for env in filter(self.edits.get, envs):
            self.visit(env, partial(edit, env), may_change=True)
        self.schedule({env: self.settings[env] for env in envs if env in self.settings})

    def set_attr(self, name: str, values: dict[int, Any]) -> None:
        driver = self.state.template.env
        try:
            holders_of(driver.env, name)
        except AttributeError:  # unless trials or steps have made the attribute
            for env in list(values)[:1]:
                self.visit(env, lambda own: holders_of(own.env.env, name), may_change=False)
            is_state = True
        else:
            is_state = is_running(driver.env, name)
        own = {id(value): self._own(value) for value in {id(each): each for each in values.values()}.values()}
        values = {env: own[id(value)] for env, value in values.items()}
        for env, value in () if is_state else values.items():
            self.settings.setdefault(env, {})[name] = value
        if is_state or not driver.has_trials:
            for env, value in values.items():
                self.visit(env, partial(_set_now, name, value), may_change=True)
        else:
            self.schedule({env: {name: value} for env, value in values.items()})

    def _own(self, value: Any) -> Any:
        """Return a copy of a value, whose generators draw the envs' random numbers."""
        found = [item for _, item in Copy([[value]]).walk() if isinstance(item, GENERATORS)]
        memo = {id(rng): self.state.generators.stand_in(rng) for rng in found}
        return deep_copy(value, {CLONING: True} | memo)

    def schedule(self, settings: dict[int, dict[str, Any]]) -> None:
        """Have each env take its settings with its next trial or reset."""
        state, envs, template = self.state, self.envs, self.state.template
        reader = Instance(state, template)
        for env, own in settings.items():
            if not envs.copies:
                try:
                    values = {}
                    for owner, added in _waiting_for(template.env, own).items():
                        envs.program.plan.add_root(path := (*state.origins[id(owner)], "waiting"))
                        values[path] = _merged(reader.decode(path, env, {}), added)
                    assign(state, [env], values)
                except Unplannable as obstacle:
                    envs.leave_program(f"Of what set_attr was given, {obstacle}.")
            for owner, added in _waiting_for(envs.copies[env].env, own).items() if envs.copies else ():
                owner.waiting = _merged(owner.waiting, added)


def _set_now(name: str, value: Any, own: Copy) -> None:
    for holder, each in assignments(own.env.env, name, value):
        setattr(holder, name, deep_copy(each, {CLONING: True}))


def _waiting_values(own: Copy, name: str) -> list[Any]:
    waiting = [each for owner in (own.env, *own.env.calls) for each in owner.waiting or ()]
    if is_weights(own.env.env, name):
        return [bounds and np.diff(bounds) for _, key, bounds in waiting if key == _BOUNDS]
    return [value for _, key, value in waiting if key == name]


def _waiting_for(driver: Driver, settings: dict[str, Any]) -> dict[Any, list[tuple[Any, str, Any]]]:
    """Return where each setting waits. The layers that make or show a trial get theirs just before it."""
    found: dict[Any, list[tuple[Any, str, Any]]] = {}
    for name, value in settings.items():
        for holder, own in assignments(driver.env, name, value):
            is_early = hasattr(type(holder), "new_trial") or isinstance(holder, gym.ObservationWrapper)
            calls = [call for call in driver.calls if any(holder is layer for layer in layers_in(call.layer))]
            owner = (*calls, *driver.calls, driver)[0] if is_early else driver
            key, own = (_BOUNDS, holder._bounds_for(own)) if is_weights(driver.env, name) else (name, own)
            found.setdefault(owner, []).append((holder, key, deep_copy(own, {CLONING: True})))
    return found


def _merged(earlier: Any, added: list[tuple[Any, str, Any]]) -> tuple[Any, ...]:
    replaced = {(id(holder), name) for holder, name, _ in added}
    return (*(each for each in earlier or () if (id(each[0]), each[1]) not in replaced), *added)
