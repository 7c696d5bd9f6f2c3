"""Arrays and containers that a task keeps are planned, saved and edited as in the Python loop."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from planning import assert_looped, assert_planned, compare, task_from
from student_tasks import NBack, ShuffledBag

import neurogym_fast as ngym
from neurogym_fast._compiler.plan import Plan
from neurogym_fast.utils.scheduler import RandomSchedule
from neurogym_fast.wrappers import ScheduleEnvs

CONDITIONS = "self.all = [{'side': s, 'level': c} for s in 'ab' for c in (0, 0.5)]; self.k = []"
KEPT = [
    ("self.k = np.zeros(3)", "self.k[rng.randint(3)] += 1; self.show(self.k)"),
    ("self.k = np.zeros((2, 2), np.float32)", "self.k = self.k * 0.9 + rng.rand(2, 2); self.show(self.k)"),
    ("self.k = np.zeros(500)", "self.k += rng.randn(500); self.show(self.k.sum())"),
    ("self.k = None", "self.show(0 if self.k is None else self.k); self.k = rng.rand(rng.randint(1, 4))"),
    ("self.k = np.arange(5)", "rng.shuffle(self.k); self.show(self.k)"),
    ("self.k = list('abcdefg')", "rng.shuffle(self.k); self.show([v == 'a' for v in self.k])"),
    ("self.k = [0, 0, 0]", "self.k = self.k[1:] + [rng.rand()]; self.show(self.k)"),
    ("self.k = []", "self.k.append(rng.randint(9))\nif len(self.k) > 4: self.k.pop(0)\nself.show(self.k)"),
    ("self.k = []", "self.k.append(rng.rand()); del self.k[:-3]; self.show(np.mean(self.k))"),
    ("self.k = []", "if len(self.k) < 3: self.k.append(rng.rand())\nself.show(self.k)"),
    (
        "self.k = collections.deque(maxlen=5)",
        "self.k.append(rng.choice(['l', 'r'])); self.show(self.k.count('l'))",
    ),
    (
        "self.k = collections.deque([1, 2, 3])",
        "self.k.rotate(); self.show(self.k[0], isinstance(self.k, list))",
    ),
    (
        "self.k = collections.deque(maxlen=2)",
        "self.k.appendleft((rng.rand(), rng.rand(2))); self.show(*self.k[-1])",
    ),
    (
        "self.k = {'a': [0], 'b': np.ones(2)}",
        "self.k['b'] *= rng.rand(); self.k['a'][0] += 1; self.show(*self.k.values())",
    ),
    (
        "self.k = {}",
        "self.show(self.k.get('u', 0)); self.k = {'u': rng.rand(), 'name': rng.choice(['a', 'b'])}",
    ),
    ("self.k = {1: 2}", "self.show(self.k.pop(1, 0))\nif rng.rand() < 0.5: self.k[1] = rng.rand()"),
    (
        "self.k = [0.0, 0.0]",
        "self.k[0] += rng.rand()\nif rng.rand() < 0.02: self.k.reverse()\nself.show(self.k)",
    ),
    ("self.k = (0, 0)", "self.show(self.k); self.k = (self.k[1], rng.rand())"),
    ("self.k = [0]", "if self.num_tr > 30: self.show(self.k)\nif rng.rand() < 0.2: self.k = [rng.rand(), 1]"),
    (
        "self.k = collections.defaultdict(int)",
        "self.k[rng.choice(['a', 'b'])] += 1; self.show(self.k['a'], self.k['c'])",
    ),
    (
        "self.k = collections.Counter()",
        "self.k[rng.randint(2)] += 1; self.show(self.k[0], self.k[rng.randint(3)])",
    ),
    (
        CONDITIONS,
        "if not self.k: self.k = list(self.all); rng.shuffle(self.k)\n"
        "c = self.k.pop(); c['level'] += 0; self.show(c['side'] == 'a', c['level'], c is self.all[0])",
    ),
    (
        "self.k = []",
        "if not self.k: self.k = [(s, c) for s in 'ab' for c in (0, 0.5, 1)]; rng.shuffle(self.k)\n"
        "s, c = self.k.pop(); self.show(s == 'a', c)",
    ),
]
ALIASED = [
    ("self.k = self.other = np.zeros(2)", "self.k += rng.rand(); self.show(self.other)"),
    ("self.k = np.zeros(4); self.other = self.k[:2]", "self.k += rng.rand(); self.show(self.other)"),
    (
        "self.k = [[0]] * 2",
        "self.k[0].append(1); self.k[0].pop(0); self.k[0][0] += rng.rand(); self.show(self.k[1])",
    ),
    (
        "self.k, self.other = [0], [1]",
        "self.k[0] += 1; self.show(self.k, self.other)\nif rng.rand() < 0.1: self.k = self.other = "
        "[rng.rand()]",
    ),
    (
        "self.k, self.other = np.zeros(2), None",
        "self.k += 1\nif rng.rand() < 0.1: self.other = self.k\n"
        "if self.num_tr > 40 and self.other is not None: self.show(self.other)",
    ),
    (
        "self.all = np.eye(2); self.k = np.ones(2)",
        "self.k += 1; self.k = self.all[rng.randint(2)]; self.show(self.all)",
    ),
    (
        CONDITIONS,
        "self.k = self.k[-1:] + [self.all[rng.randint(4)]]\n"
        "if rng.rand() < 0.02: self.all = [{'level': 9}] * 4\nself.show(self.k[0]['level'])",
    ),
]


def build(prepare, body, module=""):
    return lambda: task_from(body, prepare, module)


@pytest.mark.parametrize(("prepare", "body"), KEPT)
def test_kept_value_is_planned(prepare, body):
    assert_planned(build(prepare, body), batches=4, between=lambda data, number: number == 3 and data.seed(1))


@pytest.mark.parametrize(("prepare", "body"), KEPT)
def test_a_late_fall_back_goes_on_with_it(prepare, body):
    body += "\nif self.num_tr > 50 and rng.rand() < 0.1: print(end='')"
    assert_looped(build(prepare, body), "print", batches=4)


@pytest.mark.parametrize(("prepare", "body"), KEPT)
def test_a_saved_state_goes_on_with_it(prepare, body):
    data, resumed = (
        ngym.Dataset(build(prepare, body)(), batch_size=3, seq_len=130, seed=seed) for seed in (0, 1)
    )
    data()
    resumed.load_state_dict(json.loads(json.dumps(data.state_dict())))
    for _ in range(2):
        np.testing.assert_array_equal(resumed()[0], data()[0])
    assert resumed.engine == "planned"


@pytest.mark.parametrize(("prepare", "body"), ALIASED)
def test_a_value_with_two_names_gives_the_loops_trials(prepare, body):
    compare(build(prepare, body), batches=4)


def test_the_last_trials_dict_is_planned():
    module = """
    class Slate(Slate):
        def _new_trial(self):
            super()._new_trial()
            return {"side": self.rng.choice(["l", "r"]), "levels": self.rng.rand(2), "none": None}
    """
    body = "if self.num_tr > {}: self.show(self.trial['side'] == 'l', self.trial['levels'])"
    for first in (1, 40):
        assert_planned(build("pass", body.format(first), module))


@pytest.mark.parametrize("value", [np.ones(3), np.arange(3), None])
def test_an_edit_replaces_a_kept_array(value):
    def between(data, number):
        if number == 1:
            data.update(k=value)

    body = (
        "self.k = np.zeros(3) if self.k is None else self.k\nself.k[rng.randint(3)] += 1; self.show(self.k)"
    )
    assert_planned(build("self.k = np.zeros(3)", body), between=between)


def test_an_edit_inside_a_kept_dict_applies():
    body = "self.k['n'] = self.k.pop('n') + self.k['step']; self.show(self.k['n'])"
    compare(
        build("self.k = {'n': 0, 'step': 1}", body), between=lambda data, i: data.update(k={"step": i + 1})
    )


def test_each_task_of_a_schedule_keeps_its_own():
    def schedule():
        tasks = [build(*KEPT[i])() for i in (0, 6, 10)] + [task_from("print(end='')")]
        return ScheduleEnvs(tasks, RandomSchedule(4))

    assert len(assert_looped(schedule, "print").engine_reason.splitlines()) == 1


def test_what_one_task_of_a_schedule_learns_leaves_the_others_paths_alone(monkeypatch):
    def schedule():
        late = "self.show(self.n, self.k)\nif self.num_tr > 9 and rng.rand() < 0.2: self.n += 1; self.k += 1"
        tasks = [task_from(late, "self.n, self.k = 0, np.zeros(2)") for _ in range(12)]
        return ScheduleEnvs(tasks, RandomSchedule(12))

    traces, trace = [], Plan._trace
    monkeypatch.setattr(Plan, "_trace", lambda *args, **more: traces.append(0) or trace(*args, **more))
    assert_planned(schedule, batches=12, seq_len=87)
    assert 12 * 3 < len(traces) < 12 * 12


def test_whole_trials_are_the_same_on_any_threads():
    task = build(*KEPT[6])()
    one, many = (ngym.sample_trials(task, 3000, seed=0, threads=count) for count in (1, 3))
    np.testing.assert_array_equal(one.ob, many.ob)
    np.testing.assert_array_equal(one.ob[0, 1:, 1], one.ob[0, :-1, 2])


RESETS = [
    "self.level = self.rng.rand()",
    "self.level += np.random.randint(3); self.order = self.rng.permutation(3)",
    "self.level = random.random(); self.names['a'] = self.rng.choice(['x', 'y'])",
    "self.order = list(self.rng.rand(3))",
    "self.rng.shuffle(self.order)",
]


def resetting(reset, more=""):
    module = f"""
    class Slate(Slate):
        def _step(self, action):
            return self.ob_now, 0, False, False, {{}}

        def reset(self, **kwargs):
            {reset}
            return super().reset(**kwargs)
    """
    body = (
        f"self.level *= 0.99; self.show(self.level, self.order, self.names['a'] == 'x', self.num_tr)\n{more}"
    )
    return build("self.level, self.order, self.names = 1, np.arange(3), {'a': 'x'}", body, module)


@pytest.mark.parametrize("reset", RESETS)
def test_a_reset_that_draws_is_planned(reset):
    data = assert_planned(resetting(reset), between=lambda data, number: number == 2 and data.seed(5))
    assert len(np.unique(data()[0][:4].sum(0), axis=0)) > 1
    assert_looped(resetting(reset, "if self.num_tr > 40: print(end='')"), "print")


def test_a_reset_that_seeds_its_generator_falls_back():
    assert_looped(
        resetting("self.rng.seed(self.rng.randint(99))"), "reset draws from a generator that it makes"
    )


@pytest.mark.filterwarnings("error")
def test_a_state_from_before_an_array_was_kept_loads_into_the_same_dataset():
    task = task_from("self.show(self.k)\nif self.num_tr > 20: self.k += 1", "self.k = np.zeros(2)")
    data = ngym.Dataset(task, batch_size=2, seq_len=60, seed=0, restart="never")
    state, batches = data.state_dict(), [data()[0] for _ in range(3)]
    data.load_state_dict(state)
    assert np.array_equal([data()[0] for _ in range(3)], batches) and data.engine == "planned"


def test_a_pickle_goes_on_with_what_is_kept():
    data = ngym.Dataset(NBack(), batch_size=3, seq_len=70, seed=0)
    data()
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(data))()[1], data()[1])


def test_a_state_of_version_2_still_loads():
    data, resumed = (ngym.Dataset(ShuffledBag(), batch_size=2, seq_len=70, seed=seed) for seed in (0, 1))
    data()
    resumed.load_state_dict(json.loads((Path(__file__).parent / "data/state_version_2.json").read_text()))
    np.testing.assert_array_equal(resumed()[0], data()[0])
