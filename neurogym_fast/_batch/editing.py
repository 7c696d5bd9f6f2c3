"""Edits: new values for some paths in a task."""

from collections.abc import Hashable
from typing import Any

from neurogym_fast._base.errors import Notices, suggestion
from neurogym_fast._template.fingerprints import Fingerprint
from neurogym_fast._template.inspection import same
from neurogym_fast._template.template import Copy, Path

Edits = list[tuple[Path, Any]]


def edits_for(settings: dict[str, Any], copy: Copy, notices: Notices) -> Edits:
    """Return the edits that set these attributes in each layer that has them. Dicts are merged."""
    layers = copy.layers
    edits: Edits = []
    for name, value in settings.items():
        holders = [i for i, layer in enumerate(layers) if name in vars(layer)]
        if not holders:
            known = {key for layer in layers for key in vars(layer)}
            raise AttributeError(f"The task has no attribute {name!r}.{suggestion(name, known)}")
        merging = isinstance(value, dict) and all(isinstance(vars(layers[i])[name], dict) for i in holders)
        if not merging:
            edits += [((i, name), value) for i in holders]
            continue
        for key, item in value.items():
            having = [i for i in holders if key in vars(layers[i])[name]]
            if not having:
                known = {key for i in holders for key in vars(layers[i])[name]}
                notices.warn(f"Unknown key {key!r} in {name}.{suggestion(key, known)}")
            edits += [((i, name, key), item) for i in having or holders]
    return edits


def group_by_edits(edits: dict[int, Edits]) -> list[tuple[list[int], Edits]]:
    """Return the columns that have had the same edits, with those of the first."""
    groups: dict[Hashable, list[tuple[list[int], Edits]]] = {}
    for column, own in edits.items():
        alike = groups.setdefault(tuple([(path, _mark(value)) for path, value in own]), [])
        if alike and all(map(_are_alike, own, alike[-1][1])):
            alike[-1][0].append(column)
        else:
            alike.append(([column], own))
    return [group for alike in groups.values() for group in alike]


def _are_alike(first: tuple[Path, Any], second: tuple[Path, Any]) -> bool:
    """Decide for two edits with the same mark, which does not cover what functions have captured."""
    value, other = first[1], second[1]
    return same(value, other) or (type(value) is type(other) and Fingerprint(value).is_data)


def _mark(value: Any) -> Hashable:
    return value if type(value) in (int, float, str) else Fingerprint(value).digest
