"""The infos of single envs as one dict of arrays with masks, in the form of the installed Gymnasium."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from neurogym_fast._compiler.stepping.results import FIXED_DTYPES

Info = dict[str, Any]
IS_OLD = gym.__version__.startswith("0.")
MODES: Any = getattr(gym.vector, "AutoresetMode", None)
FINAL_OBS = "final_obs" if MODES else "final_observation"
_NUMBERS = (int, float, np.number, np.bool_, np.ndarray)
_ALWAYS = "new_trial", "gt", "performance"  # the keys of a step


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


def of_steps(results: Sequence[Any], action_space: Any) -> tuple[Any, ...]:
    """Gather the five values of each env's step, all but the observations. `action_space` is of all."""
    obs, rewards, terminations, truncations, infos = zip(*results, strict=True)
    flags = one_each("terminated", terminations, bool), one_each("truncated", truncations, bool)
    gathered = {}
    for key in _ALWAYS:
        values, mask = _found(key, infos)
        if values and key in FIXED_DTYPES:
            gathered[key], gathered[f"_{key}"] = np.zeros(len(infos), FIXED_DTYPES[key]), mask
            gathered[key][mask] = one_each(key, values, FIXED_DTYPES[key])
        elif values:
            gathered[key], gathered[f"_{key}"] = spread(values, mask), mask
    _add(
        completed(gathered, len(infos), action_space),
        infos,
        set().union(*infos).difference(_ALWAYS, ["trial"]),
    )
    return obs, one_each("reward", rewards, float), *flags, gathered


def completed(info: Info, count: int, action_space: Any) -> Info:
    """Give the gathered info of so many envs the keys that each step has."""
    shape = action_space.shape
    for key in _ALWAYS:
        if key not in info:
            form = (count, FIXED_DTYPES[key]) if key in FIXED_DTYPES else (shape or count, action_space.dtype)
            info[key], info[f"_{key}"] = np.zeros(*form), np.zeros(count, bool)
    if len(shape or ()) == 1 and getattr(info["gt"], "shape", None) == (*shape, 1):
        info["gt"] = info["gt"].reshape(shape)
    return info


def gather(infos: Sequence[Info]) -> Info:
    """Return an array for each key, and under "_key" the mask of the envs that have it."""
    return _add({}, infos, set().union(*infos))


def updated(info: Info, later: Info) -> Info:
    """Return a gathered info with the entries of another, which win where both are valid."""
    merged = info | later
    for key in info.keys() & later.keys():
        if (mask := later.get(f"_{key}")) is None:
            continue
        old, new, either = info[key], later[key], info[f"_{key}"] | mask
        if isinstance(old, dict) and isinstance(new, dict):
            values: Any = updated(old, new)
        elif isinstance(old, np.ndarray) and isinstance(new, np.ndarray) and old.shape == new.shape:
            values = np.where(mask, new.T, old.T).T
        else:
            infos: list[Info] = [{} for _ in mask]
            for each in (info, later):
                split({key: each[key], f"_{key}": each[f"_{key}"]}, infos)
            values = gather(infos)[key]
        merged[key], merged[f"_{key}"] = values, either
    return merged


def _add(gathered: Info, infos: Sequence[Info], keys: set[Any]) -> Info:
    for key in sorted(keys, key=str):
        values, mask = _found(key, infos)
        gathered[key], gathered[f"_{key}"] = spread(values, mask), mask
    return gathered


def _found(key: Any, infos: Sequence[Info]) -> tuple[list[Any], np.ndarray]:
    values, count = [info[key] for info in infos if key in info], len(infos)
    if 0 < len(values) < count:
        return values, np.array([key in info for info in infos])
    mask = np.empty(count, bool)
    mask.fill(bool(values))
    return values, mask


def spread(values: list[Any], mask: np.ndarray) -> Any:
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
