"""Each example runs as it stands, in its quick mode, and does what it says."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from matplotlib.image import imread

EXAMPLES = Path(__file__).parents[1] / "examples"


def run(name, folder, *flags):
    """Return what an example prints, and the percentages in it."""
    command = [sys.executable, EXAMPLES / f"{name}.py", *flags]
    done = subprocess.run(
        command, cwd=folder, env=os.environ | {"OMP_NUM_THREADS": "1"}, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout, [float(number) for number in re.findall(r"([\d.]+)%", done.stdout)]


def test_the_yang19_network_learns_and_is_plotted(tmp_path):
    pytest.importorskip("torch")
    _, (_, *tasks, mean) = run("yang19", tmp_path, "--quick")
    assert len(tasks) == 20
    assert mean > 25  # always fixating scores 10
    assert imread(tmp_path / "yang19.png").std() > 0.1


def test_longer_stimuli_give_steeper_psychometric_curves(tmp_path):
    pytest.importorskip("torch")
    _, (short, middle, long) = run("psychometric", tmp_path, "--quick")
    assert 30 > short > middle > long > 0
    assert (tmp_path / "psychometric.png").exists()


def test_the_own_task_is_planned_and_gets_easier_with_contrast(tmp_path):
    printed, (low, middle, high) = run("own_task", tmp_path)
    assert "planned" in printed
    assert 50 < low < middle < high
    assert (tmp_path / "own_task.png").exists()


def test_ppo_learns_the_task(tmp_path):
    pytest.importorskip("stable_baselines3")
    assert run("ppo", tmp_path, "--quick")[1][0] > 65


def test_the_frozen_network_finds_the_better_of_new_arms(tmp_path):
    pytest.importorskip("torch")
    printed, _ = run("meta_rl", tmp_path, "--quick")
    chance, thompson, network = map(float, re.findall(r"regret ([\d.]+)", printed))
    assert chance == pytest.approx(100 / 6, rel=0.05)  # half the mean gap between two uniform draws
    assert thompson < 4
    assert network < chance / 2
    assert (tmp_path / "meta_rl.png").exists()


def test_the_network_in_jax_learns_both_contexts(tmp_path):
    pytest.importorskip("jax")
    _, (first, second) = run("jax_rnn", tmp_path, "--quick")
    assert min(first, second) > 85  # a network that ignores the context gets at most 75


def test_the_network_passes_its_stages_and_follows_the_context(tmp_path):
    pytest.importorskip("torch")
    assert len((EXAMPLES / "trajectories.py").read_text().splitlines()) < 100
    text, (correct, *thresholds) = run("trajectories", tmp_path, "--quick")
    assert re.search(r"\[\d+, \d+, 100\]", text)
    assert correct > 78  # a network that ignores the cue scores 75 at most
    assert len(thresholds) == 2 and all(0 < threshold < 20 for threshold in thresholds)
    assert imread(tmp_path / "trajectories.png").std() > 0.1
