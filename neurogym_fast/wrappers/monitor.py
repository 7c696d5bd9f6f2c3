"""The wrapper that saves an agent's behaviour, trial by trial."""

from __future__ import annotations

import inspect
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gymnasium as gym

from neurogym_fast._base.errors import check_count, suggestion, unknown_name, warn
from neurogym_fast._base.layers import tasks_in
from neurogym_fast._task.uneven_info import with_plain_trial
from neurogym_fast.core import _ForwardingWrapper
from neurogym_fast.utils._period_watch import PeriodWatch
from neurogym_fast.utils._rollout import Agent, Recording, snapshot
from neurogym_fast.wrappers._monitor_config import monitor_config
from neurogym_fast.wrappers._monitor_folder import RunFolder, report
from neurogym_fast.wrappers._monitor_trials import add_row, match_to_trials, summarize
from neurogym_fast.wrappers._settings import TaskSettings

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence

    from matplotlib.figure import Figure

    from neurogym_fast.config import Config
    from neurogym_fast.wrappers.components import ActivationProbe


class Monitor(TaskSettings, _ForwardingWrapper):
    """Saves the outcome of every trial, evaluates agents, and draws what they do.

    Every `interval`, and on `close()`, the trials since the last file go to `trial_<N>.npz`, where N
    counts all trials so far. Building a Monitor resets the task, as in NeuroGym.

    Around a vector env, the result is a vector env that only saves and plots the files. They then have a
    column "env", and `interval` counts for each env.

    Args:
        env: The task, or a vector env.
        config: A Config, a dict or a TOML file. It takes the place of the keywords from `name` to `ext`.
        name: A name for this monitor.
        trigger: Whether `interval` counts "trial"s or "step"s. Files always end with a whole trial.
        interval: How many of them go into one file.
        verbose: Report a summary of each file.
        plot_create: Draw the first steps of each interval to `task_<N>.<ext>`.
        plot_steps: How many steps to draw.
        ext: The file type of those figures.
        step_fn: Called in place of `env.step`.
        save_dir: The folder for the files; by default a new one, `runs/<task>/<time>`. If it holds
            another run's files, this run gets a subfolder.
        **older: The earlier names folder, sv_per, sv_stp, sv_fig, num_stps_sv_fig and fig_type.

    Attributes:
        config: The settings in force, which are this monitor's own copy.
        data: The trials not yet saved: "action" and "reward" of the last step, "cum_reward", and every
            key of that step's `info`. As in `info`, "trial" describes the trial after the row's.
        data_eval: The trials of the latest `evaluate_policy`.
        num_tr: The number of trials recorded.
        cum_reward: The current trial's reward so far.
        activations: The probes that `record_activations` made, by name.
    """

    metadata = {
        "description": "Saves each trial's action, reward, ground truth and performance, and plots them.",
        "paper_link": None,
        "paper_name": None,
        "render_modes": [],
    }
    _sees_hidden_step = False

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        if cls is not Monitor or not isinstance(args[0] if args else kwargs.get("env"), gym.vector.VectorEnv):
            return super().__new__(cls)
        from neurogym_fast.wrappers._monitor_vector import VectorMonitor

        bound = inspect.signature(cls).bind(*args, **kwargs)
        bound.apply_defaults()
        given = dict(bound.arguments)
        env, source, older = (given.pop(name) for name in ("env", "config", "older"))
        if given.pop("step_fn") or given["plot_create"] or older.get("sv_fig"):
            raise TypeError("Around a vector env, Monitor takes no step_fn, and draws no figures of trials.")
        task = getattr(getattr(env.unwrapped, "_players", None), "env", env).unwrapped
        return VectorMonitor(env, monitor_config(source, type(task).__name__, older, **given))

    def __init__(
        self,
        env: Any,
        config: Config | Mapping[str, Any] | str | Path | None = None,
        name: str | None = None,
        trigger: str = "trial",
        interval: int = 1000,
        verbose: bool = True,
        plot_create: bool = False,
        plot_steps: int = 1000,
        ext: str = "png",
        step_fn: Callable[[Any], Any] | None = None,
        save_dir: str | Path | None = None,
        **older: Any,
    ) -> None:
        if not isinstance(env, gym.Env):
            raise TypeError(f"Monitor wraps one task, such as make('GoNogo-v0'), not {env!r}.")
        if step_fn is not None and not callable(step_fn):
            raise TypeError(f"step_fn must be a function like env.step, not {step_fn!r}.")
        super().__init__(env)
        self.step_fn = step_fn
        self.config = monitor_config(
            config,
            type(env.unwrapped).__name__,
            older,
            name=name,
            trigger=trigger,
            interval=interval,
            verbose=verbose,
            plot_create=plot_create,
            plot_steps=plot_steps,
            ext=ext,
            save_dir=save_dir,
        )
        if self.config.monitor.plot.create:
            from neurogym_fast.utils._plots.saving import check_extension

            check_extension(self.config.monitor.plot.ext)

        self.data: dict[str, list[Any]] = {"action": [], "reward": [], "cum_reward": [], "performance": []}
        self.data_eval: dict[str, Any] = {}
        self.activations: dict[str, ActivationProbe] = {}
        self.cum_reward = 0.0
        self.num_tr = 0
        if self.config.monitor.trigger == "step":
            self.t = 0  # steps since the last file; otherwise `t` is the task's clock
        self._figure: Recording | None = Recording()  # None from one figure until the next interval
        self._periods: tuple[str, ...] = ()
        self._watch = PeriodWatch(env)
        self.initial_ob = self._watched(env.reset)[0]
        self._seen = snapshot(self.initial_ob)
        self._folder = RunFolder(self.config)
        self.config.monitor.save_dir = self.config.monitor.save_dir or self.save_dir

    @property
    def save_dir(self) -> Path:
        """The folder that this run's files are in."""
        return self._folder.path

    @save_dir.setter
    def save_dir(self, folder: str | Path) -> None:
        self._folder.path = Path(folder).expanduser().resolve()

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None, **more: Any
    ) -> tuple[Any, dict[str, Any]]:
        """Reset the task. The trial under way is dropped, and the finished ones are kept."""
        self.cum_reward = 0.0
        ob, info = self._watched(super().reset, seed, {**(options or {}), **more})
        self._seen = snapshot(ob)
        if self._figure:
            self._figure.starts.add(len(self._figure))
        for probe in self.activations.values():
            probe.init_new_trial = probe.init_new_trial or probe.step > 0
        return ob, info

    def step(
        self, action: Any, collect_data: bool = True, record: bool = True
    ) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        """Take a step, and save a file if it ends a trial that completes an interval.

        Args:
            action: Passed to the task.
            collect_data: If false, the step stays out of the counts, files and figures.
            record: If false, the end of a trial does not open a new one in the activation probes.
        """
        settings = self.config.monitor
        drawing = collect_data and settings.plot.create and self._figure is not None
        if drawing:
            self._periods = self._watch.now()
        step = self.step_fn or self.env.step
        result = self._watch.during(step, action) if settings.plot.create else step(action)
        ob, reward, terminated, truncated, info = result
        self.cum_reward += reward
        if drawing:
            self.store_data(ob, action, reward, info)
        if settings.plot.create:
            self._seen = snapshot(ob)
        if collect_data and settings.trigger == "step":
            self.t += 1

        if info.get("new_trial"):
            cum_reward, self.cum_reward = self.cum_reward, 0.0
            for probe in self.activations.values() if record else ():
                probe.init_new_trial = True
            if collect_data:
                self.num_tr += 1
                add_row(
                    self.data, with_plain_trial(info), action=action, reward=reward, cum_reward=cum_reward
                )
                by_steps = settings.trigger == "step"
                if self.t >= settings.interval if by_steps else self.num_tr % settings.interval == 0:
                    self._save()
                    self._figure = self._figure or Recording()
        if drawing and len(self._figure or ()) >= settings.plot.step:
            self._draw()
        return ob, reward, terminated, truncated, info

    def close(self) -> None:
        """Save the trials and the figure of the unfinished interval, and close the task."""
        try:
            if self.data["reward"]:
                self._save()
            self._draw()
        finally:
            super().close()

    def reset_data(self) -> None:
        """Forget the trials that have not been saved."""
        self.data.update({name: [] for name in self.data})

    def store_data(self, obs: Any, action: Any, rew: float, info: dict[str, Any]) -> None:
        """Keep a step for the next figure, unless this interval's has been drawn. `step` calls this."""
        if self._figure is not None:
            self._figure.add(self._seen, self._periods, action, obs, rew, info)

    def _watched(self, call: Callable[..., Any], *args: Any) -> Any:
        return self._watch.during(call, *args) if self.config.monitor.plot.create else call(*args)

    def _save(self) -> None:
        self._folder.save_trials(self.data, self.num_tr, self.config.monitor.verbose)
        self.reset_data()
        if self.config.monitor.trigger == "step":
            self.t = 0

    def _draw(self) -> None:
        if not self._figure:
            return
        from neurogym_fast.utils._plots.runs import run_writer

        run, self._figure = self._figure, None
        plot = self.config.monitor.plot
        with run_writer(run, self.env, plot.title, plot.ext, self.config.plot) as (ext, write):
            self._folder.write(f"task_{self.num_tr:06d}.{ext}", write)

    def _arguments(self) -> dict[str, Any] | None:
        return None if self.step_fn else {"config": self.config.model_dump()}  # step_fn steps this very env

    def _for_batches(self) -> None:
        """A Dataset's copy never steps. It must not save the original's trials a second time."""
        self.reset_data()
        self._figure, self.activations = None, {}
        self.config.monitor.plot.create = False

    def evaluate_policy(
        self, num_trials: int = 100, model: Any = None, verbose: bool = True
    ) -> dict[str, Any]:
        """Reset the task and play it, leaving `data`, `num_tr` and the files as they are.

        As in NeuroGym, `num_trials + 1` trials are played. The result and the activation probes cover
        all but the last. `data_eval` covers all but the first, with each row's own "trial".

        Args:
            num_trials: The number of trials to report.
            model: Anything with Stable-Baselines3's `predict`; by default actions are random. A
                recurrent model starts each trial without memory.
            verbose: Report the progress every 1,000 trials.

        Returns:
            The lists "rewards" (of each trial's last step), "cum_rewards" and "performances";
            "mean_cum_reward" and "mean_performance"; and "mean_reward", which is the share of trials
            whose last reward is positive.
        """
        num_trials = check_count("num_trials", num_trials, minimum=0)
        agent = Agent(self.action_space, model)
        columns: dict[str, list[Any]] = {"action": [], "reward": []}
        ob, cum_rewards = self.reset()[0], []
        running = [probe for probe in self.activations.values() if not probe.paused]
        try:
            for trial in range(num_trials + 1):
                for probe in running if trial == num_trials else ():
                    probe.pause()
                ob, cum_reward = self._play_trial(agent, ob, columns)
                cum_rewards.append(cum_reward)
                if verbose and trial % 1000 == 999 and trial < num_trials:
                    report(f"Evaluated {trial + 1} of {num_trials} trials.")
        finally:
            for probe in running:
                probe.resume()
        self.data_eval = match_to_trials(columns)
        return summarize(columns, cum_rewards)

    def _play_trial(self, agent: Agent, ob: Any, columns: dict[str, list[Any]]) -> tuple[Any, float]:
        agent.forget()
        total = 0.0
        while True:
            action = agent(ob)
            ob, reward, _, _, info = self.step(action, collect_data=False)
            total += reward
            if "new_trial" not in info and not hasattr(tasks_in(self)[0], "new_trial"):
                raise TypeError(f"evaluate_policy needs a task with trials, but {self.env} reports none.")
            if info.get("new_trial"):
                add_row(columns, with_plain_trial(info), action=action, reward=reward)
                return ob, total

    def plot_training_history(
        self, figsize: tuple[float, float] = (12, 6), save_fig: bool = True, plot_performance: bool = True
    ) -> Figure | None:
        """Plot the mean reward of each saved file against trials. Without files, warn and return None.

        Args:
            figsize: Width and height in inches.
            save_fig: Also write `training_history.pdf` in `save_dir`.
            plot_performance: Add a panel of mean performance.
        """
        return self._folder.plot_history(self.config.env.name, figsize, save_fig, plot_performance)

    def record_activations(
        self, layer: Any, name: str | None = None, steps: int | None = None
    ) -> ActivationProbe:
        """Record a torch layer's output at each forward pass in evaluation mode, trial by trial.

        Args:
            layer: A linear, recurrent or activation layer.
            name: The probe's key in `activations`; by default the layer's class name.
            steps: Keep only the first `steps` of each trial.
        """
        from neurogym_fast.wrappers.components import ActivationProbe

        probe = ActivationProbe(layer, steps, name)
        if probe.name in self.activations:
            self.activations.pop(probe.name).probe._handle.remove()
            warn(f"The new probe {probe.name!r} replaces one of that name. Pass another name to keep both.")
        self.activations[probe.name] = probe
        return probe

    def plot_activations(
        self,
        name: str,
        population: str,
        figsize: tuple[float, float] | None = None,
        neurons: int | Sequence[int] | None = None,
        mean: bool = False,
        batch_dim: int | None = None,
    ) -> tuple[Figure, Any]:
        """Plot recorded activations against steps, one panel a neuron. Return the figure and its axes.

        Args:
            name: The probe.
            population: "output", or "hidden" or "cell" where the layer has them.
            figsize: Width and height in inches.
            neurons: One index or several; by default all.
            mean: Draw the mean over trials, in place of one line a trial.
            batch_dim: An axis of (trials, steps, ..., neurons) to average over.
        """
        from neurogym_fast.utils._plots.activations import draw_activations

        if name not in self.activations:
            known = ", ".join(self.activations) or "none"
            raise ValueError(
                f"Unknown probe {name!r}; record_activations has made {known}."
                + suggestion(name, self.activations)
            )
        history = self.activations[name].history
        if population not in history:
            raise unknown_name("population", population, "plot_activations", name, history)
        title = f"{name}: {population}"
        return draw_activations(history[population], title, figsize, neurons, mean, batch_dim)


Monitor.__new__.__wrapped__ = Monitor.__init__  # type: ignore[attr-defined]  # for `inspect.signature`
