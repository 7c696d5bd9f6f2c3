"""Matching pennies."""

from typing import Any

import numpy as np

from neurogym_fast._base.errors import suggestion
from neurogym_fast.core import Trial, TrialEnv
from neurogym_fast.envs.contrib._checks import check_fraction, read_choice, warn_unused
from neurogym_fast.utils import spaces
from neurogym_fast.utils.tasktools import with_defaults

_OPPONENTS = ("mean_action", "random")


class MatchingPenny(TrialEnv):
    """Guess which of two targets an opponent picks.

    A trial is one step. The subject sees the opponent's pick in the trial before, as a one-hot vector, and
    is rewarded if both now pick the same target, 0 or 1. The ground truth is the opponent's pick, which
    `new_trial(opponent_action=...)` can set.

    After Barraclough, Conroy and Lee (2004), Nat. Neurosci. 7:404.

    Args:
        dt: Milliseconds per step, and so per trial.
        rewards: Changes to "correct" and "fail".
        timing: Not used, since the first action ends a trial. It gets a warning.
        opponent_type: "mean_action" avoids the target that the subject has lately preferred, so it needs
            an agent and cannot fill a `Dataset`. "random" tosses a coin.
        learning_rate: The weight of the latest action in the mean that "mean_action" keeps.
    """

    metadata = {
        "paper_link": "https://www.nature.com/articles/nn1209",
        "paper_name": "Prefrontal cortex and decision making in a mixed-strategy game",
        "tags": ["two-alternative"],
    }

    def __init__(
        self,
        dt: float = 100,
        rewards: dict[str, float] | None = None,
        timing: dict[str, Any] | None = None,
        opponent_type: str = "mean_action",
        learning_rate: float = 0.2,
    ) -> None:
        super().__init__(dt=dt)
        if opponent_type not in _OPPONENTS:
            raise ValueError(
                f"opponent_type must be 'mean_action' or 'random', not {opponent_type!r}."
                + suggestion(opponent_type, _OPPONENTS)
            )
        check_fraction("learning_rate", learning_rate)
        warn_unused(self, timing=timing)
        self.rewards = with_defaults("rewards", rewards, correct=1.0, fail=0.0)
        self.opponent_type = opponent_type
        self.lr = learning_rate
        self._start_game()

        self.observation_space = spaces.Box(-np.inf, np.inf, shape=(2,))
        self.action_space = spaces.Discrete(2)

    def _start_game(self) -> None:
        self.mean_action = 0.0
        self.prev_opp_action: int | None = None

    def seed(self, seed: int | None = None) -> list[int | None]:
        """Seed the task, and make the opponent forget the game so far."""
        self._start_game()
        return super().seed(seed)

    def _for_batches(self) -> None:
        if self.opponent_type == "mean_action":
            raise TypeError(
                "MatchingPenny's opponent 'mean_action' responds to an agent, so in a Dataset its pick would "
                "never change. Step the task, or pass opponent_type='random'."
            )
        self._start_game()

    def _new_trial(self, **kwargs: Any) -> Trial:
        if self.prev_opp_action is None:
            self.prev_opp_action = int(self.rng.rand() > 0.5)
        pick = self.rng.rand() > 0.5 if self.opponent_type == "random" else self.mean_action <= 0.5
        trial = {"opponent_action": int(pick)} | kwargs

        self.add_period("decision", duration=self.dt)
        self.add_ob(1, "decision", where=self.prev_opp_action)
        self.set_groundtruth(trial["opponent_action"], "decision")
        self.prev_opp_action = trial["opponent_action"]
        return trial

    def _step(self, action: Any) -> tuple[Any, ...]:
        action = read_choice(action, self.action_space)
        matched = action == self.gt_now
        self.performance = float(matched)
        self.mean_action += self.lr * (action - self.mean_action)
        return self.ob_now, self.rewards["correct" if matched else "fail"], False, False, {"new_trial": True}
