"""The trials of a seed without their noise."""

from itertools import islice
from types import MethodType
from typing import Any

import numpy as np

from neurogym_fast._base.errors import check_count, warn
from neurogym_fast._base.layers import is_built_in, tasks_in
from neurogym_fast._datasets.conditions import Conditions
from neurogym_fast._datasets.env_checks import check_source
from neurogym_fast._datasets.resolver import EnvSource, as_env
from neurogym_fast._datasets.sampling import sample_trials
from neurogym_fast._datasets.trial_batch import TrialBatch
from neurogym_fast._task import helpers
from neurogym_fast._template.template import Copy
from neurogym_fast.analysis._draws import Draw, Recorder

_TRIED = 32  # trials in which a draw is changed, to see what it does
_ADVICE = "If it is noise, add it with add_randn. If it is a condition, put it in the trial's dict."


def noise_free_trials(
    env: EnvSource,
    n: int,
    *,
    seed: int | None = None,
    env_kwargs: dict[str, Any] | None = None,
    threads: int | None = None,
    batch_first: bool = False,
    **conditions: Any,
) -> TrialBatch:
    """Return the trials that `sample_trials` gives for the same arguments, without their noise.

    Noise is what `add_randn` or the `Noise` wrapper adds, and any other normal draw that gives each step a
    value of its own. It is replaced by its mean. A draw that changes a trial's dict, periods or labels always
    stays. A warning names the line of each draw that stays although it may be noise.
    """
    seed = int(np.random.default_rng().integers(2**63)) if seed is None else seed
    batch, doubts = without_noise(as_env(env, env_kwargs), n, seed, conditions, batch_first, threads)
    for doubt in doubts:
        warn(f"These trials may still be noisy. {doubt}")
    return batch


def without_noise(
    env: Any,
    n: int,
    seed: int,
    conditions: dict[str, Any],
    batch_first: bool = False,
    threads: int | None = None,
) -> tuple[TrialBatch, list[str]]:
    """Return the trials, and a sentence for each source of noise that may be left in them."""
    n = check_count("n", n)
    threads = None if threads is None else check_count("threads", threads)
    check_source(env)
    copy = Copy.of(env).clone()
    is_ours = all(map(_is_ours, copy.layers))
    recorder = Recorder(env, seed, Conditions(conditions, n))
    noisy = recorder.run(min(n, _TRIED) if is_ours else n)
    draws = [draw for draw in recorder.draws.values() if draw.counts]
    counts = {draw: dict(islice(draw.counts.items(), _TRIED)) for draw in draws}

    if is_ours:  # all their normal noise comes from add_randn, and no single number of theirs is noise
        several = [draw for draw in draws if not draw.is_add_randn and max(counts[draw].values()) > 1]
        doubts = [_judge(recorder, noisy, draw, counts[draw])[1] for draw in several]
        for task in tasks_in(copy.env):
            vars(task)["add_randn"] = MethodType(_add_mean, task)
        clean = sample_trials(copy.env, n, seed=seed, threads=threads, batch_first=batch_first, **conditions)
        return clean, list(dict.fromkeys(filter(None, doubts)))

    again = recorder.run(min(n, 4 * _TRIED))
    if not _have_same_conditions(noisy, again) or not np.array_equal(*_inputs(noisy, again), equal_nan=True):
        raise ValueError(
            "The task gives other trials each time for the same seed, so its noise cannot be told from its "
            "conditions. Draw all random numbers from self.rng, and keep no state outside the task."
        )
    verdicts = {draw: _judge(recorder, noisy, draw, counts[draw]) for draw in draws}
    doubts = [doubt for _, doubt in verdicts.values()]
    if recorder.has_missed:
        doubts.append(
            "The task draws from np.random through a library or an imported name, and such draws stay. Draw "
            "noise from self.rng."
        )
    noise = {draw for draw, (is_noise, _) in verdicts.items() if is_noise}
    clean = recorder.run(n, noise, batch_first)
    if not _have_same_conditions(noisy, clean):
        places = ", ".join(sorted({draw.place for draw in noise}))
        raise ValueError(
            f"Without the noise from {places}, some trials have other conditions, periods or labels. "
            "Decide those before the noise is added."
        )
    return clean, list(dict.fromkeys(filter(None, doubts)))


def _is_ours(layer: Any) -> bool:
    methods = [getattr(layer, name) for name in ("new_trial", "_new_trial") if hasattr(type(layer), name)]
    return all(map(is_built_in, [type(layer), *methods]))


