"""Planned trials go on being compared with Python's."""

import pytest
from batches import dataset
from planning import playable

import neurogym_fast as ngym
from neurogym_fast._batch.loop import arrays_of as original

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def loop(monkeypatch):
    """Note the trials that run in Python, and let `fault(task)` change them behind the plan's back."""

    class Loop:
        trials, fault = [], None

    def arrays_of(env):
        Loop.trials.append(env.num_tr)
        if Loop.fault:
            Loop.fault(env)
        return original(env)

    for module in ("loop", "describing"):
        monkeypatch.setattr(f"neurogym_fast._batch.{module}.arrays_of", arrays_of)
    return Loop


def task():
    return playable("self.show(self.gain * rng.rand(), self.num_tr)", "self.gain = 1.0")


def test_trials_are_checked_at_each_doubling(loop):
    ngym.sample_trials(task(), 5000, seed=0)
    assert [number - 2 for number in loop.trials] == [1, 2, 3, *(2**k for k in range(2, 13))]


def test_checks_go_on_through_new_seeds_and_stay_rare(loop):
    data = dataset(task(), batch_size=64, seq_len=400)
    for seed in range(200):
        data.seed(seed)
        data()
    assert 25 < len(loop.trials) < 45  # of 1,280,000


@pytest.mark.parametrize("kind", ["dataset", "threads", "trials"])
def test_a_fault_in_two_trials_of_a_hundred_is_found_and_named(loop, kind):
    def fault(env):
        env.ob[1] += env.ob[0, 0] < 0.02

    loop.fault = fault
    if kind == "trials":
        data = ngym.TrialDataset(task(), batch_size=4096, seed=0)
    else:
        data = dataset(task(), batch_size=64, seq_len=256, threads=1 + (kind == "threads"))
    with pytest.warns(UserWarning, match="planned trial of Task differed.*earlier batches"):
        for _ in range(5000):
            data()
            if data.engine == "eager":
                break
    assert "differed" in data.engine_reason


@pytest.mark.parametrize("by_update", [True, False])
def test_the_first_trial_after_an_edit_is_checked(loop, by_update):
    def fault(env):
        env.ob[1] += env.gain > 2

    loop.fault = fault
    data = dataset(task(), seq_len=400)
    data.update(gain=2.0)
    for _ in range(100):
        data()
    if by_update:
        data.update(gain=3.0)
    for env in [] if by_update else data.envs:
        env.gain = 3.0
    with pytest.warns(UserWarning, match="differed"):
        data()


def test_an_edit_before_every_batch_does_not_cost_a_check_each(loop):
    data = dataset(task(), batch_size=64)
    for turn in range(300):
        data.update(gain=turn / 10)
        data()
    assert len(loop.trials) < 60
