import argparse
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurogym_fast._cli.values import task_arguments, whole_number


@pytest.mark.parametrize("text", ["1000000", "1e6", "1E+6", "1_000_000", "1,000,000", "1000000.0", "0.1e7"])
def test_a_count_is_read_as_people_type_it(text):
    assert whole_number(1)(text) == 1_000_000


def test_a_large_seed_is_not_rounded():
    assert whole_number(0)(str(2**100 + 1)) == 2**100 + 1


@pytest.mark.parametrize("text", ["0", "-1", "1.5", "1,5", "nan", "inf", "many", "", "1e999999999"])
def test_a_bad_count_is_named(text):
    with pytest.raises(argparse.ArgumentTypeError, match="whole number of at least 1"):
        whole_number(1)(text)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("dt=20", {"dt": 20}),
        ("--dt 2e1 --dim-ring=4", {"dt": 20, "dim_ring": 4}),
        ("sigma=1.0 a=1e-3 b=-2", {"sigma": 1.0, "a": 0.001, "b": -2}),
        (
            "a=true b=False c=null d=left e=a/b.txt",
            {"a": True, "b": False, "c": None, "d": "left", "e": "a/b.txt"},
        ),
        ("cohs=0,6.4", {"cohs": [0, 6.4]}),
        ("timing.delay=5e2 timing.go=[1,2]", {"timing": {"delay": 500, "go": [1, 2]}}),
        ("timing={delay:1_000} timing.go=0", {"timing": {"delay": 1000, "go": 0}}),
        ("timing.delay=(uniform,(1,2))", {"timing": {"delay": ("uniform", (1, 2))}}),
        ('timing={"delay":["uniform",[1,2]]}', {"timing": {"delay": ("uniform", [1, 2])}}),
    ],
)
def test_arguments_are_read_as_people_type_them(words, expected):
    assert repr(task_arguments(words.split())) == repr(expected)


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False),
        lambda inner: st.lists(inner) | st.dictionaries(st.text("ab =."), inner),
        max_leaves=6,
    )
)
def test_json_is_read_as_json(value):
    assert task_arguments([f"x={json.dumps(value)}"]) == {"x": value}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("20", "NAME=VALUE"),
        ("dt=", "dt needs a value"),
        ("--dt", "dt needs a value"),
        ("dt=1 dt=2", "dt is given twice"),
        ("timing=1 timing.delay=2", "timing.delay is given twice"),
        ("timing.=2", "not the name of an argument"),
        ("cohs=[1,2", "value of cohs"),
        ("dt=print(1)", "value of dt"),
        ("--trails 5", "Did you mean --trials"),
    ],
)
def test_a_bad_argument_is_named(words, message):
    with pytest.raises(ValueError, match=message):
        task_arguments(words.split(), ["--trials"])
