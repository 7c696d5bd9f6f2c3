"""The [monitor] table."""

from dataclasses import field

from neurogym_fast.config._values import Count, Flag, OptionalPlace, Text, Unit
from neurogym_fast.config.base import ConfigBase


class MonitorPlotConfig(ConfigBase):
    """The figures that Monitor draws, one for each interval.

    Attributes:
        create: Draw them at all.
        step: How many steps each shows.
        title: Their title; by default the task's name.
        ext: Their file type, such as "png" or "pdf".
    """

    _table = "monitor.plot."
    create: Flag = True
    step: Count = 10
    title: Text = ""
    ext: Text = "png"


class MonitorConfig(ConfigBase):
    """What Monitor saves, and when.

    Attributes:
        name: A name for the monitor.
        trigger: Whether `interval` counts trials or steps.
        interval: How many of them go into one file.
        verbose: Log a summary of each file.
        save_dir: The folder for the files; by default a new one below `local_dir`.
    """

    _table = "monitor."
    name: Text = ""
    trigger: Unit = "trial"
    interval: Count = 1000
    verbose: Flag = True
    save_dir: OptionalPlace = None
    plot: MonitorPlotConfig = field(default_factory=MonitorPlotConfig)
