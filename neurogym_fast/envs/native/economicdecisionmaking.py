"""Economic decision making."""

from typing import Any

from neurogym_fast.core import Trial, TrialEnv
from neurogym_fast.envs._parts import actions, durations, inputs
from neurogym_fast.step_rules import ChooseByValue
from neurogym_fast.utils.tasktools import with_defaults


class EconomicDecisionMaking(TrialEnv):
    """Choose the more valuable of two offers of juice.

    Each side shows a kind of juice and a number of drops. A drop of juice a earns `rewards["correct"]`,
    which is as much as 2.2 drops of b. There is no ground truth: as in NeuroGym, `info["gt"]` is always
    0. See Padoa-Schioppa and Assad (2006), Nature 441:223.

    Args:
        dt: Milliseconds per step.
        rewards: Changes to "abort" and "correct".
        timing: Changes to the periods "fixation", "offer_on" and "decision".
    """

    metadata = {
        "paper_link": "https://www.nature.com/articles/nature04676",
        "paper_name": "Neurons in the orbitofrontal cortex encode economic value",
        "tags": ["perceptual", "value-based"],
    }
    step_rule = ChooseByValue(hold=["fixation", "offer_on"], respond="decision", options=2)

    def __init__(
        self, dt: float = 100, rewards: dict[str, float] | None = None, timing: dict[str, Any] | None = None
    ) -> None:
        super().__init__(dt=dt)
        self.rewards = with_defaults("rewards", rewards, abort=-0.1, correct=0.22)
        self.timing = with_defaults(
            "timing", timing, fixation=1500, offer_on=("uniform", (1000, 2000)), decision=750
        )
        self.juices = [("a", "b"), ("b", "a")]
        self.offers = [(0, 1), (1, 3), (1, 2), (1, 1), (2, 1), (3, 1), (4, 1), (6, 1), (2, 0)]  # b, a
        self.B_to_A = 1 / 2.2
        self.R_A = self.rewards["correct"]
        self.R_B = self.B_to_A * self.R_A
        self.abort = False

        self.act_dict = {"fixation": 0, "choice1": 1, "choice2": 2}
        self.observation_space = inputs(fixation=0, a1=1, b1=2, a2=3, b2=4, n1=5, n2=6)
        self.action_space = actions(**self.act_dict)

    def _new_trial(self, **kwargs: Any) -> Trial:
        trial: Trial = {
            "juice": self.juices[self.rng.choice(len(self.juices))],
            "offer": self.offers[self.rng.choice(len(self.offers))],
        } | kwargs
        drops = {"b": trial["offer"][0], "a": trial["offer"][1]}
        worth = {"b": self.R_B, "a": self.R_A}
        left, right = trial["juice"]

        periods = ["fixation", "offer_on", "decision"]
        self.add_period(periods, durations(self, periods, trial) if kwargs else None)
        self.add_ob(1, ["fixation", "offer_on"], where="fixation")
        self.add_ob(1, "offer_on", where=f"{left}1")
        self.add_ob(1, "offer_on", where=f"{right}2")
        self.add_ob(drops[left] / 5, "offer_on", where="n1")
        self.add_ob(drops[right] / 5, "offer_on", where="n2")
        self.payoffs = {1: drops[left] * worth[left], 2: drops[right] * worth[right]}
        return trial

    _step_only_changes = "label"  # so a vector env need not call it

    def _step(self, action: Any) -> tuple[Any, ...]:
        result = super()._step(action)
        result[-1]["gt"] = 0
        return result
