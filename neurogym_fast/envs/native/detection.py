"""Detection of a pulse in noise."""

from typing import Any

from neurogym_fast._base.errors import check_number
from neurogym_fast._task.helpers import count_steps
from neurogym_fast.core import Trial, TrialEnv
from neurogym_fast.envs._parts import actions, inputs
from neurogym_fast.step_rules import FixateThenChoose
from neurogym_fast.utils.ngym_random import TruncExp
from neurogym_fast.utils.tasktools import noise_per_step, with_defaults


class Detection(TrialEnv):
    """Respond once a brief pulse has appeared in noise, and withhold if none does.

    Half the trials hold a pulse. A response from its onset to the end of the stimulus period is right.
    That period is lengthened, with or without a pulse, where the pulse would not fit.

    Args:
        dt: Milliseconds per step.
        rewards: Changes to "abort", "correct", "fail" and "miss".
        timing: Changes to the periods "fixation" and "stimulus".
        sigma: Noise per square-root millisecond.
        delay: Milliseconds from the start of the stimulus period to the pulse. None draws it.
        stim_dur: Milliseconds of pulse. It lasts at least one step.
    """

    metadata = {
        "paper_link": None,
        "paper_name": None,
        "tags": ["perceptual", "reaction time", "go-no-go", "supervised"],
    }
    step_rule = FixateThenChoose(hold="fixation", respond="stimulus", withhold=True)

    def __init__(
        self,
        dt: float = 100,
        rewards: dict[str, float] | None = None,
        timing: dict[str, Any] | None = None,
        sigma: float = 1.0,
        delay: float | None = None,
        stim_dur: float = 100,
    ) -> None:
        super().__init__(dt=dt)
        check_number("stim_dur", stim_dur)
        if delay is not None:
            check_number("delay", delay, allow_zero=True)
        self.rewards = with_defaults("rewards", rewards, abort=-0.1, correct=1.0, fail=-1.0, miss=-1)
        self.timing = with_defaults("timing", timing, fixation=500, stimulus=TruncExp(1000, 500, 1500))
        self.sigma = noise_per_step(sigma, dt)
        self.delay = delay
        self.stim_dur = max(count_steps(stim_dur, dt), 1)  # in steps
        self.extra_step = int(self.stim_dur == 1)  # time to respond to the briefest pulse
        self.abort = False

        self.choices = [0, 1]
        self.observation_space = inputs(fixation=0, stimulus=1)
        self.action_space = actions(fixation=0, go=1)

    def _new_trial(self, **kwargs: Any) -> Trial:
        trial = {"ground_truth": self.rng.choice(self.choices)} | kwargs
        onset = count_steps(self.delay or 0, self.dt)
        needed = self.stim_dur + self.extra_step

        self.add_period("fixation")
        steps = max(count_steps(self.sample_time("stimulus"), self.dt), onset + needed)
        self.add_period("stimulus", duration=steps * self.dt, after="fixation")
        self.add_ob(1, "fixation", where="fixation")
        self.add_randn(0, self.sigma, "stimulus", where="stimulus")
        labels = self.view_groundtruth("stimulus")
        if trial["ground_truth"] == 1:
            if self.delay is None:
                onset = self.rng.randint(max(steps - needed, 1))
            self.view_ob("stimulus")[onset : onset + self.stim_dur, 1] += 0.5
            labels[onset:] = 1
        self.delay_trial = onset * self.dt * trial["ground_truth"]
        self.r_tmax = self.rewards["miss"] * trial["ground_truth"]
        return trial
