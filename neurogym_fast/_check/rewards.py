"""Whether a task pays and scores what its labels ask for."""

import copy
import math
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np
from gymnasium import spaces

from neurogym_fast._check.playing import Played, Player
from neurogym_fast._check.report import Tally, brief
from neurogym_fast._check.rounding import Fault
from neurogym_fast._check.subject import Subject, copy_of
from neurogym_fast._task.rules import IgnoreActions
from neurogym_fast.utils._correct_actions import labels_are_actions

_MOST_REPLAYED = 50
_MOST_RIVALS = 4  # other answers that are tried in one trial
_SLACK = 1e-6


def is_judged(trial: Played) -> bool:
    """Whether the trial was played by its labels, in a task that means to reward them."""
    ignores = isinstance(getattr(trial.task, "step_rule", None), IgnoreActions)
    return trial.followed_labels and labels_are_actions(trial.task) and not ignores


class Payment:
    """Judges the rewards of correct play. It first replays a few trials with other actions, to compare.

    Attributes:
        replays: The faults that those have shown.
    """

    def __init__(self, subject: Subject, replayed: int) -> None:
        self.replays = Tally()
        self._counts_costs = False  # whether the best reward is zero or less, as with a negative error
        player = Player(subject, subject.copy())
        is_best = []
        for number in range(min(replayed + 2, _MOST_REPLAYED) if subject.steps else 0):
            start = copy_of(player.env)
            trial = player.finish(player.begin(number))
            if is_judged(trial):
                rivals = [
                    (how, *_replay(start, actions)) for how, actions in _rivals(trial, start.action_space)
                ]
                self.replays.add(trial, _rival_faults(trial, rivals))
                if rivals and _answers(trial):
                    totals = [total for _, total, _ in rivals]
                    is_best.append(
                        max(trial.rewards) <= 0 and min(totals) < sum(trial.rewards) >= max(totals)
                    )
        self._counts_costs = bool(is_best) and all(is_best)

    def faults(self, trial: Played) -> Iterator[Fault]:
        """Yield what is wrong with the rewards of a correctly played trial."""
        rewards = trial.rewards
        if any(map(math.isnan, rewards)):
            yield "unpaid-label", "NaN", "Playing the labels earns a reward of NaN."
        elif self._counts_costs:
            return
        elif _answers(trial) and max(rewards) <= 0:
            step = _last_answer(trial.actions)[0]
            label, reward = brief(trial.actions[step]), brief(rewards[step])
            message = f"Playing the labels earns no reward: the label {label} at step {step} gets {reward}."
            yield "unpaid-label", "nothing", message
        elif min(rewards) < min(0, sorted(rewards)[(len(rewards) - 1) // 2 + (len(rewards) == 2)]) - _SLACK:
            step = rewards.index(min(rewards))  # below what most steps cost
            label, reward = brief(trial.actions[step]), brief(rewards[step])
            yield "unpaid-label", "punished", f"The label {label} at step {step} is punished with {reward}."


def score_faults(trial: Played) -> Iterator[Fault]:
    if not trial.performance >= 1 - _SLACK:
        score = brief(trial.performance)
        yield "wrong-score", "low", f"Playing the labels scores a performance of {score}, where 1 is due."


def _answers(trial: Played) -> bool:
    """Whether the labels ask for anything but action 0, which may rightly earn nothing."""
    return bool(np.any(trial.actions)) or (trial.gt is not None and bool(trial.gt.any()))


def _last_answer(actions: list[Any]) -> tuple[int, int]:
    """Return the steps of the last run of one action other than 0, or else the last step."""
    found, start = (len(actions) - 1, len(actions)), 0
    for action, run in groupby(np.ravel(each).tolist() for each in actions):
        stop = start + len(list(run))
        found, start = (start, stop) if any(action) else found, stop
    return found


def _rivals(trial: Played, space: Any) -> Iterator[tuple[str, list[Any]]]:
    """Yield other ways to play the trial, each after its description."""
    actions = trial.actions
    if not isinstance(space, spaces.Discrete):
        chance = copy.deepcopy(space)
        chance.seed(trial.number)
        yield "Random actions", [chance.sample() for _ in actions]
        return
    start, stop = _last_answer(actions)
    label, choices = actions[start], range(int(space.start), int(space.start + space.n))
    others = sorted((each for each in choices if each not in (0, label)), key=lambda each: abs(each - label))
    for other in others[:_MOST_RIVALS]:
        changed = [*actions[:start], *[other] * (stop - start), *actions[stop:]]
        yield f"Action {other} in place of the label {label} at step {start}", changed
    if label != 0 and start > 0:
        yield f"Action {label} one step before its label", [*actions[: start - 1], *actions[start:]]
        yield f"Action {label} one step after its label", [*actions[:start], *actions[start - 1 :]]
    if label != 0 and 0 in choices:
        yield f"Action 0 in place of the label {label}", [*actions[:start], 0]


def _replay(start: Any, actions: list[Any]) -> tuple[float, Any]:
    """Return the total reward and the score of a trial. The last action is repeated until it ends."""
    env, total = copy_of(start), 0.0
    for step in range(len(actions) + len(getattr(env.unwrapped, "gt", ()))):
        _, reward, terminated, truncated, info = env.step(actions[min(step, len(actions) - 1)])
        total += float(reward)
        if terminated or truncated or info.get("new_trial"):
            break
    return total, info.get("performance")


def _rival_faults(trial: Played, rivals: list[tuple[str, float, Any]]) -> Iterator[Fault]:
    earned = sum(trial.rewards)
    if rivals and (best := max(rivals, key=lambda rival: rival[1]))[1] > earned + _SLACK:
        message = f"{best[0]} earns {brief(best[1])}, and playing the labels only {brief(earned)}."
        yield "unpaid-label", "rival", message
    for how, total, score in rivals if np.any(trial.actions) else ():
        if "in place of" in how and total < earned - _SLACK and score is not None and score >= 1:
            yield (
                "wrong-score",
                "high",
                f"{how} earns less, but still scores a performance of {brief(score)}.",
            )
