"""The probe of linear layers."""

from torch import nn

from neurogym_fast.wrappers.components.modules.base import LayerProbeBase


class LinearLayerProbe(LayerProbeBase):
    """Reads the "output" of a linear layer."""

    @staticmethod
    def layer_types() -> set[type[nn.Module]]:
        return {nn.Linear}

    def get_population_shapes(self) -> dict[str, tuple[int, ...]]:
        return dict.fromkeys(self.probes, (self.layer.out_features,))
