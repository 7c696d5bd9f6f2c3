"""A dataset's seed reaches Python's `random`, and generators in globals and class attributes."""

import pickle
import random
import threading

import numpy as np
import pytest
import scipy.stats
from planning import Slate, assert_looped, assert_planned, compare, task_from
from student_tasks import Grating, Stroop

import neurogym_fast as ngym

MODULE = """
from random import gauss, random as unit
legacy, modern, own = np.random.RandomState(0), np.random.default_rng(0), random.Random(0)
draw = modern.gamma

class Slate(Slate):
    shared = np.random.default_rng(1)

def helper():
    return random.random()
"""
SOURCES = (
    "random.random(); unit(); gauss(0, 1); helper(); legacy.rand(); modern.random(); own.random(); draw(2)"
)
SOURCES = [*SOURCES.split("; "), "self.shared.normal()"]
# Each call, with the distribution that Python's manual states for it.
CONTINUOUS = {
    "random()": scipy.stats.uniform(),
    "uniform(2, 5)": scipy.stats.uniform(2, 3),
    "gauss(1, 2)": scipy.stats.norm(1, 2),
    "normalvariate(1, 2)": scipy.stats.norm(1, 2),
    "lognormvariate(0, 0.5)": scipy.stats.lognorm(0.5),
    "expovariate(4)": scipy.stats.expon(scale=0.25),
    "paretovariate(3)": scipy.stats.pareto(3),
    "weibullvariate(2, 3)": scipy.stats.weibull_min(3, scale=2),
    "triangular(0, 4, 1)": scipy.stats.triang(0.25, scale=4),
    "triangular()": scipy.stats.triang(0.5),
    "vonmisesvariate(math.pi, 2)": scipy.stats.vonmises(2, loc=np.pi),
    "gammavariate(2, 3)": scipy.stats.gamma(2, scale=3),
    "betavariate(2, 5)": scipy.stats.beta(2, 5),
}
DISCRETE = {
    "randint(1, 3)": {1: 1, 2: 1, 3: 1},
    "randrange(2)": {0: 1, 1: 1},
    "randrange(-1, 6, 3)": {-1: 1, 2: 1, 5: 1},
    "getrandbits(1)": {0: 1, 1: 1},
    "choice([4, 4, 7])": {4: 2, 7: 1},
    "choices([1, 2, 3], [3, 0, 1], k=2)[1]": {1: 3, 3: 1},
    "choices([1, 2], cum_weights=[1, 4])[0]": {1: 1, 2: 3},
    "choices(range(2))[0]": {0: 1, 1: 1},
    "sample([1, 2, 3], 2)[1]": {1: 1, 2: 1, 3: 1},
    "shuffle(x := [1, 2]) or x[0]": {1: 1, 2: 1},
}


def build(call):
    return lambda: task_from(f"self.show({call})", module=MODULE)


def drawn(call):
    return assert_planned(build(f"random.{call}"), batches=1, seq_len=800)()[0][::4, :, 0].ravel()


def first(env, **settings):
    return ngym.Dataset(env, batch_size=3, seq_len=8, **settings)()[0]


@pytest.mark.parametrize("call", CONTINUOUS)
def test_continuous_function_is_planned_and_has_its_distribution(call):
    assert scipy.stats.kstest(drawn(call), CONTINUOUS[call].cdf).pvalue > 1e-3


@pytest.mark.parametrize("call", DISCRETE)
def test_discrete_function_is_planned_and_has_its_distribution(call):
    values, counts = np.unique(drawn(call), return_counts=True)
    weights = np.array(list(DISCRETE[call].values()))
    assert values.tolist() == list(DISCRETE[call])
    assert scipy.stats.chisquare(counts, weights * counts.sum() / weights.sum()).pvalue > 1e-3


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("call", SOURCES)
def test_the_seed_reaches_the_source_and_the_users_own_sequence_does_not_move(call):
    env, before = build(call)(), random.getstate()
    names = dict(env.names())
    data = ngym.Dataset(env, batch_size=3, seq_len=8, seed=0)
    ob, plan = data()[0], data._plans()[0].code
    assert len(set(ob[0, :, 0])) == 3 and data.engine == "planned"
    assert np.array_equal(ob, first(env, seed=0, engine="eager")) and not np.array_equal(
        ob, first(env, seed=1)
    )
    assert (
        random.getstate() == before
        and env.names() == names
        and names["legacy"].rand() == np.random.RandomState(0).rand()
    )
    assert data() and data._plans()[0].code is plan


