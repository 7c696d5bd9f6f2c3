"""Curricula: stages of settings, through which a dataset or a vector env moves as training succeeds."""

import copy
from collections.abc import Iterable
from typing import Any

from neurogym_fast._base.errors import check_count
from neurogym_fast._datasets.base import DatasetBase
from neurogym_fast._datasets.progress import Progress, Stage, finite

__all__ = ["Curriculum", "Stage"]

# Where a TorchDataset, a DataLoader and the vector wrappers of Gymnasium and Stable-Baselines3 keep it.
_INSIDE = ("dataset", "vector_env", "venv", "env")


class Curriculum:
    """Moves a dataset or a vector env through stages, as the training loop reports its scores.

    The first stage's settings apply at once. The position is part of the `state_dict` of `source`.

    Args:
        source: A `Dataset`, a `TrialDataset` or a vector env, or a loader or a wrapper around one.
        stages: Each a `Stage`. The settings of all are tried now, so that a mistake shows before training.

    Attributes:
        source: The dataset or the vector env itself.
    """

    def __init__(self, source: Any, stages: Iterable[Stage]) -> None:
        self.source = _inside(source)
        listed = list(stages) if isinstance(stages, Iterable) else []
        if not listed or not all(isinstance(stage, Stage) for stage in listed):
            raise TypeError(f"stages must be a list of one or more ngym.Stage, not {stages!r}.")
        for number, stage in enumerate(listed[:-1]):
            if stage.score is None and stage.batches is None:
                raise ValueError(f"Stage {number} would never end. Give it a score or a number of batches.")
        self._stages = tuple(map(copy.copy, listed))
        self.source._begin_stages(self._stages)

    @property
    def _progress(self) -> Progress:
        progress = self.source._progress
        if progress.stages is not self._stages:
            raise RuntimeError("A later Curriculum has taken the place of this one. Report to that.")
        return progress

    @property
    def stages(self) -> tuple[Stage, ...]:
        """All stages, in their order."""
        return self._stages

    @property
    def stage(self) -> int:
        """The number of the present stage, counted from 0."""
        return self._progress.stage

    @property
    def batches(self) -> list[int]:
        """The batches reported in each stage, up to the present one."""
        return list(self._progress.batches)

    @property
    def score(self) -> float | None:
        """The mean of the scores in the present stage's window, or None before the first."""
        return self._progress.mean

    @property
    def finished(self) -> bool:
        """Whether the last stage has met its criterion. Its settings stay."""
        return self._progress.finished

    def report(self, score: Any = None, *, batches: int = 1) -> bool:
        """Count a batch and its score. Return whether that has begun another stage.

        Args:
            score: A number, where higher is better. An array counts as one score for each item, and may be
                empty. Leave it out for a batch that was not scored.
            batches: The batches, or the steps of a vector env, since the last report.
        """
        progress, batches = self._progress, check_count("batches", batches, minimum=0)
        given = score.tolist() if hasattr(score, "tolist") else score
        listed = [] if given is None else given if isinstance(given, list | tuple) else [given]
        progress.scores.extend([finite("A score", each) for each in listed])
        progress.batches[-1] += batches
        if not progress.is_met:
            return False
        if progress.stage + 1 == len(self._stages):
            progress.finished = True
            return False
        self.source._enter_stage(Progress(self._stages, [*progress.batches, 0]))
        return True

    def __repr__(self) -> str:
        return f"Curriculum({type(self.source).__name__}, {list(self._stages)!r})"


def _inside(given: Any) -> Any:
    from neurogym_fast.vector import TrialVectorEnv

    source = given
    while source is not None and not isinstance(source, DatasetBase | TrialVectorEnv):
        own = getattr(source, "__dict__", {})
        source = next((own[name] for name in _INSIDE if name in own), None)
    if source is None:
        raise TypeError(
            f"A Curriculum takes a Dataset, a TrialDataset or a vector env from make_vec, and then its "
            f"stages, not {given!r:.80}."
        )
    return source
