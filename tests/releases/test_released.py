"""Programs written against a release keep working, and what it stored opens and goes on as it did there."""

import json
import pickle
import sys
import zipfile
from functools import reduce
from importlib import import_module
from pathlib import Path

import gymnasium as gym
import pytest
import release_samples as samples
from signatures import mismatches

import neurogym_fast as ngym

ARCHIVES = {path.stem: path for path in sorted((Path(__file__).parent / "data").glob("*.zip"))}
MANIFESTS = {
    name: json.loads(zipfile.Path(path, "manifest.json").read_text()) for name, path in ARCHIVES.items()
}
EXTRAS = {"torch": "torch", "components": "torch", "jax": "jax", "store": "zarr", "sb3": "stable_baselines3"}


def each(names):
    """Run a test for each release, and each of these samples that it has."""
    cases = [
        (release, name) for release in ARCHIVES for name in names if name in MANIFESTS[release]["expected"]
    ]
    return pytest.mark.parametrize(("release", "name"), cases)


@pytest.fixture
def files(release, tmp_path, monkeypatch):
    with zipfile.ZipFile(ARCHIVES[release]) as archive:
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def assert_as_released(found, expected, place="the result"):
    """Sines and the like may differ in the last digit between processors."""
    if isinstance(expected, dict):
        assert found.keys() == expected.keys(), place
        for key in expected:
            assert_as_released(found[key], expected[key], f"{place}[{key!r}]")
    elif isinstance(expected, list):
        assert len(found) == len(expected), place
        for i, pair in enumerate(zip(found, expected, strict=True)):
            assert_as_released(*pair, f"{place}[{i}]")
    else:
        assert found == (pytest.approx(expected, 1e-6, 1e-6) if type(expected) is float else expected), place


@pytest.mark.parametrize(
    ("release", "module"), [(release, name) for release in ARCHIVES for name in MANIFESTS[release]["names"]]
)
def test_public_names_take_the_same_calls(release, module):
    for part in EXTRAS.keys() & set(module.split(".")):
        pytest.importorskip(EXTRAS[part])
    loaded, problems = import_module(module), []
    for name, recorded in MANIFESTS[release]["names"][module].items():
        if name in ("generate", "open_dataset"):
            pytest.importorskip("zarr")
        value = reduce(getattr, name.split("."), loaded)
        if recorded is not None:
            function = value.__init__ if isinstance(value, type) else value
            problems += [f"{name}: {problem}" for problem in mismatches(function, recorded)]
    assert problems == []


@pytest.mark.parametrize("release", ARCHIVES)
def test_ids_stay_registered(release):
    assert len(MANIFESTS[release]["ids"]) > 50
    assert set(MANIFESTS[release]["ids"]) <= gym.registry.keys()


@each(samples.ENVS | samples.DATASETS | samples.OTHERS)
def test_pickle_goes_on_as_it_did(release, name, files):
    versions, data = MANIFESTS[release]["versions"], (files / f"{name}.pickle").read_bytes()
    if versions["gymnasium"][0] != gym.__version__[0]:
        pytest.skip("Gymnasium's own objects do not load across its major versions.")
    if b"cloudpickle" in data and versions["python"] != list(sys.version_info[:2]):
        pytest.skip("It holds a lambda's bytecode, which only the same Python can run.")
    if name == "TorchDataset":
        pytest.importorskip("torch")
    assert_as_released(samples.go_on(pickle.loads(data)), MANIFESTS[release]["expected"][name])


@each(samples.DATASETS)
@pytest.mark.filterwarnings("error")
def test_state_dict_goes_on_as_it_did(release, name, files):
    text, other = files / f"{name}.json", files / f"{name}.state"
    dataset = samples.DATASETS[name]()
    dataset.load_state_dict(
        json.loads(text.read_text()) if text.exists() else pickle.loads(other.read_bytes())
    )
    assert_as_released(samples.go_on(dataset), MANIFESTS[release]["expected"][name])


@each(samples.DATASETS)
def test_seed_gives_the_same_batches(release, name):
    dataset = samples.DATASETS[name]()
    samples.go_on(dataset)
    assert_as_released(samples.go_on(dataset), MANIFESTS[release]["expected"][name])


@each(["epoch"])
def test_torch_dataset_goes_on_within_its_epoch(release, name, files):
    pytest.importorskip("torch")
    data = samples.torch_dataset()
    data.load_state_dict(json.loads((files / "epoch.json").read_text()))
    assert_as_released(samples.plain([*data, *data]), MANIFESTS[release]["expected"][name])


@each(["store"])
def test_store_opens_whole_and_is_written_alike(release, name, files):
    pytest.importorskip("zarr")
    store = ngym.open_dataset("store.zarr")
    store.verify()
    for trials in (store[:], samples.write_store("again.zarr")[:]):
        assert_as_released(samples.plain(trials), MANIFESTS[release]["expected"][name])


@each(["monitor"])
def test_monitor_files_open_whole(release, name, files):
    assert_as_released(samples.read_monitor_files("monitor"), MANIFESTS[release]["expected"][name])


@each(["config"])
def test_config_opens(release, name, files):
    assert samples.go_on(ngym.Config("config.toml")) == MANIFESTS[release]["expected"][name]
