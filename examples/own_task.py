"""A task of one's own, from the class to a plot to a Dataset.

python examples/own_task.py        # writes own_task.png
"""

from typing import Any

import numpy as np

import neurogym_fast as ngym
from neurogym_fast.step_rules import FixateThenChoose


class OddOneOut(ngym.TrialEnv):
    """Three lights flash in turn, and one is brighter than the others. After a delay, report which.

    Args:
        dt: Milliseconds per step.
        contrasts: How much brighter the odd light can be.
        sigma: Noise per square-root millisecond.
    """

    step_rule = FixateThenChoose(hold="fixation", respond="decision")

    def __init__(self, dt: float = 100, contrasts: tuple = (0.05, 0.1, 0.2), sigma: float = 1.0) -> None:
        super().__init__(dt=dt)
        self.contrasts, self.sigma = contrasts, sigma / np.sqrt(dt)
        self.rewards = {"correct": 1.0, "fail": 0.0, "abort": -0.1}
        self.timing = {
            "fixation": 300,
            **dict.fromkeys(["first", "second", "third"], 400),
            "delay": ("uniform", (300, 900)),
            "decision": 300,
        }
        self.observation_space = ngym.spaces.Box(-np.inf, np.inf, {"fixation": 0, "light": 1}, shape=(2,))
        self.action_space = ngym.spaces.Discrete(4, name={"fixation": 0, "choice": [1, 2, 3]})

    def _new_trial(self, **kwargs: Any) -> dict[str, Any]:
        trial = {"odd": self.rng.choice(3), "contrast": self.rng.choice(self.contrasts)} | kwargs
        lights = ["first", "second", "third"]

        self.add_period(["fixation", *lights, "delay", "decision"])
        self.add_ob(1, ["fixation", *lights, "delay"], where="fixation")
        self.add_ob(0.5, lights, where="light")
        self.add_ob(trial["contrast"], lights[trial["odd"]], where="light")
        self.add_randn(0, self.sigma, lights, where="light")
        self.set_groundtruth(trial["odd"], "decision", where="choice")
        return trial


if __name__ == "__main__":
    env = OddOneOut()
    env.seed(0)
    ngym.utils.plot_env(env, num_trials=3, def_act=0, ob_traces=["fixation", "light"], fname="own_task.png")

    dataset = ngym.Dataset(env, batch_size=64, seq_len=100, seed=0)
    inputs, target = dataset()
    print(f"Inputs {inputs.shape} and target {target.shape}, from the {dataset.engine} engine.")

    # An observer that picks the light with the largest sum shows how hard the task is.
    trials = ngym.sample_trials(env, 10_000, seed=0)
    sums = [(trials.ob[..., 1] * trials.period_mask(light)).sum(0) for light in ("first", "second", "third")]
    actions = np.broadcast_to(1 + np.argmax(sums, 0), trials.gt.shape)
    for contrast, share in trials.accuracy(actions, by="contrast").items():
        print(f"contrast {contrast}: {share:.1%} correct")
