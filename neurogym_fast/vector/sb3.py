"""Vector envs for Stable-Baselines3."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from neurogym_fast._engine.layers import layers_in
from neurogym_fast.vector._env import TrialVectorEnv, make_vec
from neurogym_fast.vector._singles import Singles

try:
    from stable_baselines3.common.vec_env import VecEnv
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"{__name__} needs Stable-Baselines3. Install it with `pip install 'neurogym_fast[sb3]'`.",
        name=error.name,
    ) from error

__all__ = ["make_vec_env"]


def make_vec_env(env: Any, num_envs: int = 1, *, seed: int | None = None, **kwargs: Any) -> VecEnv:
    """Return a Stable-Baselines3 `VecEnv`. The arguments are those of `make_vec`, without `autoreset_mode`.

    `seed` applies to the first `reset`. The attribute `vector_env` is the Gymnasium vector env inside.
    """
    if "autoreset_mode" in kwargs:
        raise TypeError("Stable-Baselines3 always resets in the same step. Leave out autoreset_mode.")
    adapter = _Adapter(make_vec(env, num_envs, autoreset_mode="same_step", **kwargs))
    if seed is not None:
        adapter.seed(seed)
    return adapter


class _Adapter(VecEnv):
    def __init__(self, vector_env: TrialVectorEnv) -> None:
        self.vector_env = vector_env
        super().__init__(
            vector_env.num_envs, vector_env.single_observation_space, vector_env.single_action_space
        )

    def reset(self) -> Any:
        ob, _ = self.vector_env.reset(seed=self._seeds[0], options=next(filter(None, self._options), None))
        self._reset_seeds()
        return ob

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Any, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        ob, reward, terminated, truncated, info, *ending = self.vector_env._step(self._actions)
        infos: list[dict[str, Any]] = [
            {"TimeLimit.truncated": cut} for cut in (truncated & ~terminated).tolist()
        ]
        for key, values in info.items():
            if (mask := info.get(f"_{key}")) is not None:
                values = values.tolist() if values.ndim == 1 else values
                for i in mask.nonzero()[0].tolist():
                    infos[i][key] = values[i]
        if ending:
            done, final_ob = ending
            if not isinstance(final_ob, np.ndarray):
                final_ob = list(gym.vector.utils.iterate(self.vector_env.observation_space, final_ob))
            for i in done.nonzero()[0].tolist():
                infos[i]["terminal_observation"] = final_ob[i]
        return ob, reward.astype(np.float32), terminated | truncated, infos

    def close(self) -> None:
        self.vector_env.close()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        values = self.vector_env.get_attr(attr_name)
        return [values[i] for i in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        self.vector_env._players.set_attr(attr_name, dict.fromkeys(self._get_indices(indices), value))

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any) -> list[Any]:
        return [method(*args, **kwargs) for method in self.get_attr(method_name, indices)]

    def env_is_wrapped(self, wrapper_class: type[gym.Wrapper], indices: Any = None) -> list[bool]:
        players = self.vector_env._players
        envs: Sequence[Any] = players.envs if isinstance(players, Singles) else [players.env] * self.num_envs
        return [
            any(isinstance(layer, wrapper_class) for layer in layers_in(envs[i]))
            for i in self._get_indices(indices)
        ]
