"""A task's plan: the paths through `new_trial` that trials have taken so far, compiled for the machine."""

import gc
import warnings
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from neurogym_fast._compiler.budget import Budget, OverBudget
from neurogym_fast._compiler.check_schedule import Checks
from neurogym_fast._compiler.guards import Guards
from neurogym_fast._compiler.ir import Leaf
from neurogym_fast._compiler.lowering.emit import Emitter, Way
from neurogym_fast._compiler.lowering.outputs import Request, lay_out_outputs, trace_request
from neurogym_fast._compiler.lowering.paths import lower_fallback, lower_trial
from neurogym_fast._compiler.lowering.stores import make_room
from neurogym_fast._compiler.state import Slot, State
from neurogym_fast._compiler.tracer.branches import Revised
from neurogym_fast._compiler.tracer.graph import Aliased, Unplannable, reason_for
from neurogym_fast._compiler.tracer.heap import COPIES, KEYS, Cache, NotKept, is_among
from neurogym_fast._compiler.tracer.new_trial import keyword_path as keyword_path
from neurogym_fast._compiler.tracer.new_trial import trace_new_trial
from neurogym_fast._compiler.tracer.trace import Trace
from neurogym_fast._compiler.tracer.values import Value
from neurogym_fast._random.stand_ins import Generators
from neurogym_fast._runtime.call_outs import raise_interruption
from neurogym_fast._runtime.columns import Key
from neurogym_fast._runtime.program import Code
from neurogym_fast._runtime.unfinished_trials import UnfinishedTrials
from neurogym_fast._template.template import MISSING, Path, Template


class NeedsLoop(Exception):
    """A unit of the template cannot be planned."""

    def __init__(self, unit: int, reason: str) -> None:
        super().__init__(reason)
        self.unit = unit


class NeedsKeeping(NeedsLoop):
    """It can be planned once the state keeps the array or the container at `path`."""

    def __init__(self, unit: int, reason: str, cause: NotKept) -> None:
        super().__init__(unit, reason)
        self.path, self.is_in_place = cause.path, cause.is_in_place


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
        keywords: dict[str, Value],
        listed: frozenset[str],
        state: State,
        generators: Generators,
        shapes: list[tuple[int, ...]],
        looped: set[int],
        add_slot: Callable[[Path], Slot],
        invalidate: Callable[[list[Path]], None],
        request: Request | None = None,
    ) -> None:
        self.request, self.listed = request, listed
        self.template, self.keywords, self.state, self.generators = template, keywords, state, generators
        self.shapes, self.looped, self.add_slot, self._invalidate = shapes, looped, add_slot, invalidate
        self.stored_names: set[str] = set()
        self.pauses_collector = False
        self.keeps_views: set[int] = set()  # the units that write to drawn parts of their arrays
        self.merged_rounds: dict[Path, int] | None = {}  # see `Branches`
        self.clear()

    def clear(self) -> None:
        self.code = Code()
        self.unfinished = UnfinishedTrials(self.code)
        self.checks = Checks(self.code)
        self.emitter = Emitter(self.code, self.unfinished)
        self.cache = Cache()
        self.guards = Guards()
        self.leaves: list[Leaf] = []
        self._assumed: set[Path] = set()
        self._units: defaultdict[int, tuple[set[Path], list[Way]]] = defaultdict(lambda: (set(), []))
        self._budget = Budget(self)

    def is_assumed(self, path: Path) -> bool:
        return is_among(path, self._assumed)

    def drop(self, paths: list[Path]) -> bool:
        """Forget the tasks that have assumed something of these paths. Return whether there were any."""
        paths = self._with_new_keys(paths)
        if not any(map(self.is_assumed, paths)):
            return False
        for unit, (assumed, _) in list(self._units.items()):
            if any(is_among(path, assumed) for path in paths):
                del self._units[unit]
        if self._units:
            self.emitter.keep_only([way for _, ways in self._units.values() for way in ways])
            self._assumed = set().union(*(assumed for assumed, _ in self._units.values()))
        else:
            self.clear()
        return True

    def _with_new_keys(self, paths: list[Path]) -> list[Path]:
        return paths + [
            (*path[:-1], KEYS) for path in paths if path[0] >= 0 and self.template.get(path) is MISSING
        ]

    def extend(self, row: int, key: Key, column: int, trial: int) -> None:
        """Add the path that this trial takes from the state in `row`, or raise NeedsLoop."""
        # A trace makes thousands of objects that live until its end, which collections would only scan.
        self.pauses_collector = gc.isenabled()
        gc.disable()
        try:
            while not self._trace(row, key, column, trial):
                pass
        finally:
            self.resume_collector()

    def resume_collector(self) -> None:
        if self.pauses_collector:
            gc.enable()
        self.pauses_collector = False

    def explain_fault(self, row: int, key: Key, column: int, trial: int) -> None:
        """Raise NeedsLoop for a trial that the machine could not finish, unless another plan might."""
        raise_interruption()
        self._trace(row, key, column, trial, faulted=True)

    def _trace(self, row: int, key: Key, column: int, trial: int, faulted: bool = False) -> bool:
        t, code = Trace(self, row), self.code
        try:
            with (
                self.generators.diverting_global(),
                np.errstate(all="raise", under="ignore"),
                warnings.catch_warnings(),
            ):
                warnings.simplefilter("error", DeprecationWarning)
                self.generators.start(key, column, trial)
                traced = trace_new_trial(t)
                described = trace_request(t, self.request, traced) if traced and self.request else {}
                if faulted:
                    raise Unplannable("an integer overflows or exceeds 2**53, or a result is not finite")
                t.heap.check_key_orders()
                changed = make_room(t)
                self._invalidate(changed)
                if self.code is not code or any(
                    is_among(path, t.heap.assumed) for path in self._with_new_keys(changed)
                ):
                    return False
                if traced:
                    path, leaf = lower_trial(t, traced, *lay_out_outputs(t, described))
                    self._budget.spend(t, trial)
                    way = self.emitter.add_path(path)
                    self.leaves.append(leaf)
                    self.checks.counts.append(0)
                else:
                    way = self.emitter.add_path(lower_fallback(t))
                self._assumed |= t.heap.assumed
                self._units[t.unit][0].update(t.heap.assumed)
                self._units[t.unit][1].append(way)
        except Aliased:
            self.keeps_views |= t.heap.copied_in
            self._invalidate([(unit, COPIES) for unit in t.heap.copied_in])
            return False
        except Revised as revision:
            if isinstance(revision.__cause__, NotKept):
                raise self._failure(t, revision.__cause__) from None
            self._revise({revision.site: revision.rounds})
            return False
        except Exception as error:
            if t.branches.merged and not isinstance(error, (NotKept, OverBudget)):
                self._revise(dict.fromkeys(t.branches.merged, 0))
                return False
            raise self._failure(t, error) from error
        finally:
            vars(t).clear()  # its parts refer back to it, and would wait for the collector
        return True

    def _revise(self, rounds: dict[Path, int]) -> None:
        assert self.merged_rounds is not None
        self.merged_rounds |= rounds
        self._invalidate(list(rounds))

    def _failure(self, t: Trace, error: Exception) -> NeedsLoop:
        name, place = type(self.template.layers[t.unit]).__name__, f"{t.where}: " if t.where else ""
        reason = f"{name} runs in the per-trial loop. {place}{reason_for(error).rstrip('.')}"
        return (
            NeedsKeeping(t.unit, reason, error)
            if isinstance(error, NotKept)
            else NeedsLoop(t.unit, f"{reason}.")
        )
