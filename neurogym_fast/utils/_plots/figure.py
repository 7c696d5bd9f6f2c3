"""Laying out a timeline as a figure of stacked panels."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from neurogym_fast.config import config as shared
from neurogym_fast.config.components import PlotConfig
from neurogym_fast.utils._plots import panels
from neurogym_fast.utils._plots.periods import PeriodBand
from neurogym_fast.utils._plots.style import add_legend, label, set_named_ticks, style_panel
from neurogym_fast.utils._plots.timeline import Timeline


def draw_timeline(
    timeline: Timeline,
    title: str = "",
    legend: bool = True,
    traces: Sequence[Any] | None = None,
    fig_kwargs: dict[str, Any] | None = None,
    config: PlotConfig | None = None,
) -> Figure:
    """Draw observations, actions and whatever else the timeline has, over one axis of time."""
    config = shared.plot if config is None else PlotConfig.model_validate(config)
    traces = _checked_traces(traces, timeline)
    rows: list[tuple[float, Callable[[Axes, Timeline], panels.Labels]]] = [
        (
            np.clip(timeline.ob.shape[1] / 18, 1.7, 3),
            partial(panels.observations, traces=traces, config=config),
        )
    ]
    for present, inches, draw in [
        (timeline.gt if timeline.actions is None else timeline.actions, 1.2, panels.actions),
        (timeline.rewards, 0.4, panels.rewards),
        (timeline.performance, 0.3, panels.performance),
        (timeline.activity, 1.5, partial(panels.activity, config=config)),
    ]:
        if present is not None:
            rows.append((inches, draw))  # type: ignore[arg-type]

    heights = [inches for inches, _ in rows]
    options: dict[str, Any] = {"sharex": True, "figsize": (10, sum(heights) + 1.9), **(fig_kwargs or {})}
    if "height_ratios" not in (options.get("gridspec_kw") or {}):
        options.setdefault("height_ratios", heights)
    figure, grid = plt.subplots(len(rows), 1, **options)
    axes = list(np.ravel(grid))
    try:
        labels = [draw(ax, timeline) for ax, (_, draw) in zip(axes, rows, strict=True)]
        _finish(figure, axes, labels, PeriodBand(timeline, config), title, legend, config)
    except BaseException:
        plt.close(figure)
        raise
    return figure


def _checked_traces(traces: Any, timeline: Timeline) -> list[Any]:
    if timeline.ob.ndim != 2:
        raise ValueError(f"ob must have shape (steps, channels), not {timeline.ob.shape}.")
    names = [] if traces is None else [traces] if isinstance(traces, str) else list(traces)
    if names and len(names) != timeline.ob.shape[1]:
        raise ValueError(
            f"ob_traces needs a label for each of the {timeline.ob.shape[1]} channels, not {traces!r}."
        )
    return names


def _finish(
    figure: Figure,
    axes: list[Axes],
    labels: list[panels.Labels],
    band: PeriodBand,
    title: str,
    legend: bool,
    config: PlotConfig,
) -> None:
    def fit_labels() -> None:
        for ax, own in zip(axes, labels, strict=True):
            if own.ticks:
                set_named_ticks(ax, own.ticks, config)
            if legend and own.legend:
                add_legend(ax, *zip(*own.legend, strict=True), config)  # type: ignore[call-arg, arg-type]

    timeline = band.timeline
    band.draw_lines(axes)
    for ax, own in zip(axes, labels, strict=True):
        style_panel(ax, own.ylabel, own.is_strip, config)
        ax.set_xlim(timeline.x(0), timeline.x(len(timeline.ob)))
        ax.set_ylim(ax.get_ylim())  # the band must not rescale it
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    axes[-1].set_xlabel("Steps" if timeline.dt is None else "Time (ms)", fontproperties=config.font.label)
    # Even an empty title keeps the band's place free.
    axes[0].set_title(label(title or " "), fontproperties=config.font.title, y=1, pad=band.points + 8)
    foot = band.add_key(axes[0]) if legend else 0

    fit_labels()  # so that the layout leaves room for them
    figure.align_ylabels([ax for ax, own in zip(axes, labels, strict=True) if not own.is_strip])
    if figure.get_layout_engine() is None:
        figure.tight_layout(rect=(0, foot, 1, 1), h_pad=0.5)
    else:
        figure.draw_without_rendering()
    fit_labels()
    band.draw_bars(axes[0])
