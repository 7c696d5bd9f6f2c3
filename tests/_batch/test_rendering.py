"""The renderer keeps the layout of strokes between trials, and has several ways to paint. All must agree."""

import numpy as np
import pytest
from batches import assert_same, dataset
from planning import assert_planned, task_from

LONG = "self.timing = {'cue': 2000, 'go': 2000}"
EDGES = (
    "for _ in range({}):\n    self.ob[rng.randint(20) : rng.randint(20, 40), rng.randint(8)] += rng.rand()"
)
TRIALS = {
    "more layouts than are kept": EDGES.format(2),
    "more edges than a key holds": EDGES.format(6),
    "more strokes than go in bands": EDGES.format(40),
    "a constant before and after noise": """
self.add_ob(0.1, 'cue', 'pair')
self.add_randn(0.3, rng.rand(), 'cue', [1, 2, 3])
self.add_ob(0.7, None, rng.randint(8))""",
    "noise that overwrites nothing": "self.add_randn(0, 1, 'cue', 0)\nself.set_ob(rng.rand(), 'cue', 'rest')",
    "uniform draws from any word of a group": """
for count in (7, 8, 9, 33, 40):
    rng.randint(2, size=count % 4)
    self.ob[:count, count % 8] = rng.rand(count)""",
    "values joined in place": """
x = rng.rand()
self.show(np.array([x + 1, x + 1, x, x * 2]), np.cumsum(rng.rand(4)))""",
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", TRIALS)
def test_every_way_of_painting_equals_the_loop(name, dtype, kernels):
    assert_planned(lambda: task_from(TRIALS[name], LONG, dtype=dtype), batches=2, batch_size=16, seq_len=1010)


def test_datasets_that_take_turns_on_a_thread_do_not_share_layouts():
    settings = [{"timing": {"stimulus": 300}}, {"timing": {"stimulus": 700}}, {"dim_ring": 5}]
    alone = [[data(), data()] for data in (dataset(env_kwargs=own) for own in settings)]
    together = [dataset(env_kwargs=own) for own in settings]
    for number in range(2):
        for data, expected in zip(together, alone, strict=True):
            assert_same(data(), expected[number])


def test_a_batch_too_wide_for_the_cache_has_the_columns_of_a_narrow_one(kernels):
    wide, narrow = (dataset("yang19.dm1-v0", batch_size=size, restart="never")() for size in (300, 8))
    assert_same([array[:, :8] for array in wide], narrow)
