"""Python's rules for attributes and calls, followed without running code that could have an effect."""

from __future__ import annotations

import enum
import functools
import sys
from abc import ABCMeta
from collections import Counter, OrderedDict, defaultdict
from types import FunctionType, GetSetDescriptorType, MethodType, ModuleType, SimpleNamespace
from typing import TYPE_CHECKING

import numpy as np

from neurogym_fast._base.origins import is_stable, is_stable_class, is_users
from neurogym_fast._compiler.frontend import decoder, interpreter
from neurogym_fast._compiler.frontend.interpreter import Bound, Partial
from neurogym_fast._compiler.tracer import array_building as array_building  # it registers its forms
from neurogym_fast._compiler.tracer import (
    contexts,
    draws,
    functions,
    libraries,
    methods,
    mixed,
    models,
    task_helpers,
)
from neurogym_fast._compiler.tracer.graph import Unplannable, certain
from neurogym_fast._compiler.tracer.values import ATOMS, Lazy, Mixed, Sym, Table, concrete, is_inert
from neurogym_fast._random.stand_ins import StreamGenerator
from neurogym_fast._task import helpers
from neurogym_fast._task.trial import TrialBase
from neurogym_fast._template.template import MISSING

if TYPE_CHECKING:
    from neurogym_fast._compiler.tracer.trace import Trace
    from neurogym_fast._compiler.tracer.values import Arguments, Form, Keywords, Value

_TWINS = {id(method): getattr(helpers, name) for name, method in vars(TrialBase).items() if name[:2] != "__"}
_DATA = ATOMS | {list, tuple, dict, set, frozenset, slice, np.ndarray}
_DESCRIPTORS = (type(dict.get), type(dict.__len__))
_DESCRIBED = (list, dict, str, np.ndarray, OrderedDict, defaultdict)


def class_attribute(t: Trace, cls: type, name: str, after: type | None = None) -> Value:
    try:
        return t.cache.class_attributes[cls, name, after]
    except KeyError:
        pass
    found = t.cache.class_attributes[cls, name, after] = _search_bases(t, cls, name, after)
    return found


def _search_bases(t: Trace, cls: type, name: str, after: type | None) -> Value:
    bases = cls.__mro__ if after is None else cls.__mro__[cls.__mro__.index(after) + 1 :]
    for base in bases:
        stable = is_stable_class(base)
        if not stable or name in base.__dict__:
            value = t.heap.read_name(base, name, stable)
            if value is not MISSING:
                return value
    return MISSING


def get_attribute(t: Trace, instance: Value, name: str) -> Value:
    if type(instance) in t.cache.ordinary and id(instance) in t.heap.paths and type(instance) not in _DATA:
        return _instance_attribute(t, instance, name)
    if type(instance) in (contexts.Quiet, libraries.Frozen):
        return instance.attribute(name)
    if type(instance) is Mixed:
        instance = t.typed(instance)
    if type(instance) is Table and type(t.typed(instance).value) not in _DATA:
        if isinstance(instance.value, tuple) and name in (fields := getattr(instance.value, "_fields", ())):
            return t.get_item(instance, fields.index(name))
        instance = t.force(instance)
    if type(instance) in _DATA or isinstance(instance, (Sym, Lazy, np.dtype)):
        return methods.attribute(t, instance, name)
    if isinstance(instance, ModuleType):
        stable = is_stable(instance.__name__)
        value = t.heap.read_name(vars(instance), name, stable)
        is_lazy = value is MISSING and (stable or instance.__name__.startswith("scipy"))
        return t.heap.adopt(getattr(instance, name)) if is_lazy else _found(value, name)
    if isinstance(instance, type):
        is_enums = issubclass(instance, enum.Enum) and _is_enums_own(t, instance, name)
        if name in ("__name__", "__module__") or is_stable_class(instance) or is_enums:
            return t.heap.adopt(getattr(instance, name))
        return _bind(t, _found(class_attribute(t, instance, name), name), None, instance)
    if type(instance) is super:
        own: Value = instance
        value = class_attribute(t, own.__self_class__, name, after=own.__thisclass__)
        return _bind(t, _found(value, name), own.__self__, own.__self_class__)
    if draws.is_generator(instance):
        return Bound(draws.method(t, instance, name), instance)
    if isinstance(instance, enum.Enum) and _is_enums_own(t, type(instance), name):
        for stored in (name, f"_{name}_"):  # `value` gives `_value_`
            t.heap.read(instance, stored)
        if class_attribute(t, type(instance), "__getattr__") is not MISSING:
            t.heap.guard_hooks(type(instance), type(instance).__members__.values())
        return t.heap.adopt(getattr(instance, name))
    if isinstance(instance, (np.ufunc, np.finfo, np.iinfo)):
        return t.heap.adopt(getattr(instance, name))
    if isinstance(instance, (list, dict)):
        return _container_attribute(t, instance, name)
    return _instance_attribute(t, instance, name)


