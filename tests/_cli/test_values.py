import argparse
import inspect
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


@pytest.mark.parametrize("text", ["0", "-1", "1.5", "1,5", "0,500", "nan", "inf", "many", "", "1e999999999"])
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


def task(
    label: str, note: str | None = None, abort=False, mode="auto", sigma=1.0, dt=100, cohs=None, **others
):
    """Stands for a task's constructor."""


def read(word):
    return task_arguments([word], parameters=inspect.signature(task).parameters)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("word", "value"),
    [
        ("x=1,000", 1000),
        ("x=-12,050,000.5", -12_050_000.5),
        ("x=200,400,800", [200, 400, 800]),
        ("x=[1,500]", [1, 500]),
        ("x=0,0.05,10", [0, 0.05, 10]),
        ("x=\N{MINUS SIGN}0.1", -0.1),
        ("x=[-inf,+1,0x10]", [float("-inf"), 1, 16]),
        ("x=run#2", "run#2"),
        ("x=5 # five", "5 # five"),
        ("x=\N{MICRO SIGN}", "\N{MICRO SIGN}"),
        ("x={\N{MICRO SIGN}s:[ﬁ,in]}", {"\N{MICRO SIGN}s": ["ﬁ", "in"]}),
        ("x=in,out", ["in", "out"]),
        ("x=-true", "-true"),
        ("x=...", "..."),
        ("x=000", "000"),
        ("x=2024_01_15", "2024_01_15"),
        ("x=12e345", "12e345"),
        ("x=12:30", "12:30"),
        (r"x=C:\new\b", r"C:\new\b"),
        ("x=no", False),
        ("x=ON", True),
        ("x='no'", "no"),
        ("x=yes,no", ["yes", "no"]),
        ("abort=n", False),
        ("abort=Yes", True),
        ("abort=0", 0),
        ("mode=off", "off"),
        ("mode=none", None),
        ("mode=01,02", "01,02"),
        ("label=1.10", "1.10"),
        ("label=run (2), true", "run (2), true"),
        ("label='a'", "a"),
        ("label=none", "none"),
        ("note=no", "no"),
        ("note=none", None),
        ("dt=020", 20),
        ("dt=1,000", 1000),
    ],
)
def test_a_value_means_what_was_typed(word, value):
    assert repr(read(word)) == repr({word.partition("=")[0]: value})


def test_a_name_is_spelt_as_python_spells_a_parameter_and_a_key_as_typed():
    assert read("\N{MICRO SIGN}.\N{MICRO SIGN}=1,000") == {
        "\N{GREEK SMALL LETTER MU}": {"\N{MICRO SIGN}": 1000}
    }


@pytest.mark.parametrize(
    ("word", "number"), [("timing.delay=1,500", "=1500 "), ("dt=100,500", "=100500 "), ("sigma=0,5", "=0.5 ")]
)
def test_a_list_that_could_be_one_number_gets_a_warning(word, number):
    with pytest.warns(UserWarning, match=f"read as a list.*{number}"):
        read(word)


def test_a_count_with_a_point_between_thousands_gets_a_warning():
    with pytest.warns(UserWarning, match="write 10000"):
        assert whole_number(1)("10.000") == 10


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("sigma=0,05", "commas in sigma"),
        ("timing.delay=500,1,000", "commas in timing.delay"),
        ("cohs=[1,000]", "000 is neither"),
        ("cohs=[1,2]#3", "value of cohs"),
        ("cohs=[1 2]", "value of cohs"),
        ("x={a:1,a:2}", "twice"),
        ("x=" + "[" * 5000, "value of x"),
        ("abort=nope", "abort must be true or false"),
    ],
    ids=lambda text: text[:25],
)
def test_a_value_that_cannot_be_told_is_refused(word, message):
    with pytest.raises(ValueError, match=message):
        read(word)


@given(st.text(st.characters(exclude_characters=",()[]{}"), max_size=8))
def test_text_arrives_as_typed(middle):
    assert read(f"x=q{middle}z") == {"x": f"q{middle}z"}


@given(st.text() | st.dictionaries(st.text(), st.text(), max_size=2))
def test_quoted_text_arrives_whole(value):
    for text in (repr(value), json.dumps(value)):
        assert read(f"x={text}") == {"x": value}
