"""What the three families of yang19 tasks share."""

import numpy as np

from neurogym_fast.core import TrialEnv
from neurogym_fast.utils.tasktools import circular_dist


def bumps(directions: np.ndarray, theta: np.ndarray) -> np.ndarray:
    """Return, for each direction, the response of units that prefer the angles `theta`."""
    distance = circular_dist(directions[:, np.newaxis] - theta) / (np.pi / 8)
    return 0.8 * np.exp(-(distance**2) / 2)


class RingTask(TrialEnv):
    """A task that looks up the response of its ring to each direction, and to the opposite one."""

    @property
    def theta(self) -> np.ndarray:
        """The directions of the ring, in radians. To change them, assign a new array."""
        return self._theta

    @theta.setter
    def theta(self, theta: np.ndarray) -> None:
        self._theta = np.array(theta, float)
        self._theta.flags.writeable = False
        self._toward = bumps(self._theta, self._theta)
        self._away = bumps((self._theta + np.pi) % (2 * np.pi), self._theta)

    def _nearest(self, angle: float) -> int:
        return round(angle / (2 * np.pi) * len(self.theta)) % len(self.theta)