def _is_enums_own(t: Trace, cls: Value, name: str) -> bool:
    """Whether an attribute of an enum or of a member comes from the library, and not from the user."""
    class_attribute(t, cls, name)  # notes that it is read
    return name in cls.__members__ or not any(name in vars(base) for base in cls.__mro__ if is_users(base))


def _container_attribute(t: Trace, instance: Value, name: str) -> Value:
    """Read an attribute of a subclass of list or dict. The heap knows only its items."""
    cls, own = type(instance), getattr(instance, "__dict__", {})
    if own is instance and (value := t.heap.read(instance, name)) is not MISSING:
        return value
    if own is not instance and hasattr(instance, "__dict__") and id(instance) in t.cache.external:
        t.plan.guards.add_entry(own, name)
    if own is not instance and name in own:
        raise Unplannable(f"it reads an attribute of a {cls.__name__}. Keep the value on self")
    shared = class_attribute(t, cls, name)
    if shared is MISSING:
        return call(t, _found(class_attribute(t, cls, "__getattr__"), name), (instance, name), {})
    return _bind(t, shared, instance, cls)


def _found(value: Value, name: str) -> Value:
    if value is MISSING:
        raise certain(AttributeError(name))
    return value


def _instance_attribute(t: Trace, instance: Value, name: str) -> Value:
    cls = type(instance)
    t.visit(instance, name)
    if cls not in t.cache.ordinary:
        if type(class_attribute(t, cls, "__getattribute__")) is FunctionType:
            raise Unplannable(f"{cls.__name__} has its own __getattribute__")
        t.cache.ordinary.add(cls)
    shared = class_attribute(t, cls, name)
    try:
        if shared is MISSING or not hasattr(type(shared), "__set__"):
            value = t.heap.read(instance, name)
            if value is not MISSING:
                return value
        return _bind(t, _found(shared, name), instance, cls)
    except AttributeError:
        fallback = class_attribute(t, cls, "__getattr__")
        if fallback is MISSING:
            raise
    return call(t, fallback, (instance, name), {})


def _bind(t: Trace, value: Value, instance: Value, cls: type) -> Value:
    """Apply the descriptor protocol to a class attribute."""
    kind = type(value)
    if not hasattr(kind, "__get__") or (kind is functools.partial and not decoder.PARTIAL_IS_METHOD):
        return value
    if kind is staticmethod or kind is classmethod:
        return value.__func__ if kind is staticmethod else Bound(value.__func__, cls)
    if instance is None:
        return value
    if kind is property or kind is enum.property:
        return call(t, value.fget, (instance,), {})
    if type(kind.__get__) is FunctionType:
        return call(t, kind.__get__, (value, instance, cls), {})
    if callable(value):
        return Bound(value, instance)
    if id(value) in t.cache.forms:
        return t.cache.forms[id(value)](t, instance)
    if isinstance(instance, tuple) or (kind is GetSetDescriptorType and value.__name__ == "__class__"):
        return value.__get__(instance)
    if getattr(value, "__name__", None) == "__dict__" and id(instance) in t.heap.paths:
        return vars(instance)
    raise Unplannable(f"it reads {getattr(value, '__name__', 'an attribute')!r}, which is computed natively")


