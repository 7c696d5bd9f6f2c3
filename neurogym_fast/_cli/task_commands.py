"""The commands that look at a task. Their docstrings are their help."""

import contextlib
import inspect
import re
import time
from argparse import Namespace
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import Env
from gymnasium.envs.registration import load_env_creator

from neurogym_fast._base.layers import first_with, tasks_in
from neurogym_fast._legacy.imports import install_as_neurogym
from neurogym_fast.core import TrialEnv
from neurogym_fast.envs.collections import _COLLECTIONS, get_collection
from neurogym_fast.envs.registration import _find, all_envs
from neurogym_fast.utils._file_names import unreserved
from neurogym_fast.utils._task_names import build, creator_in_file, full_name, names_a_file

_EXPLAINED_COLUMNS = 16
_MOST_STEPS = 100  # for each trial that is asked for, since some envs have no trials
_WARM_UP_BATCHES = 30  # untimed, because the engine plans each path when it first meets it


def accept_neurogym_imports(task: str) -> None:
    """Let a user's file that was written for NeuroGym run unchanged."""
    if names_a_file(task):
        with contextlib.suppress(RuntimeError):
            install_as_neurogym()


def parameters_of(task: str) -> dict[str, inspect.Parameter]:
    """Return the parameters of what builds the task, with those of the classes that it passes keywords to."""
    accept_neurogym_imports(task)
    if names_a_file(task):
        creator: Any = creator_in_file(task)
    else:
        creator = _find(get_collection(task)[0] if full_name(task) in _COLLECTIONS else task).entry_point
        creator = load_env_creator(creator) if isinstance(creator, str) else creator
    found: dict[str, inspect.Parameter] = {}
    for each in map(attrgetter("__init__"), creator.__mro__) if isinstance(creator, type) else [creator]:
        with contextlib.suppress(TypeError, ValueError):  # compiled code has no signature
            found = {**inspect.signature(each).parameters, **found}
    return found


def file_stem(name: str) -> str:
    return unreserved(re.sub(r"[^\w.-]", "_", name.rpartition(":")[2]))


def _env(options: Namespace) -> Env:
    accept_neurogym_imports(options.task)
    return build(options.task, options.arguments)


def batches(options: Namespace) -> None:
    """Draw a Dataset's batches, and print their shapes and speed."""
    from neurogym_fast._datasets.dataset import Dataset

    dataset = Dataset(
        _env(options),
        batch_size=options.batch_size,
        seq_len=options.seq_len,
        seed=options.seed,
        threads=options.threads,
    )
    start = time.perf_counter()
    for _ in range(_WARM_UP_BATCHES):
        inputs, target = dataset()
        if time.perf_counter() - start > 2:
            break
    count, seconds, start = 0, 0.0, time.perf_counter()
    while count < options.batches if options.batches else seconds < 1:
        dataset()
        count, seconds = count + 1, time.perf_counter() - start
    rate = count / seconds
    print(f"task     {full_name(options.task)}")
    print(f"inputs   {inputs.shape} {inputs.dtype}")
    print(f"target   {target.shape} {target.dtype}")
    print(f"engine   {dataset.engine}" + (" (`explain` says why)" if dataset.engine == "eager" else ""))
    print(f"batches  {count:,} in {seconds:.2f} s")
    print(f"speed    {rate:,.1f} batches/s, {rate * options.batch_size * options.seq_len:,.0f} steps/s")


def list_tasks(options: Namespace) -> int:
    """Print the names of the built-in tasks and collections."""
    names = all_envs(options.tag, psychopy=True, contrib=True, collections=True)
    if options.collection:
        names = [name for name in get_collection(options.collection) if name in names]
    elif options.tag is None:
        names += _COLLECTIONS
    for name in names:
        print(name)
    return 0 if names else 1


def plot(options: Namespace) -> None:
    """Play a task, and save a figure of it."""
    from neurogym_fast.utils._plots.saving import check_extension
    from neurogym_fast.utils.plotting import plot_env

    env, name = _env(options), full_name(options.task)
    is_movie = len(env.observation_space.shape or ()) == 3
    path = Path(options.out or file_stem(name) + ".").expanduser()
    if path.suffix in ("", "."):
        path = path.with_name(path.name.rstrip(".") + (".gif" if is_movie else ".png"))
    check_extension(path.suffix)
    if is_movie != (path.suffix.lower() in (".gif", ".mp4")):
        kind = "movie: use .gif or .mp4" if is_movie else "figure: use .png, .pdf or .svg"
        raise ValueError(f"--out cannot end in {path.suffix}, because this task's plot is a {kind}.")
    first_with(env, "seed").seed(options.seed)
    env.action_space.seed(options.seed)
    length = {"num_steps": options.steps} if options.steps else {"num_trials": options.trials}
    action = "correct" if options.play_correct else None
    plot_env(env, def_act=action, name=name, fname=path, time_unit=options.time_unit, **length)
    print(f"Wrote {path if path.exists() else path.with_suffix('.gif')}")  # an MP4 needs ffmpeg


