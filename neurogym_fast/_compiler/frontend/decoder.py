"""All that differs between CPython's versions, chiefly how their bytecode becomes our instructions.

`_CHANGES` has a table for each version, with the rules that differ from the version before. A rule says
what one of CPython's instructions stands for, as any number of ours. An instruction without a rule becomes
a refusal, which stops a trace that reaches it.
"""

import dis
import functools
import inspect
import operator
import sys
import types
from collections.abc import Callable
from types import CodeType

from neurogym_fast._compiler.frontend.instructions import EMPTY, Handler, Instruction, Op, Routine

IMPLEMENTATION = sys.implementation.name
PYTHON = sys.version_info[:2]
OLDEST, NEWEST = (3, 11), (3, 15)

SUM_COMPENSATES_FLOATS = PYTHON >= (3, 12)  # `sum` carries its rounding error along
SUM_COMPENSATES_INTEGERS = PYTHON >= (3, 14)  # also where it adds an integer to a float
PARTIAL_IS_METHOD = PYTHON >= (3, 14)  # a `functools.partial` in a class is given the instance
MARKER_TYPES: dict[type, str] = {}
"""The types of objects that Python replaces by others, which a trace does not do, and what to tell users."""
if sys.version_info >= (3, 14):
    MARKER_TYPES[type(functools.Placeholder)] = "it uses functools.Placeholder. Use a lambda"
if sys.version_info >= (3, 15):
    MARKER_TYPES[types.LazyImportType] = "it uses a lazy import. Import it without `lazy`"


def unsupported_python() -> str | None:
    """Return why no task can be compiled on the running Python, or None if tasks can be."""
    if IMPLEMENTATION == "cpython" and PYTHON <= NEWEST:
        return None
    name = "Python" if IMPLEMENTATION == "cpython" else IMPLEMENTATION
    oldest, newest, running = (f"{major}.{minor}" for major, minor in (OLDEST, NEWEST, PYTHON))
    return (
        f"this release of neurogym_fast compiles tasks on CPython {oldest} to {newest} only, and this is "
        f"{name} {running}. Use one of those, or a later release"
    )


class _Source:
    """One of CPython's instructions, as a rule sees it.

    Attributes:
        number: Its raw argument.
        value: What that stands for: a name, a constant, or the offset to jump to.
        text: How `dis` prints the argument.
        before: The name of the instruction before it.
        after: The name of the instruction after it.
    """

    __slots__ = ("after", "before", "code", "number", "text", "value")

    def __init__(self, code: CodeType, own: dis.Instruction, before: str, after: str) -> None:
        self.code, self.before, self.after = code, before, after
        self.number, self.value, self.text = own.arg or 0, own.argval, own.argrepr


_Steps = list[tuple[Op, object]]
_Rule = Op | _Steps | Callable[[_Source], _Steps]
"""An `Op` takes over the instruction's `value`. A list is the same for any argument."""

_POP: _Steps = [(Op.POP, None)]
_NOT: _Steps = [(Op.NOT, None)]
_DUPLICATE: _Steps = [(Op.COPY, 1)]
_SWAP: _Steps = [(Op.SWAP, 2)]
_EMPTY: _Steps = [(Op.CONSTANT, EMPTY)]
_NONE: _Steps = [(Op.CONSTANT, None)]

