"""The matching tasks."""

from typing import Any

import numpy as np

from neurogym_fast.core import Trial
from neurogym_fast.envs._parts import durations, settle
from neurogym_fast.envs.collections.yang19._ring import RingTask, bumps
from neurogym_fast.step_rules import FixateThenChoose
from neurogym_fast.utils import spaces
from neurogym_fast.utils.tasktools import noise_per_step, ring, with_defaults


class Match(RingTask):
    """Compare a test stimulus with an earlier sample, then respond toward the test or keep fixating.

    The two categories are the halves of the ring, after Freedman and Assad (2006), Nature 443:85. The
    keywords of `new_trial` include the directions "sample_theta" and "test_theta", in radians. The nearest
    directions of the ring decide whether they match, and the answer.

    Args:
        dt: Milliseconds per step.
        rewards: Changes to "abort", "correct" and "fail".
        timing: Changes to the periods "fixation", "sample", "delay", "test" and "decision".
        sigma: Noise per square-root millisecond.
        dim_ring: The number of directions, which must be even.
        matchto: "sample" compares directions (a non-match is opposite); "category" compares categories.
        matchgo: Whether to respond on a match, or on a non-match.
        hold_fixation: Keep the fixation input on until the decision, so that its end is a go cue. By
            default it ends with the fixation period, as in NeuroGym.
    """

    metadata = {
        "paper_link": "https://www.nature.com/articles/nature05078",
        "paper_name": "Experience-dependent representation of visual categories in parietal cortex",
        "tags": ["perceptual", "working memory", "two-alternative", "supervised"],
    }
    step_rule = FixateThenChoose(hold="fixation", respond="decision", withhold=True)

    def __init__(
        self,
        dt: float = 100,
        rewards: dict[str, float] | None = None,
        timing: dict[str, Any] | None = None,
        sigma: float = 1.0,
        dim_ring: int = 16,
        matchto: str = "sample",
        matchgo: bool = True,
        hold_fixation: bool = False,
    ) -> None:
        super().__init__(dt=dt)
        if matchto not in ("sample", "category"):
            raise ValueError(f"matchto must be 'sample' or 'category', not {matchto!r}.")
        self.theta = ring(dim_ring)
        if dim_ring % 2:
            raise ValueError(f"dim_ring must be even, so that the ring has two halves, not {dim_ring}.")
        self.matchto, self.matchgo, self.hold_fixation, self.abort = matchto, matchgo, hold_fixation, False
        self.choices = ["match", "non-match"]
        self.sigma = noise_per_step(sigma, dt)
        self.rewards = with_defaults("rewards", rewards, abort=-0.1, correct=1.0, fail=0.0)
        self.timing = with_defaults(
            "timing", timing, fixation=300, sample=500, delay=1000, test=500, decision=900
        )

        self.dim_ring, self.half_ring = dim_ring, dim_ring // 2
        places = range(1, dim_ring + 1)
        self.observation_space = spaces.Box(
            -np.inf, np.inf, shape=(1 + dim_ring,), name={"fixation": 0, "stimulus": places}
        )
        self.action_space = spaces.Discrete(1 + dim_ring, name={"fixation": 0, "choice": places})

    def _new_trial(self, **kwargs: Any) -> Trial:
        trial = {"ground_truth": self.rng.choice(self.choices)} | kwargs
        if trial["ground_truth"] not in ("match", "non-match"):
            raise ValueError(f"ground_truth must be 'match' or 'non-match', not {trial['ground_truth']!r}.")
        match = trial["ground_truth"] == "match"
        sample = self.rng.choice(self.dim_ring)
        test = (sample + self.half_ring * (not match)) % self.dim_ring
        if self.matchto == "category":
            test = test // self.half_ring * self.half_ring + self.rng.choice(self.half_ring)
        trial["sample_theta"], trial["test_theta"] = self._theta[sample], self._theta[test]
        shown_sample, shown_test = self._toward[sample], self._toward[test]
        if "sample_theta" in kwargs or "test_theta" in kwargs:
            angles = self._fit_angles(trial, kwargs, sample, test)
            shown_sample, shown_test = bumps(np.array(angles) % (2 * np.pi), self.theta)
            match, test = trial["ground_truth"] == "match", self._nearest(angles[1])

        waiting = ["fixation", "sample", "delay", "test"]
        periods = [*waiting, "decision"]
        self.add_period(periods, durations(self, periods, trial) if kwargs else None)
        self.add_ob(1, waiting if self.hold_fixation else "fixation", where="fixation")
        self.add_ob(shown_sample, "sample", where="stimulus")
        self.add_ob(shown_test, "test", where="stimulus")
        self.add_randn(0, self.sigma, ["sample", "test"], where="stimulus")
        responds = match == bool(self.matchgo)
        self.set_groundtruth((1 + test) * responds, "decision")  # action 0 is to keep fixating
        return trial

    def _fit_angles(self, trial: Trial, given: Trial, sample: Any, test: Any) -> list[Any]:
        """Return the two directions. One that was not given stands to the other as the drawn places do."""
        half, places = self.half_ring, {"sample_theta": sample, "test_theta": test}
        known, other = (
            ("sample_theta", "test_theta") if "sample_theta" in given else ("test_theta", "sample_theta")
        )
        trial[known], place = given[known], self._nearest(given[known])
        if other in given:
            trial[other], width = given[other], half if self.matchto == "category" else 1
            match = place // width == self._nearest(given[other]) // width
            settle(self, trial, given, "ground_truth", "match" if match else "non-match")
        elif self.matchto == "category":
            turns = place // half - places[known] // half
            trial[other] = self._theta[(places[other] + turns * half) % self.dim_ring]
        elif trial["ground_truth"] == "match":
            trial[other] = given[known]
        else:
            trial[other] = (given[known] + np.pi) % (2 * np.pi)
        return [trial["sample_theta"], trial["test_theta"]]
