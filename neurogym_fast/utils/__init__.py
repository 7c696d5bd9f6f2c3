"""Datasets, schedules, spaces and other tools. Each is imported on first use."""

from neurogym_fast._base.lazy import lazy_names as _lazy_names

__getattr__, __dir__ = _lazy_names(
    __name__,
    {
        "RandomSchedule": "utils.scheduler:RandomSchedule",
        "SequentialBlockSchedule": "utils.scheduler:SequentialBlockSchedule",
        "SequentialSchedule": "utils.scheduler:SequentialSchedule",
        "TruncExp": "utils.ngym_random:TruncExp",
        "fit_psychometric": "utils.psychometric:fit_psychometric",
        "plot_env": "utils.plotting:plot_env",
        "plot_psychometric": "utils.psychometric:plot_psychometric",
        "plot_trials": "utils.plotting:plot_trials",
    },
)
