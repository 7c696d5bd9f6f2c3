"""A MkDocs hook that appends every registered task to gallery.md, with its parameters and a picture."""

import inspect
import io
import re
from collections.abc import Iterator
from typing import Any
from unittest import mock

import matplotlib.pyplot as plt
import numpy as np
from gymnasium.envs.registration import load_env_creator
from mkdocs.structure.files import File, Files

import neurogym_fast as ngym
from neurogym_fast.envs.collections import _COLLECTIONS
from neurogym_fast.envs.registration import _find
from neurogym_fast.utils import plot_env
from neurogym_fast.utils._correct_actions import correct_action

FAMILIES = {
    "": "Native tasks",
    "yang19": "The yang19 collection",
    "perceptualdecisionmaking": "The perceptualdecisionmaking collection",
    "contrib": "Contributed tasks",
    "psychopy": "Tasks with images",
}


def picture(env: Any, trials: int = 3) -> bytes:
    env.reset(seed=1, options={"no_step": True})
    if len(env.observation_space.shape) == 3:
        frames = env.unwrapped.ob
        figure, panels = plt.subplots(1, 5, figsize=(8, 2), layout="constrained")
        for panel, step in zip(panels, np.linspace(0, len(frames) - 1, 5).astype(int), strict=True):
            panel.imshow(frames[step])
            panel.set(title=f"{step * env.dt:g} ms", xticks=[], yticks=[])
    else:
        env.action_space.seed(1)
        is_known, has_periods = correct_action(env) is not None, bool(env.unwrapped.timing)
        figure = plot_env(
            env,
            num_steps=60,
            num_trials=trials if has_periods else None,
            def_act="correct" if is_known else None,
            name="",
            plot_performance=False,
            fig_kwargs={"figsize": (8, 4 if env.observation_space.shape < (40,) else 5)},
            time_unit="ms" if has_periods else "steps",
        )
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=90, bbox_inches="tight")
    plt.close(figure)
    return png.getvalue()


def described(builder: Any) -> tuple[str, dict[str, str]]:
    """Return the prose of a docstring, and what it says of each argument."""
    prose, *sections = re.split(r"^(Args|Attributes):\n", inspect.getdoc(builder) or "", flags=re.MULTILINE)
    listed = dict(zip(sections[::2], sections[1::2], strict=True)).get("Args", "")
    entries = re.findall(r"^    \**(\w+): (.*(?:\n {8}.*)*)", listed, re.MULTILINE)
    return prose.strip(), {name: " ".join(text.split()) for name, text in entries}


def shown(value: Any) -> str:
    is_function = inspect.isroutine(value)
    return "drawn by the task" if is_function else f"`{' '.join(repr(value).split())}`".replace("|", "\\|")


def defaults(task: str, builder: Any, cls: Any) -> dict[str, Any]:
    """Return the arguments of a task. A collection's function sets some of those of its class."""
    signature = inspect.signature(cls.__init__)
    with mock.patch.object(cls, "__init__", autospec=True, side_effect=cls.__init__) as constructor:
        ngym.make(task)
    given = signature.bind(*constructor.call_args.args, **constructor.call_args.kwargs)
    given.apply_defaults()
    own = {} if builder is cls else inspect.signature(builder).parameters
    found = {name: parameter.default for name, parameter in own.items()} | given.arguments
    return {name: value for name, value in found.items() if name not in ("self", "args", "kwargs")}


def entry(task: str, env: Any) -> Iterator[str]:
    builder, inner = load_env_creator(_find(task).entry_point), env.unwrapped
    yield from [f"### {task}", "", described(builder)[0], "", f"![Trials of {task}](gallery/{task}.png)", ""]
    yield f"Inputs: {env.observation_space.shape}. Actions: `{env.action_space}`."
    if periods := [f"{name} {shown(timing)}" for name, timing in inner.timing.items()]:
        yield f"Periods, in ms: {', '.join(periods)}."
    if isinstance(inner.rewards, dict) and inner.rewards:
        yield f"Rewards: {', '.join(f'{name} {shown(value)}' for name, value in inner.rewards.items())}."

    yield from ["", "| Argument | Default | Meaning |", "|---|---|---|"]
    meanings = described(type(inner))[1] | described(builder)[1]
    for name, default in defaults(task, builder, type(inner)).items():
        yield f"| `{name}` | {shown(default)} | {meanings.get(name, '')} |"
    yield ""


def on_files(files: Files, config: Any) -> Files:
    page = files.get_file_from_path("gallery.md")
    sections = {family: [f"## {title}", ""] for family, title in FAMILIES.items()}
    for name in _COLLECTIONS:
        path = f"collections/{name}.png"
        sections[name] += [f"All its tasks in one env, from `make_multitask({name!r})`:", ""]
        sections[name] += [f"![Trials of {name}]({path})", ""]
        files.append(File.generated(config, path, content=picture(ngym.make_multitask(name), trials=5)))
    for task in sorted(ngym.all_envs(psychopy=True, contrib=True, collections=True)):
        env = ngym.make(task)
        sections[task.rpartition(".")[0]] += entry(task, env)
        files.append(File.generated(config, f"gallery/{task}.png", content=picture(env)))
    page.content_string += "\n" + "\n".join(line for lines in sections.values() for line in lines)
    return files
