"""Two tasks at once."""

import copy
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from neurogym_fast._base.errors import check_number
from neurogym_fast._base.layers import first_with, tasks_in
from neurogym_fast._task.assigning import set_inside
from neurogym_fast._task.helpers import count_steps
from neurogym_fast._task.stepping import read_action
from neurogym_fast.core import BaseEnv, Trial, TrialEnv, _ForwardingWrapper
from neurogym_fast.utils import spaces
from neurogym_fast.wrappers._base import described
from neurogym_fast.wrappers._probabilities import probabilities
from neurogym_fast.wrappers._settings import TaskSettings

__all__ = ["Combine"]

_MAIN, _DISTRACTOR, _BOTH = range(3)
_SETTINGS = frozenset(name for name in vars(TaskSettings) if not name.startswith("_"))


class _Part:
    """One of the two tasks: its columns among the inputs, and where it stands in the joint trial."""

    def __init__(self, env: Any, first_column: int) -> None:
        self.env = env
        self.columns = slice(first_column, first_column + int(np.prod(env.observation_space.shape)))
        self.start = 0  # the step of the joint trial at which it begins
        self.running = False  # whether it has steps left in the joint trial
        self.score: float | None = None
        self.ob: Any = None  # the observation for its next step
        self.ahead: tuple[Any] | None = None  # the trial it drew when its last one ended, if still unused

    def begin(self, keywords: dict[str, Any]) -> Any:
        """Start a trial, and return its dict."""
        if self.ahead is None or keywords:
            for task in tasks_in(self.env):
                task.t = task.t_ind = task.performance = 0
            self.ahead = (first_with(self.env, "new_trial").new_trial(**keywords),)
            self.ob = _first_observation(self.env)
        (trial,), self.ahead = self.ahead, None
        self.running = True
        return trial

    def step(self, action: Any) -> tuple[Any, bool, bool, dict[str, Any]]:
        self.ob, reward, terminated, truncated, info = self.env.step(action)
        if info.get("new_trial"):
            self.running, self.score, self.ahead = False, info["performance"], (info["trial"],)
        return reward, terminated, truncated, info

    def planned(self, name: str) -> np.ndarray | None:
        """Return `ob` or `gt` of the current trial, if the task has it."""
        return getattr(self.env.unwrapped, name, None) if self.running else None


