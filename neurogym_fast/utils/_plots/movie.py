"""A timeline of images as a movie."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.animation import FuncAnimation
from matplotlib.figure import Figure

from neurogym_fast.utils._plots.style import label, literal
from neurogym_fast.utils._plots.timeline import Timeline


class Movie:
    """Plays the observations at the task's own pace, with each step's period, action and ground truth."""

    def __init__(self, timeline: Timeline, title: str = "") -> None:
        self.timeline, self.frames = timeline, _pixels(timeline.ob)
        self.interval = getattr(getattr(timeline.env, "unwrapped", None), "dt", 50)
        self.figure: Figure = plt.figure(figsize=(6.4, 4.8))
        ax = self.figure.add_axes((0.05, 0.1, 0.9, 0.8))
        ax.set_axis_off()
        ax.set_title(label(title))
        self.image = ax.imshow(self.frames[0], cmap="gray", vmin=0, vmax=255, interpolation="nearest")
        self.caption = self.figure.text(0.5, 0.04, "", ha="center", fontsize=9)
        self.animation = FuncAnimation(self.figure, self.show, len(self.frames), interval=self.interval)
        vars(self.figure)["_movie"] = self  # an animation stops when nothing refers to it
        self.figure.canvas.draw()

    def show(self, row: int) -> list[Any]:
        """Put one step on the figure."""
        timeline = self.timeline
        parts = [f"step {row + 1}" if timeline.dt is None else f"{timeline.x(row):.0f} ms"]
        parts += map(
            literal, [*timeline.tasks[row : row + 1], *(timeline.periods[row] if timeline.periods else ())]
        )
        for name, table in (("action", timeline.actions), ("ground truth", timeline.gt)):
            if table is not None:
                parts.append(f"{name} {', '.join(f'{value:.3g}' for value in table[row, :4])}")
        self.image.set_data(self.frames[row])
        self.caption.set_text("  |  ".join(parts))
        return [self.image, self.caption]


def _pixels(ob: np.ndarray) -> np.ndarray:
    """Return frames of bytes. Values that are not on the scale 0 to 255 are stretched to it."""
    if ob.ndim == 4 and ob.shape[-1] == 1:
        ob = ob[..., 0]
    if ob.ndim < 3 or (ob.ndim == 4 and ob.shape[-1] not in (3, 4)):
        raise ValueError(f"A movie needs ob with shape (steps, height, width[, 1, 3 or 4]), not {ob.shape}.")
    if ob.dtype == np.uint8:
        return ob
    values = np.nan_to_num(ob.astype(np.float32), posinf=0, neginf=0)
    low, high = values.min(initial=0), values.max(initial=1)
    if low < 0 or not 1 < high <= 255:
        values = (values - low) * (255 / (high - low))
    return values.round().astype(np.uint8)
