"""Runs decoded Python functions. What each operation means for the values is up to a `Trace`.

The task's code can catch only what all trials on the path raise, which `certain` marks. Any other exception
that it might have caught sends the task to the Python loop.
"""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Generator
from functools import lru_cache
from itertools import accumulate
from types import CellType, CodeType, FunctionType
from typing import TYPE_CHECKING

from neurogym_fast._compiler.frontend import instructions
from neurogym_fast._compiler.frontend.decoder import decode, unsupported_python
from neurogym_fast._compiler.frontend.instructions import EMPTY, Op
from neurogym_fast._compiler.tracer.graph import Unplannable, certain, is_certain
from neurogym_fast._compiler.tracer.values import Arguments, Hidden, Iter, Keywords, Value

if TYPE_CHECKING:
    from neurogym_fast._compiler.tracer.trace import Trace

Stack = list[Value]
# It is given the frame, the stack and the argument, and returns None, a target, RETURNED or _YIELD.
Handler = Callable[["Frame", Stack, Value], int | None]

MAX_INSTRUCTIONS = 100_000  # in the loops of one trial
_UNCOUNTED = (Op.CONSTANT, Op.POP, Op.COPY, Op.SWAP)  # how many there are depends on the version of Python
RETURNED, _YIELD, ARRIVED = -1, -2, -3
_VARIADIC = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS


class Bound(Hidden):
    """A function with its first argument."""

    __slots__ = ("function", "instance")

    def __init__(self, function: Value, instance: Value) -> None:
        self.function, self.instance = function, instance


class Partial(Hidden):
    """A `functools.partial` that the trial has made."""

    def __init__(self, function: Value, args: Arguments, kwargs: Keywords) -> None:
        self.function, self.args, self.kwargs = function, args, kwargs


class Linked:
    """A decoded code object, ready to run.

    Attributes:
        steps: The handler and the argument of each instruction.
        counts: How many of the instructions before each one count towards `MAX_INSTRUCTIONS`.
        stored: The names of the attributes that it assigns to.
    """

    def __init__(self, code: CodeType) -> None:
        self.instructions, self.variables, self.handlers = decode(code)
        self.steps: list[tuple[Handler, Value]] = [(_HANDLERS[op], arg) for op, arg, _ in self.instructions]
        self.counts = list(accumulate([op not in _UNCOUNTED for op, _, _ in self.instructions], initial=0))
        self.stored = frozenset([str(name) for op, name, _ in self.instructions if op is Op.SET_ATTRIBUTE])


_linked = lru_cache(maxsize=4096)(Linked)