def set_attribute(t: Trace, instance: Value, name: str, value: Value) -> None:
    instance = t.force(instance) if type(instance) is Table else instance
    if type(instance) in _DATA or isinstance(instance, (Sym, Lazy, type, ModuleType)):
        raise Unplannable(f"it sets {name!r} on a class, a module or an array. Keep the value on self")
    t.visit(instance, name)
    setter = class_attribute(t, type(instance), "__setattr__")
    if type(setter) is FunctionType:
        call(t, setter, (instance, name, value), {})
    else:
        _store(t, instance, name, value)


def _store(t: Trace, instance: Value, name: str, value: Value) -> None:
    shared = class_attribute(t, type(instance), name)
    if type(shared) is property:
        call(t, shared.fset, (instance, value), {})
    elif shared is not MISSING and hasattr(type(shared), "__set__"):
        call(t, type(shared).__set__, (shared, instance, value), {})
    elif isinstance(instance, (list, dict)) and vars(instance) is not instance:
        raise Unplannable(f"it sets an attribute of a {type(instance).__name__}. Keep the value on self")
    else:
        t.heap.write(instance, name, value)


def _getattr(t: Trace, instance: Value, name: Value, default: Value = MISSING) -> Value:
    try:
        return get_attribute(t, instance, t.fixed(name))
    except AttributeError:
        if default is MISSING:
            raise
        return default


def _hasattr(t: Trace, instance: Value, name: Value) -> bool:
    instance = t.typed(instance)
    is_data = isinstance(instance, (Sym, Lazy)) and type(t.typed(instance).value) in _DATA
    if is_data or draws.is_generator(instance):
        return hasattr(concrete(instance), t.fixed(name))
    absent = object()
    return _getattr(t, instance, name, absent) is not absent


_REFLECTION: dict[int, Form] = {
    id(getattr): _getattr,
    id(hasattr): _hasattr,
    id(setattr): lambda t, instance, name, value: set_attribute(t, instance, t.fixed(name), value),
    id(object.__setattr__): _store,
    id(object.__init__): lambda t, instance: None,
    id(vars): lambda t, instance: get_attribute(t, instance, "__dict__"),
    id(super): lambda t, cls, instance: super(cls, instance),
    id(callable): lambda t, value: (
        type(value) in (Bound, Partial, methods.Method) or callable(functions.sample(t, value))
    ),
}

_SPECIAL = _REFLECTION | functions.SPECIAL | draws.SPECIAL | task_helpers.SPECIAL
_SPECIAL |= contexts.SPECIAL | libraries.SPECIAL


