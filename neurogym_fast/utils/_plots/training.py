"""Learning curves from Monitor's files."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

from neurogym_fast.utils._monitor_files import load_columns, mean_of
from neurogym_fast.utils._plots.style import literal


def draw_history(paths: list[Path], task: str, figsize: tuple[float, float], performance: bool) -> Figure:
    """Draw each file's means against the number of trials up to its end."""
    names = ["reward", "cum_reward", "performance"]
    files = [load_columns(path, names) for path in paths]
    trials = np.cumsum([len(file.get("reward", ())) for file in files])
    means = {name: np.array([mean_of(file.get(name, [])) for file in files]) for name in names}

    figure, grid = plt.subplots(1, 1 + bool(performance), figsize=figsize, squeeze=False)
    axes = grid[0]
    axes[0].plot(trials, means["reward"], "o-", color="tab:blue", label="Last step of a trial")
    axes[0].plot(trials, means["cum_reward"], "s--", color="tab:red", label="Whole trial")
    axes[0].set_ylabel("Mean reward")
    axes[0].legend()
    if performance:
        axes[1].plot(trials, means["performance"], "o-", color="tab:green")
        axes[1].set_ylabel("Mean performance")
    for ax in axes:
        low, high = ax.get_ylim()
        ax.set(xlabel="Trials", xlim=(0, None), ylim=(min(low, -0.05), max(high, 1.05)))
        ax.grid(axis="y", linestyle=":")
        ax.spines[["top", "right"]].set_visible(False)
    figure.suptitle(f"{literal(task)}: {trials[-1]:,} trials, one point for each file")
    figure.tight_layout()
    return figure
