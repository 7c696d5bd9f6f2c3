"""Plots of tasks, of agents that play them, and of Monitor's files. None needs a display."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from neurogym_fast._base.errors import check_choice, check_count, check_number, unknown_name, warn
from neurogym_fast._base.layers import inner_envs, tasks_in
from neurogym_fast._datasets.resolver import as_env
from neurogym_fast._datasets.trial_batch import TrialBatch
from neurogym_fast.config.components import PlotConfig
from neurogym_fast.utils import _monitor_files as files
from neurogym_fast.utils._plots.figure import draw_timeline
from neurogym_fast.utils._plots.movie import Movie
from neurogym_fast.utils._plots.runs import draw, timeline_of, timeline_of_trials
from neurogym_fast.utils._plots.saving import finish
from neurogym_fast.utils._plots.style import label, literal
from neurogym_fast.utils._plots.timeline import Timeline, as_observations
from neurogym_fast.utils._rollout import first_env, play

__all__ = [
    "fig_",
    "order_by_suffix",
    "order_by_sufix",
    "plot_env",
    "plot_env_1dbox",
    "plot_env_3dbox",
    "plot_rew_across_training",
    "plot_trials",
    "put_together_files",
    "run_env",
    "visualize_run",
]

_Path = str | os.PathLike[str]


def plot_env(
    env: Any,
    num_steps: int = 200,
    num_trials: int | None = None,
    def_act: Any = None,
    model: Any = None,
    name: str | None = None,
    legend: bool = True,
    ob_traces: Sequence[str] | None = None,
    fig_kwargs: dict[str, Any] | None = None,
    fname: _Path | None = None,
    plot_performance: bool = True,
    plot_config: PlotConfig | None = None,
    *,
    time_unit: str = "steps",
) -> Figure:
    """Reset a task, play it, and draw the run. Observations that are images become a movie.

    Each step shows an observation, the action that answered it, and that step's ground truth and reward.

    Args:
        env: A task, its id, a collection's name, a list of tasks, or a Stable-Baselines3 VecEnv, of which
            the first env is drawn.
        num_steps: How many steps to play.
        num_trials: Play this many trials instead.
        def_act: Take this action at every step, or with "correct" the right one. By default actions are
            random.
        model: Take the actions of anything with Stable-Baselines3's `predict`. A recurrent model starts
            each trial without memory, and its hidden state gets a panel.
        name: The title; by default the task's name.
        legend: Show the legends.
        ob_traces: A label for each channel, to draw them as lines in place of a heat map.
        fig_kwargs: Keywords for `matplotlib.pyplot.subplots`, such as `figsize`.
        fname: Save to this file, and close the figure. Without a known extension, ".png" is added, or
            ".mp4" for a movie.
        plot_performance: Show the panel of performance.
        plot_config: Fonts and legends; by default `neurogym_fast.config.config.plot`.
        time_unit: "steps", or "ms" for an axis in milliseconds.
    """
    if isinstance(env, str) and name is None:
        name = env
    env = as_env(env) if isinstance(env, str | list | tuple) else env
    in_ms = _is_in_ms(time_unit)
    timeline = timeline_of(play(env, num_steps, num_trials, def_act, model), first_env(env))
    if in_ms:
        timeline.dt = _one_dt({getattr(task, "dt", None) for task in tasks_in(first_env(env))})
    if not plot_performance:
        timeline.performance = None
    title = _name_of(first_env(env)) if name is None else name
    drawing = draw(
        timeline, title, legend=legend, traces=ob_traces, fig_kwargs=fig_kwargs, config=plot_config
    )
    return finish(drawing, fname)


def plot_trials(
    batch: TrialBatch,
    trials: int | Sequence[int] = 4,
    outputs: Any = None,
    *,
    env: Any = None,
    name: str = "",
    legend: bool = True,
    ob_traces: Sequence[str] | None = None,
    fig_kwargs: dict[str, Any] | None = None,
    fname: _Path | None = None,
    plot_config: PlotConfig | None = None,
    time_unit: str = "steps",
) -> Figure:
    """Draw some trials of a batch one after the other, with their periods and ground truth.

    Args:
        batch: What `sample_trials` or a `TrialDataset` returned.
        trials: How many of its first trials to draw, or a list of their positions.
        outputs: A model's actions for the whole batch, shaped like `batch.gt`, or its scores for each action.
            "correct" draws the ground truth as the actions.
        env: The task, its id or the collection, for the names of tasks, channels and actions.

    The other arguments are those of `plot_env`.
    """
    if not isinstance(batch, TrialBatch):
        raise TypeError(f"batch must be a TrialBatch from sample_trials, not a {type(batch).__name__}.")
    if np.ndim(trials) == 0:
        trials = range(min(check_count("trials", trials), len(batch)))
    chosen = np.asarray(trials)
    if (
        chosen.ndim != 1
        or not chosen.size
        or chosen.dtype.kind not in "iu"
        or not np.all((-len(batch) <= chosen) & (chosen < len(batch)))
    ):
        raise ValueError(
            f"trials must be a count, or positions among the batch's {len(batch)}, not {trials!r}."
        )
    timeline = timeline_of_trials(batch, chosen.tolist(), outputs, as_env(env))
    if _is_in_ms(time_unit):
        timeline.dt = _one_dt({batch.dt})
    drawing = draw(timeline, name, legend=legend, traces=ob_traces, fig_kwargs=fig_kwargs, config=plot_config)
    return finish(drawing, fname)


def _is_in_ms(time_unit: str) -> bool:
    return check_choice("time_unit", time_unit, ("steps", "ms")) == "ms"


def _one_dt(found: set[Any]) -> float:
    if len(found) > 1 or None in found:
        raise ValueError(
            "An axis in milliseconds needs tasks that all have the same dt. Draw these in steps."
        )
    return found.pop()


def _name_of(env: Any) -> str:
    """Name the task, or the wrapper that holds several."""
    while len(inner := inner_envs(env)) == 1:
        env = inner[0]
    return type(env).__name__


def run_env(
    env: Any, num_steps: int = 200, num_trials: int | None = None, def_act: Any = None, model: Any = None
) -> dict[str, Any]:
    """Reset a task and play it, with the arguments of `plot_env`.

    Returns:
        "initial_ob", which the first action answered, and one entry a step in each of: "ob", the
        observation after the action; "ob_cum", its sum since the last trial ended; "actions"; "rewards";
        "gt", or 0 if the task has none; "perf" and "actions_end_of_trial", which are -1 except on a
        trial's last step; and "states", an LSTM's cell and hidden units side by side, or None.
    """
    run = play(as_env(env) if isinstance(env, str) else env, num_steps, num_trials, def_act, model)
    ob = np.array(run.ob, float)
    trials = np.split(ob, np.flatnonzero(run.ends) + 1)
    ob_cum = np.concatenate([trial.cumsum(axis=0) for trial in trials])
    ob_cum[: len(trials[0])] += run.seen[0]
    is_lstm = all(len(parts) == 2 for parts in run.memory)
    return {
        "ob": ob,
        "ob_cum": ob_cum,
        "rewards": run.rewards,
        "actions": run.actions,
        "perf": run.performance,
        "actions_end_of_trial": [a if end else -1 for a, end in zip(run.actions, run.ends, strict=True)],
        "gt": [0 if gt is None else gt for gt in run.gt],
        "states": np.array([np.concatenate(parts[::-1]) for parts in run.memory]) if is_lstm else None,
        "initial_ob": run.seen[0],
    }


def visualize_run(
    ob: Any,
    actions: Any,
    gt: Any = None,
    rewards: Any = None,
    performance: Any = None,
    states: Any = None,
    legend: bool = True,
    ob_traces: Sequence[str] | None = None,
    name: str = "",
    fname: _Path | None = None,
    fig_kwargs: dict[str, Any] | None = None,
    env: Any = None,
    initial_ob: Any = None,
    trial_starts: Iterable[int] | None = None,
    plot_config: PlotConfig | None = None,
) -> Figure:
    """Draw what `step` returned, as `run_env` gives it. The arguments are those of `plot_env_1dbox`.

    Here `ob[i]` is the observation after `actions[i]`, so it is drawn one step later. The first step
    shows `initial_ob`, or else `ob[0]`.
    """
    ob = as_observations(ob)
    first = ob[:1] if initial_ob is None else np.asarray(initial_ob)
    if first.size != ob[0].size:
        raise ValueError(f"initial_ob must have shape {ob.shape[1:]}, like a step of ob, not {first.shape}.")
    seen = np.concatenate([first.reshape(ob[:1].shape), ob[:-1]])
    timeline = _timeline(seen, actions, gt, rewards, performance, states, trial_starts, env)
    drawing = draw(timeline, name, legend=legend, traces=ob_traces, fig_kwargs=fig_kwargs, config=plot_config)
    return finish(drawing, fname)


def plot_env_1dbox(
    ob: Any,
    actions: Any,
    gt: Any = None,
    rewards: Any = None,
    performance: Any = None,
    states: Any = None,
    legend: bool = True,
    ob_traces: Sequence[str] | None = None,
    name: str = "",
    fname: _Path | None = None,
    fig_kwargs: dict[str, Any] | None = None,
    env: Any = None,
    trial_starts: Iterable[int] | None = None,
    plot_config: PlotConfig | None = None,
) -> Figure:
    """Draw arrays whose rows are the same steps. Arguments not listed here are those of `plot_env`.

    Args:
        ob: Observations, (steps, channels).
        actions: The action that answered each.
        gt: The ground truth of each step.
        rewards: The reward of each step.
        performance: A trial's score on its last step, and -1 elsewhere.
        states: An LSTM's cell and hidden units, side by side. The second half is drawn.
        env: The task, for the names of its channels, actions and rewards.
        trial_starts: The first step of each trial, counted from 1.
    """
    timeline = _timeline(ob, actions, gt, rewards, performance, states, trial_starts, env)
    return finish(draw_timeline(timeline, name, legend, ob_traces, fig_kwargs, plot_config), fname)


def _timeline(
    ob: Any, actions: Any, gt: Any, rewards: Any, performance: Any, states: Any, starts: Any, env: Any
) -> Timeline:
    rows = [] if starts is None else [step - 1 for step in starts]
    timeline = Timeline(ob, actions, gt, rewards, performance, states, rows, env=first_env(env))
    if states is not None:
        timeline.activity = timeline.activity[:, timeline.activity.shape[1] // 2 :]
    return timeline


def plot_env_3dbox(ob: Any, fname: _Path | None = "", env: Any = None) -> Figure:
    """Play images of shape (steps, height, width[, colours]) as a movie, at the `dt` of `env`.

    With `fname`, save it as a GIF if the name ends so, and else as an MP4, which needs ffmpeg.
    """
    return finish(Movie(Timeline(ob, env=first_env(env))), fname)


def plot_rew_across_training(
    folder: _Path,
    window: float = 500,
    ax: Axes | None = None,
    fkwargs: dict[str, Any] | None = None,
    ytitle: str = "",
    legend: bool = False,
    zline: bool = False,
    metric_name: str = "reward",
) -> None:
    """Plot the running mean of a column of Monitor's files.

    Args:
        folder: The Monitor's `save_dir`.
        window: The number of trials to average, or, below 1, their share of all trials.
        ax: Where to draw. By default a new figure, saved as `mean_<metric_name>_across_training.png`.
        fkwargs: Keywords for the line, such as `label`.
        ytitle: The label of the y axis.
        legend: Show a legend.
        zline: Mark zero.
        metric_name: The column.
    """
    check_number("window", window)
    if not (paths := files.data_files(folder)):
        warn(f"{folder} holds no files of a Monitor, so there is nothing to plot.")
        return
    metric = files.join_columns([files.load_columns(path, ["reward", metric_name]) for path in paths])
    if metric_name not in metric:
        with np.load(paths[0]) as file:
            raise unknown_name("column", metric_name, "plot_rew_across_training", paths[0].name, file.files)
    values = metric[metric_name]
    size = max(1, int(len(values) * window)) if window < 1 else check_count("window", window)
    if values.ndim != 1 or size > len(values):
        raise ValueError(
            f"A window of {size} needs one {metric_name} a trial for at least as many trials, but the "
            f"files give shape {values.shape}."
        )
    panel = plt.subplots(figsize=(8, 8))[1] if ax is None else ax
    style = {"c": "tab:blue"} if fkwargs is None else fkwargs
    panel.plot(np.convolve(values, np.full(size, 1 / size), "valid"), **style)
    panel.set_xlabel("Trials")
    panel.set_ylabel(label(ytitle) or f"Mean {literal(metric_name)} over {size} trials")
    if zline:
        panel.axhline(0, color="black", linestyle=":")
    if legend:
        panel.legend()
    if ax is None:
        path = paths[0].with_name(f"mean_{metric_name.replace('/', '_')}_across_training.png")
        figure: Any = panel.figure
        files.write_atomically(path, lambda to: figure.savefig(to, format="png"), replace=True)


def put_together_files(folder: _Path) -> dict[str, np.ndarray]:
    """Join a Monitor's files in order, save the result there as `bhvr_data_all.npz`, and return it.

    The column "trial" is pickled, so use this only on files that you trust.
    """
    data = files.join_columns([files.load_columns(path) for path in files.data_files(folder)])
    if data:
        path = Path(folder).expanduser() / "bhvr_data_all.npz"
        files.write_atomically(path, lambda to: files.save_columns(to, data), replace=True)
    return data


def order_by_suffix(file_list: Iterable[_Path]) -> list[Any]:
    """Sort file names such as "trial_200.npz" by the number at their end."""

    def number(name: _Path) -> tuple[int, str]:
        suffix = Path(name).stem.rpartition("_")[2]
        if not suffix.isdecimal():
            raise ValueError(f"The name {str(name)!r} must end in a number, as 'trial_200.npz' does.")
        return int(suffix), str(name)

    return sorted(file_list, key=number)


fig_ = visualize_run
order_by_sufix = order_by_suffix
