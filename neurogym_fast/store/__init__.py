"""Trials on disk, in Zarr stores. This needs the extra `zarr`."""

from importlib.util import find_spec as _find_spec

if not all(map(_find_spec, ("zarr", "numcodecs", "google_crc32c", "filelock", "tqdm"))):
    raise ImportError('Storing trials needs an extra. Install it with: pip install "neurogym_fast[zarr]"')

from neurogym_fast.store._folder import StoreError
from neurogym_fast.store._generate import generate
from neurogym_fast.store._reader import StoredDataset, open_dataset

__all__ = ["StoreError", "StoredDataset", "generate", "open_dataset"]
