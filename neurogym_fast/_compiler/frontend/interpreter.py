"""An interpreter for the bytecode of CPython 3.11 to 3.13. What each operation means is up to a `Trace`.

It catches no exceptions, and an instruction that it does not know sends the task to the per-trial loop.
"""

import dis
import inspect
import operator
import sys
from collections.abc import Callable, Generator
from functools import lru_cache
from types import CellType, CodeType, FunctionType
from typing import Any

from neurogym_fast._compiler.tracer.graph import Unplannable
from neurogym_fast._compiler.tracer.values import Hidden, Iter

MAX_INSTRUCTIONS = 100_000  # in one trial
NULL = type("Null", (), {})()
_RETURN, _YIELD = -1, -2
_VARIADIC = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS
_KNOWN_PYTHON = sys.implementation.name == "cpython" and sys.version_info < (3, 14)

_SYMBOLS = "+ - * / // % ** & | ^ << >> @ < <= > >= == !="
_NAMES = "add sub mul truediv floordiv mod pow and_ or_ xor lshift rshift matmul lt le gt ge eq ne"
_OPERATORS = {
    symbol: getattr(operator, name) for symbol, name in zip(_SYMBOLS.split(), _NAMES.split(), strict=True)
}
_NO_EFFECT = ("NOP", "RESUME", "PRECALL", "EXTENDED_ARG", "COPY_FREE_VARS")
_CONVERSIONS = (None, str, repr, ascii)
_HELP = {
    "STORE_GLOBAL": "it assigns to a global variable. Keep the value on self",
    "BEFORE_WITH": "it has a with statement",
    "RAISE_VARARGS": "it raises an exception",
}


class Bound(Hidden):
    """A function with its first argument."""

    __slots__ = ("function", "instance")

    def __init__(self, function: Any, instance: Any) -> None:
        self.function, self.instance = function, instance


