"""Random task programs give the same batches planned as in the Python loop."""

import warnings
from contextlib import contextmanager
from random import Random

import numpy as np
from planning import compare, task_from
from random_code import FORMS, LEAVES, Grammar, seeds

from neurogym_fast._compiler.printer import format_plan
from neurogym_fast._compiler.tracer import branches, debug_info

SEEDS = seeds(120)
PREPARE = """
self.count, self.level, self.name, self.names = 0, 0.5, "a", {"a": 1, "b": 2}
self.vector, self.matrix = np.array([0.1, -0.4, 2.0]), np.arange(9.0).reshape(3, 3) / 7
self.a, self.history = np.zeros(3), collections.deque([np.ones(3)], 2)
"""
MODULE = """
class Slate(Slate):
    def _new_trial(self):
        self.add_period(["cue", "go"])
        self.add_period("late", self.rng.choice([0, 200]), after="go")
        self.add_ob(1, "cue", "fixation")
        self.set_groundtruth(1, "go")
        self.describe(self.rng)
"""
START = "i, j, x, y, flag, a, b = rng.randint(4), 1, rng.rand(), 0.25, False, rng.rand(3), np.ones(3)"
START += "; m, n = self.matrix.T * x, self.matrix.copy()"
END = "self.ob[1, :6] += [i, j, x, y, flag, self.level]; self.ob[2, 2:] += np.append(a, b)"
END += "; self.ob[0] += m.ravel('K')[1:] + n.ravel()[:8]"


@contextmanager
def compared(seed, start=START, end=END, indent=""):
    """Yield the Dataset for a seed's program, once it has equalled the loop. A failure shows the program."""
    random = Random(seed)
    body = "\n".join(
        [
            start,
            *Grammar(LEAVES, FORMS, random).statements(random.randint(2, 6) // (1 + bool(indent)), indent),
            end,
        ]
    )
    dtype = random.choice([np.float32, np.float64])
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            yield compare(lambda: task_from(body, PREPARE, MODULE, dtype=dtype), batches=2, seq_len=42)
    except Exception as error:
        error.add_note(f"NGYM_FUZZ_SEED={seed} NGYM_FUZZ_COUNT=1, with {dtype.__name__} inputs:\n{body}")
        raise


def test_random_programs_equal_the_loop_and_most_are_planned():
    planned = 0
    for seed in SEEDS:
        with compared(seed) as data:
            planned += data.engine == "planned"
    assert planned >= 0.9 * len(SEEDS) or len(SEEDS) < 100  # a few programs say nothing about the share


def test_random_programs_equal_the_loop_when_each_branch_is_merged(monkeypatch):
    monkeypatch.setattr(branches, "OFTEN", 1)
    merged = 0
    for seed in SEEDS:
        with compared(seed, START + "\nfor _ in range(2):\n  if rng.rand() < 0.6:", indent="    ") as data:
            merged += any(rounds for plan in data._plans() for rounds in plan.merged_rounds.values())
    assert merged >= 0.5 * len(SEEDS) or len(SEEDS) < 100


def test_random_programs_equal_the_loop_when_they_keep_their_arrays():
    start = START + "; a, b = self.a, self.history[0] * 1; self.history.append(b.copy())"
    planned = 0
    for seed in SEEDS[::4]:
        with compared(
            seed, start, "self.a = np.tanh(a, dtype=float); self.history[-1] += np.tanh(b); " + END
        ) as data:
            planned += data.engine == "planned"
    assert planned >= 0.8 * len(SEEDS[::4]) or len(SEEDS) < 100


def test_random_programs_print_and_are_not_changed_by_debug_info():
    for seed in SEEDS[::10]:
        with debug_info.wanted(), compared(seed) as data:
            if data.engine == "planned":
                (plan,) = data._plans()
                assert format_plan(plan).count("return ob, gt") == len(plan.leaves)
