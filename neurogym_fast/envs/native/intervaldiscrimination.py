"""Interval discrimination."""

from typing import Any

from neurogym_fast.core import Trial, TrialEnv
from neurogym_fast.envs._parts import actions, durations, inputs, on_grid
from neurogym_fast.step_rules import FixateThenChoose
from neurogym_fast.utils.tasktools import with_defaults

_MOST_DRAWS = 200


class IntervalDiscrimination(TrialEnv):
    """Report which of two stimuli lasted longer.

    The subject fixates through both and the delay after each, then answers first (1) or second (2). Equal
    durations are drawn again. See Genovesio, Tsujimoto and Wise (2009), Neuron 63:254.

    Args:
        dt: Milliseconds per step.
        rewards: Changes to "abort", "correct" and "fail".
        timing: Changes to the periods "fixation", "stim1", "delay1", "stim2", "delay2" and "decision".
    """

    metadata = {
        "paper_link": "https://www.sciencedirect.com/science/article/pii/S0896627309004887",
        "paper_name": "Feature- and Order-Based Timing Representations in the Frontal Cortex",
        "tags": ["timing", "working memory", "delayed response", "two-alternative", "supervised"],
    }
    step_rule = FixateThenChoose(hold="fixation", respond="decision")

    def __init__(
        self, dt: float = 80, rewards: dict[str, float] | None = None, timing: dict[str, Any] | None = None
    ) -> None:
        super().__init__(dt=dt)
        self.rewards = with_defaults("rewards", rewards, abort=-0.1, correct=1.0, fail=0.0)
        self.timing = with_defaults(
            "timing",
            timing,
            fixation=300,
            stim1=("uniform", (300, 600)),
            delay1=("uniform", (800, 1500)),
            stim2=("uniform", (300, 600)),
            delay2=500,
            decision=300,
        )
        self.abort = False

        self.observation_space = inputs(fixation=0, stim1=1, stim2=2)
        self.action_space = actions(fixation=0, choice1=1, choice2=2)

    def _new_trial(self, **kwargs: Any) -> Trial:
        trial = self._draw_unequal(on_grid(kwargs, self.dt, "duration1", "duration2"))

        periods = ["fixation", "stim1", "delay1", "stim2", "delay2", "decision"]
        times: Any = (kwargs and durations(self, periods, trial, but=["stim1", "stim2"])) or [None] * 6
        times[1], times[3] = trial["duration1"], trial["duration2"]
        self.add_period(periods, times)
        self.add_ob(1, where="fixation")
        self.set_ob(0, "decision", where="fixation")
        self.add_ob(1, "stim1", where="stim1")
        self.add_ob(1, "stim2", where="stim2")
        self.set_groundtruth(trial["ground_truth"], "decision")
        return trial

    def _draw_unequal(self, given: Trial) -> Trial:
        for _ in range(_MOST_DRAWS):
            trial = {"duration1": self.sample_time("stim1"), "duration2": self.sample_time("stim2")} | given
            longer = 1 + (trial["duration2"] > trial["duration1"])
            if (
                trial["duration1"] != trial["duration2"]
                and trial.setdefault("ground_truth", longer) == longer
            ):
                return trial
        raise ValueError(
            f"stim1={self.timing['stim1']!r} and stim2={self.timing['stim2']!r} give no unequal durations "
            f"at dt={self.dt} that fit the keywords {given}. Widen them in timing, or lower dt."
        )
