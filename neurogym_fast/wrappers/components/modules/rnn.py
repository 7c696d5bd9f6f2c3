"""The probe of recurrent layers with one state."""

from typing import Any

import numpy as np
from torch import nn

from neurogym_fast.wrappers.components.modules.base import LayerProbeBase, Readers


class RNNLayerProbe(LayerProbeBase):
    """Reads the "output" and "hidden" state of an RNN or GRU. For a cell, the two are the same."""

    @staticmethod
    def layer_types() -> set[type[nn.Module]]:
        return {nn.RNN, nn.GRU, nn.RNNCell, nn.GRUCell}

    def _setup_probes(self) -> Readers:
        return {"output": self._output, "hidden": self._hidden}

    def _hidden(self, output: Any) -> np.ndarray:
        return self.to_numpy(output[1] if isinstance(output, tuple) else output)

    def get_population_shapes(self) -> dict[str, tuple[int, ...]]:
        units, directions = self.layer.hidden_size, 1 + getattr(self.layer, "bidirectional", False)
        return {"output": (units * directions,), "hidden": (units,)}