def check(options: Namespace) -> int:
    """Try a task on many trials, and report what would spoil a result."""
    from neurogym_fast._check import check_task

    report = check_task(
        lambda: _env(options), options.trials, seed=options.seed, latent=options.latent, ignore=options.ignore
    )
    report.task = full_name(options.task)
    print(report)
    return 0 if report else 1


def explain(options: Namespace) -> int:
    """Say whether a task's trials and steps are compiled and, if not, what to change."""
    env = _env(options)
    tasks = [task for task in tasks_in(env) if isinstance(task, TrialEnv)]
    if options.steps or not _has_batches(env):
        return _explain_steps(options, options.ir)
    status = _explain_trials(options)
    if all(task.step_rule is not None or type(task)._step is not TrialEnv._step for task in tasks):
        _explain_steps(options, False)
    return status


def _has_batches(env: Env) -> bool:
    """Whether trials have inputs and labels that do not depend on the agent."""
    from neurogym_fast._datasets.dataset import Dataset

    try:
        Dataset(env, batch_size=1, seed=0, restart="never", seq_len=1)()
    except TypeError:
        return False
    return True


def _explain_steps(options: Namespace, prints_program: bool) -> int:
    from neurogym_fast._compiler.stepping.printer import format_env_plan
    from neurogym_fast._compiler.tracer import debug_info
    from neurogym_fast.vector import make_vec
    from neurogym_fast.vector._traced import TracedEnvs

    name, rng, drawn, steps = full_name(options.task), np.random.default_rng(options.seed), 0, 0
    with debug_info.wanted(prints_program):
        envs = make_vec(_env(options), _EXPLAINED_COLUMNS)
        envs.reset(seed=options.seed)
        envs.action_space.seed(options.seed)
        rates = np.linspace(0, 1, _EXPLAINED_COLUMNS) ** 3  # of acting. Most envs wait, so trials go on
        while envs.engine == "compiled" and drawn < options.trials and steps < _MOST_STEPS * options.trials:
            actions, lowest = envs.action_space.sample(), getattr(envs.single_action_space, "start", None)
            if lowest is not None and actions.ndim == 1:
                actions = np.where(rng.random(len(rates)) < rates, actions, lowest)
            drawn, steps = drawn + envs.step(actions)[4]["new_trial"].sum(), steps + len(rates)
    if envs.engine == "eager":
        print(f"In a vector env, {name} runs in Python, which is slower.\n{envs.engine_reason}")
        return 1
    if prints_program and isinstance(envs._players, TracedEnvs):
        print(format_env_plan(envs._players.program.plan), end="\n\n")
    way = "its own code" if isinstance(envs._players, TracedEnvs) else "its step rule"
    print(f"In a vector env, {name} compiles: all {steps:,} steps came from {way}.")
    return 0


def _explain_trials(options: Namespace) -> int:
    from neurogym_fast._compiler.printer import format_plan
    from neurogym_fast._compiler.tracer import debug_info
    from neurogym_fast._datasets.dataset import Dataset
    from neurogym_fast._runtime.columns import TRIAL

    name = full_name(options.task)
    with debug_info.wanted(options.ir):
        dataset = Dataset(
            _env(options), batch_size=_EXPLAINED_COLUMNS, seed=options.seed, restart="never", seq_len=100
        )
        state = dataset._executor.state
        first, drawn = state.cursors[:, TRIAL].copy(), 0
        while drawn < options.trials:
            dataset()
            drawn = int(np.sum(state.cursors[:, TRIAL] - first))
    for plan in dataset._plans():
        if options.ir and plan.emitter.paths and 0 not in plan.looped:  # 0 is the outermost layer
            print(format_plan(plan), end="\n\n")
    if dataset.engine == "planned":
        print(f"{name} plans: all {drawn:,} trials came from the compiled plan.")
        return 0
    print(f"{name} does not plan, so its trials run in Python. They are the same trials, but slower.")
    print(dataset.engine_reason)
    return 1
