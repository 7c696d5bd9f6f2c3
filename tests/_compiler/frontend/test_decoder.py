"""The decoder against the running Python, whichever that is."""

import dis
import importlib
import re
from pathlib import Path
from types import CodeType

import pytest
from planning import assert_looped, task_from

import neurogym_fast
from neurogym_fast._compiler.frontend import decoder
from neurogym_fast._compiler.frontend.instructions import Op
from neurogym_fast._template.inspection import nested_code

# By how much an operation changes the height of the stack: a number, or a function of its argument.
GROWTH = {
    "CONSTANT COPY LOAD TAKE LOAD_CELL GLOBAL NEXT DELEGATE EXIT": 1,
    "SWAP MAKE_CELL GET_ATTRIBUTE UNARY NOT LIST_TO_TUPLE FUNCTION JUMP ITERATE YIELD REFUSE": 0,
    "IS_CAUGHT_BY": 0,
    "POP STORE STORE_CELL IMPORT GET_ITEM BINARY IN_PLACE IS IN FUNCTION_PART JUMP_IF_TRUE JUMP_IF_FALSE": -1,
    "LIST_APPEND LIST_EXTEND SET_ADD SET_UPDATE DICT_UPDATE KEYWORDS_UPDATE RETURN": -1,
    "SET_ATTRIBUTE DELETE_ITEM DICT_ADD": -2,
    "SET_ITEM CALL_UNPACKED": -3,
    "RAISE": lambda count: -count,
    "TEXT": lambda how: 1 - how[1],
    "LIST TUPLE SET SLICE": lambda count: 1 - count,
    "DICT": lambda count: 1 - 2 * count,
    "DICT_OF_KEYS": lambda count: -count,
    "UNPACK": lambda count: count - 1,
    "UNPACK_STARRED": sum,
    "CALL": lambda count: -count - 1,
    "CALL_KEYWORDS": lambda count: -count - 2,
}
GROWTH = {Op[name]: growth for names, growth in GROWTH.items() for name in names.split()}
GROWTH_ON_JUMP = {Op.JUMP: 0, Op.JUMP_IF_TRUE: -1, Op.JUMP_IF_FALSE: -1, Op.NEXT: -1, Op.DELEGATE: 0}

# What a function may need that the planner has no use for: classes, `del`, and patterns.
UNSUPPORTED = r"LOAD_BUILD_CLASS|DELETE_(ATTR|DEREF|GLOBAL)|MATCH_(CLASS|MAPPING|SEQUENCE)"
LIBRARY = "argparse ast collections dataclasses difflib enum fractions functools statistics typing"


def functions_in(module):
    source = Path(importlib.import_module(module).__file__).read_text(encoding="utf-8")
    is_function = 1  # the flag CO_OPTIMIZED
    codes = nested_code(compile(source, module, "exec"))
    return [code for code in codes if code.co_flags & is_function and not code.co_name.startswith("<generic")]


def reachable(code: CodeType):
    """Follow each way through the code, check the height of the stack, and yield the instructions."""
    (instructions, _, handlers), heights, waiting = decoder.decode(code), {}, [(0, 0)]
    for place, height in waiting:
        if place in heights:
            assert heights[place] == height, code
            continue
        heights[place] = height
        op, argument, _ = instructions[place]
        yield instructions[place]
        after = height + (GROWTH[op](argument) if callable(GROWTH[op]) else GROWTH[op])
        assert after == 0 if op is Op.RETURN else after >= 0, code
        if op is Op.CALL:
            around = [each for each in handlers if each.start <= place < each.stop]
            assert all(each.depth < after for each in around), code
            waiting += [(each.target, each.depth + each.unused + 1) for each in around]
        if op in GROWTH_ON_JUMP:
            waiting.append((argument, height + GROWTH_ON_JUMP[op]))
        if op not in (Op.JUMP, Op.RETURN, Op.RAISE, Op.REFUSE):
            waiting.append((place + 1, after))


@pytest.mark.parametrize("module", LIBRARY.split())
def test_the_standard_library_decodes_to_known_instructions_with_a_balanced_stack(module):
    functions = [code for code in functions_in(module) if code.co_name != "__annotate__"]
    assert len(functions) > 20
    reasons = {each.argument for code in functions for each in reachable(code) if each.op is Op.REFUSE}
    unknown = [reason for reason in reasons if "does not know" in reason]
    assert [reason for reason in unknown if not re.search(UNSUPPORTED, reason)] == []


def test_the_newest_table_is_that_of_the_newest_python():
    assert (min(decoder._CHANGES), max(decoder._CHANGES)) == (decoder.OLDEST, decoder.NEWEST)
    assert list(decoder._CHANGES) == sorted(decoder._CHANGES)


def test_the_table_of_this_python_names_only_its_instructions():
    assert decoder._CHANGES[decoder.PYTHON].keys() <= dis.opmap.keys()


def test_an_instruction_without_a_rule_is_refused_at_its_line(monkeypatch):
    monkeypatch.delitem(decoder._RULES, "UNARY_INVERT")
    body = "without_rule = rng.randint(3)\nself.show(~without_rule)"
    reason = r"line \d+ \(`self.show\(~without_rule\)`\).*does not know \(UNARY_INVERT\)"
    assert_looped(lambda: task_from(body), reason)


@pytest.mark.filterwarnings("ignore:.*compiles tasks on CPython")
def test_a_newer_python_runs_tasks_in_the_loop(monkeypatch):
    monkeypatch.setattr(decoder, "PYTHON", (3, 99))
    assert_looped(lambda: task_from("self.show(rng.rand())"), r"CPython 3\.11 to 3\.\d+ only.* Python 3\.99")


def test_no_other_module_asks_for_the_version_or_disassembles():
    package, found = Path(neurogym_fast.__file__).parent, set()
    for path in [*package.rglob("*.py"), *package.rglob("*.pyx")]:
        if re.search(r"sys\.(version_info|hexversion)|(import|from) dis\b", path.read_text(encoding="utf-8")):
            found.add(path.name)
    assert found == {"decoder.py"}
