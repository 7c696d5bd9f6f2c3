"""The example that trains in JAX runs as it stands, in its quick mode."""

import re
import subprocess
import sys
from pathlib import Path

import pytest


def test_the_network_learns_both_contexts(tmp_path):
    pytest.importorskip("jax")
    example = Path(__file__).parents[1] / "examples" / "jax_rnn.py"
    done = subprocess.run([sys.executable, example, "--quick"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    first, second = map(float, re.findall(r"([\d.]+)%", done.stdout))
    assert min(first, second) > 85  # a network that ignores the context gets at most 75
