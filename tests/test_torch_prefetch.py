"""A thread that draws ahead changes nothing but the time, and the batches reach their device."""

import collections
import gc
import os
import pickle
import threading
import types

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from trial_cases import PDM

import neurogym_fast as ngym

torch = pytest.importorskip("torch")
TorchDataset = ngym.torch.TorchDataset

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*", "error:A planned trial")


class Counting(ngym.TrialEnv):
    """Its trials depend on all earlier ones. From trial `turn` on, it does what `late` says."""

    def __init__(self, turn=0, late=None):
        super().__init__(dt=100)
        self.timing, self.sigma, self.total, self.turn, self.late = {"stimulus": 300}, 1.0, 0.0, turn, late
        self.observation_space, self.action_space = (
            ngym.spaces.Box(-9, 9, shape=(1,)),
            ngym.spaces.Discrete(2),
        )
        self.extra, self.kept = 0.0, np.zeros(2)

    def _new_trial(self):
        self.total += self.sigma * self.rng.rand()
        if self.num_tr >= self.turn:
            if self.late == "keeps a number":
                self.extra += 1
            elif self.late == "keeps an array":
                self.kept[0] += self.total
            elif self.late == "leaves the plan":
                self.extra += len(pickle.dumps(float(self.total)))
            elif self.late == "fails":
                raise ZeroDivisionError("too late")
        self.add_period("stimulus")
        self.add_ob(self.total + self.extra + self.kept[0], "stimulus")
        self.set_groundtruth(1, "stimulus")
        return {}


def streams(task=PDM, **more):
    return ngym.Dataset(task, batch_size=2, seq_len=4, seed=0, **{"restart": "never"} | more)


def inputs(item):
    return item["ob" if isinstance(item, dict) else 0].tolist()


def let_it_run_ahead(data):
    for future in data._latest._ahead.queue if data._latest._ahead else ():
        future.exception()


def play(data, script):
    """Return the batches of a script of numbers of batches, updates, "save" and "epoch"."""
    found, batches = [], iter(data)
    for step in script:
        if step == "epoch":
            batches = iter(data)
        elif step == "save":
            data.state_dict()
        elif isinstance(step, dict):
            data.dataset.update(**step)
        else:
            found += [inputs(next(batches)) for _ in range(step)]
            let_it_run_ahead(data)
    return found


STEPS = st.integers(1, 6) | st.sampled_from(
    ["save", "epoch", {"sigma": 0.5}, {"sigma": 2.0}, {"timing": {"stimulus": 200}}]
)
DATASETS = {
    "planned": lambda: streams(Counting()),
    "in Python": lambda: streams(Counting(), engine="eager"),
    "restarting": lambda: streams(Counting(), restart="auto", cache_len=12, details=True),
    "whole trials": lambda: ngym.TrialDataset(Counting(9, "keeps an array"), batch_size=2, seed=0),
    "a schedule": lambda: streams([Counting(), Counting(3, "keeps a number")]),
    "partly in Python": lambda: streams([Counting(), Counting(0, "leaves the plan")], details=True),
}


@pytest.mark.parametrize("build", DATASETS.values(), ids=DATASETS)
@settings(max_examples=6, deadline=None, derandomize=True)
@given(script=st.lists(STEPS, min_size=4, max_size=8), prefetch=st.integers(1, 5))
def test_batches_are_those_without_a_thread(build, script, prefetch):
    script = [2, *script, 3]
    assert play(TorchDataset(build(), prefetch=prefetch), script) == play(TorchDataset(build()), script)


@pytest.mark.parametrize("late", ["keeps a number", "keeps an array", "leaves the plan"])
@pytest.mark.parametrize("turn", [6, 9])
def test_what_only_dropped_batches_did_is_undone(late, turn):
    script = [2, {"sigma": 3.0}, 8]
    ahead, plain = (TorchDataset(streams(Counting(turn, late)), prefetch=n) for n in (6, 0))
    assert play(ahead, script) == play(plain, script)


def test_other_edits_reach_the_next_batch():
    def run(prefetch):
        data = TorchDataset(streams(), prefetch=prefetch)
        batches, found = iter(data), []
        for edit in (
            lambda: setattr(data.dataset.envs[1], "cohs", [90]),
            lambda: setattr(data.dataset, "envs", [ngym.make(PDM, sigma=0)] * 2),
            lambda: None,
        ):
            found += [inputs(next(batches)) for _ in range(3)]
            let_it_run_ahead(data)
            edit()
        return found

    assert run(3) == run(0)


