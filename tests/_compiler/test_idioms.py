"""Python and NumPy keep their meaning in a plan. Each case is the body of a trial."""

import numpy as np
import pytest
from planning import assert_planned, compare, task_from

import neurogym_fast as ngym

# A draw of few values, a rare one, an integer that only the machine computes, a float, and arrays.
DRAWS = """
i, rare, k = rng.randint(4), rng.choice(2, p=[0.95, 0.05]), int(rng.rand() * 5) - 2
u, v, m = rng.rand(), rng.rand(4), rng.randn(3, 2)
"""
MODULE = """
Pair = collections.namedtuple("Pair", "side gain")
@dataclasses.dataclass(frozen=True)
class Condition:
    side: int
    gain: float = 1.0
class Side(enum.Enum):
    LEFT, RIGHT = 1, 2
class Settings(dict):
    def __getattr__(self, name):
        if name not in self:
            raise AttributeError(name)
        return self[name]
class Doubled(list):
    def __getitem__(self, i):
        return 2 * list.__getitem__(self, i) if i else 0
"""
PREPARE = """
self.grid = np.arange(12.0).reshape(4, 3)
self.rows = [np.zeros(2), np.ones(2)]
self.pairs = [Pair(0, 0.5), Pair(1, 2.0)]
self.conditions = [Condition(0), Condition(1, 3.0)]
self.settings, self.doubled = Settings(gain=2.0), Doubled([0, 5])
self.deck, self.seen, self.count = [0, 1, 2, 3], {"a": 0}, 0
"""

