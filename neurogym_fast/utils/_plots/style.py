"""The look that all panels share, and labels that stay readable."""

from collections.abc import Iterable, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.mathtext import MathTextParser

from neurogym_fast.config.components import PlotConfig


def literal(text: Any) -> str:
    """Return a name as matplotlib must get it to show it unchanged."""
    return str(text).replace("$", r"\$")


def label(text: Any) -> str:
    """Return a label that the caller wrote: mathtext where that is valid, and else literal."""
    try:
        if "$" in str(text):
            MathTextParser("path").parse(str(text))
    except ValueError:
        return literal(text)
    return str(text)


def style_panel(ax: Axes, ylabel: str, is_strip: bool, config: PlotConfig) -> None:
    """Give a panel its label, fonts and frame."""
    ax.set_ylabel(ylabel, fontproperties=config.font.label)
    if is_strip:
        ax.yaxis.set_label_position("right")
        ax.yaxis.label.set(rotation=0, ha="left", va="center")
    ax.spines[["top", "right"]].set_visible(False)
    for axis, font in (("x", config.font.xtick), ("y", config.font.ytick)):
        ax.tick_params(axis, labelsize=font.get_size(), labelfontfamily=font.get_family())  # type: ignore[arg-type]


def add_legend(ax: Axes, handles: Sequence[Any], labels: Sequence[str], config: PlotConfig) -> None:
    """Put a legend beside the panel. It ends with a count of the entries for which there is no room."""
    room = max(2, int(ax.bbox.height * 72 / ax.figure.dpi / (1.3 * config.font.legend.get_size())))
    handles, labels = list(handles), list(labels)
    if len(labels) > room:
        labels[room - 1 :] = [f"and {len(labels) - room + 1} more"]
        handles[room - 1 :] = ax.plot([], [], linestyle="none")
    place: dict[str, Any] = {"loc": config.legend.location, "mode": config.legend.mode}
    legend = ax.legend(
        handles,
        ["."] * len(labels),  # matplotlib may skip a label that starts with an underscore
        bbox_to_anchor=config.legend.bbox_to_anchor,
        prop=config.font.legend,
        frameon=False,
        borderaxespad=0,
        borderpad=0,
        labelspacing=0.25,
        **place,
    )
    for text, entry in zip(legend.get_texts(), labels, strict=True):
        text.set_text(entry)
    if config.legend.mode == "expand":  # its box has a fixed width, by which the layout leaves room
        box = legend.get_bbox_to_anchor().transformed(ax.transAxes.inverted())
        indent = (
            (legend.handlelength + legend.handletextpad) * config.font.legend.get_size() * ax.figure.dpi / 72
        )
        needed = indent + max(text.get_window_extent().width for text in legend.get_texts())
        legend.set_bbox_to_anchor((box.x0, box.y0, max(box.width, needed / ax.bbox.width), box.height))


def set_named_ticks(ax: Axes, ticks: Iterable[tuple[float, str]], config: PlotConfig) -> None:
    """Label the y axis with as many of `ticks` as fit side by side, preferring the earlier ones."""
    low, high = ax.get_ylim()
    gap = 1.15 * config.font.ytick.get_size() * ax.figure.dpi / 72 / ax.bbox.height * (high - low)
    kept: dict[float, str] = {}
    for place, text in ticks:
        if low <= place <= high and all(abs(place - other) >= gap for other in kept):
            kept[place] = text
    ax.set_yticks(sorted(kept), [kept[place] for place in sorted(kept)])