class Partial(Hidden):
    """A `functools.partial` that the trial has made."""

    def __init__(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.function, self.args, self.kwargs = function, args, kwargs


class Frame:
    """One call of a function. `t` is the trace."""

    __slots__ = ("code", "function", "keywords", "ops", "pc", "stack", "t", "variables")

    def __init__(self, t: Any, function: FunctionType, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.t, self.function, self.code = t, function, function.__code__
        self.ops, size, stored = _decode(self.code)
        t.heap.enter(function, stored)
        self.variables: list[Any] = _bind(t, function, args, kwargs)
        closure = function.__closure__ or ()
        self.variables += [NULL] * (size - len(self.variables) - len(closure))
        self.variables += closure
        self.stack: list[Any] = []
        self.pc = 0
        self.keywords: tuple[str, ...] = ()

    @property
    def line(self) -> int:
        return self.ops[max(self.pc - 1, 0)][2]

    def run(self) -> int:
        """Run until the function returns or yields, and say which. The value is on top of the stack."""
        t, ops, stack, variables = self.t, self.ops, self.stack, self.variables
        pc = self.pc
        t.frames.append(self)
        try:
            while True:
                handler, arg, _ = ops[pc]
                self.pc = pc = pc + 1
                if handler is None:  # the commonest instruction, inline
                    if (value := variables[arg]) is NULL:
                        raise Unplannable("it reads a variable that has no value")
                    stack.append(value)
                elif (target := handler(self, stack, arg)) is not None:
                    if target < 0:
                        return target
                    if target < pc:
                        t.instructions += pc - target
                        if t.instructions > MAX_INSTRUCTIONS:
                            raise Unplannable(
                                f"its loops take over {MAX_INSTRUCTIONS:,} instructions. Use array operations"
                            )
                    pc = target
        except Exception as error:
            t.note_failure(self, error)
            if isinstance(error, FloatingPointError):
                reason = Unplannable(f"NumPy warns of it ({error}). Keep the arguments in range")
            elif self.code.co_exceptiontable and not isinstance(error, Unplannable):
                reason = Unplannable(f"it raises {type(error).__name__}. Test for that case with an `if`")
            else:
                raise
            vars(reason).update(vars(error))  # keeps the mark of the line
            raise reason from error
        finally:
            t.frames.pop()


def call(t: Any, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Interpret a call of a Python function."""
    if not _KNOWN_PYTHON:
        raise Unplannable("the planner reads the bytecode of CPython 3.11 to 3.13 only")
    frame = Frame(t, function, args, kwargs)
    if frame.code.co_flags & inspect.CO_GENERATOR:
        return Iter(_generate(frame))
    frame.run()
    return frame.stack[-1]


def _generate(frame: Frame) -> Generator[Any, None, Any]:
    while frame.run() == _YIELD:
        value, frame.stack[-1] = frame.stack[-1], None
        yield value
    return frame.stack[-1]


def _bind(t: Any, function: FunctionType, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
    """Return the values of the parameters, in the order of the function's variables."""
    code = function.__code__
    if len(args) == code.co_argcount and not (kwargs or code.co_kwonlyargcount or code.co_flags & _VARIADIC):
        return list(args)
    positional, names = code.co_argcount, code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    values = [*args[:positional], *[NULL] * (len(names) - min(len(args), positional))]
    extra = {}
    for name, value in kwargs.items():
        if name in names[code.co_posonlyargcount :]:
            if values[names.index(name)] is not NULL:
                raise TypeError(f"{function.__name__}() got multiple values for {name!r}")
            values[names.index(name)] = value
        else:
            extra[name] = value
    defaults, keyword_defaults = function.__defaults__ or (), function.__kwdefaults__ or {}
    for i in range(len(args) if len(args) < positional else positional, len(names)):
        if values[i] is NULL:
            if i < positional - len(defaults) or (i >= positional and names[i] not in keyword_defaults):
                raise TypeError(f"{function.__name__}() is missing the argument {names[i]!r}")
            default = defaults[i - positional] if i < positional else keyword_defaults[names[i]]
            values[i] = default if t.heap.is_new(function) else t.heap.adopt(default)
    takes_args, takes_kwargs = code.co_flags & inspect.CO_VARARGS, code.co_flags & inspect.CO_VARKEYWORDS
    if (len(args) > positional and not takes_args) or (extra and not takes_kwargs):
        raise TypeError(f"{function.__name__}() got arguments that it does not take")
    return values + [args[positional:]] * bool(takes_args) + [extra] * bool(takes_kwargs)


@lru_cache(maxsize=4096)
def _decode(code: CodeType) -> tuple[list[tuple[Any, Any, int]], int, frozenset[str]]:
    """Return (handler, argument, line) of each instruction, the count of variables, and stored attributes."""
    ops: list[tuple[Any, Any, int]] = []
    arg: Any
    places, jumps, stored = {}, [], set()
    for instruction in dis.get_instructions(code):
        name, arg = instruction.opname, instruction.arg
        places[instruction.offset] = len(ops)
        if name in _NO_EFFECT:
            continue
        if instruction.opcode in dis.hasjrel:
            jumps.append(len(ops))
            name, arg = name.replace("_FORWARD", "").replace("_BACKWARD", ""), instruction.argval
        elif name in ("LOAD_GLOBAL", "LOAD_SUPER_ATTR") or (
            name == "LOAD_ATTR" and sys.version_info >= (3, 12)
        ):
            arg = instruction.argval, instruction.arg & 1  # type: ignore[operator]
        elif name in ("LOAD_ATTR", "LOAD_METHOD"):
            name, arg = "LOAD_ATTR", (instruction.argval, name == "LOAD_METHOD")
        elif instruction.opcode in dis.hasconst:
            arg = code.co_consts[arg]
        elif instruction.opcode in dis.hasname:
            arg = instruction.argval
        elif name == "BINARY_OP":
            arg = _OPERATORS[instruction.argrepr.rstrip("=")], instruction.argrepr.endswith("=")
        elif name == "COMPARE_OP":
            arg = _OPERATORS[instruction.argval], instruction.argrepr.startswith("bool")
        elif name == "CALL_INTRINSIC_1":
            name = instruction.argrepr.removeprefix("INTRINSIC_")
        if name == "STORE_ATTR":
            stored.add(arg)
        if name not in _HANDLERS:
            name, arg = (
                "UNKNOWN",
                _HELP.get(name, f"it uses a Python statement that the planner does not know ({name})"),
            )
        line = instruction.positions.lineno if instruction.positions else None
        ops.append((_HANDLERS[name], arg, line or code.co_firstlineno))
    for i in jumps:
        handler, offset, line = ops[i]
        ops[i] = handler, offset if handler is _HANDLERS["UNKNOWN"] else places[offset], line
    size = len({*code.co_varnames, *code.co_cellvars}) + len(code.co_freevars)
    return ops, size, frozenset(stored)


_HANDLERS: dict[str, Callable[[Frame, list[Any], Any], Any] | None] = dict.fromkeys(
    ["LOAD_FAST", "LOAD_FAST_CHECK", "LOAD_CLOSURE"]
)


def _handles(*names: str) -> Callable[[Any], Any]:
    """Register a handler. It returns None, the instruction to jump to, _RETURN or _YIELD."""

    def register(handler: Any) -> Any:
        _HANDLERS.update(dict.fromkeys(names, handler))
        return handler

    return register


def _pop(stack: list[Any], count: int) -> list[Any]:
    if not count:
        return []
    items = stack[-count:]
    del stack[-count:]
    return items


def _maps_top(name: str, count: int, function: Callable[..., Any]) -> None:
    """Register an instruction that replaces `count` values by `function(trace, *values)`."""
    _HANDLERS[name] = lambda f, stack, arg: stack.append(function(f.t, *_pop(stack, count)))


_maps_top("UNARY_NEGATIVE", 1, lambda t, a: t.operate(operator.neg, a))
_maps_top("UNARY_POSITIVE", 1, lambda t, a: t.operate(operator.pos, a))
_maps_top("UNARY_INVERT", 1, lambda t, a: t.operate(operator.invert, a))
_maps_top("UNARY_NOT", 1, lambda t, a: t.negate(a))
_maps_top("TO_BOOL", 1, lambda t, a: a if type(a) is bool else t.call(bool, (a,), {}))
_maps_top("BINARY_SUBSCR", 2, lambda t, a, key: t.get_item(a, key))
_maps_top("BINARY_SLICE", 3, lambda t, a, start, stop: t.get_item(a, slice(start, stop)))
_maps_top("GET_ITER", 1, lambda t, a: t.iterate(a))
_maps_top("GET_YIELD_FROM_ITER", 1, lambda t, a: t.iterate(a))
_maps_top("END_SEND", 2, lambda t, iterator, result: result)
_maps_top("LIST_TO_TUPLE", 1, lambda t, a: tuple(a))
_maps_top("FORMAT_SIMPLE", 1, lambda t, a: t.compute(format, a))
_maps_top("FORMAT_WITH_SPEC", 2, lambda t, a, spec: t.compute(format, a, spec))
_maps_top("PUSH_NULL", 0, lambda t: NULL)
_maps_top("RETURN_GENERATOR", 0, lambda t: None)
_maps_top("LOAD_ASSERTION_ERROR", 0, lambda t: AssertionError)
_HANDLERS |= {
    "LOAD_CONST": lambda f, stack, arg: stack.append(arg),
    "STORE_FAST": lambda f, stack, arg: f.variables.__setitem__(arg, stack.pop()),
    "DELETE_FAST": lambda f, stack, arg: f.variables.__setitem__(arg, NULL),
    "LOAD_DEREF": lambda f, stack, arg: stack.append(f.t.heap.read_cell(f.variables[arg])),
    "STORE_DEREF": lambda f, stack, arg: f.t.heap.write_cell(f.variables[arg], stack.pop()),
    "POP_TOP": lambda f, stack, arg: stack.__delitem__(-1),
    "END_FOR": lambda f, stack, arg: stack.__delitem__(
        slice(-1 if sys.version_info >= (3, 13) else -2, None)
    ),
    "COPY": lambda f, stack, arg: stack.append(stack[-arg]),
    "KW_NAMES": lambda f, stack, arg: setattr(f, "keywords", arg),
    "STORE_ATTR": lambda f, stack, arg: f.t.set_attribute(stack.pop(), arg, stack.pop()),
    "STORE_SUBSCR": lambda f, stack, arg: f.t.set_item(stack.pop(-2), stack.pop(), stack.pop()),
    "DELETE_SUBSCR": lambda f, stack, arg: f.t.delete_item(*_pop(stack, 2)),
    "BUILD_LIST": lambda f, stack, arg: stack.append(_pop(stack, arg)),
    "BUILD_TUPLE": lambda f, stack, arg: stack.append(tuple(_pop(stack, arg))),
    "BUILD_SET": lambda f, stack, arg: stack.append(set(f.t.fixed(_pop(stack, arg)))),
    "BUILD_SLICE": lambda f, stack, arg: stack.append(slice(*_pop(stack, arg))),
    "BUILD_STRING": lambda f, stack, arg: stack.append(f.t.compute("".join, _pop(stack, arg))),
    "LIST_APPEND": lambda f, stack, arg: stack[-arg - 1].append(stack.pop()),
    "LIST_EXTEND": lambda f, stack, arg: stack[-arg - 1].extend(f.t.iterate(stack.pop())),
    "SET_ADD": lambda f, stack, arg: stack[-arg - 1].add(f.t.fixed(stack.pop())),
    "SET_UPDATE": lambda f, stack, arg: stack[-arg - 1].update(f.t.fixed(stack.pop())),
    "MAP_ADD": lambda f, stack, arg: f.t.set_item(stack[-arg - 2], *_pop(stack, 2)),
    "DICT_UPDATE": lambda f, stack, arg: stack[-arg - 1].update(f.t.as_dict(stack.pop())),
    "IS_OP": lambda f, stack, arg: stack.append(_unless(f, arg, f.t.is_same(*_pop(stack, 2)))),
    "CONTAINS_OP": lambda f, stack, arg: stack.append(
        _unless(f, arg, f.t.contains(stack.pop(), stack.pop()))
    ),
    "CONVERT_VALUE": lambda f, stack, arg: stack.append(f.t.compute(_CONVERSIONS[arg], stack.pop())),
    "IMPORT_FROM": lambda f, stack, arg: stack.append(f.t.get_attribute(stack[-1], arg)),
    "JUMP": lambda f, stack, arg: arg,
    "JUMP_NO_INTERRUPT": lambda f, stack, arg: arg,
    "POP_JUMP_IF_TRUE": lambda f, stack, arg: arg if f.t.is_true(stack.pop()) else None,
    "POP_JUMP_IF_FALSE": lambda f, stack, arg: None if f.t.is_true(stack.pop()) else arg,
    "POP_JUMP_IF_NONE": lambda f, stack, arg: arg if f.t.is_true(f.t.is_same(stack.pop(), None)) else None,
    "POP_JUMP_IF_NOT_NONE": lambda f, stack, arg: (
        None if f.t.is_true(f.t.is_same(stack.pop(), None)) else arg
    ),
    "JUMP_IF_TRUE_OR_POP": lambda f, stack, arg: arg if f.t.is_true(stack[-1]) else stack.__delitem__(-1),
    "JUMP_IF_FALSE_OR_POP": lambda f, stack, arg: stack.__delitem__(-1) if f.t.is_true(stack[-1]) else arg,
    "RETURN_VALUE": lambda f, stack, arg: _RETURN,
    "YIELD_VALUE": lambda f, stack, arg: _YIELD,
}


def _unless(f: Frame, inverted: int, value: Any) -> Any:
    return f.t.negate(value) if inverted else value


def _load(f: Frame, stack: list[Any], index: int) -> None:
    if f.variables[index] is NULL:
        raise Unplannable("it reads a variable that has no value")
    stack.append(f.variables[index])


@_handles("UNKNOWN")
def _unknown(f: Frame, stack: list[Any], reason: str) -> None:
    raise Unplannable(reason)


@_handles("RETURN_CONST")
def _return_constant(f: Frame, stack: list[Any], value: Any) -> int:
    stack.append(value)
    return _RETURN


@_handles("LOAD_FAST_LOAD_FAST")
def _load_two(f: Frame, stack: list[Any], arg: int) -> None:
    _load(f, stack, arg >> 4)
    _load(f, stack, arg & 15)


@_handles("STORE_FAST_LOAD_FAST")
def _store_and_load(f: Frame, stack: list[Any], arg: int) -> None:
    f.variables[arg >> 4] = stack.pop()
    _load(f, stack, arg & 15)


@_handles("STORE_FAST_STORE_FAST")
def _store_two(f: Frame, stack: list[Any], arg: int) -> None:
    f.variables[arg >> 4] = stack.pop()
    f.variables[arg & 15] = stack.pop()


@_handles("LOAD_FAST_AND_CLEAR")
def _save_variable(f: Frame, stack: list[Any], arg: int) -> None:
    stack.append(f.variables[arg])
    f.variables[arg] = NULL


@_handles("MAKE_CELL")
def _make_cell(f: Frame, stack: list[Any], arg: int) -> None:
    value = f.variables[arg]
    f.variables[arg] = f.t.heap.new(CellType() if value is NULL else CellType(value))


@_handles("SWAP")
def _swap(f: Frame, stack: list[Any], arg: int) -> None:
    stack[-1], stack[-arg] = stack[-arg], stack[-1]


@_handles("LOAD_GLOBAL")
def _load_global(f: Frame, stack: list[Any], arg: tuple[str, int]) -> None:
    stack += [NULL] * arg[1] + [f.t.heap.read_global(f.function, arg[0])]


@_handles("LOAD_ATTR")
def _load_attribute(f: Frame, stack: list[Any], arg: tuple[str, int]) -> None:
    stack[-1] = f.t.get_attribute(stack[-1], arg[0])
    if arg[1]:
        stack.append(NULL)


@_handles("LOAD_SUPER_ATTR")
def _load_super_attribute(f: Frame, stack: list[Any], arg: tuple[str, int]) -> None:
    function, cls, instance = _pop(stack, 3)
    stack.append(f.t.call(function, (cls, instance), {}))
    _load_attribute(f, stack, arg)


@_handles("BINARY_OP")
def _binary(f: Frame, stack: list[Any], arg: tuple[Any, bool]) -> None:
    right = stack.pop()
    stack[-1] = (f.t.operate_in_place if arg[1] else f.t.operate)(arg[0], stack[-1], right)


@_handles("COMPARE_OP")
def _compare(f: Frame, stack: list[Any], arg: tuple[Any, bool]) -> None:
    result = f.t.operate(arg[0], *_pop(stack, 2))
    stack.append(f.t.call(bool, (result,), {}) if arg[1] and type(result) is not bool else result)


@_handles("STORE_SLICE")
def _store_slice(f: Frame, stack: list[Any], arg: None) -> None:
    value, container, start, stop = _pop(stack, 4)
    f.t.set_item(container, slice(start, stop), value)


@_handles("BUILD_MAP")
def _build_map(f: Frame, stack: list[Any], count: int) -> None:
    items = _pop(stack, 2 * count)
    stack.append(dict(zip(f.t.fixed(items[::2]), items[1::2], strict=True)))


@_handles("BUILD_CONST_KEY_MAP")
def _build_map_with_keys(f: Frame, stack: list[Any], count: int) -> None:
    stack.append(dict(zip(stack.pop(), _pop(stack, count), strict=True)))


@_handles("DICT_MERGE")
def _merge_keywords(f: Frame, stack: list[Any], arg: int) -> None:
    more = f.t.as_dict(stack.pop())
    if more.keys() & stack[-arg].keys():
        raise TypeError("a call got multiple values for a keyword")
    stack[-arg].update(more)


@_handles("UNPACK_SEQUENCE")
def _unpack(f: Frame, stack: list[Any], count: int) -> None:
    items = list(f.t.iterate(stack.pop()))
    if len(items) != count:
        raise ValueError(f"cannot unpack {len(items)} values into {count}")
    stack += items[::-1]


@_handles("UNPACK_EX")
def _unpack_starred(f: Frame, stack: list[Any], arg: int) -> None:
    items, before = list(f.t.iterate(stack.pop())), arg & 255
    after = len(items) - (arg >> 8)
    if after < before:
        raise ValueError("not enough values to unpack")
    stack += [*items[:before], items[before:after], *items[after:]][::-1]


@_handles("FORMAT_VALUE")
def _format(f: Frame, stack: list[Any], flags: int) -> None:
    spec = stack.pop() if flags & 4 else ""
    value = f.t.compute(_CONVERSIONS[flags & 3], stack.pop()) if flags & 3 else stack.pop()
    stack.append(f.t.compute(format, value, spec))


@_handles("FOR_ITER")
def _next_item(f: Frame, stack: list[Any], end: int) -> int | None:
    stack.append(next(stack[-1], NULL))
    if stack[-1] is not NULL:
        return None
    if sys.version_info < (3, 12):  # later versions leave this to END_FOR
        del stack[-2:]
    return end


@_handles("SEND")
def _delegate(f: Frame, stack: list[Any], end: int) -> int | None:
    try:
        stack[-1] = next(stack[-2])
    except StopIteration as stop:
        stack[-1] = stop.value
        if sys.version_info < (3, 12):  # later versions leave this to END_SEND
            del stack[-2]
        return end
    return None


@_handles("IMPORT_NAME")
def _import(f: Frame, stack: list[Any], name: str) -> None:
    level, names = _pop(stack, 2)
    if level or name not in sys.modules:
        raise Unplannable("it imports a module. Import it at the top of the file")
    stack.append(f.t.heap.read_outside(sys.modules, name if names else name.partition(".")[0], False))


def _finish_call(f: Frame, stack: list[Any], args: list[Any], kwargs: dict[str, Any]) -> None:
    # Below the arguments are the function and, in either order, NULL; or the function and one argument.
    second, function = stack.pop(), stack.pop()
    if function is NULL:
        function = second
    elif second is not NULL:
        args = [second, *args]
    if function is super and not args:
        cell = f.function.__closure__[f.code.co_freevars.index("__class__")]  # type: ignore[index]
        first = f.variables[0]
        args = [cell.cell_contents, first.cell_contents if type(first) is CellType else first]
    stack.append(f.t.call(function, tuple(args), kwargs))


@_handles("CALL")
def _call(f: Frame, stack: list[Any], count: int) -> None:
    if not f.keywords:
        _finish_call(f, stack, _pop(stack, count), {})
        return
    names, f.keywords = f.keywords, ()
    kwargs = dict(zip(names, _pop(stack, len(names)), strict=True))
    _finish_call(f, stack, _pop(stack, count - len(names)), kwargs)


@_handles("CALL_KW")
def _call_with_keywords(f: Frame, stack: list[Any], count: int) -> None:
    f.keywords = stack.pop()
    _call(f, stack, count)


@_handles("CALL_FUNCTION_EX")
def _call_unpacking(f: Frame, stack: list[Any], flags: int) -> None:
    kwargs = dict(f.t.as_dict(stack.pop())) if flags & 1 else {}
    _finish_call(f, stack, list(f.t.iterate(stack.pop())), kwargs)


@_handles("MAKE_FUNCTION")
def _make_function(f: Frame, stack: list[Any], flags: int | None) -> None:
    code = stack.pop()
    parts = {bit: stack.pop() for bit in (8, 4, 2, 1) if (flags or 0) & bit}
    stack.append(_function(f, code, parts))


@_handles("SET_FUNCTION_ATTRIBUTE")
def _complete_function(f: Frame, stack: list[Any], bit: int) -> None:
    bare = stack.pop()
    parts = {8: bare.__closure__, 2: bare.__kwdefaults__, 1: bare.__defaults__, bit: stack.pop()}
    stack.append(_function(f, bare.__code__, parts))


def _function(f: Frame, code: CodeType, parts: dict[int, Any]) -> FunctionType:
    closure = parts.get(8) or tuple(CellType() for _ in code.co_freevars)
    function = FunctionType(code, f.function.__globals__, None, parts.get(1), closure or None)
    function.__kwdefaults__ = parts.get(2)
    return f.t.heap.new(function)
