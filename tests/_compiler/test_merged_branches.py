"""Loops with an `if` inside, and `while` loops, have few paths and give the Python loop's trials."""

from functools import partial

import pytest
from planning import assert_looped, assert_planned, compare, task_from

import neurogym_fast as ngym
from neurogym_fast._compiler.plan import Plan
from neurogym_fast._compiler.printer import format_plan
from neurogym_fast._compiler.tracer import debug_info

START = "x, n, a, items, name = 0.0, 0, np.zeros(4), [], 'a'\nfor i in range(24):\n    u = rng.randn()\n    "
END = "\nself.show(x, n, a, len(items), name == 'a')"
END += "; self.ob[1, 0] = sum(items) + rng.lognormal() + np.random.randn()"
BODIES = [
    "x += u\n    if x > 1: x = 1\n    elif x < -1: x = -1",
    "x = min(1, max(-1, x + u))",
    "x = max(0, x + u) * -1 * -1",
    "n = n + 1 if u > 0 else 0",
    "if u > 0 and rng.rand() < 0.5 or x > 1: x += rng.gamma(2) - np.random.randn()",
    "if u > 0: continue\n    x += rng.rand()",
    "if u > 0: a[i % 4] += u\n    else: a[rng.randint(4)] = 1",
    "if u > 0: a = a + u\n    a += 1",
    "if u > 0: a, x = rng.rand(4), np.float32(u)",
    "if u > 1: items.append(u)",
    "if u > 1: items.append(i)\n    if items: x += 1",
    "if u > 0: name = 'b' if name == 'a' else rng.choice(['a', 'c'])",
    "if u > 0: x += math.log(u) + math.sqrt(u) + 1 / u",
    "k = int(3 * u)\n    if 0 <= k < 4: a[k] += [1, 2, 3, 4][k]",
    "if u > 0: x += rng.normal(0, u) + rng.poisson(u) + rng.randint(1 + int(u))",
    "if u > 0: self.total += u",
    "if u > 0: self.counts['a'] += 1\n    else: self.counts['b'] = i\n    x = self.counts['a'] - "
    "self.counts['b']",
    "if u > 0: self.array[i % 2] += u\n    x = self.array.sum()",
    "if u > 0: self.ob[2 + i % 2, i % 8] += u",
    "if u > 1: self.add_ob(u, 'go', 'pair'); self.add_randn(0, 1, 'go'); self.set_groundtruth(i % 9, 'go')",
    "x += bounce(u)",
    "items = [v if v > 0 else 0 for v in (u, -u, x)]; x = float(np.mean(items))\n    items = []",
    "items = [v for v in rng.rand(2) if v > 0.5]; n += len(items)",
    "if u > 0:\n        for j in range(3):\n            if rng.rand() < 0.5: a[j] += 1",
    "if u > 0:\n        assert u > -1\n        x += u",
    "if u > 0:\n        with np.errstate(all='ignore'): x += np.log(u)",
    "if u > 0: x += np.median(rng.rand(3)) + rng.hypergeometric(3, 3, 2)",
    "if u > 0: x, n = n, x",
    "y = x\n    if u > 0: x = y = u * 2\n    elif u < -1: x, y = y - 1, x * u\n    a[0] += y",
    "if u > 0: a = np.array([x + 1, u, -u, 2])\n    else: a = a[::-1] * u\n    x = (x + 1) % 3",
    "def bump():\n        nonlocal x\n        x += 1\n    if u > 0: bump()",
]
PREPARE = "self.total, self.counts, self.array = 0.0, {'a': 0, 'b': 0}, np.zeros(2)"
MODULE = """
def bounce(u):
    if u > 1:
        return 2 - u
    return -1 if u < -1 else u
"""


def paths(body, **settings):
    return len(assert_planned(lambda: task_from(body, PREPARE, MODULE), **settings)._plans()[0].leaves)


@pytest.mark.parametrize("body", BODIES)
def test_loop_with_a_branch_has_few_paths(body):
    assert paths(START + body + END) < 30


