"""A store suits xarray, strict JSON parsers and Windows."""

import json
import math
from pathlib import PureWindowsPath

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

zarr = pytest.importorskip("zarr")

from stores import Odd, files_of, use_small_parts, write  # noqa: E402

from neurogym_fast._datasets.trial_source import TrialSource  # noqa: E402


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    use_small_parts(monkeypatch)


def with_conditions(conditions):
    class Task(Odd):
        def __init__(self, **unused):
            super().__init__()

        def _new_trial(self):
            super()._new_trial()
            return dict(conditions)

    return Task


def parse_strictly(text):
    return json.loads(text, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


@pytest.mark.filterwarnings("error")
def test_xarray_opens_every_group(tmp_path):
    xarray = pytest.importorskip("xarray")

    class Task(Odd):
        def _new_trial(self):
            return super()._new_trial() | {"step": 1, "channel": np.ones(3), "trial": np.ones((4, 4))}

    batch = write(tmp_path, 100, Task)[:]
    root = xarray.open_zarr(tmp_path, consolidated=False, chunks=None)
    assert (root.ob.dims, root.gt.dims) == (("step", "channel"), ("step",))
    assert np.diff(root.offsets).tolist() == batch.lengths.tolist()
    for group in ("starts", "ends", "info"):
        opened = xarray.open_zarr(tmp_path, group=group, consolidated=False, chunks=None)
        found = {each.attrs["long_name"]: each for each in opened.variables.values()}
        assert opened.sizes["trial"] == 100 and found.keys() == getattr(batch, group).keys()
        for key in found.keys() - {"mixed", "zarr.json", "ID"}:
            np.testing.assert_array_equal(found[key].values, getattr(batch, group)[key])
    tree = xarray.open_datatree(tmp_path, engine="zarr", consolidated=False)
    assert set(tree.children) == {"starts", "ends", "info", "missing"}


@settings(max_examples=10)
@given(
    st.recursive(
        st.sampled_from([math.nan, math.inf, -math.inf, 1.5, "NaN", None]),
        lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["$float", "$$", "NaN"]), inner),
        max_leaves=5,
    )
)
def test_all_json_is_strict_and_conditions_come_back_as_they_were(tmp_path_factory, value):
    condition, path = {"$float": value, "limit": math.inf}, tmp_path_factory.mktemp("store")
    task = with_conditions({"odd": condition, "gap": math.nan})
    stored = write(path, 2, task, env_kwargs={"limit": math.nan})
    assert repr(stored[:].info["odd"].tolist()) == repr([condition] * 2)
    for file in path.rglob("zarr.json"):
        parse_strictly(file.read_bytes())
    assert parse_strictly(str(zarr.open(path, mode="r")["info/odd"][0]))["limit"] == {"$float": "Infinity"}


def test_no_name_is_reserved_on_windows_or_differs_only_in_case(tmp_path):
    keys = ["con", "con_", "AUX", "aux", "Nul", "_prn", "com1", "LPT9", "a:b", "a?b", "end.", "end "]
    conditions = {key: number for number, key in enumerate(keys)}
    info = write(tmp_path, 1, with_conditions(conditions))[0].info
    assert {key: values[0] for key, values in info.items()} == conditions
    names = [path.name.lower() for path in (tmp_path / "info").iterdir() if path.is_dir()]
    assert len(set(names)) == len(keys)
    assert not any(PureWindowsPath(name).is_reserved() or set(name) & set(":?. ") for name in names)
    assert zarr.open(tmp_path, mode="r")["info/con_"][0] == conditions["con_"]


class Marked(np.ma.MaskedArray):
    """As a library might derive one."""


@pytest.mark.parametrize("complete", [np.ma.getdata, Marked])
def test_plain_and_masked_conditions_give_the_same_files(tmp_path, monkeypatch, complete):
    expected, packed = files_of(write(tmp_path / "usual", 60, Odd).path), TrialSource.packed

    def converted(*args):
        trials = packed(*args)
        for key, values in trials.info.items():
            trials.info[key] = Marked(values) if np.ma.is_masked(values) else complete(values)
        return trials

    monkeypatch.setattr(TrialSource, "packed", converted)
    assert files_of(write(tmp_path / "converted", 60, Odd).path) == expected
