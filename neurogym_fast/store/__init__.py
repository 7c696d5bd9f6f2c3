"""Trials on disk, in Zarr stores. This needs the extra `zarr`."""

from importlib.util import find_spec as _find_spec

if _find_spec("zarr") is None:
    raise ImportError('Storing trials needs Zarr. Install it with: pip install "neurogym_fast[zarr]"')

from neurogym_fast.store._chunks import StoreError
from neurogym_fast.store._generate import generate
from neurogym_fast.store._reader import StoredDataset, open_dataset

__all__ = ["StoreError", "StoredDataset", "generate", "open_dataset"]
