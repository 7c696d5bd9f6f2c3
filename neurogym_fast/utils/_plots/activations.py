"""The activations that a probe recorded, one panel a neuron."""

import math
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from neurogym_fast.utils._plots.style import literal


def draw_activations(
    history: list[list[np.ndarray]], title: str, figsize: Any, neurons: Any, mean: bool, batch_dim: int | None
) -> tuple[Figure, Any]:
    """Draw `history[trial][step]`, and return the figure with its axes."""
    values = _stacked([trial for trial in history if trial], title, batch_dim)
    count = values.shape[-1]
    chosen = np.arange(count) if neurons is None else np.ravel(neurons)
    if chosen.dtype.kind not in "iu" or not chosen.size or chosen.min() < -count or chosen.max() >= count:
        raise ValueError(f"neurons must be one or more indices from 0 to {count - 1}, not {neurons!r}.")

    columns = len(chosen) // math.isqrt(len(chosen))
    rows = math.ceil(len(chosen) / columns)
    figure, grid = plt.subplots(rows, columns, figsize=figsize or (3 * columns, 2 * rows + 0.4))
    axes = np.ravel(grid)
    for ax, neuron in zip(axes, chosen, strict=False):
        traces = values[:, :, neuron]
        ax.plot(traces.mean(axis=0) if mean else traces.T, lw=1 if mean else 0.5)
        ax.set(title=f"Neuron {neuron}", xlabel="Step", ylabel="Activation")
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    for ax in axes[len(chosen) :]:
        ax.set_axis_off()
    figure.suptitle(literal(title))
    figure.tight_layout()
    return figure, [grid] if len(axes) == 1 else grid


def _stacked(trials: list[list[np.ndarray]], title: str, batch_dim: int | None) -> np.ma.MaskedArray:
    """Return (trials, steps, neurons), masked after each trial's end."""
    if not trials:
        raise KeyError(
            f"Nothing is recorded for {title}. Run the model in evaluation mode (model.eval()), or set "
            "the probe's monitor_during_training."
        )
    shapes = {step.shape for trial in trials for step in trial}
    if len(shapes) > 1:
        raise ValueError(
            f"The passes through {title} differ in shape: {sorted(shapes)}. Pause the probe while the "
            "model runs on anything but single steps."
        )
    values = np.ma.masked_all((len(trials), max(map(len, trials)), *shapes.pop()))
    for row, trial in zip(range(len(trials)), trials, strict=True):
        values[row, : len(trial)] = np.stack(trial)
    between = range(2, values.ndim - 1)
    if batch_dim is not None and batch_dim in (*between, *(axis - values.ndim for axis in between)):
        values, batch_dim = values.mean(axis=batch_dim, keepdims=True), None
    if batch_dim is not None or math.prod(values.shape[2:-1]) != 1:
        raise ValueError(
            f"{title} has shape {values.shape}: (trials, steps, ..., neurons). batch_dim must name the "
            "one axis between steps and neurons to average over, or be None if there is none."
        )
    return values.reshape(*values.shape[:2], -1)
