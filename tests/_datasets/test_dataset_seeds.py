"""Any seed that a user gives counts, and no two datasets share trials by accident."""

import itertools

import numpy as np
import pytest
from batches import P, assert_same, dataset, run, yang19
from planning import task_from

import neurogym_fast as ngym
from neurogym_fast.utils import scheduler
from neurogym_fast.wrappers import ScheduleAttr, ScheduleEnvs, SideBias

SEEDINGS = {
    "seed": lambda env, seed: env.seed(seed),
    "reset": lambda env, seed: env.reset(seed=seed),
    "rng.seed": lambda env, seed: env.unwrapped.rng.seed(seed),
    "rng =": lambda env, seed: setattr(env.unwrapped, "rng", np.random.RandomState(seed)),
}
DRAWERS = {
    "Dataset": lambda env, **more: ngym.Dataset(env, batch_size=4, seq_len=400, **more)()[0],
    "no restarts": lambda env, **more: ngym.Dataset(env, batch_size=4, restart="never", **more)()[0],
    "TrialDataset": lambda env, **more: ngym.TrialDataset(env, batch_size=100, **more)().ob,
    "sample_trials": lambda env, **more: ngym.sample_trials(env, 100, **more).ob,
}
each_drawer = pytest.mark.parametrize("draw", DRAWERS.values(), ids=DRAWERS)


@pytest.fixture(autouse=True)
def own_global():
    bits = np.random.get_bit_generator()
    np.random.set_bit_generator(np.random.MT19937())
    yield
    np.random.set_bit_generator(bits)


def differ(*arrays):
    return len({array.tobytes() for array in arrays}) == len(arrays)


@pytest.mark.parametrize("seed", SEEDINGS.values(), ids=SEEDINGS)
@pytest.mark.parametrize("make", [lambda: P, yang19])
def test_seeding_each_env_repeats_a_run(make, seed):
    def batches(data, first):
        for column, env in enumerate(data.envs):
            seed(env, first + column)
        data._cache()
        return run(data, 2)[0]

    data, other = (dataset(make(), seed=None, batch_size=3) for _ in range(2))
    expected = batches(data, 0)
    assert differ(expected, batches(data, 1))
    assert_same([batches(data, 0), batches(other, 0)], [expected] * 2)


def test_seeding_one_env_to_play_it_moves_no_batch():
    data = dataset(restart="never")
    data.env.reset(seed=1)
    assert_same(run(data), run(dataset(restart="never")))


def test_seeding_one_env_before_each_refill_repeats_the_run_but_not_the_batches():
    def epochs():
        data = dataset(seed=None)
        return [(data.env.seed(1), data._cache(), data()[0])[2] for _ in range(3)]

    assert differ(*(first := epochs()))
    assert_same(first, epochs())


@each_drawer
@pytest.mark.parametrize("seed", list(SEEDINGS.values())[:3], ids=list(SEEDINGS)[:3])
def test_datasets_of_a_seeded_env_repeat_but_differ_from_each_other(draw, seed):
    def pair(number):
        seed(env := ngym.make(P), number)
        return draw(env), draw(env), np.array(env.rng.rand())

    assert_same(pair(0), pair(0))
    assert differ(*pair(0)[:2], *pair(1)[:2])


class Seeded(ngym.make(P).__class__):
    def __init__(self, seed=0):
        super().__init__()
        self.seed(seed)


@each_drawer
def test_a_seed_argument_counts_but_one_that_the_author_wrote_does_not(draw):
    assert not differ(draw(Seeded(seed=3)), draw(Seeded(seed=3)))
    assert differ(draw(Seeded()), draw(Seeded()))


@each_drawer
@pytest.mark.parametrize(
    "body", ["self.show(np.random.rand(), rng.rand())", "rng.rand() < 0.1 and self.show(np.random.rand())"]
)
def test_np_random_seed_repeats_a_task_that_uses_it(draw, body):
    def pair(number):
        np.random.seed(number)
        np.random.rand(5)
        return draw(task_from(body)), draw(task_from(body))

    assert_same(pair(0), pair(0))
    assert differ(*pair(0), *pair(1))
    np.random.seed(0)
    assert not differ(draw(task_from(body), seed=1), draw(task_from(body), seed=1))


@pytest.mark.parametrize("kind", [ngym.Dataset, ngym.TrialDataset])
def test_np_random_seed_counts_after_the_dataset_is_built_and_keeps_the_tasks_state(kind):
    data = kind(task_from("self.show(np.random.rand(), self.num_tr)"), batch_size=2)

    def shown(seed):
        np.random.seed(seed)
        return (data().ob if kind is ngym.TrialDataset else data()[0])[0, :, :2].T

    first, other, again = shown(0), shown(1), shown(0)
    assert differ(first[0], other[0]) and not differ(first[0], again[0])
    assert (again[1] > other[1]).all()


@each_drawer
def test_a_task_that_never_uses_np_random_leaves_it_alone(draw):
    np.random.seed(0)
    draw(ngym.make(P))
    assert np.random.rand() == np.random.RandomState(0).rand()


def lengths(values):
    return [len(list(block)) for _, block in itertools.groupby(values)]


@pytest.mark.parametrize("engine", ["auto", "eager"])
@pytest.mark.parametrize("kind", [scheduler.SequentialBlockSchedule, scheduler.RandomBlockSchedule])
@pytest.mark.parametrize("blocks", [[128] * 3, [1, 2, 3], [2, 2, 2]])
def test_the_first_block_is_whole(blocks, kind, engine):
    tasks = ScheduleEnvs([ngym.make(P) for _ in blocks], kind(3, blocks))
    conditions = ScheduleAttr(ngym.make(P), kind(3, blocks), [{"coh": i} for i in range(3)])
    for env, key in [(tasks, "task_index"), (conditions, "coh")]:
        env.reset()
        data = ngym.TrialDataset(env, batch_size=300, seed=0, engine=engine)
        found = [(int(value), len(list(block))) for value, block in itertools.groupby(data().info[key])]
        assert found[0][0] == 0 and all(length == blocks[value] for value, length in found[:-1])


def test_the_first_block_is_whole_in_every_column_and_inside_a_schedule():
    inner = ScheduleAttr(ngym.make(P), scheduler.SequentialBlockSchedule(2, [5, 5]), [{"coh": 1}, {"coh": 2}])
    env = ScheduleEnvs([inner, ngym.make(P)], scheduler.SequentialBlockSchedule(2, [20, 20]))
    info = dataset(env, seq_len=22 * 25, details=True)()[2].info
    for column in range(8):
        assert lengths(info["task_index"][::22, column]) == [20, 5]
        assert lengths(info["coh"][: 22 * 20 : 22, column]) == [5] * 4


def test_the_first_block_of_a_side_bias_is_whole():
    env = SideBias(ngym.make(P), [[1, 0], [0, 1]], block_dur=20)
    assert lengths(ngym.sample_trials(env, 60, seed=0).info["ground_truth"]) == [20] * 3
