"""The example that goes from a curriculum to a figure runs in its quick mode."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from matplotlib.image import imread

EXAMPLE = Path(__file__).parents[1] / "examples" / "trajectories.py"


def test_the_network_passes_its_stages_and_follows_the_context(tmp_path):
    pytest.importorskip("torch")
    assert len(EXAMPLE.read_text().splitlines()) < 100
    env = os.environ | {"OMP_NUM_THREADS": "1"}
    done = subprocess.run(
        [sys.executable, EXAMPLE, "--quick"], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert re.search(r"\[\d+, \d+, 100\]", done.stdout)
    correct, *thresholds = map(float, re.findall(r"([\d.]+)%", done.stdout))
    assert correct > 78  # a network that ignores the cue scores 75 at most
    assert len(thresholds) == 2 and all(0 < threshold < 20 for threshold in thresholds)
    assert imread(tmp_path / "trajectories.png").std() > 0.1
