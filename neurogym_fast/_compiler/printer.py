"""Prints a plan's IR as text that reads like Python. docs/cli.md explains the notation."""

import itertools
import math
import os
from collections import Counter
from collections.abc import Callable, Iterator
from typing import cast

import gymnasium as gym
import numpy as np

from neurogym_fast._compiler import ir
from neurogym_fast._compiler.plan import Plan
from neurogym_fast._compiler.state import KEYWORDS, Slot, Tag
from neurogym_fast._compiler.tracer.debug_info import text_of
from neurogym_fast._runtime.distributions import Distribution
from neurogym_fast._runtime.program import Check, Op, WriteKind
from neurogym_fast._template.template import Path, Template

_MOST_VALUES = 8  # of a constant that is printed in full
_SOURCE_COLUMN = 56

_COMPARISONS = {Op.LESS: "<", Op.LESS_EQUAL: "<=", Op.EQUAL: "==", Op.NOT_EQUAL: "!="}
_INFIX = {Op.ADD: "+", Op.SUBTRACT: "-", Op.MULTIPLY: "*", Op.DIVIDE: "/", Op.FLOOR_DIVIDE: "//"}
_INFIX |= {Op.MODULO: "%", Op.POWER: "**", Op.AND: "&", Op.OR: "|", Op.XOR: "^"} | _COMPARISONS
_DRAWS = {op: f"draw_{op.name.lower()}" for op in Op if Op.UNIT <= op <= Op.OTHER}
_DRAWS |= {Op.TRUNCATED: "draw_truncated_exponential", Op.NORMALS: "noise"}
_FUNCTIONS = _DRAWS | {Op.SINGLE: "float32", Op.SELECT: "where", Op.RESERVE: "reserve_noise"}
_ASSIGNMENTS = {WriteKind.SET: "=", WriteKind.INCREASE: "+=", WriteKind.NOISE: "+=", WriteKind.SCALE: "*="}

Line = tuple[str, ir.Source | None]


def format_plan(plan: Plan) -> str:
    """Return the tree of a plan's paths. It must have been traced inside `debug_info.wanted()`."""
    slots = {slot: _path_name(plan.template, path) for path, slot in plan.state.slots.items()}
    text = format_tree(plan.emitter.paths, lambda path: PathPrinter(plan.template, slots, path[-1].end), 0)
    legend = [_legend(plan.template, name, slot) for slot, name in slots.items() if f"tag({name})" in text]
    return "\n".join([*legend, text])


def format_tree(
    paths: list[list[ir.Block]], printer_of: Callable[[list[ir.Block]], "PathPrinter"], indent: int
) -> str:
    """Return paths with the blocks that they share printed once."""
    lines: list[Line] = []
    seen: dict[tuple[float, ...], dict[int, str]] = {}  # the names in each block, by the way to it
    cases = Counter(way[:-1] for way in {ir.way_of(p)[: i + 1] for p in paths for i in range(len(p) - 1)})
    for path in sorted(paths, key=ir.way_of):
        printer, way, level = printer_of(path), ir.way_of(path), indent
        for depth, block in enumerate(path):
            is_new = way[:depth] not in seen
            own = list(printer.block(block, seen.setdefault(way[:depth], {})))
            own = own if is_new else []
            end = block.end
            is_shown = isinstance(end, ir.Branch) and not (end.is_on_tag and cases[way[:depth]] == 1)
            if isinstance(end, ir.Branch) and is_shown and way[: depth + 1] not in seen:
                own.append((f"{'if' if is_new else 'elif'} {printer.test(end)}:", end.source))
            lines += [("    " * level + text, source) for text, source in own]
            level += is_shown
    return "\n".join(_with_sources(lines))


def _with_sources(lines: list[Line]) -> Iterator[str]:
    previous = None
    for text, source in lines:
        if source is not None:
            code = f": {text_of(source)}" if source != previous and text_of(source) else ""
            text = f"{text:{_SOURCE_COLUMN - 2}}  # {os.path.basename(source.file)}:{source.line}{code}"
            previous = source
        yield text


