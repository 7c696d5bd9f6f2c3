"""What `step` and `reset` return, as fields of arrays with an entry for each env."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from neurogym_fast._compiler.stepping.flush import Store
from neurogym_fast._compiler.tracer import numeric
from neurogym_fast._compiler.tracer.graph import Unplannable
from neurogym_fast._compiler.tracer.values import ATOMS, NUMBERS, Table, Value, concrete, find, possible
from neurogym_fast._runtime.env_memory import RESULT_DTYPES

if TYPE_CHECKING:
    from neurogym_fast._compiler.tracer.trace import Trace

OB, REWARD, TERMINATED, TRUNCATED = range(4)
FIXED_DTYPES = {"new_trial": bool, "performance": float}


class Field(NamedTuple):
    """One form that a result takes.

    Attributes:
        keys: Where it is in `info`. The first four fields have none.
        kind: "numbers", "object" for a position in `Fields.objects`, or "dict" to say only that one is there.
    """

    keys: tuple[Value, ...]
    kind: str
    dtype: np.dtype
    shape: tuple[int, ...]

    @property
    def stored_dtype(self) -> np.dtype:
        return self.dtype if self.dtype in RESULT_DTYPES else np.dtype(float)


class Fields:
    """All fields so far, and the constants in infos that are no numbers.

    Attributes:
        may_end: Whether any path has an episode end.
    """

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype) -> None:
        self.all = [Field((), "numbers", dtype, shape)]
        self.all += [Field((), "numbers", np.dtype(kind), ()) for kind in (float, bool, bool)]
        self.objects: list[Value] = []
        self.may_end = False

    def of_step(self, t: Trace, result: Value) -> list[Store]:
        ob, *numbers, info = t.iterate(result)
        if len(numbers) != 3:
            raise Unplannable(f"its step returns {len(numbers) + 2} values, and not Gymnasium's five")
        stores = [store for pair in enumerate([ob, *numbers]) for store in self._numbers(t, *pair)]
        self.may_end |= any(store.place in (TERMINATED, TRUNCATED) for store in stores)
        return stores + self._info(
            t, (), {key: item for key, item in t.as_dict(info).items() if key != "trial"}
        )

    def of_reset(self, t: Trace, result: Value) -> list[Store]:
        ob, info = t.iterate(result)
        return self._numbers(t, OB, ob) + self._info(t, (), t.as_dict(info))

    def _numbers(self, t: Trace, number: int, value: Value) -> list[Store]:
        field, value = self.all[number], numeric.operand(t, t.lift(value))
        if not t.lowerable(value) or np.size(concrete(value)) != np.prod(field.shape):
            what = ("observation", "reward", "terminated", "truncated")[number] if number < 4 else field.keys
            raise Unplannable(f"its {what} is not {np.prod(field.shape, dtype=int)} numbers")
        if field.dtype.kind in "iu":
            value = numeric.cast(t, value, field.dtype)
        if not field.keys and type(value) in NUMBERS and not np.array(value, float).tobytes().strip(b"\0"):
            return []  # results start as zeros
        return [Store(number, t.node(value))]

    def _number_of(self, field: Field) -> int:
        if field not in self.all:
            self.all.append(field)
        return self.all.index(field)

    def _info(self, t: Trace, keys: tuple[Value, ...], info: dict[Value, Value]) -> list[Store]:
        stores = []
        for key, value in info.items():
            own, value = (*keys, key), t.typed(t.settled(value))
            if type(value) is Table and type(value.value) is dict:
                value = t.force(value)
            if type(value) is dict:
                stores.append(Store(self._number_of(Field(own, "dict", np.dtype(bool), ())), t.node(1)))
                stores += self._info(t, own, t.as_dict(value))
                continue
            value = t.lift(value)
            if type(example := concrete(value)) in NUMBERS or (
                type(example) is np.ndarray and t.lowerable(value)
            ):
                fixed = None if keys else FIXED_DTYPES.get(key)
                array = np.zeros((), fixed) if fixed else np.asarray(example)
                stores += self._numbers(
                    t, self._number_of(Field(own, "numbers", array.dtype, array.shape)), value
                )
            elif all(type(each) in ATOMS for each in possible(value)):
                place = t.node(t.apply(self._place_of, value))
                stores.append(Store(self._number_of(Field(own, "object", np.dtype(np.int64), ())), place))
            elif (
                type(example) in (list, tuple)
                and example
                and not find((list, tuple), [*example])
                and (len({type(each) for each in example}) == 1 and type(example[0]) in NUMBERS)
            ):
                field = Field(own, type(example).__name__, np.asarray(example).dtype, (len(example),))
                stores += self._numbers(t, self._number_of(field), value)
            else:
                raise Unplannable(
                    f"its info has a {type(example).__name__} under {key!r}. Use numbers, text or arrays"
                )
        return stores

    def _place_of(self, value: Value) -> int:
        for place, known in enumerate(self.objects):
            if type(known) is type(value) and known == value:
                return place
        self.objects.append(value)
        return len(self.objects) - 1
