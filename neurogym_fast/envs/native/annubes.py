"""The Annubes multisensory detection task."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from neurogym_fast._base.errors import check_count, check_number
from neurogym_fast.core import Trial, TrialEnv
from neurogym_fast.envs._arguments import accepts_stim_intensities
from neurogym_fast.envs._parts import check_probabilities, inputs
from neurogym_fast.step_rules import RespondThroughout
from neurogym_fast.utils import spaces
from neurogym_fast.utils.tasktools import with_defaults

CATCH_KEYWORD = "catch"
CATCH_SESSION_KEY = (CATCH_KEYWORD,)
# A catch_prob outside these counts as never, or always, when max_sequential is checked.
MIN_CATCHPROB = 1e-6
MAX_CATCHPROB = 1 - MIN_CATCHPROB


def _frequencies(session: Any) -> dict[tuple[str, ...], float]:
    """Return the probability of each stimulus as a sorted tuple, and of each modality alone."""
    if not isinstance(session, dict):
        raise TypeError(f"session must be a dict such as {{'v': 1, ('a', 'v'): 3}}, not {session!r}.")
    weights: dict[tuple[str, ...], float] = {}
    for key, weight in session.items():
        names = key if isinstance(key, tuple) else (key,)
        if not names or not all(isinstance(name, str) for name in names):
            raise TypeError(f"A key of session must be a name or a tuple of names, not {key!r}.")
        if any(name.lower() == CATCH_KEYWORD or name in ("fixation", "start") for name in names):
            raise ValueError(f"session has {key!r}, but catch, fixation and start are reserved names.")
        check_number(f"session[{key!r}]", weight, allow_zero=True)
        for name in names:
            weights.setdefault((name,), 0)
        stimulus = tuple(sorted(set(names)))
        weights[stimulus] = weights.get(stimulus, 0) + weight
    if not any(weights.values()):
        raise ValueError(f"session needs a stimulus with a frequency above zero, not {session!r}.")
    return {stimulus: weight / sum(weights.values()) for stimulus, weight in weights.items()}


def _intensities(given: Any, modalities: list[str]) -> dict[str, Any]:
    given = [0.8, 0.9, 1.0] if given is None else given
    if isinstance(given, (list, tuple, np.ndarray)):
        given = dict.fromkeys(modalities, given)
    if not isinstance(given, dict):
        raise TypeError(f"intensities must be a list, or a dict with a list per modality, not {given!r}.")
    if set(given) != set(modalities) or not all(np.size(values) for values in given.values()):
        raise ValueError(f"intensities needs values for exactly the modalities {modalities}, not {given!r}.")
    return {name: np.ravel(values).tolist() for name, values in given.items()}


def _limits(given: Any, modalities: list[str]) -> dict[str, Any]:
    given = given if isinstance(given, dict) else dict.fromkeys(modalities, given)
    limits = with_defaults("max_sequential", given, **dict.fromkeys([*modalities, CATCH_KEYWORD]))
    return {name: None if n is None else check_count("max_sequential", n, 0) for name, n in limits.items()}


class AnnubesEnv(TrialEnv):
    """Respond while a stimulus of any modality is on, and withhold on catch trials.

    After fixation a start input comes on, together with one stimulus of the session or, on a catch trial,
    with none. Every step of that period is rewarded if the action is 1 for a stimulus, or 0 for none. As
    in NeuroGym, one right step scores performance 1.

    Args:
        session: The relative frequency of each stimulus, which is a modality or a tuple of modalities.
            The default is "v" and "a", equally often.
        catch_prob: The probability of a catch trial.
        intensities: The intensities to draw from, for all modalities or for each. The default is 0.8, 0.9
            and 1.
        stim_time: Milliseconds of stimulus, in any form that `timing` takes.
        max_sequential: The most trials in a row that hold one modality. A dict has a limit for each, and
            may have one for "catch".
        fix_intensity: The fixation input.
        fix_time: Milliseconds of fixation, in any form that `timing` takes.
        iti: Milliseconds after the stimulus, likewise.
        dt: Milliseconds per step.
        tau: The time constant of the network, in milliseconds, by which the noise is scaled.
        output_behavior: A value for each action. The default is 0 and 1.
        noise_std: The noise on a modality that is on, before it is scaled by √(2 tau / dt).
        rewards: Changes to "abort", "correct" and "fail".
        random_seed: Passed to `seed`.
        frozen_seed: Whether a deep copy continues with the same trials. Otherwise each has its own, which
            follow from the original's seed.
    """

    metadata = {
        "paper_link": None,
        "paper_name": None,
        "tags": ["n-alternative", "perceptual", "supervised"],
    }
    step_rule = RespondThroughout(hold=["fixation", "iti"], respond="stimulus")

    @accepts_stim_intensities
    def __init__(
        self,
        session: dict[Any, float] | None = None,
        catch_prob: float = 0.5,
        intensities: Sequence[float] | dict[str, Any] | None = None,
        stim_time: Any = 1000,
        max_sequential: dict[str, int | None] | int | None = None,
        fix_intensity: float = 0,
        fix_time: Any = 500,
        iti: Any = 0,
        dt: float = 100,
        tau: float = 100,
        output_behavior: Sequence[float] | None = None,
        noise_std: float = 0.01,
        rewards: dict[str, float] | None = None,
        random_seed: int | None = None,
        frozen_seed: bool = False,
    ) -> None:
        super().__init__(dt=dt)
        check_probabilities("catch_prob", catch_prob)
        check_number("tau", tau)
        check_number("noise_std", noise_std, allow_zero=True)
        self.session = _frequencies({"v": 0.5, "a": 0.5} if session is None else session)
        self.modalities = {name for stimulus in self.session for name in stimulus}
        modalities = sorted(self.modalities)
        self.catch_prob = catch_prob
        self.intensities = _intensities(intensities, modalities)
        self.max_sequential = _limits(max_sequential, modalities)
        self._check_limits()

        self.rewards = with_defaults("rewards", rewards, abort=-0.1, correct=1.0, fail=0.0)
        self.fix_time, self.stim_time, self.iti = fix_time, stim_time, iti
        self.timing = {"fixation": fix_time, "stimulus": stim_time, "iti": iti}
        self.fix_intensity = fix_intensity
        self.tau, self.noise_std = tau, noise_std
        self.noise_factor = noise_std * math.sqrt(2 * tau / dt)

        self.output_behavior = [0, 1] if output_behavior is None else list(output_behavior) or [0, 1]
        self.observation_space = inputs(
            fixation=0, start=1, **{name: i + 2 for i, name in enumerate(modalities)}
        )
        self.action_space = spaces.Discrete(
            check_count("len(output_behavior)", len(self.output_behavior), 2),
            name={"fixation": fix_intensity, "choice": self.output_behavior[1:]},
        )
        self.frozen_seed = frozen_seed
        self.seed(random_seed)

    def _check_limits(self) -> None:
        weights = self._weights()
        if self.catch_prob < MIN_CATCHPROB or self.catch_prob > MAX_CATCHPROB:
            weights = {
                stimulus: p
                for stimulus, p in weights.items()
                if (stimulus == CATCH_SESSION_KEY) == (self.catch_prob > 0.5)
            }
        for name, limit in self.max_sequential.items():
            if limit is not None and all(name in stimulus for stimulus in weights):
                raise ValueError(f"max_sequential limits {name!r} to {limit}, but every trial holds it.")

    def _weights(self) -> dict[tuple[str, ...], float]:
        weights = {stimulus: p * (1 - self.catch_prob) for stimulus, p in self.session.items()}
        weights[CATCH_SESSION_KEY] = self.catch_prob
        return {stimulus: weight for stimulus, weight in weights.items() if weight > 0}

    def seed(self, seed: int | None = None) -> list[int | None]:
        """Seed the task, and forget the trials that count towards `max_sequential`."""
        self.sequential_count = dict.fromkeys(self.max_sequential, 0)
        self._copies = 0
        return super().seed(seed)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        duplicate = super().__deepcopy__(memo)
        if not self.frozen_seed and not hasattr(duplicate.rng, "_stream"):  # batches have their own streams
            self._copies += 1
            TrialEnv.seed(duplicate, (duplicate.rng.randint(2**31) + self._copies) % 2**31)
        return duplicate

    def _for_batches(self) -> None:
        self.frozen_seed = True
        self.sequential_count = dict.fromkeys(self.max_sequential, 0)

    def _draw_stimulus(self) -> tuple[str, ...]:
        counts, limits = self.sequential_count, self.max_sequential
        blocked = [name for name in limits if limits[name] is not None and counts[name] >= limits[name]]
        weights = self._weights()
        for name in blocked:
            weights = {stimulus: weight for stimulus, weight in weights.items() if name not in stimulus}
        if not weights:
            raise ValueError(f"max_sequential={limits} allows no further trial. Raise it, or catch_prob.")
        remaining = self.rng.rand() * sum(weights.values())
        for stimulus in weights:
            remaining -= weights[stimulus]
            if remaining < 0:
                break
        for name in limits:
            counts[name] = counts[name] + 1 if name in stimulus else 0
        return stimulus

    def _new_trial(self, **kwargs: Any) -> Trial:
        stimulus = self._draw_stimulus()
        catch = stimulus == CATCH_SESSION_KEY
        shown = () if catch else stimulus
        values = {name: self.rng.choice(self.intensities[name]) for name in shown}

        self.add_period(["fixation", "stimulus", "iti"])
        self.add_ob(self.fix_intensity, "fixation", where="fixation")
        self.add_ob(1, "stimulus", where="start")
        for name in shown:
            self.add_ob(values[name], "stimulus", where=name)
            self.add_randn(0, self.noise_factor, "stimulus", where=name)
        self.set_groundtruth(int(not catch), "stimulus")
        return {
            "catch": catch,
            "stim_types": shown,
            "stim_values": values,
            "sequential_count": dict(self.sequential_count),
        }
