"""A task's plan: the paths through `new_trial` that trials have taken so far, compiled for the machine."""

import gc
import warnings
from collections import Counter
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from neurogym_fast._base.errors import warn
from neurogym_fast._base.layers import first_with
from neurogym_fast._compiler.check_schedule import FIRST_TRIALS, Checks
from neurogym_fast._compiler.guards import Guards
from neurogym_fast._compiler.lowering.outputs import Output, Request, lay_out_outputs, trace_description
from neurogym_fast._compiler.state import KEYWORDS, LOST, Record, State, encode
from neurogym_fast._compiler.tracer import write_recorder
from neurogym_fast._compiler.tracer.graph import Aliased, Constants, Unplannable
from neurogym_fast._compiler.tracer.heap import COPIES, is_among, is_output
from neurogym_fast._compiler.tracer.symbols import is_numeric
from neurogym_fast._compiler.tracer.trace import Reached, Trace
from neurogym_fast._compiler.tracer.values import Sym, Table, find
from neurogym_fast._random.stand_ins import Generators
from neurogym_fast._runtime.program import Code, Op
from neurogym_fast._runtime.unfinished_trials import UnfinishedTrials
from neurogym_fast._template.template import MISSING, Path, Template

MAX_PATHS = 4096  # of one task
# A task has far too many paths if, of its first EARLY_PATHS, fewer than this have been taken twice.
EARLY_PATHS, EARLY_REPEATS = 200, 5


class NeedsLoop(Exception):
    """A unit of the template cannot be planned."""

    def __init__(self, unit: int, reason: str) -> None:
        super().__init__(reason)
        self.unit = unit


def mismatch(unit: int, reason: str) -> NeedsLoop:
    """Warn that a planned trial was not the per-trial loop's, and return what ends the plan."""
    warn(
        f"{reason} The task runs in Python from here on, but earlier batches may hold wrong trials. "
        "engine='eager' gives the right ones. Unless the task has hidden state, please report this."
    )
    return NeedsLoop(unit, reason)


def keyword_path(name: str, value: Any) -> Path | None:
    """Return the slot for a keyword of `new_trial`. Numbers get one, so new values need no new plan."""
    return (KEYWORDS, name, type(value)) if type(value) is not np.ndarray and is_numeric(value) else None


class Leaf:
    """What Python needs to know of a path: its unit, the slots that it reads and writes, and its outputs."""

    def __init__(self, unit: int, loaded: list[Path], stored: list[Path], outputs: list[Output]) -> None:
        self.unit, self.loaded, self.stored, self.outputs = unit, loaded, stored, outputs


