"""Supervised datasets of trials."""

from neurogym_fast._datasets.dataset import Dataset
from neurogym_fast._datasets.dataset import _Envs as _Envs  # pickles of version 1 look for it here

__all__ = ["Dataset"]
