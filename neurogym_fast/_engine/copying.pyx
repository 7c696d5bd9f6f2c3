"""Deep copies of tasks, in which closures such as timing lambdas refer to the copy."""

cimport numpy as cnp

import copy
from types import CellType, FunctionType

import numpy as np

cnp.import_array()

cdef set ATOMS = {
    type(None), bool, int, float, complex, str, bytes, range, type, np.float64, np.int64, np.float32, np.bool_
}
cdef dict PLAIN_CLASSES = {}


cdef bint is_plain_class(cls) except -1:
    """Whether instances are just their __dict__, as `copy.deepcopy` would find at much greater cost."""
    known = PLAIN_CLASSES.get(cls)
    if known is None:
        hooks = ("__deepcopy__", "__reduce__", "__reduce_ex__", "__getstate__", "__setstate__", "__slots__")
        known = PLAIN_CLASSES[cls] = cls.__new__ is object.__new__ and cls.__dictoffset__ != 0 and not any(
            [base.__dict__.get(hook) for base in cls.__mro__[:-1] for hook in hooks]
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
        attributes[name] = deep_copy(item, memo)
    return 0


def copy_env(env, dict memo):
    """Deep-copy a task or wrapper. Its functions get the copy of whatever they had captured from it."""
    duplicate = remember(env, type(env).__new__(type(env)), memo)
    # A lambda may capture a part that is copied later, so the outermost env rebinds them all.
    cdef bint outermost = "copying an env" not in memo
    memo["copying an env"] = True
    try:
        copy_attributes(env, duplicate, memo)
    finally:
        if outermost:
            del memo["copying an env"]
    if outermost:
        for original in list(memo[id(memo)]):
            rebind_inside(memo.get(id(original)), memo)
    return duplicate


cdef int rebind_inside(container, dict memo) except -1:
    if type(container) is list:
        entries = enumerate(container)
    else:
        container = container if isinstance(container, dict) else getattr(container, "__dict__", None)
        entries = container.items() if isinstance(container, dict) else ()
    for key, item in entries:
        if type(item) is FunctionType or type(item) is tuple:
            container[key] = rebound(item, memo)
    return 0


cpdef object rebound(value, dict memo):
    """Return `value`, with its functions' captured variables and defaults replaced as `memo` says."""
    if id(value) in memo and type(value) is not tuple:
        return memo[id(value)]
    if type(value) is tuple:
        items = tuple([rebound(item, memo) for item in value])
        return value if all([a is b for a, b in zip(items, value)]) else items
    if type(value) is not FunctionType:
        return value
    remember(value, value, memo)  # ends the recursion of functions that capture each other
    cells = tuple([rebound_cell(cell, memo) for cell in value.__closure__ or ()])
    defaults = rebound(value.__defaults__, memo)
    keywords = {name: rebound(item, memo) for name, item in (value.__kwdefaults__ or {}).items()}
    if (
        defaults is value.__defaults__
        and all([a is b for a, b in zip(cells, value.__closure__ or ())])
        and all([item is value.__kwdefaults__[name] for name, item in keywords.items()])
    ):
        return value
    function = FunctionType(value.__code__, value.__globals__, value.__name__, defaults, cells or None)
    function.__kwdefaults__ = keywords or None
    function.__dict__.update(value.__dict__)
    return remember(value, function, memo)


cdef object rebound_cell(cell, dict memo):
    if id(cell) in memo:
        return memo[id(cell)]
    try:
        content = cell.cell_contents
    except ValueError:
        return cell
    replacement = rebound(content, memo)
    return cell if replacement is content else remember(cell, CellType(replacement), memo)