PLANNED = """
self.show((u < 0.3) + (v[0] < 0.3), (v[1] < 0.5) + (v[2] < 0.5), (u < 0.3) + (u < 0.5), (i > 1) * 3)
self.show(~(v < 0.5), -(u < 0.5), (u < 0.5) is True, (v[0] < 0.5) is True)
self.show(k // 2, k % 3, k % -3, -7 // (k + 3), u // 0.3, (u - 0.5) % 0.3, *divmod(k, 2))
self.show(k**2, 2.0**k, u**k, abs(k), k / 3, k & 1, k | 2, k ^ 5)
self.show(2**k, k << 1, (k + 9) >> 1, ~k)
self.show(v**2, v**0.5)
self.show(v**-1, v**3)
self.show(round(u * 10), round(u, 2), np.round(v, 1), round(k / 2), np.rint(u * 3))
x = np.float32(u * 9); self.show(round(x), np.round(x), np.round(x, 2), round(u * 9, 0), round(k))
self.show(u == "auto", u != None, v[0] == "auto")
z = rng.rand(12, 9); self.show(z.T.sum(), z.T.sum(0)[0], z.T.mean(1)[0], z[:, 2].sum(), z[:, 1:].sum(1)[0])
self.show(max([(u, 0), (v[0], 1)])[1], [k, 1] == [0, 1], (k, u) < (0,), len({"a": u}.keys()))
self.show(min(range(4), key=lambda j: v[j]), np.power(v, k), np.float64(u) ** 0.5)
self.show(np.power(u, 2), np.power(u, 0.5), np.power(u, k), v[:1] ** k, v ** (i / 2))
self.timing["go"] = [200, ("uniform", (200, 500))][rare]
a = np.ones(4); c = a[[0, 1]]; c *= u; c += 1; a[[0, 1]] = c; a[[2, 3]] = c; self.show(a, c)
a = np.ones(4, np.float32); x = a[0]; x += v[0]; a[1] = x; y = a[2]; y *= u; self.show(a, x, y)
self.show(max(self.end_t.values()), *self.start_ind.values(), self.tmax, self._tmax)
self.show(round(min(u + 1, 1.115), 2) if u < 0.1 else 0)
self.show(int(u * 9 - 4), math.floor(-u * 3), math.ceil(u * 3), np.floor(u * 3), np.sign(k), bool(k))
self.show({0.0: 5, 1.0: 6, 2.0: 7}[np.floor(u * 3)], {-1: 0, 1: 4}[np.sign(u - 0.5)])
self.show(math.radians(u), math.degrees(u), math.log(u, 2), math.copysign(2, u - 0.5), math.atan2(u, k))
self.show(math.atan2(np.float32(u), 0.1), math.pow(np.float32(u), 0.1), np.float_power(np.float32(u), 0.1))
self.show(np.isfinite(u), np.isinf(u), math.isnan(u), np.isclose(u, 0.5, atol=0.2), math.isfinite(u))
x = np.float32(u); self.show(x * 0.1, x + np.float64(0.1), x / 3, x < 0.5, np.exp(x), x * k)
self.show(v.astype(np.float32) * 0.1 + i, (v * 10).astype(int))
self.show(np.float32(k) / 10 in [0.1, -0.2], k in {0, 2}, k in range(2), i not in (1, 2))
self.show(np.int8(k) * np.int8(50), np.uint8(i) + np.uint8(7))
self.show(min(u, 0.5), max(0, k), max(v), min(i, k, 1), np.clip(u, 0.2, 0.8), v.clip(min=0.5)[0])
self.show(v.sum(), v.mean(), v.max(), v.prod(), (v > 0.5).sum(), (v > 0.9).any(), sum(v), sum([u, 0.1, u]))
self.show(m.sum(axis=0), m.mean(0), m.max(axis=1))
self.show(v.std(), np.var(v), np.ptp(v), m.argmax(), np.argmax(self.grid, 1))
self.show(v / v.sum(keepdims=True), np.cumsum(v))
self.show(np.sort(v), np.argsort(v))
self.show(np.sort(rng.randint(50, size=6)))
v.sort(); self.show(v)
self.show(np.searchsorted([0.2, 0.7], u), np.digitize(v, [0.3, 0.6]), np.searchsorted([0, 1], k, "right"))
x = list(v); self.show(x.index(max(x)), sorted(x[:3]), [k, 0, 1].count(0))
self.show(v[k], v[-1 - i], [5, 6, 7][k], "abc".index("abc"[k]), range(3, 9)[k], self.grid[k, k])
self.show([{-1: 5, 0: 6, 1: 7}, {-1: 8, 0: 9, 1: 3}][rare][k // 2])
self.show(v[[k, i]], self.grid[[i, k], 1], m[k, rare])
self.show(np.roll(v, k), np.roll(np.arange(4), i))
self.show(np.tile([u, 1], i + 1))
self.show(np.repeat(u, k + 3))
self.show(np.diff(v), m.cumsum(axis=0)[-1], m.argmin(1))
self.show(*(rng.rand(n).astype(np.float32).sum() for n in (3, 8, 29, 300)))
self.show(np.linspace(0, u, 4), np.outer(v[:2], v[2:]))
self.show(np.stack([v, v], axis=1).T[1], np.append(v[:2], [u, k]))
self.show(np.where(v > 0.5, v, k), np.full(2, u), np.full_like(v[:2], fill_value=k))
a = np.zeros(4); b = a[1:]; b[k] = u; a[0] += 1; self.show(a, b)
a = v; b = v[::-1]; b[0] = k; a *= 2; self.show(v, b)
a = v.copy(); b = v[[0, 1]]; v[0] = 9; self.show(a, b)
a = v.reshape(2, 2).T; a[0] += u; self.show(v, a)
a = m.T * 2; a[0, k] = u; self.show(a)
a = self.grid.copy(); row = a[i]; a[1] = u; row[0] = 7; self.show(row, a[:, 0])
a = np.zeros(3); x = a[1]; a[1] = u; y = a[1]; a += 1; self.show(x, y, a)
v[1:] = v[:-1]; v[[0, 1]] = v[[1, 0]]; v[[k, k]] += 1; self.show(v)
v[v > 0.5] = 0; m[m[:, 0] > 0] = 1; self.show(v, m[:2])
np.clip(v, 0.2, 0.8, out=v); np.add(v, u, out=v); self.show(v)
a = [np.zeros(2), np.zeros(2)]; b = a[rare]; a[1][0] = u; self.show(b)
a = [np.zeros(2), np.zeros(2)]; a[rare][1] = u; self.show(*a)
a = {"x": np.array([0.0, 1]), "y": v}; a["xy"[rare]][1] += 1; self.show(a["x"], v)
a = [[0, 0], [0, 0]]; b = a[rare]; a[1][0] = u; a[i % 2].append(1); self.show(b)
a = [(v, 1), (v * 2, 2)][rare][0]; v[0] = 5; self.show(a)
a = np.where(np.arange(4) != i)[0]; rng.shuffle(a); self.show(a)
a = [u] * 2; a *= 2; a += [k]; del a[0]; a.insert(i, 3); self.show(a)
a = {0, 1, 2, 3}; a -= {i}; a |= {7}; self.show(sorted(a))
a = list(range(4)); a.remove(i); self.show(rng.choice(a), a.pop(rare), a)
a = dict.fromkeys("xy", u); a.update(x=k); self.show(*a.values(), a.get("z", i), a.pop("y"))
self.show(list(filter(lambda x: x > 0.5, v)), list(map(abs, [k])))
self.show(functools.partial(max, 0.5)(u), functools.reduce(operator.add, v), operator.mul(u, k))
first, *rest = v; self.show(rest, first, [a * b for a, b in itertools.pairwise(v)])
self.show(len(f"{i}-{k:+d}"), len(str(k)), len("%d" % k), "left right".split()[rare] == "left")
self.show(isinstance(u, float), isinstance(i, int), isinstance(v[0], np.floating), type(k) is int)
self.show(isinstance([1, 2.0][rare], int), type(rng.choice([1, 2])) is int, isinstance(v, np.ndarray))
self.show(isinstance(self.show, collections.abc.Callable), self.rows[rare] is None)
self.show(self.pairs[rare].gain, Pair(k, u).gain, *self.pairs[i % 2])
self.show(self.conditions[rare].gain, Condition(k, u).gain, [Side.LEFT, Side.RIGHT][rare].value)
self.show(list(Side)[rare] is Side.LEFT, Side(1 + rare).value, Side["LEFT"].value)
self.show(self.settings.gain * u, self.settings["gain"], self.settings.get("loss", 3))
self.show([None, u][rare] or 4, k and u, [None, 3][rare] is None, 0 < k < 2)
rng.shuffle(self.deck); self.show(self.deck)
self.count += k; self.show(self.count, self.num_tr % 3)
self.count = [1, 2.5, None, "x"][i] if self.count != "x" else 0; self.show(self.count == 1)
self.seen["a"] = k; self.show(len(self.seen)); rng.rand() < 0.02 and self.seen.update(b=1)
self.ob[: [1, None][rare], 3] = u; self.gt[[None, 2][rare] :] = 5
self.ob[k:, i] = u; self.ob[:k, -1] += 1; self.gt[k] = i; self.ob[k, k] -= 3
self.add_randn(0, 1); self.ob[:, [1, i]] *= u; self.ob[k] -= v[0]; self.ob[1:, 4:] *= v; self.ob[0, i] *= 0.1
self.add_randn(0, 1); self.ob -= rng.randint(9, size=8); self.gt -= k; self.gt *= 2; self.ob[1] = self.ob[0]
a = [v, v * 2]; b = a[i % 2]; rare and b.fill(0); self.show(*a)
a = np.eye(4); b = a[i]; a[0] += rare and u; self.show(b)
self.ob[::2, 1] = u; self.ob[[0, k], 2] = 3; self.ob[::-1, 3] += v
self.ob[:, [1, 1, i]] += u; self.ob[:, rng.randint(8, size=2)] += 1
part = self.ob[:, [[1, 2], slice(1, 3)][rare]]; part += 1
before = self.ob[:, 1].copy(); self.add_randn(0, u); self.ob[:, 2] = before + self.ob[:, 1]
self.add_ob(u, "cue", [1, "pair"][rare]); self.set_ob(k, ["cue", "go"][rare], "rest")
self.add_randn(0, 1); self.ob = np.maximum(self.ob, 0); self.gt[self.ob[:, 1] > 0.5] = 3
self.add_randn(0, 1); self.ob *= u; self.ob -= self.ob[0]; self.gt[:] = self.ob[:, 1].argmax()
self.add_randn(v[:2], v[2:], "cue", "pair"); self.view_groundtruth("go")[k // 2] = i
self.ob = np.vstack([self.ob, self.ob[:i]]); self.gt = np.concatenate([self.gt, np.full(i, 2)])
self.show(rng.exponential(u), rng.poisson(2), rng.binomial(5, u), rng.randint(9, size=2, dtype=np.int64))
self.show(np.random.normal(), np.random.randn(2), np.random.randint(3), np.random.rand())
self.show(rng.choice(4, 2, replace=False), rng.choice(v), rng.choice(4, p=v / v.sum()))
self.show(rng.randint(k, 3), rng.randint(1), rng.uniform(v[:2], 2), rng.normal(m[0], u), rng.rand())
self.show(rng.permutation(m), rng.choice(["a", "b"], 2) == "a")
self.show(self.action_space.sample(), self.np_random.standard_normal(2), self.np_random.binomial(3, 0.5))
g = self.np_random; g.shuffle(v); self.show(v, g.integers(1, 3, endpoint=True), g.poisson())
self.show(rng.binomial(i, rare), rng.binomial(rare, 0.5), rng.poisson(rare), rng.rand())
self.show(np.random.binomial(i, rare), np.random.choice(3, p=[0.2, 0, 0.8]), np.random.permutation(3))
self.show(np.roll(np.ones(3), i), rng.uniform(k, k), rng.exponential(rare))
""".strip().splitlines()

