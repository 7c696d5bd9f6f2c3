"""For each kind of layer, how to read its populations from what it returns."""

from neurogym_fast.wrappers.components.modules.af import AFLayerProbe
from neurogym_fast.wrappers.components.modules.base import LayerProbeBase
from neurogym_fast.wrappers.components.modules.linear import LinearLayerProbe
from neurogym_fast.wrappers.components.modules.lstm import LSTMLayerProbe
from neurogym_fast.wrappers.components.modules.rnn import RNNLayerProbe

__all__ = ["AFLayerProbe", "LSTMLayerProbe", "LayerProbeBase", "LinearLayerProbe", "RNNLayerProbe"]
