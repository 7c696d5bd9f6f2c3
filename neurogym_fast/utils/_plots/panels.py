"""The panels of a timeline. Each draws its data, and returns how to label it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from neurogym_fast.config.components import PlotConfig
from neurogym_fast.utils._collection_names import channel_groups, input_groups
from neurogym_fast.utils._plots.style import label, literal
from neurogym_fast.utils._plots.timeline import Timeline

_MOST_MARKERS = 100  # beyond this many steps, markers would hide the lines
_MOST_COMPONENTS = 4  # of an action, that the legend lists one by one


@dataclass
class Labels:
    """What is fitted to a panel once its size is known.

    Attributes:
        ticks: (place, text) for the y axis, the most important first. Without any, it shows numbers.
        legend: (artist, text) for each entry.
        is_strip: Whether the panel is so low that `ylabel` must stand level, on its right.
    """

    ylabel: str
    ticks: list[tuple[float, str]] = field(default_factory=list)
    legend: list[tuple[Any, str]] = field(default_factory=list)
    is_strip: bool = False


def _middles(timeline: Timeline) -> np.ndarray:
    return timeline.x(np.arange(len(timeline.ob)) + 0.5)


def _staircase(ax: Axes, timeline: Timeline, values: np.ndarray, **style: Any) -> Any:
    """Draw each value level across its own step."""
    return ax.plot(_middles(timeline), values, drawstyle="steps-mid", **style)[0]


def _heat_map(ax: Axes, timeline: Timeline, values: np.ndarray, config: PlotConfig) -> None:
    steps, units = values.shape
    extent = (timeline.x(0), timeline.x(steps), -0.5, units - 0.5)
    image = ax.imshow(values.T, aspect="auto", origin="lower", extent=extent, interpolation="nearest")
    bar = ax.figure.colorbar(image, cax=ax.inset_axes((1.012, 0, 0.012, 1)), ticks=MaxNLocator(4))
    bar.ax.tick_params(labelsize=config.font.ytick.get_size())
    ax.yaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))


def observations(ax: Axes, timeline: Timeline, traces: Sequence[Any], config: PlotConfig) -> Labels:
    """Draw one line a channel if `traces` names them, and else a heat map with the channels' names."""
    labels = Labels("Observation")
    if len(traces):
        for values, name in zip(timeline.ob.T, traces, strict=True):
            labels.legend.append((_staircase(ax, timeline, values, lw=1), label(name)))
        return labels
    _heat_map(ax, timeline, timeline.ob.astype(float), config)
    width = timeline.ob.shape[1]
    blocks = []
    for name, channels in input_groups(timeline.env, width) or channel_groups(timeline.channels):
        runs = np.split(np.array(channels), np.flatnonzero(np.diff(channels) > 1) + 1)
        blocks += [(run, name) for run in runs]
    for run, name in sorted(blocks, key=lambda block: -len(block[0])):
        labels.ticks.append((run.mean(), literal(name)))
    edges = {edge for run, _ in blocks for edge in (run[0], run[-1] + 1)} - {0, width}
    ax.hlines(
        np.array(sorted(edges)) - 0.5, timeline.x(0), timeline.x(len(timeline.ob)), colors="white", lw=0.6
    )
    return labels


def actions(ax: Axes, timeline: Timeline) -> Labels:
    """Draw the ground truth as a broad band, and the actions over it."""
    labels = Labels("Action" if timeline.actions is not None else "Ground truth")
    marker = "." if len(timeline.ob) <= _MOST_MARKERS else ""
    layers: list[tuple[str, Any, str, dict[str, Any]]] = [
        ("Ground truth", timeline.gt, "tab:green", {"lw": 3.5, "alpha": 0.5}),
        ("Action", timeline.actions, "tab:blue", {"lw": 0.8, "marker": marker, "markersize": 4}),
    ]
    for name, table, color, style in layers:
        for i, values in enumerate(() if table is None else table.T):
            several = table.shape[1] > 1
            line = _staircase(ax, timeline, values, color=f"C{i}" if several else color, **style)
            line.set_label(f"{name} {i}" if several else name)
            if table.shape[1] <= _MOST_COMPONENTS:
                labels.legend.append((line, line.get_label()))
            elif i == 0:
                labels.legend.append((line, f"{name} (0 to {table.shape[1] - 1})"))

    shown = [table for table in (timeline.actions, timeline.gt) if table is not None]
    values = np.concatenate([table[np.isfinite(table)] for table in shown] or [np.empty(0)])
    if not len(values) or (values % 1).any() or any(table.shape[1] > 1 for table in shown):
        return labels
    ax.yaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    space = getattr(timeline.env, "action_space", None)
    if space is None or not hasattr(space, "n") or space.shape:
        return labels
    first, last = int(space.start), int(space.start + space.n - 1)
    low, high = min(first, values.min()), max(last, values.max())
    margin = max(0.3, 0.06 * (high - low))
    ax.set_ylim(low - margin, high + margin)
    for name, choices in sorted(timeline.action_names().items(), key=lambda item: len(item[1])):
        labels.ticks += [(i, literal(name if len(choices) == 1 else f"{name} {i}")) for i in choices]
    if labels.ticks:
        labels.ticks += [(i, str(i)) for i in range(first, last + 1)]
    return labels


def rewards(ax: Axes, timeline: Timeline) -> Labels:
    """Draw the rewards, with the task's names for their values."""
    values = timeline.rewards[:, 0]
    _staircase(ax, timeline, values, color="tab:red", lw=1.2, label="Reward")
    labels = Labels("Reward", is_strip=True)
    names = {value: name for value, name in timeline.reward_names().items() if np.isfinite(value)}
    levels = [0.0, *names, *values[np.isfinite(values)]]
    low, high = min(levels), max(levels)
    margin = 0.1 * (high - low) or 0.5
    ax.set_ylim(low - margin, high + margin)
    for value in (high, 0, low, *names):
        labels.ticks.append((value, f"{literal(names.get(value, ''))} {value:.3g}".strip()))
    return labels


def performance(ax: Axes, timeline: Timeline) -> Labels:
    """Draw each trial's score at its last step."""
    values = timeline.performance[:, 0]
    scored = np.isfinite(values) & (values != -1)
    scores = values[scored]
    ax.plot(_middles(timeline)[scored], scores, "o", color="tab:purple", markersize=4, clip_on=False)
    low, high = scores.min(initial=0), scores.max(initial=1)
    ax.set_ylim(low - 0.2 * (high - low), high + 0.2 * (high - low))
    summary = f"mean {scores.mean():.2f}" if len(scores) else "no trial ended"
    return Labels(f"Performance\n{summary}", [(high, f"{high:.3g}"), (low, f"{low:.3g}")], is_strip=True)


def activity(ax: Axes, timeline: Timeline, config: PlotConfig) -> Labels:
    """Draw a model's state as a heat map."""
    _heat_map(ax, timeline, timeline.activity, config)
    ax.set_title("Activity", fontproperties=config.font.subtitle)
    return Labels("Neurons")
