"""From a recorded run to a figure or a movie."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

from neurogym_fast._base.errors import check_choice
from neurogym_fast._datasets.tensors import as_array
from neurogym_fast._datasets.trial_batch import TrialBatch
from neurogym_fast.config.components import PlotConfig
from neurogym_fast.utils._collection_names import task_titles
from neurogym_fast.utils._plots.figure import draw_timeline
from neurogym_fast.utils._plots.movie import Movie
from neurogym_fast.utils._plots.saving import Writer, figure_of, writer_for
from neurogym_fast.utils._plots.timeline import Timeline
from neurogym_fast.utils._rollout import Recording


def timeline_of(run: Recording, env: Any) -> Timeline:
    """Return a run's steps, each with the observation that its action answered."""
    titles = task_titles(env)
    return Timeline(
        run.seen,
        run.actions,
        run.gt,
        run.rewards,
        run.performance,
        activity=[parts[0] for parts in run.memory] if run.memory and all(run.memory) else None,
        trial_starts=run.starts,
        periods=run.periods,
        env=env,
        tasks=[titles[i] for i in run.tasks] if titles else (),
        skipped=run.skipped,
    )


def timeline_of_trials(batch: TrialBatch, trials: list[int], outputs: Any, env: Any) -> Timeline:
    """Return the steps of some trials of a batch, without their padding."""

    def joined(padded: np.ndarray) -> np.ndarray:
        by_trial = padded if batch.batch_first else padded.swapaxes(0, 1)
        return np.concatenate([by_trial[i, : batch.lengths[i]] for i in trials])

    if isinstance(outputs, str):
        check_choice("outputs, as text,", outputs, ("correct",))
        outputs = joined(batch.gt)
    elif outputs is not None:
        outputs = np.asarray(as_array(outputs))
        outputs = joined(outputs if outputs.shape == batch.gt.shape else batch._actions(outputs))
    periods = [
        tuple(name for name, starts in batch.starts.items() if starts[i] <= step < batch.ends[name][i])
        for i in trials
        for step in range(batch.lengths[i])
    ]
    lengths = batch.lengths[trials]
    return Timeline(
        joined(batch.ob),
        outputs,
        joined(batch.gt),
        trial_starts=np.cumsum(lengths),
        periods=periods,
        env=env,
        channels=batch._channels,
        tasks=np.repeat(names, lengths).tolist() if (names := _tasks_of(batch, trials, env)) else (),
    )


def _tasks_of(batch: TrialBatch, trials: list[int], env: Any) -> list[str]:
    if "task_index" not in batch.info:
        return []
    positions = batch.info["task_index"][trials].tolist()
    if env is None:
        return [f"task {i}" for i in positions]
    titles = task_titles(env)
    if titles and max(positions) >= len(titles):
        raise ValueError(f"The batch has trials of task {max(positions)}, but env has {len(titles)} tasks.")
    return [titles[i] for i in positions] if titles else []


def draw(timeline: Timeline, title: str, **options: Any) -> Figure | Movie:
    """Draw vectors as a figure, with the options of `draw_timeline`, and images as a movie."""
    return draw_timeline(timeline, title, **options) if timeline.ob.ndim == 2 else Movie(timeline, title)


@contextmanager
def run_writer(run: Recording, env: Any, title: str, ext: str, config: PlotConfig) -> Iterator[Writer]:
    """Draw a run for a caller that saves it, and close the figure afterwards."""
    drawing = draw(timeline_of(run, env), title, config=config)
    try:
        yield writer_for(drawing, ext)
    finally:
        plt.close(figure_of(drawing))