STATEMENTS = [
    """
    try:
        x = 1 / (i + 1) if u < 0.5 else 0
    except:
        x = 5
    finally:
        y = 2
    self.show(x, y)
    """,
    """
    def steps(n):
        nonlocal u
        for j in range(n):
            u += 1
            yield u * j
        yield from v[:2]
    self.show(list(steps(i)), u)
    """,
    """
    for j in range(4):
        if j == i:
            continue
        if (x := v[j]) > 0.7:
            break
    else:
        x = -1
    assert j < 4, "never"
    self.show(x, j, [(lambda: j + k)() for j in range(2)])
    """,
    """
    match i:
        case 0 | 1:
            self.show(u)
        case 2 if k > 0:
            self.show(k)
        case _:
            self.show(-1)
    """,
    """
    x = np.zeros(8)
    for t in range(1, 8):
        x[t] = 0.9 * x[t - 1] + rng.randn()
    self.show(x)
    """,
    """
    for j, x in enumerate(self.deck[:1] and self.deck):
        self.deck[(j + 1) % 4] = (x + rare) % 5
    self.show(self.deck)
    """,
    """
    values = self.seen.values()
    self.seen["a"] = rare
    self.show(*values)
    """,
]

# These may go to the loop, in which case they must do so cleanly.
EITHER = """
self.show(self.doubled[rare])
self.show(np.exp(v[::-1]))
self.show(v[::-1] ** 0.3)
self.show(np.float32(u) ** 2)
self.seen["xy"[i % 2]] = u; self.seen["yx"[i % 2]] = k; self.show(*self.seen.values())
self.show(rng.rand(12, 9)[:, 1:].sum(), rng.rand(12, 9)[::-1].mean())
self.show(self.rows[rare] is self.rows[1])
self.show(isinstance(iter(v), collections.abc.Iterator))
self.show(np.int8(i) * np.int8(100))
self.show(np.pad(v, 1), np.r_[u, k])
self.show(rng.choice(4, 2, replace=False, p=v / v.sum()), rng.choice(["a", "b", "a"], 2) == "a")
self.show(m @ v[:2], np.dot(v, v), np.linalg.norm(v))
self.show(np.matmul(m[:2], m[1:]))
self.show(math.hypot(u, 1), math.erf(u), math.acos(u))
self.show(np.int8(k) * np.int8(100), np.uint8(k + 2) - np.uint8(1))
self.show((k + 2) * 2**62 % 7, (rare * 2**40) ** 2 % 11)
self.show(np.int64(k) * 2**62 % 7)
self.show(np.float16(u) * 3, np.log(np.float64(k + 2)))
self.show(np.argmax(np.where(v > 0.97, np.nan, v)), np.sort(np.where(v > 0.97, np.nan, v)))
self.show(abs((u - 0.02) ** 0.5), np.sqrt(v - 0.02))
self.show(len(f"{u:.2f}".rstrip("0")), hash(k))
self.show(v[v > 0.5].sum(), v.astype(np.float32).sum())
self.show(rng.vonmises(0, 2), rng.beta(1, 2), rng.poisson(u * 11), rng.randint([2, 3]))
self.rows[rare][0] += 1; self.show(*self.rows)
row = self.grid[i]; row += rare; self.show(self.grid[:, 0])
np.dot(np.eye(3), self.grid[0] + 1, self.grid[0]); self.show(self.grid[0])
self.show(self.trial is None or len(self.trial))
self.show(np.ones((4, 3)).cumsum(axis=0)[k], (m * 100).astype(np.int16).cumsum()[:2])
""".strip().splitlines()


