"""Prints the IR of a whole env, entry by entry. docs/cli.md explains the notation."""

from collections.abc import Iterator

from neurogym_fast._compiler import ir
from neurogym_fast._compiler.printer import Line, PathPrinter, format_tree, layer_name
from neurogym_fast._compiler.stepping.plan import EnvPlan
from neurogym_fast._compiler.stepping.state import EnvState, Marker, Tag
from neurogym_fast._runtime.env_machine import Place
from neurogym_fast._runtime.program import Op
from neurogym_fast._template.template import Path

_RESULTS = "ob", "reward", "terminated", "truncated"
_METHODS = {"begin": "reset", "carry_on": "next_episode"}


def format_env_plan(plan: EnvPlan) -> str:
    """Return a tree of paths for each entry. They must have been traced inside `debug_info.wanted()`."""
    entries = _entry_names(plan)
    return "\n\n".join(
        f"def {entries[number]}:\n" + format_tree(emitter.paths, lambda _: _EnvPrinter(plan), 1)
        for number, emitter in sorted(plan.emitters.items())
    )


def _entry_names(plan: EnvPlan) -> list[str]:
    trials = [f"new_trial{f'_{call.entry + 1}' * (len(plan.calls) > 1)}()" for call in plan.calls]
    return trials + [
        f"{_METHODS.get(e.method, e.method)}({'action' if e.dtype else ''})" for e in plan.entries
    ]


def _path_name(state: EnvState, path: Path) -> str:
    first, *others = (key for key in path[1:] if not isinstance(key, Marker))
    name = f"{layer_name(state.template, path[0])}.{first}" + "".join(f"[{key!r}]" for key in others)
    return f"owner({name})" if Marker.BUILDER in path else name


def _tag_name(state: EnvState, tag: Tag) -> str:
    match tag:
        case ("number", kind):
            return str(kind.__name__)
        case ("constant", text, _):
            return str(text)
        case ("object", path):
            return _path_name(state, path) if path[1:] else layer_name(state.template, path[0])
    return f"<{tag[0]}>"


class _EnvPrinter(PathPrinter):
    def __init__(self, plan: EnvPlan) -> None:
        super().__init__(plan.template, {}, None)
        self.plan, self.state, self.buffers = plan, plan.state, {}
        self.places = {self.state.action.start: "action", int(Place.OBJECTS): "shared_objects"}
        for path, slot in self.state.slots.items():
            name = self.places[slot.place] = self.buffers[slot.buffer] = _path_name(self.state, path)
            self.places |= {slot.place + 1: f"tag({name})"} | dict.fromkeys(slot.runs.values(), f"{name}[:]")

    def test(self, branch: ir.Branch) -> str:
        if branch.is_on_tag:
            return f"{self.operand(branch.on)} is {_tag_name(self.state, self.state.tags[int(branch.value)])}"
        return super().test(branch)

    def instruction(self, each: ir.Instruction, names: dict[int, str]) -> Iterator[Line]:
        extra, operands = each.extra, iter(each.args)
        if isinstance(extra, ir.Moves):
            yield from self._moves([ir.Move(place, next(operands), tag) for place, tag in extra.places])
        elif isinstance(extra, ir.Rendering):
            length = next(operands)
            array = ir.Array(extra.row_shape, extra.dtype, [w.with_operands(operands) for w in extra.writes])
            yield from self.array(self.buffers[extra.buffer], array, length, None)
        elif each.op == Op.CALL and isinstance(extra, int):
            yield _entry_names(self.plan)[extra], each.source
        elif each.op == Op.WRITE:
            yield f"{self._rows_at(each)} = {self.operand(each.args[2])}", each.source
        else:
            yield from super().instruction(each, names)

    def expression(self, each: ir.Instruction) -> str:
        return self._rows_at(each) if each.op == Op.READ else super().expression(each)

    def _rows_at(self, each: ir.Instruction) -> str:
        assert isinstance(each.extra, int)
        return f"{self.buffers[each.extra]}[{self.operand(each.args[0])}]"

    def _moves(self, moves: list[ir.Move]) -> Iterator[Line]:
        for place, value, number in moves:
            tag = self.state.tags[number] if number >= 0 else ("number",)
            if tag[0] in ("number", "constant", "object", "missing", "external"):  # the others have a run
                text = self.operand(value) if tag[0] == "number" else _tag_name(self.state, tag)
                yield f"{self.places[place]} = {text}", None

    def leaf(self, leaf: ir.Leaf | ir.Exit) -> Iterator[Line]:
        assert isinstance(leaf, ir.Exit)
        yield from self._moves(leaf.stores)
        results = []
        for place, value, _ in leaf.results:
            keys = self.plan.fields.all[place].keys
            results.append(f"{'.'.join(map(str, keys)) if keys else _RESULTS[place]}={self.operand(value)}")
        yield f"return {', '.join(results)}".rstrip(), None
