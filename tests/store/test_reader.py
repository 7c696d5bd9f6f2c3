import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

zarr = pytest.importorskip("zarr")

from stores import Odd, assert_same_trials, files_of, use_small_parts, write  # noqa: E402

import neurogym_fast as ngym  # noqa: E402
from neurogym_fast.store import StoreError, _reader  # noqa: E402

DATA = Path(__file__).parent / "data"


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        use_small_parts(patch, chunk_bytes=2000)
        return write(tmp_path_factory.mktemp("store"), 100)


@pytest.fixture
def path(stored, tmp_path):
    return shutil.copytree(stored.path, tmp_path / "copy")


def labels(batch):
    """Return a number for each trial that no other has."""
    return batch.ob.swapaxes(0, batch.batch_first)[6, :, 1].tolist()


@pytest.mark.parametrize(
    "index",
    [0, -1, np.uint8(7), slice(90, None), slice(None, None, -7), [5, 99, 5, -3], np.arange(100) % 9 == 0],
)
def test_indexing_gives_those_trials_in_that_order(stored, index):
    everything, batch = stored[:], stored[index]
    chosen = np.atleast_1d(np.arange(100)[index])
    steps = everything.lengths[chosen].max()
    np.testing.assert_array_equal(batch.ob, everything.ob[:steps, chosen])
    np.testing.assert_array_equal(batch.period_mask("delay"), everything.period_mask("delay")[:steps, chosen])
    assert batch.info["v1"].tolist() == everything.info["v1"][chosen].tolist()


@pytest.mark.parametrize("index", [100, -101, [0, 100], 1.0, "ob", [True, False], (0, 1), True])
def test_a_bad_index_is_an_error(stored, index):
    with pytest.raises(IndexError):
        stored[index]


def test_an_empty_selection_is_an_empty_batch(tmp_path):
    odd = write(tmp_path, 60, Odd)
    assert len(odd[[]]) == len(odd[5:5]) == 0


def test_a_batch_belongs_to_the_caller(stored):
    stored[0].ob[:] = 9
    assert not (stored[0].ob == 9).any()


@pytest.mark.parametrize(("block", "buffer"), [(1, 1), (3000, 12000), (9000, 5000), (2**21, 2**26)])
def test_an_epoch_has_each_trial_once(stored, monkeypatch, block, buffer):
    monkeypatch.setattr(_reader, "_BLOCK_BYTES", block)
    monkeypatch.setattr(_reader, "_BUFFER_BYTES", buffer)

    def epoch(**options):
        return [labels(batch) for batch in stored.batches(8, **options)]

    in_order = labels(stored[:])
    assert len(set(in_order)) == 100
    assert sum(epoch(shuffle=False), []) == in_order
    assert [len(batch) for batch in epoch(seed=0)] == [8] * 12 + [4]
    assert sorted(sum(epoch(seed=0), [])) == sorted(in_order)
    assert epoch(seed=0, drop_last=True, batch_first=True) == epoch(seed=0)[:-1]
    assert epoch(seed=0) != epoch(seed=1) and epoch() != epoch()
    assert np.mean([in_order.index(label) for label in sum(epoch(seed=0), [])[:50]]) > 30


def test_batches_have_a_fixed_length_on_request_and_are_never_cut(stored):
    assert {batch.ob.shape for batch in stored.batches(25, length=60)} == {(60, 25, 2)}
    with pytest.raises(ValueError, match="never cut"):
        next(stored.batches(25, length=5))


def test_a_dataset_can_be_sent_to_another_process(stored):
    assert_same_trials(pickle.loads(pickle.dumps(stored))[:], stored[:])


def flip_a_bit(file):
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)


@pytest.mark.parametrize("name", ["ob/c.1.0", "gt/c.1", "offsets/c.1", "info/v1/c.1", "ends/delay/c.1"])
@pytest.mark.parametrize(
    "damage",
    [
        flip_a_bit,
        Path.unlink,
        lambda file: file.write_bytes(b""),
        lambda file: file.write_bytes(bytes(file.stat().st_size)),
        lambda file: shutil.copy(file.with_name(file.name.replace("1", "0")), file),
    ],
)
def test_a_damaged_or_missing_chunk_is_an_error_that_names_it(path, name, damage):
    damage(path / name)
    dataset = ngym.open_dataset(path)
    for read in (lambda: dataset[:], lambda: list(dataset.batches(10)), dataset.verify):
        with pytest.raises(StoreError, match=name):
            read()


def test_plain_zarr_does_not_take_a_bad_chunk_for_zeros(path):
    (path / "ob/c.0.0").unlink()
    flip_a_bit(path / "gt/c.0")
    group = zarr.open(path, mode="r")
    assert np.isnan(group["ob"][0]).all()
    with pytest.raises(ValueError, match="checksum"):
        group["gt"][0]


@pytest.mark.parametrize("name", ["zarr.json", "ob/zarr.json", "info/zarr.json", "checksums/c.0"])
@pytest.mark.parametrize("damage", [flip_a_bit, Path.unlink])
def test_damaged_metadata_is_found(path, name, damage):
    damage(path / name)
    with pytest.raises(StoreError):
        ngym.open_dataset(path).verify()


def test_users_may_add_attributes_but_not_change_ours(path):
    zarr.open(path, mode="r+").attrs["note"] = "pilot"
    ngym.open_dataset(path).verify()
    zarr.open(path, mode="r+").attrs["seed"] = 5
    with pytest.raises(StoreError, match="edited"):
        ngym.open_dataset(path)


def test_a_later_format_is_refused(path):
    zarr.open(path, mode="r+").attrs["format_version"] = 3
    with pytest.raises(StoreError, match="version 3.*Upgrade"):
        ngym.open_dataset(path)


def test_opening_creates_and_changes_nothing(path):
    before = files_of(path.parent)
    with pytest.raises(FileNotFoundError, match="no store"):
        ngym.open_dataset(path.parent / "typo")
    with pytest.raises(StoreError, match="not a store"):
        ngym.open_dataset(path / "ob")
    ngym.open_dataset(path).verify()
    assert files_of(path.parent) == before


def test_opening_does_not_run_the_task_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("mine.py").write_text("from stores import Odd\n")
    write("store", 60, "mine.py:Odd")
    Path("mine.py").write_text("raise SystemExit\n")
    dataset = ngym.open_dataset("store")
    assert dataset.metadata["task"] == "mine.py:Odd" and len(dataset[:]) == 60


@pytest.mark.parametrize("name", ["version_1", "version_2"])
def test_a_store_of_each_version_opens(tmp_path, name):
    shutil.unpack_archive(DATA / f"{name}.zip", tmp_path)
    dataset, expected = ngym.open_dataset(tmp_path), json.loads((DATA / f"{name}.json").read_text())
    dataset.verify()
    batch = dataset[:]
    assert dataset.metadata == expected["metadata"]
    assert {name: getattr(batch, name).tolist() for name in ("ob", "gt", "lengths")} == expected["arrays"]
    for name in ("starts", "ends", "info"):
        assert {key: values.tolist() for key, values in getattr(batch, name).items()} == expected[name]


def test_bare_nan_and_dollar_keys_of_version_1_keep_their_meaning(tmp_path):
    shutil.unpack_archive(DATA / "version_1_nan.zip", tmp_path)
    info = ngym.open_dataset(tmp_path)[0].info
    assert repr(info["odd"][0]) == "{'$float': 'mine', 'values': [nan, inf, -inf, 'NaN']}"
    assert info["con"][0] == 1
