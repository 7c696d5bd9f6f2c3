"""Deep copies of tasks, in which closures such as timing lambdas refer to the copy."""

cimport numpy as cnp

import copy
from opcode import opmap
from functools import partial
from types import CellType, FunctionType, MethodType

import numpy as np
from gymnasium import Env, spaces

cnp.import_array()

cdef set ATOMS = {
    type(None), bool, int, float, complex, str, bytes, range, type, np.float64, np.int64, np.float32, np.bool_
}
cdef object STORE_GLOBAL = opmap["STORE_GLOBAL"]
cdef dict PLAIN_CLASSES = {}
cdef tuple SPACES = (spaces.Space, spaces.Box, spaces.Discrete)  # their hooks only upgrade old pickles


cdef class Hook:
    """The base of functions that watch a method of one object, from its `__dict__`. Its copies get none.

    Attributes:
        hidden: What that entry of the `__dict__` held before, or None.
    """

    cdef public object hidden


cpdef bint is_hook(value):
    return type(value) is MethodType and isinstance(value.__func__, Hook)


cpdef without_hooks(state):
    """Return an object's attributes as its copies get them."""
    if type(state) is not dict:
        return state
    kept = {}
    for name, item in (<dict>state).items():
        if not is_hook(item):
            kept[name] = item
        elif item.__func__.hidden is not None:
            kept[name] = item.__func__.hidden
    return kept


cdef bint is_plain_class(cls) except -1:
    """Whether instances are just their __dict__, as `copy.deepcopy` would find at much greater cost."""
    known = PLAIN_CLASSES.get(cls)
    if known is None:
        hooks = ("__deepcopy__", "__reduce__", "__reduce_ex__", "__getstate__", "__setstate__", "__slots__")
        bases = [base for base in cls.__mro__[:-1] if base not in SPACES]
        known = PLAIN_CLASSES[cls] = cls.__new__ is object.__new__ and cls.__dictoffset__ != 0 and not any(
            [base.__dict__.get(hook) for base in bases for hook in hooks]
        )
    return known


cdef object remember(original, duplicate, dict memo):
    memo[id(original)] = duplicate
    memo.setdefault(id(memo), []).append(original)  # so that its id is not reused, as in `copy`
    return duplicate


cpdef object deep_copy(value, dict memo):
    """Do what `copy.deepcopy(value, memo)` does."""
    cls = type(value)
    if cls in ATOMS or cls is FunctionType or isinstance(value, cnp.dtype):
        return value
    found = memo.get(id(value))
    if found is not None:
        return found
    if cls is dict:
        found = remember(value, {}, memo)
        for key, item in (<dict>value).items():
            found[deep_copy(key, memo)] = deep_copy(item, memo)
    elif cls is list:
        found = remember(value, [], memo)
        for item in <list>value:
            found.append(deep_copy(item, memo))
    elif cls is tuple and ATOMS.issuperset(map(type, <tuple>value)):
        found = value
    elif cls is cnp.ndarray and not value.dtype.hasobject:
        found = remember(value, value.copy("K"), memo)
    elif is_plain_class(cls):
        found = remember(value, object.__new__(cls), memo)
        copy_attributes(value, found, memo)
    else:
        found = copy.deepcopy(value, memo)
    return found


cdef int copy_attributes(original, duplicate, dict memo) except -1:
    cdef dict attributes = duplicate.__dict__
    for name, item in (<dict?>original.__dict__).items():
        if not is_hook(item):
            attributes[name] = deep_copy(item, memo)
        elif item.__func__.hidden is not None:
            attributes[name] = deep_copy(item.__func__.hidden, memo)
    return 0


cdef bint is_just_its_dict(cls) except -1:
    for base in cls.__mro__:
        if base.__dict__.get("__slots__"):
            return False
    return cls.__getstate__ is object.__getstate__ and not hasattr(cls, "__setstate__")


cdef int restore(env, state) except -1:
    if hasattr(type(env), "__setstate__"):
        env.__setstate__(state)
        return 0
    attributes, slots = state if type(state) is tuple else (state, {})
    env.__dict__.update(attributes or {})
    for name, item in slots.items():
        setattr(env, name, item)
    return 0


