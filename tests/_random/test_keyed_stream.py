import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from threefry_answers import KNOWN_ANSWERS

from neurogym_fast._random import keyed_stream


def normals(count, key=(1, 2, 3, 4), trial=5):
    out = np.empty(count, np.float32)
    keyed_stream.fill_normals(out, key, trial)
    return out


@pytest.mark.parametrize(("key", "counter", "expected"), KNOWN_ANSWERS)
def test_threefry_gives_the_published_answers(key, counter, expected):
    assert keyed_stream.threefry(key, counter) == expected


def test_noise_is_box_muller_on_threefry_to_float32_rounding(kernels):
    key, trial, expected = (1, 2, 3, 4), 2**32 + 5, np.empty((40, 4, 16))
    for block, lane in np.ndindex(40, 16):
        words = keyed_stream.threefry(key, (16 * block + lane, 1, 5, 1))
        for pair in (0, 2):
            a, b = words[pair : pair + 2]
            radius = np.sqrt(-2 * np.log(np.float32((a >> 1) + 0.5) / 2**31)) * (-1) ** (b & 1)
            angle = ((int(np.uint32(b).view(np.int32)) >> 8) + 0.5) * np.pi / 4 / 2**23
            both = [radius * np.cos(angle), radius * np.sin(angle)]
            expected[block, pair : pair + 2, lane] = both[::-1] if b & 2 else both
    np.testing.assert_allclose(normals(expected.size, key, trial), expected.ravel(), rtol=3e-6, atol=3e-6)


def test_every_kernel_gives_the_same_bits(kernels):
    own = normals(100_003)
    keyed_stream.use_kernels("portable")
    assert own.tobytes() == normals(100_003).tobytes()


def test_noise_is_normal_out_to_the_tails():
    z = normals(20_000_000)
    assert stats.kstest(z[:2_000_000], "norm").pvalue > 1e-3
    for sigmas in (1, 2, 3, 4, 4.5):
        expected = z.size * stats.norm.sf(sigmas)
        for count in ((z > sigmas).sum(), (z < -sigmas).sum()):
            assert abs(count - expected) < 4 * np.sqrt(expected)
    assert 5 < np.abs(z).max() < 6.7


@pytest.mark.parametrize("power", [1, 2])
def test_noise_is_uncorrelated_at_every_short_lag(power):
    z = stats.zscore(normals(1_000_000).astype(float) ** power)
    correlations = [z[:-lag] @ z[lag:] / z.size for lag in range(1, 130)]
    assert np.abs(correlations).max() < 4.5 / np.sqrt(z.size)


@given(st.lists(st.integers(0, 70) | st.integers(0, 1200), max_size=6))
def test_noise_is_the_same_however_it_is_drawn_in_parts(counts):
    source = keyed_stream.Stream()
    source.start((1, 2, 3), 4, 5)
    drawn = [value for count in counts for value in (*source.normals(count), source.normals(None))]
    assert drawn == normals(len(drawn)).tolist()
