"""Whole trials with their masks and conditions. Each name is imported on first use."""

from neurogym_fast._lazy import lazy_names as _lazy_names

__getattr__, __dir__ = _lazy_names(
    __name__,
    {
        "TrialBatch": "trials._batch:TrialBatch",
        "StepDetails": "trials._details:StepDetails",
        "TrialDataset": "trials._dataset:TrialDataset",
        "make_multitask": "trials._multitask:make_multitask",
        "sample_trials": "trials._sampling:sample_trials",
        "settable_conditions": "trials._settable:settable_conditions",
    },
)
