"""What a trace does at an `if` or a `while` that depends on draws.

Usually it goes the traced trial's way, and other trials get other paths. In a loop, those would multiply. So
a jump that one trace meets often is *merged*: both its arms are traced, each from the same start, and the
machine skips the one that a trial does not take. A `while` loop is merged by unrolling it.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable
from contextlib import ExitStack
from typing import TYPE_CHECKING

import numpy as np

from neurogym_fast._compiler.frontend.control_flow import Fork, fork_at
from neurogym_fast._compiler.frontend.interpreter import ARRIVED, RETURNED, Frame
from neurogym_fast._compiler.ir import Source
from neurogym_fast._compiler.tracer.debug_info import place_of, task_line
from neurogym_fast._compiler.tracer.graph import Merge, Region, Unplannable
from neurogym_fast._compiler.tracer.journal import Journal
from neurogym_fast._compiler.tracer.merging import Arm, Merger
from neurogym_fast._compiler.tracer.values import Iter, Sym, Table, Value, concrete
from neurogym_fast._template.template import Path

if TYPE_CHECKING:
    from neurogym_fast._compiler.tracer.trace import Trace

OFTEN = 4  # branches at one place, in one trace
FIRST_ROUNDS, MOST_ROUNDS = 8, 128  # of a merged `while` loop


class Revised(BaseException):  # so that it is not taken for an error of the task
    """A place in the code is to be merged with so many rounds of unrolling. With 0, it cannot be merged."""

    def __init__(self, site: Path, rounds: int) -> None:
        self.site, self.rounds = site, rounds


class Branches:
    """The branches of one trace.

    Args:
        rounds: As in `Revised`, for each place that the plan has decided on. With None, nothing is merged.

    Attributes:
        merged: The places that this trace has merged.
    """

    def __init__(self, t: Trace, rounds: dict[Path, int] | None) -> None:
        self._t, self._rounds = t, rounds
        self.merged: set[Path] = set()
        self._causes: defaultdict[Path, set[Hashable]] = defaultdict(set)
        self._open: list[tuple[Frame, int]] = []  # the jumps whose arms are running
        self._outermost: Path = ()
        self._lines: list[Source | None] = []
        t.graph.on_branch = lambda: self._lines.append(t.source())

    @property
    def busiest(self) -> str:
        """The line at which this trace has branched most."""
        counts = Counter(filter(None, self._lines))
        return place_of(counts.most_common(1)[0][0]) if counts else ""

    def take(self, frame: Frame, value: Value, if_true: int, if_false: int) -> int:
        """Return the instruction at which a frame goes on after a conditional jump, or RETURNED."""
        t = self._t
        condition = t.as_truth(value)
        if isinstance(condition, Sym) and self.merges_here(condition):
            fork = fork_at(frame.linked, frame.pc - 1)
            if fork.can_merge:
                return self._merge(frame, fork, condition, (if_true, if_false))
            if self._open and fork.raising is not None:
                return self._only(condition, if_true, if_false, fork.raising)
        return if_true if t.force(condition) else if_false

    def merges_here(self, condition: Value, is_jump: bool = True) -> bool:
        """Decide for the running instruction, which is about to branch."""
        frame = self._t.frames[-1]
        if self._open or self._rounds is None or not task_line(frame):
            return bool(self._open)
        site = self._t.unit, (frame.linked, frame.pc)
        if self._rounds.get(site) == 0:
            return False
        self._t.heap.assumed.add(site)
        if site in self._rounds:
            self.merged.add(site)
            self._outermost = site
            return True
        self._causes[site].add(condition.keys if type(condition) is Table else condition.node)
        if len(self._causes[site]) == OFTEN and (
            not is_jump or fork_at(frame.linked, frame.pc - 1).can_merge
        ):
            raise Revised(site, FIRST_ROUNDS)
        return False

    def _only(self, condition: Value, if_true: int, if_false: int, excluded: int) -> int:
        """Go on with one arm. Trials that would take the other fault."""
        self._t.require(self._t.negate(condition) if excluded == if_true else condition)
        return if_false if excluded == if_true else if_true

    def _merge(self, frame: Frame, fork: Fork, condition: Value, starts: tuple[int, int]) -> int:
        t, site, jump = self._t, self._outermost, (frame, frame.pc)
        assert self._rounds is not None
        if fork.looping is not None and self._open.count(jump) == (rounds := self._rounds[site]):
            if not t.graph.region.is_idle and starts[not concrete(condition)] == fork.looping:
                raise Revised(site, 2 * rounds if rounds < MOST_ROUNDS else 0)
            return self._only(condition, *starts, fork.looping)
        on, is_idle, taken = t.node(condition), t.graph.region.is_idle, int(not concrete(condition))
        source = t.graph.source()
        self._open.append(jump)
        try:
            first, second = (self._trace_arm(frame, starts[i], fork, is_idle or i != taken) for i in (0, 1))
            frame.pc = jump[1]
            merge = Merge(on, (first.region, second.region), [], source)
            Merger(t, merge, (first, second), taken).finish(frame)
        except Exception as error:
            raise Revised(site, 0) from error
        finally:
            self._open.pop()
        t.graph.region.events.append(merge)
        return RETURNED if fork.join is None else fork.join

    def _trace_arm(self, frame: Frame, start: int, fork: Fork, is_idle: bool) -> Arm:
        """Run an arm, and undo what it has done."""
        t, heap, around = self._t, self._t.heap, self._t.graph.region
        variables, stack, written, outer = (
            frame.variables[:],
            frame.stack[:],
            dict(heap.written),
            heap.journal,
        )
        region = t.graph.region = Region(is_idle)
        region.has_guesses = around.has_guesses
        journal = heap.journal = Journal(t)
        with ExitStack() as contexts:
            contexts.enter_context(Iter.fenced())
            if is_idle and not around.is_idle:
                contexts.enter_context(t.generators.rewinding())
                contexts.enter_context(np.errstate(all="ignore"))
            if frame.run_arm(start, fork.join) != (RETURNED if fork.join is None else ARRIVED):
                raise Unplannable("an arm ends early")
        arm = Arm(region, journal, frame.variables[:], frame.stack[:], heap.written)
        journal.swap()
        region.is_closed = True
        frame.variables[:], frame.stack[:], heap.written = variables, stack, written
        t.graph.region, heap.journal = around, outer
        if outer:
            outer.born |= journal.born
        return arm
