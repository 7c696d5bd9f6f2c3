"""What the tests of stores share."""

import numpy as np

import neurogym_fast as ngym

TASK = "DelayComparison"
ARGUMENTS = {"timing": {"delay": ("uniform", (100, 900))}}


def use_small_parts(monkeypatch, shard_trials=10, chunk_bytes=400):
    """Let a few trials span many shards and chunks."""
    from neurogym_fast.store import _generate, _table

    monkeypatch.setattr(_generate, "_SHARD_TRIALS", shard_trials)
    monkeypatch.setattr(_generate, "CHUNK_BYTES", chunk_bytes)
    monkeypatch.setattr(_table, "_MOST_ROWS", 32)


def write(path, trials=45, task=TASK, **more):
    arguments = {"env_kwargs": ARGUMENTS} if task == TASK else {}
    return ngym.generate(task, path, trials, **{"progress": False, **arguments, **more})


def files_of(root):
    return {
        path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*") if path.is_file()
    }


def assert_same_trials(batch, expected):
    for name in ("ob", "gt", "lengths"):
        np.testing.assert_array_equal(getattr(batch, name), getattr(expected, name), strict=True)
    for name in ("starts", "ends", "info"):
        found, wanted = getattr(batch, name), getattr(expected, name)
        assert {key: found[key].tolist() for key in found} == {key: wanted[key].tolist() for key in wanted}
    assert batch.dt == expected.dt


class Odd(ngym.TrialEnv):
    """All zeros, with conditions of every type. Some are so rare that most shards lack them."""

    def __init__(self):
        super().__init__(dt=100)
        self.timing = {"a/b": [100, 300], "..": 100}
        self.observation_space = ngym.spaces.Box(-1, 1, shape=(2,), dtype=np.float32)
        self.action_space = ngym.spaces.Discrete(2)

    def _new_trial(self, **kwargs):
        trial = {"id": self.rng.rand(), "pair": self.rng.rand(2), "number": 1, "name": "a", "mixed": 1}
        self.add_period("a/b")
        if self.rng.rand() < 0.06:
            self.add_period("..", after="a/b")
            trial |= {"number": 0.5, "name": 'é"' * 200, "mixed": "one", "zarr.json": True, "ID": {"a": [1]}}
        self.add_ob(0)
        self.set_groundtruth(0)
        return trial