_SYMBOLS = "+ - * / // % ** & | ^ << >> @ < <= > >= == !="
_NAMES = "add sub mul truediv floordiv mod pow and_ or_ xor lshift rshift matmul lt le gt ge eq ne"
_OPERATORS = {s: getattr(operator, name) for s, name in zip(_SYMBOLS.split(), _NAMES.split(), strict=True)}
_BINARY: dict[str, _Steps] = {f"{s}=": [(Op.IN_PLACE, function)] for s, function in _OPERATORS.items()}
_BINARY |= {s: [(Op.BINARY, function)] for s, function in _OPERATORS.items()} | {"[]": [(Op.GET_ITEM, None)]}
_CONVERSIONS: list[_Steps] = [[], [(Op.TEXT, (str, 1))], [(Op.TEXT, (repr, 1))], [(Op.TEXT, (ascii, 1))]]
_FUNCTION_PARTS: dict[int, _Steps] = {  # by their flags, from the top of the stack down
    16: _SWAP + _POP,  # the function that computes the annotations
    8: [(Op.FUNCTION_PART, "closure")],
    4: _SWAP + _POP,  # the annotations
    2: [(Op.FUNCTION_PART, "kwdefaults")],
    1: [(Op.FUNCTION_PART, "defaults")],
}
_INTRINSICS: dict[str, _Steps] = {
    "INTRINSIC_UNARY_POSITIVE": [(Op.UNARY, operator.pos)],
    "INTRINSIC_STOPITERATION_ERROR": [],  # a trace never lets a task raise that
    "INTRINSIC_LIST_TO_TUPLE": [(Op.LIST_TO_TUPLE, None)],
}
_COMMON_CONSTANTS = [AssertionError, NotImplementedError, tuple, all, any]  # in CPython's order


def _refusal(reason: str) -> _Steps:
    return [(Op.REFUSE, reason)]


def _unknown(name: str) -> _Steps:
    return _refusal(f"it uses a Python statement that the planner does not know ({name})")


def _numbered(op: Op) -> _Rule:
    return lambda s: [(op, s.number)]


def _two_variables(first: Op, second: Op) -> _Rule:
    return lambda s: [(first, s.number >> 4), (second, s.number & 15)]


def _jump_if_none(op: Op) -> _Rule:
    return lambda s: [*_NONE, (Op.IS, None), (op, s.value)]


def _attribute(s: _Source) -> _Steps:
    """The lowest bit says that a call follows."""
    return [(Op.GET_ATTRIBUTE, s.value), *_EMPTY * (s.number & 1)]


def _to_bool(s: _Source) -> _Steps:
    """Leave out the conversion where the next instruction makes it, so all versions trace one program."""
    return [] if s.after in ("POP_JUMP_IF_TRUE", "POP_JUMP_IF_FALSE", "UNARY_NOT") else _NOT + _NOT


def _format_value(s: _Source) -> _Steps:
    convert = _CONVERSIONS[s.number & 3]
    if s.number & 4:  # a format specification lies on top
        return [*_SWAP, *convert, *_SWAP, (Op.TEXT, (format, 2))]
    return [*convert, (Op.TEXT, (format, 1))]


def _make_function(s: _Source) -> _Steps:
    parts = [step for flag, steps in _FUNCTION_PARTS.items() if s.number & flag for step in steps]
    return [(Op.FUNCTION, None), *parts]


def _make_generator(s: _Source) -> _Steps:
    if s.code.co_flags & inspect.CO_GENERATOR:
        return [*_NONE, (Op.YIELD, None)]
    return _refusal("it calls an async function")


_CHANGES: dict[tuple[int, int], dict[str, _Rule]] = {}

