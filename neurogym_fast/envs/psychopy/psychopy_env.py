"""The base class of tasks whose observations are images."""

from typing import Any

import numpy as np

from neurogym_fast._base.errors import check_count
from neurogym_fast.core import TrialEnv
from neurogym_fast.utils import spaces
from neurogym_fast.utils.tasktools import with_defaults

_COLOR_SPACES = {"rgb": (-1, 1), "rgb1": (0, 1), "rgb255": (0, 255)}  # the values of black and white


class PsychopyEnv(TrialEnv):
    """A task whose observations are RGB images: uint8 arrays of shape (height, width, 3), top row first.

    Each frame starts as the background, and a subclass draws on the frames that `view_ob` returns. Places
    are in PsychoPy's "norm" units: (-1, -1) is the bottom left corner, and (1, 1) the top right.

    Args:
        win_kwargs: The window's "size", as (width, height) in pixels, and its background "color": a name,
            a hex code, or one or three numbers in its "colorSpace" ("rgb" from -1 to 1, "rgb1" or
            "rgb255"). The defaults are 100 by 100 and grey, or black if there is no dict at all. Other
            keys get a warning.
        *args: Passed to `TrialEnv`.
        **kwargs: Likewise.

    Attributes:
        pixel_x: The x of each column's centre, as a row.
        pixel_y: The y of each row's centre, as a column.
    """

    def __init__(self, win_kwargs: dict[str, Any] | None = None, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        color = "black" if win_kwargs is None else None
        window = with_defaults(
            "win_kwargs", win_kwargs, size=(100, 100), color=color, colorSpace="rgb", units="norm"
        )
        if window["units"] not in ("norm", None):
            raise ValueError(f"win_kwargs['units'] can only be 'norm', not {window['units']!r}.")
        if np.shape(window["size"]) != (2,):
            raise ValueError(f"win_kwargs['size'] must be (width, height), not {window['size']!r}.")
        width, height = (check_count("win_kwargs['size']", pixels) for pixels in window["size"])

        self.pixel_x = ((2 * np.arange(width) + 1) / width - 1)[None, :]
        self.pixel_y = (1 - (2 * np.arange(height) + 1) / height)[:, None]
        self.observation_space = spaces.Box(0, 255, shape=(height, width, 3), dtype=np.uint8)
        background = _read_color(window["color"], window["colorSpace"])
        self._default_ob_value = np.tile(_to_bytes(background), (height, width, 1))


def _to_bytes(color: Any) -> np.ndarray:
    """Turn colour values from -1 (dark) to 1 (bright) into those of an image."""
    return np.rint(127.5 * (np.clip(color, -1, 1) + 1)).astype(np.uint8)


def _read_color(color: Any, space: str) -> np.ndarray:
    """Return the window's colour as red, green and blue from -1 to 1."""
    if space not in _COLOR_SPACES:
        raise ValueError(f"win_kwargs['colorSpace'] must be 'rgb', 'rgb1' or 'rgb255', not {space!r}.")
    if color is None:
        return np.zeros(3)
    black, white = _COLOR_SPACES[space]
    try:
        if isinstance(color, str):
            from matplotlib.colors import to_rgb

            shares = np.array(to_rgb(color))
        else:
            shares = (np.broadcast_to(np.asarray(color, float), 3) - black) / (white - black)
    except (TypeError, ValueError):
        shares = np.full(3, np.nan)
    if not np.all((shares >= 0) & (shares <= 1)):
        raise ValueError(
            f"win_kwargs['color'] must be a name, a hex code, or one or three numbers from {black} to "
            f"{white}, not {color!r}."
        )
    return 2 * shares - 1
