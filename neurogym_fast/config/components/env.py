"""The [env] table."""

from neurogym_fast.config._values import Positive, Text
from neurogym_fast.config.base import ConfigBase


class EnvConfig(ConfigBase):
    """The task of a run.

    Attributes:
        name: Names Monitor's folder and figures.
        dt: Milliseconds per step, for a script to pass to `make`. It does not change a task by itself.
    """

    _table = "env."
    name: Text = ""
    dt: Positive = 10
