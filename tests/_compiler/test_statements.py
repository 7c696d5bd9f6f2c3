"""`try`, `with` and dicts with defaults are planned."""

import warnings

import pytest
from planning import assert_looped, assert_planned, task_from

import neurogym_fast as ngym
from neurogym_fast._batch import executor

DRAWS = "i, k, u = rng.randint(3), int(rng.rand() * 9), rng.rand()\n"
MODULE = """
import contextlib, warnings

class Doubling(dict):
    def __missing__(self, key):
        return 2 * key

class Noting(dict):
    def __missing__(self, key):
        self[key] = [key]
        return self[key]

class Timer:
    def __init__(self, task): self.task = task
    def __enter__(self): return 3
    def __exit__(self, kind, error, traceback):
        self.task.ob[1, 1] = kind is None
        return True

class Rejected(Exception):
    pass

def checked(u):
    if u < 0.5:
        raise Rejected("too small")
    return u

TABLE = Doubling({0: 7})
"""
STATEMENTS = [
    "try: x = kwargs['level']\nexcept KeyError: x = u",
    "try: x = [1, 2][i]\nexcept IndexError: x = 5",
    "try: x = (1, 2, 3)[k]\nexcept LookupError as error: x = isinstance(error, IndexError)",
    "try: x = np.arange(5)[k]\nexcept IndexError: x = -1",
    "try: x = {0: 1, 2: u}[i]\nexcept (ValueError, KeyError): x = 5\nelse: x += 1\nfinally: x *= 2",
    "try: x = u / k\nexcept ZeroDivisionError: x = 0",
    "try: x = 1 // i\nexcept ArithmeticError: x = 9",
    "try: x = self.earlier\nexcept AttributeError: x = 0\nself.earlier = u",
    "try: x = int(['1', 'a', '3'][i])\nexcept ValueError: x = 0",
    "try: x = [0, 2].index(i)\nexcept ValueError: x = -1",
    "try: x = [].pop()\nexcept: x = u",
    "try: x = checked(u)\nexcept Rejected: x = 0",
    "try:\n    try: x = checked(u)\n    except Rejected: raise\n    finally: self.ob[1] = 1\nexcept "
    "Exception: x = 0",
    "try:\n    assert u < 0.5, 'large'\n    x = 1\nexcept AssertionError: x = 2",
    "x = 0\nfor j in range(3):\n    try: x += checked(rng.rand())\n    except Rejected: continue",
    "try: x = [checked(v) for v in (u, 1)]\nexcept Rejected: x = [w for w in (1, 2)]",
    "with np.errstate(divide='ignore'): x = np.log(np.float64(i)), np.float64(1) / k",
    "with np.errstate(all='ignore'): x = np.sqrt(rng.randn(3)), np.median(np.log(rng.randn(3)))",
    "with warnings.catch_warnings():\n    warnings.simplefilter('ignore')\n    x = np.log(u - 0.5)",
    "with warnings.catch_warnings(action='ignore'), np.errstate(over='warn'): x = u",
    "with contextlib.nullcontext(2) as x: x += u",
    "x = 0\nwith contextlib.suppress(KeyError): x = {0: 1}[i]",
    "with Timer(self) as x: x += checked(u)",
    "x = TABLE[i], TABLE[k], TABLE.get(5, 0), 5 in TABLE",
    "own = Noting(a=1); own[i].append(u); x = own[i], len(own)",
    "own = collections.defaultdict(list); own[i].append(u); x = len(own[0])",
    "own = collections.Counter([i, 1, 1]); own[0] += 2; x = own[0], own[1], own[7]",
]


@pytest.mark.parametrize("body", STATEMENTS)
def test_statement_is_planned(body):
    show = "\nself.show(*x) if isinstance(x, tuple) else self.show(x)"
    assert_planned(lambda: task_from(DRAWS + body + show, module=MODULE))


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("with warnings.catch_warnings(record=True): pass", "records warnings"),
        ("warnings.simplefilter('ignore', ImportWarning)", "filters warnings"),
        ("try: math.sqrt(u - 0.02)\nexcept ValueError: self.show(1)", "it raises ValueError"),
    ],
)
def test_statement_with_a_further_effect_falls_back(body, reason):
    assert_looped(lambda: task_from(DRAWS + body, module=MODULE), reason)


@pytest.mark.parametrize(("engine", "count"), [("auto", 1), ("eager", 0)])
def test_a_long_run_in_the_python_loop_warns_once_with_the_line(engine, count, monkeypatch):
    monkeypatch.setattr(executor, "PATIENCE", 1e-9)
    with warnings.catch_warnings(record=True, action="always") as caught:
        data = ngym.Dataset(task_from("print(end='')"), batch_size=2, seq_len=8, engine=engine)
        data(), data()
    assert [(each.filename, "(`print(end='')`)" in str(each.message)) for each in caught] == [
        (__file__, True)
    ] * count