def layer_name(template: Template, number: int) -> str:
    names = [type(layer).__name__ for layer in template.layers]
    return names[number] + (f"_{number}" if names.count(names[number]) > 1 else "")


def _path_name(template: Template, path: Path) -> str:
    if path[0] == KEYWORDS:
        return f"kwargs[{path[1]!r}]"
    name = layer_name(template, path[0]) if len(template.layers) > 1 else "self"
    for i, key in enumerate(path[1:], 1):
        name += f"[{key!r}]" if isinstance(template.get(path[:i]), (list, tuple, dict)) else f".{key}"
    return name


def _tag_name(template: Template, tag: Tag) -> str:
    if tag[0] == "layer":
        return layer_name(template, tag[1])
    return tag[1].__name__ if tag[0] == "number" else tag[1] if tag[0] == "constant" else f"<{tag[0]}>"


def _legend(template: Template, name: str, slot: Slot) -> str:
    tags = [f"{i} is {_tag_name(template, tag)}" for i, tag in enumerate(slot.tags)]
    return f"# tag({name}): {', '.join(tags)}"


def _number(value: float) -> str:
    return str(int(value)) if value % 1 == 0 and abs(value) < 1e15 else f"{value:.6g}"


def _constant(constant: ir.Constant, rows: int) -> str:
    values = [_number(value) for value in constant.values[: _MOST_VALUES + 1].tolist()]
    if len(values) > _MOST_VALUES:
        shape = f"{rows} rows of {constant.size // rows}" if 1 < rows < constant.size else constant.size
        return f"[{', '.join(values[:3])}, ... {shape} values]"
    if 1 < rows < len(values):
        values = [f"[{', '.join(row)}]" for row in np.reshape(values, (rows, -1))]
    return values[0] if len(values) == 1 else f"[{', '.join(values)}]"


