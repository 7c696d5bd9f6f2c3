"""The twenty tasks of Yang, Joglekar, Song, Newsome and Wang (2019), Nat. Neurosci. 22:297.

All have the same spaces. The inputs are fixation and two rings of 16 directions, one ring for each
modality. The actions are fixation and the 16 directions. Each function builds one task, and passes its
keywords to `Reach`, `Decide` or `Match`.
"""

from typing import Any

from neurogym_fast.envs.collections.yang19._decide import Decide
from neurogym_fast.envs.collections.yang19._match import Match
from neurogym_fast.envs.collections.yang19._modality import MultiModalityStimulus, in_either_modality
from neurogym_fast.envs.collections.yang19._reach import Reach
from neurogym_fast.wrappers.block import ScheduleEnvs

# NeuroGym's names, which task libraries import.
_Reach, _DMFamily, _DelayMatch1DResponse, _MultiModalityStimulus = Reach, Decide, Match, MultiModalityStimulus


def _timed(kwargs: dict[str, Any], **timing: Any) -> dict[str, Any]:
    return kwargs | {"timing": timing | (kwargs.get("timing") or {})}


def _dm(kwargs: dict[str, Any], **variant: Any) -> Decide:
    family: dict[str, Any] = {"cohs": [0.08, 0.16, 0.32, 0.64], "delaycomparison": False}
    return Decide(**family | variant | kwargs)


def _dlydm(kwargs: dict[str, Any], **variant: Any) -> Decide:
    return _dm(kwargs, cohs=[0.3, 0.6, 1.0], delaycomparison=True, **variant)


def go(**kwargs: Any) -> ScheduleEnvs:
    """Respond in the direction of the stimulus, once fixation ends."""
    return in_either_modality(Reach, kwargs | {"anti": False})


def rtgo(**kwargs: Any) -> ScheduleEnvs:
    """Respond in the direction of the stimulus as soon as it appears."""
    return in_either_modality(Reach, kwargs | {"anti": False, "reaction": True})


def dlygo(**kwargs: Any) -> ScheduleEnvs:
    """Respond in the direction of the stimulus after a delay."""
    return in_either_modality(Reach, _timed(kwargs, delay=500) | {"anti": False})


def anti(**kwargs: Any) -> ScheduleEnvs:
    """Respond opposite to the stimulus, once fixation ends."""
    return in_either_modality(Reach, kwargs | {"anti": True})


def rtanti(**kwargs: Any) -> ScheduleEnvs:
    """Respond opposite to the stimulus as soon as it appears."""
    return in_either_modality(Reach, kwargs | {"anti": True, "reaction": True})


def dlyanti(**kwargs: Any) -> ScheduleEnvs:
    """Respond opposite to the stimulus after a delay."""
    return in_either_modality(Reach, _timed(kwargs, delay=500) | {"anti": True})


def dm1(**kwargs: Any) -> Decide:
    """Choose the stronger of two stimuli in modality 1. As in NeuroGym, only here their duration varies."""
    if not kwargs.get("delaycomparison"):
        kwargs = _timed(kwargs, stimulus=("choice", [200, 400, 600]))
    return _dm(kwargs, stim_mod=(True, False))


def dm2(**kwargs: Any) -> Decide:
    """Choose the stronger of two stimuli in modality 2."""
    return _dm(kwargs, stim_mod=(False, True))


def ctxdm1(**kwargs: Any) -> Decide:
    """Choose the stimulus that is stronger in modality 1, ignoring modality 2."""
    return _dm(kwargs, w_mod=(1, 0))


def ctxdm2(**kwargs: Any) -> Decide:
    """Choose the stimulus that is stronger in modality 2, ignoring modality 1."""
    return _dm(kwargs, w_mod=(0, 1))


def multidm(**kwargs: Any) -> Decide:
    """Choose the stimulus that is stronger over both modalities."""
    return _dm(kwargs)


def dlydm1(**kwargs: Any) -> Decide:
    """Choose the stronger of two successive stimuli in modality 1."""
    return _dlydm(kwargs, stim_mod=(True, False))


def dlydm2(**kwargs: Any) -> Decide:
    """Choose the stronger of two successive stimuli in modality 2."""
    return _dlydm(kwargs, stim_mod=(False, True))


def ctxdlydm1(**kwargs: Any) -> Decide:
    """Of two successive stimuli, choose the stronger in modality 1, ignoring modality 2."""
    return _dlydm(kwargs, w_mod=(1, 0))


def ctxdlydm2(**kwargs: Any) -> Decide:
    """Of two successive stimuli, choose the stronger in modality 2, ignoring modality 1."""
    return _dlydm(kwargs, w_mod=(0, 1))


def multidlydm(**kwargs: Any) -> Decide:
    """Of two successive stimuli, choose the stronger over both modalities."""
    return _dlydm(kwargs)


def dms(**kwargs: Any) -> ScheduleEnvs:
    """Respond toward the test if it matches the sample."""
    return in_either_modality(Match, {"matchto": "sample", "matchgo": True} | kwargs)


def dnms(**kwargs: Any) -> ScheduleEnvs:
    """Respond toward the test if it does not match the sample."""
    return in_either_modality(Match, {"matchto": "sample", "matchgo": False} | kwargs)


def dmc(**kwargs: Any) -> ScheduleEnvs:
    """Respond toward the test if it is in the sample's category."""
    return in_either_modality(Match, {"matchto": "category", "matchgo": True} | kwargs)


def dnmc(**kwargs: Any) -> ScheduleEnvs:
    """Respond toward the test if it is not in the sample's category."""
    return in_either_modality(Match, {"matchto": "category", "matchgo": False} | kwargs)