class Plan:
    """The plan for one template and one set of keywords.

    Args:
        add_slot: Makes a path part of the state.
        invalidate: Called with paths whose meaning has changed, for all plans that share the state.
        request: What else to compute for each trial.
    """

    def __init__(
        self,
        template: Template,
        keywords: dict[str, Any],
        state: State,
        generators: Generators,
        shapes: list[tuple[int, ...]],
        looped: set[int],
        add_slot: Callable[[Path], Any],
        invalidate: Callable[[list[Path]], None],
        request: Request | None = None,
    ) -> None:
        self.request = request
        self.template, self.keywords, self.state, self.generators = template, keywords, state, generators
        self.shapes, self.looped, self.add_slot, self._invalidate = shapes, looped, add_slot, invalidate
        self.stored_names: set[str] = set()
        self.pauses_collector = False
        self.keeps_views: set[int] = set()  # the units that write to drawn parts of their arrays
        self.clear()

    def clear(self) -> None:
        self.code = Code()
        self.unfinished = UnfinishedTrials(self.code)
        self.checks = Checks(self.code)
        self.constants = Constants(self.code)
        self.guards = Guards()
        self.outside: dict[int, Any] = {}
        self.lookups: dict[Any, Any] = {}  # what traces have learnt about classes
        self.interpreted: set[Any] = set()  # functions that have no form of the tracer's own
        self.leaves: list[Leaf] = []
        self._assumed: set[Path] = set()
        self._paths: Counter[int] = Counter()
        # By the values at the branches so far: the instructions that follow, and where they end.
        self._runs: dict[tuple[float, ...], tuple[int, int]] = {}

    def is_assumed(self, path: Path) -> bool:
        return is_among(path, self._assumed)

    def extend(self, key: tuple[int, ...], row: int, trial: int) -> None:
        """Add the path that this trial takes, or raise NeedsLoop."""
        # A trace makes thousands of objects that live until its end, which collections would only scan.
        self.pauses_collector = gc.isenabled()
        gc.disable()
        try:
            while not self._trace(key, row, trial):
                pass
        finally:
            self.resume_collector()

    def resume_collector(self) -> None:
        if self.pauses_collector:
            gc.enable()
        self.pauses_collector = False

    def explain_fault(self, key: tuple[int, ...], row: int, trial: int) -> None:
        """Raise NeedsLoop for a trial that the machine could not finish, with the line if Python raises."""
        self._trace(key, row, trial, faulted=True)

    def _trace(self, key: tuple[int, ...], row: int, trial: int, faulted: bool = False) -> bool:
        t, code = Trace(self, row), self.code
        try:
            with (
                self.generators.diverting_global(),
                np.errstate(all="raise", under="ignore"),
                warnings.catch_warnings(),
            ):
                warnings.simplefilter("error", DeprecationWarning)
                self.generators.start(key, row, trial)
                result = self._interpret(t)
                if faulted:
                    raise Unplannable("an integer overflows or exceeds 2**53, or a result is not finite")
                t.heap.check_key_orders()
                changed = self._note_writes(t)
                self._invalidate(changed)
                if self.code is not code or any(is_among(path, t.heap.assumed) for path in changed):
                    return False
                self._add(t, self._lay_out(t, *result) if result else (Op.LOOP, *[0] * 8))
        except Aliased:
            self.keeps_views |= t.heap.copied_in
            self._invalidate([(unit, COPIES) for unit in t.heap.copied_in])
            return False
        except Exception as error:
            what = (
                str(error) if isinstance(error, Unplannable) else f"it raises {type(error).__name__}: {error}"
            )
            name = type(self.template.layers[t.unit]).__name__
            place = f"{t.where}: " if t.where else ""
            raise NeedsLoop(
                t.unit, f"{name} runs in the per-trial loop. {place}{what.rstrip('.')}."
            ) from error
        finally:
            vars(t).clear()  # its parts refer back to it, and would wait for the collector
        return True

    def _interpret(self, t: Trace) -> tuple[Any, Any, dict[Any, Any]] | None:
        """Return the canvases of `ob` and `gt` and the description, or None on reaching a looped unit."""
        keywords = {
            name: t.heap.load(path) if (path := keyword_path(name, value)) else t.heap.adopt(value)
            for name, value in self.keywords.items()
        }
        env = self.template.env
        try:
            trial = t.call(t.get_attribute(first_with(env, "new_trial"), "new_trial"), (), keywords)
            task = t.get_attribute(env, "unwrapped")
        except Reached:
            return None
        task = t.force(task) if isinstance(task, Sym) else task
        arrays = [self._shown(t, task, name) for name in ("ob", "gt")]
        if any(array is MISSING for array in arrays):
            raise Unplannable(
                "some of its trials build no ob or no gt. Call add_ob and set_groundtruth in each"
            )
        ob, gt = (
            write_recorder.finished(t, *each) for each in zip(("ob", "gt"), arrays, self.shapes, strict=True)
        )
        if t.node(ob.length) is not t.node(gt.length):
            t.require(t.operate(np.equal, ob.length, gt.length))
        if self.request is None:
            return ob, gt, {}
        described, refusal = trace_description(t, self.request, task, trial), self.request.refusal
        read = t.heap.assumed | t.heap.loaded.keys()
        if refusal and (reason := refusal(self.template, read, t.heap.written.keys())):
            raise Unplannable(reason)
        return ob, gt, described

    def _shown(self, t: Trace, task: Any, name: str) -> Any:
        """Return what `shown_array` would after this trial, or MISSING if the trial has not built it."""
        layer = self.template.env
        while isinstance(layer, gym.Wrapper):
            path = (*self.template.paths[id(layer)], name)
            if t.class_attribute(type(layer), name) is not MISSING:
                return t.get_attribute(layer, name)
            if (own := t.heap.read(layer, name)) is not MISSING and own is not None:
                return t.heap.written.get(path, MISSING)
            layer = t.get_attribute(layer, "env")
            layer = t.force(layer) if isinstance(layer, Sym) else layer
        return t.heap.written.get((*self.template.paths[id(task)], name), MISSING)

    def _encoded(self, t: Trace, value: Any) -> tuple[Any, Any]:
        """Return the gathered tag and number of a value that a trial leaves behind."""
        value = t.settled(value)
        if type(value) is Table:
            pairs = [encode(entry, self.template) for entry in value.entries]
            return Table(value.keys, [tag for tag, _ in pairs]), Table(
                value.keys, [number for _, number in pairs]
            )
        if isinstance(value, Sym):
            return encode(value.value, self.template)[0], value
        if isinstance(value, write_recorder.View) and type(value.value) is not np.ndarray:
            return self._encoded(t, value.read())
        return (LOST, 0) if find(Sym, value) else encode(value, self.template)

    def _note_writes(self, t: Trace) -> list[Path]:
        """Make room in the state for what the trial wrote. Return the paths that this gives a new meaning."""
        changed, state = [], self.state
        for path, value in t.heap.written.items():
            if is_output(path):
                if path not in state.lost:
                    state.lost.add(path)
                    state.changed.add(path[:-1])
                    changed.append(path)
                continue
            tag, _ = self._encoded(t, value)
            if path not in state.slots:
                self.add_slot(path)
                changed.append(path)
            for each in set(tag.entries) if type(tag) is Table else [tag]:
                if state.allow(state.slots[path], each):
                    changed.append(path)
        return changed

    def _lay_out(
        self, t: Trace, ob: write_recorder.Canvas, gt: write_recorder.Canvas, described: dict[Any, Any]
    ) -> tuple[int, ...]:
        stores, lost, state = [], set(), self.state
        outputs, packed = lay_out_outputs(t, described)
        for path, value in t.heap.written.items():
            tag, number = (LOST, 0) if is_output(path) else self._encoded(t, value)
            if LOST in (tag.entries if type(tag) is Table else [tag]):
                lost.add(path)
            if not is_output(path):
                slot = state.slots[path]
                stores.append((slot.place, t.node(number)))
                if slot.tag_place is None:
                    t.heap.assumed.add(path)
                else:
                    stores.append((slot.tag_place, t.node(t.apply(slot.tags.index, tag))))
        record: Record = state.record(frozenset(lost), t.heap.loaded)
        stores.append((record.trial_place, t.graph.node(Op.TRIAL_NUMBER)))
        for path, (tag, place) in record.loaded.items():
            if tag[0] == "number":
                stores.append((place, t.graph.node(Op.LOAD, extra=state.slots[path].place)))

        self._count_path(t.unit)
        layers = [(each.lay_out(), each.value.dtype == np.float32) for each in (ob, gt)]
        addresses = [(place, t.graph.address(node)) for place, node in stores]
        number = self.code.add_leaf(
            t.graph.address(t.node(ob.length)), layers[0], layers[1], addresses, packed, FIRST_TRIALS
        )
        self.checks.counts.append(0)
        self.unfinished.add_leaf([item for run, _ in t.graph.runs for item in run] + t.graph.pending)
        self.leaves.append(
            Leaf(t.unit, list(t.heap.loaded), [p for p in t.heap.written if p not in lost], outputs)
        )
        return (Op.LEAF, *[0] * 7, number)

    def _count_path(self, unit: int) -> None:
        self._paths[unit] += 1
        hopeless = self._paths[unit] == EARLY_PATHS and (
            sum(leaf.unit == unit and n > 1 for leaf, n in zip(self.leaves, self.checks.counts, strict=True))
            < EARLY_REPEATS
        )
        if (hopeless and any(self.checks.counts)) or self._paths[unit] > MAX_PATHS:
            raise Unplannable(
                "its branches on draws combine into thousands of paths. Replace an `if` per element or per "
                "step by array operations, such as np.where"
            )

    def _add(self, t: Trace, last: tuple[int, ...]) -> None:
        """Append the part of a trace that the plan does not have yet."""
        taken: tuple[float, ...] = ()
        for run, value in [*t.graph.runs, ([*t.graph.pending, last], 0.0)]:
            known = self._runs.get(taken)
            if known is None:
                first = self.code.add_instructions(run)
                if taken:
                    self.code.add_case(self._runs[taken[:-1]][1], taken[-1], first)
                self._runs[taken] = hash(tuple(run)), first + len(run) - 1
            elif known[0] != hash(tuple(run)):
                raise Unplannable("the machine and Python disagree about which way a branch goes")
            taken += (value,)
        self._assumed |= t.heap.assumed
