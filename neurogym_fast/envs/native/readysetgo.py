"""The ready-set-go task."""

from typing import Any

from neurogym_fast._base.errors import check_number
from neurogym_fast.core import Trial
from neurogym_fast.envs._parts import TimedTask, actions, durations, inputs, on_grid
from neurogym_fast.envs.native.motortiming import MotorTiming
from neurogym_fast.envs.native.onetwothreego import OneTwoThreeGo
from neurogym_fast.step_rules import RespondOnTime
from neurogym_fast.utils.tasktools import with_defaults

__all__ = ["MotorTiming", "OneTwoThreeGo", "ReadySetGo"]


class ReadySetGo(TimedTask):
    """Measure the interval between two cues, and produce it after the second.

    The interval runs from the onset of Ready to that of Set. The subject responds that long, times
    `gain`, after Set ends; the label marks that one step. See Remington, Narain, Hosseini and Jazayeri
    (2018), Neuron 98:1005.

    Args:
        dt: Milliseconds per step.
        rewards: Changes to "abort", "correct" and "fail".
        timing: Changes to the periods "fixation", "ready", "measure" and "set".
        gain: The ratio of the interval to produce to the one measured.
        prod_margin: A response counts within this fraction of the interval, plus 25 ms, of the target.
    """

    metadata = {
        "paper_link": "https://www.sciencedirect.com/science/article/pii/S0896627318304185",
        "paper_name": "Flexible Sensorimotor Computations through Rapid Reconfiguration of Cortical Dynamics",
        "tags": ["timing", "go-no-go", "supervised"],
    }
    step_rule = RespondOnTime(hold="fixation", respond="production")
    _cues = ("ready", "set")

    def __init__(
        self,
        dt: float = 80,
        rewards: dict[str, float] | None = None,
        timing: dict[str, Any] | None = None,
        gain: float = 1,
        prod_margin: float = 0.2,
    ) -> None:
        super().__init__(dt, prod_margin)
        check_number("gain", gain)
        self.gain = gain
        self.rewards = with_defaults("rewards", rewards, abort=-0.1, correct=1.0, fail=0.0)
        self.timing = with_defaults(
            "timing", timing, fixation=100, ready=83, measure=("uniform", (800, 1500)), set=83
        )

        self.observation_space = inputs(fixation=0, ready=1, set=2)
        self.action_space = actions(fixation=0, go=1)

    def _new_trial(self, **kwargs: Any) -> Trial:
        trial = {"measure": self.sample_time("measure"), "gain": self.gain} | on_grid(
            kwargs, self.dt, "measure"
        )
        trial["production"] = trial["measure"] * trial["gain"]

        periods = ["fixation", "ready"]
        self.add_period(periods, durations(self, periods, trial) if kwargs else None)
        self.add_period(["measure", "set"], duration=[trial["measure"], None], after="fixation")
        self._add_production(trial["production"])
        self.add_ob(1, where="fixation")
        self.set_ob(0, "production", where="fixation")
        self.add_ob(1, "ready", where="ready")
        self.add_ob(1, "set", where="set")
        return trial
