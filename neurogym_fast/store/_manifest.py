"""The attributes of a store's root group, which say what it holds and whether it is finished."""

import hashlib
import json
from pathlib import Path
from typing import Any

from neurogym_fast.store._folder import Folder, StoreError

FORMAT = "neurogym_fast.trials"
FORMAT_VERSION = 2
METADATA = "zarr.json"
GROUPS = ("starts", "ends", "info", "missing")


def group_metadata(attributes: dict[str, Any]) -> bytes:
    document = {"zarr_format": 3, "node_type": "group", "attributes": attributes}
    return json.dumps(document, indent=1, allow_nan=False).encode()


def _digest(attributes: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(attributes, sort_keys=True).encode()).hexdigest()


def write(folder: Folder, attributes: dict[str, Any]) -> None:
    attributes = {"format": FORMAT, "format_version": FORMAT_VERSION, **attributes}
    folder.put(METADATA, group_metadata(attributes | {"digest": _digest(attributes)}), sync=True)


def read(root: Path) -> dict[str, Any]:
    """Return the attributes of a store, finished or not."""
    if not root.exists():
        raise FileNotFoundError(f"There is no store at {root}.")
    try:
        attributes = json.loads((root / METADATA).read_bytes())["attributes"]
        is_ours = attributes["format"] == FORMAT
    except (FileNotFoundError, NotADirectoryError, LookupError, TypeError):
        is_ours = False
    except (ValueError, RecursionError):
        raise StoreError(f"{root / METADATA} is damaged: it is not JSON.") from None
    if not is_ours:
        raise StoreError(f"{root} is not a store that `generate` wrote.")
    if attributes.get("format_version") not in range(1, FORMAT_VERSION + 1):
        raise StoreError(
            f"{root} has format version {attributes.get('format_version')!r}, and this neurogym_fast reads "
            f"versions 1 to {FORMAT_VERSION}. Upgrade the package."
        )
    # Users may add attributes of their own.
    ours = {key: value for key, value in attributes.items() if key in _KEYS}
    if attributes.get("digest") != _digest(ours):
        raise StoreError(f"{root / METADATA} is damaged or has been edited: its digest is wrong.")
    return ours


SETTINGS = ("task", "arguments", "seed", "trials", "package_version", "fingerprint")
_KEYS = {
    "format",
    "format_version",
    "complete",
    *SETTINGS,
    "shard_trials",
    "dt",
    "steps",
    "arrays",
    "checksum",
}
