"""Stepping env by env, which is right for every task and wrapper."""

import copy
import zlib
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import utils

from neurogym_fast._batch.template import Copy
from neurogym_fast._engine.errors import suggestion
from neurogym_fast._engine.layers import layers_in, tasks_in
from neurogym_fast._engine.stepping import has_single_precision, read_action
from neurogym_fast.core import TrialEnv
from neurogym_fast.vector._layers import has_plain_reset
from neurogym_fast.wrappers._base import StepWrapper

Step = tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]
_NUMBERS = (int, float, np.number, np.bool_, np.ndarray)
_ALWAYS = {"new_trial": bool, "gt": None, "performance": float}  # the keys of info, with any fixed dtype
_NO_STEP = (0.0, False, False, {})  # type: ignore[var-annotated]


class Singles:
    """Ordinary envs, one for each place in the vector."""

    def __init__(self, envs: Sequence[Any], action_space: Any, reason: str) -> None:
        self.envs, self.action_space, self.reason = envs, action_space, reason
        self._space = envs[0].observation_space
        self._has_trials = isinstance(envs[0].unwrapped, TrialEnv)
        self._carries_on = has_plain_reset(envs[0])
        self._obs: list[Any] = []
        self._seeds = np.random.SeedSequence()
        self._over = np.zeros(len(envs), bool)  # by the task's own decision

    def reset(self, seeds: np.random.SeedSequence, is_new: bool) -> Any:
        """Reset all envs. They are seeded only if the seed `is_new`."""
        numbers = seeds.generate_state(len(self.envs)).tolist()
        self._seeds = seeds
        for env, number in zip(self.envs, numbers, strict=True) if is_new else ():
            _seed_generators(Copy.of(env), number)
        self._obs = [self._reset(env, numbers[i] if is_new else None) for i, env in enumerate(self.envs)]
        return self._stacked()

    def _reset(self, env: Any, seed: int | None) -> Any:
        return env.reset(seed=seed, options={"no_step": True} if self._has_trials else None)[0]

    def restart(self, which: np.ndarray, ob: Any) -> Any:
        """Begin an episode in these envs, and return the observations of all."""
        for i in np.flatnonzero(which).tolist():
            carries_on = self._carries_on and not self._over[i]
            self._obs[i] = _at_next_trial(self.envs[i]) if carries_on else self._reset(self.envs[i], None)
        return self._stacked()

    def step(self, actions: Any, resting: np.ndarray | None) -> Step:
        """Step all envs but the `resting` ones."""
        pairs = zip(self.envs, self._split(actions), strict=True)
        if resting is None:
            results = [env.step(action) for env, action in pairs]
        else:
            results = [
                (ob, *_NO_STEP) if rests else env.step(action)
                for (env, action), ob, rests in zip(pairs, self._obs, resting.tolist(), strict=True)
            ]
        obs, rewards, terminations, truncations, infos = zip(*results, strict=True)
        self._obs = list(obs)
        terminated, truncated = np.array(terminations, bool), np.array(truncations, bool)
        self._over = terminated | truncated | (False if resting is None else self._over & resting)
        reward = np.array(rewards, float).reshape(len(results))
        return self._stacked(), reward, terminated, truncated, self._gathered(infos)

    def _split(self, actions: Any) -> Any:
        space = self.action_space
        if space.shape is None:
            return utils.iterate(space, actions)
        numbers = read_action(actions, space)
        if space.dtype.kind == "f":
            return numbers.astype(np.float32) if has_single_precision(actions) else numbers
        if getattr(actions, "dtype", None) == np.int64 or (numbers % 1 == 0).all():
            numbers = numbers.astype(np.int64)
        return numbers.tolist() if numbers.ndim == 1 else numbers

    def _stacked(self) -> Any:
        space, count = self._space, len(self.envs)
        if space.shape is None:
            out: Any = utils.create_empty_array(space, count)
            return utils.concatenate(space, self._obs, out)
        return np.array(self._obs, space.dtype).reshape(count, *space.shape)

    def _gathered(self, infos: Sequence[dict[str, Any]]) -> dict[str, Any]:
        count, gathered = len(infos), {}
        others = set().union(*infos).difference(_ALWAYS, ["trial"])
        for key in (*_ALWAYS, *sorted(others, key=str)):
            values = [info[key] for info in infos if key in info]
            if 0 < len(values) < count:
                mask = np.array([key in info for info in infos])
            else:
                mask = np.ones(count, bool) if values else np.zeros(count, bool)
            if dtype := _ALWAYS.get(key):
                array = np.zeros(count, dtype)
                array[mask] = values
            elif values:
                array = _spread(values, mask)
            else:
                array = np.zeros(self.action_space.shape or count, self.action_space.dtype)
            gathered[key], gathered[f"_{key}"] = array, mask
        return gathered

    def get_attr(self, name: str) -> list[Any]:
        return [getattr(holder_of(env, name), name) for env in self.envs]

    def set_attr(self, name: str, values: dict[int, Any]) -> None:
        for i, value in values.items():
            for holder in holders_of(self.envs[i], name):
                own = copy.deepcopy(value)
                _seed_generators(Copy([[own]]), int(self._seeds.spawn(1)[0].generate_state(1)[0]))
                setattr(holder, name, own)

    def close(self) -> None:
        for env in self.envs:
            env.close()