class Frame:
    """One call of a function. `t` is the trace."""

    __slots__ = ("caught", "code", "function", "linked", "pc", "stack", "t", "variables")

    def __init__(self, t: Trace, function: FunctionType, args: Arguments, kwargs: Keywords) -> None:
        self.t, self.function, self.code = t, function, function.__code__
        self.linked = _linked(self.code)
        t.heap.enter(function, self.linked.stored)
        self.variables: list[Value] = _bind(t, function, args, kwargs)
        closure = function.__closure__ or ()
        self.variables += [EMPTY] * (self.linked.variables - len(self.variables) - len(closure))
        self.variables += closure
        self.stack: Stack = []
        self.pc = 0  # the index of the next instruction
        self.caught: Exception | None = None

    @property
    def line(self) -> int:
        """The line of the instruction that is running."""
        return self.linked.instructions[max(self.pc - 1, 0)].line

    @property
    def handler(self) -> instructions.Handler | None:
        """Where an exception would lead now."""
        return next((each for each in self.linked.handlers if each.start < self.pc <= each.stop), None)

    def run(self) -> int:
        """Run until the function returns or yields, and say which. The value is on top of the stack."""
        t = self.t
        t.frames.append(self)
        try:
            while True:
                region = t.graph.region
                try:
                    return self._execute(self.linked.steps)
                except Exception as error:
                    t.note_failure(self, error)
                    self._catch(error, t.graph.region is region)
        finally:
            t.frames.pop()

    def run_arm(self, start: int, join: int | None) -> int:
        """Run one arm of a branch until it has ARRIVED at `join`, or has RETURNED."""
        steps, self.pc = list(self.linked.steps), start
        if join is not None:
            steps[join] = _arrive, None
        return self._execute(steps)

    def _execute(self, steps: list[tuple[Handler, Value]]) -> int:
        t, stack, variables, pc = self.t, self.stack, self.variables, self.pc
        while True:
            handler, argument = steps[pc]
            self.pc = pc = pc + 1
            if handler is _load and (value := variables[argument]) is not EMPTY:
                stack.append(value)  # this and the next are half of all instructions
            elif handler is _constant:
                stack.append(argument)
            elif (target := handler(self, stack, argument)) is not None:
                if target < 0:
                    return target
                if target < pc:
                    t.instructions += self.linked.counts[pc] - self.linked.counts[target]
                    if t.instructions > MAX_INSTRUCTIONS:
                        raise Unplannable(
                            f"its loops take over {MAX_INSTRUCTIONS:,} instructions. Use array operations"
                        )
                pc = target

    def _catch(self, error: Exception, may_catch: bool) -> None:
        """Go to the handler of an exception, or raise."""
        handler = self.handler
        if isinstance(error, FloatingPointError):
            reason = Unplannable(f"NumPy warns of it ({error}). Keep the arguments in range")
        elif handler is None or isinstance(error, Unplannable):
            raise error
        elif not (may_catch and is_certain(error)):
            reason = Unplannable(f"it raises {type(error).__name__}. Test for that case with an `if`")
        else:
            self.stack[handler.depth :] = [*[None] * handler.unused, self.t.heap.new(error)]
            self.pc, self.caught = handler.target, error
            return
        vars(reason).update(vars(error))  # keeps the mark of the line
        raise reason from error


def call(t: Trace, function: Value, args: Arguments, kwargs: Keywords) -> Value:
    """Interpret a call of a Python function."""
    if not t.frames and (reason := unsupported_python()):
        raise Unplannable(reason)
    frame = Frame(t, function, args, kwargs)
    return Iter(_generate(frame)) if frame.run() == _YIELD else frame.stack[-1]


def _generate(frame: Frame) -> Generator[Value, None, Value]:
    while frame.run() == _YIELD:
        value, frame.stack[-1] = frame.stack[-1], None
        yield value
    return frame.stack[-1]


def _bind(t: Trace, function: FunctionType, args: Arguments, kwargs: Keywords) -> list[Value]:
    """Return the values of the parameters, in the order of the function's variables."""
    code = function.__code__
    if len(args) == code.co_argcount and not (kwargs or code.co_kwonlyargcount or code.co_flags & _VARIADIC):
        return list(args)
    positional, names = code.co_argcount, code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    values = [*args[:positional], *[EMPTY] * (len(names) - min(len(args), positional))]
    extra = {}
    for name, value in kwargs.items():
        if name in names[code.co_posonlyargcount :]:
            if values[names.index(name)] is not EMPTY:
                raise TypeError(f"{function.__name__}() got multiple values for {name!r}")
            values[names.index(name)] = value
        else:
            extra[name] = value
    defaults, keyword_defaults = function.__defaults__ or (), function.__kwdefaults__ or {}
    for i in range(len(args) if len(args) < positional else positional, len(names)):
        if values[i] is EMPTY:
            if i < positional - len(defaults) or (i >= positional and names[i] not in keyword_defaults):
                raise TypeError(f"{function.__name__}() is missing the argument {names[i]!r}")
            default = defaults[i - positional] if i < positional else keyword_defaults[names[i]]
            values[i] = default if t.heap.is_new(function) else t.heap.adopt(default)
    takes_args, takes_kwargs = code.co_flags & inspect.CO_VARARGS, code.co_flags & inspect.CO_VARKEYWORDS
    if (len(args) > positional and not takes_args) or (extra and not takes_kwargs):
        raise TypeError(f"{function.__name__}() got arguments that it does not take")
    return values + [args[positional:]] * bool(takes_args) + [extra] * bool(takes_kwargs)


