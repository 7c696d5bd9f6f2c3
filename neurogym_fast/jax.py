"""Datasets and vector envs inside JAX's `jit` and `scan`. JAX comes with the extra of that name.

Importing this module also makes `TrialBatch` a pytree.
"""

import copy
import math
from collections.abc import Callable, Iterable
from typing import Any

import gymnasium as gym
import numpy as np

from neurogym_fast._base.errors import check_count
from neurogym_fast._datasets.dataset import Dataset
from neurogym_fast._datasets.trial_dataset import TrialDataset
from neurogym_fast.vector._infos import FINAL_OBS, IS_OLD

try:
    import jax
    import jax.numpy as jnp
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "neurogym_fast.jax needs JAX. Install it with `pip install 'neurogym_fast[jax]'`.", name="jax"
    ) from error

from neurogym_fast._jax.callbacks import inside_jax
from neurogym_fast._jax.pytrees import Fields, has_info

__all__ = ["batch_fn", "env_fns"]

_PROBE_TRIALS, _PROBE_BATCHES = 2048, 128  # how far to look for periods and conditions that few trials have


def batch_fn(
    dataset: Dataset | TrialDataset, transform: Callable[[Any], Any] | None = None
) -> Callable[[], Any]:
    """Return a function that gives the dataset's next batch, also inside `jit` and `scan`.

    Each call that runs draws from the dataset itself, in the program's order. `max_batch` does not stop it.

    Args:
        dataset: A Dataset, or a TrialDataset with `length`.
        transform: Takes a batch, outside JAX, and returns any pytree of arrays whose shapes never change. It
            is tried once beforehand, on a batch from a copy of the dataset.
    """
    if not isinstance(dataset, Dataset | TrialDataset):
        raise TypeError(f"dataset must be a Dataset or a TrialDataset of neurogym_fast, not {dataset!r}.")
    if transform is not None and not callable(transform):
        raise TypeError(f"transform must be a function of a batch, not {transform!r}.")
    with dataset._lock.lock:
        own = copy.deepcopy(dataset)
    own._i_batch, own.max_batch = 0, min(math.ceil(_PROBE_TRIALS / own.batch_size), _PROBE_BATCHES)
    if isinstance(own, TrialDataset) and own.length is None:
        raise ValueError(
            "JAX needs fixed shapes, so give the TrialDataset a length that no trial exceeds. The longest of "
            f"{own.max_batch * own.batch_size:,} trials has {max(each.lengths.max() for each in own)} steps."
        )
    if isinstance(own, TrialDataset):
        fields = Fields(own)
    else:
        fields = Fields(batch[2] for batch in (own if own._details else ()))

    def prepare(batch: Any) -> Any:
        return jax.tree.map(fields.fixed, batch if transform is None else transform(batch), is_leaf=has_info)

    def draw() -> Any:
        try:
            batch = dataset()
        except StopIteration:  # after which it starts again
            batch = dataset()
        return prepare(batch)

    return inside_jax(draw, prepare(own()))


def env_fns(envs: gym.vector.VectorEnv, info_keys: Iterable[str] = ()) -> tuple[Callable, Callable]:
    """Return `reset(seed=None)` and `step(actions)` of a vector env, which also work inside `jit` and `scan`.

    They return what the env's own methods do, and move the env itself, in the program's order. A step's
    `info` has "new_trial", "gt" and "performance" with masks, and "final_obs" under same-step autoreset.

    Args:
        envs: What `make_vec` returns, with any wrappers.
        info_keys: Further keys of `info`, with one number for each env. They are NaN where an env has none.
    """
    if not isinstance(envs, gym.vector.VectorEnv):
        raise TypeError(f"envs must be a vector env, such as make_vec returns, not {envs!r}.")
    keys = [info_keys] if isinstance(info_keys, str) else list(info_keys)
    count, mode = envs.num_envs, envs.metadata.get("autoreset_mode", "SameStep" if IS_OLD else None)
    has_final = getattr(mode, "value", mode) == "SameStep"
    ob, action = (copy.deepcopy(space).sample() for space in (envs.observation_space, envs.action_space))
    flags, numbers = np.zeros(count, bool), np.zeros(count)
    labels = np.zeros(envs.action_space.shape or count)  # they can have fractions although actions do not
    usual = {"new_trial": flags, "gt": labels, "performance": numbers}

    def further(info: dict[str, Any]) -> dict[str, Any]:
        found = {}
        for key in keys:
            found[f"_{key}"] = mask = info.get(f"_{key}", flags)
            found[key] = np.where(mask, info.get(key, numbers), np.nan)
        return found

    def outcome(ob: Any, reward: Any, terminated: Any, truncated: Any, info: dict[str, Any]) -> Any:
        own = further(info) | {name: info[name] for key in usual for name in (key, f"_{key}")}
        if has_final:
            done, last = info.get(f"_{FINAL_OBS}", flags), jax.tree.map(np.array, ob)
            for i in np.flatnonzero(done):
                for rows, row in zip(*map(jax.tree.leaves, (last, info[FINAL_OBS][i])), strict=True):
                    rows[i] = row
            own |= {"final_obs": last, "_final_obs": done}
        return ob, reward, terminated, truncated, own

    def begin(seed: Any) -> Any:
        ob, info = envs.reset(seed=None if seed is None else np.asarray(seed).tolist())
        return ob, further(info)

    masks = {f"_{key}": flags for key in usual}
    call_reset = inside_jax(begin, (ob, further({})))
    call_step = inside_jax(
        lambda actions: outcome(*envs.step(jax.tree.map(np.asarray, actions))),
        outcome(ob, numbers, flags, flags, usual | masks),
    )

    def reset(seed: Any = None) -> Any:
        if isinstance(seed, jax.Array):
            if not jnp.issubdtype(seed.dtype, jnp.integer) or seed.shape not in ((), (count,)):
                raise ValueError(
                    f"seed must be a whole number, or one for each of {count} envs, not {seed!r}."
                )
            return call_reset(seed)
        if seed is not None and np.ndim(seed) == 0:
            check_count("seed", seed, minimum=0)
        return inside_jax(lambda: begin(seed), (ob, further({})))()  # JAX would cut it to 32 bits

    def step(actions: Any) -> Any:
        if isinstance(action, np.ndarray):
            actions = jnp.asarray(actions)
            if actions.size != action.size or actions.shape[:1] != (count,):
                raise ValueError(f"actions must have the shape {action.shape}, not {actions.shape}.")
        return call_step(jax.lax.stop_gradient(actions))

    return reset, step
