"""What differs between the bytecode of CPython's versions."""

import sys

IMPLEMENTATION = sys.implementation.name
PYTHON = sys.version_info[:2]
OLDEST, NEWEST = (3, 11), (3, 13)


def unsupported_python() -> str | None:
    """Return why no task can be compiled on the running Python, or None if tasks can be."""
    if IMPLEMENTATION == "cpython" and PYTHON <= NEWEST:
        return None
    name = "Python" if IMPLEMENTATION == "cpython" else IMPLEMENTATION
    oldest, newest, running = (f"{major}.{minor}" for major, minor in (OLDEST, NEWEST, PYTHON))
    return (
        f"this release of neurogym_fast compiles tasks on CPython {oldest} to {newest} only, and this is "
        f"{name} {running}. Use one of those, or a later release"
    )
