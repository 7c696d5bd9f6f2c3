"""Detection of a tone in noise."""

from numbers import Real
from typing import Any

from neurogym_fast._base.errors import check_number, warn
from neurogym_fast._task.helpers import count_steps
from neurogym_fast.core import Trial, TrialEnv
from neurogym_fast.envs._parts import unnamed_inputs
from neurogym_fast.step_rules import IgnoreActions
from neurogym_fast.utils import spaces
from neurogym_fast.utils.tasktools import noise_per_step, with_defaults


class ToneDetection(TrialEnv):
    """Report whether noise held a brief tone, and at which of three times.

    The label is 0 for no tone and otherwise its position, and covers the whole trial, so read a network's
    answer at the last step. As in NeuroGym, which has the task from Ru-Yuan Zhang, it serves supervised
    learning alone: actions earn nothing. See Costalupes (1985), J. Neurosci. 5:3261.

    Args:
        dt: Milliseconds per step.
        sigma: Noise per square-root millisecond.
        timing: Changes to the period "stimulus", to the list of onsets "toneTiming", and to the tone's
            duration "toneDur". The tone lasts at least one step.
    """

    metadata = {
        "paper_link": "https://www.jneurosci.org/content/jneuro/5/12/3261.full.pdf",
        "paper_name": "Representation of Tones in Noise in the Responses of Auditory Nerve Fibers in Cats",
        "tags": ["auditory", "perceptual", "supervised", "decision"],
    }
    step_rule = IgnoreActions()

    def __init__(self, dt: float = 50, sigma: float = 0.2, timing: dict[str, Any] | None = None) -> None:
        super().__init__(dt=dt)
        self.rewards = {"abort": -0.1, "correct": 1.0, "noresp": -0.1}
        self.timing = with_defaults("timing", timing, stimulus=2000, toneTiming=[500, 1000, 1500], toneDur=50)
        self.toneTiming, self.toneDur = self.timing["toneTiming"], self.timing["toneDur"]
        check_number("timing['toneDur']", self.toneDur)
        self.toneTimingIdx = [count_steps(onset, dt) for onset in self.toneTiming]
        self.toneDurIdx = max(count_steps(self.toneDur, dt), 1)
        length = self.timing["stimulus"]
        if isinstance(length, Real) and max(self.toneTimingIdx, default=0) >= count_steps(length, dt):
            warn(f"Not all of toneTiming={self.toneTiming} lie within the stimulus of {length} ms.")
        self.sigma = noise_per_step(sigma, dt)
        self.abort = False

        self.conditions = list(range(1 + len(self.toneTiming)))
        self.ob_dict = {"fixation": 0, "stimulus": 1}
        self.act_dict = {"fixation": 0, "choice": range(1, len(self.conditions))}
        self.observation_space = unnamed_inputs(1)
        self.action_space = spaces.Discrete(len(self.conditions))

    def _new_trial(self, condition: Any = None) -> Trial:  # type: ignore[override]
        """Take 0 for no tone or the tone's position from 1, or draw it."""
        if condition is None:
            condition = self.rng.choice(self.conditions)

        self.add_period("stimulus")
        if condition != 0:
            onset = self.toneTimingIdx[condition - 1]
            self.view_ob()[onset : onset + self.toneDurIdx] = 1
        self.add_randn(0, self.sigma, "stimulus")
        self.set_groundtruth(condition)
        return {"ground_truth": condition}
