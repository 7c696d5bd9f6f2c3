"""Analysis of whole trials, and of a model's activity in them."""

from neurogym_fast.analysis._noise import noise_free_trials

__all__ = ["noise_free_trials"]
