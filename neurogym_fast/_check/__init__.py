"""Trying a task on many trials, to find what would spoil a result."""

import math
import random
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from gymnasium import spaces

from neurogym_fast._base.errors import check_choice, check_count
from neurogym_fast._check.ambiguity import check_ambiguity
from neurogym_fast._check.balance import unbalanced_labels
from neurogym_fast._check.batches import dataset_of
from neurogym_fast._check.bounds import input_faults, label_faults
from neurogym_fast._check.playing import Player
from neurogym_fast._check.report import KINDS, Report, Tally
from neurogym_fast._check.rewards import Payment, is_judged, score_faults
from neurogym_fast._check.rounding import RoundingWatch
from neurogym_fast._check.seeds import unseeded_draws
from neurogym_fast._check.subject import Subject
from neurogym_fast._datasets.resolver import EnvSource
from neurogym_fast.analysis._noise import without_noise

__all__ = ["check_task"]

_MOST_TRIALS = 100_000
_BATCH_BYTES = 1 << 16  # for each trial that is asked for. With larger trials, a batch has fewer
_MOST_BYTES = 1 << 28
_REPLAYED = 1 / 40  # the share of trials that are played again with other actions
_COUNTED = 10  # labels are counted in this many batches, so that a small bias shows


def check_task(
    task: EnvSource,
    n: int = 2000,
    *,
    seed: int = 0,
    env_kwargs: dict[str, Any] | None = None,
    latent: str | Iterable[str] = (),
    ignore: str | Iterable[str] = (),
) -> Report:
    """Try a task on many trials, and report what would spoil a result. Each finding names an example trial.

    Print the report, or assert it: it is true if there are no `findings`. Its `notes` say what was skipped.

    Args:
        task: A class, an id, a collection's name, a list of tasks, or an env, which is left as it is. Draws
            in `__init__` can only be found from a class or a name.
        n: The number of trials to play, up to 100,000. Labels are counted in ten times as many.
        seed: Fixes the trials.
        env_kwargs: Keywords for the task, when it is given by its class or name.
        latent: Keys of the trial's dict that the inputs hide on purpose, such as a rule that holds for a
            block. Trials that differ in one may have the same inputs and different labels.
        ignore: Kinds of finding that are meant, such as "unbalanced-labels".
    """
    n, seed = check_count("n", n), check_count("seed", seed, minimum=0)
    if n > _MOST_TRIALS or seed >= 2**32:
        raise ValueError(
            f"n can be at most {_MOST_TRIALS:,} and seed must be below 2**32, not {n} and {seed}."
        )
    latent, ignore = ([names] if isinstance(names, str) else list(names) for names in (latent, ignore))
    kinds = [kind for kind in KINDS if kind not in [check_choice("ignore", each, KINDS) for each in ignore]]
    with _keeping_global_generators():
        subject = Subject(task, env_kwargs, seed)
        report = Report(subject.name)
        with warnings.catch_warnings(action="ignore"):  # the findings say the same, with an example
            trial_bytes = _check_play(subject, n, report)
            count = _batch_size(subject, n, trial_bytes, report)
            if count:
                _check_batches(subject, count, kinds, latent, report)
            if "unseeded-draw" in kinds:
                report.findings += unseeded_draws(subject, max(n // 4, 1), min(count, n))
    report.findings = [finding for kind in kinds for finding in report.findings if finding.kind == kind]
    report.notes = list(dict.fromkeys(report.notes))
    return report


@contextmanager
def _keeping_global_generators() -> Iterator[None]:
    numpys, pythons = np.random.get_state(legacy=False), random.getstate()
    try:
        yield
    finally:
        np.random.set_state(numpys)
        random.setstate(pythons)


def _check_play(subject: Subject, n: int, report: Report) -> int:
    """Play correctly, and then at random. Return the size of the largest trial's inputs."""
    payment, tally, scores = Payment(subject, math.ceil(n * _REPLAYED)), Tally(), Tally()
    sources: set[str] = set()
    largest = played = judged = scored = 0
    for correctly, count in ((True, n), (False, n // 4 if subject.steps else 0)):
        env = subject.copy()
        watch = RoundingWatch(env)
        player = Player(subject, env, correctly)
        if player.source in sources:  # no action is known to be correct, so the first run was random too
            break
        sources.add(player.source)
        drawn = watch.take(env.unwrapped)
        for trial in player.trials(count):
            faults = [
                *drawn,
                *input_faults(trial, env.observation_space),
                *label_faults(trial, env.action_space),
            ]
            drawn = watch.take(env.unwrapped)  # the step that ends a trial draws the next
            if is_judged(trial):
                faults += payment.faults(trial)
                scores.add(trial, score_faults(trial))
                judged, scored = judged + 1, scored + bool(trial.performance)
            tally.add(trial, faults)
            largest, played = max(largest, 0 if trial.ob is None else trial.ob.nbytes), played + correctly
    report.findings += [
        *tally.findings(),
        *payment.replays.findings(),
        *(scores.findings() if scored else ()),
    ]
    if played < n:
        report.notes.append(f"Only {played:,} trials were played, since they are long or large.")
    if not judged:
        report.notes.append("Rewards were not checked, since the task has no labels that it pays as actions.")
    elif not scored:
        report.notes.append(
            "No trial scored, so `performance` is always 0. Set it in `_step` if you need it."
        )
    return largest


def _batch_size(subject: Subject, n: int, trial_bytes: int, report: Report) -> int:
    """Return how many trials to compare in a batch, or 0 if the task has none."""
    try:
        dataset_of(subject.copy(), 1, subject.seed)()
    except TypeError as error:
        reason = str(error).partition(". ")[0].rstrip(".")
        report.notes.append(f"Balance, ambiguity and a dataset's seed were not checked. {reason}.")
        return 0
    wanted = n * max(1, len(subject.titles))
    count = min(wanted, max(2, min(_BATCH_BYTES * n, _MOST_BYTES) // max(trial_bytes, 1)))
    if count < wanted:
        report.notes.append(f"Only {count:,} trials were compared with each other, for lack of memory.")
    return count


def _check_batches(subject: Subject, count: int, kinds: list[str], latent: list[str], report: Report) -> None:
    if "unbalanced-labels" in kinds and isinstance(subject.copy().action_space, spaces.Discrete):
        report.findings += unbalanced_labels(subject, _COUNTED * count, count)
    if "ambiguous-inputs" in kinds:
        try:
            batch, doubts = without_noise(subject.copy(), count, subject.seed, {}, batch_first=True)
        except ValueError as error:
            report.notes.append(f"Ambiguity was not checked. {error}")
            return
        report.notes += [f"Noise may hide ambiguous inputs. {doubt}" for doubt in doubts]
        check_ambiguity(subject, batch, latent, report)
