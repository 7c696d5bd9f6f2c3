"""Each construct of Python means in a plan what it means to the running Python, on every version."""

import functools
import sys

import numpy as np
import pytest
from planning import assert_looped, assert_planned, compare, task_from

import neurogym_fast as ngym

DRAWS = "i, k, u, v = rng.randint(3), int(rng.rand() * 3) - 1, rng.rand(), rng.rand(3)\n"
MODULE = """
def weigh(a, b=2, /, c=3, *rest, d=4, **more):
    return a + 10 * b + 100 * c + 1000 * d + sum(rest) + 7 * sum(more.values())
def count(n):
    for j in range(n):
        yield j
    return 10 * n
def relay(n, items):
    total = yield from count(n)
    yield total
    yield from items
def twice(function):
    return lambda *args, **kwargs: 2 * function(*args, **kwargs)
async def later(items):
    items.append(1)
class Base:
    gain = 2
    def scale(self, x, by=1):
        return x * by * self.gain
    @classmethod
    def make(cls, x):
        return x + cls.gain
class Child(Base):
    gain = 3
    def scale(self, x, by=1):
        return super().scale(x, by=by) + super(Child, self).scale(1) + super().gain
    def captured(self, x):
        return super().scale(*[x]) + (lambda: self.gain)()
    @classmethod
    def make(cls, x):
        return super().make(x) + 1
    @property
    def absent(self):
        return [self.nothing for _ in range(2)]
"""

# Cases are separated by empty lines.
CONSTRUCTS = """
self.show([x * u for x in range(3)], [a * b for a in (i, 2) for b in v[:2] if a != 1])

self.show(*{j: j * u for j in range(3) if j != i}.values(), sorted({j % 2 + k for j in range(4)}))

self.show([[a + b + u for a in range(b)] for b in range(3)][2], [i for i in range(2)], i)

fs = [lambda: j + u for j in range(2)]; j = 7; self.show([f() for f in fs], j, [u + j for j in (1, 2)])

self.show(any(x > 0.7 for x in v), all(x > 0.2 for x in v), any(x for x in ()), all(j for j in range(i)))

self.show(tuple(x + u for x in range(2)), list(x * k for x in v), sorted(set(j * i for j in range(3))))

any = lambda items: 5 + len(list(items)); tuple = sum; self.show(any(x for x in v), tuple(x for x in v))

items = [1, 2]; g = (x * u for x in items); items = [5]; self.show(next(g), next(g), next(g, -1))

log = []; g = (log.append(x) for x in v); self.show(len(log), next(g) is None, len(log))

self.show(list(relay(i, v[:2])), sum(relay(2, [k])), [x for x in relay(0, relay(1, ()))][-1])

self.show(weigh(u), weigh(i, k, d=u), weigh(1, c=k), weigh(1, 2, 3, u, k, a=i), twice(weigh)(u, d=k))

self.show(weigh(*v), weigh(u, *[1, 2], *v), weigh(u, **{"c": k}), weigh(*(i,), d=1, **{"e": u}, **dict(f=k)))

f = lambda a, b=u, *, c=k: a + b * c + i; self.show(f(1), f(1, 2), f(1, c=3), (lambda: 4)())

def f(a: int, b: float = u, *, c: int = k) -> float:
    nonlocal i
    i += 1
    return a + b * c
@twice
def g(a: int):
    return a + i
x: float = f(1)
self.show(x, f(2, c=2), g(1), i)

self.show(len(f"{i}"), len(f"{k:+03d}|{'a'!r}|{'é'!a:>{i + 7}}{i!s}"), len(f"{k=}"), f"{i}" == "1", f"" == "")

self.show(len("%s-%r" % (i, "a")), len("%5s" % (k,)))

c = Child(); self.show(c.scale(u, by=k), c.captured(u), Child.make(k), c.make(u), Base.scale(c, i))

self.show(getattr(Child(), "absent", u), hasattr(Child(), "absent"))

self.show(0 < u < 0.5, -1 < k <= i < 2, 1 if 0.2 < u < v[0] else 2, not 0 < i < 2, i == k != 0)

self.show(not u < 0.5, not not k, not not (u < 0.5), (not not i) is True, not (i and k), not [], not not [u])

self.show(i and u, k or u, (i and k) or 5, i or k and 3, 1 if i or not k else 0)

x = [None, u][i % 2]; self.show(x is None, x is not None, 1 if x is None else x, x if x is not None else 2)

self.show(i in (0, 2), k not in [0, 1], i in {1, 2}, "a" in "abc"[i:], not k in (1,))

self.show(+i, -u, ~k, -1 * i, 255 + i, 256 + i, True + i, len("") + len(()))

x = i + 5; x += 2; x -= k; x *= 3; x //= 2; x %= 7; x **= 2; x <<= 2; x >>= 1
x |= 8; x &= 29; x ^= 3; x /= 2
self.show(x)

x = [1, 2, 3, u]; self.show(x[1:2], x[:-3], x[i : i + 1], x[::-3], v[2:], v[::2][1:], x[:][-1])

x = [1, 2, 3, 4]; x[1:2] = [u]; x[i:] = x[i:][::-1]; x[::3] = k, i; x[:1] += [9]; del x[3:4], x[0]
self.show(x)

x = np.zeros((2, 3)); x[0, 1:] = u; x[:, :1] += k; x[1:][0][i] = 5; x[..., 2] *= 2; self.show(x)

a, (b, c), *d, e = u, (i, k), *v; a, b = b, a; a, b, c = c, a, b
x = y = a + 1; self.show(a, b, c, d, e, x, y)

self.show([*v, *(i, k)][1:], (*range(2), u), len({*range(i), 1, k}), len({1, 2, 3}))

x = {"a": u, "b": k}; y = {**x, "a": 1, i: 2, **{"c": u}}; del y["b"]; self.show(*x.values(), *y.values())

self.show(y if (y := u * 2) > 1 else -y, [z := x + k for x in range(2)], z)

import math, os.path
import numpy.linalg as linalg
from math import pi, tau as turn
self.show(math.sin(u), pi * k, turn, linalg.norm([3, 4]))

assert u < 2
assert 0 <= i < 3, f"{i} is too large"
x = u
del x
self.show(u)

n = 0
while n < 3 and v[n] < 0.7:
    n += 1
else:
    n += 10
while True:
    n += 1
    if n % 3 == i:
        break
x = None
while x is None:
    x = k
while x is not None:
    x = None
self.show(n)

def find():
    for a in range(3):
        for b in v:
            if a == i:
                break
            if b > 0.8:
                return a + b
        else:
            continue
        return -a
self.show(find(), 1)

def guarded():
    for x in v:
        try:
            if x > 0.6:
                return x
        except ValueError as error:
            raise RuntimeError from error
        else:
            log.append(x)
        finally:
            log.append(k)
    return -1
log = []
self.show(guarded(), log)

match ["a", None, 2][i]:
    case "a" | "b" if k:
        self.show(1)
    case None:
        self.show(2)
    case other:
        self.show(other == 2, u)

if i == 5:
    with open("never") as file:
        raise NotImplementedError
self.show(u)

self.show(sum([u, 1e16, 1, -1e16, k]), sum([0.1, u, 3, v[0], 0.1]), sum([i, u, True, 0.3, 7, u], 0.7))

self.show(sum([u, 7, 0.1, 2, u, k]), sum([1, 0.1, u, 5, -u, -6]), sum([k, u * 1e-9, 3, -3]))

z = [0j, 1j][i % 2]; self.show(sum([1e16, u, -1e16], True), sum([z, 1e16, 1.0, -1e16]) == z)
""".strip().split("\n\n")
# So many variables, constants and instructions that their numbers take more than a byte.
CONSTRUCTS.append(
    "if u < 0.5:\n"
    + "".join(f"    x{j} = {j}.5\n" for j in range(300))
    + "    self.show(weigh(x299, d=x17), [x298 for _ in v], weigh(*v, x1))"
)

