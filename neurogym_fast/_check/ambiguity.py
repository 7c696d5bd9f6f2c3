"""Trials that look the same without their noise, and yet have different labels."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from neurogym_fast._base.errors import unknown_name
from neurogym_fast._check.batches import conditions_of, source_of, tasks_of
from neurogym_fast._check.report import Finding, Report, brief, titled
from neurogym_fast._check.subject import Subject
from neurogym_fast._datasets.trial_batch import TrialBatch

_DIGITS = 6  # of the largest value, that count
# Inputs from a continuous range never repeat, so there the nearest trials stand in for equal ones.
_NEAR = 0.03  # as a share of the usual distance between two trials
_FEWEST_PAIRS, _MOST_CLASHES = 20, 0.25  # a few near pairs lie across a boundary in any task
_MOST_ROWS, _MOST_COLUMNS = 2000, 64


def check_ambiguity(subject: Subject, batch: TrialBatch, latent: Sequence[str], report: Report) -> None:
    """Add to the report what the noise-free trials of `batch`, which has trials first, show."""
    for key in latent:
        if key not in batch.info:
            raise unknown_name("key", key, "latent", "the trials' dict", batch.info)
    hidden = [repr([batch.info[key][i : i + 1].tolist() for key in latent]) for i in range(len(batch))]
    inputs, labels = _digests(batch.ob, batch.lengths), _digests(batch.gt, batch.lengths)
    twins = _grouped(zip(inputs, hidden, strict=True))
    clashing = [group for group in twins if len({labels[i] for i in group}) > 1]
    in_clash, has_twins = np.zeros((2, len(batch)), bool)
    in_clash[[i for group in clashing for i in group]] = True
    has_twins[[i for group in twins if len(group) > 1 for i in group]] = True
    tasks = tasks_of(batch, subject.titles)

    def add(trial: int, other: int, how: str, share: str) -> None:
        step = int(
            np.flatnonzero((batch.gt[trial] != batch.gt[other]).reshape(batch.gt.shape[1], -1).any(1))[-1]
        )
        own, others = conditions_of(batch, trial), conditions_of(batch, other)
        differing = [
            f"{key}={brief(value)}" for key, value in others.items() if repr(own.get(key)) != repr(value)
        ]
        message = (
            f"Without noise, trials {trial} and {other} have {how} inputs, but the labels "
            f"{brief(batch.gt[trial, step])} and {brief(batch.gt[other, step])} at step {step}. "
            + (f"Trial {other} has {', '.join(differing)}. " if differing else "")
            + share
        )
        title = subject.titles[tasks[trial]] if subject.titles else ""
        report.findings.append(
            Finding("ambiguous-inputs", titled(title, message), trial, source_of(subject.seed), own)
        )

    for task in np.unique(tasks).tolist():
        rows = np.flatnonzero(tasks == task)
        groups = [group for group in clashing if tasks[group[0]] == task]
        for key, zero in _zeros(batch, rows) if groups else ():
            groups.sort(key=lambda group: zero[group].all())  # so that the example shows some evidence
            if _explains(zero[rows], in_clash[rows], has_twins[rows]):
                groups = [group for group in groups if not zero[group].all()]
                report.notes.append(
                    f"Trials with {key}=0 have the same inputs for different labels, as is usual."
                )
        if groups:
            first = groups[0][0]
            other = next(i for i in groups[0] if labels[i] != labels[first])
            count = sum(np.count_nonzero(tasks[group] == task) for group in groups)
            add(first, other, "the same", f"{count:,} of {len(rows):,} trials have such a twin.")
            continue
        alone = [group[0] for group in twins if len(group) == 1 and tasks[group[0]] == task]
        sets = _grouped((batch.lengths[i], hidden[i]) for i in alone)
        pairs = [pair for each in sets for pair in _near_pairs(batch, np.array(alone)[each[:_MOST_ROWS]])]
        clashes = sorted(pair for pair in pairs if pair[3])
        if len(pairs) >= _FEWEST_PAIRS and len(clashes) > _MOST_CLASHES * len(pairs):
            share = f"The labels differ in {len(clashes):,} of {len(pairs):,} such pairs."
            add(*clashes[0][1:3], "nearly the same", share)


def _grouped(keys: Iterable[Any]) -> list[list[int]]:
    groups = defaultdict(list)
    for position, key in enumerate(keys):
        groups[key].append(position)
    return list(groups.values())


def _digests(padded: np.ndarray, lengths: np.ndarray) -> list[bytes]:
    """Return the same bytes for trials whose values differ only by rounding."""
    trials = (padded[i, :length] for i, length in enumerate(lengths))
    if padded.dtype.kind == "f":
        scale = np.abs(padded).max(where=np.isfinite(padded), initial=0) or 1
        trials = (np.rint(trial * (10**_DIGITS / np.float64(scale))) + 0.0 for trial in trials)  # no -0.0
    return [hashlib.blake2b(trial.tobytes(), digest_size=16).digest() for trial in trials]


def _zeros(batch: TrialBatch, rows: np.ndarray) -> Iterator[tuple[Any, np.ndarray]]:
    """Yield each condition that could be a strength, such as a coherence, and in which trials it is 0."""
    for key, values in batch.info.items():
        if values.ndim == 1 and values.dtype.kind in "iuf":
            levels = np.unique(np.ma.compressed(values[rows]))
            if not np.array_equal(levels, np.arange(len(levels))):  # 0 would only name a side or a context
                yield key, np.ma.filled(values == 0, False)


def _explains(zero: np.ndarray, in_clash: np.ndarray, has_twins: np.ndarray) -> bool:
    """Whether clashes are the rule at strength 0, and rare at the others."""
    without, others = in_clash[zero & has_twins], in_clash[~zero & has_twins]
    return bool(without.sum() > 0.4 * len(without) and others.sum() <= 0.1 * len(others))


def _near_pairs(batch: TrialBatch, rows: np.ndarray) -> list[tuple[float, int, int, bool]]:
    """Return each pair of very near trials as its distance, the trials, and whether their labels clash."""
    if len(rows) < 3:
        return []
    length = batch.lengths[rows[0]]
    apart = _distances(batch.ob[rows, :length])
    usual = np.median(apart[0])
    np.fill_diagonal(apart, np.inf)
    nearest = apart.argmin(1)
    pairs = {(min(i, j), max(i, j)) for i, j in enumerate(nearest.tolist()) if apart[i, j] < _NEAR * usual}
    gt = batch.gt[rows, :length].reshape(len(rows), -1).astype(float)
    # Continuous labels may differ a little, as the inputs do.
    leeway = 0.25 * np.median(np.abs(gt - np.roll(gt, 1, 0)).max(1)) if batch.gt.dtype.kind == "f" else 0
    return [(apart[i, j], int(rows[i]), int(rows[j]), np.abs(gt[i] - gt[j]).max() > leeway) for i, j in pairs]


def _distances(trials: np.ndarray) -> np.ndarray:
    """Return the distances between trials. Each input counts alike, so that a faint cue is not overlooked."""
    flat = np.nan_to_num(trials.reshape(len(trials), -1).astype(np.float32), posinf=0, neginf=0)
    spread = flat.std(0)
    varies = spread > 10**-_DIGITS * np.abs(flat).max()
    flat = (flat[:, varies] - flat[:, varies].mean(0)) / spread[varies]
    if flat.shape[1] > _MOST_COLUMNS and len(flat) > _MOST_COLUMNS:  # a random projection keeps distances
        flat = flat @ np.random.default_rng(0).standard_normal((flat.shape[1], _MOST_COLUMNS), np.float32)
    points = flat.astype(float)
    squares = (points**2).sum(1)
    return np.sqrt(np.maximum(squares[:, None] + squares - 2 * points @ points.T, 0))
