"""What the three families of yang19 tasks share."""

import numpy as np

from neurogym_fast.utils.tasktools import circular_dist


def bumps(directions: np.ndarray, theta: np.ndarray) -> np.ndarray:
    """Return, for each direction, the response of units that prefer the angles `theta`."""
    distance = circular_dist(directions[:, np.newaxis] - theta) / (np.pi / 8)
    return 0.8 * np.exp(-(distance**2) / 2)
