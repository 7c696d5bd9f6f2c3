"""Too many envs are refused before any memory is taken for them."""

import subprocess
import sys

import pytest

SCRIPT = """
import resource, sys
from neurogym_fast.wrappers import Monitor
import neurogym_fast as ngym

ngym.make_vec("PerceptualDecisionMaking-v0", 2), ngym.make_vec("Bandit-v0", 2)
cap = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + 64 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for task, count, arguments in [
    ("Bandit-v0", 10**9, {}),
    ("PerceptualDecisionMaking-v0", 2**24 + 1, {}),
    (lambda: Monitor(ngym.make("Bandit-v0"), save_dir=sys.argv[1]), 2**20 + 1, {}),
    ("PerceptualDecisionMaking-v0", 2**20 + 1, {"engine": "eager"}),
    ("PerceptualDecisionMaking-v0", 2**24, {"dim_ring": 10**4}),
    ("PerceptualDecisionMaking-v0", 2**24, {"dt": 0.02}),
    ("PerceptualDecisionMaking-v0", 2**20, {"dt": 0.002, "engine": "eager"}),
]:
    try:
        ngym.make_vec(task, count, **arguments)
    except (ValueError, MemoryError) as error:
        print(type(error).__name__, error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="It caps the address space as Linux does.")
def test_too_many_envs_are_refused_under_a_cap_on_memory(tmp_path):
    done = subprocess.run([sys.executable, "-c", SCRIPT, tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    starts = [
        *["ValueError num_envs must be at most 16,777,216"] * 2,
        *["ValueError num_envs must be at most 1,048,576 on the eager engine"] * 2,
        *["MemoryError 16,777,216 envs of this task take at least"] * 2,
        "MemoryError 1,048,576 envs of this task take at least",
    ]
    for line, start in zip(done.stdout.splitlines(), starts, strict=True):
        assert line.startswith(start)