REFUSED = {
    "with np.errstate(all='raise'): pass": "errstate",
    "with open(np.__file__): pass": "it calls open",
    "global level; level = u": "it assigns to a global variable",
    "class Local: pass": r"does not know \(LOAD_BUILD_CLASS\)",
    "self.extra = 1; del self.extra": r"does not know \(DELETE_ATTR\)",
    "log = []; later(log).close(); self.show(len(log))": "it calls an async function",
    "try: x = math.log(u - 0.5)\nexcept ValueError: x = 5\nself.show(x)": "it raises ValueError. Test",
    "try: del u; del u\nexcept NameError: self.show(1)": "it reads a variable that has no value",
    "for _ in range(60_000): pass": "its loops take over 100,000 instructions",
}


def build(body, prepare="pass", module=""):
    return lambda: task_from(DRAWS + body, prepare, module + MODULE)


@pytest.mark.parametrize("body", CONSTRUCTS, ids=lambda body: body[:60])
def test_construct_is_planned_and_equals_python(body):
    assert_planned(build(body))


@pytest.mark.parametrize("body", REFUSED)
def test_construct_is_refused_at_its_line(body):
    assert_looped(build(body), rf"task\d+\.py, line \d+ .*{REFUSED[body]}")


def test_long_loop_is_planned_on_every_version():
    assert_planned(build("x = 0\nfor j in range(14_000): x += j\nself.show(x + u)"), batches=1, seq_len=4)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_partial_in_a_class_binds_as_in_this_python():
    module = "class Holder:\n    length = functools.partial(lambda *args: len(args), 1)\n"
    assert_planned(build("self.show(Holder().length(u))", module=module))


@pytest.mark.skipif(not hasattr(functools, "Placeholder"), reason="It came with Python 3.14.")
@pytest.mark.parametrize("partial", ["GLOBAL", "functools.partial(second, functools.Placeholder, 1)"])
def test_partial_with_a_placeholder_equals_python(partial):
    module = "second = lambda *args: args[-1]\nGLOBAL = functools.partial(second, functools.Placeholder, 1)"
    compare(build(f"self.show({partial}(u))", module=module))


@pytest.mark.skipif(sys.version_info < (3, 15), reason="It came with Python 3.15.")
def test_lazy_import_is_not_taken_for_its_value():
    env = task_from("self.show(1 if rng.rand() < 0.001 or F_OK else 2)", module="lazy from os import F_OK")
    data = ngym.Dataset(env, batch_size=50, seq_len=4, seed=0)
    exec("lazy from os import F_OK", env.names())  # making the Dataset has used it
    assert np.median(data()[0][0, :, 0]) == 2