def _pop(stack: Stack, count: int) -> list[Value]:
    if not count:
        return []
    items = stack[-count:]
    del stack[-count:]
    return items


def _constant(f: Frame, stack: Stack, value: Value) -> None:
    stack.append(value)


def _swap(f: Frame, stack: Stack, depth: int) -> None:
    stack[-1], stack[-depth] = stack[-depth], stack[-1]


def _load(f: Frame, stack: Stack, number: int) -> None:
    if f.variables[number] is EMPTY:
        raise Unplannable("it reads a variable that has no value")
    stack.append(f.variables[number])


def _take(f: Frame, stack: Stack, number: int) -> None:
    stack.append(f.variables[number])
    f.variables[number] = EMPTY


def _make_cell(f: Frame, stack: Stack, number: int) -> None:
    value = f.variables[number]
    f.variables[number] = f.t.heap.new(CellType() if value is EMPTY else CellType(value))


def _import(f: Frame, stack: Stack, name: str) -> None:
    level, names = _pop(stack, 2)
    if level or name not in sys.modules:
        raise Unplannable("it imports a module. Import it at the top of the file")
    stack.append(f.t.heap.read_name(sys.modules, name if names else name.partition(".")[0], False))


def _get_attribute(f: Frame, stack: Stack, name: str) -> None:
    stack[-1] = f.t.get_attribute(stack[-1], name)


def _set_attribute(f: Frame, stack: Stack, name: str) -> None:
    f.t.set_attribute(stack.pop(), name, stack.pop())


def _dict(f: Frame, stack: Stack, count: int) -> None:
    items = _pop(stack, 2 * count)
    stack.append(f.t.heap.born(dict(zip(f.t.fixed(items[::2]), items[1::2], strict=True))))


def _dict_of_keys(f: Frame, stack: Stack, count: int) -> None:
    stack.append(f.t.heap.born(dict(zip(stack.pop(), _pop(stack, count), strict=True))))


def _adding(name: str, prepare: Callable[[Trace, Value], Value]) -> Handler:
    """Return the handler that calls a method of a container which is being built."""

    def add(f: Frame, stack: Stack, depth: int) -> None:
        value = prepare(f.t, stack.pop())
        window = f.t.heap.window(stack[-depth]) if name == "append" else None
        if window is None or window.append(value) is NotImplemented:
            f.t.heap.before_change(stack[-depth])
            getattr(stack[-depth], name)(value)

    return add


def _update_keywords(f: Frame, stack: Stack, depth: int) -> None:
    more = f.t.as_dict(stack.pop())
    if more.keys() & stack[-depth].keys():
        raise TypeError("a call got multiple values for a keyword")
    stack[-depth].update(more)


def _unpack(f: Frame, stack: Stack, count: int) -> None:
    items = f.t.unpack(stack.pop(), count)
    if len(items) != count:
        raise ValueError(f"cannot unpack {len(items)} values into {count}")
    stack += items[::-1]


def _unpack_starred(f: Frame, stack: Stack, counts: tuple[int, int]) -> None:
    items = list(f.t.iterate(stack.pop()))
    start, stop = counts[0], len(items) - counts[1]
    if stop < start:
        raise ValueError("not enough values to unpack")
    stack += [*items[:start], items[start:stop], *items[stop:]][::-1]


