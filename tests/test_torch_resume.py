"""A TorchDataset goes on from a saved state: alone, in torchdata's loader, and under torchrun."""

import json
import os
import pickle
import socket
import subprocess
import sys
import warnings
from functools import partial

import pytest
from trial_cases import PDM

import neurogym_fast as ngym

torch = pytest.importorskip("torch")
TorchDataset = ngym.torch.TorchDataset

pytestmark = pytest.mark.filterwarnings(
    "ignore:This DataLoader will create", "ignore:.*fork.*", "ignore:.*set_vital"
)

EPOCH = 5


def streams(seed=0, **more):
    dataset = ngym.Dataset(PDM, batch_size=2, seq_len=7, max_batch=EPOCH, seed=seed, restart="never")
    return TorchDataset(dataset, **more)


def trials(seed=0, **more):
    return TorchDataset(ngym.TrialDataset(PDM, batch_size=2, max_batch=EPOCH, seed=seed), **more)


def inputs(batches):
    return [item["ob" if isinstance(item, dict) else 0].tolist() for item in batches]


def record(loader, save, epochs=3):
    """Return the batches of each epoch, and the states before, within and after the second."""
    found, states = [inputs(loader)], []
    for _ in range(epochs - 1):
        found.append([])
        states.append(save())
        for item in loader:
            found[-1] += inputs([item])
            states.append(save())
    return found, states[: EPOCH + 2]


def rest(found, position):
    """Return the two passes that follow the state with this number, as far as `found` goes."""
    return found[2:] if position > EPOCH else [found[1][position:], found[2]]


@pytest.mark.parametrize("build", [streams, trials])
@pytest.mark.parametrize("prefetch", [0, 2])
def test_a_state_from_any_batch_goes_on_without_the_seed(build, prefetch):
    data = build(prefetch=prefetch)
    found, states = record(data, lambda: json.dumps(data.state_dict()))
    assert found == record(build(), list)[0]
    for position, state in enumerate(states):
        resumed = build(None, prefetch=2 - prefetch)
        resumed.load_state_dict(json.loads(state))
        assert [inputs(resumed) for _ in rest(found, position)] == rest(found, position)


def test_a_state_outlasts_a_break_and_holds_updates():
    data, plain, resumed = streams(prefetch=3), streams(), streams()
    inputs(resumed)  # it has a copy with the old settings
    first, batches = iter(data), iter(plain)
    for each, iterator in (data, first), (plain, batches):
        next(iterator)
        each.dataset.update(sigma=7.0)
        next(iterator), next(iterator)
    del first, iterator
    resumed.load_state_dict(data.state_dict())
    resumed.load_state_dict(resumed.state_dict())
    resumed.set_epoch(0)
    assert [inputs(resumed), inputs(resumed)] == [inputs(batches), inputs(plain)]


@pytest.mark.parametrize("restart", [lambda data: data.set_epoch(1), lambda data: data.dataset.seed(3)])
def test_another_epoch_or_seed_drops_the_rest_of_a_pass(restart):
    broken, loaded, resumed, plain = (streams() for _ in range(4))
    next(iter(broken))
    loaded.load_state_dict(broken.state_dict())
    for data in broken, loaded, plain:
        restart(data)
    resumed.load_state_dict(broken.state_dict())
    assert inputs(loaded) == inputs(resumed) == inputs(plain)


def test_an_iterator_from_before_a_load_says_so():
    data = streams(prefetch=2)
    next(batches := iter(data))
    data.load_state_dict(data.state_dict())
    with pytest.raises(RuntimeError, match="Iterate anew"):
        next(batches)


def test_one_that_is_drawing_ahead_can_be_pickled():
    data = streams(prefetch=2)
    next(iter(data))
    assert inputs(pickle.loads(pickle.dumps(data))) == inputs(data)


def test_foreign_and_damaged_states_are_refused():
    data = streams()
    next(iter(data))
    state = data.state_dict()
    for wrong, message in [
        (data.dataset.state_dict(), "what TorchDataset.state_dict"),
        (state | {"version": 9}, "Upgrade"),
        (state | {"within": {"epoch": 0}}, "damaged"),
        (state | {"next_epoch": "1"}, "damaged"),
        (trials().state_dict(), "TrialDataset"),
    ]:
        with pytest.raises(ValueError, match=message):
            data.load_state_dict(wrong)
    assert data.state_dict() == state
    (other := streams(rank=1)).load_state_dict(state)
    with pytest.raises(ValueError, match="Save a state for each rank"):
        iter(other)


def stateful(data, **options):
    return pytest.importorskip("torchdata.stateful_dataloader").StatefulDataLoader(data, None, **options)


LOADERS = {
    "no workers": {},
    "workers": {"num_workers": 2},
    "persistent": {"num_workers": 2, "persistent_workers": True},
    "sparse snapshots": {"num_workers": 2, "snapshot_every_n_steps": 2},
}


