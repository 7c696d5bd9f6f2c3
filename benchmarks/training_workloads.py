"""Feeding a training loop: PyTorch's through a thread, and JAX's from inside `lax.scan`."""

import itertools
from importlib import import_module

from vector_workloads import STEPS, actions_for, build, many
from workloads import LIBRARY, Job, make, make_dataset

BATCHES = 16  # in one scan


def waiting(task, dt, engine, prefetch, batches, threads):
    """Train the network of the examples on a TorchDataset. With `threads`, the process may use all cores."""
    import torch
    from rnn import RNN, train

    ngym, shares = import_module(LIBRARY), []
    data = ngym.Dataset(make(task, dt=dt), batch_size=64, seq_len=100, seed=0, threads=threads, engine=engine)
    items = iter(ngym.torch.TorchDataset(data, prefetch=prefetch))
    torch.manual_seed(0)
    network = RNN(data.env.observation_space.shape[0], 64, data.env.action_space.n)

    def call():
        network.requires_grad_(True)  # `train` ends by freezing it
        shares.append(train(network, lambda: [each.numpy() for each in next(items)], batches, log=len))

    call()  # compiling the task is not part of it
    return Job(call, batches, lambda: {"data": 100 * sum(shares[1:]) / len(shares[1:])})


def in_scan(function, inputs, units):
    """Time a scan that returns what `function` gives for each of the next `inputs()`."""
    import jax

    whole = jax.jit(lambda each: jax.lax.scan(lambda _, one: (None, function(one)), None, each)[1])
    jax.block_until_ready(whole(inputs()))
    return Job(lambda: jax.block_until_ready(whole(inputs())), units)


def scanned_batches(batch, length, **kwargs):
    next_batch = import_module(f"{LIBRARY}.jax").batch_fn(make_dataset(batch=batch, length=length, **kwargs))
    numbers = import_module("jax.numpy").arange(BATCHES)
    return in_scan(lambda _: next_batch(), lambda: numbers, BATCHES * batch * length)


def scanned_cogtask(task, dt, shape, durations, **kwargs):
    import brainstate
    import numpy as np
    from braintools import cogtask
    from brainunit import ms

    brainstate.environ.set(dt=dt * ms)
    source = getattr(cogtask, task)(seed=0, **kwargs, **{f"t_{key}": t * ms for key, t in durations.items()})
    steps, trials, _ = shape
    starts = (trials * np.arange(first, first + BATCHES) for first in itertools.count(0, BATCHES))

    def sample(start):
        batch = source.batch_sample(trials, start_index=start)
        if list(batch[0].shape) != shape:
            raise ValueError(f"The inputs have shape {batch[0].shape}, not {shape}.")
        return batch

    return in_scan(sample, starts.__next__, BATCHES * steps * trials)


def scanned_steps(task, count):
    """As for gymnax, the scan keeps all but the infos."""
    envs = many(lambda: build(task), count)
    reset, step = import_module(f"{LIBRARY}.jax").env_fns(envs)
    reset(0)
    actions = import_module("jax.numpy").asarray(actions_for(envs.single_action_space, count))
    return in_scan(lambda action: step(action)[:4], lambda: actions, STEPS * count)
