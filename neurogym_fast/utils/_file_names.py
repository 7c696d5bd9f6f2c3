"""Names of files and folders that every system allows."""

import re

_DEVICE = re.compile(r"^(con|prn|aux|nul|com[0-9¹²³]|lpt[0-9¹²³])(?=\.|$)", re.IGNORECASE)


def unreserved(name: str) -> str:
    """Add an underscore to a name that Windows takes for a device, with or without an extension."""
    return _DEVICE.sub(r"\1_", name)
