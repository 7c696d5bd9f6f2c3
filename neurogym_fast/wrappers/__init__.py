"""Wrappers that change a task, or combine several. Each is imported on first use."""

from typing import TYPE_CHECKING

from neurogym_fast._base.lazy import lazy_names as _lazy_names

if TYPE_CHECKING:
    from neurogym_fast.wrappers.block import (
        MultiEnvs,
        RandomGroundTruth,
        ScheduleAttr,
        ScheduleEnvs,
        TrialHistoryV2,
    )
    from neurogym_fast.wrappers.combine import Combine
    from neurogym_fast.wrappers.monitor import Monitor
    from neurogym_fast.wrappers.noise import Noise
    from neurogym_fast.wrappers.pass_action import PassAction
    from neurogym_fast.wrappers.pass_reward import PassReward
    from neurogym_fast.wrappers.reaction_time import ReactionTime
    from neurogym_fast.wrappers.side_bias import SideBias

__all__ = [
    "ALL_WRAPPERS",
    "Combine",
    "Monitor",
    "MultiEnvs",
    "Noise",
    "PassAction",
    "PassReward",
    "RandomGroundTruth",
    "ReactionTime",
    "ScheduleAttr",
    "ScheduleEnvs",
    "SideBias",
    "TrialHistoryV2",
    "all_wrappers",
]

_MODULES = {
    "Combine": "combine",
    "Monitor": "monitor",
    "MultiEnvs": "block",
    "Noise": "noise",
    "PassAction": "pass_action",
    "PassReward": "pass_reward",
    "RandomGroundTruth": "block",
    "ReactionTime": "reaction_time",
    "ScheduleAttr": "block",
    "ScheduleEnvs": "block",
    "SideBias": "side_bias",
    "TrialHistoryV2": "block",
}

ALL_WRAPPERS = {f"{name}-v0": f"{__name__}.{module}:{name}" for name, module in _MODULES.items()}


def all_wrappers() -> list[str]:
    """Return the sorted ids of the wrappers, which `show_info` takes."""
    return sorted(ALL_WRAPPERS)


__getattr__, __dir__ = _lazy_names(
    __name__, {name: f"wrappers.{module}:{name}" for name, module in _MODULES.items()}
)
