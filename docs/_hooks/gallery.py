"""A MkDocs hook that appends every registered task to gallery.md, with its parameters and a picture."""

import inspect
import io
import re
from collections.abc import Iterator
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from gymnasium.envs.registration import load_env_creator
from mkdocs.structure.files import File, Files

import neurogym_fast as ngym
from neurogym_fast.envs.registration import _find
from neurogym_fast.utils import plot_env

FAMILIES = {
    "": "Native tasks",
    "yang19": "The yang19 collection",
    "perceptualdecisionmaking": "The perceptualdecisionmaking collection",
    "contrib": "Contributed tasks",
    "psychopy": "Tasks with images",
}


def picture(env: Any) -> bytes:
    env.reset(seed=0, options={"no_step": True})
    if len(env.observation_space.shape) == 3:
        frames = env.unwrapped.ob
        figure, panels = plt.subplots(1, 5, figsize=(8, 2), layout="constrained")
        for panel, step in zip(panels, np.linspace(0, len(frames) - 1, 5).astype(int), strict=True):
            panel.imshow(frames[step])
            panel.set(title=f"{step * env.dt:g} ms", xticks=[], yticks=[])
    else:
        has_labels = getattr(env.unwrapped, "gt", None) is not None
        length = {"num_trials": 2, "def_act": np.zeros(env.action_space.shape, env.action_space.dtype)[()]}
        figure = plot_env(
            env,
            **length if has_labels else {"num_steps": 60},
            name="",
            plot_performance=False,
            fig_kwargs={"figsize": (8, 4)},
        )
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=90)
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


def entry(task: str, env: Any) -> Iterator[str]:
    builder, inner = load_env_creator(_find(task).entry_point), env.unwrapped
    yield from [f"### {task}", "", described(builder)[0], "", f"![Trials of {task}](gallery/{task}.png)", ""]
    yield f"Inputs: {env.observation_space.shape}. Actions: `{env.action_space}`."
    if periods := [f"{name} {shown(timing)}" for name, timing in inner.timing.items()]:
        yield f"Periods, in ms: {', '.join(periods)}."
    if isinstance(inner.rewards, dict) and inner.rewards:
        yield f"Rewards: {', '.join(f'{name} {shown(value)}' for name, value in inner.rewards.items())}."

    yield from ["", "| Argument | Default | Meaning |", "|---|---|---|"]
    # A collection's function passes its keywords on to a class, and sets some of them itself.
    own = inspect.signature(builder.__init__ if inspect.isclass(builder) else builder).parameters
    parameters = {**own, **inspect.signature(type(inner).__init__).parameters, **own}
    meanings = described(type(inner))[1] | described(builder)[1]
    for name, parameter in parameters.items():
        if name != "self" and parameter.kind is not parameter.VAR_KEYWORD:
            is_passed_on = name not in own and name not in ("timing", "rewards", "sigma")
            default = getattr(inner, name, parameter.default) if is_passed_on else parameter.default
            yield f"| `{name}` | {shown(default)} | {meanings.get(name, '')} |"
    yield ""


def on_files(files: Files, config: Any) -> Files:
    page = files.get_file_from_path("gallery.md")
    sections = {family: [f"## {title}", ""] for family, title in FAMILIES.items()}
    for task in sorted(ngym.all_envs(psychopy=True, contrib=True, collections=True)):
        env = ngym.make(task)
        sections[task.rpartition(".")[0]] += entry(task, env)
        files.append(File.generated(config, f"gallery/{task}.png", content=picture(env)))
    page.content_string += "\n" + "\n".join(line for lines in sections.values() for line in lines)
    return files