class Combine(TrialEnv):
    """Runs a main task, a distractor, or both at once.

    A trial lasts until each task in it has finished its own. The observations are side by side, the
    rewards add up, and the performance is the mean over the tasks that ran. A task that is idle, whether
    left out, waiting or finished, shows zeros. The label is the main task's, or the distractor's where
    that is 0; over separate actions it is the number of the pair.

    The trial's dict has "task_type" (0 for the main task alone, 1 for the distractor alone, 2 for both)
    and the dicts "main" and "distractor", which are None for a task left out. `new_trial` takes
    `task_type`; other keywords, and attributes such as `timing`, are those of the main task.

    Args:
        env: The main task.
        distractor: The second task, with the same `dt`.
        delay: Milliseconds from the start of a trial to that of the distractor.
        mix: The probabilities of the three task types.
        share_action_space: Send each action to both tasks. Otherwise action `i * n + j` is `i` for the
            main task and `j` for the distractor, which has `n` actions.
        defaults: The reward for each step on which the main task is idle, and likewise the distractor.
        trial_cue: Put the task type before the other inputs.
    """

    metadata = described("Runs a main task, a distractor, or both at once.")
    _uneven_keys = {"main": object, "distractor": object}
    _seeds: tuple[int | None, int | None] = None, None  # for the next reset of the two tasks

    def __init__(
        self,
        env: Any,
        distractor: Any,
        delay: float = 800,
        mix: Sequence[float] = (0.3, 0.3, 0.4),
        share_action_space: bool = True,
        defaults: Sequence[float] = (0, 0),
        trial_cue: bool = False,
    ) -> None:
        _check_pair(env, distractor)
        check_number("delay", delay, allow_zero=True)
        rewards = np.asarray(defaults)
        if rewards.shape != (2,) or rewards.dtype.kind not in "iuf" or not np.isfinite(rewards).all():
            raise ValueError(f"defaults must be two rewards, such as (0, 0), not {defaults!r}.")
        super().__init__(dt=env.unwrapped.dt)
        del self.timing, self.rewards  # those of the main task show through
        self.env, self.distractor = env, distractor
        self.delay = delay
        self.mix = probabilities(
            "mix", mix, (3,), "the probabilities of the main task, the distractor and both"
        )
        self.share_action_space = share_action_space
        self.defaults = tuple(defaults)
        self.trial_cue = trial_cue
        self.action_space = _joint_actions(env.action_space, distractor.action_space, share_action_space)

        main = _Part(env, int(trial_cue))
        self._parts = main, _Part(distractor, main.columns.stop)
        names: dict[str, Any] = {"task_type": 0} if trial_cue else {}
        for name, part in zip(("main", "distractor"), self._parts, strict=True):
            names[name] = list(range(part.columns.start, part.columns.stop))
        self.observation_space = spaces.Box(-np.inf, np.inf, names, shape=(self._parts[1].columns.stop,))
        if type(self) is Combine and env.spec and distractor.spec:
            self.spec = self._describe()

    def _describe(self) -> EnvSpec:
        names = ("delay", "share_action_space", "defaults", "trial_cue")
        arguments = {"env": self.env.spec, "distractor": self.distractor.spec, "mix": self.mix.tolist()}
        arguments |= {name: getattr(self, name) for name in names}
        entry_point = f"{__name__}:_from_specs"
        return EnvSpec(
            "Combine-v0", entry_point, order_enforce=False, disable_env_checker=True, kwargs=arguments
        )

    def __getattr__(self, name: str) -> Any:
        if name in ("ob", "gt"):
            raise AttributeError(f"Combine has no attribute {name!r}")
        return _ForwardingWrapper.__getattr__(self, name)  # type: ignore[arg-type]

    def __setattr__(self, name: str, value: Any) -> None:
        own = vars(self)
        if name in _SETTINGS and "env" in own:
            for task in tasks_in(self.env):
                setattr(task, name, value)
        elif name == "dt" and "env" in own:
            for layer in (self.env, self.distractor):
                set_inside(layer, name, value, force=True)
            own[name] = value
        elif (
            name in own
            or name in ("ob", "gt")
            or name.startswith("_")
            or "observation_space" not in own
            or hasattr(type(self), name)
            or type(self) is not Combine
            or not set_inside(self.env, name, value, force=False)
        ):
            super().__setattr__(name, value)

    def __str__(self) -> str:
        return f"<Combine {self.env} {self.distractor}>"

    def seed(self, seed: int | None = None) -> list[int | None]:
        """Give the main task this seed, and the distractor and the mix independent ones made from it."""
        second, third = (
            (None, None) if seed is None else np.random.SeedSequence(seed).generate_state(2).tolist()
        )
        for part, own in zip(self._parts, (seed, second), strict=True):
            first_with(part.env, "seed").seed(own)
            part.ahead = None
        BaseEnv.seed(self, third)
        self._seeds = seed, second
        return [seed]

    def reset(  # type: ignore[override]
        self, seed: int | None = None, options: dict[str, Any] | None = None, **more: Any
    ) -> tuple[Any, dict[str, Any]]:
        """Reset both tasks, and start the first joint trial as `TrialEnv.reset` does."""
        if seed is not None:
            gym.Env.reset(self, seed=int(seed))
            self.seed(seed)
        for part, own in zip(self._parts, self._seeds, strict=True):
            part.ob = part.env.reset(seed=own, options={"no_step": True})[0]
            part.ahead = (part.env.unwrapped.trial,)
        return super().reset(None, options, **more)

    def _new_trial(self, **kwargs: Any) -> Trial:
        self._seeds = None, None
        task_type = kwargs.pop("task_type", self.rng.choice(3, p=self.mix))
        if task_type not in (_MAIN, _DISTRACTOR, _BOTH):
            raise ValueError(f"task_type must be 0 (main), 1 (distractor) or 2 (both), not {task_type!r}.")
        main, distractor = self._parts
        for part in self._parts:
            part.running, part.score = False, None
        distractor.start = count_steps(self.delay, self.dt)
        trial = {
            "task_type": task_type,
            "main": None if task_type == _DISTRACTOR else main.begin(kwargs),
            "distractor": None if task_type == _MAIN else distractor.begin({}),
        }
        self._lay_out(task_type)
        return trial

    def _lay_out(self, task_type: int) -> None:
        """Fill `ob` and `gt` as if neither task will end early. `_step` then keeps `ob` true."""
        running = [part for part in self._parts if part.running]
        steps = max(part.start + (1 if (ob := part.planned("ob")) is None else len(ob)) for part in running)
        self._tmax = self.tmax = steps * self.dt
        self._init_ob()
        if self.trial_cue:
            self.ob[:, 0] = task_type
        labels = np.zeros((2, steps, *(self.action_space.shape or ())), self.action_space.dtype)
        for part, own_labels in zip(self._parts, labels, strict=True):
            if (ob := part.planned("ob")) is not None:
                rows = ob.reshape(len(ob), -1)[:, : part.columns.stop - part.columns.start]
                self.ob[part.start : part.start + len(ob), part.columns][:, : rows.shape[1]] = rows
            if (gt := part.planned("gt")) is not None and gt.shape[1:] == own_labels.shape[1:]:
                own_labels[part.start : part.start + len(gt)] = gt[: steps - part.start]
        if any(part.env.unwrapped._has_gt for part in running):
            self.gt, self._gt_built = self._joint_label(*labels), True
        self._show(0)

    def _joint_label(self, main: Any, distractor: Any) -> Any:
        if not self.share_action_space:
            return main * self.distractor.action_space.n + distractor
        is_active = main != 0
        for axis in range(len(self.action_space.shape or ())):
            is_active = np.any(is_active, axis=-1 - axis, keepdims=True)
        return np.where(is_active, main, distractor)[()]

    def _show(self, index: int) -> None:
        """Write the observation of step `index`, making room if the tasks run longer than planned."""
        if index == len(self.ob):
            self.ob = np.concatenate([self.ob, self.ob[-1:]])
            if self._has_gt:
                self.gt = np.concatenate([self.gt, np.zeros_like(self.gt[-1:])])
            self._tmax = self.tmax = len(self.ob) * self.dt
        for part in self._parts:
            self.ob[index, part.columns] = np.ravel(part.ob) if part.running and index >= part.start else 0

    def _split(self, action: Any) -> tuple[Any, Any]:
        values = read_action(action, self.action_space)
        if self.share_action_space:
            return action, action
        if values % 1 or int(values) not in self.action_space:
            raise ValueError(f"The action must be one number from {self.action_space}, not {action!r}.")
        return divmod(int(values), int(self.distractor.action_space.n))

    def _step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        info: dict[str, Any] = {"task_type": self.trial["task_type"]}
        reward, terminated, truncated = 0.0, False, False
        idle_label = np.zeros(self.action_space.shape or (), self.action_space.dtype)
        labels = [idle_label, idle_label]
        for i, (part, own_action) in enumerate(zip(self._parts, self._split(action), strict=True)):
            if not part.running or self.t_ind < part.start:
                reward += self.defaults[i]
                continue
            earned, ended, cut_short, own_info = part.step(own_action)
            reward, terminated, truncated = reward + earned, terminated or ended, truncated or cut_short
            if own_info.get("gt") is not None and np.shape(own_info["gt"]) == idle_label.shape:
                labels[i] = own_info["gt"]
        if self._has_gt:
            info["gt"] = self._joint_label(*labels)

        info["new_trial"] = not any(part.running for part in self._parts)
        if info["new_trial"]:
            self.performance = float(np.mean([part.score for part in self._parts if part.score is not None]))
        else:
            self._show(self.t_ind + 1)
        return self.ob_now, reward, terminated, truncated, info

    def _main_task(self) -> Any:
        return self.env.unwrapped

    def _for_batches(self) -> None:
        raise TypeError(
            "In Combine, each task falls idle when the agent's response ends its trial, and a Dataset takes "
            "no actions. Step the env, or use ScheduleEnvs to alternate between the tasks."
        )


