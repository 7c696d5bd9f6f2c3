"""The `with` blocks that only silence warnings. The machine gives none, so they concern the trace alone."""

from __future__ import annotations

import warnings
from contextlib import ExitStack
from typing import TYPE_CHECKING

import numpy as np

from neurogym_fast._compiler.frontend.interpreter import Partial
from neurogym_fast._compiler.tracer.graph import Unplannable
from neurogym_fast._compiler.tracer.values import Form, Hidden, Value

if TYPE_CHECKING:
    from neurogym_fast._compiler.tracer.trace import Trace

_IN_A_TRACE = {"ignore": "ignore", "warn": "raise", None: None}


class Quiet(Hidden):
    """Stands for `np.errstate` with these settings, or without any for `warnings.catch_warnings`."""

    def __init__(self, settings: dict[str, Value], restores_filters: bool) -> None:
        self.settings, self.restores_filters, self.undo = settings, restores_filters, ExitStack()

    def attribute(self, name: str) -> Partial:
        return Partial({"__enter__": _enter, "__exit__": _exit}[name], (self,), {})


def _enter(t: Trace, block: Quiet) -> None:
    block.undo.enter_context(np.errstate(**block.settings))
    t.quiet_blocks.append(block)


def _exit(t: Trace, block: Quiet, *error: Value) -> None:
    t.quiet_blocks.pop()
    block.undo.close()


def _errstate(t: Trace, **settings: Value) -> Quiet:
    settings = t.fixed(settings)
    if not _IN_A_TRACE.keys() >= set(settings.values()):
        raise Unplannable('it has np.errstate do something other than "ignore" or "warn"')
    return Quiet({name: _IN_A_TRACE[how] for name, how in settings.items()} | {"under": "ignore"}, False)


def _catch_warnings(t: Trace, *, action: Value = None, category: Value = Warning, **others: Value) -> Quiet:
    if t.fixed(action) not in (None, "ignore") or any(t.fixed(others).values()):
        raise Unplannable("it records warnings, or does something other than ignore them")
    return Quiet({"all": "ignore"} if action else {}, True)


def _filter(t: Trace, action: Value, *args: Value, **kwargs: Value) -> None:
    blocks = [block for block in t.quiet_blocks if block.restores_filters]
    if t.fixed(action) != "ignore" or not blocks or blocks[-1] is not t.quiet_blocks[-1]:
        raise Unplannable('it filters warnings other than by "ignore", right inside warnings.catch_warnings')
    blocks[-1].undo.enter_context(np.errstate(all="ignore"))


_FORMS: dict[object, Form] = {
    _enter: _enter,
    _exit: _exit,
    np.errstate: _errstate,
    warnings.catch_warnings: _catch_warnings,
    warnings.simplefilter: _filter,
    warnings.filterwarnings: _filter,
}
SPECIAL = {id(function): form for function, form in _FORMS.items()}
