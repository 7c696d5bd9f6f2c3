"""Where settings come from: TOML files and environment variables."""

import json
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

FORMAT_VERSION = 1
_PREFIX = "ngym_"


def read_toml(path: Path) -> dict[str, Any]:
    """Read a configuration file, however Windows or an editor saved it."""
    text = _decode(path.read_bytes(), path).replace("\r\n", "\n").replace("\r", "\n")
    try:
        settings = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"{path} is not valid TOML: {error}.{_quote_line(text, str(error))}") from None
    version = settings.pop("format_version", FORMAT_VERSION)
    if str(version) not in ("1", "1.0"):
        raise ValueError(
            f"{path} has format_version = {version!r}, but this neurogym_fast reads version "
            f"{FORMAT_VERSION}. Upgrade neurogym_fast, or correct that line."
        )
    return settings


def _decode(data: bytes, path: Path) -> str:
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(f"Line {line} of {path} is not UTF-8 text. Save the file as UTF-8.") from None


def _quote_line(text: str, message: str) -> str:
    """Show the line that the parser names, with a hint for the usual slips."""
    found = re.search(r"at line (\d+)", message)
    if not found:
        return ""
    line = text.split("\n")[int(found[1]) - 1].strip()
    hint = ""
    if "\\" in line:
        hint = " Put a Windows path between single quotes."
    elif re.search("[\u2018\u2019\u201c\u201d]", line):
        hint = " Use straight quotes."
    elif "\xa0" in line:
        hint = " Replace its no-break space by an ordinary one."
    elif re.search(r"=\s*(True|False|TRUE|FALSE)\b", line):
        hint = " Write true and false in lower case."
    return f" The line is {line[:200]!r}.{hint}"


def read_environment(names: list[str]) -> dict[str, Any]:
    """Return the settings in variables such as NGYM_MONITOR__INTERVAL, for these top-level names."""
    settings: dict[str, Any] = {}
    for variable in sorted(name for name in os.environ if name.lower().startswith(_PREFIX)):
        keys = variable.lower().removeprefix(_PREFIX).split("__")
        if keys[0] not in names:
            continue
        value: Any = os.environ[variable]
        if value.startswith(("{", "[")):
            try:
                value = json.loads(value)
            except ValueError:
                value = os.environ[variable]
        for key in reversed(keys):
            value = {key: value}
        settings = merged(settings, value)
    return settings


def merged(lower: Mapping[str, Any], upper: Mapping[str, Any]) -> dict[str, Any]:
    """Return `lower` with the settings of `upper` laid over it, table by table."""
    result = dict(lower)
    for key, value in upper.items():
        both_tables = isinstance(value, Mapping) and isinstance(result.get(key), Mapping)
        result[key] = merged(result[key], value) if both_tables else value
    return result


def expand_variables(value: Any) -> Any:
    """Replace $NAME and ${NAME} by the environment's values in all text inside `value`."""
    if isinstance(value, str):
        return os.path.expandvars(value)
    if isinstance(value, Mapping):
        return {key: expand_variables(item) for key, item in value.items()}
    return [expand_variables(item) for item in value] if isinstance(value, list) else value