_CHANGES[3, 11] = {
    **{name: [] for name in ("NOP", "RESUME", "PRECALL", "EXTENDED_ARG", "COPY_FREE_VARS")},
    "LOAD_CONST": Op.CONSTANT,
    "LOAD_ASSERTION_ERROR": [(Op.CONSTANT, AssertionError)],
    "PUSH_NULL": _EMPTY,
    "POP_TOP": Op.POP,
    "COPY": Op.COPY,
    "SWAP": Op.SWAP,
    # Variables
    "LOAD_FAST": _numbered(Op.LOAD),
    "LOAD_CLOSURE": _numbered(Op.LOAD),
    "STORE_FAST": _numbered(Op.STORE),
    "DELETE_FAST": lambda s: [(Op.LOAD, s.number), *_POP, *_EMPTY, (Op.STORE, s.number)],
    "MAKE_CELL": _numbered(Op.MAKE_CELL),
    "LOAD_DEREF": _numbered(Op.LOAD_CELL),
    "STORE_DEREF": _numbered(Op.STORE_CELL),
    "LOAD_GLOBAL": lambda s: [*_EMPTY * (s.number & 1), (Op.GLOBAL, s.value)],
    "IMPORT_NAME": Op.IMPORT,
    "IMPORT_FROM": lambda s: [*_DUPLICATE, (Op.GET_ATTRIBUTE, s.value)],
    # Attributes and items
    "LOAD_ATTR": Op.GET_ATTRIBUTE,
    "LOAD_METHOD": lambda s: [(Op.GET_ATTRIBUTE, s.value), *_EMPTY],
    "STORE_ATTR": Op.SET_ATTRIBUTE,
    "BINARY_SUBSCR": Op.GET_ITEM,
    "STORE_SUBSCR": Op.SET_ITEM,
    "DELETE_SUBSCR": Op.DELETE_ITEM,
    # Operators
    "UNARY_NEGATIVE": [(Op.UNARY, operator.neg)],
    "UNARY_POSITIVE": [(Op.UNARY, operator.pos)],
    "UNARY_INVERT": [(Op.UNARY, operator.invert)],
    "UNARY_NOT": Op.NOT,
    "BINARY_OP": lambda s: _BINARY.get(s.text) or _unknown(s.text),
    "COMPARE_OP": lambda s: _BINARY[s.value],
    "IS_OP": lambda s: [(Op.IS, None), *_NOT * s.number],
    "CONTAINS_OP": lambda s: [(Op.IN, None), *_NOT * s.number],
    "FORMAT_VALUE": _format_value,
    "BUILD_STRING": lambda s: [(Op.LIST, s.number), (Op.TEXT, ("".join, 1))],
    # Containers
    "BUILD_LIST": Op.LIST,
    "BUILD_TUPLE": Op.TUPLE,
    "BUILD_SET": Op.SET,
    "BUILD_SLICE": Op.SLICE,
    "BUILD_MAP": Op.DICT,
    "BUILD_CONST_KEY_MAP": Op.DICT_OF_KEYS,
    "LIST_TO_TUPLE": Op.LIST_TO_TUPLE,
    "LIST_APPEND": Op.LIST_APPEND,
    "LIST_EXTEND": Op.LIST_EXTEND,
    "SET_ADD": Op.SET_ADD,
    "SET_UPDATE": Op.SET_UPDATE,
    "MAP_ADD": Op.DICT_ADD,
    "DICT_UPDATE": Op.DICT_UPDATE,
    "DICT_MERGE": Op.KEYWORDS_UPDATE,
    "UNPACK_SEQUENCE": Op.UNPACK,
    "UNPACK_EX": lambda s: [(Op.UNPACK_STARRED, (s.number & 255, s.number >> 8))],
    # Functions
    "KW_NAMES": lambda s: [(Op.CONSTANT, s.code.co_consts[s.number])],
    "CALL": lambda s: [(Op.CALL_KEYWORDS if s.before == "KW_NAMES" else Op.CALL, s.number)],
    "CALL_FUNCTION_EX": lambda s: [*_EMPTY * (not s.number & 1), (Op.CALL_UNPACKED, None)],
    "MAKE_FUNCTION": _make_function,
    # Control
    **dict.fromkeys(["JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT"], Op.JUMP),
    **dict.fromkeys(["POP_JUMP_FORWARD_IF_TRUE", "POP_JUMP_BACKWARD_IF_TRUE"], Op.JUMP_IF_TRUE),
    **dict.fromkeys(["POP_JUMP_FORWARD_IF_FALSE", "POP_JUMP_BACKWARD_IF_FALSE"], Op.JUMP_IF_FALSE),
    "POP_JUMP_FORWARD_IF_NONE": _jump_if_none(Op.JUMP_IF_TRUE),
    "POP_JUMP_BACKWARD_IF_NONE": _jump_if_none(Op.JUMP_IF_TRUE),
    "POP_JUMP_FORWARD_IF_NOT_NONE": _jump_if_none(Op.JUMP_IF_FALSE),
    "POP_JUMP_BACKWARD_IF_NOT_NONE": _jump_if_none(Op.JUMP_IF_FALSE),
    "JUMP_IF_TRUE_OR_POP": lambda s: [*_DUPLICATE, (Op.JUMP_IF_TRUE, s.value), *_POP],
    "JUMP_IF_FALSE_OR_POP": lambda s: [*_DUPLICATE, (Op.JUMP_IF_FALSE, s.value), *_POP],
    "GET_ITER": Op.ITERATE,
    "GET_YIELD_FROM_ITER": Op.ITERATE,
    "FOR_ITER": Op.NEXT,
    "SEND": lambda s: [*_POP, (Op.DELEGATE, s.value)],  # a trace never sends anything but None
    "RETURN_GENERATOR": _make_generator,
    "YIELD_VALUE": [(Op.YIELD, None)],
    "RETURN_VALUE": Op.RETURN,
    # Exceptions
    "RAISE_VARARGS": Op.RAISE,
    "RERAISE": [(Op.RAISE, 1)],
    "PUSH_EXC_INFO": _NONE + _SWAP,
    "POP_EXCEPT": _POP,
    "CHECK_EXC_MATCH": Op.IS_CAUGHT_BY,
    "BEFORE_WITH": [
        *(*_DUPLICATE, (Op.GET_ATTRIBUTE, "__exit__"), *_SWAP),
        *((Op.GET_ATTRIBUTE, "__enter__"), *_EMPTY, (Op.CALL, 0)),
    ],
    "WITH_EXCEPT_START": [(Op.EXIT, 4)],
    # A refusal that can say more than the instruction's name
    "STORE_GLOBAL": _refusal("it assigns to a global variable. Keep the value on self"),
}

