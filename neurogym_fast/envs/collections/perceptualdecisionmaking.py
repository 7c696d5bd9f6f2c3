"""Published variants of PerceptualDecisionMaking. Keywords go to that task."""

from typing import Any

from neurogym_fast import wrappers
from neurogym_fast.envs.native.perceptualdecisionmaking import PerceptualDecisionMaking
from neurogym_fast.utils.scheduler import RandomBlockSchedule


def ibl20(**kwargs: Any) -> Any:
    """Decide under a prior that favours one side four to one, and changes sides every 90 trials.

    After The International Brain Laboratory et al. (2021), eLife 10:e63711.
    """
    if kwargs.get("dim_ring", 2) != 2:
        raise ValueError(f"ibl20 has two sides, so dim_ring must be 2, not {kwargs['dim_ring']!r}.")
    biased = wrappers.RandomGroundTruth(PerceptualDecisionMaking(**kwargs))
    blocks = RandomBlockSchedule(n=2, block_lens=[90, 90])
    return wrappers.ScheduleAttr(biased, blocks, attr_list=[{"p": (0.8, 0.2)}, {"p": (0.2, 0.8)}])


def roitman02(**kwargs: Any) -> Any:
    """Decide at a moment of one's own choosing, while the evidence is still on.

    After Roitman and Shadlen (2002), J. Neurosci. 22:9475.
    """
    return wrappers.ReactionTime(PerceptualDecisionMaking(**kwargs))
