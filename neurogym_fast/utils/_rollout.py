"""Playing a task with an agent, and the step-by-step record that plots draw."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

from neurogym_fast._base.errors import check_choice, check_count, warn
from neurogym_fast.core import TrialEnv
from neurogym_fast.utils._collection_names import schedule_in
from neurogym_fast.utils._correct_actions import correct_action
from neurogym_fast.utils._period_watch import PeriodWatch

_MOST_STEPS = 100_000  # of a run that is limited by trials


def snapshot(value: Any) -> Any:
    """Return `value`, with an array or tensor copied, because its owner may write into it again."""
    if hasattr(value, "detach"):
        value = value.detach().cpu().numpy()
    return value.copy() if isinstance(value, np.ndarray) else value


class Agent:
    """Chooses actions: a model's, a fixed one, or random ones. A model's memory lasts for one trial."""

    def __init__(self, action_space: Any, model: Any = None, action: Any = None, num_envs: int = 0) -> None:
        if model is not None and not callable(getattr(model, "predict", None)):
            raise TypeError(
                "model needs a method predict(ob, deterministic=True) that returns (action, state), as in "
                f"Stable-Baselines3; {type(model).__name__} has none."
            )
        self.action_space, self.model, self.action, self.num_envs = action_space, model, action, num_envs
        self.remembers = model is not None and _takes_state(model.predict)
        self.forget()

    def forget(self) -> None:
        """Start a new trial."""
        self.state: Any = None
        self.starting = True

    def __call__(self, ob: Any) -> Any:
        if self.model is None:
            action = self.action_space.sample() if self.action is None else self.action
            return np.array([action] * self.num_envs) if self.num_envs else action
        if not self.remembers:
            return self.model.predict(ob, deterministic=True)[0]
        starts = np.full(self.num_envs or 1, self.starting)
        action, self.state = self.model.predict(
            ob, state=self.state, episode_start=starts, deterministic=True
        )
        self.starting = False
        return action

    def memory(self) -> list[np.ndarray]:
        """Return the parts of the model's state for the first env: (hidden, cell) for an LSTM."""
        parts = self.state if isinstance(self.state, tuple | list) else [self.state]
        arrays = [part for part in map(snapshot, parts) if isinstance(part, np.ndarray)]
        return [(array[:, 0] if array.ndim == 3 else array).ravel() for array in arrays]


def _takes_state(predict: Any) -> bool:
    try:
        return {"state", "episode_start"} <= inspect.signature(predict).parameters.keys()
    except ValueError:
        return False


@dataclass
class Recording:
    """Consecutive steps. Entry i of every list belongs to step i.

    Attributes:
        seen: The observation that the action answered.
        ob: The observation that followed it.
        gt: The ground truth, or None where the task gave none.
        performance: The score on a trial's last step, and -1 elsewhere.
        periods: The names of the periods that the step lay in.
        ends: Whether a trial ended on the step.
        starts: The steps, counted from 0, that follow the end of a trial or a reset.
        memory: The parts of a recurrent model's state.
        tasks: In a collection, the position of the step's task.
        skipped: The steps of the first trial that came before the run.
    """

    seen: list[Any] = field(default_factory=list)
    ob: list[Any] = field(default_factory=list)
    actions: list[Any] = field(default_factory=list)
    gt: list[Any] = field(default_factory=list)
    rewards: list[Any] = field(default_factory=list)
    performance: list[Any] = field(default_factory=list)
    periods: list[tuple[str, ...]] = field(default_factory=list)
    ends: list[bool] = field(default_factory=list)
    starts: set[int] = field(default_factory=set)
    memory: list[list[np.ndarray]] = field(default_factory=list)
    tasks: Sequence[int] = ()
    skipped: int = 0

    def __len__(self) -> int:
        return len(self.actions)

    def add(
        self, seen: Any, periods: tuple[str, ...], action: Any, ob: Any, reward: Any, info: dict[str, Any]
    ) -> None:
        """Record a step: what was so before it, the action, and what `step` returned."""
        ends = bool(info.get("new_trial", False))
        self.seen.append(seen)
        self.periods.append(periods)
        self.actions.append(snapshot(action))
        self.ob.append(snapshot(ob))
        self.rewards.append(reward)
        self.gt.append(snapshot(info.get("gt")))
        self.performance.append(info.get("performance", -1) if ends else -1)
        self.ends.append(ends)
        if ends:
            self.starts.add(len(self))


