"""The vector env: its arguments, episodes and autoreset, on either Gymnasium."""

import copy
from collections.abc import Callable
from typing import Any, Literal

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import batch_space, iterate

from neurogym_fast._engine.errors import check_choice, check_count
from neurogym_fast._engine.layers import tasks_in
from neurogym_fast.envs.registration import make
from neurogym_fast.vector._columns import Columns
from neurogym_fast.vector._layers import NotCompilable
from neurogym_fast.vector._singles import Singles, Step

_MODES: Any = getattr(gym.vector, "AutoresetMode", None)
_IS_OLD = gym.__version__.startswith("0.")
FINAL_OBS = "final_obs" if _MODES else "final_observation"


def make_vec(
    env: str | gym.Env | Callable[..., gym.Env],
    num_envs: int = 1,
    *,
    max_episode_steps: int | None = None,
    max_episode_trials: int | None = None,
    autoreset_mode: Any = None,
    engine: Literal["auto", "compiled", "eager"] = "auto",
    **kwargs: Any,
) -> "TrialVectorEnv":
    """Return a Gymnasium vector env of `num_envs` independent copies of a task.

    Args:
        env: A task's id, an env with its wrappers (which is copied), or a class or function that builds one.
        num_envs: The number of copies.
        max_episode_steps: Report `truncated` after this many steps.
        max_episode_trials: Report `truncated` after this many trials. Without a limit, most tasks never end.
        autoreset_mode: "next_step", "same_step" or Gymnasium's `AutoresetMode`. The default is that of the
            installed Gymnasium: "same_step" in 0.29, and "next_step" from 1.0.
        engine: "auto" steps all envs in one compiled call if the task allows it, and otherwise env by env.
            "compiled" raises an error in that case. "eager" always steps env by env.
        **kwargs: The arguments of the task.
    """
    if isinstance(env, gym.Env):
        if kwargs:
            raise TypeError(
                f"env is already built, so {', '.join(kwargs)} can have no effect. Pass it to make()."
            )
    elif not isinstance(env, str) and not callable(env):
        raise TypeError(
            f"env must be a task's id, an env from make() or a function that builds one, not {env!r}."
        )

    def build() -> gym.Env:
        if isinstance(env, gym.Env):
            return copy.deepcopy(env)
        built = make(env, **kwargs) if isinstance(env, str) else env(**kwargs)
        if not isinstance(built, gym.Env):
            raise TypeError(f"{env!r} must return an env, not {built!r}.")
        return built

    return TrialVectorEnv(build, num_envs, max_episode_steps, max_episode_trials, autoreset_mode, engine)


