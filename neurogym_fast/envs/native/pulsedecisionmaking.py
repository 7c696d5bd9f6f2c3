"""Decision making from pulses."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from neurogym_fast._base.errors import check_count
from neurogym_fast.core import Trial, TrialEnv
from neurogym_fast.envs._parts import actions, check_probabilities, durations, inputs
from neurogym_fast.step_rules import FixateThenChoose
from neurogym_fast.utils.tasktools import with_defaults


class PulseDecisionMaking(TrialEnv):
    """Report which of two sides received more pulses.

    In each of several bins, either side may pulse briefly. The subject fixates throughout, then chooses a
    side. A tie is labelled at random. See Scott, Constantinople, Erlich, Tank and Brody (2015), eLife
    4:e11308.

    Args:
        dt: Milliseconds per step.
        rewards: Changes to "abort", "correct" and "fail".
        timing: Changes to the periods "fixation", "decision", and "cue0", "bin0", "cue1" and so on: each
            pulse and the gap after it.
        p_pulse: The chance of a pulse per bin on the two sides, which swap at random.
        n_bin: The number of bins.
    """

    metadata = {
        "paper_link": "https://elifesciences.org/articles/11308",
        "paper_name": (
            "Sources of noise during accumulation of evidence in unrestrained and voluntarily"
            " head-restrained rats"
        ),
        "tags": ["perceptual", "two-alternative", "supervised"],
    }
    step_rule = FixateThenChoose(hold=None, respond="decision")

    def __init__(
        self,
        dt: float = 10,
        rewards: dict[str, float] | None = None,
        timing: dict[str, Any] | None = None,
        p_pulse: Sequence[float] = (0.3, 0.7),
        n_bin: int = 6,
    ) -> None:
        super().__init__(dt=dt)
        check_probabilities("p_pulse", p_pulse)
        if np.shape(p_pulse) != (2,):
            raise ValueError(f"p_pulse needs one probability for each of the two sides, not {p_pulse!r}.")
        self.p_pulse = p_pulse
        self.n_bin = check_count("n_bin", n_bin)
        self._cues = tuple(f"cue{i}" for i in range(self.n_bin))
        bins = {f"{kind}{i}": ms for i in range(self.n_bin) for kind, ms in [("cue", 10), ("bin", 240)]}
        self._periods = ["fixation", *bins, "decision"]
        self.rewards = with_defaults("rewards", rewards, abort=-0.1, correct=1.0, fail=0.0)
        self.timing = with_defaults("timing", timing, fixation=500, decision=500, **bins)
        self.abort = False

        self.observation_space = inputs(fixation=0, stimulus=[1, 2])
        self.action_space = actions(fixation=0, choice=[1, 2])

    def _new_trial(self, **kwargs: Any) -> Trial:
        p1, p2 = self.p_pulse[::-1] if self.rng.rand() < 0.5 else self.p_pulse
        trial = {
            "pulse1": (self.rng.rand(self.n_bin) < p1).astype(float),
            "pulse2": (self.rng.rand(self.n_bin) < p2).astype(float),
        } | kwargs
        if kwargs:
            self._fit_keywords(trial, kwargs)
        lead = (trial["pulse2"] - trial["pulse1"]).sum() + self.rng.uniform(-0.1, 0.1)
        trial.setdefault("ground_truth", int(lead > 0))

        periods = self._periods
        self.add_period(periods, durations(self, periods, trial) if kwargs else None)
        self.add_ob(1, where="fixation")
        self.set_ob(0, "decision", where="fixation")
        for i, cue in enumerate(self._cues):
            self.add_ob(trial["pulse1"][i], cue, where=1)
            self.add_ob(trial["pulse2"][i], cue, where=2)
        self.set_groundtruth(trial["ground_truth"], "decision", where="choice")
        return trial

    def _fit_keywords(self, trial: Trial, given: Trial) -> None:
        """Check the pulses that were given, or swap drawn ones to suit a given ground truth."""
        for side in ("pulse1", "pulse2"):
            trial[side] = np.asarray(trial[side], float)
            if trial[side].shape != (self.n_bin,):
                raise ValueError(
                    f"{side} needs one value for each of {self.n_bin} bins, not {given[side]!r}."
                )
        lead = (trial["pulse2"] - trial["pulse1"]).sum()
        if "ground_truth" in given and lead != 0 and (lead > 0) != given["ground_truth"]:
            if "pulse1" in given or "pulse2" in given:
                raise ValueError(
                    f"ground_truth={given['ground_truth']} contradicts the pulses. Leave it out."
                )
            trial["pulse1"], trial["pulse2"] = trial["pulse2"], trial["pulse1"]
