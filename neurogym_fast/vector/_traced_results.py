"""The fields that the machine has written, as what `step` and `reset` return."""

from functools import reduce
from typing import Any

import numpy as np

from neurogym_fast._compiler.stepping.results import OB, TRUNCATED, Fields
from neurogym_fast._runtime.env_memory import Results
from neurogym_fast.vector import _infos
from neurogym_fast.vector._infos import IS_OLD, Info

Entries = list[tuple[Any, str, int | np.ndarray]]


class Gatherer:
    """Owns the Results for `count` envs. `action_space` is that of all of them."""

    def __init__(self, fields: Fields, count: int, action_space: Any) -> None:
        self.fields, self.results, self.action_space = fields, Results(count), action_space
        self.entries: dict[tuple[int, ...], Entries | None] = {}  # of a step's info, by the fields in use
        self.catch_up()

    def catch_up(self) -> Results:
        """Add the fields that new paths have brought."""
        for field in self.fields.all[len(self.results.arrays) :]:
            self.results.add(field.shape, field.stored_dtype, bool(field.keys))
        return self.results

    def observations(self) -> np.ndarray:
        return self.results.arrays[OB].astype(self.fields.all[OB].dtype, copy=False)

    def step(self) -> tuple[Any, ...]:
        """Return the five values."""
        arrays, used = self.results.arrays, self.results.used()
        if used not in self.entries:
            self.entries[used] = self._plain_entries(used)
        entries = self.entries[used]
        info = self._completed(self.info()) if entries is None else self.results.named(entries)
        return self.observations(), arrays[1], arrays[2], arrays[3], info

    def _completed(self, info: Info) -> Info:
        return _infos.completed(info, self.results.rows, self.action_space)

    def _plain_entries(self, used: tuple[int, ...]) -> Entries | None:
        """Return what `Results.named` needs, if each key has one field, which is its array."""
        numbers = {self.fields.all[number].keys[0]: number for number in used if number > TRUNCATED}
        info = self._completed(self.info())
        if len(numbers) < sum(number > TRUNCATED for number in used) or any(
            info[key] is not self.results.arrays[number] for key, number in numbers.items()
        ):
            return None
        return [(key, f"_{key}", (info | numbers)[key]) for key in list(info)[::2]]

    def _gathered(self, numbers: list[int], depth: int) -> Info:
        """Return the entries for the fields of one dict, which lies so deep in `info`."""
        by_key: dict[Any, list[int]] = {}
        for number in numbers:
            by_key.setdefault(self.fields.all[number].keys[depth], []).append(number)
        info, arrays, masks = {}, self.results.arrays, self.results.masks
        for key, inside in by_key.items():
            own = [number for number in inside if len(self.fields.all[number].keys) == depth + 1]
            forms = {(self.fields.all[number].kind, self.fields.all[number].shape) for number in own}
            mask, kind = reduce(np.logical_or, [masks[number] for number in own]), forms.pop()[0]
            if kind == "dict" and not (forms or IS_OLD):
                values: Any = self._gathered([number for number in inside if number not in own], depth + 1)
            elif kind == "numbers" and not forms:  # each array has zeros where it is not valid
                dtype = np.result_type(*(self.fields.all[number].dtype for number in own))
                values = arrays[own[0]].astype(dtype, copy=False)
                for number in own[1:]:
                    np.copyto(values.T, arrays[number].T, "unsafe", masks[number])
            elif kind == "object" and not forms:
                values = np.array([*self.fields.objects, None], object)[np.where(mask, arrays[own[0]], -1)]
            else:
                values = _infos.spread(
                    [self._of_env(inside, env, depth)[key] for env in np.flatnonzero(mask).tolist()], mask
                )
            info[key], info[f"_{key}"] = values, mask
        return info

    def _of_env(self, numbers: Any, env: int, depth: int) -> Info:
        info: Info = {}
        for number in sorted(numbers, key=lambda number: len(self.fields.all[number].keys)):
            field, value = self.fields.all[number], self.results.arrays[number][env]
            if field.keys and self.results.masks[number][env]:
                holder = info
                for key in field.keys[depth:-1]:
                    holder = holder[key]
                holder[field.keys[-1]] = self._value(field.kind, value.astype(field.dtype))
        return info

    def _value(self, kind: str, numbers: Any) -> Any:
        if kind in ("list", "tuple"):
            return numbers.tolist() if kind == "list" else tuple(numbers.tolist())
        return {} if kind == "dict" else self.fields.objects[numbers] if kind == "object" else numbers

    def of_env(self, env: int) -> tuple[Any, ...]:
        """Return the five values of one env, as its own `step` would."""
        numbers = (array[env].item() for array in self.results.arrays[1 : TRUNCATED + 1])
        return self.observations()[env], *numbers, self._of_env(self.results.used(), env, 0)

    def info(self) -> Info:
        """Return the entries of all envs' infos, with their masks."""
        return self._gathered([number for number in self.results.used() if number > TRUNCATED], 0)