@pytest.mark.parametrize("options", LOADERS.values(), ids=LOADERS)
def test_torchdatas_loader_resumes_in_the_right_epoch(options):
    loader = stateful(streams(prefetch=2), **options)
    found, states = record(loader, lambda: pickle.dumps(loader.state_dict()))
    for position in (0, 3, EPOCH, EPOCH + 1) if options else range(EPOCH + 2):
        resumed = stateful(streams(None, prefetch=2), **options)
        resumed.load_state_dict(pickle.loads(states[position]))
        assert [inputs(resumed) for _ in rest(found, position)] == rest(found, position)


@pytest.mark.parametrize("persistent", [False, True])
def test_with_workers_the_datasets_own_state_has_the_updates(persistent):
    data, resumed = streams(), streams()
    loader, other = (stateful(each, num_workers=1, persistent_workers=persistent) for each in (data, resumed))
    data.dataset.update(sigma=2.0)
    next(batches := iter(loader))
    data.dataset.update(sigma=5.0)
    resumed.load_state_dict(data.state_dict())
    other.load_state_dict(loader.state_dict())
    assert [inputs(other), inputs(other)] == [inputs(batches), inputs(loader)]


def write_warnings(path, _):
    warnings.simplefilter("always")
    warnings.showwarning = lambda message, *_: path.write_text(str(message))


def test_workers_warn_if_later_epochs_would_lose_the_updates(tmp_path):
    data, resumed, path = streams(), streams(), tmp_path / "warning"
    data.dataset.update(sigma=2.0)
    state = stateful(data, num_workers=1).state_dict()
    loader = stateful(resumed, num_workers=1, worker_init_fn=partial(write_warnings, path))
    for is_lost in (True, False):
        path.write_text("")
        loader.load_state_dict(state)
        inputs(loader)
        assert ("Also save the TorchDataset's own" in path.read_text()) == is_lost
        resumed.load_state_dict(data.state_dict())


def test_a_loaded_state_reaches_persistent_workers():
    data, resumed = streams(), streams(None)
    loader, other = (
        torch.utils.data.DataLoader(each, None, num_workers=1, persistent_workers=True)
        for each in (data, resumed)
    )
    inputs(loader), inputs(loader), inputs(other)
    data.dataset.update(sigma=5.0)
    resumed.load_state_dict(data.state_dict())
    assert inputs(other) == inputs(loader)


TRAIN = """
import json, os, pathlib, torch, neurogym_fast as ngym

def build():
    dataset = ngym.TrialDataset("PerceptualDecisionMaking-v0", batch_size=2, max_batch=5, seed=0)
    return ngym.torch.TorchDataset(dataset, device="cpu", prefetch=2)

data, resumed, seen = build(), build(), []
torch.distributed.init_process_group(
    "gloo", pathlib.Path("meeting").resolve().as_uri(), rank=int(os.environ["RANK"]), world_size=2
)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(3, 3))

def train(batch):
    seen.append(batch["ob"].tolist())
    model.zero_grad()
    torch.nn.functional.cross_entropy(model(batch["ob"]).flatten(0, 1), batch["gt"].flatten()).backward()

for _, batch in zip(range(2), data):
    train(batch)
resumed.load_state_dict(data.state_dict())
for batch in resumed:
    train(batch)
with open(f"{torch.distributed.get_rank()}.json", "w") as file:
    json.dump([seen, model.module.weight.grad.tolist()], file)
torch.distributed.destroy_process_group()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="names the loopback interface as Linux does")
def test_two_processes_of_torchrun_train_one_model_on_their_own_trials(tmp_path):
    (tmp_path / "train.py").write_text(TRAIN)
    # torchrun's own stores would listen on all interfaces. So it gets one on loopback, and the ranks a file.
    settings = {"TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1", "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        store = torch.distributed.TCPStore(
            "127.0.0.1", port, is_master=True, master_listen_fd=listener.detach(), wait_for_workers=False
        )
    options = f"--rdzv-backend=c10d --rdzv-endpoint=127.0.0.1:{store.port} --rdzv-conf=is_host=0"
    done = subprocess.run(
        [sys.executable, "-m", "torch.distributed.run", *options.split()]
        + ["--local-addr=127.0.0.1", "--nproc-per-node=2", "train.py"],
        cwd=tmp_path,
        env=os.environ | settings,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    (first, gradient), (second, same) = (json.loads((tmp_path / f"{n}.json").read_text()) for n in (0, 1))
    assert [first, second] == [inputs(trials(rank=rank)) for rank in (0, 1)]
    assert gradient == same and not any(batch in second for batch in first)


def test_a_state_that_the_dataset_itself_loads_reaches_the_next_epoch():
    data, plain = streams(), streams()
    inputs(data), inputs(plain)
    plain.dataset.update(sigma=5.0)
    data.dataset.load_state_dict(plain.dataset.state_dict())
    assert inputs(data) == inputs(plain)
