"""Context-dependent decision making."""

from typing import Any

import numpy as np

from neurogym_fast.core import Trial, TrialEnv
from neurogym_fast.envs._parts import actions, durations, inputs
from neurogym_fast.step_rules import FixateThenChoose
from neurogym_fast.utils.ngym_random import TruncExp
from neurogym_fast.utils.tasktools import noise_per_step, ring, with_defaults


class ContextDecisionMaking(TrialEnv):
    """Report the evidence of one modality, and ignore that of the other.

    After fixation, two rings of noisy inputs each favour a direction, with independent coherences. A
    delay follows, and the subject chooses the direction of the modality that the context selects. See
    Mante, Sussillo, Shenoy and Newsome (2013), Nature 503:78.

    Args:
        dt: Milliseconds per step.
        use_expl_context: Draw the context for each trial, and show it on two more inputs.
        impl_context_modality: The modality that counts, 0 or 1, when the context is not shown.
        dim_ring: The number of directions.
        rewards: Changes to "abort", "correct" and "fail".
        timing: Changes to the periods "fixation", "stimulus", "delay" and "decision".
        sigma: Noise per square-root millisecond.
        abort: Whether breaking fixation ends the trial.
        hold_fixation: Keep the fixation input on until the decision, so that its end is a go cue. By
            default it ends with the fixation period, as in NeuroGym.
    """

    metadata = {
        "paper_link": "https://www.nature.com/articles/nature12742",
        "paper_name": "Context-dependent computation by recurrent dynamics in prefrontal cortex",
        "tags": ["perceptual", "context dependent", "two-alternative", "supervised"],
    }
    step_rule = FixateThenChoose(hold="fixation", respond="decision")

    def __init__(
        self,
        dt: float = 100,
        use_expl_context: bool = False,
        impl_context_modality: int = 0,
        dim_ring: int = 2,
        rewards: dict[str, float] | None = None,
        timing: dict[str, Any] | None = None,
        sigma: float = 1.0,
        abort: bool = False,
        hold_fixation: bool = False,
    ) -> None:
        super().__init__(dt=dt)
        if not use_expl_context and impl_context_modality not in (0, 1):
            raise ValueError(f"impl_context_modality must be 0 or 1, not {impl_context_modality!r}.")
        self.rewards = with_defaults("rewards", rewards, abort=-0.1, correct=1.0, fail=0.0)
        self.timing = with_defaults(
            "timing", timing, fixation=300, stimulus=750, delay=TruncExp(600, 300, 3000), decision=100
        )
        self.use_expl_context = use_expl_context
        self.contexts = [0, 1] if use_expl_context else [impl_context_modality]
        self.cohs = [5, 15, 50]
        self.sigma = noise_per_step(sigma, dt)
        self.abort = abort
        self.hold_fixation = hold_fixation

        self.dim_ring = dim_ring
        self.theta = ring(dim_ring)
        self.choices = np.arange(1, dim_ring + 1)
        names = ["fixation", *(f"stim{i + 1}_mod{modality}" for modality in (1, 2) for i in range(dim_ring))]
        names += ["context1", "context2"] if use_expl_context else []
        self.observation_space = inputs(**{name: channel for channel, name in enumerate(names)})
        self.action_space = actions(fixation=0, choice=self.choices.tolist())

    def _new_trial(self, **kwargs: Any) -> Trial:
        trial = {
            "ground_truth": self.rng.choice(self.choices),
            "other_choice": self.rng.choice(self.choices),
            "context": self.rng.choice(self.contexts),
            "coh_1": self.rng.choice(self.cohs),
            "coh_2": self.rng.choice(self.cohs),
        } | kwargs
        favoured1, favoured2 = trial["ground_truth"], trial["other_choice"]
        if trial["context"] == 1:
            favoured1, favoured2 = favoured2, favoured1
        n = self.dim_ring
        ring1, ring2 = range(1, n + 1), range(n + 1, 2 * n + 1)

        periods = ["fixation", "stimulus", "delay", "decision"]
        self.add_period(periods, durations(self, periods, trial) if kwargs else None)
        self.add_ob(1, ["fixation", "stimulus", "delay"] if self.hold_fixation else "fixation", "fixation")
        self.add_ob(self._evidence(favoured1, trial["coh_1"]), "stimulus", where=ring1)
        self.add_ob(self._evidence(favoured2, trial["coh_2"]), "stimulus", where=ring2)
        for i in range(n):  # one channel at a time, which gives NeuroGym's noise for the same seed
            self.add_randn(0, self.sigma, "stimulus", where=ring1[i])
            self.add_randn(0, self.sigma, "stimulus", where=ring2[i])
        if self.use_expl_context:
            self.add_ob(1, where=2 * n + 1 + trial["context"])
        self.set_groundtruth(trial["ground_truth"], "decision")
        return trial

    def _evidence(self, choice: int, coh: float) -> np.ndarray:
        return np.cos(self.theta - self.theta[choice - 1]) * (coh / 200) + 0.5