class PathPrinter:
    """Prints the blocks of one path, from the first on."""

    def __init__(
        self, template: Template, slots: dict[Slot, str], end: ir.Branch | ir.Leaf | ir.Exit | None
    ) -> None:
        self.template, self.slots = template, {slot.place: slot for slot in slots}
        self.places = {slot.place: name for slot, name in slots.items()}
        self.places |= {s.tag_place: f"tag({name})" for s, name in slots.items() if s.tag_place is not None}
        self.runs = {
            first + i: f"{name}.kept[{i}]"
            for s, name in slots.items()
            for n, first in s.runs.items()
            for i in range(n)
        }
        self.names = end.names if isinstance(end, ir.Leaf) and end.names else ir.Names([], {})
        self._owners: dict[int, tuple[str, ir.Registers]] = {}  # the result that each register is part of
        self._taken = {"ob", "gt"}
        self._comparisons: list[ir.Registers] = []
        self._numbers = itertools.count(1)

    def block(self, block: ir.Block, names: dict[int, str]) -> Iterator[Line]:
        """`names` holds those that an earlier path has given to the results, by their first registers."""
        ends: list[int] = []  # of the arms that are open
        for i, each in enumerate(block.instructions):
            ends = [end for end in ends if end >= i]
            if each.op != Op.SKIP:
                yield from (
                    ("    " * len(ends) + text, source) for text, source in self.instruction(each, names)
                )
                continue
            is_else = bool(each.steps and ends and ends[-1] == i)
            depth, test = len(ends) - is_else, "not " * each.steps + self.operand(each.args[0])
            yield "    " * depth + ("else:" if is_else else f"if {test}:"), each.source
            ends[depth:] = [i + cast(int, each.extra)]
        if block.end is None:
            yield "run_in_python()", None
        elif not isinstance(block.end, ir.Branch):
            yield from self.leaf(block.end)

    def test(self, branch: ir.Branch) -> str:
        on = self.operand(branch.on)
        if branch.on in self._comparisons:
            return on if branch.value else f"not {on}"
        return f"{on} == {_number(branch.value)}"

    def operand(self, operand: ir.Operand, rows: int = 1) -> str:
        if isinstance(operand, ir.Constant):
            return _constant(operand, rows)
        parts, first, stop = [], operand.first, operand.first + operand.size
        while first < stop:
            name, whole = self._owners[first]
            start, count = first - whole.first, min(stop, whole.first + whole.size) - first
            index = f"[{start}]" if count == 1 else f"[{start}:{start + count}]"
            spread = "*" * (1 < count < operand.size)
            parts.append(spread + name + index * (count < whole.size))
            first += count
        text = parts[0] if len(parts) == 1 else f"[{', '.join(parts)}]"
        return f"{text}.reshape({rows}, -1)" if 1 < rows < operand.size else text

    def _define(self, out: ir.Registers, names: dict[int, str]) -> str:
        if self._owners.get(out.first, ("", None))[1] == out:  # the other arm has defined it
            return self._owners[out.first][0]
        known = next((name for name, place in self.names.values if place == out), None)
        numbered = (f"{known}_{i}" for i in itertools.count(2)) if known else map("v{}".format, self._numbers)
        options = itertools.chain(filter(None, [names.get(out.first), known]), numbered)
        name = names[out.first] = next(each for each in options if each not in self._taken)
        self._taken.add(name)
        self._owners |= dict.fromkeys(range(out.first, out.first + out.size), (name, out))
        return name

    def instruction(self, each: ir.Instruction, names: dict[int, str]) -> Iterator[Line]:
        yield self._statement(each, names), each.source

    def _statement(self, each: ir.Instruction, names: dict[int, str]) -> str:
        if each.op == Op.REQUIRE:
            return f"require({self.operand(each.args[0])})"
        if each.op == Op.SCATTER:
            return f"{self.operand(each.out)}[{self.operand(each.args[1])}] = {self.operand(each.args[0])}"
        out = each.out.part(0, 1) if each.op == Op.REDUCE else each.out
        kind = {Check.WHOLE: "int", Check.FINITE: "finite"}.get(Check(each.check), "")
        if out.size != 1:
            kind = f"{kind or 'float'}[{out.size}]"
        if each.op in _COMPARISONS:
            self._comparisons.append(out)
        expression = self.expression(each)
        return f"{self._define(out, names)}{kind and ': '}{kind} = {expression}"

    def expression(self, each: ir.Instruction) -> str:
        args, extra = [*map(self.operand, each.args)], each.extra
        if isinstance(extra, ir.Ufunc):
            name = extra.function.__name__ + ".reduce" * (each.op == Op.REDUCE)
            return f"np.{name}({', '.join(args + ['dtype=float32'] * extra.single)})"
        if isinstance(extra, ir.Product):
            return " @ ".join(args)
        if isinstance(extra, ir.Callee):
            return f"python({extra.name}, {args[0]})"
        if isinstance(extra, ir.Sampler) or each.op == Op.DISTRIBUTION:
            name = (
                extra.name if isinstance(extra, ir.Sampler) else Distribution(cast(int, extra)).name.lower()
            )
            return f"draw_{name}({', '.join(args)})"
        assert isinstance(extra, int)
        op = Op(extra if each.op == Op.MAP else each.op)
        if op in _INFIX:
            return f" {_INFIX[op]} ".join(args)
        if op == Op.GATHER and each.args[0].size == 1:
            return f"repeat({args[0]}, {each.n})"
        if op in (Op.ROW, Op.GATHER):
            return f"{self.operand(each.args[0], extra if op == Op.ROW else 1)}[{args[1]}]"
        if op in (Op.LOAD, Op.COPY):
            return (
                args[0] if op == Op.COPY else self.places.get(extra) or self.runs[extra].removesuffix("[0]")
            )
        return f"{_FUNCTIONS.get(op, op.name.lower())}({', '.join(args)})"

    def leaf(self, leaf: ir.Leaf | ir.Exit) -> Iterator[Line]:
        assert isinstance(leaf, ir.Leaf)
        for period, bounds in self.names.periods.items():
            start, stop = (self.operand(bound) if bound else "_" for bound in bounds)
            yield f"period {period!r} = {start}:{stop}", None
        yield from self.array("ob", leaf.ob, leaf.length, self.template.env.observation_space)
        yield from self.array("gt", leaf.gt, leaf.length, None)
        yield from self._stores(leaf.stores)
        numbers = f", {self.operand(leaf.numbers)}" if leaf.numbers else ""
        unit = f"  # {layer_name(self.template, leaf.unit)}" if len(self.template.units) > 1 else ""
        yield f"return ob, gt{numbers}{unit}", None

    def array(
        self, name: str, array: ir.Array, length: ir.Operand, space: gym.Space | None
    ) -> Iterator[Line]:
        shape = ", ".join([self.operand(length), *map(str, array.row_shape)])
        yield f"{name} = zeros({shape}, dtype={array.dtype})", None
        for write in array.writes:
            index = [self._rows(write, length), self._channels(write, array, space)]
            index = index[:1] if index[1] == ":" else index
            yield f"{name}[{', '.join(index)}] {_ASSIGNMENTS[write.kind]} {self._value(write)}", write.source

    def _stores(self, stores: list[ir.Store]) -> Iterator[Line]:
        """Print a value and its tag as one assignment, unless the tag differs between trials."""
        values: dict[int | None, ir.Operand] = {store.place: store.value for store in stores}
        for store in stores:
            if store.place in self.runs:
                yield f"{self.runs[store.place]} = {self.operand(store.value)}", store.source
            if (slot := self.slots.get(store.place)) is None:
                continue
            name, value, number = (
                self.places[slot.place],
                self.operand(store.value),
                values.get(slot.tag_place),
            )
            if isinstance(number, ir.Registers):
                yield f"{name}, tag({name}) = {value}, {self.operand(number)}", store.source
                continue
            tag = slot.tags[int(number.values[0]) if number else 0]
            yield f"{name} = {value if tag[0] == 'number' else _tag_name(self.template, tag)}", store.source
        saved = [self.operand(store.value) for store in stores if store.place not in self.places | self.runs]
        yield f"save_for_rerun({', '.join(saved)})", None

    def _value(self, write: ir.Write) -> str:
        if write.noise:
            return "{} + {} * noise({})".format(*map(self.operand, (*write.noise, write.value)))
        is_uniform = isinstance(write.value, ir.Constant) and len(set(write.value.values.tolist())) == 1
        return self.operand(write.value.part(0, 1) if is_uniform else write.value, write.rows)

    def _rows(self, write: ir.Write, length: ir.Operand) -> str:
        for period, bounds in self.names.periods.items():
            if bounds == (write.start, write.stop):
                return repr(period)
        start, stop = self.operand(write.start), self.operand(write.stop)
        return ":" if start == "0" and write.stop == length else f"{start}:{stop}"

    def _channels(self, write: ir.Write, array: ir.Array, space: gym.Space | None) -> str:
        text = self.operand(write.channels)
        if isinstance(write.channels, ir.Registers):
            return text if write.scattered or write.width == 1 else f"{text}:{text} + {write.width}"
        given = [int(each) for each in write.channels.values]
        channels = given if write.scattered else list(range(given[0], given[0] + write.width))
        names = getattr(space, "name", None) if len(array.row_shape) == 1 else None
        for name, where in names.items() if isinstance(names, dict) else ():
            if np.ravel(where).tolist() == channels:
                return repr(name)
        if channels == list(range(math.prod(array.row_shape))):
            return ":"
        return text if write.scattered or write.width == 1 else f"{channels[0]}:{channels[-1] + 1}"
