"""Recorders that keep what a layer computes, trial by trial."""

from neurogym_fast.wrappers.components.probes.activation import ActivationProbe

__all__ = ["ActivationProbe"]
