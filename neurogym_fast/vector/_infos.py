"""The infos of single envs as one dict of arrays with masks, in the form of the installed Gymnasium."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

Info = dict[str, Any]
IS_OLD = gym.__version__.startswith("0.")
MODES: Any = getattr(gym.vector, "AutoresetMode", None)
FINAL_OBS = "final_obs" if MODES else "final_observation"
_NUMBERS = (int, float, np.number, np.bool_, np.ndarray)
_ALWAYS = {"new_trial": bool, "gt": None, "performance": float}  # the keys of a step, with any fixed dtype


def one_each(name: str, values: Sequence[Any], dtype: Any) -> np.ndarray:
    """Return a vector of values that are numbers, or arrays of one number."""
    try:
        array = np.array(values, dtype)
        if array.ndim == 1:
            return array
    except ValueError:  # their shapes differ
        pass
    for value in values:
        if np.size(value) != 1:
            raise ValueError(f"An env's {name} must be one number, not {value!r}.")
    return np.array([np.asarray(value).item() for value in values], dtype)


def of_step(infos: Sequence[Info], action_space: Any) -> Info:
    """Gather the infos of a step. `action_space` is that of all envs."""
    count, gathered = len(infos), {}
    for key, dtype in _ALWAYS.items():
        values, mask = _found(key, infos)
        if dtype and len(values) == count:
            array = one_each(key, values, dtype)
        elif dtype:
            array = np.zeros(count, dtype)
            if values:
                array[mask] = one_each(key, values, dtype)
        elif not values:
            array = np.zeros(action_space.shape or count, action_space.dtype)
        else:
            array = _spread(values, mask)
            if action_space.shape == (count,) and getattr(array, "shape", None) == (count, 1):
                array = array.reshape(count)
        gathered[key], gathered[f"_{key}"] = array, mask
    return _add(gathered, infos, set().union(*infos).difference(_ALWAYS, ["trial"]))


def gather(infos: Sequence[Info]) -> Info:
    """Return an array for each key, and under "_key" the mask of the envs that have it."""
    return _add({}, infos, set().union(*infos))


def updated(info: Info, entries: dict[int, Info], count: int) -> Info:
    """Return a gathered info in which some envs, given by their number, have further entries."""
    keys = {key for own in entries.values() for key in own}
    present = {name: info[name] for key in keys & info.keys() for name in (key, f"_{key}")}
    infos = split(present, [{} for _ in range(count)])
    return info | gather([own | entries.get(i, {}) for i, own in enumerate(infos)])


def _add(gathered: Info, infos: Sequence[Info], keys: set[Any]) -> Info:
    for key in sorted(keys, key=str):
        values, mask = _found(key, infos)
        gathered[key], gathered[f"_{key}"] = _spread(values, mask), mask
    return gathered


def _found(key: Any, infos: Sequence[Info]) -> tuple[list[Any], np.ndarray]:
    values, count = [info[key] for info in infos if key in info], len(infos)
    if 0 < len(values) < count:
        return values, np.array([key in info for info in infos])
    mask = np.empty(count, bool)
    mask.fill(bool(values))
    return values, mask


def _spread(values: list[Any], mask: np.ndarray) -> Any:
    """Return an array with these values where `mask` is true. Its dtype holds them all. Dicts are nested."""
    kinds = set(map(type, values))
    if all(issubclass(kind, _NUMBERS) for kind in kinds):
        if (stacked := _stacked(values)) is not None:
            if len(stacked) == len(mask):
                return stacked
            array = np.zeros((len(mask), *stacked.shape[1:]), stacked.dtype)
            array[mask] = stacked
            return array
    elif not IS_OLD and all(issubclass(kind, dict) for kind in kinds):
        inner = iter(values)
        return gather([next(inner) if has else {} for has in mask.tolist()])
    array = np.full(len(mask), None)
    array[mask] = np.fromiter(values, object)
    return array


def _stacked(values: list[Any]) -> np.ndarray | None:
    try:
        return np.array(values)
    except ValueError:  # their shapes differ
        are_single = all(np.size(value) == 1 for value in values)
        return np.array([np.reshape(value, ()) for value in values]) if are_single else None


def split(info: Info, infos: list[Info]) -> list[Info]:
    """Add each env's entries of a gathered info to its own dict in `infos`, with plain Python numbers."""
    for key, values in info.items():
        if (mask := info.get(f"_{key}")) is not None:
            if isinstance(values, dict):
                values = split(values, [{} for _ in infos])
            elif values.ndim == 1:
                values = values.tolist()
            if np.count_nonzero(mask) == len(infos):
                for own, value in zip(infos, values, strict=True):
                    own[key] = value
            else:
                for i in mask.nonzero()[0].tolist():
                    infos[i][key] = values[i]
    return infos


def final(info: Info, done: np.ndarray, obs: Sequence[Any]) -> Info:
    """Return the entries that keep the last observation and info of the episodes that have ended."""
    ended, final_obs = np.flatnonzero(done).tolist(), np.full(len(done), None)
    for i in ended:
        final_obs[i] = obs[i]
    if MODES:
        final_info: Any = _only(info, done)
    else:
        final_info = np.full(len(done), None)
        for i in ended:
            final_info[i] = _of_env(info, i)
    return {FINAL_OBS: final_obs, f"_{FINAL_OBS}": done.copy(), "final_info": final_info, "_final_info": done}


def _only(info: Info, envs: np.ndarray) -> Info:
    kept = {}
    for key, values in info.items():
        if f"_{key}" in info:
            kept[key] = _only(values, envs) if isinstance(values, dict) else values.copy()
            kept[f"_{key}"] = info[f"_{key}"] & envs
    return kept


def _of_env(info: Info, i: int) -> Info:
    return {
        key: _of_env(values, i) if isinstance(values, dict) else values[i]
        for key, values in info.items()
        if f"_{key}" in info and info[f"_{key}"][i]
    }
