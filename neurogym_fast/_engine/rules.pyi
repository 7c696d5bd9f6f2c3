from collections.abc import Sequence
from typing import Any

_Periods = str | Sequence[str] | None

class StepRule:
    periods: tuple[str, ...]
    fields: tuple[tuple[str, Any, float | None], ...]

class FixateThenChoose(StepRule):
    hold: _Periods
    respond: _Periods
    withhold: bool
    def __init__(
        self, hold: _Periods = "fixation", respond: _Periods = "decision", *, withhold: bool = False
    ) -> None: ...
