"""The probe of LSTMs."""

from functools import partial
from typing import Any

import numpy as np
from torch import nn

from neurogym_fast.wrappers.components.modules.base import LayerProbeBase, Readers


class LSTMLayerProbe(LayerProbeBase):
    """Reads the "output", "hidden" and "cell" units of an LSTM. A batch axis of length 1 is dropped."""

    @staticmethod
    def layer_types() -> set[type[nn.Module]]:
        return {nn.LSTM, nn.LSTMCell}

    def _setup_probes(self) -> Readers:
        return {name: partial(self._part, place) for place, name in enumerate(["output", "hidden", "cell"])}

    def _part(self, place: int, output: Any) -> np.ndarray:
        state = output if isinstance(self.layer, nn.LSTMCell) else output[1]
        tensor = (output[0], *state)[place]
        if isinstance(tensor, tuple):  # a packed sequence
            tensor = tensor[0]
        return self.to_numpy(tensor, (1,) if tensor.ndim == 3 else None)

    def get_population_shapes(self) -> dict[str, tuple[int, ...]]:
        cells = self.layer.hidden_size
        units = getattr(self.layer, "proj_size", 0) or cells
        directions = 1 + getattr(self.layer, "bidirectional", False)
        return {"output": (units * directions,), "hidden": (units,), "cell": (cells,)}
