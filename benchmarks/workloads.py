"""What is measured. The same code runs on each library, which NGYM_LIBRARY names.

A workload returns a Job to time, or a dict with a "value" that it has measured itself.
"""

import itertools
import json
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import numpy as np

LIBRARY = os.environ["NGYM_LIBRARY"]
IS_OURS = LIBRARY == "neurogym_fast"
REQUIRED = {"AnnubesEnv-v0": {"session": {"v": 0.5, "a": 0.5}, "catch_prob": 0.5}}

if LIBRARY.startswith("neurogym"):
    registry = import_module(f"{LIBRARY}.envs.registration")
    ScheduleEnvs = import_module(f"{LIBRARY}.wrappers").ScheduleEnvs
    RandomSchedule = import_module(f"{LIBRARY}.utils.scheduler").RandomSchedule
    get_collection = import_module(f"{LIBRARY}.envs.collections").get_collection


@dataclass
class Job:
    call: Callable
    units: int = 1  # the steps or trials of one call
    notes: Callable = dict
    spent: float = 0  # seconds so far


def make(task, **kwargs):
    """Build a registered task, "yang19", "variants", "ninety" of those, "user:Class" or "student:Class"."""
    if task.startswith("user:"):
        users = import_module("user_tasks")
        return {cls.__name__: cls for cls in users.PLANNED + users.LOOPED}[task[5:]](**kwargs)
    if task.startswith("student:"):
        return getattr(import_module("student_tasks"), task[8:])(**kwargs)
    if task in ("variants", "ninety"):
        envs = import_module("user_tasks").variants(kwargs["dt"])
        envs += (
            import_module("user_tasks").variants(kwargs["dt"])[: 90 - len(envs)] if task == "ninety" else []
        )
    elif task == "yang19":
        envs = [registry.make(name, **kwargs) for name in get_collection("yang19")]
    else:
        return registry.make(task, **REQUIRED.get(task, {}) | kwargs)
    return ScheduleEnvs(envs, RandomSchedule(len(envs)), env_input=True)


def make_dataset(task, batch=64, length=100, threads=1, cache_len=None, **kwargs):
    ours = {"seed": 0, "threads": threads} if IS_OURS else {}
    dataset_class = import_module(f"{LIBRARY}.utils.data").Dataset
    return dataset_class(make(task, **kwargs), batch_size=batch, seq_len=length, cache_len=cache_len, **ours)


def dataset(**kwargs):
    data = make_dataset(**kwargs)
    inputs, _ = data()
    return Job(data, inputs.shape[0] * inputs.shape[1], lambda: {"engine": getattr(data, "engine", None)})


def rendering(threads, **kwargs):
    """The interpreter and the renderer alone, into arrays that exist already."""
    data = make_dataset(threads=threads, **kwargs)
    inputs, target = data()
    from neurogym_fast._batch.streams import fill

    return Job(lambda: fill(data._executor, inputs, target, False, threads), target.size)


def first_batch(**kwargs):
    make(kwargs["task"], dt=kwargs["dt"])  # imports are not part of it
    import_module(f"{LIBRARY}.utils.data")
    return Job(lambda: make_dataset(**kwargs)())


def first_batches(count, **kwargs):
    make(kwargs["task"], dt=kwargs["dt"])  # imports are not part of it
    import_module(f"{LIBRARY}.utils.data")

    def call():
        data = make_dataset(**kwargs)
        for _ in range(count):
            data()

    return Job(call)


def changing(task, dt, what):
    """Batches with another `timing` or keyword each. NeuroGym shows it only if it caches just one batch."""
    data = make_dataset(task, dt=dt, cache_len=None if IS_OURS else 99)
    turns = itertools.count()

    def call():
        turn = next(turns)
        keywords = {"coh": 1 + turn / 1000} if what == "keywords" else {}
        if what == "timing, by update()," and IS_OURS:
            data.update(timing={"stimulus": 1000 + turn % 1000})
        elif what != "keywords":
            for env in data.envs:
                env.unwrapped.timing["stimulus"] = 1000 + turn % 1000
        return data(**keywords)

    return Job(call, 6400)


def limit(task, dt):
    """The least that a batch can cost: filling its memory, and drawing as much noise as it holds."""
    from neurogym_fast._random.keyed_stream import fill_normals

    inputs, target = make_dataset(task, dt=dt)()
    # Values that are noise hardly ever repeat; those of fixation, cues and tuning curves do.
    sample = inputs[:, :16]
    counts = np.unique(sample, return_counts=True)[1]
    noisy = int(inputs.size * counts[counts <= 2].sum() / sample.size)

    def call():
        values, labels = np.empty(inputs.size, np.float32), np.empty_like(target)
        fill_normals(values[:noisy])
        values[noisy:].fill(0)
        labels.fill(0)

    return Job(call, 6400)


