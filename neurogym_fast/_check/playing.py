"""Playing a single env, a trial at a time."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from neurogym_fast._base.layers import first_with
from neurogym_fast._check.subject import Subject
from neurogym_fast._template.shown_arrays import shown_array
from neurogym_fast.core import TrialEnv
from neurogym_fast.utils._collection_names import schedule_in
from neurogym_fast.utils._correct_actions import correct_action
from neurogym_fast.utils._rollout import snapshot

# A run ends early when its trials average more than these.
_STEPS_A_TRIAL, _BYTES_A_TRIAL = 100, 1 << 16
_FEWEST_TRIALS = 2
_STRETCH = 100  # steps that count as a trial, in an env that has none
_LONGEST_TRIAL = 100_000


@dataclass
class Played:
    """One trial, and what happened in it.

    Attributes:
        source: The run that it is from, in words.
        title: The name of its task in a collection, or nothing.
        ob: The inputs that the task has built for the whole trial, or None. Likewise `gt`.
        seen: What `reset` and `step` returned as observations.
        followed_labels: Whether each action was the step's label.
    """

    number: int
    source: str
    title: str
    task: Any
    conditions: dict[Any, Any]
    ob: np.ndarray | None
    gt: np.ndarray | None
    lacks_labels: bool = False
    seen: list[Any] = field(default_factory=list)
    actions: list[Any] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    performance: Any = None
    followed_labels: bool = False


class Player:
    """Resets an env, and plays its trials correctly or at random.

    Args:
        by_reset: Give the seed to `reset`. Otherwise it goes to `env.seed`.
    """

    def __init__(self, subject: Subject, env: Any, correctly: bool = True, by_reset: bool = True) -> None:
        self.subject, self.env, self.correctly = subject, env, correctly
        self._has_trials = isinstance(env.unwrapped, TrialEnv)
        self._schedule = schedule_in(env) if subject.titles else None
        self._chance = copy.deepcopy(env.action_space)
        self._chance.seed(subject.seed)
        self._last_gt: dict[int, Any] = {}
        if not by_reset:
            first_with(env, "seed").seed(subject.seed)
        self._first = [self._reset(**{"seed": subject.seed} if by_reset else {})]
        is_known = correctly and subject.steps and self._correct_action() is not None
        how = "correct play" if is_known else "random play" if subject.steps else "the env"
        self.source = f"{how} from seed {subject.seed}"

    def _reset(self, **seed: int) -> Any:
        options = {"options": {"no_step": True}} if self._has_trials else {}
        return snapshot(self.env.reset(**seed, **options)[0])

    def _correct_action(self) -> Any:
        action = correct_action(self.env)
        return None if isinstance(action, np.ndarray) and not np.isfinite(action).all() else action

    def trials(self, count: int) -> Iterator[Played]:
        """Yield so many trials, or fewer if they are very long or large."""
        steps = size = 0
        for number in range(count):
            trial = self.begin(number)
            yield self.finish(trial)
            steps += len(trial.actions)
            size += 0 if trial.ob is None else trial.ob.nbytes
            if number + 1 >= _FEWEST_TRIALS and (
                steps > _STEPS_A_TRIAL * count / (1 if self._has_trials else 8)
                or size > _BYTES_A_TRIAL * count
            ):
                return

    def begin(self, number: int) -> Played:
        """Describe the trial that is about to be played."""
        task, schedule = self.env.unwrapped, self._schedule
        ob, gt = (shown_array(self.env, name) if self._has_trials else None for name in ("ob", "gt"))
        conditions = getattr(task, "trial", None)
        trial = Played(
            number,
            self.source,
            "" if schedule is None else self.subject.titles[schedule.i_env],
            task,
            dict(conditions) if isinstance(conditions, dict) else {},
            None if ob is None else np.array(ob),
            None if gt is None else np.array(gt),
            seen=self._first,
        )
        self._first = []
        if self._has_trials and task._has_gt:
            self._last_gt[id(task)] = task.gt
        elif gt is not None and gt is self._last_gt.get(id(task)):
            trial.lacks_labels, trial.gt = True, None
        return trial

    def finish(self, trial: Played) -> Played:
        """Play to the end of the trial."""
        try:
            if self.subject.steps:
                self._step_through(trial)
            else:
                first_with(self.env, "new_trial").new_trial()
        except Exception as error:
            error.add_note(f"This was in trial {trial.number} of {self.source}, or in drawing the next one.")
            raise
        return trial

    def _step_through(self, trial: Played) -> None:
        trial.followed_labels = follows = self.correctly and trial.gt is not None
        for _ in range(_LONGEST_TRIAL if self._has_trials else _STRETCH):
            action = self._correct_action() if self.correctly and not trial.lacks_labels else None
            if action is None:
                action, follows = self._chance.sample(), False
            ob, reward, terminated, truncated, info = self.env.step(action)
            trial.seen.append(snapshot(ob))
            trial.actions.append(action)
            trial.rewards.append(float(reward))
            if terminated or truncated:
                self._first = [self._reset()]
            if terminated or truncated or info.get("new_trial"):
                trial.performance = info.get("performance")
                break
        trial.followed_labels = follows and trial.performance is not None
