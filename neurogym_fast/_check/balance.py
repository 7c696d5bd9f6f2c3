"""Whether a task asks for each of its answers equally often."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from neurogym_fast._check.batches import conditions_of, dataset_of, source_of, tasks_of
from neurogym_fast._check.report import Finding, titled
from neurogym_fast._check.subject import Subject
from neurogym_fast.utils._collection_names import named_indices, schedule_in

_LEAST_EXCESS = 0.04  # the share of trials that would need another label for all to be even
_SIGMAS = 5  # by which the counts must differ from chance
_FEWEST_TRIALS = 40


def unbalanced_labels(subject: Subject, trials: int, batch_size: int) -> Iterator[Finding]:
    """Count each trial's first and last answer, which is a label other than 0, or 0 if it has none."""
    env = subject.copy()
    dataset = dataset_of(env, batch_size, subject.seed)
    schedule = schedule_in(env) if subject.titles else None
    counts: dict[tuple[int, str], Counter[int]] = defaultdict(Counter)
    examples: dict[tuple[int, str, int], tuple[int, dict[Any, Any]]] = {}
    timings: dict[int, set[int]] = defaultdict(set)
    for done in range(0, trials, batch_size):
        batch = dataset()
        gt, rows, tasks = batch.gt, np.arange(len(batch)), tasks_of(batch, subject.titles)
        if gt.ndim != 2 or gt.dtype.kind == "f":
            return
        steps = {"last": gt.shape[1] - 1 - (gt[:, ::-1] != 0).argmax(1), "first": (gt != 0).argmax(1)}
        for task in np.unique(tasks).tolist():
            own = rows[tasks == task]
            timings[task].update(steps["first"][own].tolist())
            for which, step in steps.items():
                labels, firsts, numbers = np.unique(gt[own, step[own]], return_index=True, return_counts=True)
                for label, first, number in zip(
                    labels.tolist(), own[firsts].tolist(), numbers.tolist(), strict=True
                ):
                    counts[task, which][label] += number
                    if (task, which, label) not in examples:
                        examples[task, which, label] = done + first, conditions_of(batch, first)

    for (task, which), count in sorted(counts.items()):
        is_single = counts[task, "first"] == counts[task, "last"]
        space = (schedule.envs[task].unwrapped if schedule else env).action_space
        if (is_single and which == "first") or not hasattr(space, "n"):
            continue
        if found := _imbalance(count, space, is_timed=len(timings[task]) > 1):
            what = "answer" if is_single else f"{which} answer"
            message = titled(subject.titles[task] if subject.titles else "", f"The {what} is {found[1]}")
            trial, conditions = examples[task, which, found[0]]
            yield Finding("unbalanced-labels", message, trial, source_of(subject.seed), conditions)


def _imbalance(count: Counter[int], space: Any, is_timed: bool) -> tuple[int, str] | None:
    """Return the label that is too frequent, and the end of a sentence about it."""
    total, answers = count.total(), {label: number for label, number in count.items() if label != 0}
    if total < _FEWEST_TRIALS:
        return None
    if space.start == 0:
        for _, group in named_indices(space, int(space.n)):  # a named choice that never occurs counts too
            if answers.keys() & set(group):
                answers = {label: count[label] for label in {*answers, *group} - {0}}
    if len(count) == 1 and len(answers) < 2:
        (label,) = count
        is_meant = space.n == 1 or (space.n == 2 and is_timed)  # the answer is a moment in time
        return None if is_meant else (label, f"{label} in all {total:,} trials.")
    # Beside several answers, trials without one are catch trials. They may be few, but not most.
    responses = {0: count[0], **answers} if len(answers) == 1 else answers
    if _is_uneven(list(responses.values())):
        order = sorted(responses, key=lambda label: (-responses[label], label))
        most, least = (f"{label} in {count[label] / total:.1%}" for label in (order[0], order[-1]))
        return order[0], f"{most} of {total:,} trials, and {least}. A network can gain by guessing."
    if count[0] > total / 2 and _is_uneven([count[0], total - count[0]]):
        return 0, f"0 in {count[0] / total:.1%} of {total:,} trials. A network can gain by never responding."
    return None


def _is_uneven(numbers: list[int]) -> bool:
    """Pearson's test, with Wilson and Hilferty's normal approximation, and a least size of the effect."""
    counts, freedom = np.array(numbers, float), len(numbers) - 1
    excess = counts - counts.mean()
    spread = 2 / (9 * freedom)
    sigmas = (np.cbrt(np.sum(excess**2) / counts.mean() / freedom) - 1 + spread) / math.sqrt(spread)
    return bool(sigmas > _SIGMAS and np.abs(excess).sum() / 2 / counts.sum() > _LEAST_EXCESS)
