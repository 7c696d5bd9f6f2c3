"""Stored vector envs go on as they did. `python tests/vector/test_stored_states.py` records a new version."""

import pickle
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import neurogym_fast as ngym
from neurogym_fast.vector import _env
from neurogym_fast.wrappers import PassAction

DATA = Path(__file__).parent / "data"
SAMPLES = {
    "rule": lambda: ngym.make_vec("GoNogo-v0", 2),
    "own step": lambda: ngym.make_vec(PassAction(ngym.make("DawTwoStep-v0")), 2, max_episode_steps=7),
    "eager": lambda: ngym.make_vec("Bandit-v0", 2, engine="eager"),
}


def go_on(vector):
    return [np.concatenate(vector.step(np.full(2, turn % 2))[:4], axis=None).tolist() for turn in range(30)]


@pytest.mark.skipif(gym.__version__ < "1", reason="Gymnasium's objects do not load across major versions.")
@pytest.mark.parametrize("version", range(1, _env._VERSION + 1))
@pytest.mark.parametrize("name", SAMPLES)
def test_states_and_pickles_of_each_version(name, version):
    state, pickled, expected = pickle.loads((DATA / f"states-{version}.pickle").read_bytes())[name]
    vector = SAMPLES[name]()
    vector.load_state_dict(state)
    assert go_on(vector) == go_on(pickle.loads(pickled)) == expected


if __name__ == "__main__":
    stored = {}
    for name, build in SAMPLES.items():
        vector = build()
        vector.reset(seed=5)
        go_on(vector)
        stored[name] = vector.state_dict(), pickle.dumps(vector), go_on(vector)
    (DATA / f"states-{_env._VERSION}.pickle").write_bytes(pickle.dumps(stored))
