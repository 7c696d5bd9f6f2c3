import errno
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

zarr = pytest.importorskip("zarr")

from stores import ARGUMENTS, TASK, Odd, assert_same_trials, files_of, use_small_parts, write  # noqa: E402

import neurogym_fast as ngym  # noqa: E402
from neurogym_fast._datasets.packed import PackedTrials  # noqa: E402
from neurogym_fast._datasets.trial_source import TrialSource  # noqa: E402
from neurogym_fast.store import StoreError, _chunks, _folder  # noqa: E402


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    use_small_parts(monkeypatch)


@pytest.fixture
def whole(tmp_path):
    return files_of(write(tmp_path / "whole").path)


def drawn(env, trials, shard=10, seed=0):
    source = TrialSource(env)
    counts = [min(shard, trials - first) for first in range(0, trials, shard)]
    return PackedTrials.concatenate([source.packed(seed, i, count) for i, count in enumerate(counts)])


def fill_disk(path, after, **more):
    """Write until the disk is full, which it is after this many files."""
    put, count = _folder.Folder.put, itertools.count()

    def failing(folder, *args, **kwargs):
        if next(count) >= after:
            (folder.scratch / "part").write_bytes(b"half")
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        put(folder, *args, **kwargs)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(OSError, match="same command will resume"):
        patch.setattr(_folder.Folder, "put", failing)
        write(path, **more)


@settings(max_examples=12)
@given(st.integers(1, 40), st.integers(1, 12), st.sampled_from([80, 400, 3000, 10**5]), st.integers(0, 2**70))
def test_a_store_holds_the_drawn_trials_however_shards_and_chunks_fall(
    tmp_path_factory, trials, shard, chunk_bytes, seed
):
    with pytest.MonkeyPatch.context() as patch:
        use_small_parts(patch, shard, chunk_bytes)
        stored = write(tmp_path_factory.mktemp("store"), trials, seed=seed)
    assert_same_trials(stored[:], drawn(ngym.make(TASK, **ARGUMENTS), trials, shard, seed).padded())


@pytest.mark.filterwarnings("error")
def test_plain_zarr_reads_everything(tmp_path):
    write(tmp_path, seed=3)
    group, expected = zarr.open(tmp_path, mode="r"), drawn(ngym.make(TASK, **ARGUMENTS), 45, seed=3)
    for name in ("ob", "gt", "offsets"):
        np.testing.assert_array_equal(group[name][:], getattr(expected, name), strict=True)
    for name in ("starts", "ends", "info"):
        found = {key: array[:].tolist() for key, array in group[name].arrays()}
        assert found == {key: values.tolist() for key, values in getattr(expected, name).items()}
    assert {*group} == {"ob", "gt", "offsets", "starts", "ends", "info", "missing", "checksums"}
    assert {
        "task": "DelayComparison-v0",
        "arguments": {"timing": {"delay": ["uniform", [100, 900]]}},
        "seed": 3,
        "package_version": ngym.__version__,
        "format_version": 2,
    }.items() <= dict(group.attrs).items()


def test_rare_and_odd_conditions_and_chunks_of_zeros_are_kept(tmp_path):
    stored, expected = write(tmp_path, 100, Odd), drawn(Odd(), 100).padded()
    rare = ~expected.info["zarr.json"].mask
    assert 0 < rare.reshape(10, 10).any(axis=1).sum() < 10
    assert_same_trials(stored[:], expected)
    stored.verify()
    group = zarr.open(tmp_path, mode="r")
    assert group["info/name"][:].tolist() == expected.info["name"].tolist()
    assert group["missing/zarr_json"][:].tolist() == (~rare).tolist()


def test_a_collection_is_stored_with_each_trials_task(tmp_path, monkeypatch):
    use_small_parts(monkeypatch, chunk_bytes=10**4)
    stored = write(tmp_path, 30, "yang19")
    assert_same_trials(stored[:], drawn("yang19", 30).padded())
    assert len(set(stored[:].info["task_index"].tolist())) > 10


def test_only_task_arguments_seed_and_count_decide_the_content(tmp_path, whole):
    assert files_of(write(tmp_path / "one", threads=1).path) == whole
    assert (
        files_of(write(tmp_path / "three", task=f"{TASK}-v0", env_kwargs=ARGUMENTS, threads=3).path) == whole
    )
    first, other = ngym.open_dataset(tmp_path / "one"), write(tmp_path / "other", seed=1)
    assert len({*first[:].ob[8, :, 1], *other[:].ob[8, :, 1]}) == 90
    assert_same_trials(write(tmp_path / "fewer", 13)[:], first[:13])