def first_env(env: Any) -> Any:
    """Return `env`, or the first env of a Stable-Baselines3 VecEnv that keeps them in this process."""
    return env.envs[0] if _batch_size(env) and hasattr(env, "envs") else env


def _batch_size(env: Any) -> int:
    return env.num_envs if hasattr(type(env), "step_async") else 0


def play(env: Any, num_steps: Any, num_trials: Any, action: Any, model: Any) -> Recording:
    """Reset `env` and record a run of it. Of a VecEnv, the first env is recorded."""
    if isinstance(env, gym.vector.VectorEnv | type) or not hasattr(env, "step"):
        raise TypeError(f"env must be one task, such as make('GoNogo-v0'), or its id, not {env!r}.")
    if num_trials is None:
        num_steps = check_count("num_steps", int(num_steps) if _is_fraction(num_steps) else num_steps)
    else:
        num_steps, num_trials = _MOST_STEPS, check_count("num_trials", num_trials)
    batched, shown = _batch_size(env), first_env(env)
    watch, schedule, task = PeriodWatch(shown), schedule_in(shown), getattr(shown, "unwrapped", None)
    agent = Agent(env.action_space, model, action, batched)
    reset = env.reset
    plays_correctly = _asks_for_correct(action, model, env.action_space)
    if plays_correctly and isinstance(task, TrialEnv) and not batched:
        reset = partial(env.reset, options={"no_step": True})  # the step that it takes could be a wrong one
    tasks: list[int] = []
    ob = watch.during(reset) if batched else watch.during(reset)[0]
    run, trials = Recording(tasks=tasks, skipped=getattr(getattr(shown, "unwrapped", None), "t_ind", 0)), 0
    while len(run) < num_steps and trials != num_trials:
        seen, periods = snapshot(ob[0] if batched else ob), watch.now()
        if schedule is not None:
            tasks.append(schedule.i_env)
        if plays_correctly:
            agent.action = _known_correct_action(shown)
        chosen = agent(ob)
        if batched:  # it resets by itself
            ob, rewards, dones, infos = watch.during(env.step, chosen)
            run.add(seen, periods, chosen[0], ob[0], rewards[0], infos[0])
            over = dones[0]
        else:
            ob, reward, terminated, truncated, info = watch.during(env.step, chosen)
            if over := terminated or truncated:
                ob = watch.during(reset)[0]
            run.add(seen, periods, chosen, ob, reward, info)
        run.memory.append(agent.memory())
        if over or run.ends[-1]:
            run.starts.add(len(run))
            agent.forget()
            trials += 1
    if num_trials is not None and trials < num_trials:
        warn(f"The run stopped at {_MOST_STEPS:,} steps, after {trials} of num_trials={num_trials}.")
    return run


def _asks_for_correct(action: Any, model: Any, space: Any) -> bool:
    if not isinstance(action, str) or isinstance(space, gym.spaces.Text):
        return False
    check_choice("def_act, as text,", action, ("correct",))
    if model is not None:
        raise ValueError("Give either a model or def_act='correct', not both.")
    return True


def _known_correct_action(env: Any) -> Any:
    if (action := correct_action(env)) is None:
        raise ValueError(
            f"{type(env.unwrapped).__name__} has no ground truth among the actions of {env.action_space}, so "
            "the correct action is unknown. Play random actions, a fixed one or a model's."
        )
    return action


def _is_fraction(value: Any) -> bool:
    return isinstance(value, float) and 1 < value < np.inf
