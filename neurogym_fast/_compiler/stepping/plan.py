"""The plan of a whole env: the paths through its entries that envs have taken so far."""

import warnings
from collections.abc import Iterable
from typing import NamedTuple, cast

import numpy as np

from neurogym_fast._compiler import ir
from neurogym_fast._compiler.check_schedule import Checks
from neurogym_fast._compiler.guards import Guards
from neurogym_fast._compiler.lowering.emit import Disagreement, EnvEmitter
from neurogym_fast._compiler.lowering.schedule import Schedule
from neurogym_fast._compiler.stepping.calls import HELD, TrialCall
from neurogym_fast._compiler.stepping.encoding import assign
from neurogym_fast._compiler.stepping.flush import Flush
from neurogym_fast._compiler.stepping.forms import FORMS
from neurogym_fast._compiler.stepping.heap import EnvHeap
from neurogym_fast._compiler.stepping.results import Fields
from neurogym_fast._compiler.stepping.state import SEQUENCES, EnvState, Marker, name_of
from neurogym_fast._compiler.tracer.graph import Aliased, Unplannable, reason_for
from neurogym_fast._compiler.tracer.heap import Cache, is_among
from neurogym_fast._compiler.tracer.trace import Trace
from neurogym_fast._compiler.tracer.values import Form, Reg, Value
from neurogym_fast._runtime import threads
from neurogym_fast._runtime.call_outs import raise_interruption
from neurogym_fast._runtime.env_machine import Place, event_stream, trial_stream
from neurogym_fast._runtime.env_program import EnvCode
from neurogym_fast._runtime.interpreter import Status
from neurogym_fast._runtime.program import Op
from neurogym_fast._template.template import Path, items_of

MAX_PATHS = 4096
_MOST_ATTEMPTS = 1000  # each follows from something new that has been learnt of the env


class Entry(NamedTuple):
    """A method of the outermost layer. For `step`, also the dtype and the shape of its action."""

    method: str
    dtype: np.dtype | None = None
    shape: tuple[int, ...] = ()

    def action(self, numbers: np.ndarray) -> Value:
        """Return the action as an env is given it."""
        action = numbers.reshape(self.shape).astype(self.dtype)
        return action if self.shape else action.item()


class NotCompiled(Exception):
    """An env has come to something that only Python can run. The message says what, and where."""


class _StartOver(BaseException):  # so that it is not taken for an error of the task
    """The trace has learnt something that it, or the paths so far, should have known."""


