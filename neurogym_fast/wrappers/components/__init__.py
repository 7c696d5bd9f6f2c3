"""Probes that record the activations of a torch network. Only this package imports torch."""

from importlib.util import find_spec as _find_spec

if _find_spec("torch") is None:
    raise ModuleNotFoundError("Recording activations needs PyTorch: pip install torch", name="torch")

from neurogym_fast.wrappers.components.probes import ActivationProbe

__all__ = ["ActivationProbe"]
