"""The PyTorch tensor that `at_end` returns. Programs for the first release use it as a masked array."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from neurogym_fast._batch.missing import GappedArray
from neurogym_fast._datasets.tensors import as_array


def _taking_arrays(operator: Callable[..., Any]) -> Any:
    """Keep the gradients in `tensor - array`, which PyTorch would hand to NumPy."""

    def method(self: torch.Tensor, other: Any) -> Any:
        if isinstance(other, np.ndarray):
            other = torch.tensor(np.ma.filled(other, np.nan), device=self.device)
        return operator(self, other)

    return method


def _for_numpy(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_for_numpy, value))
    return value._array() if isinstance(value, GappedTensor) else value


class GappedTensor(torch.Tensor):
    """A tensor to PyTorch, whose functions return plain tensors, and a masked array to NumPy."""

    __torch_function__ = torch.nn.Parameter.__torch_function__
    _missing: torch.Tensor

    @classmethod
    def of(cls, values: torch.Tensor, missing: torch.Tensor) -> "GappedTensor":
        self = values.as_subclass(cls)
        self._missing = missing
        return self

    def _array(self) -> GappedArray:
        values, missing = as_array(self), as_array(self._missing).copy()
        return GappedArray(np.where(missing, np.zeros((), values.dtype), values), missing)

    def __getattr__(self, name: str) -> Any:
        if name not in ("mask", "filled", "compressed", "count", "astype", "copy", "fill_value"):
            raise AttributeError(f"'Tensor' object has no attribute {name!r}")
        return getattr(self._array(), name)

    def __getitem__(self, index: Any) -> Any:
        return self.of(super().__getitem__(index), self._missing[index])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(as_array(self), dtype, copy=copy)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return function(*_for_numpy(args), **{name: _for_numpy(each) for name, each in kwargs.items()})

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.detach().requires_grad_(self.requires_grad).__reduce_ex__(protocol)

    def __deepcopy__(self, memo: Any) -> "GappedTensor":
        return self.of(self.detach().clone(), self._missing)


for _name in ("add", "sub", "mul", "truediv", "pow", "matmul"):
    for _method in (f"__{_name}__", f"__r{_name}__"):
        setattr(GappedTensor, _method, _taking_arrays(getattr(torch.Tensor, _method)))


def with_missing_trials(values: torch.Tensor, missing: np.ndarray) -> torch.Tensor:
    if torch.compiler.is_compiling():
        return values
    trials = torch.tensor(missing, device=values.device).reshape(-1, *[1] * (values.ndim - 1))
    return GappedTensor.of(values, trials.expand(values.shape))
