"""Trials for analysis, and curves of behaviour. `TrialBatch` has the methods that align and average."""

from neurogym_fast._datasets.averages import Aligned, ConditionAverages
from neurogym_fast.analysis._grid import sample_grid
from neurogym_fast.analysis._noise import noise_free_trials
from neurogym_fast.utils.psychometric import fit_psychometric, plot_chronometric, plot_psychometric

__all__ = [
    "Aligned",
    "ConditionAverages",
    "fit_psychometric",
    "noise_free_trials",
    "plot_chronometric",
    "plot_psychometric",
    "sample_grid",
]
