"""Vector envs for Stable-Baselines3."""

import operator
import time
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from neurogym_fast._base.errors import check_count
from neurogym_fast._base.layers import layers_in
from neurogym_fast.vector import _infos, _updates
from neurogym_fast.vector._attributes import values_for
from neurogym_fast.vector._env import TrialVectorEnv, make_vec
from neurogym_fast.vector._singles import Singles

try:
    from stable_baselines3.common.monitor import Monitor
    from stable_baselines3.common.vec_env import VecEnv, VecMonitor
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"{__name__} needs Stable-Baselines3. Install it with `pip install 'neurogym_fast[sb3]'`.",
        name=error.name,
    ) from error

__all__ = ["make_vec_env"]


def make_vec_env(env: Any, num_envs: int = 1, *, seed: int | None = None, **kwargs: Any) -> VecEnv:
    """Return a Stable-Baselines3 `VecEnv`. The arguments are those of `make_vec`, without `autoreset_mode`.

    `seed` applies to the first `reset`. The attribute `vector_env` is the Gymnasium vector env inside. Unless
    the env has a `Monitor` of Stable-Baselines3, a `VecMonitor` reports each episode's reward and length.
    """
    if "autoreset_mode" in kwargs:
        raise TypeError("Stable-Baselines3 always resets in the same step. Leave out autoreset_mode.")
    adapter = _Adapter(make_vec(env, num_envs, autoreset_mode="same_step", **kwargs))
    if seed is not None:
        adapter.seed(seed)
        adapter.action_space.seed(int(seed))
    return adapter if adapter.env_is_wrapped(Monitor, 0)[0] else _Monitored(adapter)


class _Monitored(VecMonitor):
    """A VecMonitor that visits only the envs whose episode has ended."""

    def __init__(self, adapter: "_Adapter") -> None:
        super().__init__(adapter)
        self.reset_infos, self.metadata = adapter.reset_infos, adapter.metadata

    def step_wait(self) -> Any:
        result = _, reward, done, infos = self.venv.step_wait()
        totals, lengths = self.episode_returns, self.episode_lengths
        totals += reward
        lengths += 1
        if len(ended := done.nonzero()[0]):
            age = round(time.time() - self.t_start, 6)
            for i, total, length in zip(
                ended.tolist(), totals[ended].tolist(), lengths[ended].tolist(), strict=True
            ):
                infos[i]["episode"] = {"r": total, "l": length, "t": age}
            totals[ended] = lengths[ended] = 0
            self.episode_count += len(ended)
        return result


class _Adapter(VecEnv):
    def __init__(self, vector_env: TrialVectorEnv) -> None:
        self.vector_env = vector_env
        super().__init__(
            vector_env.num_envs, vector_env.single_observation_space, vector_env.single_action_space
        )
        self.metadata = {key: value for key, value in vector_env.metadata.items() if key != "autoreset_mode"}

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        return super().seed(None if seed is None else check_count("seed", seed, minimum=0))

    def reset(self) -> Any:
        seeds, options, first = self._seeds, self._options, self._seeds[0]
        self._reset_seeds()
        self._reset_options()
        if len(options) != self.num_envs:
            raise ValueError(f"set_options needs a dict, or one for each of the {self.num_envs} envs.")
        is_one_seed = first is not None and seeds == list(range(first, first + self.num_envs))
        ob = self.vector_env._reset(first if is_one_seed else seeds, None, options)
        infos = self.vector_env._players.take_reset_infos()
        self.reset_infos[:] = [infos.get(i, {}) for i in range(self.num_envs)]
        return ob

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Any, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        ob, reward, terminated, truncated, info, *ending = self.vector_env._step(self._actions)
        cuts = (truncated & ~terminated).tolist()
        infos = _infos.split(info, [{"TimeLimit.truncated": cut} for cut in cuts])
        if ending:
            done, final_obs = ending
            resets = self.vector_env._players.take_reset_infos()
            for i in done.nonzero()[0].tolist():
                infos[i]["terminal_observation"], self.reset_infos[i] = final_obs[i], resets.get(i, {})
        return ob, reward.astype(np.float32), terminated | truncated, infos

    def close(self) -> None:
        self.vector_env.close()

    def get_images(self) -> Sequence[np.ndarray | None]:
        return self.vector_env.render() if self.render_mode == "rgb_array" else [None] * self.num_envs

    def has_attr(self, attr_name: str) -> bool:
        return self.vector_env._players.has_attr(attr_name)

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return self.vector_env._players.get_attr(attr_name, self._chosen(indices))

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        if chosen := self._chosen(indices):
            values = values_for(self._env(chosen[0]), attr_name, value, len(chosen), lists_split=False)
            _updates.assign(self.vector_env._players, attr_name, dict(zip(chosen, values, strict=True)))

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any) -> list[Any]:
        return [method(*args, **kwargs) for method in self.get_attr(method_name, indices)]

    def env_is_wrapped(self, wrapper_class: type[gym.Wrapper], indices: Any = None) -> list[bool]:
        return [
            any(isinstance(layer, wrapper_class) for layer in layers_in(self._env(i)))
            for i in self._chosen(indices)
        ]

    def _env(self, i: int) -> Any:
        players = self.vector_env._players
        return players.envs[i] if isinstance(players, Singles) else players.env

    def _chosen(self, indices: Any) -> list[int]:
        """Return the numbers of the envs that `indices` stands for."""
        count = self.num_envs
        if indices is None:
            return list(range(count))
        chosen = list(map(operator.index, indices if np.iterable(indices) else [indices]))
        if outside := [i for i in chosen if not -count <= i < count]:
            raise IndexError(f"There is no env {outside[0]} among the {count} envs.")
        return [i % count for i in chosen]
