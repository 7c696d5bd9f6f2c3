"""Marking trials and periods: lines through all panels, and a band of names above the first."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.transforms import ScaledTranslation, blended_transform_factory

from neurogym_fast.config.components import PlotConfig
from neurogym_fast.utils._plots.colors import period_color
from neurogym_fast.utils._plots.style import literal
from neurogym_fast.utils._plots.timeline import Timeline

_MOST_LINES = 50  # more would be a grey wash
_MOST_STEPS = 400  # beyond this, a line between periods would hide a step


class PeriodBand:
    """The periods of a timeline as coloured bars. Periods that overlap get lanes of their own.

    In a collection, a lane above those names the task of each trial.
    """

    def __init__(self, timeline: Timeline, config: PlotConfig) -> None:
        self.timeline, self.font = timeline, config.font.legend
        self.bars: list[tuple[str, int, int, int]] = []  # name, first row, row after the last, lane
        free_from: list[int] = []
        for name, start, stop in timeline.spans():
            lane = next((i for i, row in enumerate(free_from) if row <= start), len(free_from))
            free_from[lane : lane + 1] = [stop]
            self.bars.append((name, start, stop, lane))
        self.lane_points = 1.6 * self.font.get_size()
        self.lanes = len(free_from)
        self.points = (self.lanes + 1.15 * bool(timeline.tasks)) * self.lane_points
        self.colors = {bar[0]: period_color(bar[0]) for bar in self.bars}

    def draw_lines(self, axes: Sequence[Axes]) -> None:
        """Draw a dashed line before each trial, and a dotted one between periods."""
        trials = set(self.timeline.trial_starts)
        periods = {row for bar in self.bars for row in bar[1:3]} - trials - {0, len(self.timeline.ob)}
        if len(self.timeline.ob) > _MOST_STEPS:
            periods.clear()
        for ax in axes:
            color = "white" if ax.images else "0.4"
            for name, rows, dashes, width in (("trials", trials, "--", 1), ("periods", periods, ":", 0.7)):
                if rows and len(trials | rows) <= _MOST_LINES:
                    edges = [self.timeline.x(row) for row in sorted(rows)]
                    across = ax.get_xaxis_transform()
                    ax.vlines(edges, 0, 1, color, dashes, lw=width, transform=across, gid=name, zorder=1)  # type: ignore[arg-type]

    def add_key(self, ax: Axes) -> float:
        """List the periods' colours at the foot of the figure. Return the share of its height taken."""
        if not self.colors:
            return 0
        sharing: dict[Any, list[str]] = {}
        for name, color in self.colors.items():
            sharing.setdefault(color, []).append(literal(name))
        figure, names = ax.figure, [f" {', '.join(names)}" for names in sharing.values()]
        longest_first = sorted(map(len, names), reverse=True)
        points = np.cumsum([self.font.get_size() * (0.62 * length + 5) for length in longest_first])
        columns = max(1, int(np.sum(points <= figure.bbox.width * 72 / figure.dpi)))
        patches = [Patch(color=color) for color in sharing]
        key = figure.legend(patches, names, loc="lower center", ncols=columns, prop=self.font, frameon=False)
        return min(0.3, key.get_window_extent().y1 / figure.bbox.height)

    def draw_bars(self, ax: Axes) -> None:
        """Draw the band above `ax`, which has its final size. A bar is named if its name fits."""
        figure = ax.figure
        top = ax.transAxes + ScaledTranslation(0, 2 / 72, figure.dpi_scale_trans)
        above = blended_transform_factory(ax.transData, top)
        height = self.lane_points * figure.dpi / 72 / ax.bbox.height
        step_pixels, x = ax.bbox.width / len(self.timeline.ob), self.timeline.x
        widths: dict[tuple[str, float], float] = {}

        def draw(rows: list[tuple[int, int]], lane: float, **look: Any) -> None:
            extents = [(x(start), x(stop) - x(start)) for start, stop in rows]
            edge: dict[str, Any] = {"ec": "white", "lw": 0.6 if len(self.bars) <= _MOST_LINES else 0}
            place = (1 + lane * height, 0.92 * height)
            ax.broken_barh(extents, place, transform=above, clip_on=False, **edge, **look)

        def write(forms: list[tuple[str, float]], start: int, stop: int, lane: float, **look: Any) -> None:
            """Write the first of these texts that fits, each at its own share of the font's size."""
            style = {"ha": "center", "va": "center", "fontproperties": self.font, "transform": above, **look}
            for name, scale in forms:
                text, size = literal(name), scale * self.font.get_size()
                if (text, size) not in widths:
                    sample = ax.text(0, 0, text, style, size=size)
                    widths[text, size] = sample.get_window_extent().width + 3
                    sample.remove()
                if (stop - start) * step_pixels >= widths[text, size]:
                    ax.text(x((start + stop) / 2), 1 + (lane + 0.44) * height, text, style, size=size)
                    return

        for name, color in self.colors.items():
            bars = [bar[1:] for bar in self.bars if bar[0] == name]
            for lane in {bar[2] for bar in bars}:
                draw([bar[:2] for bar in bars if bar[2] == lane], lane, fc=color, gid=f"period {name}")
            for start, stop, lane in bars:
                write([(name, 1)], start, stop, lane)
        if self.timeline.tasks:
            draw(self.timeline.trials(), self.lanes + 0.1, fc="0.25", gid="tasks")
            for start, stop in self.timeline.trials():
                name = self.timeline.tasks[start]
                forms = [(name, scale) for scale in (1.1, 0.9, 0.7)]
                forms += [(f"{name[:length]}…", 0.7) for length in range(len(name) - 2, 2, -1)]
                write(forms, start, stop, self.lanes + 0.1, color="white", gid="task")
