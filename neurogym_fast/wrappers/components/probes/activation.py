"""The record of one layer's activations."""

from typing import Any

import numpy as np
from torch import nn

from neurogym_fast._base.errors import check_count
from neurogym_fast.wrappers.components.modules import LayerProbeBase


class ActivationProbe:
    """Records what a layer returns at each forward pass, grouped into trials.

    Args:
        module: The layer.
        steps: Keep only this many passes of each trial; by default all.
        name: By default the layer's class name.
        populations: Those to record, such as "hidden"; by default all that the layer has.

    Attributes:
        history: `history[population][trial][step]` is an array.
        step: The number of passes recorded in the current trial.
        init_new_trial: When true, the next pass opens a new trial.
        monitor_during_training: Also record while the layer is in training mode. By default only passes
            after `module.eval()` count, so that gradient updates stay out of the history.
    """

    def __init__(
        self,
        module: nn.Module,
        steps: int | None = None,
        name: str | None = None,
        populations: set[str] | None = None,
    ) -> None:
        self.steps = check_count("steps", steps) if steps else 2**64 - 1
        self.name = name or type(module).__name__
        self.paused = False
        self.monitor_during_training = False
        self.probe = LayerProbeBase.get_probe(module, self._on_forward, populations)
        self.history: dict[str, list[list[np.ndarray]]] = {
            population: [] for population in self.probe.probes if population in self.probe.populations
        }
        self.start_new_trial()

    def _on_forward(self, module: nn.Module, inputs: Any, output: Any) -> None:
        if self.paused or (module.training and not self.monitor_during_training):
            return
        if self.init_new_trial:
            self.start_new_trial()
        if self.step < self.steps:
            for population, values in self.probe.get_activations(output).items():
                self.history[population][-1].append(values)
            self.step += 1

    def start_new_trial(self) -> None:
        """Open a new trial in the history."""
        self.step, self.init_new_trial = 0, False
        for trials in self.history.values():
            trials.append([])

    def pause(self) -> None:
        """Ignore forward passes until `resume`."""
        self.paused = True

    def resume(self) -> None:
        """Record again after `pause`."""
        self.paused = False
