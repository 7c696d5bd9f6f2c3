"""From a batch's arrays to tensors on a device."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch

from neurogym_fast._datasets.step_details import StepDetails
from neurogym_fast._datasets.trial_batch import TrialBatch

_OF_TRIALS = "ob", "gt", "mask", "lengths", "starts", "ends", "info"
_OF_STEPS = "step", "lengths", "info"


def as_tensors(value: Any, place: Callable[[torch.Tensor], torch.Tensor]) -> Any:
    """Turn numeric arrays into tensors, and others into lists, with None where a value is missing."""
    if isinstance(value, TrialBatch | StepDetails):
        names = _OF_TRIALS if isinstance(value, TrialBatch) else _OF_STEPS
        present = {key: ~np.ma.getmaskarray(values) for key, values in value.info.items()}
        value = {name: getattr(value, name) for name in names} | {"has_info": present}
    if isinstance(value, np.ndarray):
        return (
            place(torch.from_numpy(np.ma.getdata(value))) if value.dtype.kind in "biufc" else value.tolist()
        )
    if isinstance(value, torch.Tensor):
        return place(value)
    if isinstance(value, Mapping):
        return {key: as_tensors(item, place) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(as_tensors(item, place) for item in value)
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(as_tensors(item, place) for item in value)
    return value


class Transfer:
    """Brings batches to a device, or with None leaves them where they are.

    Any thread may `send`. The one that computes with the tensors then calls `receive`.
    """

    def __init__(self, device: torch.device | None) -> None:
        self._device = device

    def send(self, batch: Any) -> Any:
        return as_tensors(batch, self._place)

    def receive(self, sent: Any) -> Any:
        return sent

    def _place(self, tensor: torch.Tensor) -> torch.Tensor:
        if self._device is None:
            return tensor
        is_too_wide = tensor.dtype == torch.float64 and self._device.type == "mps"  # which has no such type
        return (tensor.float() if is_too_wide else tensor).to(self._device)


class CudaTransfer(Transfer):
    """Copies from pinned memory on a stream of its own, so that a copy runs beside the model's kernels."""

    def __init__(self, device: torch.device) -> None:
        self._stream = torch.cuda.Stream(device)
        super().__init__(self._stream.device)  # a bare "cuda" would mean another device in another thread

    def send(self, batch: Any) -> Any:
        copies = []

        def place(tensor: torch.Tensor) -> torch.Tensor:
            if not tensor.is_cpu:  # a transform has put it there, with work on the stream that is current
                return tensor.to(self._device)
            with torch.cuda.stream(self._stream):
                # PyTorch does not reuse a block of pinned memory until the copies from it have ended.
                copies.append(tensor.contiguous().pin_memory().to(self._device, non_blocking=True))
            return copies[-1]

        return as_tensors(batch, place), copies, self._stream.record_event()

    def receive(self, sent: Any) -> Any:
        item, copies, copied = sent
        stream = torch.cuda.current_stream(self._device)
        stream.wait_event(copied)
        for tensor in copies:  # or a later copy could be given its memory while kernels still read that
            tensor.record_stream(stream)
        return item


def transfer_to(device: torch.device | None) -> Transfer:
    return CudaTransfer(device) if device is not None and device.type == "cuda" else Transfer(device)


def checked_device(device: Any) -> torch.device | None:
    if device is None:
        return None
    try:
        found = torch.device(device)
    except (RuntimeError, TypeError) as error:
        raise ValueError(f"device must be one such as 'cpu' or 'cuda:0', not {device!r}. {error}") from error
    if found.type == "cuda" and (found.index or 0) >= (count := torch.cuda.device_count()):
        raise ValueError(f"device is {device!r}, but PyTorch finds {count} CUDA devices.")
    return found
