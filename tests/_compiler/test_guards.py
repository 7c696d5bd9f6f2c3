from collections import OrderedDict
from types import CellType

import pytest

from neurogym_fast._compiler.guards import Guards


@pytest.mark.parametrize("attributes", [0, 50])  # Python stores small and large objects differently
@pytest.mark.parametrize("whole", [True, False])
def test_each_assignment_to_an_attribute_is_noticed(attributes, whole):
    settings = type("Own", (), {})()
    for number in range(attributes):
        setattr(settings, f"spare{number}", number)
    settings.level = first = object()
    guards = Guards()
    if whole:
        guards.add(vars(settings))
    else:
        guards.add_entry(vars(settings), "level")
    for turn in range(300):  # enough for Python to specialise these assignments
        assert not guards.has_changed()
        settings.level = turn
        assert [guards.has_changed(), guards.has_changed()] == [True, True]
        settings.level = first


def test_a_renewed_container_is_compared_with_its_new_contents():
    timing, guards = {"delay": 1}, Guards()
    guards.add(timing, "label")
    for delay in range(2, 5):
        assert guards.changes() == []
        timing["delay"] = delay
        assert guards.changes() == [("label", timing, {"delay": delay - 1})]
        guards.renew(timing)


def test_numbers_are_taken_only_when_nothing_else_has_changed():
    task, timing, guards = {"gain": 1, "t": 0, "cue": 1.5}, {"t": 1000}, Guards()
    guards.add(task, (0,))
    guards.add(timing, (0, "timing"))
    task.update(gain=1.0, t=5, cue=float("1.5"))
    timing["t"] = 500
    assert guards.take_numbers({"t"}) == [((0, "gain"), 1.0), ((0, "timing", "t"), 500)]
    assert not guards.has_changed()
    task["gain"], timing["t"] = 2, [500]
    assert guards.take_numbers(()) is None
    assert [label for label, _, _ in guards.changes()] == [(0,), (0, "timing")]


def test_an_unknown_container_always_counts_as_changed():
    guards = Guards()
    guards.add(bytearray(2))
    assert guards.has_changed() and guards.has_changed()


def test_the_order_of_an_ordered_dict_is_guarded():
    ordered, guards = OrderedDict(a=1, b=2), Guards()
    guards.add(ordered, "label")
    assert not guards.has_changed() and not guards.has_changed()
    ordered.move_to_end("a")
    assert [list(before) for _, _, before in guards.changes()] == [["a", "b"]]


def test_a_variable_that_is_deleted_counts_as_changed():
    cell, guards = CellType(1), Guards()
    guards.add(cell)
    del cell.cell_contents
    assert guards.has_changed()
