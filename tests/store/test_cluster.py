import os
import shutil
import signal
import sys
import threading

import pytest

pytest.importorskip("zarr")
distributed = pytest.importorskip("distributed")

import psutil  # noqa: E402
from stores import Odd, files_of, use_small_parts, write  # noqa: E402

from neurogym_fast.store import StoreError, _cluster  # noqa: E402
from neurogym_fast.store._journal import Journal  # noqa: E402


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    use_small_parts(monkeypatch)


@pytest.fixture(scope="module")
def client():
    with _cluster.local_cluster(2) as cluster, distributed.Client(cluster, set_as_default=False) as client:
        yield client


def on_shard(monkeypatch, number, action):
    commit = Journal.commit

    def watching(journal, written):
        commit(journal, written)
        if journal.shards == number:
            action()

    monkeypatch.setattr(Journal, "commit", watching)


def test_a_local_cluster_listens_only_on_the_loopback_interface(client):
    processes = map(psutil.Process, [os.getpid(), *client.run(os.getpid).values()])
    sockets = [each for process in processes for each in process.net_connections() if each.status == "LISTEN"]
    assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}


@pytest.mark.parametrize("chunk_bytes", [400, 8000])
def test_a_client_or_an_address_gives_the_same_files_as_one_process(
    tmp_path, client, monkeypatch, chunk_bytes
):
    use_small_parts(monkeypatch, chunk_bytes=chunk_bytes)
    alone = files_of(write(tmp_path / "alone", 125).path)
    assert files_of(write(tmp_path / "client", 125, scheduler=client).path) == alone
    assert files_of(write(tmp_path / "address", 125, scheduler=client.scheduler.address).path) == alone
    assert client.status == "running"


def test_a_task_that_workers_cannot_import_reaches_them_with_its_neighbours(tmp_path, client, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "neighbour_of_mine.py").write_text("def triple(x):\n    return 3 * x\n")
    (tmp_path / "mine.py").write_text(
        "import neighbour_of_mine\nfrom stores import Odd\nclass Mine(Odd):\n    def _new_trial(self):\n"
        "        return super()._new_trial() | {'x': neighbour_of_mine.triple(self.rng.rand())}\n"
    )
    task = f"{tmp_path}/mine.py:Mine"
    alone = files_of(write(tmp_path / "alone", 45, task).path)
    assert files_of(write(tmp_path / "shared", 45, task, scheduler=client).path) == alone


def test_an_error_in_a_worker_reaches_the_caller(tmp_path, client):
    caller = os.getpid()

    class Homesick(Odd):
        def _new_trial(self):
            if os.getpid() != caller:
                raise ValueError("too far away")
            return super()._new_trial()

    with pytest.raises(ValueError, match="too far away"):
        write(tmp_path, 45, Homesick, scheduler=client)


def test_a_task_that_cannot_be_pickled_is_refused_at_once(tmp_path, client):
    class Locked(Odd):
        lock = threading.Lock()

    with pytest.raises(TypeError, match="cannot be sent to workers"):
        write(tmp_path / "store", 45, Locked, scheduler=client)
    assert os.listdir(tmp_path) == []


def test_a_worker_that_cannot_see_the_store_says_so(tmp_path, client, monkeypatch):
    start = Journal.start
    monkeypatch.setattr(
        Journal, "start", lambda journal: (start(journal), shutil.rmtree(journal.folder.root))
    )
    with pytest.raises(StoreError, match="file system that all of them share"):
        write(tmp_path / "store", scheduler=client)


def test_an_interrupted_run_resumes_on_a_cluster(tmp_path, client, monkeypatch):
    alone = files_of(write(tmp_path / "alone", 200).path)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        on_shard(patch, 3, lambda: signal.default_int_handler(signal.SIGINT, None))
        write(tmp_path / "shared", 200, scheduler=client)
    assert files_of(write(tmp_path / "shared", 200, scheduler=client).path) == alone


def test_a_worker_killed_midway_changes_nothing(tmp_path, client, monkeypatch):
    alone = files_of(write(tmp_path / "alone", 300).path)
    victim = min(client.run(os.getpid).values())
    on_shard(monkeypatch, 5, psutil.Process(victim).kill)
    assert files_of(write(tmp_path / "shared", 300, scheduler=client).path) == alone
    assert victim not in client.run(os.getpid).values()