@pytest.mark.parametrize("chunk_bytes", [1000, 8000])
def test_a_full_disk_at_any_point_is_resumed_to_the_same_content(tmp_path, monkeypatch, chunk_bytes):
    use_small_parts(monkeypatch, chunk_bytes=chunk_bytes)
    whole = files_of(write(tmp_path / "whole").path)
    for after in [0, 1, *range(2, len(whole), 5), len(whole) + 5]:  # with five records, the very last
        fill_disk(path := tmp_path / str(after), after)
        with pytest.raises(StoreError, match="unfinished" if after else "not a store"):
            ngym.open_dataset(path)
        write(path)
        assert files_of(path) == whole


def test_resuming_does_not_start_again(tmp_path):
    fill_disk(tmp_path, 50)
    before = (tmp_path / "ob/c.0.0").stat()
    write(tmp_path)
    assert (tmp_path / "ob/c.0.0").stat().st_mtime_ns == before.st_mtime_ns


@pytest.mark.parametrize("name", ["ob/c.9.0", "gt/c.0", ".unfinished/1"])
def test_resuming_mends_files_that_a_power_cut_left_empty(tmp_path, whole, name):
    fill_disk(path := tmp_path / "cut", 50)
    os.truncate(path / name, 0)
    assert files_of(write(path).path) == whole


