"""Whole trials with their masks and conditions. Each name is imported on first use."""

from neurogym_fast._base.lazy import lazy_names as _lazy_names

__getattr__, __dir__ = _lazy_names(
    __name__,
    {
        "TrialBatch": "_datasets.trial_batch:TrialBatch",
        "StepDetails": "_datasets.step_details:StepDetails",
        "TrialDataset": "_datasets.trial_dataset:TrialDataset",
        "make_multitask": "_datasets.resolver:make_multitask",
        "sample_trials": "_datasets.sampling:sample_trials",
        "settable_conditions": "_datasets.settable:settable_conditions",
    },
)