def _call(f: Frame, stack: Stack, args: list[Value], kwargs: Keywords) -> None:
    second, function = stack.pop(), stack.pop()
    if function is EMPTY:
        function = second
    elif second is not EMPTY:
        args = [second, *args]
    if function is super and not args:
        cell = (f.function.__closure__ or ())[f.code.co_freevars.index("__class__")]
        first = f.variables[0]
        args = [cell.cell_contents, first.cell_contents if type(first) is CellType else first]
    stack.append(f.t.call(function, tuple(args), kwargs))


def _call_with_keywords(f: Frame, stack: Stack, count: int) -> None:
    names = stack.pop()
    kwargs = dict(zip(names, _pop(stack, len(names)), strict=True))
    _call(f, stack, _pop(stack, count - len(names)), kwargs)


def _call_unpacked(f: Frame, stack: Stack, _: None) -> None:
    args, mapping = _pop(stack, 2)
    kwargs = {} if mapping is EMPTY else dict(f.t.as_dict(mapping))
    _call(f, stack, list(f.t.iterate(args)), kwargs)


def _function(f: Frame, stack: Stack, _: None) -> None:
    code = stack.pop()
    cells = tuple(CellType() for _ in code.co_freevars)
    stack.append(f.t.heap.new(FunctionType(code, f.function.__globals__, closure=cells or None)))


def _complete_function(f: Frame, stack: Stack, name: str) -> None:
    part, function = _pop(stack, 2)
    if name == "closure":  # it cannot be assigned to
        bare = function
        function = f.t.heap.new(FunctionType(bare.__code__, bare.__globals__, None, bare.__defaults__, part))
        function.__kwdefaults__ = bare.__kwdefaults__
    else:
        setattr(function, f"__{name}__", part)
    stack.append(function)


def _next(f: Frame, stack: Stack, end: int) -> int | None:
    stack.append(next(stack[-1], EMPTY))
    if stack[-1] is not EMPTY:
        return None
    del stack[-2:]
    return end


def _delegate(f: Frame, stack: Stack, end: int) -> int | None:
    try:
        stack.append(next(stack[-1]))
    except StopIteration as stop:
        stack[-1] = stop.value
        return end
    return None


def _arrive(f: Frame, stack: Stack, _: None) -> int:
    return ARRIVED


def _jump_if(wanted: bool) -> Handler:
    def jump(f: Frame, stack: Stack, target: int) -> int | None:
        value = stack.pop()
        if type(value) is bool:
            return target if value is wanted else None
        return f.t.branches.take(f, value, *((target, f.pc) if wanted else (f.pc, target)))

    return jump


def _raise(f: Frame, stack: Stack, count: int) -> None:
    error = stack[-count] if count else f.caught
    error = f.t.call(error, (), {}) if isinstance(error, type) else error
    if not isinstance(error, Exception) or isinstance(error, StopIteration):
        raise Unplannable(f"it raises {type(error).__name__}")
    raise certain(error)


def _exit(f: Frame, stack: Stack, depth: int) -> None:
    stack.append(f.t.call(stack[-depth], (type(stack[-1]), stack[-1], None), {}))


def _refuse(f: Frame, stack: Stack, reason: str) -> None:
    raise Unplannable(reason)