@pytest.mark.parametrize(
    "body",
    [
        "while (x := rng.rand()) > 0.1: pass",
        "x = rng.randn()\nwhile abs(x) > 0.2: x = rng.randn()",
        "while True:\n    x = rng.rand(2)\n    if x.sum() < 0.6: break",
        "x = n = 0\nwhile abs(x) < 2 and n < 50:\n    x += rng.randn() / 2; n += 1\nx = [x, n]",
        "x, t = np.zeros(8), rng.exponential()\nwhile t < 8:\n    x[int(t)] += 1; t += rng.exponential()",
        "x = 0\nfor _ in range(5):\n    while rng.rand() < 0.6: x += 1",
    ],
)
def test_while_loop_is_unrolled_as_far_as_any_trial_goes(body):
    assert paths(f"{body}\nself.show(x); self.ob[1] = rng.rand()", seq_len=400) < 10


@pytest.mark.parametrize(
    "body",
    [
        "for i in range(30):\n    if rng.rand() < 0.2: break\nself.show(i)",
        "b = a = np.zeros(2); c = np.ones(2)\nfor i in range(5):\n    if rng.rand() < 0.5: b = c\nb += "
        "1; self.show(a, b, c)",
        "a = b = []\nfor i in range(5):\n    if rng.rand() < 0.5: b = []\nb.append(1); "
        "self.show(len(a), a is b)",
        "it, x = iter(range(9)), 0\nfor i in range(5):\n    if rng.rand() < 0.5: x += next(it)\nself.show(x)",
        "d = {}\nfor i in range(5):\n    if rng.rand() < 0.5: d[i] = 1\nself.show(len(d))",
        "x = 0\nfor i in range(5):\n    if rng.rand() < 0.5: x = rng.rand()\nself.show(isinstance(x, "
        "int), x // 1)",
        "x = 0\nfor i in range(5):\n    if rng.rand() < 0.5: x = rng.rand()\nself.show(math.atan2(-x, -1))",
        "x = 0\nfor i in range(5):\n    if rng.rand() < 0.5: x = 0.5\nself.show(np.array([x, 1]).dtype "
        "== float)",
    ],
)
def test_what_cannot_be_merged_gets_paths(body):
    paths(body)


def test_filling_an_array_under_an_if_does_not_copy_it_in_each_round():
    body = "a = np.zeros({0})\nfor i in range({0}):\n    if rng.rand() < 0.5: a[i] = rng.rand()"
    body += "\nself.show(a.sum())"
    short, long = (
        assert_planned(partial(task_from, body.format(n)))._plans()[0].code.register_count for n in (50, 200)
    )
    assert long < 5 * short


def test_a_side_effect_in_a_rare_arm_falls_back_only_when_a_trial_takes_it():
    body = "for i in range(6):\n    if rng.rand() < {}: print(end='')"
    assert_planned(lambda: task_from(body.format(1e-9)))
    assert_looped(lambda: task_from(body.format(0.01)), "print")


def test_an_error_in_a_rare_arm_reaches_the_user():
    body = "for i in range(8):\n    u = rng.rand()\n    if u < 0.5: self.ob[int(u * 8.002), 0] = 1"
    with pytest.raises(IndexError):
        ngym.Dataset(task_from(body), batch_size=4, seq_len=8000, seed=0)()


def test_a_loop_with_too_many_rounds_gives_the_loops_trials():
    compare(
        lambda: task_from("n = 0\nwhile rng.rand() < 0.99: n += 1\nself.show(n)"), batches=1, batch_size=2
    )


def test_hopeless_paths_are_given_up_after_few_traces_and_the_line_is_named(monkeypatch):
    traces, extend = [], Plan.extend
    monkeypatch.setattr(Plan, "extend", lambda *args: traces.append(0) or extend(*args))
    body = "d = {}\nfor i, u in enumerate(rng.rand(300)):\n    if u < 0.5: d[i] = u\nself.show(len(d))"
    assert_looped(lambda: task_from(body), r"`if u < 0.5: d\[i\] = u`.*thousands of paths")
    assert len(traces) < 30


def test_both_arms_are_printed():
    with debug_info.wanted():
        data = assert_planned(
            lambda: task_from(
                "x = rng.rand()\nfor u in rng.rand(4):\n  if u < 0.5: x += 1\n  else: x /= 3\nself.show(x)"
            )
        )
    lines = [line.split("#")[0].strip() for line in format_plan(data._plans()[0]).splitlines()]
    assert (sum(line.startswith("if ") for line in lines), lines.count("else:")) == (4, 4)