@pytest.mark.parametrize("call", SOURCES)
def test_a_run_that_seeds_the_source_itself_repeats(call):
    def run():
        random.seed(3)
        env = build(call)()
        return first(env), first(env)

    (a, b), (c, d) = run(), run()
    assert np.array_equal(a, c) and np.array_equal(b, d) and not np.array_equal(a, b)


@pytest.mark.parametrize(
    ("call", "seeding"),
    [
        ("unit()", "random.seed(1)"),
        ("legacy.rand()", "legacy.seed(1)"),
        ("modern.random()", "modern = np.random.default_rng(1)"),
    ],
)
def test_seeding_right_before_a_batch_repeats_it(call, seeding):
    env = build(call)()
    data, batches = ngym.Dataset(env, batch_size=3, seq_len=8), []
    for _ in range(2):
        exec(seeding, env.names())
        batches += [data()[0], data()[0]]
    assert np.array_equal(batches[:2], batches[2:]) and not np.array_equal(*batches[:2])


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("random.seed(5) or random.gauss(0, 1)", random.Random(5).gauss(0, 1)),
        ("own.seed(5) or own.randint(0, 99)", random.Random(5).randint(0, 99)),
        ("legacy.seed(5) or legacy.randn()", np.random.RandomState(5).randn()),
    ],
)
def test_a_trial_that_seeds_the_source_gets_the_seeds_usual_numbers(call, expected):
    assert_looped(build(call), "seed")
    assert (first(build(call)(), seed=0)[0, :, 0] == expected).all()


@pytest.mark.parametrize(
    "call", ["random.choice([])", "random.randint(3, 1)", "random.sample([1], 2)", "random.choices([1], [0])"]
)
def test_bad_arguments_raise_as_in_python(call):
    with pytest.raises((IndexError, ValueError)) as own:
        eval(call)
    with pytest.raises(own.type):
        first(build(call)())


@pytest.mark.parametrize(
    "call", ["random.randrange(2**70) % 7", "random.sample(range(10**6), 2)", "random.randrange(9, 0, -2)"]
)
def test_rare_arguments_follow_the_seed_too(call):
    compare(build(call), batches=1)


@pytest.mark.filterwarnings("ignore:The task draws from")
def test_another_thread_keeps_the_originals_while_trials_run():
    seen = []

    def meanwhile():
        seen.append((random.random(), env.names()["modern"].normal()))

    env = task_from("random.random(), modern.random(); other(); self.show(random.random())", module=MODULE)
    env.names()["other"] = lambda: [(thread := threading.Thread(target=meanwhile)).start(), thread.join()]
    random.seed(7)
    first(env, seed=0)
    python, numpy = random.Random(7), np.random.default_rng(0)
    assert len(seen) > 6 and seen == [(python.random(), numpy.normal()) for _ in seen]


@pytest.mark.parametrize("task", [Stroop, Grating])
def test_a_pickle_goes_on_with_the_same_batches(task):
    data = ngym.Dataset(task(), batch_size=3, seq_len=40, seed=0)
    data()
    copy = pickle.loads(pickle.dumps(data))
    assert np.array_equal(copy()[0], data()[0]) and copy.engine == "planned"


def test_the_seed_reaches_them_in_a_class_made_by_calling_type():
    task = type("Made", (Slate,), {"describe": lambda self, rng: self.show(random.random())})
    assert task.__module__ == __name__
    assert_planned(task)
