"""Marking trials and periods: lines through all panels, and a band of names above the first."""

from collections.abc import Sequence

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.transforms import ScaledTranslation, blended_transform_factory

from neurogym_fast.config.components import PlotConfig
from neurogym_fast.utils._plots.style import literal
from neurogym_fast.utils._plots.timeline import Timeline

_MOST_LINES = 80  # more would be a grey wash


class PeriodBand:
    """The periods of a timeline as coloured bars. Periods that overlap get lanes of their own."""

    def __init__(self, timeline: Timeline, config: PlotConfig) -> None:
        self.timeline, self.font = timeline, config.font.legend
        self.bars: list[tuple[str, int, int, int]] = []  # name, first row, row after the last, lane
        free_from: list[int] = []
        for name, start, stop in timeline.spans():
            lane = next((i for i, row in enumerate(free_from) if row <= start), len(free_from))
            free_from[lane : lane + 1] = [stop]
            self.bars.append((name, start, stop, lane))
        self.lane_points = 1.6 * self.font.get_size()
        self.points = len(free_from) * self.lane_points
        palette = [mpl.colormaps["Set3"](i) for i in (0, 5, 2, 3, 4, 6, 7, 11, 9, 8, 10, 1)]
        names = dict.fromkeys(bar[0] for bar in self.bars)
        self.colors = {name: palette[i % len(palette)] for i, name in enumerate(names)}

    def draw_lines(self, axes: Sequence[Axes]) -> None:
        """Draw a dashed line before each trial, and a dotted one between periods."""
        trials = set(self.timeline.trial_starts)
        periods = {row for bar in self.bars for row in bar[1:3]} - trials - {0, len(self.timeline.ob)}
        for ax in axes:
            color = "white" if ax.images else "0.4"
            for name, rows, dashes, width in (("trials", trials, "--", 1), ("periods", periods, ":", 0.7)):
                if rows and len(trials | rows) <= _MOST_LINES:
                    edges = [row + 0.5 for row in sorted(rows)]
                    across = ax.get_xaxis_transform()
                    ax.vlines(edges, 0, 1, color, dashes, lw=width, transform=across, gid=name, zorder=1)  # type: ignore[arg-type]

    def add_key(self, ax: Axes) -> float:
        """List the periods' colours at the foot of the figure. Return the share of its height taken."""
        if not self.colors:
            return 0
        figure, names = ax.figure, [f" {literal(name)}" for name in self.colors]
        entry_points = self.font.get_size() * (0.62 * max(map(len, names)) + 5)
        columns = max(1, int(figure.bbox.width * 72 / figure.dpi / entry_points))
        patches = [Patch(color=color) for color in self.colors.values()]
        key = figure.legend(patches, names, loc="lower center", ncols=columns, prop=self.font, frameon=False)
        return min(0.3, key.get_window_extent().y1 / figure.bbox.height)

    def draw_bars(self, ax: Axes) -> None:
        """Draw the band above `ax`, which has its final size. A bar is named if its name fits."""
        figure = ax.figure
        top = ax.transAxes + ScaledTranslation(0, 2 / 72, figure.dpi_scale_trans)
        above = blended_transform_factory(ax.transData, top)
        height = self.lane_points * figure.dpi / 72 / ax.bbox.height
        step_pixels = ax.bbox.width / len(self.timeline.ob)
        for name, color in self.colors.items():
            bars = [bar[1:] for bar in self.bars if bar[0] == name]
            for lane in {bar[2] for bar in bars}:
                extents = [(start + 0.5, stop - start) for start, stop, own in bars if own == lane]
                place = (1 + lane * height, 0.92 * height)
                ax.broken_barh(extents, place, fc=color, transform=above, clip_on=False, gid=f"period {name}")
            style = {"ha": "center", "va": "center", "fontproperties": self.font, "transform": above}
            sample = ax.text(0, 0, literal(name), style)
            needed = sample.get_window_extent().width + 4
            sample.remove()
            for start, stop, lane in bars:
                if (stop - start) * step_pixels >= needed:
                    ax.text((start + stop + 1) / 2, 1 + (lane + 0.44) * height, literal(name), style)
