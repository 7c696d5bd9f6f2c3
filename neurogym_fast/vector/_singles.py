"""Stepping env by env, which is right for every task and wrapper."""

import copy
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import utils

from neurogym_fast._datasets.seeds import inherited_seed
from neurogym_fast._random.stand_ins import GENERATORS
from neurogym_fast._task.stepping import has_single_precision, read_action
from neurogym_fast._template.template import Copy
from neurogym_fast.core import TrialEnv
from neurogym_fast.vector import _infos
from neurogym_fast.vector._attributes import Pending, assignments, holder_of, holders_of, is_running
from neurogym_fast.vector._details import first_info
from neurogym_fast.vector._episode_ends import EpisodeEnds
from neurogym_fast.vector._infos import Info
from neurogym_fast.vector._layers import first_ob, has_plain_reset, move_to_next_trial
from neurogym_fast.vector._limits import check_memory
from neurogym_fast.vector._seeds import Source

Step = tuple[Any, np.ndarray, np.ndarray, np.ndarray, Info]
Options = Sequence[Mapping[str, Any] | None] | None  # of `reset`, for each env
NO_STEP = (0.0, False, False, {})  # type: ignore[var-annotated]


class Singles:
    """Ordinary envs, one for each place in the vector.

    Attributes:
        reset_infos: What the envs' `reset` has reported since `take_reset_infos`, if anything.
    """

    _ends: EpisodeEnds | None = None
    may_end = True

    def __init__(self, envs: Sequence[Any], action_space: Any, reason: str, ends: EpisodeEnds | None) -> None:
        self.envs, self.action_space, self.reason = envs, action_space, reason
        self._space = envs[0].observation_space
        self._has_trials = isinstance(envs[0].unwrapped, TrialEnv)
        self._carries_on = has_plain_reset(envs[0])
        self._obs: list[Any] = []
        self._seeds = np.random.SeedSequence()
        self._over = np.zeros(len(envs), bool)  # by the task's own decision
        self.__setstate__({})
        if ends and not self._carries_on and sum(ends.report_in(env, i) for i, env in enumerate(envs)):
            self._ends = ends

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.reset_infos: dict[int, Info] = {}
        self._pending: dict[int, Pending] = {}
        self._seeds_apart: dict[int, np.random.SeedSequence] = {}  # of the envs that do not follow `_seeds`
        vars(self).update(state)

    @property
    def env(self) -> Any:
        """The first env, which stands for all."""
        return self.envs[0]

    def inherited_seed(self) -> int | None:
        """Return a seed that follows from those that the user has given to the envs, if any."""
        return inherited_seed(*self.envs)

    def reset(self, sources: Sequence[Source], options: Options) -> Any:
        """Reset the envs of these sources, and return the observations of all. Only a new source seeds."""
        numbers: dict[int, int | None] = {}
        for source in sources:
            envs = source.envs.tolist()
            drawn = source.seeds.generate_state(int(source.columns.max()) + 1)[source.columns].tolist()
            numbers |= zip(envs, drawn if source.is_new else [None] * len(envs), strict=True)
            if source.is_shared_by(len(self.envs)):
                self._seeds, self._seeds_apart = source.seeds, {}
            else:
                self._seeds_apart |= dict.fromkeys(envs, source.seeds)
        for i, number in numbers.items():
            self._apply_pending(i)
            if number is not None:
                seed_generators(Copy.of(self.envs[i]), number)
        self._obs = self._obs or [None] * len(self.envs)
        for place, i in enumerate(sorted(numbers)):
            self._reset(i, numbers[i], options)
            if place == 0:
                check_memory(len(self.envs), getattr(vars(self.envs[i].unwrapped).get("ob"), "nbytes", 0))
        return self.observations()

    def _reset(self, i: int, seed: int | None, options: Options) -> None:
        self._apply_pending(i)
        own = {**((options and options[i]) or {}), **({"no_step": True} if self._has_trials else {})}
        self._obs[i], info = self.envs[i].reset(seed=seed, options=own or None)
        self._over[i] = False
        if info := info | first_info(self.envs[i]):
            self.reset_infos[i] = info

    def restart(self, which: np.ndarray, ob: Any, options: Options = None) -> Any:
        """Begin an episode in these envs, and return the observations of all."""
        for i in np.flatnonzero(which).tolist():
            if self._carries_on and not self._over[i]:
                move_to_next_trial(self.envs[i])
                if i in self._pending and self._pending[i].is_due:
                    self._apply_pending(i)
                self._obs[i] = first_ob(self.envs[i])
                if info := first_info(self.envs[i]):
                    self.reset_infos[i] = info
            else:
                self._reset(i, None, options)
        return self.observations()

    def take_reset_info(self) -> Info:
        infos = self.take_reset_infos()
        return _infos.gather([infos.get(i, {}) for i in range(len(self.envs))]) if infos else {}

    def take_reset_infos(self) -> dict[int, Info]:
        infos, self.reset_infos = self.reset_infos, {}
        return infos

    def step(self, actions: Any, resting: np.ndarray | None) -> Step:
        """Step all envs but the `resting` ones."""
        pairs, ends = zip(self.envs, self._split(actions), strict=True), self._ends
        if ends:
            ends.calls = Counter()
        try:
            if resting is None:
                results = [env.step(action) for env, action in pairs]
            else:
                results = [
                    (ob, *NO_STEP) if rests else env.step(action)
                    for (env, action), ob, rests in zip(pairs, self._obs, resting.tolist(), strict=True)
                ]
        finally:
            if ends:
                ends.calls = None
        if self._pending:
            for i in [i for i, pending in self._pending.items() if pending.is_due]:
                self._apply_pending(i)
        obs, reward, terminated, truncated, info = _infos.of_steps(results, self.action_space)
        self._obs = list(obs)
        self._over = terminated | truncated | (False if resting is None else self._over & resting)
        return self.observations(), reward, terminated, truncated, info

    def _split(self, actions: Any) -> Any:
        space = self.action_space
        if space.shape is None:
            return utils.iterate(space, actions)
        numbers = action_array(actions, space)
        return numbers.tolist() if numbers.ndim == 1 else numbers

    def observations(self) -> Any:
        """Return what each env last showed."""
        space, count = self._space, len(self.envs)
        if space.shape is None:
            out: Any = utils.create_empty_array(space, count)
            return utils.concatenate(space, self._obs, out)
        return np.array(self._obs, space.dtype).reshape(count, *space.shape)

    def has_attr(self, name: str) -> bool:
        return all(hasattr(holder_of(env, name), name) for env in self.envs)

    def get_attr(self, name: str, which: Sequence[int]) -> list[Any]:
        """Return an attribute of these envs. A setting has the value that their next trial will have."""
        values = []
        for i in which:
            waiting = self._pending[i].values_of(name) if i in self._pending else ()
            values.append(waiting[0] if waiting else getattr(holder_of(self.envs[i], name), name))
        return values

    def settings(self, name: str) -> list[list[Any]]:
        """Return, for each env, the value that each holder of a setting will have in its next trial."""
        return [
            (i in self._pending and self._pending[i].values_of(name))
            or [getattr(holder, name) for holder in holders_of(env, name)]
            for i, env in enumerate(self.envs)
        ]

    def set_attr(self, name: str, values: dict[int, Any]) -> None:
        edits = [
            (i, holder, copy.deepcopy(own))
            for i, value in _own_generators(values).items()
            for holder, own in assignments(self.envs[i], name, value)
        ]
        waits = self._has_trials and self._obs and not is_running(self.env, name)
        for i, holder, value in edits:
            seeds = self._seeds_apart.get(i, self._seeds)
            seed = int(seeds.spawn(1)[0].generate_state(1)[0])
            if not isinstance(value, GENERATORS):
                seed_generators(Copy([[value]]), seed)
            if not waits:
                setattr(holder, name, value)
                continue
            if i in self._pending and self._pending[i].is_due:
                self._apply_pending(i)
            if i not in self._pending:
                self._pending[i] = Pending(self.envs[i])
            self._pending[i].add(holder, name, value)

    def _apply_pending(self, i: int) -> None:
        if i in self._pending:
            self._pending.pop(i).apply(to_all=True)

    def close(self) -> None:
        for env in self.envs:
            env.close()


