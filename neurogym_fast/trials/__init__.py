"""Whole trials with their masks and conditions. Each name is imported on first use."""

from neurogym_fast._lazy import lazy_names as _lazy_names

__getattr__, __dir__ = _lazy_names(
    __name__,
    {
        "TrialBatch": "trials.batch:TrialBatch",
        "StepDetails": "trials.details:StepDetails",
        "TrialDataset": "trials.dataset:TrialDataset",
        "make_multitask": "trials.multitask:make_multitask",
        "sample_trials": "trials.sampling:sample_trials",
    },
)
