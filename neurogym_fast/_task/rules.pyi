from collections.abc import Sequence
from typing import Any

_Periods = str | Sequence[str] | None

class StepRule:
    periods: tuple[str, ...]
    fields: tuple[tuple[str, Any, float | None], ...]
    def _memory(self) -> tuple[int, ...]: ...
    def _arguments(self) -> dict[str, Any]: ...

class _FixationRule(StepRule):
    hold: _Periods
    respond: _Periods
    def __init__(self, hold: _Periods = "fixation", respond: _Periods = "decision") -> None: ...

class FixateThenChoose(_FixationRule):
    withhold: bool
    def __init__(
        self, hold: _Periods = "fixation", respond: _Periods = "decision", *, withhold: bool = False
    ) -> None: ...

class ChooseOrOptOut(_FixationRule): ...

class ChooseByValue(_FixationRule):
    options: int
    def __init__(
        self, hold: _Periods = "fixation", respond: _Periods = "decision", *, options: int = 2
    ) -> None: ...

class RespondOnTime(_FixationRule):
    def __init__(self, hold: _Periods = "fixation", respond: _Periods = "production") -> None: ...

class RespondThroughout(_FixationRule): ...

class _TwoAnswers(_FixationRule):
    first: str

class ChooseTwice(_TwoAnswers):
    def __init__(self, first: str, second: str) -> None: ...

class DeclareThenChoose(_TwoAnswers):
    def __init__(self, first: str, second: str) -> None: ...

class Steer(StepRule):
    turn: float
    def __init__(self, respond: _Periods = "reach", *, turn: float = 0.05) -> None: ...

class ChooseAtEnd(StepRule):
    options: int
    def __init__(self, options: int) -> None: ...

class GoWithValue(_FixationRule): ...
class IgnoreActions(StepRule): ...
