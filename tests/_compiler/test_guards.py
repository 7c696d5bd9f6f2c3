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
    watch = Guards()
    if whole:
        watch.add(vars(settings))
    else:
        watch.add_entry(vars(settings), "level")
    for turn in range(300):  # enough for Python to specialise these assignments
        assert not watch.has_changed()
        settings.level = turn
        assert [watch.has_changed(), watch.has_changed()] == [True, True]
        settings.level = first


def test_a_renewed_container_is_compared_with_its_new_contents():
    timing, watch = {"delay": 1}, Guards()
    watch.add(timing, "label")
    for delay in range(2, 5):
        assert watch.changes() == []
        timing["delay"] = delay
        assert watch.changes() == [("label", timing, {"delay": delay - 1})]
        watch.renew(timing)


def test_numbers_are_taken_only_when_nothing_else_has_changed():
    task, timing, watch = {"gain": 1, "t": 0, "cue": 1.5}, {"t": 1000}, Guards()
    watch.add(task, (0,))
    watch.add(timing, (0, "timing"))
    task.update(gain=1.0, t=5, cue=float("1.5"))
    timing["t"] = 500
    assert watch.take_numbers({"t"}) == [((0, "gain"), 1.0), ((0, "timing", "t"), 500)]
    assert not watch.has_changed()
    task["gain"], timing["t"] = 2, [500]
    assert watch.take_numbers(()) is None
    assert [label for label, _, _ in watch.changes()] == [(0,), (0, "timing")]


def test_an_unknown_container_always_counts_as_changed():
    watch = Guards()
    watch.add(bytearray(2))
    assert watch.has_changed() and watch.has_changed()


def test_the_order_of_an_ordered_dict_is_watched():
    ordered, watch = OrderedDict(a=1, b=2), Guards()
    watch.add(ordered, "label")
    assert not watch.has_changed() and not watch.has_changed()
    ordered.move_to_end("a")
    assert [list(before) for _, _, before in watch.changes()] == [["a", "b"]]


def test_a_variable_that_is_deleted_counts_as_changed():
    cell, watch = CellType(1), Guards()
    watch.add(cell)
    del cell.cell_contents
    assert watch.has_changed()
