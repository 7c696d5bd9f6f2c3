"""What each release is asked to store, and how a test goes on from it. Run this file to record a release:

    python tests/release_samples.py tests/releases/data/NAME.zip

A sample is added here together with the first release that can write it, and is never changed.
"""

import importlib
import inspect
import json
import os
import pickle
import pkgutil
import sys
import tempfile
import zipfile
from pathlib import Path

import gymnasium as gym
import numpy as np
from data.record_public_api import parameters
from released_tasks import Counting, Remembering, Sided, Waiting

import neurogym_fast as ngym
from neurogym_fast import wrappers
from neurogym_fast.utils import plotting, scheduler
from neurogym_fast.utils.ngym_random import TruncExp

P = "PerceptualDecisionMaking-v0"
SHORT = {"timing": {"stimulus": 400}}
CONFIG = """\
[agent.training]
value = 7

[env]
name = "Gö/no-go"

[monitor]
name = "pinned"
trigger = "step"
interval = 30

[monitor.plot]
create = false
"""


def short():
    return ngym.make(P, **SHORT)


def pair():
    return ngym.make_multitask(["yang19.go-v0", "yang19.dm1-v0"])


def batches(env, **more):
    return ngym.Dataset(env, **{"batch_size": 3, "seq_len": 7, "seed": 5, "restart": "never"} | more)


def edited():
    data = batches(Counting())
    data.update(timing={"fixation": [300]})
    for column, env in enumerate(data.envs):
        env.gain = 2.0 + column
    return data


def torch_dataset():
    from neurogym_fast.torch import TorchDataset

    return TorchDataset(ngym.TrialDataset(short(), batch_size=3, max_batch=2, seed=5))


def staged():
    data = ngym.TrialDataset(["yang19.go-v0", "yang19.dm1-v0"], batch_size=2, seed=5)
    stages = [ngym.Stage(batches=1), ngym.Stage({"task_weights": [1, 3]}, score=0.9, window=3)]
    curriculum = ngym.Curriculum(data, stages)
    for score in (0.1, 0.95, 0.5):
        curriculum.report(score)
    return curriculum


TASKS = [
    *("GoNogo-v0", "DelayComparison-v0", "HierarchicalReasoning-v0", "OneTwoThreeGo-v0", "Bandit-v0"),
    *("ContextDecisionMaking-v0", "DawTwoStep-v0", "ReadySetGo-v0", "Reaching1D-v0", "yang19.dlydm1-v0"),
    *("perceptualdecisionmaking.ibl20-v0", P),
]
ENVS = {task: lambda task=task: ngym.make(task) for task in TASKS} | {
    "own task": Counting,
    "own task with a lambda": Waiting,
    "own wrapper": lambda: Sided(Counting()),
    "TruncExp": lambda: ngym.make(P, timing={"stimulus": TruncExp(300, 100, 600)}),
    "TimeLimit": lambda: ngym.make(P, max_episode_steps=1000),
    "ScheduleEnvs": pair,
    "MultiEnvs": lambda: wrappers.MultiEnvs([short(), short()], env_input=True),
    "ScheduleAttr": lambda: wrappers.ScheduleAttr(
        short(), scheduler.RandomBlockSchedule(2, [2, 3]), [{"coh": 5}, {"coh": 50}]
    ),
    "RandomGroundTruth": lambda: wrappers.RandomGroundTruth(short(), [0.3, 0.7]),
    "SideBias": lambda: wrappers.SideBias(short(), [[0.9, 0.1], [0.1, 0.9]], 3),
    "TrialHistoryV2": lambda: wrappers.TrialHistoryV2(short()),
    "Noise": lambda: wrappers.Noise(short(), 0.2, perf_th=0.5, w=2),
    "PassAction and PassReward": lambda: wrappers.PassAction(wrappers.PassReward(short())),
    "ReactionTime": lambda: wrappers.ReactionTime(short(), urgency=-0.01),
    "Combine": lambda: wrappers.Combine(short(), short(), delay=200),
    "Monitor": lambda: wrappers.Monitor(short(), interval=10**6, verbose=False, save_dir="unused"),
}
DATASETS = {
    "Dataset": lambda: batches(short()),
    "Dataset that restarts": lambda: batches(short(), restart="auto", cache_len=30),
    "Dataset of a schedule": lambda: batches(pair(), seq_len=9),
    "Dataset with details": lambda: batches(Counting(), details=True),
    "Dataset with edits": edited,
    "Dataset of a wrapper": lambda: batches(wrappers.Noise(Sided(Counting()))),
    "Dataset with a lambda": lambda: batches(Waiting()),
    "eager Dataset": lambda: batches(Counting(), engine="eager"),
    "Dataset that keeps objects": lambda: batches(Remembering()),
    "Dataset that is partly planned": lambda: batches(ngym.make_multitask([Counting(), Remembering()])),
    "TrialDataset": lambda: ngym.TrialDataset(Counting(), batch_size=4, seed=5),
    "TrialDataset with conditions": lambda: ngym.TrialDataset(P, SHORT, 2, seed=5, coh=[5.0, 50.0]),
    "TrialDataset that keeps objects": lambda: ngym.TrialDataset(Remembering(), batch_size=4, seed=5),
    "TrialDataset in a curriculum": lambda: staged().source,
    "Dataset of padded tasks": lambda: batches(ngym.make_multitask([P, "GoNogo-v0"], task_weights=[1, 3])),
}
OTHERS = {
    "TrialBatch": lambda: ngym.sample_trials(pair(), 4, seed=5),
    "StepDetails": lambda: batches(pair(), details=True)()[2],
    "vector env": lambda: ngym.make_vec("Bandit-v0", 3, engine="eager"),
    "compiled vector env": lambda: ngym.make_vec(P, 3),
    "TorchDataset": torch_dataset,
    "Curriculum": staged,
}