_CHANGES[3, 12] = {
    "LOAD_FAST_CHECK": _numbered(Op.LOAD),
    "LOAD_FAST_AND_CLEAR": _numbered(Op.TAKE),
    "LOAD_ATTR": _attribute,
    "LOAD_SUPER_ATTR": lambda s: [(Op.CALL, 1), *_attribute(s)],  # `super`, the class, the instance
    "BINARY_SLICE": [(Op.SLICE, 2), (Op.GET_ITEM, None)],
    "STORE_SLICE": [(Op.SLICE, 2), (Op.SET_ITEM, None)],
    "CALL_INTRINSIC_1": lambda s: _INTRINSICS.get(s.text, _unknown(s.text)),
    "POP_JUMP_IF_TRUE": Op.JUMP_IF_TRUE,
    "POP_JUMP_IF_FALSE": Op.JUMP_IF_FALSE,
    "POP_JUMP_IF_NONE": _jump_if_none(Op.JUMP_IF_TRUE),
    "POP_JUMP_IF_NOT_NONE": _jump_if_none(Op.JUMP_IF_FALSE),
    "END_FOR": [],  # NEXT has popped the iterator
    "END_SEND": [],  # and so has DELEGATE
    "RETURN_CONST": lambda s: [(Op.CONSTANT, s.value), (Op.RETURN, None)],
}