def build(body, dtype=np.float64):
    return lambda: task_from(DRAWS + body.replace("\n    ", "\n"), PREPARE, MODULE, dtype=dtype)


@pytest.mark.parametrize("body", PLANNED + STATEMENTS)
def test_idiom_is_planned_and_equals_the_loop(body):
    assert_planned(build(body))


@pytest.mark.parametrize("body", [body for body in PLANNED if "self.ob" in body])
def test_writes_to_float32_inputs_round_as_in_the_loop(body):
    assert_planned(build(body, np.float32))


@pytest.mark.parametrize(
    "body", ["self.show(np.eye(8)[rng.randint(8)])", "self.view_ob('go')[:] *= rng.rand()"]
)
def test_common_idiom_takes_one_path(body):
    data = assert_planned(lambda: task_from(body, "self.timing['go'] = [100, 200, 300]"))
    assert len(data._plans()[0].leaves) == 1


@pytest.mark.parametrize(
    "body",
    [
        "self.show(np.array([[np.cos(u), -np.sin(u)], [np.sin(u), np.cos(u)]]) @ v[:2])",
        "self.show(v[:3] @ m, np.dot(m, v[2:]), v.dot(v))",
        "self.show(m.astype(np.float32) @ np.float32([[1, 2], [3, 4]]))",
        "self.show(np.array([k, 2]) @ np.array([[1, 2], [3, k]]))",
        "self.show(np.linalg.norm(v), np.allclose(v, 0.5, atol=0.4), np.array_equal([k, 1], [0, 1]))",
    ],
)
def test_products_of_drawn_arrays_have_numpys_bits(body):
    assert_planned(build(body))


