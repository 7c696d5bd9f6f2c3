"""The 1-2-3-go task."""

from typing import Any

from neurogym_fast.core import Trial
from neurogym_fast.envs._parts import TimedTask, actions, durations, inputs, on_grid
from neurogym_fast.step_rules import RespondOnTime
from neurogym_fast.utils.ngym_random import TruncExp
from neurogym_fast.utils.tasktools import with_defaults


class OneTwoThreeGo(TimedTask):
    """Watch three evenly spaced flashes, and respond when a fourth would come.

    The label starts at that moment and stays on. As in NeuroGym, so does the fixation input throughout.
    See Egger, Remington, Chang and Jazayeri (2019), Nat. Neurosci. 22:1871.

    Args:
        dt: Milliseconds per step.
        rewards: Changes to "abort", "correct" and "fail".
        timing: Changes to the periods "fixation", "target", "s1", "s2", "s3", "response" and "interval1".
            The other two intervals always repeat the first.
        prod_margin: A response counts within this fraction of the interval, plus 25 ms, of the target.
    """

    metadata = {
        "paper_link": "https://www.nature.com/articles/s41593-019-0500-6",
        "paper_name": "Internal models of sensorimotor integration regulate cortical dynamics",
        "tags": ["timing", "go-no-go", "supervised"],
    }
    step_rule = RespondOnTime(hold=None, respond=["interval3", "response"])
    _cues = ("s1", "s2", "s3")

    def __init__(
        self,
        dt: float = 80,
        rewards: dict[str, float] | None = None,
        timing: dict[str, Any] | None = None,
        prod_margin: float = 0.2,
    ) -> None:
        super().__init__(dt, prod_margin)
        self.rewards = with_defaults("rewards", rewards, abort=-0.1, correct=1.0, fail=0.0)
        self.timing = with_defaults(
            "timing",
            timing,
            fixation=TruncExp(400, 100, 800),
            target=TruncExp(1000, 500, 1500),
            s1=100,
            interval1=(600, 700, 800, 900, 1000),
            s2=100,
            interval2=0,
            s3=100,
            interval3=0,
            response=1000,
        )

        self.observation_space = inputs(fixation=0, stimulus=1, target=2)
        self.action_space = actions(fixation=0, go=1)

    def _new_trial(self, **kwargs: Any) -> Trial:
        trial = {"interval": self.sample_time("interval1")} | on_grid(kwargs, self.dt, "interval")
        gap = trial["interval"]

        periods = ["fixation", "target", "s1", "interval1", "s2", "interval2", "s3", "interval3", "response"]
        times: Any = (kwargs and durations(self, periods, trial, but=periods[3::2])) or [None] * 9
        times[3] = times[5] = times[7] = gap
        self.add_period(periods, times)
        self.add_ob(1, where=[0, 2])
        self.set_ob(0, "fixation", where="target")
        self.add_ob(1, ["s1", "s2", "s3"], where="stimulus")
        self.set_groundtruth(1, "response")
        self._expect_response(gap, after="s3")
        return trial