_CHANGES[3, 13] = {
    "LOAD_FAST_LOAD_FAST": _two_variables(Op.LOAD, Op.LOAD),
    "STORE_FAST_LOAD_FAST": _two_variables(Op.STORE, Op.LOAD),
    "STORE_FAST_STORE_FAST": _two_variables(Op.STORE, Op.STORE),
    "TO_BOOL": _to_bool,
    "COMPARE_OP": lambda s: _BINARY[s.value] + (_to_bool(s) if s.number & 16 else []),
    "CONVERT_VALUE": lambda s: _CONVERSIONS[s.number],
    "FORMAT_SIMPLE": [(Op.TEXT, (format, 1))],
    "FORMAT_WITH_SPEC": [(Op.TEXT, (format, 2))],
    "CALL_KW": Op.CALL_KEYWORDS,
    "SET_FUNCTION_ATTRIBUTE": lambda s: _FUNCTION_PARTS.get(s.number) or _unknown(s.text),
    "END_FOR": _EMPTY,  # the next instruction pops the iterator, so something must take its place
}

_CHANGES[3, 14] = {
    "NOT_TAKEN": [],
    "LOAD_SMALL_INT": _numbered(Op.CONSTANT),
    "LOAD_COMMON_CONSTANT": lambda s: [(Op.CONSTANT, _COMMON_CONSTANTS[s.number])],
    "LOAD_FAST_BORROW": _numbered(Op.LOAD),
    "LOAD_FAST_BORROW_LOAD_FAST_BORROW": _two_variables(Op.LOAD, Op.LOAD),
    "CALL_FUNCTION_EX": [(Op.CALL_UNPACKED, None)],
    "POP_ITER": _POP,
    "LOAD_SPECIAL": lambda s: [(Op.GET_ATTRIBUTE, s.text), *_EMPTY],
    "WITH_EXCEPT_START": [(Op.EXIT, 5)],
}

_CHANGES[3, 15] = {
    "LOAD_COMMON_CONSTANT": Op.CONSTANT,
    # An iterator has a second place on the stack, for an index. A copy of the iterator takes that place.
    "GET_ITER": [(Op.ITERATE, None), *_EMPTY],
    "FOR_ITER": lambda s: [*_POP, *_DUPLICATE, (Op.NEXT, s.value)],
    "POP_ITER": _POP + _POP,
    "SEND": lambda s: [*_POP, *_POP, *_DUPLICATE, (Op.DELEGATE, s.value)],
    "END_SEND": _SWAP + _POP,
}

_RULES = {name: rule for version in _CHANGES if version <= PYTHON for name, rule in _CHANGES[version].items()}
_JUMPS = (Op.JUMP, Op.JUMP_IF_TRUE, Op.JUMP_IF_FALSE, Op.NEXT, Op.DELEGATE)


@functools.lru_cache(maxsize=4096)
def decode(code: CodeType) -> Routine:
    """Translate the code of a function that this Python has compiled."""
    sources = list(dis.get_instructions(code))
    places: dict[object, int] = {}  # from an offset in the bytecode to an index in `steps`
    steps: list[tuple[Op, object, int]] = []
    names = [own.opname for own in sources if _RULES.get(own.opname) != []]
    names.append("")
    seen = 0
    for own in sources:
        places[own.offset] = len(steps)
        rule = _RULES[own.opname] if own.opname in _RULES else _unknown(own.opname)
        if isinstance(rule, Op):
            rule = [(rule, own.argval)]
        elif callable(rule):
            rule = rule(_Source(code, own, names[seen - 1], names[seen + 1]))
        elif not rule:
            continue
        seen += 1
        line = (own.positions and own.positions.lineno) or code.co_firstlineno
        for op, argument in rule:
            steps.append((op, argument, line))
    places[len(code.co_code)] = len(steps)
    return Routine(
        tuple(Instruction(op, places[value] if op in _JUMPS else value, line) for op, value, line in steps),
        variables=len({*code.co_varnames, *code.co_cellvars}) + len(code.co_freevars),
        handlers=tuple(
            Handler(places[each.start], places[each.end], places[each.target], each.depth, int(each.lasti))
            for each in (vars(dis.Bytecode(code))["exception_entries"] if "PUSH_EXC_INFO" in names else ())
        ),
    )