class TrialVectorEnv(VectorEnv):
    """What `make_vec` returns. Each call gives new arrays, which the caller may keep or change.

    `info` always has the arrays "new_trial", "gt" and "performance". As in Gymnasium, "_gt" and the like
    say for which envs the entry is valid.
    """

    def __init__(
        self,
        build: Callable[[], Any],
        num_envs: int,
        max_episode_steps: int | None,
        max_episode_trials: int | None,
        autoreset_mode: Any,
        engine: str,
    ) -> None:
        self.num_envs = count = check_count("num_envs", num_envs)
        self._max_steps = _limit("max_episode_steps", max_episode_steps)
        self._max_trials = _limit("max_episode_trials", max_episode_trials)
        self._same_step = _is_same_step(autoreset_mode)
        check_choice("engine", engine, ("auto", "compiled", "eager"))
        first = build()
        if _IS_OLD:
            super().__init__(count, first.observation_space, first.action_space)  # type: ignore[call-arg]
        self.single_observation_space, self.single_action_space = first.observation_space, first.action_space
        self.observation_space = batch_space(first.observation_space, count)
        self.action_space = batch_space(first.action_space, count)
        mode = "SameStep" if self._same_step else "NextStep"
        self.metadata = {
            **first.metadata,
            "render_modes": [],
            "autoreset_mode": _MODES(mode) if _MODES else mode,
        }
        self._players = self._choose_players(first, build, engine)
        self._may_end = bool(self._max_steps or self._max_trials) or isinstance(self._players, Singles)
        self._seeds: np.random.SeedSequence | None = None
        self._steps, self._trials = np.zeros(count, np.int64), np.zeros(count, np.int64)
        self._resting: np.ndarray | None = None  # the envs whose next step begins an episode

    def _choose_players(self, first: Any, build: Callable[[], Any], engine: str) -> Columns | Singles:
        reason = 'engine="eager" was asked for.'
        if engine != "eager":
            try:
                if self.action_space.shape is None:
                    raise NotCompilable("Its actions are not numbers or arrays.")
                return Columns(first, self.action_space)
            except NotCompilable as obstacle:
                reason = str(obstacle)
                if engine == "compiled":
                    raise ValueError(f"engine='compiled' cannot step this env. {reason}") from obstacle
        envs = [first, *(build() for _ in range(self.num_envs - 1))]
        if len({id(tasks_in(env)[0]) for env in envs}) < len(envs):
            raise ValueError("The function returned the same task twice. Build a new one each time.")
        return Singles(envs, self.action_space, reason)

    @property
    def engine(self) -> Literal["compiled", "eager"]:
        """ "compiled" if trials and steps run without Python, and "eager" otherwise."""
        return "eager" if self._players.reason else "compiled"

    @property
    def engine_reason(self) -> str | None:
        """Why the engine is "eager", or None."""
        return self._players.reason

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Put each env at the first step of a trial. Different envs and seeds share no trials."""
        if options:
            raise ValueError(f"A vector env's reset takes no options, not {options!r}.")
        is_new = seed is not None or self._seeds is None
        seeds = self._seeds
        if seeds is None or seed is not None:
            seed = None if seed is None else check_count("seed", seed, minimum=0)
            seeds = np.random.SeedSequence(seed)
            if not _IS_OLD:
                super().reset(seed=seed)
        ob = self._players.reset(seeds.spawn(1)[0], is_new)
        self._seeds, self._resting = seeds, None
        self._steps[:] = self._trials[:] = 0
        return ob, {}

    def step(self, actions: Any) -> Step:
        """Take one action in each env. Return (observations, rewards, terminated, truncated, info)."""
        result = self._step(actions)
        if len(result) == 5:
            return result
        ob, reward, terminated, truncated, info, done, final_ob = result
        self._add_final(info, done, final_ob)
        return ob, reward, terminated, truncated, info

    def _step(self, actions: Any) -> Any:
        """Return the five values. If this step reset episodes, also which, and the observations before."""
        if self._seeds is None:
            raise gym.error.ResetNeeded("The vector env has no trials yet. Call reset() before step().")
        resting = self._resting
        result = self._players.step(actions, resting)
        if not self._may_end:
            return result
        ob, reward, terminated, truncated, info = result
        self._steps += 1
        self._trials += info["new_trial"]
        if resting is not None:
            ob, reward[resting], self._resting = self._restart(resting, ob), 0, None
        if self._max_steps:
            truncated |= self._steps >= self._max_steps
        if self._max_trials:
            truncated |= self._trials >= self._max_trials
        done = terminated | truncated
        if np.count_nonzero(done):
            if self._same_step:
                return self._restart(done, ob), reward, terminated, truncated, info, done, ob
            self._resting = done
        return ob, reward, terminated, truncated, info

    def _restart(self, which: np.ndarray, ob: Any) -> Any:
        self._steps[which] = self._trials[which] = 0
        return self._players.restart(which, ob)

    def _add_final(self, info: dict[str, Any], done: np.ndarray, ob: Any) -> None:
        """Add the last observation and info of the ended episodes, in the form of the installed Gymnasium."""
        keys, ended = [key for key in info if f"_{key}" in info], np.flatnonzero(done).tolist()
        obs = ob if isinstance(ob, np.ndarray) else list(iterate(self.observation_space, ob))
        final_obs = np.full(self.num_envs, None)
        for i in ended:
            final_obs[i] = obs[i]
        final: Any = {} if _MODES else np.full(self.num_envs, None)
        if _MODES:
            for key in keys:
                final[key], final[f"_{key}"] = info[key].copy(), info[f"_{key}"] & done
        else:
            for i in ended:
                final[i] = {key: info[key][i] for key in keys if info[f"_{key}"][i]}
        info |= {FINAL_OBS: final_obs, f"_{FINAL_OBS}": done.copy(), "final_info": final, "_final_info": done}

    def reset_wait(self, seed: Any = None, options: Any = None) -> Any:
        """`reset`, as the vector wrappers of Gymnasium 0.29 call it."""
        return self.reset(seed=seed, options=options)

    def step_async(self, actions: Any) -> None:
        """The first half of `step`, as the vector wrappers of Gymnasium 0.29 call it."""
        self._actions = actions

    def step_wait(self, **kwargs: Any) -> Step:
        """The second half."""
        return self.step(self._actions)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """Return an attribute of each env. The compiled engine has settings, but no `trial` or `t`."""
        return tuple(self._players.get_attr(name))

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Call a method of each env, which needs the eager engine, or return an attribute."""
        return tuple(each(*args, **kwargs) if callable(each) else each for each in self.get_attr(name))

    def set_attr(self, name: str, values: Any) -> None:
        """Change a setting of the tasks or wrappers, such as `timing`, from each env's next trial on.

        As in Gymnasium, a list or tuple has one value for each env. Only the eager engine lets them differ.
        """
        values = values if isinstance(values, list | tuple) else [values] * self.num_envs
        if len(values) != self.num_envs:
            raise ValueError(
                f"{name!r} needs one value for each of the {self.num_envs} envs, not {len(values)}. "
                f"For one list, pass [values] * {self.num_envs}."
            )
        self._players.set_attr(name, dict(enumerate(values)))

    def close_extras(self, **kwargs: Any) -> None:
        if hasattr(self, "_players"):
            self._players.close()


def _limit(name: str, value: Any) -> int | None:
    return None if value is None else check_count(name, value)


def _is_same_step(mode: Any) -> bool:
    if mode is None:
        return _IS_OLD
    name = str(getattr(mode, "value", mode)).lower().replace("_", "")
    if name not in ("samestep", "nextstep"):
        raise ValueError(f"autoreset_mode must be 'next_step' or 'same_step', not {mode!r}.")
    return name == "samestep"
