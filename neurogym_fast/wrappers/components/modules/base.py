"""The base class of layer probes, and the choice of one for a layer."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import nn

from neurogym_fast._base.errors import unknown_name, warn

Readers = dict[str, Callable[[Any], np.ndarray]]


@dataclass
class LayerProbeBase:
    """Hooks a layer and reads its populations. A subclass is found by its `layer_types`.

    Attributes:
        hook: Registered as the layer's forward hook.
        populations: The ones that `get_activations` returns; if empty, all.
        probes: For each population, the function that takes it from the layer's output.
    """

    layer: Any
    hook: Callable[..., None]
    populations: set[str]
    probes: Readers = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.probes = self._setup_probes()
        wanted = {self.populations} if isinstance(self.populations, str) else set(self.populations or ())
        for name in sorted(wanted - self.probes.keys()):
            warn(str(unknown_name("population", name, "a probe", type(self.layer).__name__, self.probes)))
        self.populations = wanted & self.probes.keys() if wanted else set(self.probes)
        self._handle = self.layer.register_forward_hook(self.hook)

    @staticmethod
    def layer_types() -> set[type[nn.Module]]:
        """Return the classes of layer that this probe reads, along with their subclasses."""
        return set()

    @staticmethod
    def get_probe(
        layer: nn.Module, hook: Callable[..., None], populations: set[str] | None = None
    ) -> "LayerProbeBase":
        """Hook `layer` with the probe for its class, or else for its nearest base class."""
        if not isinstance(layer, nn.Module):
            raise TypeError(f"The layer must be a torch.nn.Module such as model.rnn, not {layer!r}.")
        kinds = LayerProbeBase.__subclasses__()
        for kind in kinds:  # grows to hold the subclasses of subclasses
            kinds += kind.__subclasses__()
        for base in type(layer).__mro__:
            for kind in kinds:
                if base in kind.layer_types():
                    return kind(layer, hook, populations or set())
        raise NotImplementedError(
            f"No probe reads a {type(layer).__name__}. Pass a linear, recurrent or activation layer inside "
            "it, or write a subclass of LayerProbeBase."
        )

    def _setup_probes(self) -> Readers:
        """Return a reader for each population. The default suits a layer that returns one tensor."""
        return {"output": self._output}

    def _output(self, output: Any) -> np.ndarray:
        while isinstance(output, tuple):  # attention adds its weights, a packed sequence its lengths
            output = output[0]
        return self.to_numpy(output)

    def get_population_shapes(self) -> dict[str, tuple[int, ...]]:
        """Return the number of units of each population, where the layer fixes it."""
        return {}

    def get_activations(self, output: Any) -> dict[str, np.ndarray]:
        """Return the chosen populations from what the layer returned."""
        return {name: read(output) for name, read in self.probes.items() if name in self.populations}

    def to_numpy(self, tensor: torch.Tensor, squeeze: tuple[int, ...] | None = None) -> np.ndarray:
        """Return a copy of `tensor` as an array, without those axes in `squeeze` that have length 1."""
        tensor = tensor.detach().cpu()
        if squeeze:
            tensor = tensor.squeeze(squeeze)
        return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy().copy()