def copy_env(env, dict memo):
    """Deep-copy a task or wrapper. Its functions get the copy of whatever they had captured from it."""
    duplicate = remember(env, type(env).__new__(type(env)), memo)
    # A lambda may capture a part that is copied later, so the outermost env rebinds them all.
    cdef bint outermost = "copying an env" not in memo
    memo["copying an env"] = True
    try:
        if is_just_its_dict(type(env)):
            copy_attributes(env, duplicate, memo)
        else:
            restore(duplicate, deep_copy(without_hooks(env.__getstate__()), memo))
    finally:
        if outermost:
            del memo["copying an env"]
    if outermost:
        for original in list(memo[id(memo)]):
            rebind_inside(memo.get(id(original)), memo)
    return duplicate


cdef int rebind_inside(container, dict memo) except -1:
    if type(container) is partial:
        function, args, keywords = container.func, container.args, container.keywords
        container.__setstate__((rebound(function, memo), rebound(args, memo), keywords, container.__dict__))
    if type(container) is list:
        entries = enumerate(container)
    else:
        container = container if isinstance(container, dict) else getattr(container, "__dict__", None)
        entries = container.items() if isinstance(container, dict) else ()
    for key, item in entries:
        if type(item) is FunctionType or type(item) is tuple:
            container[key] = rebound(item, memo)
    return 0


class Scope(dict):
    """A module's globals, in which a few names stand for copies. The others stay live."""

    def __init__(self, base, replaced):
        names = [name for name in ("__name__", "__builtins__") if name in base]
        super().__init__({name: base[name] for name in names} | replaced)
        self.base = base

    def __missing__(self, name):
        return self.base[name]

    def get(self, name, default=None):
        return self[name] if name in self or name in self.base else default


cdef dict global_envs(function):
    """Return the envs that a script's lambda reaches through global names."""
    code, scope = function.__code__, function.__globals__
    if STORE_GLOBAL in code.co_code[::2]:
        return {}
    return {name: scope.get(name) for name in code.co_names if isinstance(scope.get(name), Env)}


cpdef object rebound(value, dict memo):
    """Return `value`, with its functions' captured variables and defaults replaced as `memo` says."""
    if id(value) in memo and type(value) is not tuple:
        return memo[id(value)]
    if type(value) is tuple:
        items = tuple([rebound(item, memo) for item in value])
        return value if all([a is b for a, b in zip(items, value)]) else items
    if type(value) is MethodType and id(value.__self__) in memo:
        return MethodType(value.__func__, memo[id(value.__self__)])
    if type(value) is not FunctionType or not captures_copied(value, memo, set()):
        return value
    # The function exists before its cells are filled, because functions may capture each other.
    cells, empty = [], []
    for cell in value.__closure__ or ():
        if id(cell) not in memo and captures_copied(content_of(cell), memo, set()):
            remember(cell, CellType(), memo)
            empty.append(cell)
        cells.append(memo.get(id(cell), cell))
    scope, envs = value.__globals__, global_envs(value)
    if any([id(env) in memo for env in envs.values()]):
        envs = {name: memo.get(id(env), env) for name, env in envs.items()}
        scope = Scope(getattr(scope, "base", scope), envs)
    function = FunctionType(value.__code__, scope, value.__name__, None, tuple(cells) or None)
    remember(value, function, memo)
    for cell in empty:
        memo[id(cell)].cell_contents = rebound(cell.cell_contents, memo)
    function.__defaults__ = rebound(value.__defaults__, memo)
    if value.__kwdefaults__:
        function.__kwdefaults__ = {name: rebound(item, memo) for name, item in value.__kwdefaults__.items()}
    function.__dict__.update(value.__dict__)
    return function


cdef object content_of(cell):
    try:
        return cell.cell_contents
    except ValueError:
        return None


cdef bint captures_copied(value, dict memo, set seen) except -1:
    """Whether `value` has been copied, or is a function, method or tuple that holds something that has."""
    if type(value) is not tuple and id(value) in memo:
        return memo[id(value)] is not value
    if type(value) is tuple:
        parts = value
    elif type(value) is MethodType:
        parts = (value.__self__,)
    elif type(value) is FunctionType and id(value) not in seen:
        seen.add(id(value))
        parts = [content_of(cell) for cell in value.__closure__ or ()]
        parts += [value.__defaults__, *(value.__kwdefaults__ or {}).values(), *global_envs(value).values()]
    else:
        return False
    for part in parts:
        if captures_copied(part, memo, seen):
            return True
    return False
