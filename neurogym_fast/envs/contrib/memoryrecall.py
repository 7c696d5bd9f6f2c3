"""Recall of stored patterns from damaged copies."""

from typing import Any

import numpy as np

from neurogym_fast._base.errors import check_count
from neurogym_fast._task.stepping import read_action
from neurogym_fast.core import Trial, TrialEnv
from neurogym_fast.envs.contrib._checks import check_fraction, warn_unused
from neurogym_fast.utils import spaces


class MemoryRecall(TrialEnv):
    """Store the flagged patterns of a stream, then restore each from a damaged copy.

    In the period "store", every step shows a random binary pattern, and a store signal flags a few of
    them. In "recall", each flagged pattern returns once, damaged and in random order, and the action
    should be the original. Such a step earns 1 less the mean absolute error of the action. Performance is
    the share of recalled elements that are nearer to the right value than to the wrong one. `mask` marks
    the steps of recall, and the trial's dict has the flagged steps under "stored", in order of recall.
    `new_trial` takes the `length` in steps.

    This is a generic test of associative memory; NeuroGym names no paper for it.

    Args:
        dt: Milliseconds per step. Lengths are counted in steps, whatever `dt` is.
        stim_dim: The number of elements in a pattern.
        store_signal_dim: The number of inputs, after the pattern, that carry the store signal.
        t_min: The fewest steps in a trial.
        t_max: The most steps in a trial. None means `t_min`.
        t_distribution: How lengths are drawn. There is only "uniform".
        p_recall: The share of a trial's steps, rounded down, that are for recall. At most 0.5.
        chance: The performance of a subject with no memory, which sets how much damage is done.
        balanced: If true, elements are -1 or 1, and damage blanks them to 0. If false, they are 0 or 1,
            and damage flips them.
        **kwargs: Not used. They get a warning.
    """

    _uneven_keys = {"stored": object}

    def __init__(
        self,
        dt: float = 1,
        stim_dim: int = 10,
        store_signal_dim: int = 1,
        t_min: int = 15,
        t_max: int | None = 25,
        t_distribution: str = "uniform",
        p_recall: float = 0.1,
        chance: float = 0.7,
        balanced: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(dt=dt)
        if t_distribution != "uniform":
            raise ValueError(f"t_distribution must be 'uniform', not {t_distribution!r}.")
        check_fraction("p_recall", p_recall, high=0.5)
        check_fraction("chance", chance, low=0.5 if balanced else 0)
        warn_unused(self, **kwargs)
        self.stim_dim = self.output_dim = check_count("stim_dim", stim_dim)
        self.store_signal_dim = check_count("store_signal_dim", store_signal_dim)
        self.input_dim = self.stim_dim + self.store_signal_dim
        self.t_min = check_count("t_min", t_min)
        self.t_max = self.t_min if t_max is None else check_count("t_max", t_max, minimum=self.t_min)
        self.t_distribution = t_distribution
        self.p_recall = p_recall
        self.chance = chance
        self.balanced = balanced
        if balanced:
            self.p_unknown = 2 * (1 - chance)  # half of the blanks are guessed right
        else:
            self.p_flip = 1 - chance

        channels = {"pattern": range(self.stim_dim), "store": range(self.stim_dim, self.input_dim)}
        self.observation_space = spaces.Box(
            -np.inf, np.inf, shape=(self.input_dim,), name={key: list(span) for key, span in channels.items()}
        )
        self.action_space = spaces.Box(-np.inf, np.inf, shape=(self.stim_dim,))

    @property
    def mask(self) -> np.ndarray:
        """1 for the steps of this trial that are for recall, and 0 for the others."""
        return (np.arange(len(self.ob)) >= self.start_ind["recall"]).astype(float)

    def generate_T(self) -> int:
        """Draw the number of steps in a trial."""
        return self.rng.randint(self.t_min, self.t_max + 1)

    def _new_trial(self, **kwargs: Any) -> Trial:
        trial = {"length": self.generate_T()} | kwargs
        n_recall = int(self.p_recall * trial["length"])
        n_store = trial["length"] - n_recall
        patterns = np.where(self.rng.rand(n_store, self.stim_dim) > 0.5, 1.0, -1.0 if self.balanced else 0.0)
        stored = self.rng.choice(n_store, n_recall, replace=False)
        originals = patterns[stored]
        luck = self.rng.rand(n_recall, self.stim_dim)
        if self.balanced:
            damaged = np.where(luck > self.p_unknown, originals, 0)
        else:
            damaged = np.where(luck < self.p_flip, 1 - originals, originals)

        self.add_period(["store", "recall"], duration=[n_store * self.dt, n_recall * self.dt])
        self.add_ob(patterns, "store", where="pattern")
        self.view_ob("store")[stored, self.stim_dim :] = 1
        self.add_ob(damaged, "recall", where="pattern")
        self.set_groundtruth(originals, "recall")
        return trial | {"stored": stored}

    def _step(self, action: Any) -> tuple[Any, ...]:
        errors = abs(read_action(action, self.action_space) - self.gt_now)
        reward = 0.0
        if self.in_period("recall"):
            reward = float(1 - errors.mean())
            right = np.mean(errors < (1 if self.balanced else 0.5))
            recalled = self.t_ind - self.start_ind["recall"] + 1
            self.performance += float(right - self.performance) / recalled
        return self.ob_now, reward, False, False, {"new_trial": False}