def call(t: Trace, function: Value, args: Arguments, kwargs: Keywords) -> Value:
    function = t.force(function) if type(function) is Table else function
    kind = type(function)
    if kind is Bound:
        return call(t, function.function, (function.instance, *args), kwargs)
    if kind is FunctionType and function in t.cache.interpreted and "out" not in kwargs:
        return interpreter.call(t, function, args, kwargs)
    if kind is methods.Method:
        return function.call(t, args, kwargs)
    if kind is Partial:
        return call(t, function.function, (*function.args, *args), function.kwargs | kwargs)
    function = _TWINS.get(id(function), function)
    if t.branches.merged and kind is not FunctionType:
        if (
            Mixed in map(type, args)
            and not kwargs
            and (result := mixed.calculate(t, function, args)) is not NotImplemented
        ):
            return result
        if type(function) is np.ufunc or getattr(function, "__module__", "") == "numpy":
            args = tuple(mixed.as_numpy_reads(t, each) for each in args)
    if "out" in kwargs and (type(function) is np.ufunc or getattr(function, "__module__", "") == "numpy"):
        return functions.call_with_out(t, function, args, kwargs)
    if (special := t.cache.forms.get(id(function)) or _SPECIAL.get(id(function))) is not None:
        return special(t, *args, **kwargs)
    if functions.is_pure(function):
        return functions.call_pure(t, function, args, kwargs)
    if type(function) is FunctionType and _is_readable(function):
        if not t.heap.is_new(function):
            t.cache.interpreted.add(function)
        return interpreter.call(t, function, args, kwargs)

    if (result := libraries.call(t, function, args, kwargs)) is not NotImplemented:
        return result

    owner = getattr(function, "__self__", None) if kind is MethodType or kind is type(len) else None
    if type(owner) is np.ufunc and function.__name__ != "at":
        return functions.ufunc_method(t, function, args, kwargs)
    if owner is not None and (draws.is_generator(owner) or type(owner) is StreamGenerator):
        return call(t, get_attribute(t, owner, function.__name__), args, kwargs)
    is_method = kind is MethodType and type(function.__func__) is FunctionType
    if is_method or id(getattr(function, "__func__", 0)) in _TWINS.keys() | t.cache.forms.keys():
        return call(t, function.__func__, (t.heap.adopt(owner), *args), kwargs)
    if kind in _DESCRIPTORS and function.__objclass__ in _DESCRIBED and args:
        return methods.Method(args[0], function.__name__).call(t, args[1:], kwargs)
    if owner is dict and function.__name__ == "fromkeys":
        return dict.fromkeys(t.fixed(list(t.iterate(args[0]))), *args[1:])
    if kind is enum.EnumType and len(args) == 1 and not kwargs:
        t.heap.guard_hooks(function, function.__members__.values())
        return t.compute(function, *args)
    if kind is functools.partial:
        for name in ("func", "args", "keywords"):
            t.plan.guards.add_field(function, name)
        bound, keywords = t.heap.adopt(function.args), t.heap.adopt(function.keywords)
        return call(t, function.func, (*bound, *args), keywords | kwargs)
    if kind is type and issubclass(function, Exception) and type(function.__init__) is not FunctionType:
        return t.heap.new(function(*t.fixed(args)))
    if kind in (type, ABCMeta) and not issubclass(function, BaseException):
        return _instantiate(t, function, args, kwargs)
    is_instance = not isinstance(function, type) and not is_inert(function)
    if is_instance and type(method := class_attribute(t, kind, "__call__")) is FunctionType:
        return call(t, method, (function, *args), kwargs)
    raise _unknown(function)


def _is_readable(function: FunctionType) -> bool:
    package = str(function.__globals__.get("__name__")).partition(".")[0]
    if package == "neurogym_fast" or function.__qualname__.startswith(("nullcontext.", "suppress.")):
        return True
    is_library = package in ("numpy", "scipy", "torch") or package in sys.stdlib_module_names
    file = function.__code__.co_filename
    return not (is_library and ("site-packages" in file or file.startswith((sys.base_prefix, "<frozen"))))


def _instantiate(t: Trace, cls: Value, args: Arguments, kwargs: Keywords) -> Value:
    t.heap.guard_protocols(cls)
    if cls is SimpleNamespace or (
        issubclass(cls, tuple) and cls.__base__ is tuple and hasattr(cls, "_fields")
    ):
        t.heap.guard_hooks(cls)
        return t.heap.new(cls(*args, **kwargs))
    if cls.__new__ not in (object.__new__, dict.__new__) or hasattr(cls, "__del__"):
        raise _unknown(cls)
    instance = t.heap.new(cls.__new__(cls))
    if isinstance(instance, Counter):
        return call(t, models.count_items, (instance, *args), kwargs)
    if type(instance) is defaultdict and args:
        instance.default_factory, args = args[0], args[1:]
    call(t, class_attribute(t, cls, "__init__"), (instance, *args), kwargs)
    return instance


def _unknown(function: Value) -> Unplannable:
    name = getattr(function, "__qualname__", None) or getattr(function, "__name__", type(function).__name__)
    if isinstance(function, type) and issubclass(function, BaseException):
        return Unplannable(f"it raises {name}")
    if name == "seed" or name.endswith(".seed"):
        return Unplannable("it seeds a generator in a trial. Pass seed to the Dataset instead")
    if name.startswith(("Random.", "RandomState", "Generator", "default_rng")):
        return Unplannable(f"it draws with {name}, outside the task's generator. Draw from self.rng")
    return Unplannable(
        f"it calls {name}, which may have side effects. Remove the call, or move it to __init__"
    )