KILLED = """
import itertools, os, signal, sys, pytest, stores
stores.use_small_parts(pytest.MonkeyPatch())
replace, count = os.replace, itertools.count()
os.replace = lambda *paths: replace(*paths) if next(count) < 40 else os.kill(os.getpid(), signal.SIGKILL)
stores.write(sys.argv[1])
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_killed_run_is_resumed_to_the_same_content(tmp_path, whole):
    path = tmp_path / "killed"
    ended = subprocess.run([sys.executable, "-c", KILLED, path], cwd=Path(__file__).parents[1])
    assert ended.returncode == -signal.SIGKILL
    with pytest.raises(StoreError, match="unfinished"):
        ngym.open_dataset(path)
    assert "ob" not in zarr.open(path, mode="r")
    assert files_of(write(path).path) == whole


def test_a_task_whose_later_trials_have_changed_is_not_resumed(tmp_path, monkeypatch):
    fill_disk(tmp_path, 50)
    packed = TrialSource.packed
    monkeypatch.setattr(TrialSource, "packed", lambda self, seed, i, n: packed(self, seed, 2 * i, n))
    with pytest.raises(StoreError, match="cannot be resumed"):
        write(tmp_path)


def test_a_task_file_with_other_code_is_another_task(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    code = "from stores import Odd\nclass Mine(Odd):\n    def unused(self):\n        return {}\n"
    (file := tmp_path / "mine.py").write_text(code.format(1))
    write(tmp_path / "store", 5, f"{file}:Mine")
    file.write_text(code.format(22))
    with pytest.raises(FileExistsError, match="another version of this task"):
        write(tmp_path / "store", 5, f"{file}:Mine")


def test_a_task_that_ignores_the_seed_gets_a_warning(tmp_path):
    class Unseeded(Odd):
        def _new_trial(self):
            return super()._new_trial() | {"id": int.from_bytes(os.urandom(4))}

    with pytest.warns(UserWarning, match="neither repeated nor resumed"):
        write(tmp_path, 3, Unseeded)


def test_the_same_call_leaves_a_finished_store_alone_and_checks_it(tmp_path):
    write(tmp_path)
    chunk = tmp_path / "ob/c.1.0"
    before = chunk.stat().st_mtime_ns
    assert len(write(tmp_path)) == 45 and chunk.stat().st_mtime_ns == before
    chunk.unlink()
    with pytest.raises(StoreError, match="missing.*--overwrite"):
        write(tmp_path)


@pytest.mark.parametrize("finished", [True, False])
@pytest.mark.parametrize("change", [{"seed": 1}, {"trials": 46}, {"env_kwargs": {}}, {"task": "GoNogo"}])
def test_a_store_with_other_settings_is_replaced_only_on_request(tmp_path, change, finished):
    path = tmp_path / "store"
    write(path) if finished else fill_disk(path, 50)
    before = files_of(path)
    with pytest.raises(FileExistsError, match=f"{next(iter(change)).replace('env_kwargs', 'arguments')} "):
        write(path, **change)
    assert files_of(path) == before
    assert files_of(write(path, **change, overwrite=True).path) == files_of(
        write(tmp_path / "b", **change).path
    )


def test_other_files_survive_even_the_flag(tmp_path):
    (notes := tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(FileExistsError, match="not a store.*--overwrite"):
        write(tmp_path)
    assert os.listdir(tmp_path) == ["notes.txt"]
    with pytest.raises(FileExistsError, match="is a file"):
        write(notes, overwrite=True)
    write(tmp_path, overwrite=True)
    assert notes.read_text() == "mine"


def test_a_bad_task_does_not_cost_the_store_that_it_would_replace(tmp_path, whole):
    with pytest.raises(TypeError, match="vector env"):
        write(tmp_path / "whole", task="Bandit", overwrite=True)
    assert files_of(tmp_path / "whole") == whole


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_second_writer_is_refused_and_does_no_harm(tmp_path, monkeypatch, whole, overwrite):
    packed, refusals = TrialSource.packed, []

    def intruding(source, seed, shard, count):
        if shard == 3:
            with pytest.raises(StoreError, match="Another process is writing") as refusal:
                write(tmp_path / "busy", overwrite=overwrite)
            refusals.append(refusal)
        return packed(source, seed, shard, count)

    monkeypatch.setattr(TrialSource, "packed", intruding)
    assert files_of(write(tmp_path / "busy").path) == whole and refusals


def test_a_file_system_without_locks_gets_a_warning(tmp_path, monkeypatch, whole):
    def refuse(*args):
        raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    with pytest.warns(UserWarning, match="has no locks"):
        assert files_of(write(tmp_path / "unlocked").path) == whole


@pytest.mark.filterwarnings("ignore:.*flock")
def test_where_locks_are_not_implemented_the_locks_file_keeps_others_out(tmp_path, monkeypatch, whole):
    def refuse(*args):
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    with _folder.locked(path := tmp_path / "shared"), pytest.raises(StoreError, match="Another process"):
        write(path)
    assert files_of(write(path).path) == whole


@pytest.mark.skipif(sys.platform == "win32", reason="cannot sync a folder")
def test_chunks_reach_the_disk_before_their_record_and_all_before_the_store_is_complete(
    tmp_path, monkeypatch
):
    fsync, replace, synced, seen = os.fsync, os.replace, set(), []

    def slow_fsync(descriptor):
        time.sleep(0.002)
        fsync(descriptor)
        synced.add(os.fstat(descriptor).st_ino)

    def checked_replace(part, path):
        due = []
        if path.parent.name == ".unfinished":
            chunks = json.loads(_chunks.load(part).partition(b"\n")[0])["steps"] // 50
            due = [tmp_path / "ob", *(tmp_path / f"ob/c.{index}.0" for index in range(chunks))]
        elif path == tmp_path / "zarr.json" and b'"complete": true' in part.read_bytes():
            due = [part, *(each for each in tmp_path.rglob("*") if ".unfinished" not in each.parts)]
        if due:
            seen.append([each for each in due if each.stat().st_ino not in synced])
        replace(part, path)

    monkeypatch.setattr(os, "fsync", slow_fsync)
    monkeypatch.setattr(os, "replace", checked_replace)
    write(tmp_path)
    assert seen == [[]] * 6  # five shards, and the end


def test_a_disk_that_fails_to_sync_leaves_the_store_unfinished(tmp_path, monkeypatch, whole):
    fsync, count = os.fsync, itertools.count()

    def failing(descriptor):
        if next(count) == 30:
            raise OSError(errno.EIO, os.strerror(errno.EIO))
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", failing)
    with pytest.raises(OSError, match=os.strerror(errno.EIO)):
        write(tmp_path / "store")
    with pytest.raises(StoreError, match="unfinished"):
        ngym.open_dataset(tmp_path / "store")
    assert files_of(write(tmp_path / "store").path) == whole


def test_an_unfinished_store_of_version_1_is_resumed(tmp_path, whole):
    shutil.unpack_archive(Path(__file__).parent / "data/version_1_unfinished.zip", path := tmp_path / "old")
    os.utime(path / "ob/c.0.0", (0, 0))
    assert files_of(write(path).path) == whole
    assert (path / "ob/c.0.0").stat().st_mtime == 0


def test_a_disk_that_is_too_small_is_refused_before_anything_is_written(tmp_path):
    with pytest.raises(OSError, match="need about .* PB, but the disk has room for"):
        write(tmp_path / "huge", 10**17)
    assert os.listdir(tmp_path) == []


def test_the_estimate_is_near_the_size(tmp_path, monkeypatch):
    monkeypatch.undo()
    size = sum(map(len, files_of(write(tmp_path / "a", 20_000).path).values()))
    usage = shutil.disk_usage(tmp_path)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=0.8 * size))
    with pytest.raises(OSError, match="room"):
        write(tmp_path / "b", 20_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=1.2 * size))
    write(tmp_path / "b", 20_000)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"trials": 0}, "trials"),
        ({"trials": 1.5}, "trials"),
        ({"seed": None}, "seed"),
        ({"seed": -1}, "seed"),
        ({"threads": 0}, "threads"),
        ({"workers": 0}, "workers"),
        ({"workers": 2, "scheduler": object()}, "either"),
        ({"env_kwargs": 3}, "env_kwargs"),
        ({"task": 3}, "task"),
        ({"task": Odd(), "env_kwargs": {"dt": 1}}, "already built"),
    ],
)
def test_a_bad_argument_is_named_and_nothing_is_created(tmp_path, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        write(tmp_path / "store", **arguments)
    assert os.listdir(tmp_path) == []
