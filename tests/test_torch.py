import subprocess
import sys

import numpy as np
import pytest
from trial_cases import PDM

import neurogym_fast as ngym

torch = pytest.importorskip("torch")
TorchDataset = ngym.torch.TorchDataset

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:.*fork.*")

RANKS = """
import sys, torch, neurogym_fast as ngym

if __name__ == "__main__":
    data = ngym.torch.TorchDataset(ngym.TrialDataset("PerceptualDecisionMaking-v0", max_batch=1, seed=0))
    torch.distributed.init_process_group("fake", rank=3, world_size=4, store=torch.distributed.HashStore())
    loader = torch.utils.data.DataLoader(data, None, num_workers=1, multiprocessing_context="spawn")
    print(*(batch["ob"][5, 0, 1].item() for _ in range(2) for batch in loader))
"""


def trials(**more):
    return TorchDataset(ngym.TrialDataset(PDM, batch_size=2, max_batch=3, seed=0), **more)


def streams(**more):
    return TorchDataset(ngym.Dataset(PDM, batch_size=2, seq_len=22, max_batch=3, seed=0), **more)


def noise(loader):
    """Return a value from each trial of one epoch, which no other trial has."""
    return [x for batch in loader for x in batch["ob" if isinstance(batch, dict) else 0][5, :, 1].tolist()]


@pytest.mark.parametrize("build", [trials, streams])
@pytest.mark.parametrize("options", [{}, {"num_workers": 2}, {"num_workers": 2, "persistent_workers": True}])
def test_no_worker_or_epoch_repeats_another_and_the_seed_fixes_all(build, options):
    def run():
        loader = torch.utils.data.DataLoader(build(), batch_size=None, **options)
        assert len(loader) == 3
        values = []
        for _ in range(2):
            torch.manual_seed(0)  # gives new workers the same seeds again
            values += noise(loader)
        return values

    values = run()
    assert len(set(values)) == len(values) == 12
    assert run() == values


def test_ranks_share_no_trial(monkeypatch):
    values = [noise(trials(rank=rank)) for rank in range(3)]
    assert len(np.unique(values)) == 18
    monkeypatch.setenv("RANK", "2")
    assert noise(trials()) == values[2]


def test_spawned_workers_know_their_rank_and_epoch(tmp_path):
    (tmp_path / "train.py").write_text("import torch.testing._internal.distributed.fake_pg\n" + RANKS)
    result = subprocess.run([sys.executable, "train.py"], cwd=tmp_path, capture_output=True, text=True)
    data = trials(rank=3)
    assert list(map(float, result.stdout.split())) == [noise(data)[0], noise(data)[0]], result.stderr


def test_set_epoch_resumes_a_run():
    data, resumed = trials(), trials()
    epochs = [noise(data) for _ in range(3)]
    resumed.set_epoch(1)
    assert [noise(resumed), noise(resumed)] == epochs[1:]


def test_tensors_share_the_arrays_memory():
    data = trials(transform=lambda batch: (batch.ob, batch.ob.ctypes.data, {"weights": batch.loss_weights()}))
    ob, address, more = next(iter(data))
    assert ob.data_ptr() == address and more["weights"].dtype == torch.float32


def test_conditions_say_which_trials_have_them():
    batch = next(iter(TorchDataset(ngym.TrialDataset("yang19", batch_size=60, seed=0))))
    assert batch["has_info"]["task_index"].all() and not all(map(torch.all, batch["has_info"].values()))
    assert torch.equal(batch["mask"].sum(0), batch["lengths"])


def test_accuracy_takes_tensors_that_need_gradients():
    batch = ngym.sample_trials(PDM, 5)
    scores = torch.eye(3, dtype=torch.bfloat16, requires_grad=True)[torch.from_numpy(batch.gt)]
    assert batch.accuracy(scores) == 1


def test_iterating_leaves_the_callers_dataset_as_it_is():
    data, untouched = streams(), streams()
    data.dataset(), untouched.dataset()
    noise(data)
    np.testing.assert_array_equal(data.dataset()[0], untouched.dataset()[0])


@pytest.mark.parametrize("build", [trials, streams])
def test_two_iterators_do_not_disturb_each_other(build):
    alone, data = build(), build()
    together = zip(*zip(iter(data), iter(data), strict=True), strict=True)
    assert list(map(noise, together)) == [noise(alone), noise(alone)]


def test_one_built_under_inference_mode_can_be_iterated():
    with torch.inference_mode():
        data = trials()
    data.set_epoch(0)
    assert noise(data) == noise(trials())


LOADERS = {
    "no workers": {},
    "workers": {"num_workers": 2},
    "persistent": {"num_workers": 2, "persistent_workers": True},
    "spawned": {"num_workers": 1, "persistent_workers": True, "multiprocessing_context": "spawn"},
}


@pytest.mark.parametrize("options", LOADERS.values(), ids=LOADERS)
def test_edits_and_seeds_reach_the_next_epoch(options):
    data = streams()
    dataset, loader = data.dataset, torch.utils.data.DataLoader(data, batch_size=None, **options)
    first = noise(loader)
    dataset.seed(0)
    assert noise(loader) == first
    dataset.update(cohs=[100], sigma=0)
    assert set(noise(loader)) == {0, 1}
    dataset.update(timing={"fixation": lambda: 600, "stimulus": 1500})
    assert set(noise(loader)) == {0}
    dataset.envs = [ngym.make(PDM, cohs=[0], sigma=0)] * 2
    assert set(noise(loader)) == {0.5}
    dataset.env.cohs = [50]
    data.set_epoch(7)
    assert set(noise(loader)) == {0.25, 0.75}


def test_an_edit_reaches_the_next_batch_without_workers():
    data = streams()
    next(batches := iter(data))
    data.dataset.update(cohs=[0], sigma=0)
    assert set(noise(batches)) == {0.5}
