"""The instruction set that the decoder gives and the interpreter runs. It is the same on every Python.

It describes a stack machine with numbered variables. The parameters are the first variables, and the cells
of the function's closure are the last.
"""

from enum import Enum, auto
from typing import NamedTuple

EMPTY = type("Empty", (), {"__repr__": lambda self: "EMPTY"})()
"""The content of a variable that has no value, and of an unused place below the arguments of a call."""


class Op(Enum):
    """An operation. Its comment gives the argument, then the top of the stack before and after."""

    # Moving values
    CONSTANT = auto()  # value: -> value
    POP = auto()  # a ->
    COPY = auto()  # depth: -> the value at that depth, where the top is at 1
    SWAP = auto()  # depth: exchanges the top with the value at that depth

    # Variables
    LOAD = auto()  # number: -> value
    TAKE = auto()  # number: -> value or EMPTY, and empties the variable
    STORE = auto()  # number: value ->
    MAKE_CELL = auto()  # number: puts the variable into a cell, so that inner functions can share it
    LOAD_CELL = auto()  # number: -> value
    STORE_CELL = auto()  # number: value ->
    GLOBAL = auto()  # name: -> value
    IMPORT = auto()  # name: level, names -> module

    # Attributes and items
    GET_ATTRIBUTE = auto()  # name: owner -> value
    SET_ATTRIBUTE = auto()  # name: value, owner ->
    GET_ITEM = auto()  # container, key -> value
    SET_ITEM = auto()  # value, container, key ->
    DELETE_ITEM = auto()  # container, key ->

    # Operators
    UNARY = auto()  # function of `operator`: a -> result
    BINARY = auto()  # function of `operator`: a, b -> result
    IN_PLACE = auto()  # function of `operator`, such as `add` for +=: a, b -> result
    NOT = auto()  # a -> not a
    IS = auto()  # a, b -> a is b
    IN = auto()  # a, b -> a in b
    TEXT = auto()  # (a pure function such as `format`, count): count values -> text

    # Containers. A depth is that of the container, once the other inputs are off the stack.
    LIST = auto()  # count: count values -> list
    TUPLE = auto()  # count: count values -> tuple
    SET = auto()  # count: count values -> set
    SLICE = auto()  # count: count values -> slice
    DICT = auto()  # count: count pairs of key and value -> dict
    DICT_OF_KEYS = auto()  # count: count values, tuple of keys -> dict
    LIST_TO_TUPLE = auto()  # list -> tuple
    LIST_APPEND = auto()  # depth: value ->
    LIST_EXTEND = auto()  # depth: iterable ->
    SET_ADD = auto()  # depth: value ->
    SET_UPDATE = auto()  # depth: iterable ->
    DICT_ADD = auto()  # depth: key, value ->
    DICT_UPDATE = auto()  # depth: mapping ->
    KEYWORDS_UPDATE = auto()  # depth: mapping ->, and a key may not come twice
    UNPACK = auto()  # count: iterable -> count values, the first on top
    UNPACK_STARRED = auto()  # (count before the star, count after): iterable -> values, the first on top

    # Functions. A callee takes two places: a function and EMPTY in either order, or it and a first argument.
    CALL = auto()  # count: callee, count arguments -> result
    CALL_KEYWORDS = auto()  # count: callee, count arguments, names of the last ones -> result
    CALL_UNPACKED = auto()  # callee, iterable, mapping or EMPTY -> result
    FUNCTION = auto()  # code -> function
    FUNCTION_PART = auto()  # "closure", "defaults" or "kwdefaults": part, function -> function

    # Control. A target is the index of an instruction.
    JUMP = auto()  # target
    JUMP_IF_TRUE = auto()  # target: a ->
    JUMP_IF_FALSE = auto()  # target: a ->
    ITERATE = auto()  # iterable -> iterator
    NEXT = auto()  # target: iterator -> iterator, item. At the end it pops the iterator, and jumps
    DELEGATE = auto()  # target: as NEXT, but at the end the iterator's return value takes its place
    YIELD = auto()  # value -> None. A generator yields once more than its source does: when it is created
    RETURN = auto()  # value ->
    RAISE = auto()  # count: the exception and its cause, as far as there are any ->. With none, the last one
    IS_CAUGHT_BY = auto()  # exception, classes -> exception, whether it is of one of them
    EXIT = auto()  # depth: exception -> exception, what the `__exit__` at that depth returns for it
    REFUSE = auto()  # reason: the task cannot be compiled


class Instruction(NamedTuple):
    op: Op
    argument: object  # what the comment of `op` names, or None
    line: int


class Handler(NamedTuple):
    """Where an exception in the instructions [start, stop) leads.

    The stack is cut to `depth` values, and then gets `unused` places and the exception.
    """

    start: int
    stop: int
    target: int
    depth: int
    unused: int


class Routine(NamedTuple):
    """A decoded code object."""

    instructions: tuple[Instruction, ...]
    variables: int
    handlers: tuple[Handler, ...]  # none, unless it has a try or with statement
