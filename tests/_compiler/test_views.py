"""In a plan, arrays share memory and are laid out as they are in NumPy."""

import numpy as np
import pytest
from planning import assert_looped, assert_planned, compare, task_from

PREPARE = """
self.W = np.arange(6.0).reshape(2, 3) + 1
self.F, self.cube = np.asfortranarray(self.W), np.arange(12.0).reshape(2, 3, 2)
self.pairs = [(self.W.T, 0), (self.W.T.copy(), 1)]
self.boxes = np.empty(2, object); self.boxes[:] = np.zeros(2), np.ones(3)
"""
DRAWS = "i, rare, u, v = rng.randint(2), int(rng.rand() < 0.03), rng.rand(), rng.rand(4)\n"
# A square matrix `a` that is the same in all trials, few-valued, drawn, or a part of the inputs.
SOURCES = [
    "a = (self.W[:, :2] + 0).T",
    "a = (self.F * (i + 1))[:, ::-2]",
    "a = rng.rand(2, 2).T * 2",
    "self.add_ob(u); self.ob[3, 4] = 5; a = self.view_ob('go')[:, 3:5]",
]
RESULTS = """
a.copy(); a.copy('K'); a.copy(order='F'); np.copy(a); np.array(a); np.array(a, order='C'); copy.copy(a)
a.astype(float); a.astype(float, copy=False); a.astype(np.float32, order='C'); np.float64(a); np.asarray(a)
np.asarray(a, order='F'); np.ascontiguousarray(a); np.array(a, copy=None, ndmin=3); np.atleast_2d(v, a)[1]
np.zeros_like(a); np.ones_like(a, int); np.full_like(a, u); np.zeros_like(a, float, 'F'); np.zeros_like(a.T)
np.zeros((2, 2), float, 'F'); np.full((2, 2), u, order='F'); np.real(a); np.real(a * 1j); np.imag(a * 1j)
a.ravel(); a.ravel('K'); a.flatten('K'); a.flatten('A'); a.flatten(); a.reshape(4, order="F")
np.einsum('ij->ji', a); np.einsum('ii->i', a); np.diff(a, 0); np.rot90(a, i); np.flip(a)
a * 2; -a; a + a.T; np.exp(a.T * 1); a > 0.5; np.where(a > 0.5, a, 0); np.clip(a, 0, 1); np.round(a, 1)
a[:, [1, 0]]; a[[i, 0]]; a[:, i]; a[i, ..., None]; a[0, 0, ...]; np.take(a, [1, i], 1); np.roll(a, 1, 0)
np.concatenate([a, a], 1); np.hstack([a, a]); np.stack([a, a], 1); np.tile(a, 1); np.cumsum(a, 1)
[a, a.T][rare] * 1; [a, a.T][rare]; sum([], a); sorted([(rare, 0, a), (0.5, 1, a.T)])[0][2]
([a] + [[1], [2]][i])[0]; copy.deepcopy([a, a])[1]; np.meshgrid(np.ones(1), np.arange(2.0), copy=False)[1]
"""
# The order of the result in memory, a write through it, one through its flat form, and one to its source.
PROBE = """
self.ob[1, : r.size] = r.ravel("K")
r[...] = r + 1
r.reshape(-1)[np.arange(r.size) == rng.choice(2, p=[0.03, 0.97]) * 9] = 0
a[0, 1] += 8 * rare
self.show(r); self.gt[:] = np.ravel(a * 4)
"""


def build(body):
    return lambda: task_from(DRAWS + body, PREPARE, "Pair = collections.namedtuple('Pair', 'rank array')")


def check(body):
    return assert_planned(build(body), batches=1, seq_len=120)


@pytest.mark.parametrize("result", RESULTS.strip().replace("\n", "; ").split("; "))
def test_result_has_numpys_memory(result):
    for source in SOURCES:
        data = compare(build(f"{source}; r = {result}{PROBE}"), batches=1, seq_len=80)
        needs_few_values = any(word in result for word in ("1j", "atleast", "sorted"))
        assert data.engine == "planned" or needs_few_values, (source, data.engine_reason)


def test_write_through_the_flat_form_of_a_transposed_copy_is_kept():
    data = check("g = self.W.T.copy(); g.reshape(-1)[rng.rand(6) < 0.002] = 0; self.show(g)")
    assert 0 < np.mean([data()[0][::4, :, :6] == 0 for _ in range(20)]) < 0.01


def test_write_through_the_flat_form_of_an_array_in_fortran_order_is_lost():
    data = check("g = np.zeros_like(self.W.T); g.ravel()[rng.rand(6) < 0.5] = 1; self.show(g)")
    assert not data()[0][::4].any()


