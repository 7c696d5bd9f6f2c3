"""Whole trials, padded to a common length."""

import math
import numbers
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from neurogym_fast._base.errors import check_choice, check_fits, unknown_name
from neurogym_fast._batch.missing import GappedArray, as_info, with_gaps
from neurogym_fast._datasets import tables
from neurogym_fast._datasets.averages import Aligned, ConditionAverages, averaged
from neurogym_fast._datasets.grouping import By, grouped, mean_by, positions_of
from neurogym_fast._datasets.periods import PeriodMasks, Periods
from neurogym_fast._datasets.responses import actions_of, checked_outputs, responses_of
from neurogym_fast._datasets.tensors import as_array, as_floats, is_jax, is_torch, is_traced, pick_steps
from neurogym_fast._task.helpers import SLACK

if TYPE_CHECKING:
    import pandas  # type: ignore[import-untyped]
    import xarray

__all__ = ["TrialBatch"]


@dataclass(eq=False, repr=False)
class TrialBatch(PeriodMasks):
    """One trial in each column, from its first step, with zeros after its last.

    Indexing with a mask, a slice, a number or a list of numbers gives a batch of those trials. It keeps the
    number of steps, so `batch[chosen]` goes with `activity[:, chosen]`.

    Attributes:
        ob: The inputs: (steps, trials, ...), or (trials, steps, ...) with `batch_first`.
        gt: The targets, likewise.
        lengths: The steps of each trial.
        starts: For each period, its first step in each trial, or -1 where a trial lacks it.
        ends: Likewise, the step after its last.
        info: For each key of the trial dicts, an array with a value for each trial. If some trials lack the
            key, it is a masked array, and no comparison selects those. Under a schedule, "task_index" is the
            position of the trial's task.
        dt: Milliseconds per step, or None if the tasks differ in it.
    """

    ob: np.ndarray
    gt: np.ndarray
    lengths: np.ndarray
    starts: dict[str, np.ndarray]
    ends: dict[str, np.ndarray]
    info: dict[str, Any]
    dt: float | None
    batch_first: bool = False
    _known_periods: frozenset[str] = frozenset()
    _channels: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self.info = {key: as_info(values) for key, values in self.info.items()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, index: Any) -> Self:
        if not (is_traced(index) and index.ndim == 1 and index.dtype.kind in "iu"):
            index = positions_of(index, len(self), "batch")
        ob, gt = (each.take(index, int(not self.batch_first)) for each in (self.ob, self.gt))
        starts, ends, info = (
            {name: values[index] for name, values in table.items()}
            for table in (self.starts, self.ends, self.info)
        )
        return replace(self, ob=ob, gt=gt, lengths=self.lengths[index], starts=starts, ends=ends, info=info)

    def __repr__(self) -> str:
        parts = f"ob {self.ob.shape}, periods {list(self.starts)}, info {list(self.info)}"
        return f"<TrialBatch of {len(self)} trials: {parts}>"

    @cached_property
    def mask(self) -> np.ndarray:
        """True at the steps of each trial, and False in the padding."""
        return self._clock < self._per_step(self.lengths)

    @property
    def _clock(self) -> np.ndarray:
        clock = np.arange(self.ob.shape[self.batch_first], dtype=np.int32)
        return clock if self.batch_first else clock[:, None]

    def _per_step(self, values: np.ndarray) -> np.ndarray:
        values = values.astype(np.int32)
        return values[:, None] if self.batch_first else values

    def _edges(self) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        return self.starts, self.ends

    def _span(self, period: str, caller: str) -> tuple[Any, Any]:
        """Return a period's `starts` and `ends`, also if no trial of this batch has it."""
        if not isinstance(period, str) and isinstance(period, Iterable):
            raise TypeError(f"{caller} takes the name of one period, not {period!r}.")
        if period in self.starts:
            return self.starts[period], self.ends[period]
        if period not in self._known_periods:
            known = [*self.starts, *sorted(self._known_periods - self.starts.keys(), key=str)]
            raise unknown_name("period", period, caller, "the task", known)
        return np.full(len(self), -1), np.full(len(self), -1)

    def _checked(self, values: Any, name: str = "values", advice: str = "") -> Any:
        values = values if is_torch(values) or is_jax(values) else as_array(values)
        if tuple(values.shape[:2]) != self.ob.shape[:2]:
            raise ValueError(
                f"{name} must begin with the axes {self.ob.shape[:2]} of ob, but has shape "
                f"{tuple(values.shape)}. This batch has batch_first={self.batch_first}.{advice}"
            )
        return values

    def _with_nan(self, values: Any, name: str = "values", advice: str = "") -> np.ndarray:
        """Return a NumPy copy of a value for each step, with NaN in the padding."""
        values = np.array(as_floats(as_array(self._checked(values, name, advice))))
        values[~np.asarray(self.mask)] = np.nan
        return values

    def _checked_aligned(self, aligned: Aligned) -> np.ndarray:
        values, axes = as_floats(as_array(aligned.values)), (len(aligned.times), len(self))
        if values.shape[:2] != (axes[::-1] if self.batch_first else axes):
            raise ValueError(
                f"These aligned values have shape {values.shape}, which is not for {axes[0]} steps of this "
                f"batch's {axes[1]} trials, with batch_first={self.batch_first}."
            )
        return values

    def _milliseconds(self, caller: str) -> float:
        if self.dt is None:
            raise ValueError(
                f"{caller} works in milliseconds, but these tasks differ in dt. Give them the same."
            )
        return self.dt

    def at_end(self, values: Any, period: str) -> Any:
        """Return each trial's values at the last step of a period.

        An array gives a masked array, in which trials without such a step are masked. A tensor of PyTorch or
        JAX gives a tensor, with gradients and under `jit`. Such trials then have NaN, or -1 among integers.

        Args:
            values: An array or a tensor whose first two axes are those of `ob`, such as a network's activity.
            period: The name of the period.
        """
        values = self._checked(values)
        starts, ends = self._span(period, "at_end or choices")
        if not isinstance(values, np.ndarray) or is_traced(ends):
            found = pick_steps(values, ends - 1, ends > starts, self.batch_first)
            if not is_torch(found):
                return found
            from neurogym_fast._datasets.gapped_tensor import with_missing_trials

            return with_missing_trials(found, np.asarray(ends <= starts))
        missing = np.asarray(ends <= starts)
        steps = np.where(missing, 0, ends - 1)
        found = (values if self.batch_first else values.swapaxes(0, 1))[np.arange(len(self)), steps]
        mask, found = np.ma.getmaskarray(found).copy(), np.asarray(found)
        mask[missing] = True
        found[mask] = np.zeros((), found.dtype)
        return GappedArray(found, mask)

    def align(
        self,
        values: Any,
        period: str,
        window: tuple[float | None, float | None] = (None, None),
        *,
        edge: Literal["start", "end"] = "start",
        within: Periods | None = None,
    ) -> Aligned:
        """Shift each trial so that a period starts, or ends, at time 0. Return the values and their times.

        Steps outside a trial are NaN, and so are trials without the period. A tensor stays a tensor, with
        gradients. Under `jit`, give both ends of the window.

        Args:
            values: As for `at_end`.
            period: The name of the period.
            window: The first time to include, and the first to leave out, in milliseconds. None goes as far
                as any trial does.
            edge: With "start", the period's first step is at time 0. With "end", the step after its last is.
            within: A period, or several. Steps outside them are NaN too.
        """
        values, dt = as_floats(self._checked(values)), self._milliseconds("align")
        events = self._span(period, "align")[check_choice("edge", edge, ("start", "end")) == "end"]
        first, stop = _window_steps(window, dt)
        if first is None or stop is None:
            if is_traced(events):
                raise ValueError(
                    "Under jit, align needs both ends of its window, which fix the result's shape."
                )
            first = -int(events.max(initial=0)) if first is None else first
            stop = int((self.lengths - events)[events >= 0].max(initial=first)) if stop is None else stop
        size = max(stop - first, 0) * len(self) * (math.prod(values.shape[2:]) * values.dtype.itemsize + 16)
        check_fits(max(size, 8 * (stop - first)), "This window", "Choose a shorter one.")

        offsets = np.arange(first, stop)
        steps = self._per_step(events) + (offsets if self.batch_first else offsets[:, None])
        present = (self._per_step(events) >= 0) & (steps >= 0) & (steps < self._per_step(self.lengths))
        if within is not None:
            inside = np.zeros(present.shape, bool)
            for name in _each(within):
                starts, ends = map(self._per_step, self._span(name, "align"))
                inside = inside | (steps >= starts) & (steps < ends)
            present = present & inside
        return Aligned(pick_steps(values, steps, present, self.batch_first), offsets * float(dt))

    def average(self, values: Any, by: By, *, per_trial: bool = False) -> ConditionAverages:
        """Average over the trials of each combination of conditions. Padding and NaN are left out.

        Args:
            values: What `align` has returned, or else values as for `at_end`, timed from each trial's start.
            by: A key of `info`, a list of keys, or a dict of your own arrays with a value for each trial.
                Trials that lack a value are left out.
            per_trial: `values` is (trials, ...) and has no steps, as the result of `at_end` is.
        """
        groups, times = grouped(by, self.info, np.ones(len(self), bool), "average"), None
        if per_trial:
            trials = None if isinstance(values, Aligned) else np.array(as_floats(as_array(values)))
            if trials is None or trials.shape[:1] != (len(self),):
                raise ValueError(
                    f"With per_trial, values must be an array whose first axis has {len(self)} trials."
                )
            return averaged(trials, groups, None, has_steps=False)
        if isinstance(values, Aligned):
            trials, times = self._checked_aligned(values), values.times
        else:
            advice = " Pass what align returns as it is, and values without steps with per_trial=True."
            trials = self._with_nan(values, advice=advice)
            times = None if self.dt is None else np.arange(trials.shape[self.batch_first]) * float(self.dt)
        return averaged(trials if self.batch_first else trials.swapaxes(0, 1), groups, times, has_steps=True)

    def _actions(self, outputs: Any) -> np.ndarray:
        return actions_of(outputs, self.gt, self.batch_first)

    def choices(self, outputs: Any, period: str = "decision") -> np.ma.MaskedArray:
        """Return each trial's action at the last step of a period. Trials without such a step are masked.

        Args:
            outputs: An action for each step, shaped like `gt`, or a score for each action on a further axis.
            period: The name of the period.
        """
        return self.at_end(self._actions(outputs), period)

    def accuracy(self, outputs: Any, period: Periods = "decision", by: By | None = None) -> Any:
        """Return the share of a period's steps with the right action. Each trial counts the same.

        Trials that lack the period are left out, and with none the result is NaN.

        Args:
            outputs: As for `choices`.
            period: The name of a period, or several.
            by: A key of `info`, such as "task_index" or "coh", to get a dict with the share for each value.
                With a list of keys, or a dict as for `average`, the result's keys are tuples of values.
        """
        inside, axis = np.asarray(self.period_mask(period)), int(self.batch_first)
        right = self._actions(outputs) == np.asarray(self.gt)
        steps = inside.sum(axis)
        return mean_by(
            (inside & right).sum(axis) / np.maximum(steps, 1), steps > 0, by, self.info, "accuracy"
        )

    def correct(self, outputs: Any, period: Periods = "decision") -> np.ndarray:
        """Return whether each trial has held fixation throughout, and then made the right choice.

        The action must equal the label at the period's last step. Until then it must be 0 wherever the label
        is 0. Trials that lack the period are masked.

        Args:
            outputs: As for `choices`.
            period: The name of a period, or of several, each of which must end with the right choice.
        """
        wrong = self._actions(outputs) != np.asarray(self.gt)
        failed, last = np.zeros(len(self), bool), np.zeros(len(self), np.int64)
        for name in _each(period):
            starts, ends = self._span(name, "correct or performance")
            failed |= self.at_end(wrong, name).filled(False)
            last = np.maximum(last, np.where(ends > starts, ends, 0))
        broken = wrong & (np.asarray(self.gt) == 0) & (self._clock < self._per_step(last))
        return with_gaps(~failed & ~broken.any(int(self.batch_first)), last == 0)

    def performance(self, outputs: Any, period: Periods = "decision", by: By | None = None) -> Any:
        """Return the share of trials that are `correct`. The arguments are those of `accuracy`."""
        correct = self.correct(outputs, period)
        return mean_by(np.asarray(correct), ~np.ma.getmaskarray(correct), by, self.info, "performance")

    def reaction_times(
        self, outputs: Any, threshold: float | None = None, since: str = "decision"
    ) -> np.ndarray:
        """Return the milliseconds from a period's start to each trial's first response, or NaN without one.

        A response in the period's first step takes 0 ms. Earlier steps are ignored, and later periods count.

        Args:
            outputs: As for `choices`, or a single continuous output for each step.
            threshold: What the score of an action other than 0 must reach, or the size of a single output.
                With None, a response is any step whose action is not 0.
            since: The name of the period.
        """
        return self._first_responses(outputs, threshold, since)[0] * self._milliseconds("reaction_times")

    def _first_responses(
        self, outputs: Any, threshold: float | None, since: str
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the steps that each trial's first response has taken, and its action."""
        actions = responses_of(checked_outputs(outputs, self.gt.shape[:2], self.batch_first), threshold)
        starts, axis = np.asarray(self._span(since, "reaction_times")[0]), int(self.batch_first)
        counted = (actions != 0) & np.asarray(self.mask) & (self._clock >= self._per_step(starts))
        has_response = counted.any(axis) & (starts >= 0)
        steps = counted.argmax(axis) if counted.size else starts
        first = pick_steps(actions, steps, has_response, self.batch_first)
        return np.where(has_response, steps - starts, np.nan), with_gaps(first, ~has_response)

    def to_pandas(
        self,
        outputs: Any = None,
        period: str | None = None,
        *,
        threshold: float | None = None,
        since: str | None = None,
    ) -> "pandas.DataFrame":
        """Return a row for each trial, with its conditions, the times of its periods, and its label.

        This needs the extra `pandas`.

        Args:
            outputs: As for `choices`. They add the columns "choice", "correct", "first_choice" and
                "reaction_time", or just "output" if the targets are continuous.
            period: The period at whose end the label and the choice are read. The default is "decision".
            threshold: As for `reaction_times`.
            since: The period from whose start reaction times count, if that is not `period`.
        """
        return tables.as_frame(
            self.info, tables.trial_columns(self, outputs, period, threshold, since), len(self)
        )

    def to_xarray(self, **activity: Any) -> "xarray.Dataset":
        """Return `ob` and `gt` over time, trial and channel, with the conditions as coordinates.

        Times are in milliseconds, and the padding is NaN. This needs the extra `xarray`.

        Args:
            **activity: More variables by name, each as for `at_end`, or what `align` has returned.
        """
        return tables.as_dataset(self, activity)


def _each(period: Periods) -> Iterable[str]:
    return period if isinstance(period, Iterable) and not isinstance(period, str) else [period]


def _window_steps(window: Any, dt: float) -> list[int | None]:
    """Return the first step at or after each end of a window."""
    ends = (
        [each.item() if hasattr(each, "item") else each for each in window]
        if isinstance(window, Iterable)
        else []
    )
    if len(ends) != 2 or not all(each is None or isinstance(each, numbers.Real) for each in ends):
        raise TypeError(f"window must be two times in milliseconds, such as (-200, 800), not {window!r}.")
    start, stop = (
        sign * math.inf if each is None else each for each, sign in zip(ends, (-1, 1), strict=True)
    )
    steps = [math.ceil(each / dt - SLACK) if math.isfinite(each) else None for each in (start, stop)]
    if not start < stop or (steps[0] is not None and steps[0] == steps[1]):
        raise ValueError(
            f"The window {window!r} holds no step at dt={dt}. It needs a start, then a later stop."
        )
    return steps
