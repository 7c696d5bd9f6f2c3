"""No hang, and no late refusal."""

import mmap
import multiprocessing
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from batches import P, assert_same, dataset
from planning import assert_looped, assert_planned, task_from

import neurogym_fast as ngym
from neurogym_fast._runtime.columns import TRIAL

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, timers and a cap on memory")

CAPPED = """
import resource, sys, numpy as np, neurogym_fast as ngym

P = "PerceptualDecisionMaking-v0"
ngym.Dataset(P)(), ngym.sample_trials(P, 1), ngym.make_vec(P, 1)
resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
for call in sys.argv[1:]:
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    try:
        eval(call)
    except (MemoryError, ValueError) as error:
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before, error)
"""
REFUSALS = {
    "ngym.Dataset(P, batch_size=5 * 10**7)": "50,000,000 columns",
    "ngym.Dataset(P, batch_size=5 * 10**7, seq_len=1)": "50,000,000 columns",
    "ngym.Dataset(P, batch_size=10**30)": "batch_size",
    "ngym.Dataset(P, seq_len=10**9)": "seq_len",
    "ngym.sample_trials(P, 10**10)": "fewer at a time",
    "ngym.sample_trials(P, 10**8)": "fewer at a time",
    "ngym.TrialDataset(P, batch_size=10**10)": "fewer at a time",
    "ngym.TrialDataset(P, batch_size=100, length=10**9)": "fewer at a time",
    "ngym.Dataset(P, {'dt': 1e-9})": "dt=1e-09",
    "ngym.sample_trials(P, 1, env_kwargs={'dt': 1e-9})": "dt=1e-09",
    "ngym.make_vec(P, 2, dt=1e-9).reset()": "dt=1e-09",
    "ngym.make(P, dt=1e-30).reset()": "dt=1e-30",
    "ngym.make(P, dt=1e-4, dim_ring=100).reset()": "dt=0.0001",
    "ngym.make(P, timing={'stimulus': 1e15}).reset()": "shorten its periods",
}


@linux_only
def test_what_cannot_fit_is_refused_by_name_before_memory_is_filled():
    result = subprocess.run([sys.executable, "-c", CAPPED, *REFUSALS], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    for line, (call, words) in zip(result.stdout.splitlines(), REFUSALS.items(), strict=True):
        assert words in line and int(line.split()[0]) < 50_000, (call, line)  # kilobytes


def test_a_loop_beyond_the_limit_runs_in_python():
    body = "total = 0\nfor i in range({}):\n    total += i\nself.show(total)"
    assert_planned(lambda: task_from(body.format(5000)), batches=1, batch_size=1, seq_len=4)
    assert_looped(lambda: task_from(body.format(30_000)), "100,000", batches=1, batch_size=1, seq_len=4)


@linux_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("same_dataset", [True, False])
def test_a_child_that_is_forked_during_another_threads_batch_makes_its_own(same_dataset):
    env = task_from("hold and hold(); self.show(rng.rand())", module="hold = None")
    data, inside, release = dataset(env, engine="eager"), threading.Event(), threading.Event()
    env.names()["hold"] = lambda: inside.set() or release.wait()
    (thread := threading.Thread(target=data)).start()
    assert inside.wait(60)
    env.names()["hold"] = None

    def child():
        np.random.seed(0)
        sender.send(((data if same_dataset else dataset())()[0], np.random.rand()))

    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    (process := context.Process(target=child, daemon=True)).start()
    release.set()
    thread.join()
    assert receiver.poll(60)
    inputs, drawn = receiver.recv()
    process.join()
    assert inputs[0, :, 0].all() and drawn == np.random.RandomState(0).rand()


@linux_only
@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_ends_a_large_batch_early_and_loses_nothing(threads):
    def interrupt(*_):
        if (
            1000 < np.count_nonzero(data._executor.state.cursors[:, TRIAL] > 100) < 4000
        ):  # columns that are full
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    data = dataset(P, {"dim_ring": 8}, batch_size=4096, seq_len=2500, threads=threads, restart="never")
    previous = signal.signal(signal.SIGALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.002, 0.002)
        with pytest.raises(KeyboardInterrupt):
            data()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    expected = dataset(P, {"dim_ring": 8}, batch_size=4096, seq_len=50, restart="never")()
    assert_same([array[:50] for array in data()], expected)


@linux_only
@pytest.mark.parametrize("whole_trials", [False, True])
def test_signals_are_handled_while_the_system_supplies_a_huge_batchs_memory(whole_trials):
    def note(*_):
        resident.append(int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE)

    settings, resident = {"dim_ring": 16, "dt": 1}, []
    data = dataset(P, settings, batch_size=4000, seq_len=2200, threads=1, restart="never")
    previous = signal.signal(signal.SIGALRM, note)
    try:
        note()
        signal.setitimer(signal.ITIMER_REAL, 0.002, 0.002)
        ob = ngym.sample_trials(P, 4000, env_kwargs=settings, threads=1).ob if whole_trials else data()[0]
        note()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert np.diff(resident).max() < ob.nbytes / 2
    assert (ob[:100, :, 0] == 1).all()