_HANDLERS: dict[Op, Handler] = {
    Op.CONSTANT: _constant,
    Op.POP: lambda f, stack, _: stack.__delitem__(-1),
    Op.COPY: lambda f, stack, depth: stack.append(stack[-depth]),
    Op.SWAP: _swap,
    Op.LOAD: _load,
    Op.TAKE: _take,
    Op.STORE: lambda f, stack, number: f.variables.__setitem__(number, stack.pop()),
    Op.MAKE_CELL: _make_cell,
    Op.LOAD_CELL: lambda f, stack, number: stack.append(f.t.heap.read_cell(f.variables[number])),
    Op.STORE_CELL: lambda f, stack, number: f.t.heap.write_cell(f.variables[number], stack.pop()),
    Op.GLOBAL: lambda f, stack, name: stack.append(f.t.heap.read_global(f.function, name)),
    Op.IMPORT: _import,
    Op.GET_ATTRIBUTE: _get_attribute,
    Op.SET_ATTRIBUTE: _set_attribute,
    Op.GET_ITEM: lambda f, stack, _: stack.append(f.t.get_item(stack.pop(-2), stack.pop())),
    Op.SET_ITEM: lambda f, stack, _: f.t.set_item(stack.pop(-2), stack.pop(), stack.pop()),
    Op.DELETE_ITEM: lambda f, stack, _: f.t.delete_item(stack.pop(-2), stack.pop()),
    Op.UNARY: lambda f, stack, how: stack.append(f.t.operate(how, stack.pop())),
    Op.BINARY: lambda f, stack, how: stack.append(f.t.operate(how, stack.pop(-2), stack.pop())),
    Op.IN_PLACE: lambda f, stack, how: stack.append(f.t.operate_in_place(how, stack.pop(-2), stack.pop())),
    Op.NOT: lambda f, stack, _: stack.append(f.t.negate(stack.pop())),
    Op.IS: lambda f, stack, _: stack.append(f.t.is_same(stack.pop(-2), stack.pop())),
    Op.IN: lambda f, stack, _: stack.append(f.t.contains(stack.pop(), stack.pop())),
    Op.TEXT: lambda f, stack, how: stack.append(f.t.compute(how[0], *_pop(stack, how[1]))),
    Op.LIST: lambda f, stack, count: stack.append(f.t.heap.born(_pop(stack, count))),
    Op.TUPLE: lambda f, stack, count: stack.append(tuple(_pop(stack, count))),
    Op.SET: lambda f, stack, count: stack.append(set(f.t.fixed(_pop(stack, count)))),
    Op.SLICE: lambda f, stack, count: stack.append(slice(*_pop(stack, count))),
    Op.DICT: _dict,
    Op.DICT_OF_KEYS: _dict_of_keys,
    Op.LIST_TO_TUPLE: lambda f, stack, _: stack.append(tuple(stack.pop())),
    Op.LIST_APPEND: _adding("append", lambda t, value: value),
    Op.LIST_EXTEND: _adding("extend", lambda t, value: t.iterate(value)),
    Op.SET_ADD: _adding("add", lambda t, value: t.fixed(value)),
    Op.SET_UPDATE: _adding("update", lambda t, value: t.fixed(value)),
    Op.DICT_ADD: lambda f, stack, depth: f.t.set_item(stack[-depth - 2], *_pop(stack, 2)),
    Op.DICT_UPDATE: _adding("update", lambda t, value: t.as_dict(value)),
    Op.KEYWORDS_UPDATE: _update_keywords,
    Op.UNPACK: _unpack,
    Op.UNPACK_STARRED: _unpack_starred,
    Op.CALL: lambda f, stack, count: _call(f, stack, _pop(stack, count), {}),
    Op.CALL_KEYWORDS: _call_with_keywords,
    Op.CALL_UNPACKED: _call_unpacked,
    Op.FUNCTION: _function,
    Op.FUNCTION_PART: _complete_function,
    Op.JUMP: lambda f, stack, target: target,
    Op.JUMP_IF_TRUE: _jump_if(True),
    Op.JUMP_IF_FALSE: _jump_if(False),
    Op.ITERATE: lambda f, stack, _: stack.append(f.t.iterate(stack.pop())),
    Op.NEXT: _next,
    Op.DELEGATE: _delegate,
    Op.YIELD: lambda f, stack, _: _YIELD,
    Op.RETURN: lambda f, stack, _: RETURNED,
    Op.RAISE: _raise,
    Op.IS_CAUGHT_BY: lambda f, stack, _: stack.append(isinstance(stack[-2], stack.pop())),
    Op.EXIT: _exit,
    Op.REFUSE: _refuse,
}
