"""A later call of `sample_trials`, and a later batch, see every change that a new source would see."""

import collections
import copy
import functools
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from planning import assert_looped, assert_planned, task_from
from trial_cases import PDM

import neurogym_fast as ngym
from neurogym_fast._compiler.plan import Plan
from neurogym_fast._datasets.trial_source import TrialSource
from neurogym_fast._template.likeness import are_alike
from neurogym_fast.envs import registration

MODULE = """
import builtins, os, sys, types
level, queue, bag, raw = 1, collections.deque([1]), {1}, bytearray([1])
table, ordered = collections.defaultdict(lambda: 1), collections.OrderedDict(a=1, b=2)
def scaled(x=1, *, by=1):
    return x * by
wrapped = functools.update_wrapper(functools.partial(scaled, by=1), scaled)
class Side(enum.Enum):
    LEFT, RIGHT = [1], [2]
    @property
    def scale(self):
        return level
    @enum.property
    def weight(self):
        return level
    def __float__(self):
        return float(level)
Side.LEFT.gain = Side.offset = 1
@dataclasses.dataclass(slots=True)
class Slotted:
    gain: int = 1
class One:
    gain = 1
    now = property(lambda self: level)
class Two:
    gain = 2
class Middle(One):
    pass
class Child(Middle):
    pass
class Shared:
    def __init__(self):
        self.gain, self.gains = 1, [1]
    def __deepcopy__(self, memo):
        return self
class Getter:
    def __get__(self, instance, cls):
        return 1
class Row(list):
    pass
class Held:
    gain = Getter()
Pair = collections.namedtuple("Pair", "gain", defaults=[1])
slotted, one, shared, row, space = Slotted(), One(), Shared(), Row([1]), types.ModuleType("space")
space.gain, closed, boxes = 1, (lambda x: lambda: x)(1), np.array([{"a": 1}])
"""
# What a task keeps, how it reads the number 1 from that, and what makes it 2.
CASES = [
    ("None", "level", "level = 2"),
    ("None", "globals()['level']", "level = 2"),
    ("table", "kept['a']", "kept.clear(); kept.default_factory = lambda: 2"),
    ("ordered", "list(kept.values())[0]", "kept.move_to_end('a')"),
    ("wrapped", "kept()", "kept.keywords['by'] = 2"),
    ("wrapped", "kept()", "kept.__setstate__((scaled, (2,), {}, vars(kept)))"),
    ("Side.LEFT", "kept.gain", "kept.gain = 2"),
    ("Side.LEFT", "kept.value[0]", "kept.value[0] = 2"),
    ("Side.LEFT", "kept.value[0]", "kept._value_ = [2]"),
    ("Side.LEFT", "kept.scale", "level = 2"),
    ("Side.LEFT", "kept.weight", "level = 2"),
    ("Side.LEFT", "float(kept)", "level = 2"),
    ("Side", "kept.offset", "kept.offset = 2"),
    ("Side.RIGHT", "kept.offset", "Side.offset = 2"),
    ("slotted", "kept.gain", "kept.gain = 2"),
    ("queue", "kept[0]", "kept.appendleft(2)"),
    ("bag", "len(kept)", "kept.add(5)"),
    ("raw", "kept[0]", "kept[0] = 2"),
    ("boxes", "kept[0]['a']", "kept[0]['a'] = 2"),
    ("one", "kept.gain", "One.gain = 2"),
    ("one", "kept.gain", "kept.__class__ = Two"),
    ("one", "kept.gain", "kept.__dict__ = {'gain': 2}"),
    ("one", "kept.now", "level = 2"),
    ("Child()", "kept.gain", "Child.__bases__ = (type('Other', (Middle,), {'gain': 2}),)"),
    ("Held()", "kept.gain", "Getter.__get__ = lambda *args: 2"),
    ("row", "kept[0]", "Row.__getitem__ = lambda *args: 2"),
    ("shared", "kept.gain", "kept.gain = 2"),
    ("shared", "kept.gains[0]", "kept.gains[0] = 2"),
    ("None", "space.gain", "space.gain = 2"),
    ("scaled", "kept()", "kept.__defaults__ = (2,)"),
    ("scaled", "kept()", "kept.__kwdefaults__ = {'by': 2}"),
    ("closed", "kept()", "kept.__closure__[0].cell_contents = 2"),
    ("Pair", "kept().gain", "kept.__new__.__defaults__ = (2,)"),
]
PLACES = {
    "global": ("self.show({})", ""),
    "attribute": ("kept = self.kept; self.show({})", ""),
    "reset": ("self.show(self.shown)", "kept = NAMES['kept']; self.shown = {}"),
    "attribute in reset": ("self.show(self.shown)", "kept = self.kept; self.shown = {}"),
}


def task_with(kept, read, place):
    body, reset = (text.format(read) for text in PLACES[place])
    module = f"{MODULE}\nkept = {kept}\n"
    if reset:
        module += f"""
class Slate(Slate):
    def reset(self, **kwargs):
        {reset}
        return super().reset(**kwargs)
"""
    return task_from(body, "self.kept = kept" if "attribute" in place else "pass", module)


def shown(env, **keywords):
    return set(ngym.sample_trials(env, 9, seed=0, **keywords).ob[0, :, 0].tolist())


@pytest.mark.parametrize(("kept", "read", "change"), CASES)
def test_a_later_call_sees_a_change(kept, read, change):
    for place in PLACES:
        env = task_with(kept, read, place)
        assert shown(env) == shown(env) == {1}, place
        exec(change, env.names())
        assert shown(env) == {2}, place


