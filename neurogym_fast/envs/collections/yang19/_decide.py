"""The decision-making tasks."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from neurogym_fast._base.errors import check_count, check_number
from neurogym_fast._task.helpers import choose_other
from neurogym_fast.core import Trial
from neurogym_fast.envs._parts import durations, settle
from neurogym_fast.envs.collections.yang19._ring import RingTask, bumps
from neurogym_fast.step_rules import FixateThenChoose
from neurogym_fast.utils import spaces
from neurogym_fast.utils.tasktools import noise_per_step, ring, with_defaults


class Decide(RingTask):
    """Respond toward the stronger of two noisy stimuli.

    The stimuli lie in two directions, and each has a strength in each modality. The keywords of
    `new_trial` are the directions "theta1" and "theta2", in radians, and the strengths "coh1_mod1",
    "coh2_mod1", "coh1_mod2" and "coh2_mod2". The answer is the nearest direction of the ring. "stim_period"
    is the duration of "stimulus".

    Args:
        dt: Milliseconds per step.
        rewards: Changes to "abort", "correct" and "fail".
        timing: Changes to the periods "fixation", "stimulus" and "decision". With `delaycomparison`,
            "stim1", "delay" and "stim2" stand in place of "stimulus".
        sigma: Noise per square-root millisecond.
        cohs: Strengths to draw from with `delaycomparison`, and otherwise differences of strength.
        dim_ring: The number of directions.
        w_mod: The weight of each modality in the answer.
        stim_mod: Whether each modality shows the stimuli.
        delaycomparison: Show the stimuli one after the other.
        hold_fixation: Keep the fixation input on until the decision, so that its end is a go cue. By
            default it ends with the fixation period, as in NeuroGym.
    """

    step_rule = FixateThenChoose(hold="fixation", respond="decision")

    def __init__(
        self,
        dt: float = 100,
        rewards: dict[str, float] | None = None,
        timing: dict[str, Any] | None = None,
        sigma: float = 1.0,
        cohs: Sequence[float] | None = None,
        dim_ring: int = 16,
        w_mod: tuple[float, float] = (1, 1),
        stim_mod: tuple[bool, bool] = (True, True),
        delaycomparison: bool = True,
        hold_fixation: bool = False,
    ) -> None:
        super().__init__(dt=dt)
        self.cohs = np.array([0.08, 0.16, 0.32]) if cohs is None else cohs
        self.sigma = noise_per_step(sigma, dt)
        (self.w_mod1, self.w_mod2), (self.stim_mod1, self.stim_mod2) = w_mod, stim_mod
        self.delaycomparison, self.hold_fixation, self.abort = delaycomparison, hold_fixation, False
        self.rewards = with_defaults("rewards", rewards, abort=-0.1, correct=1.0, fail=0.0)
        shown = {"stim1": 500, "delay": 1000, "stim2": 500} if delaycomparison else {"stimulus": 500}
        self.timing = with_defaults("timing", timing, fixation=("uniform", (200, 500)), **shown, decision=200)

        self.theta = ring(check_count("dim_ring", dim_ring, minimum=2))
        self.choices = np.arange(dim_ring)
        first, second = range(1, dim_ring + 1), range(dim_ring + 1, 2 * dim_ring + 1)
        channels = {"fixation": 0, "stimulus_mod1": first, "stimulus_mod2": second}
        self.observation_space = spaces.Box(-np.inf, np.inf, shape=(1 + 2 * dim_ring,), name=channels)
        self.action_space = spaces.Discrete(1 + dim_ring, name={"fixation": 0, "choice": first})

    def _new_trial(self, **kwargs: Any) -> Trial:
        first, second = self._draw_places(kwargs)
        trial = {"theta1": self._theta[first], "theta2": self._theta[second]} | kwargs
        shapes = [self._toward[first], self._toward[second]]
        if "theta1" in kwargs or "theta2" in kwargs:
            shapes = list(bumps(np.array([trial["theta1"], trial["theta2"]]) % (2 * np.pi), self.theta))

        if self.delaycomparison:
            waiting, shown = ["fixation", "stim1", "delay", "stim2"], ["stim1", "stim2"]
        else:
            waiting, shown = ["fixation", "stimulus"], ["stimulus"]
        periods = [*waiting, "decision"]
        times = durations(self, periods, trial) if kwargs else None
        if "stim_period" in kwargs and not self.delaycomparison:
            check_number("stim_period", kwargs["stim_period"], allow_zero=True)
            times = times or [None] * 3
            times[1] = durations(self, ["stim_period"], trial)[0]
            if "stimulus" in kwargs:
                settle(self, trial, trial, "stimulus", times[1])
        self.add_period(periods, times)
        if not self.delaycomparison:
            trial["stim_period"] = self._duration["stimulus"]
        self.add_ob(1, waiting if self.hold_fixation else "fixation", where="fixation")
        self.add_randn(0, self.sigma, shown, where="stimulus_mod1")
        self.add_randn(0, self.sigma, shown, where="stimulus_mod2")

        evidence1 = evidence2 = 0
        for mod, used, weight in [
            ("mod1", self.stim_mod1, self.w_mod1),
            ("mod2", self.stim_mod2, self.w_mod2),
        ]:
            if used:
                drawn1, drawn2 = self._draw_strengths()
                coh1, coh2 = trial.setdefault(f"coh1_{mod}", drawn1), trial.setdefault(f"coh2_{mod}", drawn2)
                self.add_ob(shapes[0] * coh1, shown[0], where=f"stimulus_{mod}")
                self.add_ob(shapes[1] * coh2, shown[-1], where=f"stimulus_{mod}")
                evidence1, evidence2 = evidence1 + weight * coh1, evidence2 + weight * coh2

        first_wins = evidence1 + self.rng.uniform(-1e-6, 1e-6) > evidence2  # ties go either way
        self.set_groundtruth((second, first)[int(first_wins)], "decision", where="choice")
        return trial

    def _draw_places(self, fixed: dict[str, Any]) -> tuple[Any, Any]:
        """Return two positions on the ring. They differ, unless both are fixed by keywords."""
        if "theta2" not in fixed:
            first = self._nearest(fixed["theta1"]) if "theta1" in fixed else self.rng.choice(self.choices)
            return first, choose_other(self.rng, self.choices, first)
        second = self._nearest(fixed["theta2"])
        if "theta1" in fixed:
            return self._nearest(fixed["theta1"]), second
        return choose_other(self.rng, self.choices, second), second

    def _draw_strengths(self) -> tuple[Any, Any]:
        if self.delaycomparison:
            pair = self.rng.choice(self.cohs, 2, replace=False)
            return pair[0], pair[1]
        difference = self.rng.choice(self.cohs) * self.rng.choice([-1, 1])
        return 0.5 + difference / 2, 0.5 - difference / 2