@pytest.mark.parametrize(
    "body",
    [
        "self.show(np.eye(4)[rng.randint(-4, 4, 2)])",
        "self.show(m.T[rng.randint(2, size=(2, 1))].ravel())",
        "self.show(np.arange(18).reshape(3, 2, 3)[rng.permutation(3)][1])",
        "self.show(np.eye(3, dtype=bool)[np.array([k, 0])].sum(0))",
        "self.show(np.float32(m.T)[rng.randint(2, size=300)].sum(0))",
        "self.show(np.eye(3)[rng.rand(3) < 0.5].sum(0))",
        "rows = np.eye(3)[np.array([k, k])]; rows[0, 1] = u; self.show(rows)",
        "n = rng.randint(-9, 9, (7, 2)); self.show(n.sum(0), n.max(0), n.min(axis=-2), (n > 0).sum(0))",
        "self.show(rng.randint(1, 4, (7, 2, 2)).prod(0))",
    ],
)
def test_rows_are_picked_and_columns_reduced_as_in_numpy(body):
    assert_planned(build(body))


def test_paths_agree_after_a_branch_on_the_type_of_a_drawn_item():
    body = "item = [1, 2, 3, 0.5, 1.5][rng.randint(5)]; y = np.array([item, k]) * u"
    assert_planned(build(f"{body}\nif y[0] < 1: y += 1\nself.show(y)"))


def test_a_rare_row_out_of_range_raises():
    with pytest.raises(IndexError):
        ngym.Dataset(task_from("np.ones((999, 3))[rng.randint(1000, size=2)]"), seq_len=40_000, seed=0)()


@pytest.mark.parametrize("body", EITHER)
def test_idiom_that_may_fall_back_equals_the_loop(body):
    compare(build(body))


@pytest.mark.parametrize(
    "options", ["np.arange(3)", "np.array([1, 1, 0, 1])", "[0, 1, 2]", "np.arange(2000)"]
)
def test_choosing_another_gives_the_draws_of_the_loop(options):
    body = f"first = rng.randint(3); self.show(first, choose_other(rng, {options}, first), rng.rand())"
    data = assert_planned(lambda: task_from(body, module="from neurogym_fast._task.helpers import *"))
    assert len(data._plans()[0].leaves) == 1 or options.startswith("[")


@pytest.mark.parametrize("engine", ["auto", "eager"])
def test_choosing_another_from_nothing_else_raises(engine):
    body = "choose_other(rng, np.array([1, 1]), int(self.num_tr > 20))"
    env = task_from(body, module="from neurogym_fast._task.helpers import *")
    with pytest.raises(ValueError, match="nothing but 1"):
        ngym.Dataset(env, batch_size=2, seq_len=400, engine=engine)()