def action_array(actions: Any, space: Any) -> np.ndarray:
    """Return the actions of all envs as an array: of int64 where they are whole, or else of floats."""
    if (
        type(actions) is np.ndarray
        and actions.dtype == np.int64 == space.dtype
        and actions.shape == space.shape
    ):
        return actions.copy()
    numbers = read_action(actions, space)
    if space.dtype.kind == "f":
        return numbers.astype(np.float32) if has_single_precision(actions) else numbers
    return numbers.astype(np.int64) if (numbers % 1 == 0).all() else numbers


def _own_generators(values: dict[int, Any]) -> dict[int, Any]:
    """Return the values, with a generator that several envs were given split into one for each."""
    uses, own = Counter(map(id, values.values())), dict(values)
    for i, value in values.items():
        if isinstance(value, GENERATORS) and uses[id(value)] > 1:
            own[i] = copy.deepcopy(value)
            seed_generators(Copy([[own[i]]]), int.from_bytes(own[i].bytes(4), "little") ^ i)
    return own


def seed_generators(holder: Copy, seed: int) -> None:
    """Seed every generator inside. A task's `seed` may not know them all, and copies would draw alike."""
    for path, item in holder.walk():
        if isinstance(item, np.random.RandomState):
            item.seed([seed, zlib.crc32(repr(path).encode())])
        elif isinstance(item, np.random.Generator):
            bits = item.bit_generator
            bits.state = type(bits)([seed, zlib.crc32(repr(path).encode())]).state