def holder_of(env: Any, name: str) -> Any:
    """Return the outermost layer that has this attribute itself, or else the task."""
    while isinstance(env, gym.Wrapper) and name not in vars(env) and not hasattr(type(env), name):
        env = env.env
    return env


def holders_of(env: Any, name: str) -> list[Any]:
    """Return the wrappers and tasks whose attribute this is, or raise an error if there are none."""
    layers = layers_in(env)
    holders = [each for each in layers if name in vars(each)] or [
        task for task in tasks_in(env) if hasattr(task, name)
    ]
    if not holders:
        known = {key for layer in layers for key in vars(layer)}
        raise AttributeError(
            f"{type(env.unwrapped).__name__} has no setting {name!r}.{suggestion(name, known)}"
        )
    return holders


def _seed_generators(holder: Copy, seed: int) -> None:
    """Seed every generator inside. A task's `seed` may not know them all, and copies would draw alike."""
    for path, item in holder.walk():
        if isinstance(item, np.random.RandomState):
            item.seed([seed, zlib.crc32(repr(path).encode())])
        elif isinstance(item, np.random.Generator):
            bits = item.bit_generator
            bits.state = type(bits)([seed, zlib.crc32(repr(path).encode())]).state


def _spread(values: list[Any], mask: np.ndarray) -> np.ndarray:
    """Return an array with these values where `mask` is true. Its dtype holds them all."""
    if all(issubclass(kind, _NUMBERS) for kind in set(map(type, values))):
        try:
            stacked = np.array(values)
        except ValueError:  # their shapes differ
            pass
        else:
            array = np.zeros((len(mask), *stacked.shape[1:]), stacked.dtype)
            array[mask] = stacked
            return array
    array = np.full(len(mask), None)
    array[mask] = np.fromiter(values, object)
    return array


def _at_next_trial(env: Any) -> Any:
    """Move to the start of a trial, unless the env is there, and return what `reset` would show of it."""
    task = env.unwrapped
    if task.t_ind:
        task.t = task.t_ind = task.performance = 0
        task._top.new_trial()
    return _first_ob(env)


def _first_ob(env: Any) -> Any:
    if isinstance(env, gym.Wrapper):
        ob = _first_ob(env.env)
        return env._before_any_step(ob) if isinstance(env, StepWrapper) else ob
    rows = getattr(env, "ob", None)
    return np.zeros(env.observation_space.shape) if rows is None else rows[0]
