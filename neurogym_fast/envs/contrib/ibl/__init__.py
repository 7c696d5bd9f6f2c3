"""One-step forms of the International Brain Laboratory's decision task."""

from neurogym_fast.envs.contrib.ibl._biased import IBL_Block
from neurogym_fast.envs.contrib.ibl._unbiased import IBL

__all__ = ["IBL", "IBL_Block"]