def _from_specs(env: EnvSpec, distractor: EnvSpec, **arguments: Any) -> Combine:
    return Combine(gym.make(env), gym.make(distractor), **arguments)


def _first_observation(env: Any) -> Any:
    """Return the first observation of the trial that has just begun, as the wrappers in `env` show it."""
    if not isinstance(env, gym.Wrapper):
        ob = getattr(env, "ob", None)
        return np.zeros(env.observation_space.shape) if ob is None else ob[0].copy()
    ob = _first_observation(env.env)
    if isinstance(env, gym.ObservationWrapper):
        return env.observation(ob)
    return env._before_any_step(ob) if hasattr(type(env), "_before_any_step") else ob  # type: ignore[attr-defined]


def _check_pair(env: Any, distractor: Any) -> None:
    for name, given in (("env", env), ("distractor", distractor)):
        if not isinstance(getattr(given, "unwrapped", None), TrialEnv):
            raise TypeError(f"{name} must be a task with trials (a TrialEnv), not {given!r}.")
        if given.observation_space.shape is None:
            raise ValueError(
                f"Combine needs observations that are arrays, but {name} has {given.observation_space}."
            )
    if any(one is other for one in tasks_in(env) for other in tasks_in(distractor)):
        raise ValueError(f"env and distractor are the same task, {env}. Call make() once for each.")
    steps = env.unwrapped.dt, distractor.unwrapped.dt
    if steps[0] != steps[1]:
        raise ValueError(
            f"env has dt={steps[0]} and distractor has dt={steps[1]}. Build both with the same dt."
        )


def _joint_actions(main: Any, distractor: Any, shared: bool) -> Any:
    if all(isinstance(space, gym.spaces.Discrete) and space.start == 0 for space in (main, distractor)):
        if not shared:
            return spaces.Discrete(main.n * distractor.n)
        return copy.deepcopy(main if main.n >= distractor.n else distractor)
    if shared and main == distractor and main.shape is not None:
        return copy.deepcopy(main)
    raise ValueError(
        f"Combine needs two Discrete action spaces that start at 0, or two equal ones with "
        f"share_action_space=True, not {main} and {distractor}."
    )