def by_hand(dt):
    """PerceptualDecisionMaking vectorised in NumPy, as a user would write it for this one task."""
    rng, cohs = np.random.default_rng(0), np.float32([0, 6.4, 12.8, 25.6, 51.2]) / 200
    start, stop, steps = 100 // dt, 2100 // dt, 2200 // dt
    trials = 6400 // steps

    def call():
        side = rng.integers(2, size=trials)
        evidence = cohs[rng.integers(5, size=trials)] * (1 - 2 * side).astype(np.float32)
        inputs, target = np.zeros((steps, trials, 3), np.float32), np.zeros((steps, trials), np.int64)
        noise = rng.standard_normal((stop - start, trials, 2), np.float32)
        noise *= np.float32(dt**-0.5)
        noise += np.stack([0.5 + evidence, 0.5 - evidence], axis=1)
        inputs[:start, :, 0], inputs[start:stop, :, 1:], target[stop:] = 1, noise, side + 1
        return inputs, target

    return Job(call, steps * trials)


def eager(task, method):
    env = make(task)
    env.seed(0)
    env.reset()
    space = env.action_space
    arguments = () if method == "new_trial" else (np.zeros(space.shape, space.dtype) if space.shape else 0,)
    function = getattr(env, method)

    def call():
        for _ in range(100):
            function(*arguments)

    return Job(call, 100)


def whole_trials(task, dt, count=4096):
    """Padded inputs and targets, a mask, the periods and the conditions."""
    if not IS_OURS:
        env = make(task, dt=dt)
        env.reset()
        return Job(lambda: collected(env, count), count)
    sample_trials, kwargs = import_module(LIBRARY).sample_trials, REQUIRED.get(task, {}) | {"dt": dt}

    def call():
        return sample_trials(task, count, env_kwargs=kwargs, threads=1).mask

    call()
    return Job(call, count)


def collected(env, count):
    """The loop that a NeuroGym user writes for whole trials."""
    obs, gts, trials, starts, ends = [], [], [], [], []
    for _ in range(count):
        trials.append(env.new_trial())
        task = env.unwrapped
        obs.append(task.ob)
        gts.append(task.gt)
        starts.append(dict(task.start_ind))
        ends.append(dict(task.end_ind))
    lengths = np.array([len(ob) for ob in obs])
    padded = []
    for arrays in (obs, gts):
        padded.append(np.zeros((lengths.max(), count, *arrays[0].shape[1:]), arrays[0].dtype))
        for i, array in enumerate(arrays):
            padded[-1][: len(array), i] = array
    return *padded, np.arange(lengths.max())[:, None] < lengths, trials, starts, ends


def training(task, dt, units, batches):
    """Train the network of the examples, from building the tasks on."""
    import torch
    from rnn import RNN, train

    torch.manual_seed(0)
    torch.optim.Adam(RNN(1, 1, 1).parameters())  # imports are not part of it
    notes = {}

    def call():
        data = make_dataset(task, dt=dt)
        network = RNN(data.env.observation_space.shape[0], units, data.env.action_space.n)
        notes["data"] = 100 * train(network, data, batches, log=len)

    return Job(call, batches, lambda: notes)


def jitted(task, dt, shape, durations, **kwargs):
    import brainstate
    import brainunit
    import jax
    from braintools import cogtask

    brainstate.environ.set(dt=dt * brainunit.ms)
    kwargs |= {f"t_{period}": time * brainunit.ms for period, time in durations.items()}
    source = getattr(cogtask, task)(seed=0, **kwargs)
    sample = jax.jit(lambda start: source.batch_sample(shape[1], start_index=start))
    if (found := list(sample(0)[0].shape)) != shape:
        raise ValueError(f"The inputs have shape {found}, not {shape}.")
    starts = itertools.count(0, shape[1])
    return Job(lambda: jax.block_until_ready(sample(next(starts))), shape[0] * shape[1])


def import_time(module, run):
    """In a fresh process. `run` only tells the repeats apart."""
    code = f"import time; t = time.perf_counter(); import {module}; print(time.perf_counter() - t)"
    return {"value": float(subprocess.check_output([sys.executable, "-c", code]))}


def memory(**kwargs):
    """Megabytes, from a fresh process: the peak beyond the imports, and its growth after warming up."""
    command = [sys.executable, __file__, json.dumps(kwargs)]
    return json.loads(subprocess.check_output(command))


def peak_megabytes():
    status = Path("/proc/self/status")
    if status.exists():  # on Linux, getrusage would report the peak of the parent process
        return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1e3
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def watch_memory(batches, **kwargs):
    make(kwargs["task"], dt=kwargs["dt"])
    import_module(f"{LIBRARY}.utils.data")
    imported = peak_megabytes()
    data = make_dataset(**kwargs)
    size = sum(array.nbytes for array in data()) / 1e6
    for number in range(batches):
        data()
        if number == batches // 10:
            warm = peak_megabytes()
    peak = peak_megabytes()
    return {"value": peak - imported, "beyond": peak - imported - size, "growth": peak - warm}


if __name__ == "__main__":
    print(json.dumps(watch_memory(**json.loads(sys.argv[1]))))
