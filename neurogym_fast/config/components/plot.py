"""The [plot] table."""

from dataclasses import field
from typing import Any

from neurogym_fast.config._values import Box, Font, OptionalText, Text
from neurogym_fast.config.base import ConfigBase


def _font_of(size: float) -> Any:
    def make() -> Any:
        from matplotlib.font_manager import FontProperties

        return FontProperties(family=["DejaVu Sans", "sans-serif"], size=size)

    return field(default_factory=make)


class PlotFontConfig(ConfigBase):
    """The fonts of plots, as matplotlib's `FontProperties`. A size or a dict of properties also works."""

    _table = "plot.font."
    xtick: Font = _font_of(7.5)
    ytick: Font = _font_of(7.5)
    title: Font = _font_of(12)
    subtitle: Font = _font_of(10)
    label: Font = _font_of(9)
    legend: Font = _font_of(7.5)


class PlotLegendConfig(ConfigBase):
    """Where a panel's legend goes: the `loc`, `bbox_to_anchor` and `mode` of matplotlib's `legend`."""

    _table = "plot.legend."
    location: Text = "upper right"
    bbox_to_anchor: Box = (1.01, 1.0, 0.15, 0.0)
    mode: OptionalText = "expand"


class PlotConfig(ConfigBase):
    """The look of plots."""

    _table = "plot."
    font: PlotFontConfig = field(default_factory=PlotFontConfig)
    legend: PlotLegendConfig = field(default_factory=PlotLegendConfig)