@pytest.mark.parametrize(
    "body",
    [
        "m = rng.rand(3, 3); d = np.diag(m); m[1, 1] = rare; self.show(d)",
        "m = np.eye(3); d = np.diag(m, i); m[rare] = u; self.show(d)",
        "d = np.diag(self.ob); self.add_ob(rare); self.gt[:] = d",
        "m = rng.rand(2, 2); d = np.diag(m)[i, ...]; m[0] = rare; self.show(d)",
        "b = np.broadcast_to(v, (2, 4)); v[0] = rare; self.show(b.ravel('K') + 0)",
        "b = np.broadcast_to([u, i], (3, 2)); self.show((b * 2).ravel('K'), b[1])",
        "b = np.flip([[u, 1], [i, 2]]); b[0].reshape(-1)[0] = rare; self.show(b, b.ravel('K'))",
        "z = np.array([1j, 2]) * (i + 1); r = np.real(z); z[0] = rare; self.show(r, np.imag(z))",
        "g = self.pairs[rare][0] * u; g.ravel()[0] = 0; self.show(g)",
        "g = self.cube.T[i] * u; g.ravel()[0] = rare; self.show(g)",
        "g = self.cube[:, :, i].reshape(-1); self.show(g, self.F.T[i].reshape(1, -1))",
        "p = sorted([Pair(1, self.W), Pair(0, self.F)]); self.show(p[0].array * u, np.size(self.ob, 1))",
        "self.ob = self.ob.copy('F'); g = self.ob[:3].copy('A'); g.ravel()[0] = rare; self.show(g[0])",
        "p = copy.deepcopy([v, v]); p[0][0] = rare; self.show(p[1], v)",
        "self.show([(v.fill(rare), x)[1] for x in reversed(v)])",
        "v[1:] += v[:-1]; v[::-1] *= v; m = rng.rand(2, 2); m -= m.T; m += m[0]; self.show(v, m)",
        "self.add_randn(0, 1); self.ob[1:] += self.ob[:-1]; self.ob[1, :4] = self.ob[:, 6]",
        "v[rng.permutation(4)] = v; v[:2] = v[::2]; v[v > 0.5] = v[:1]; np.cumsum(v, out=v); self.show(v)",
        "z = rng.rand(9, 12).T * 2; self.show(z.sum(), z.sum(0)[:2], z.mean(1, keepdims=True)[:2], z.std())",
        "z = rng.rand(3, 9, 4).transpose(2, 0, 1) + 1; self.show(z.sum(), z.sum(0)[1, :3], z.sum(1)[1, :3])",
        "z = self.F / 7 * (i + 1); self.show(z.sum(), z.prod(0))",
        "self.ob = np.asarray(self.ob, order='F'); self.ob.reshape(-1)[3] = rare; self.add_ob(u, 'go')",
    ],
)
def test_views_are_planned(body):
    check(body)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("x = rng.rand(6); x[::2] = x[:3]; self.show(x)", "overlaps it. Assign a copy"),
        ("self.add_randn(0, 1); self.ob[0, :6:2] = self.ob[0, :3]", "overlaps it"),
        ("v[np.ones(4, bool)] = v[::-1]; self.show(v)", "overlaps it"),
        ("m = v > 0.5; m[m[::-1]] = False; self.show(m)", "Copy the mask"),
        ("np.concatenate([v[1:], v[:1]], out=v); self.show(v)", "`out` that overlaps"),
        ("self.F.T.reshape(-1)[0] += rare; self.show(self.F)", "a strided view"),
        ("self.boxes[0][0] += rare; self.show(self.boxes[0])", "outlives the trial"),
        ("z = np.array([1j, 2]) * (i + 1); np.real(z)[0] = rare; self.show(abs(z))", "part of each number"),
    ],
)
def test_sharing_that_a_plan_cannot_follow_is_refused(body, reason):
    assert_looped(build(body), reason, batches=1)


@pytest.mark.parametrize("view", ["np.diag(np.outer(v, v))", "np.broadcast_to(u, 3)", "np.imag(v[:1] > 2)"])
def test_write_to_a_read_only_view_raises(view):
    with pytest.raises(ValueError, match="read-only"):
        compare(build(f"r = {view}; r[rng.rand(len(r)) < 0.01] = 0"))


def test_copy_in_fortran_order_does_not_fix_the_length_of_a_trial():
    body = "self.ob[:, 1:3] = np.ones_like(self.ob[:, [1, 2]]); self.ob = self.ob.copy(order='F')"
    data = assert_planned(lambda: task_from(body, "self.timing['go'] = ('uniform', (0, 3000))"))
    assert np.array_equal(data()[0][..., 1:3], np.ones((90, 9, 2)))
    assert len(data._plans()[0].leaves) == 1
