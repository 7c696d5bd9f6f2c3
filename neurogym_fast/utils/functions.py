"""Helpers for naming and creating output folders."""

from datetime import UTC, datetime
from pathlib import Path

__all__ = ["ensure_dir", "iso_timestamp"]


def ensure_dir(path: Path | str) -> Path:
    """Create the folder `path` and its parents where missing, and return it as an absolute path."""
    folder = Path(path).expanduser().resolve()
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def iso_timestamp() -> str:
    """Return the time in UTC as text that is safe in a file name, such as "2025-01-31_17-05-09"."""
    return f"{datetime.now(UTC):%Y-%m-%d_%H-%M-%S}"