def _add_mean(task: Any, mu: Any = 0, sigma: Any = 1, period: Any = None, where: Any = None) -> None:
    helpers.add_randn(task, mu, 0.0, period, where)


def _judge(
    recorder: Recorder, noisy: TrialBatch, draw: Draw, counts: dict[int, int]
) -> tuple[bool, str | None]:
    """Return whether a draw is noise that can be removed, and else any doubt about leaving it in."""
    try:
        changed = recorder.run(max(counts) + 1, {draw})
    except Exception:  # the task cannot do with another value, as when it divides by it
        is_doubtful = draw.is_normal and max(counts.values()) > 1
        return False, f"The task fails without the draw at {draw.place}." if is_doubtful else None
    before, after = _inputs(noisy, changed)
    change = np.nan_to_num(before.astype(float) - after).reshape(*before.shape[:2], -1)
    trials = [(change[i], count) for i, count in counts.items() if change[i].any()]
    is_by_step = draw.is_add_randn or _is_by_step(trials, draw.has_rows)
    if not _have_same_conditions(noisy, changed):
        if draw.is_normal and is_by_step:
            return False, f"The noise from {draw.place} stays, since conditions or labels depend on it."
        return False, None
    if draw.is_normal and (is_by_step or not trials):
        return True, None
    if trials and (draw.is_normal or max(counts.values()) > 1 or _varies_within_periods(change, changed)):
        return False, f"The draw at {draw.place} changes only the inputs, and stays. {_ADVICE}"
    return False, None


def _is_by_step(trials: list[tuple[np.ndarray, int]], has_rows: bool) -> bool:
    """Whether a draw gives each step its own values, and is no pattern that is held or scaled over time.

    Args:
        trials: For some trials, what the draw adds to each step and channel, and its number of values.
    """
    held: list[bool] = []
    for change, count in trials:
        rows = change[change.any(1)]
        is_shared = count % len(rows) == 0 and count != np.count_nonzero(rows.any(0))  # among channels
        if count < np.count_nonzero(rows) and not is_shared:
            return False
        held += _held(rows).tolist()
    return 2 * sum(held) < len(held) if held else has_rows and bool(trials)


def _held(change: np.ndarray) -> np.ndarray:
    """Return whether each step after the first repeats the one before, apart from rounding."""
    return np.abs(np.diff(change, axis=-2)).max(-1, initial=0) <= 1e-4 * np.abs(change).max()


def _varies_within_periods(change: np.ndarray, batch: TrialBatch) -> bool:
    moves = ~_held(change)
    for edges in (*batch.starts.values(), *batch.ends.values(), batch.lengths):
        moves &= np.arange(1, change.shape[1]) != edges[:, None]
    return bool(moves.any())


def _inputs(noisy: TrialBatch, first: TrialBatch) -> tuple[np.ndarray, np.ndarray]:
    """Return the inputs of the trials and steps that both have."""
    steps = min(noisy.ob.shape[1], first.ob.shape[1])
    return noisy.ob[: len(first), :steps], first.ob[:, :steps]


def _have_same_conditions(noisy: TrialBatch, first: TrialBatch) -> bool:
    """Whether `first` has the dicts, periods and labels that the first trials of `noisy` have."""
    count, gt = len(first), first.gt if first.batch_first else first.gt.swapaxes(0, 1)
    if not np.array_equal(noisy.lengths[:count], first.lengths):
        return False
    for whole, part, absent in (
        (noisy.starts, first.starts, -1),
        (noisy.ends, first.ends, -1),
        (noisy.info, first.info, None),
    ):
        for name in whole.keys() | part.keys():
            both = [
                table[name][:count].tolist() if name in table else [absent] * count for table in (whole, part)
            ]
            if not all(map(_are_same, *both)):
                return False
    return np.array_equal(noisy.gt[:count, : gt.shape[1]], gt, equal_nan=True)


def _are_same(first: Any, second: Any) -> bool:
    """Compare two trials' values of a key, whose type depends on the other trials of each batch."""
    first, second = (each.tolist() if isinstance(each, np.ndarray) else each for each in (first, second))
    if isinstance(first, dict) and isinstance(second, dict):
        return _are_same(list(first.items()), list(second.items()))
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        return len(first) == len(second) and all(map(_are_same, first, second))
    if isinstance(first, list) and second is None:  # a masked row
        return all(_are_same(each, None) for each in first)
    if type(first) is type(second) and type(first).__eq__ is object.__eq__:  # each run has its own objects
        return _are_same(getattr(first, "__dict__", 0), getattr(second, "__dict__", 0))
    return bool(np.all(first == second)) or bool(np.all(first != first) and np.all(second != second))
