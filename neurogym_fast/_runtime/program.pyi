from enum import IntEnum
from typing import Any

import numpy as np

Op = IntEnum(
    "Op",
    "ADD SUBTRACT MULTIPLY DIVIDE FLOOR_DIVIDE MODULO POWER MINIMUM MAXIMUM LESS LESS_EQUAL EQUAL NOT_EQUAL AND OR XOR NEGATIVE ABSOLUTE FLOOR CEIL TRUNCATE ROUND SINGLE SQRT EXP LOG COS SIN TAN TANH ATAN2 WRAP CLAMP MAP UFUNC REDUCE PRODUCT RUNNING_SUM SELECT COPY ROW GATHER SCATTER REQUIRE SKIP UNIT UP_TO PERMUTATION WEIGHTED EXPONENTIAL TRUNCATED DISTRIBUTION SAMPLER MULTINOMIAL DISTINCT OTHER CALL_OUT RESERVE NORMALS LOAD TRIAL_NUMBER READ WRITE STORE RENDER CALL CASE BRANCH LEAF LOOP",  # noqa: E501
    start=0,
)
Check = IntEnum("Check", "ANY FINITE WHOLE", start=0)

class Limit(IntEnum):
    LARGEST_SINGLE_PRODUCT = 1024

WriteKind = IntEnum("WriteKind", "SET INCREASE NOISE SCALE", start=0)

class Code:
    instruction_count: int
    constant_count: int
    leaf_count: int
    register_count: int
    slot_count: int
    birth: int
    rest: int
    calls_python: bool
    def add_constants(self, values: np.ndarray) -> int: ...
    def loop_number(self, ufunc: Any, single: bool) -> int | None: ...
    def sampler_number(self, address: int, inputs: int, is_whole: bool) -> int: ...
    def add_callee(self, callee: object) -> int: ...
    def add_instructions(self, instructions: list[tuple[int, ...]]) -> int: ...
    def add_case(self, position: int, value: float, target: int) -> None: ...
    def remove_case(self, position: int, value: float) -> None: ...
    def add_leaf(
        self,
        length: int,
        ob: Any,
        gt: Any,
        stores: list[tuple[int, int]],
        outputs: tuple[int, int],
        unchecked: int,
    ) -> int: ...
    def set_checks(self, leaf: int, unchecked: int, due: int) -> None: ...
    def times_taken(self) -> list[int]: ...
