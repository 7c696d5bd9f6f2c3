"""Named sets of tasks."""

from neurogym_fast._base.errors import suggestion

_COLLECTIONS = {
    "perceptualdecisionmaking": ("ibl20", "roitman02"),
    "yang19": (
        *("go", "rtgo", "dlygo", "anti", "rtanti", "dlyanti"),
        *("dm1", "dm2", "ctxdm1", "ctxdm2", "multidm"),
        *("dlydm1", "dlydm2", "ctxdlydm1", "ctxdlydm2", "multidlydm"),
        *("dms", "dnms", "dmc", "dnmc"),
    ),
}


def get_collection(collection: str | None) -> list[str]:
    """Return the ids of the tasks in a collection, such as "yang19"."""
    if not collection:
        return []
    if collection not in _COLLECTIONS:
        raise ValueError(
            f"Unknown collection {collection!r}; there are {', '.join(_COLLECTIONS)}."
            + suggestion(collection, _COLLECTIONS)
        )
    return [f"{collection}.{task}-v0" for task in _COLLECTIONS[collection]]