class EnvPlan:
    """Args:
        calls: The entries for trials, which come first.
        forms: The tracer's forms of further functions, by their ids.

    Attributes:
        assumed: The paths that the code takes for constants. `...` stands for all keys.
        replaced: The root paths that trials assign to.
        changed: Those whose arrays or containers they change in place.
        reads_results: Whether anything uses what `new_trial` returns.
    """

    def __init__(
        self, state: EnvState, calls: list[TrialCall], fields: Fields, forms: dict[int, Form]
    ) -> None:
        self.state, self.template, self.generators = state, state.template, state.generators
        self.calls, self.fields, self._forms = calls, fields, FORMS | forms
        self.entries: list[Entry] = []
        self._numbers: dict[Entry, int] = {}
        self.looped: set[int] = set()
        self.merged_rounds = None  # lanes part at each branch
        self.stored_names: set[str] = set()
        self.keeps_views: set[int] = set()
        self.replaced: set[Path] = set()
        self.changed: set[Path] = set()
        self.reads_results = self.has_hidden_result = False
        self._running: list[int] = []
        self._traces = 0
        self.clear()

    def clear(self) -> None:
        self.code = EnvCode()
        self.checks = Checks(self.code)
        self.emitters: dict[int, EnvEmitter] = {}
        self.cache = Cache(self._forms)
        self.guards = Guards()
        self.assumed: set[Path] = set()
        self.exits: list[ir.Exit] = []

    def number_of(self, entry: Entry) -> int:
        if (number := self._numbers.get(entry)) is None:
            number = self._numbers[entry] = len(self.calls) + len(self.entries)
            self.entries.append(entry)
        return number

    # Changes to what paths mean

    def start_over(self) -> None:
        self.clear()
        if self._running:
            raise _StartOver

    def outdate(self, paths: Iterable[Path]) -> None:
        if any(is_among(path, self.assumed) for path in paths):
            self.start_over()

    def add_root(self, path: Path) -> None:
        """Make an attribute or an item of the template part of the state."""
        if path not in self.state.slots:
            partner = {Marker.CURRENT: Marker.BUILDER, Marker.BUILDER: Marker.CURRENT}.get(path[1])
            paths = [path, (path[0], partner, path[2])] if partner else [path]
            values = {each: self.state.in_template(each) for each in paths}
            with self.state.adding(paths):
                assign(self.state, list(range(len(self.state.values))), values)
            self.outdate([path])

    def add_builder(self, path: Path) -> None:
        """Note that a task of a schedule has this array."""
        if path not in self.state.builders:
            self.state.builders.add(path)
            self.outdate([path])

    def promote(self, value: Value) -> None:
        """Give each env its own copy of one of the template's arrays or containers."""
        state, template, path = self.state, self.template, self.state.origins[id(value)]
        while isinstance(template.get(path[:-1]), (list, tuple)):
            path = path[:-1]
        parts = [(path, template.get(path))]
        for at, part in parts:
            parts += [
                ((*at, key), item)
                for key, item in items_of(part)
                if type(item) in (*SEQUENCES, dict, np.ndarray)
            ]
        if state.has_references(path) or not template.owns_alone(path):
            raise Unplannable(f"it changes {name_of(path)} in place, which is also kept under another name")
        rows = list(range(len(state.values)))
        if path in state.slots:  # only the envs that have not replaced it
            original = state.number_of(("object", path))
            rows = np.flatnonzero(state.values[:, state.slots[path].place + 1] == original).tolist()
        with state.adding([path]):
            state.promoted.update(id(part) for _, part in parts)
            assign(state, rows, {path: self.template.get(path)})
        self.start_over()

    def note_effects(self, flush: Flush, written: Iterable[Path]) -> None:
        """Note what a trial does to the state, on which its callers may rely."""
        if self._running[-1] < len(self.calls):
            news = (set(written) - self.replaced) | (flush.changed - self.changed)
            self.replaced.update(written)
            self.changed |= flush.changed
            self.outdate((*path, HELD) for path in news)

    # Tracing

    def extend(self, entry: Entry, row: int) -> None:
        """Add the path that an env takes, for which its row has the action. Raises NotCompiled."""
        raise_interruption()
        with (
            self.generators.diverting_global(),
            np.errstate(all="raise", under="ignore"),
            warnings.catch_warnings(),
        ):
            warnings.simplefilter("error", DeprecationWarning)
            for _ in range(_MOST_ATTEMPTS):
                if self._attempt(self.number_of(entry), row):
                    return
        raise NotCompiled("Its state keeps changing its form.")

    def _attempt(self, entry: int, row: int) -> bool:
        state, code, paths = self.state, self.code, len(self.exits)
        state.copy_rows([row], [state.scratch])
        state.streams[state.scratch], self.has_hidden_result = state.streams[row], False
        self._seek(event_stream(state.values[row, Place.EVENTS]))
        try:
            self._trace(entry)
        except _StartOver:
            return False
        except NotCompiled:
            if not self.has_hidden_result:
                raise
            self.reads_results = True
            self.clear()
            return False
        if code is self.code and paths == len(self.exits):
            raise NotCompiled("An integer overflows or exceeds 2**53, or a result is not finite.")
        return True

    def _seek(self, stream: int) -> None:
        *key, column = self.state.streams[self.state.scratch].tolist()
        self.generators.start(tuple(key), column, stream)

    def run_trial(self, call: TrialCall) -> None:
        """Start a trial in the row that is being traced: on the machine, or else by adding its path."""
        state, place = self.state, Place.COUNTERS + call.entry
        if call.entry in self._running:
            raise Unplannable("a trial starts another trial of the same task")
        trial = state.values.item(state.scratch, place)
        status, _ = threads.local.env_machine.run_unchecked(self.code, state, None, call.entry, state.scratch)
        if status != Status.DONE:
            state.values[state.scratch, place] += 1
            self._seek(trial_stream(call.entry, trial, False))
            self._trace(call.entry)
        self._seek(trial_stream(call.entry, trial, True))

    def _trace(self, entry: int) -> None:
        t = Trace(cast(Value, self), self.state.scratch, EnvHeap)
        heap = cast(EnvHeap, t.heap)
        self._running.append(entry)
        try:
            results = self._run(t, entry)
            flush = Flush(heap)
            self.note_effects(flush, heap.written)
            schedule = Schedule(t.graph)
            stores, results = (
                [ir.Move(place, schedule.operand(node), tag) for place, node, tag in each]
                for each in (flush.stores, results)
            )
            end = ir.Exit(
                stores, results, sorted(heap.read_roots, key=repr), list(heap.touched | flush.changed)
            )
            schedule.blocks[-1].end = end
            self._add_path(entry, schedule.blocks, end)
        except Aliased:
            self.keeps_views |= heap.copied_in
            self.start_over()
        except Disagreement:
            self.start_over()
        except NotCompiled:
            raise
        except Exception as error:
            what = reason_for(error)
            raise NotCompiled(
                f"{t.where}: {what.rstrip('.')}." if t.where else f"{what.rstrip('.')}."
            ) from error
        finally:
            self._running.pop()
            vars(t).clear()  # its parts refer back to it, and would wait for the collector

    def _run(self, t: Trace, entry: int) -> list[Value]:
        if entry < len(self.calls):
            t.call(TrialCall.run, (self.calls[entry],), {})
            return []
        own, state = self.entries[entry - len(self.calls)], self.state
        method = t.get_attribute(self.template.env, own.method)
        if own.dtype is None:
            return self.fields.of_reset(t, t.call(method, (), {}))
        numbers = state.values[state.scratch, state.action]
        node = t.graph.node(Op.LOAD, n=numbers.size, extra=state.action.start)
        node.continuous = own.dtype.kind == "f" and bool(own.shape)
        return self.fields.of_step(t, t.call(method, (t.wrap(Reg(own.action(numbers), node)),), {}))

    def _add_path(self, entry: int, path: list[ir.Block], end: ir.Exit) -> None:
        if entry not in self.emitters:
            self.emitters[entry] = EnvEmitter(self.code, entry)
        if self.emitters[entry].has(path):
            return
        self._traces += 1
        if len(self.exits) >= MAX_PATHS or self._traces > 4 * MAX_PATHS:
            raise Unplannable(
                "its branches combine into thousands of paths. Replace an `if` per element by array "
                "operations, such as np.where"
            )
        self.emitters[entry].add_path(path)
        self.exits.append(end)
        self.checks.counts.append(0)
