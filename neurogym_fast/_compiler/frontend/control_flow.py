"""Where the two arms of a conditional jump come together again."""

from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from neurogym_fast._compiler.frontend.instructions import Instruction, Op

if TYPE_CHECKING:
    from neurogym_fast._compiler.frontend.interpreter import Linked

_BRANCHES = (Op.JUMP_IF_TRUE, Op.JUMP_IF_FALSE, Op.NEXT, Op.DELEGATE)


class Fork(NamedTuple):
    """The shape of the code after a conditional jump. An arm goes by the index of its first instruction.

    Attributes:
        join: The first instruction that all ways pass, or None if they only have the return in common.
        looping: The arm that leads back to the jump, as the body of a `while` loop does.
        raising: The arm that can only end in an exception.
        can_merge: Whether both arms can be run from the same start. Not so if one leaves a `for` loop.
    """

    join: int | None
    looping: int | None
    raising: int | None
    can_merge: bool


def _successors(instructions: tuple[Instruction, ...], place: int) -> list[int]:
    """Return the instructions that can come next. The one after the last stands for the return."""
    op, target, _ = instructions[place]
    if op in (Op.RAISE, Op.REFUSE, Op.RETURN):
        return [len(instructions)] * (op is Op.RETURN)
    jumps = [target] if isinstance(target, int) and (op is Op.JUMP or op in _BRANCHES) else []
    return jumps + [place + 1] * (op is not Op.JUMP)


def _reached(instructions: tuple[Instruction, ...], start: int, *barriers: int | None) -> list[int]:
    """Return what can be reached without passing a barrier, nearest first."""
    found, seen = [start] * (start not in barriers), {start, *barriers}
    for place in found:
        for following in _successors(instructions, place) if place < len(instructions) else ():
            if following not in seen:
                seen.add(following)
                found.append(following)
    return found


@lru_cache(maxsize=4096)
def fork_at(code: "Linked", place: int) -> Fork:
    instructions, end = code.instructions, len(code.instructions)
    arms = _successors(instructions, place)
    if raising := [arm for arm in arms if end not in _reached(instructions, arm)]:
        return Fork(None, None, raising[0], False)
    later = _reached(instructions, place)[1:]
    join = next((each for each in later if end not in _reached(instructions, place, each)), end)
    inside = {arm: _reached(instructions, arm, join, end) for arm in arms}
    looping = [arm for arm in arms if place in inside[arm]]
    ops = {each: instructions[each].op for arm in arms for each in inside[arm]}
    leaves_loop = any(  # one that had begun before the jump
        op is Op.NEXT and each in _reached(instructions, place, join, _start_of(instructions, each))
        for each, op in ops.items()
    )
    can_merge = len(looping) < 2 and not leaves_loop and Op.YIELD not in ops.values()
    return Fork(None if join == end else join, next(iter(looping), None), None, can_merge)


def _start_of(instructions: tuple[Instruction, ...], loop: int) -> int:
    """Return the instruction that has given a loop its iterator."""
    return max((each for each in range(loop) if instructions[each].op is Op.ITERATE), default=0)
