"""Tasks with state, side effects and rare turns give what the Python loop gives, planned or not."""

import warnings

import numpy as np
import pytest
from planning import assert_looped, assert_planned, compare, task_from

import neurogym_fast as ngym
from neurogym_fast.envs.native.gonogo import GoNogo
from neurogym_fast.utils.scheduler import RandomSchedule
from neurogym_fast.wrappers import ScheduleEnvs

GLOBALS = "log, level, table, levels = [], 1, np.ones(2), {'a': [1]}"


def schedule(*envs):
    return ScheduleEnvs(list(envs), RandomSchedule(len(envs)), env_input=True)


def test_counter_on_self_is_planned_and_counts_each_columns_trials():
    data = assert_planned(lambda: task_from("self.n += 1; self.show(self.n)", "self.n = 0"), seq_len=40)
    assert (np.diff(data()[0][::4, :, 0], axis=0) == 1).all()


def test_branch_taken_once_in_ten_thousand_trials_is_planned():
    def build():
        return task_from("if rng.rand() < 1e-4: self.set_groundtruth(7)")

    data = assert_planned(build, batches=1, seq_len=20_000)
    data.seed(0)
    assert (data()[1] == 7).any()


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("self.history.append(rng.rand()); self.show(len(self.history))", "self.history grows without bound"),
        ("self.seen = {*self.seen, rng.randint(3)}; self.show(len(self.seen))", "self.seen as an earlier"),
        ("global level; level += 1; self.show(level)", "global variable. Keep the value on self"),
        ("levels['a'][0] += 1; self.show(levels['a'])", "outside the task"),
        ("Task.n = getattr(Task, 'n', 0) + 1; self.show(Task.n)", "on a class"),
        ("self.show(self.tick())", "captured variable"),
        ("self.show(next(self.cycle))", "iterator that outlives"),
        ("np.random.seed(rng.randint(9)); self.show(np.random.rand(), rng.rand())", "seed"),
        ("rng.seed(rng.randint(9)); self.show(rng.randn())", "seed"),
        ("self.show(np.random.default_rng(rng.randint(9)).random())", "Draw from self.rng"),
    ],
)
def test_state_that_a_plan_cannot_keep_falls_back_at_its_line(body, reason):
    prepare = """
    self.history, self.cycle, self.tick = [], itertools.cycle([1, 2]), counter()
    self.seen = set()
    """
    module = f"""
    {GLOBALS}
    def counter():
        n = 0
        def tick():
            nonlocal n
            n += 1
            return n
        return tick
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Pickle, copy, and deepcopy", DeprecationWarning)
        assert_looped(lambda: task_from(body, prepare, module), rf"line \d+ \(`.+`\): .*{reason}")


def test_exception_that_a_task_catches_is_handled_as_in_the_loop():
    body = """
    k = int(rng.rand() * 60)
    try:
        self.show(1 / k, [1, 2][rng.choice(3, p=[0.5, 0.49, 0.01])])
    except (ZeroDivisionError, IndexError):
        self.show(-1)
    """
    assert_planned(lambda: task_from(body))


@pytest.mark.parametrize("engine", ["auto", "eager"])
@pytest.mark.parametrize(
    ("body", "error"),
    [
        ("[1, 2][rng.choice(3, p=[0.5, 0.499, 0.001])]", IndexError),
        ("1 / int(rng.rand() * 1000)", ZeroDivisionError),
        ("self.show(int(1e308 * (rng.rand() * 1.7995) / 1e300))", OverflowError),
        ("math.sqrt(rng.rand() - 0.001)", ValueError),
        ("self.gt[int(rng.rand() * 4.004)] = 1", IndexError),
        ("assert rng.rand() > 0.001", AssertionError),
        ("rng.normal(0, rng.rand() - 0.001)", ValueError),
    ],
)
def test_rare_error_reaches_the_user(body, error, engine):
    data = ngym.Dataset(task_from(body), batch_size=4, seq_len=8000, seed=0, engine=engine)
    with pytest.raises(error):
        data()


@pytest.mark.parametrize(
    "rare",
    [
        "log.append(self.total)",
        "self.show(self.last); log.append(0)",
        "self.show(self.trial is None, self.ob.sum(), self.earlier.sum()); log.append(0)",
        "self.show(self.seldom, self.name == 'b'); log.append(0)",
    ],
)
def test_late_fall_back_finds_what_earlier_trials_left(rare):
    prepare = "self.total, self.name, self.last, self.seldom, self.earlier = 0, 'a', [0], [0], np.zeros(1)"
    body = f"""
    if self.num_tr > 60 and rng.rand() < 0.05:
        {rare}
    self.total += rng.rand()
    self.name = rng.choice(["a", "b"])
    self.last, self.earlier = [self.total, rng.randn()], self.ob
    if rng.rand() < 0.1:
        self.seldom = rng.rand(2) * self.total
    self.ob[1, 1] = self.total
    """
    engines = []

    def note(data, number):
        engines.append(data.engine)

    def build():
        return task_from(body, prepare, GLOBALS)

    assert_looped(build, r"line \d+", batches=6, between=note, restart="batch")
    assert engines[7] == "planned"


@pytest.mark.parametrize("condition", ["True", "rng.rand() < 0.01"])
@pytest.mark.parametrize("alone", [True, False])
def test_side_effect_happens_once_per_trial(condition, alone, capsys):
    printed = []
    for engine in ("eager", "auto"):
        task = task_from(f"if {condition}: print(rng.rand())")
        env = task if alone else schedule(task, task_from("self.show(rng.rand())"))
        data = ngym.Dataset(env, batch_size=4, seq_len=402, seed=0, restart="never", engine=engine)
        for _ in range(3):
            data()
        printed.append(capsys.readouterr().out.split())
    assert len(set(printed[0])) == len(printed[0]) > 2
    assert printed[1] == printed[0]


@pytest.mark.parametrize(
    "change",
    [
        "level = number",
        "table[1] = number",
        "levels['a'][0] = number",
        "Task.gain = number",
        "Slate.offset = number",
        "settings.gain = number",
        "captured.__closure__[0].cell_contents = number",
        "helper = lambda number=number: number",
        "helper.__defaults__ = (number,)",
        "helper.__code__ = eval(f'lambda x=1: {number}').__code__",
        "Task.method = lambda self, number=number: number",
        "abs = lambda x, number=number: number",
    ],
)
def test_change_outside_the_task_applies_from_the_next_batch(change, monkeypatch):
    module = f"""
    {GLOBALS}
    import types
    settings, captured, helper = types.SimpleNamespace(gain=1), (lambda x: lambda: x)(1), lambda x=1: x
    """
    body = """
    own = getattr(self, "gain", 0) + self.offset + (self.method() if hasattr(self, "method") else 0)
    self.show(level, table[rng.randint(2)], levels["a"], own, settings.gain, captured(), helper(), abs(-1))
    """

    def build():
        monkeypatch.setattr("planning.Slate.offset", 0, raising=False)
        build.task = task_from(body, module=module)
        return build.task

    def between(data, number):
        names = build.task.names()
        names["number"] = number + 2
        exec(change, names)

    assert_planned(build, between=between)


@pytest.mark.parametrize("name", ["_new_trial", "add_ob"])
def test_patching_a_built_in_task_applies_from_the_next_batch(name, monkeypatch):
    original = getattr(GoNogo, name)

    def between(data, number):
        def patched(self, *args, **kwargs):
            result = original(self, *args, **kwargs)
            self.ob[0, 1] = number
            return result

        monkeypatch.setattr(GoNogo, name, patched if number else original)

    assert_planned(GoNogo, between=between)


def test_global_that_one_task_changes_reaches_the_other_within_a_batch():
    def build():
        shared = [0]
        reader = task_from("self.show(shared)", module="shared = [0]")
        writer = task_from("if rng.rand() < 0.02: shared[0] += 1", module="shared = [0]")
        reader.names()["shared"] = writer.names()["shared"] = shared
        return schedule(reader, writer)

    assert_looped(build, "outside the task", batches=5)


def test_one_unplannable_task_leaves_the_rest_of_a_schedule_planned():
    def build():
        listing = task_from("self.seen.append(rng.rand()); self.show(self.seen[-2:])", "self.seen = []")
        counting = task_from("self.n += rng.randint(3); self.show(self.n)", "self.n = 0")
        return schedule(counting, listing, task_from("self.add_randn(0, 1)"))

    data = assert_looped(build, "append")
    assert len(data.engine_reason.splitlines()) == 1
    assert data._plans()[0].leaves


def test_tasks_that_share_a_dict_see_each_others_writes():
    def build():
        first = task_from("self.shared['n'] += 1; self.show(self.shared['n'])", "self.shared = {'n': 0}")
        body = "self.show(self.shared['n']); rng.rand() < 0.01 and log.append(0)"
        second = task_from(body, module=GLOBALS)
        second.shared = first.shared
        return schedule(first, second)

    assert_looped(build, "append", batches=6)


def test_if_per_element_falls_back_and_says_what_to_use():
    assert_looped(lambda: task_from("self.show(sum(1 for x in rng.rand(30) if x < 0.5))"), "np.where")


@pytest.mark.parametrize("body", ["self.show(np.random.randn())", "log.append(np.random.randn())"])
def test_users_own_np_random_sequence_does_not_move(body):
    np.random.seed(3)
    expected = np.random.randn(4)
    np.random.seed(3)
    first = np.random.randn()
    compare(lambda: task_from(body, module=GLOBALS))
    assert [first, *np.random.randn(3)] == list(expected)


@pytest.mark.parametrize("kind", ["np.random.RandomState", "np.random.default_rng", "random.Random"])
def test_captured_generator_that_cannot_follow_the_seed_gets_one_warning(kind):
    def build():
        module = (
            f"Slate = (lambda own: type('Own', (Slate,), {{'draw': lambda self: own.random()}}))({kind}(0))"
        )
        return task_from("self.show(self.draw())", module=module)

    with pytest.warns(UserWarning, match="'own'") as caught:
        data = ngym.Dataset(build(), batch_size=2, seq_len=100, seed=0, restart="never")
        for _ in range(5):
            data()
    assert len(caught) == 1
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        ngym.Dataset(build(), batch_size=2, seq_len=400)()
        warnings.filterwarnings("ignore", "The task draws from")
        assert_looped(build, "Draw from self.rng")


@pytest.mark.parametrize("name", ["late", "Task.late"])
def test_generator_that_appears_later_gets_the_warning_at_the_users_line(name):
    env = task_from(f"log.append({name} and {name}.random())", module=f"{GLOBALS}\nlate = None")
    type(env).late = None
    data = ngym.Dataset(env, batch_size=2, seq_len=8, seed=0)
    data(), data()
    exec(f"{name} = np.random.default_rng(0)", env.names())
    with pytest.warns(UserWarning, match="'late'") as caught:
        data(), data()
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("threads", [1, 3])
def test_late_fall_back_undoes_the_state_of_columns_that_had_run_ahead(threads):
    body = """
    self.count += 1
    self.show(self.count)
    if self.count > 30 and rng.rand() < 0.002:
        self.seen.append(1)
    """
    assert_looped(
        lambda: task_from(body, "self.count, self.seen = 0, []"), "append", batch_size=200, threads=threads
    )


def test_each_of_many_changes_to_a_class_applies_from_the_next_batch():
    env = task_from("self.show(self.level)")
    type(env).level = 0
    data = ngym.Dataset(env, batch_size=2, seq_len=4, seed=0)
    for level in range(1, 6):
        assert [data()[0][0, 0, 0] for _ in range(3)] == [level - 1] * 3
        type(env).level = level
    assert data.engine == "planned"