def plain(value):
    """Return nested lists and dicts of numbers and text."""
    if isinstance(value, ngym.TrialBatch | ngym.trials.StepDetails):
        names = ("ob", "gt", "starts", "ends") if isinstance(value, ngym.TrialBatch) else ("step",)
        found = {name: getattr(value, name) for name in (*names, "lengths", "mask", "info", "dt")}
        return plain(found | {"weights": value.loss_weights({"decision": 5})})
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return plain(value.tolist()) if hasattr(value, "tolist") else value


def go_on(sample):
    """Use a sample for a while, and return what it gives."""
    if isinstance(sample, gym.vector.VectorEnv):
        return [plain(sample.step(np.arange(3) % 2)[:4]) for _ in range(5)]
    if isinstance(sample, gym.Env):
        space = sample.action_space
        actions = [np.full(space.shape, turn % 9 == 8, space.dtype)[()] for turn in range(30)]
        return [plain(sample.step(action)[:4]) for action in actions]
    if isinstance(sample, ngym.Dataset | ngym.TrialDataset):
        return [plain(sample()) for _ in range(3)]
    if isinstance(sample, ngym.Curriculum):
        return plain([sample.report(1), sample.stage, sample.score, sample.batches, sample.source()])
    if isinstance(sample, ngym.Config):
        return [sample.monitor.interval, sample.monitor.trigger, sample.env.name, sample.agent.training.value]
    return plain(list(sample) if type(sample).__name__ == "TorchDataset" else sample)


def write_store(path):
    return ngym.generate(["yang19.go-v0", "yang19.dm1-v0"], path, 6, seed=5, progress=False)


def read_monitor_files(folder):
    return plain(plotting.put_together_files(folder))


def public_names(module):
    """Yield each public name of a module, with its parameters or None."""

    def is_ours(value):
        return str(getattr(value, "__module__", "")).startswith("neurogym_fast")

    def signature(function):
        try:
            return parameters(function) if is_ours(function) else None
        except (TypeError, ValueError):
            return None

    listed = {*getattr(module, "__all__", ()), *(dir(module) if hasattr(module, "__path__") else ())}
    for name in sorted({*listed, *vars(module)} - {"TYPE_CHECKING"}):
        value = None if name.startswith("_") else getattr(module, name)
        is_listed = name in getattr(module, "__all__", ()) or (name in listed and is_ours(value))
        if value is None or not (is_listed or getattr(value, "__module__", None) == module.__name__):
            continue
        yield name, signature(value.__init__ if inspect.isclass(value) else value)
        if inspect.isclass(value) and module is not ngym and (is_listed or is_ours(value)):
            members = {key for base in value.__mro__ if is_ours(base) for key in vars(base)}
            shared = {
                key
                for base in (ngym.TrialEnv, ngym.TrialWrapper)
                if base in value.__mro__[1:]
                for key in dir(base)
            }
            for member in sorted(members - (shared - vars(value).keys())):
                if not member.startswith("_") or member == "__call__":
                    yield f"{name}.{member}", signature(getattr(value, member, None))


def public_modules():
    names = [found.name for found in pkgutil.walk_packages(ngym.__path__, "neurogym_fast.")]
    return ["neurogym_fast", *(name for name in names if "._" not in name)]


def write_samples():
    """Write all samples to the working directory, and return what each gives when it is used further."""
    expected = {}
    for name, build in (ENVS | DATASETS | OTHERS).items():
        sample = build()
        if isinstance(sample, gym.Env | gym.vector.VectorEnv):
            if isinstance(sample, gym.Env) and hasattr(sample.unwrapped, "jitter"):
                sample.unwrapped.jitter = np.random.default_rng(1)
            sample.reset(seed=5)
        go_on(sample)
        if name in DATASETS:
            state = sample.state_dict()
            try:
                Path(f"{name}.json").write_text(json.dumps(state))
            except TypeError:
                Path(f"{name}.state").write_bytes(pickle.dumps(state))
        Path(f"{name}.pickle").write_bytes(pickle.dumps(sample))
        expected[name] = go_on(sample)

    data = torch_dataset()
    next(items := iter(data))
    Path("epoch.json").write_text(json.dumps(data.state_dict()))
    expected["epoch"] = plain([*items, *data])

    expected["store"] = plain(write_store("store.zarr")[:])
    monitor = wrappers.Monitor(short(), interval=3, verbose=False, save_dir="monitor")
    monitor.reset(seed=5)
    go_on(monitor)
    monitor.close()
    expected["monitor"] = read_monitor_files("monitor")
    Path("monitor", "bhvr_data_all.npz").unlink()  # which the reading has left
    Path("config.toml").write_text(CONFIG, encoding="utf-8")
    expected["config"] = go_on(ngym.Config("config.toml"))
    return expected


def record(archive):
    names = {name: dict(public_names(importlib.import_module(name))) for name in public_modules()}
    versions = {"python": sys.version_info[:2], "gymnasium": gym.__version__, "numpy": np.__version__}
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(archive, "w", zipfile.ZIP_LZMA) as zipped:
        os.chdir(folder)
        manifest = {"format": 1, "versions": versions, "names": names, "expected": write_samples()}
        manifest["ids"] = sorted(id_ for id_ in gym.registry if id_.startswith("neurogym_fast/"))
        Path("manifest.json").write_text(json.dumps(manifest))
        for path in sorted(Path().rglob("*")):
            if path.is_file():
                zipped.write(path)


if __name__ == "__main__":
    record(Path(sys.argv[1]).resolve())
