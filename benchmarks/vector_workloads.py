"""Stepping many envs: ours, NeuroGym's in a SyncVectorEnv, and those of gymnax and EnvPool."""

import sys
import tempfile
from importlib import import_module

import numpy as np
from workloads import IS_OURS, LIBRARY, REQUIRED, Job, make

STEPS = 64  # in one call
RARE = 0.02  # the share of random actions from an agent that otherwise fixates


def actions_for(space, count, share=1.0):
    """Return the actions of each step. This share of them is random, and the others are 0."""
    rng, shape = np.random.default_rng(0), (STEPS, count, *space.shape)
    drawn = rng.uniform(0, 1, shape) if space.shape else rng.integers(space.n, size=shape)
    return (drawn * (rng.random(shape) < share)).astype(space.dtype)


def stepping(envs, share):
    envs.reset(seed=0)
    return steps_of(envs, actions_for(envs.single_action_space, envs.num_envs, share))


def steps_of(envs, table):
    actions = list(table)

    def call():
        for action in actions:
            envs.step(action)

    call()
    return Job(call, STEPS * table.shape[1], lambda: {"engine": getattr(envs, "engine", None)})


def many(build, count, **options):
    if IS_OURS:
        return import_module(LIBRARY).make_vec(build, count, **options)
    return import_module("gymnasium.vector").SyncVectorEnv([build] * count)


def registered(task, count):
    """Agents mostly fixate, so most trials reach their end."""
    envs = many(task, count, **REQUIRED.get(task, {})) if IS_OURS else many(lambda: make(task), count)
    return stepping(envs, RARE)


def build(task, wrappers=()):
    """Build a registered task, or "user:Name" from tests/user_steps.py."""
    env = import_module("user_steps").ENVS[task[5:]]() if task.startswith("user:") else make(task)
    for name in wrappers:
        env = getattr(import_module(f"{LIBRARY}.wrappers"), name)(env)
    return env


def own_step(task, count, wrappers=(), monitor=False, own_odds=False, **options):
    """Agents mostly fixate if the task has a period for that. Otherwise they act at random."""
    envs = many(lambda: build(task, wrappers), count, **options)
    if own_odds:
        envs.set_attr("p", list(np.random.default_rng(0).random((count, 2))))
    folder = tempfile.TemporaryDirectory()
    if monitor:
        envs = import_module(f"{LIBRARY}.wrappers").Monitor(envs, save_dir=folder.name, verbose=False)
    envs.folder = folder  # which is removed with the envs
    return stepping(envs, RARE if "fixation" in build(task).unwrapped.timing else 1)


def one_rule(task, count, written):
    """A task under the commonest step rule, or with that rule `written` out as its `_step`."""
    ngym, users = import_module(LIBRARY), import_module("user_steps")
    rule = import_module(f"{LIBRARY}.step_rules").FixateThenChoose(hold="fixation", respond="decision")
    step = users.Choice._step if written else ngym.TrialEnv._step
    task_class = type("Task", (type(build(task).unwrapped),), {"step_rule": rule, "_step": step})
    return stepping(many(task_class, count), RARE)


def meta_rl(task, updates):
    """Train the example's network on its `task`, from building the envs on."""
    for name in ("", ".core"):  # the lines that a user changes
        sys.modules[f"neurogym_fast{name}"] = import_module(LIBRARY + name)
    example, torch = import_module("meta_rl"), import_module("torch")
    torch.manual_seed(0)
    torch.optim.Adam(example.ActorCritic().parameters())  # imports are not part of it
    return Job(lambda: example.train(many(getattr(example, task), 256), updates), updates)


def gymnax_bandit(count, scan):
    """BernoulliBandit-misc under `jit` and `vmap`. Its keys are split inside the compiled function."""
    import gymnax
    import jax

    env, params = gymnax.make("BernoulliBandit-misc")
    key = jax.random.key(0)
    _, state = jax.vmap(env.reset, (0, None))(jax.random.split(key, count), params)
    actions = jax.numpy.asarray(np.random.default_rng(0).integers(2, size=(STEPS, count)))

    def step(carry, action):
        key, own = jax.random.split(carry[0])
        ob, state, *outcome, _ = jax.vmap(env.step, (0, 0, 0, None))(
            jax.random.split(own, count), carry[1], action, params
        )
        return (key, state), (ob, *outcome)

    one, each = jax.jit(step), list(actions)
    whole = jax.jit(lambda carry: jax.lax.scan(step, carry, actions))
    carry = one((key, state), each[0])[0]

    def call():
        nonlocal carry
        if scan:
            carry, _ = jax.block_until_ready(whole(carry))
        else:
            for action in each:
                carry, _ = jax.block_until_ready(one(carry, action))

    call()
    return Job(call, STEPS * count)


def envpool_env(name, count):
    envs = import_module("envpool").make_gymnasium(name, num_envs=count, num_threads=1)
    envs.reset()
    return steps_of(envs, actions_for(envs.action_space, count))
