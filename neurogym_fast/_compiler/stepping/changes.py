"""Takes into the state what Python has done to an env, or how a separately built env differs."""

from collections import deque
from types import FunctionType

import numpy as np

from neurogym_fast._compiler.stepping.decoding import Instance
from neurogym_fast._compiler.stepping.encoding import assign
from neurogym_fast._compiler.stepping.plan import EnvPlan
from neurogym_fast._compiler.stepping.state import ARRAYS, Marker, name_of
from neurogym_fast._compiler.tracer.graph import Unplannable
from neurogym_fast._compiler.tracer.values import ATOMS, Value, identity
from neurogym_fast._random.stand_ins import stand_in_of
from neurogym_fast._template.fingerprints import Fingerprint
from neurogym_fast._template.inspection import same
from neurogym_fast._template.template import MISSING, Path, is_sealed, items_of

_BOOKKEEPING = frozenset({"spec", "_cached_spec", "_saved_kwargs", "clock"})


def absorb(plan: EnvPlan, instance: Instance, rows: list[int]) -> None:
    """Give these rows the state of a Python env, or raise Unplannable."""
    state, template = plan.state, plan.template
    for path, own in instance.objects.items():
        model = template.get(path)
        if not any(id(template.get(path[:end])) in state.promoted for end in range(2, len(path) + 1)):
            _compare(plan, instance, path, own, model)
    origins = {
        id(own): path
        for path, own in instance.objects.items()
        if id(template.get(path)) not in state.promoted
    }
    assign(state, rows, {path: instance.get(path) for path in state.root_paths()}, origins)


def _compare(plan: EnvPlan, instance: Instance, path: Path, own: Value, model: Value) -> None:
    """Make slots for all in which one of the instance's objects differs from the template's."""
    state = plan.state

    def is_as_before(new: Value, old: Value) -> bool:
        if type(old) in ATOMS or old is MISSING:
            return identity(new) == identity(old)
        return type(new) is type(old) and new is instance.objects.get(state.origins.get(id(old), ()), old)

    if type(own) is not type(model):
        raise Unplannable(f"its envs have different kinds of {name_of(path)}")
    if (rng := stand_in_of(own)) is not None:
        if rng._is_seeded():
            raise Unplannable(f"it has seeded {name_of(path)}")
    elif isinstance(own, (list, tuple, deque)):
        if len(own) != len(model) or not all(map(is_as_before, own, model)):
            plan.promote(model)
    elif type(own) is np.ndarray:
        if not same(own, model):
            plan.promote(model)
    elif isinstance(own, FunctionType) or is_sealed(own):
        if not (same(own, model) or Fingerprint(own).digest == Fingerprint(model).digest):
            raise Unplannable(f"its envs differ in {name_of(path)}, which is a {type(own).__name__}")
    elif id(model) in plan.template.paths:
        news, olds = dict(items_of(own)), dict(items_of(model))
        for key in (news | olds).keys() - _BOOKKEEPING:
            if not is_as_before(news.get(key, MISSING), olds.get(key, MISSING)):
                if len(path) == 1 and key in ARRAYS and path[0] in state.schedules:
                    plan.add_builder((*path, key))
                    plan.add_root((state.schedules[path[0]], Marker.CURRENT, key))
                else:
                    plan.add_root((*path, key))
