"""The go/no-go task."""

from typing import Any

from neurogym_fast.core import Trial, TrialEnv
from neurogym_fast.envs._parts import actions, durations, inputs
from neurogym_fast.step_rules import FixateThenChoose
from neurogym_fast.utils.tasktools import with_defaults


class GoNogo(TrialEnv):
    """After a delay, respond if the stimulus said go, and otherwise withhold.

    The end of the fixation input marks the time to respond. Withholding is never rewarded, but scores
    performance 1 where it is right. See Zhang et al. (2019), eLife 8:e43191.

    Args:
        dt: Milliseconds per step.
        rewards: Changes to "abort", "correct", "fail" and "miss".
        timing: Changes to the periods "fixation", "stimulus", "delay" and "decision".
    """

    metadata = {
        "paper_link": "https://elifesciences.org/articles/43191",
        "paper_name": "Active information maintenance in working memory by a sensory cortex",
        "tags": ["delayed response", "go-no-go", "supervised"],
    }
    step_rule = FixateThenChoose(hold="fixation", respond="decision", withhold=True)

    def __init__(
        self, dt: float = 100, rewards: dict[str, float] | None = None, timing: dict[str, Any] | None = None
    ) -> None:
        super().__init__(dt=dt)
        self.rewards = with_defaults("rewards", rewards, abort=-0.1, correct=1.0, fail=-0.5, miss=-0.5)
        self.timing = with_defaults("timing", timing, fixation=0, stimulus=500, delay=500, decision=500)
        self.abort = False

        self.actions = [0, 1]
        self.choices = [0, 1]
        self.observation_space = inputs(fixation=0, nogo=1, go=2)
        self.action_space = actions(fixation=0, go=1)

    def _new_trial(self, **kwargs: Any) -> Trial:
        trial = {"ground_truth": self.rng.choice(self.choices)} | kwargs

        periods = ["fixation", "stimulus", "delay", "decision"]
        self.add_period(periods, durations(self, periods, trial) if kwargs else None)
        self.add_ob(1, ["fixation", "stimulus", "delay"], where="fixation")
        self.add_ob(1, "stimulus", where=1 + trial["ground_truth"])
        self.set_groundtruth(trial["ground_truth"], "decision")
        self.r_tmax = self.rewards["miss"] * trial["ground_truth"]
        return trial
