"""What pickles of version 1 hold in place of an Executor and its parts, under the names that they use."""

from typing import Any

from neurogym_fast._batch.column_state import ColumnState
from neurogym_fast._batch.describing import MetadataDescriber, _Earlier
from neurogym_fast._batch.executor import Executor
from neurogym_fast._batch.metadata import Metadata as Columns
from neurogym_fast._batch.outputs import Describer
from neurogym_fast._batch.plan_cache import Group
from neurogym_fast._batch.streams import Covering
from neurogym_fast._datasets.unseeded_draws import UnseededDraws as OutsideDraws

__all__ = [
    "Columns",
    "Covering",
    "DescribedStreams",
    "Engine",
    "Group",
    "OutsideDraws",
    "WholeTrials",
    "_Earlier",
]


class Engine:
    """It only receives the attributes. The dataset that holds it calls `upgraded`."""

    describer: type[Describer] = Describer

    def upgraded(self) -> Executor:
        old: dict[str, Any] = vars(self)
        state = ColumnState(old["columns"])
        for name in ("key", "cursors", "slots", "keywords", "looped", "reasons", "_copies"):
            setattr(state, name.lstrip("_"), old[name])
        vars(state.slots).pop("is_saved", None)
        state.rests = {row: (*rest, old.get("latest", {}).get(row)) for row, rest in old["_rests"].items()}
        return Executor(old["generators"], old["groups"], old["spaces"], self.describer(), state=state)


class DescribedStreams(Engine):
    describer = MetadataDescriber


WholeTrials = DescribedStreams
