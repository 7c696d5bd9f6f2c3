"""The stages of a curriculum, and how far a dataset or a vector env has come through them."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

from neurogym_fast._base.errors import check_count
from neurogym_fast._base.pickling import portable
from neurogym_fast._batch.checkpoints import Mismatch, require_same

_WINDOW = 10
_ROUNDING = 1e-7  # so that a mean which equals the criterion meets it, also in float32


class Stage:
    """One step of a `Curriculum`: settings of the task, and when to leave them for the next stage.

    With both criteria, the stage ends at the first that is met. Only the last stage can do without any.

    Args:
        settings: What `update` takes, as a dict. They add to those of the earlier stages.
        score: End once the mean of the last `window` scores is at least this.
        window: The number of scores in that mean, all of them from this stage. The default is 10.
        batches: End after this many batches have been reported.
    """

    def __init__(
        self,
        settings: Mapping[str, Any] | None = None,
        *,
        score: float | None = None,
        window: int | None = None,
        batches: int | None = None,
    ) -> None:
        settings = {} if settings is None else settings
        if not isinstance(settings, Mapping) or not all(isinstance(name, str) for name in settings):
            raise TypeError(f"settings must be a dict such as {{'cohs': [51.2]}}, not {settings!r}.")
        if window is not None and score is None:
            raise ValueError("window is the number of scores to average, so it needs a score to reach.")
        self.settings = dict(settings)
        self.score = None if score is None else finite("score", score)
        self.window = _WINDOW if window is None else check_count("window", window)
        self.batches = None if batches is None else check_count("batches", batches)

    def __copy__(self) -> "Stage":
        window = None if self.score is None else self.window
        return Stage(self.settings, score=self.score, window=window, batches=self.batches)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Stage":
        return self.__copy__()  # the values of settings are copied when they are applied

    def __getstate__(self) -> dict[str, Any]:
        return portable(vars(self), 5)

    def __repr__(self) -> str:
        score = "" if self.score is None else f", score={self.score}, window={self.window}"
        return f"Stage({self.settings!r}{score}{f', batches={self.batches}' if self.batches else ''})"


def finite(name: str, value: Any) -> float:
    """Return a number, or a tensor of one, as a float."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if not isinstance(value, int | float):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    if not math.isfinite(value):
        raise ValueError(f"{name} must be a finite number, not {value!r}.")
    return float(value)


class Progress:
    """Where training stands among some stages.

    Attributes:
        batches: Those reported in each stage so far. The last is the present stage's.
        scores: The present stage's latest.
        finished: Whether the last stage's criterion has been met.
    """

    def __init__(self, stages: Sequence[Stage], batches: Sequence[int] = (0,)) -> None:
        self.stages, self.batches, self.finished = stages, list(batches), False
        self.scores: deque[float] = deque(maxlen=stages[self.stage].window)

    @property
    def stage(self) -> int:
        return len(self.batches) - 1

    @property
    def mean(self) -> float | None:
        return math.fsum(self.scores) / len(self.scores) if self.scores else None

    @property
    def is_met(self) -> bool:
        stage = self.stages[self.stage]
        if stage.batches is not None and self.batches[-1] >= stage.batches:
            return True
        if stage.score is None or len(self.scores) < stage.window or (mean := self.mean) is None:
            return False
        return mean >= stage.score - _ROUNDING * abs(stage.score)


def saved(progress: Progress | None) -> dict[str, Any]:
    """Return what a `state_dict` holds of a curriculum."""
    if progress is None:
        return {}
    own = {"batches": list(progress.batches), "scores": list(progress.scores), "finished": progress.finished}
    return {"curriculum": {"stages": _outline(progress.stages), **own}}


def loaded(progress: Progress | None, state: dict[str, Any]) -> Progress | None:
    """Return the progress in a state, which must have the stages of the present one."""
    found = state.get("curriculum")
    if found is None and progress is None:
        return None
    if progress is None:
        raise Mismatch(
            "This state was saved with a curriculum. Make the Curriculum first, then load the state."
        )
    if found is None:
        raise Mismatch("This state was saved without a curriculum. Load it first, then make the Curriculum.")
    require_same("stages", found["stages"], _outline(progress.stages))
    result = Progress(
        progress.stages, [check_count("batches", n, minimum=0) for n in found["batches"] or [-1]]
    )
    result.scores.extend(finite("A score", score) for score in found["scores"])
    result.finished = bool(found["finished"])
    return result


def _outline(stages: Sequence[Stage]) -> list[list[str]]:
    """Return the names of each stage's settings. Criteria may be changed for a resumed run."""
    return [sorted(stage.settings) for stage in stages]
