"""The probe of activation functions."""

from torch import nn

from neurogym_fast.wrappers.components.modules.base import LayerProbeBase


class AFLayerProbe(LayerProbeBase):
    """Reads the "output" of any of torch's activation functions."""

    @staticmethod
    def layer_types() -> set[type[nn.Module]]:
        functions = nn.modules.activation
        return {nn.AdaptiveLogSoftmaxWithLoss, *(getattr(functions, name) for name in functions.__all__)}