def test_whole_trials_follow_a_new_batch_size():
    def run(prefetch):
        data = TorchDataset(ngym.TrialDataset(PDM, batch_size=2, max_batch=6, seed=0), prefetch=prefetch)
        found = []
        for item in data:
            found.append(inputs(item))
            let_it_run_ahead(data)
            data.dataset.batch_size = 2 if len(found) < 3 else 3
        return found

    found = run(2)
    assert found == run(0) and [len(ob[0]) for ob in found] == [2, 2, 2, 3, 3, 3]


def test_the_thread_works_while_the_caller_does_and_stops_at_the_limit():
    threads, done = [], threading.Semaphore(0)

    def note(batch):
        threads.append(threading.current_thread())
        done.release()
        return batch

    data = TorchDataset(streams(), note, prefetch=3)
    next(batches := iter(data))
    assert all(done.acquire(timeout=20) for _ in range(4))
    del batches
    gc.collect()
    threads[1].join(20)
    assert not threads[1].is_alive() and threads == [threading.current_thread(), *[threads[1]] * 3]


@pytest.mark.parametrize("prefetch", [0, 4])
def test_a_tasks_error_comes_after_the_batches_before_it(prefetch):
    dataset = ngym.TrialDataset(Counting(9, "fails"), batch_size=2, seed=0)
    batches = iter(TorchDataset(dataset, prefetch=prefetch))
    for _ in range(3):
        next(batches)
    with pytest.raises(ZeroDivisionError, match="too late") as caught:
        next(batches)
    assert caught.traceback[-1].name == "_new_trial"


def test_an_update_takes_back_an_error_that_lay_ahead():
    script = [2, {"turn": 1000}, 8]
    ahead, plain = (TorchDataset(streams(Counting(7, "fails")), prefetch=n) for n in (6, 0))
    assert play(ahead, script) == play(plain, script)


@pytest.mark.parametrize(("raised", "caught"), [(KeyError, KeyError), (StopIteration, RuntimeError)])
def test_a_transforms_error_reaches_the_caller(raised, caught):
    def fail_in_the_thread(batch):
        if threading.current_thread() is not threading.main_thread():
            raise raised
        return batch

    with pytest.raises(caught):
        list(TorchDataset(streams(max_batch=3), fail_in_the_thread, prefetch=1))


def test_a_transform_may_use_the_dataset():
    dataset = streams(max_batch=4)
    assert (
        list(TorchDataset(dataset, lambda _: dataset.state_dict()["version"] > 0, prefetch=2)) == [True] * 4
    )


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_workers_can_be_forked_while_the_thread_is_ahead():
    def run(prefetch):
        data = TorchDataset(streams(max_batch=9), prefetch=prefetch)
        next(batches := iter(data))
        loader = torch.utils.data.DataLoader(data, None, num_workers=1, multiprocessing_context="fork")
        return [inputs(item) for source in (loader, batches) for item in source]

    assert run(5) == run(0)


Pair = collections.namedtuple("Pair", "ob more")


@pytest.mark.parametrize("prefetch", [0, 2])
def test_all_tensors_go_to_the_device(prefetch):
    def nest(batch):
        return Pair(batch.ob, [{"made": torch.ones(2)}, batch, "text"])

    dataset = ngym.TrialDataset(PDM, batch_size=2, max_batch=3)
    *_, (ob, (own, whole, text)) = TorchDataset(dataset, nest, device="meta", prefetch=prefetch)
    tensors = ob, own["made"], whole["mask"], whole["starts"]["decision"], whole["has_info"]["coh"]
    assert all(tensor.is_meta for tensor in tensors) and text == "text"


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
@pytest.mark.parametrize("prefetch", [0, 3])
def test_cuda_batches_are_whole_although_the_device_lags(prefetch):
    def build(**more):
        return TorchDataset(ngym.Dataset(PDM, batch_size=256, seq_len=500, max_batch=30, seed=0), **more)

    late, weights = [], torch.ones(4096, 4096, device="cuda")
    with torch.cuda.stream(torch.cuda.Stream()):
        for ob, _ in build(device="cuda", prefetch=prefetch):
            weights @ weights  # keeps the stream busy, so `ob` is dropped before it has been read
            late.append(ob.clone())
    torch.cuda.synchronize()
    assert all(a.is_cuda and torch.equal(a.cpu(), b) for a, (b, _) in zip(late, build(), strict=True))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prefetch": -1}, "prefetch must be a whole number"),
        ({"prefetch": 10**9}, "at most 1024"),
        ({"device": "gpu"}, "not 'gpu'"),
        ({"device": "cuda:99"}, "CUDA devices"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        TorchDataset(streams(), **options)


def test_workers_refuse_a_device(monkeypatch):
    monkeypatch.setattr(ngym.torch, "get_worker_info", lambda: types.SimpleNamespace(id=0, num_workers=1))
    with pytest.raises(ValueError, match="Use prefetch in place of num_workers"):
        iter(TorchDataset(streams(), device="meta"))
