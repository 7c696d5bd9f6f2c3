"""The International Brain Laboratory's task, in blocks that favour one side."""

from typing import Any

import numpy as np

from neurogym_fast.envs.contrib.ibl._unbiased import IBL


class IBL_Block(IBL):
    """Report the stronger of two noisy inputs, in blocks of trials that may favour one side.

    A trial is as in `IBL`. Every `block_size` (200) trials, `block` is drawn anew: right is then the answer
    in 80% (block 0), 20% (block 1) or 50% (block 2) of the trials. Nothing cues the block, and the new one
    may equal the old. The keyword "block" of `new_trial` draws one trial as in that block.

    After the International Brain Laboratory (2017), Neuron 96:1213.

    Args:
        dt: Milliseconds per step, and so per trial.
    """

    def __init__(self, dt: float = 100) -> None:
        super().__init__(dt=dt)
        self.block_size = 200
        self.probs = ((0.2, 0.8), (0.8, 0.2), (0.5, 0.5))

    def _next_block(self) -> None:
        self.block = self.rng.randint(len(self.probs))
        self._trials_left, self._p_right = self.block_size, self._named_block(self.block)[1]

    def _named_block(self, block: Any) -> tuple[Any, Any]:
        return block, np.array(self.probs)[block, 1]
