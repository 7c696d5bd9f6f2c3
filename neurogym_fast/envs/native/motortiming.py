"""Motor timing."""

from typing import Any

from neurogym_fast.core import Trial
from neurogym_fast.envs._parts import TimedTask, durations, unnamed_inputs
from neurogym_fast.step_rules import RespondOnTime
from neurogym_fast.utils import spaces
from neurogym_fast.utils.tasktools import with_defaults


class MotorTiming(TimedTask):
    """Produce the short or the long interval, as a cue asks.

    Input 0 asks for fixation, input 1 or 2 cues 800 or 1500 ms, and input 3 flashes Set. The subject
    responds that long after Set ends; the label marks that one step. See Wang, Narain, Hosseini and
    Jazayeri (2018), Nat. Neurosci. 21:102.

    Args:
        dt: Milliseconds per step.
        rewards: Changes to "abort", "correct" and "fail".
        timing: Changes to the periods "fixation", "cue" and "set".
        prod_margin: A response counts within this fraction of the interval, plus 25 ms, of the target.
    """

    metadata = {
        "paper_link": "https://www.nature.com/articles/s41593-017-0028-6",
        "paper_name": "Flexible timing by temporal scaling of cortical responses",
        "tags": ["timing", "go-no-go", "supervised"],
    }
    step_rule = RespondOnTime(hold="fixation", respond="production")
    _cues = ("set",)

    def __init__(
        self,
        dt: float = 80,
        rewards: dict[str, float] | None = None,
        timing: dict[str, Any] | None = None,
        prod_margin: float = 0.2,
    ) -> None:
        super().__init__(dt, prod_margin)
        self.rewards = with_defaults("rewards", rewards, abort=-0.1, correct=1.0, fail=0.0)
        self.timing = with_defaults("timing", timing, fixation=500, cue=("uniform", (1000, 3000)), set=50)
        self.intervals = [800, 1500]
        self.production_ind = [0, 1]

        self.observation_space = unnamed_inputs(4)
        self.action_space = spaces.Discrete(2)

    def _new_trial(self, **kwargs: Any) -> Trial:
        trial = {"production_ind": self.rng.choice(self.production_ind)} | kwargs
        trial["production"] = self.intervals[trial["production_ind"]]

        periods = ["fixation", "cue", "set"]
        self.add_period(periods, durations(self, periods, trial) if kwargs else None)
        self._add_production(trial["production"])
        self.add_ob(1, ["fixation", "cue", "set"], where=0)
        self.add_ob(1, ["cue", "set"], where=1 + trial["production_ind"])
        self.add_ob(1, "set", where=3)
        return trial