@pytest.mark.parametrize(("kept", "read", "change"), CASES)
def test_a_later_batch_sees_a_change_outside_the_task(kept, read, change):
    for place in ("global", "attribute")[: 1 + (kept in ("shared", "Side.LEFT", "Held()", "scaled"))]:
        env = task_with(kept, read, place)
        data = ngym.Dataset(env, batch_size=2, seq_len=40, seed=0)
        assert {*data()[0][::4, :, 0].flat, *data()[0][::4, :, 0].flat} == {1}
        exec(change, env.names())
        assert set(data()[0][::4, :, 0].flat) == {2}, place


def test_enums_and_named_tuples_with_methods_are_planned():
    body = "side = [Side.LEFT, Side.RIGHT][rng.randint(2)]; self.show(float(side), side.scale, Pair().gain)"
    assert_planned(lambda: task_from(body, module=MODULE))


def test_enum_whose_methods_reach_what_cannot_be_watched_falls_back():
    module = MODULE + "Side.__float__ = lambda self: float(queue[0])"
    assert_looped(lambda: task_from("self.show(float(Side.LEFT))", module=module), "special methods of Side")


def test_a_later_call_sees_a_replaced_module_or_built_in_name(monkeypatch):
    env = task_from("import settings_of_a_lab as lab; self.show(lab.gain * extra_gain)")
    for gain, extra in [(1, 1), (2, 1), (2, 3)]:
        if extra == 1:
            monkeypatch.setitem(sys.modules, "settings_of_a_lab", type(sys)("settings_of_a_lab"))
            sys.modules["settings_of_a_lab"].gain = gain
        monkeypatch.setattr("builtins.extra_gain", extra, raising=False)
        assert shown(env) == {gain * extra}


@pytest.mark.parametrize("method", ["__init__", "reset"])
def test_a_later_call_sees_a_file_that_the_task_reads(method, tmp_path, monkeypatch):
    """The task is a built-in one with a patched method, given by name."""
    cls = type(ngym.make(PDM))
    original = getattr(cls, method)

    @functools.wraps(original)
    def patched(self, **keywords):
        result = original(self, **keywords)
        self.cohs = [int((tmp_path / "coh").read_text())]
        return result

    ngym.sample_trials(PDM, 2)
    monkeypatch.setattr(cls, method, patched)
    for coh in (7, 7, 8):
        (tmp_path / "coh").write_text(str(coh))
        assert set(ngym.sample_trials(PDM, 9).info["coh"]) == {coh}


def test_a_later_call_sees_what_init_reads_for_a_task_given_by_id(monkeypatch):
    env = task_from("self.show(self.kept['a'])", "self.kept = collections.defaultdict(fill)", "fill = int")
    spec = registration.EnvSpec("Kept-v0", type(env), **registration._BARE)
    monkeypatch.setitem(registration._specs, "Kept-v0", spec)
    assert shown("Kept-v0") == {0}
    env.names()["fill"] = lambda: 2
    assert shown("Kept-v0") == {2}


def test_two_ids_of_one_class_do_not_share_a_plan(monkeypatch):
    cls = type(task_from("self.show(len(self.spec.id))"))
    for name in ("A-v0", "Ab-v0"):
        monkeypatch.setitem(registration._specs, name, registration.EnvSpec(name, cls, **registration._BARE))
        assert shown(name) == {len(name)}


def test_a_later_call_sees_the_defaults_and_the_registration_of_a_built_in_task(monkeypatch):
    init = type(ngym.make(PDM)).__init__
    assert len(ngym.sample_trials(PDM, 2).ob) == 22
    monkeypatch.setattr(init, "__defaults__", (50, *init.__defaults__[1:]))
    assert len(ngym.sample_trials(PDM, 2).ob) == 44
    monkeypatch.setitem(registration._find(PDM).kwargs, "dt", 20)
    assert len(ngym.sample_trials(PDM, 2).ob) == 110


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("task", [PDM, "yang19.dm1-v0", "PostDecisionWager-v0", "AnnubesEnv-v0"])
def test_a_later_call_builds_nothing_for_a_built_in_task(task, monkeypatch):
    for env in (task, ngym.make(task)):
        ngym.sample_trials(env, 1, seed=0)
        with monkeypatch.context() as patch:
            patch.setattr(TrialSource, "__init__", lambda *args: pytest.fail("built again"))
            assert len(ngym.sample_trials(env, 3, seed=0)) == 3


def test_a_later_call_traces_nothing_for_a_task_with_a_reset_and_a_lambda(monkeypatch):
    env = task_with("wrapped", "kept()", "attribute in reset")
    env.timing["go"] = lambda: env.rng.choice([200, 200])
    shown(env)
    monkeypatch.setattr(Plan, "extend", lambda *args: pytest.fail("traced again"))
    assert shown(env) == {1}


KINDS = [list, tuple, collections.deque, lambda items: functools.partial(print, *items)]
KINDS += [lambda items, kind=kind: kind(enumerate(items)) for kind in (dict, collections.OrderedDict)]
LEAVES = st.sampled_from([0, 0.0, -0.0, False, "0", None, np.float32(0), np.int64(0), range(0), range(1, 1)])
VALUES = st.recursive(
    LEAVES, lambda inner: st.builds(lambda f, x: f(x), st.sampled_from(KINDS), st.lists(inner, max_size=2))
)


@settings(max_examples=150)
@given(VALUES, VALUES)
def test_values_are_alike_just_if_they_print_alike(first, second):
    assert are_alike(first, copy.deepcopy(first))
    assert are_alike(first, second) == (repr(first) == repr(second))


def test_sharing_layout_and_unknown_objects_count_as_differences():
    part, matrix = [], np.eye(2)
    assert not are_alike([part, part], [[], []]) and not are_alike([[], []], [part, part])
    assert not are_alike(matrix, matrix.T) and are_alike(matrix, matrix.copy())
    assert not are_alike(iter([1]), iter([1]))
