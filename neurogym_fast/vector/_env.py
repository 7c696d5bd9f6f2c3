"""The vector env: its arguments, episodes and autoreset, on either Gymnasium."""

import math
import pickle
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any, Literal

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import batch_space, iterate

from neurogym_fast._base.errors import check_choice, check_count, check_version, warn
from neurogym_fast._base.layers import first_with, layers_in
from neurogym_fast._batch.checkpoints import Mismatch
from neurogym_fast._batch.json_state import pickled
from neurogym_fast._datasets import progress
from neurogym_fast._datasets.progress import Progress, Stage
from neurogym_fast._datasets.resolver import EnvSource, as_env
from neurogym_fast.envs._arguments import without_idle_render_mode
from neurogym_fast.vector import _infos, _limits, _seeds, _updates
from neurogym_fast.vector._attributes import values_for
from neurogym_fast.vector._compiled import CompiledEnvs
from neurogym_fast.vector._details import Details
from neurogym_fast.vector._episode_ends import EpisodeEnds
from neurogym_fast.vector._infos import IS_OLD, MODES, Info
from neurogym_fast.vector._layers import NotCompilable, copy_of, has_plain_reset, scratch_copy
from neurogym_fast.vector._singles import Options, Singles, Step
from neurogym_fast.vector._traced import TracedEnvs, check_distinct

Players = CompiledEnvs | TracedEnvs | Singles
_MODE_NAMES = {"nextstep": "NextStep", "samestep": "SameStep", "disabled": "Disabled"}
_ROWS_KEPT = 4  # of observations, for each env: two bounds of the space, and those of two steps

_FORMAT, _VERSION = "neurogym_fast.TrialVectorEnv", 1
_RUNNING = "_players", "_seeds", "_apart", "_steps", "_trials", "_resting"
_MANY = 10_000  # envs. Fewer are quickly built, and their first trial shows whether all will fit


def make_vec(
    env: EnvSource | Sequence[Callable[..., gym.Env]],
    num_envs: int = 1,
    *,
    max_episode_steps: int | None = None,
    max_episode_trials: int | None = None,
    autoreset_mode: Any = None,
    engine: Literal["auto", "compiled", "eager"] = "auto",
    threads: int = 1,
    details: bool = False,
    **kwargs: Any,
) -> "TrialVectorEnv":
    """Return a Gymnasium vector env of `num_envs` independent copies of a task.

    Args:
        env: A task's id, an env with its wrappers (which is copied), or a class or function that builds one.
            With a collection's name such as "yang19", or a list of tasks, each trial is of one of those.
            A list of classes or functions has one for each env, as for Gymnasium's SyncVectorEnv.
        num_envs: The number of copies: at most 2**24, or 2**20 on the eager engine.
        max_episode_steps: Report `truncated` after this many steps.
        max_episode_trials: Report `truncated` after this many trials. Without a limit, most tasks never end.
        autoreset_mode: "next_step", "same_step", "disabled" or Gymnasium's `AutoresetMode`. The default is
            that of the installed Gymnasium: "same_step" in 0.29, and "next_step" from 1.0.
        engine: "auto" steps all envs in one compiled call if the task allows it, and otherwise env by env.
            "compiled" raises an error in that case. "eager" always steps env by env.
        threads: The threads that step compiled envs. The results are the same.
        details: Also report in `info` the "period" that each env is in, and the "conditions" of each trial
            that ends.
        **kwargs: The arguments of the task.
    """
    if isinstance(env, gym.Env):
        if kwargs := without_idle_render_mode(None, kwargs):
            raise TypeError(
                f"env is already built, so {', '.join(kwargs)} can have no effect. Pass it to make()."
            )
    elif not isinstance(env, str | list | tuple) and not callable(env):
        raise TypeError(
            f"env must be a task's id, an env from make(), a list of those or a function that builds one, "
            f"not {env!r}."
        )

    sources: Any = env
    is_each = isinstance(env, list | tuple) and any(
        callable(each) and not isinstance(each, gym.Env) for each in env
    )
    if is_each and num_envs not in (1, len(sources)):
        raise ValueError(f"env has a function for each of {len(sources)} envs, but num_envs is {num_envs}.")

    def build(number: int = 0) -> gym.Env:
        source = sources[number] if is_each else env
        built = as_env(copy_of(source) if isinstance(source, gym.Env | list | tuple) else source, kwargs)
        return Details(built) if details else built

    count = len(sources) if is_each else num_envs
    likeness = "same" if isinstance(env, gym.Env) else "unknown"
    if is_each and any(each is not sources[0] for each in sources):
        likeness = "different"
    limits = max_episode_steps, max_episode_trials
    return TrialVectorEnv(build, count, *limits, autoreset_mode, engine, threads=threads, likeness=likeness)


class TrialVectorEnv(VectorEnv):
    """What `make_vec` returns. Each call gives new arrays, which the caller may keep or change.

    `info` always has the arrays "new_trial", "gt" and "performance". As in Gymnasium, "_gt" and the like
    say for which envs the entry is valid.
    """

    _resets_itself, _threads = True, 1
    _apart: Sequence[_seeds.Source] = ()  # of the envs that do not follow `_seeds`
    _progress: Progress | None = None  # of its curriculum

    def __init__(
        self,
        build: Callable[..., Any],
        num_envs: int,
        max_episode_steps: int | None,
        max_episode_trials: int | None,
        autoreset_mode: Any,
        engine: str,
        *,
        threads: int = 1,
        likeness: str = "unknown",
    ) -> None:
        self._threads = check_count("threads", threads)
        self.num_envs = count = _limits.check_num_envs(num_envs)
        self._max_steps = _limit("max_episode_steps", max_episode_steps)
        self._max_trials = _limit("max_episode_trials", max_episode_trials)
        mode = _mode_name(autoreset_mode)
        self._same_step, self._resets_itself = mode == "SameStep", mode != "Disabled"
        check_choice("engine", engine, ("auto", "compiled", "eager"))
        first = build()
        _check_size(first, count, engine)
        if IS_OLD:
            super().__init__(count, first.observation_space, first.action_space)  # type: ignore[call-arg]
        self.single_observation_space, self.single_action_space = first.observation_space, first.action_space
        self.observation_space = batch_space(first.observation_space, count)
        self.action_space = batch_space(first.action_space, count)
        self._seeds: np.random.SeedSequence | None = None
        self._steps, self._trials = np.zeros(count, np.int64), np.zeros(count, np.int64)
        self._resting: np.ndarray | None = None  # the envs whose episode is over, and has not begun anew
        self._players = self._choose_players(
            first, build if likeness == "different" else lambda _: build(), engine, likeness
        )
        self._adopt_players()
        is_eager = isinstance(self._players, Singles)
        self.render_mode = first.render_mode if is_eager else None
        self.metadata = {
            **first.metadata,
            "render_modes": first.metadata.get("render_modes", []) if is_eager else [],
            "autoreset_mode": MODES(mode) if MODES else mode,
        }

    def _hand_over(self, players: TracedEnvs) -> None:
        self._players = players

    def _compile(self, first: Any, build: Callable[[int], Any], likeness: str) -> CompiledEnvs | TracedEnvs:
        """Return envs that follow their step rules if they can, which is quickest, or else their own code."""
        ruled = partial(CompiledEnvs, first, self.action_space)
        with suppress(NotCompilable):
            if likeness != "different":
                return ruled()
        traced = TracedEnvs.compiled(
            first, self.action_space, (self._max_steps, self._max_trials), self._threads
        )
        are_alike = likeness == "same" or traced.take_differences(build, of_all=likeness == "different")
        with suppress(NotCompilable):
            if likeness == "different" and are_alike:
                return ruled()
        return traced

    def _choose_players(self, first: Any, build: Callable[[int], Any], engine: str, likeness: str) -> Players:
        build_once = cache(lambda number: build(number) if number else first)
        compiled = _try_to(partial(self._compile, first, build_once, likeness), engine)
        if not isinstance(compiled, str):
            return compiled
        _limits.check_eager(self.num_envs, compiled)
        check_distinct(*(envs := list(map(build_once, range(self.num_envs)))))
        limits = self._max_steps, self._max_trials
        ends = EpisodeEnds(*limits, self._steps, self._trials) if any(limits) else None
        return Singles(envs, self.action_space, compiled, ends)

    @property
    def engine(self) -> Literal["compiled", "eager"]:
        """ "compiled" if trials and steps run without Python, and "eager" otherwise."""
        return "eager" if self._players.reason else "compiled"

    @property
    def engine_reason(self) -> str | None:
        """Why the engine is "eager", or None."""
        return self._players.reason

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, Info]:
        """Put each env at the first step of a trial.

        Args:
            seed: One number, under which different envs share no trials. Or a number or None for each env:
                its trials then depend on its own number alone.
            options: "reset_mask", an array of booleans, begins an episode in these envs and leaves the others
                as they are. Other keys go to each env's own `reset`.
        """
        if options is not None and not isinstance(options, Mapping):
            raise TypeError(f"options must be a dict, not {options!r}.")
        others = dict(options or {})
        mask = _checked_mask(others.pop("reset_mask"), self.num_envs) if "reset_mask" in others else None
        ob = self._reset(seed, mask, [others] * self.num_envs if others else None)
        return ob, self._players.take_reset_info()

    def _reset(self, seed: Any, mask: np.ndarray | None, options: Options) -> Any:
        """Return the observations of all envs. Their infos wait in `_players`."""
        count, players, is_first = self.num_envs, self._players, self._seeds is None
        chosen = np.ones(count, bool) if mask is None else mask
        if is_first and not chosen.all():
            raise gym.error.ResetNeeded("The first reset must be of all envs. Leave out reset_mask.")
        new = _seeds.among(_seeds.given(seed, count), chosen)
        self._warn_of_unread(options)
        unseeded = ~_seeds.envs_of(new, count)
        if new and new[0].is_shared_by(count):
            seeds, apart = new[0].seeds, []
        else:
            seeds, apart = self._seeds or self._fresh_seeds(), list(self._apart)
            if new:
                apart = _seeds.among(apart, unseeded) + [each._replace(is_new=False) for each in new]
        # Without a seed, a masked env goes on to its next episode, just as in an autoreset.
        carried = unseeded & chosen & (mask is not None and not is_first)
        anew = unseeded & chosen & ~carried
        old = _seeds.among(_seeds.followed(seeds, apart, count, is_first), anew) if anew.any() else []
        if new or old:
            ob = players.reset([source.child() for source in (*new, *old)], options)
        else:
            ob = players.observations()
        if carried.any():
            ob = players.restart(carried, ob, options)
        if new and not IS_OLD:
            super().reset(seed=new[0].seeds.entropy)  # type: ignore[arg-type]
        self._seeds, self._apart = seeds, apart
        self._steps[chosen] = self._trials[chosen] = 0
        if self._resting is not None:
            self._resting = rest if (rest := self._resting & ~chosen).any() else None
        return ob

    def _fresh_seeds(self) -> np.random.SeedSequence:
        """Return what the envs follow when the first `reset` gives them no seed."""
        return np.random.SeedSequence(self._players.inherited_seed())

    def _warn_of_unread(self, options: Options) -> None:
        unread = {
            key
            for own in options or ()
            for key, value in (own or {}).items()
            if key != "no_step" or not value
        }
        if unread and (isinstance(self._players, CompiledEnvs) or has_plain_reset(self._players.env)):
            warn(
                f"The option {min(map(repr, unread))} has no effect: the task has no reset of its own to "
                "read it, and a vector env takes no step in reset. Change settings with set_attr."
            )

    def step(self, actions: Any) -> Step:
        """Take one action in each env. Return (observations, rewards, terminated, truncated, info)."""
        result = self._step(actions)
        if len(result) == 5:
            return result
        ob, reward, terminated, truncated, info, done, final_obs = result
        final = _infos.final(info, done, final_obs)
        return ob, reward, terminated, truncated, self._with_reset_infos(info) | final

    def _step(self, actions: Any) -> Any:
        """Return the five values. If this step reset episodes, also which, and each observation before."""
        if self._seeds is None:
            raise gym.error.ResetNeeded("The vector env has no trials yet. Call reset() before step().")
        resting = self._resting
        if resting is not None and not self._resets_itself:
            raise gym.error.ResetNeeded(
                f"The episode of env {resting.argmax()} is over, and autoreset is disabled. "
                "Call reset(options={'reset_mask': terminated | truncated}) first."
            )
        result = self._players.step(actions, resting)
        if not (self._max_steps or self._max_trials or self._players.may_end):
            return result
        ob, reward, terminated, truncated, info = result
        if self._max_steps:
            self._steps += 1
        if self._max_trials:
            self._trials += info["new_trial"]
        if resting is not None:
            ob, reward[resting], self._resting = self._restart(resting, ob), 0, None
            info = self._with_reset_infos(info)
        if self._max_steps:
            truncated |= self._steps >= self._max_steps
        if self._max_trials:
            truncated |= self._trials >= self._max_trials
        done = terminated | truncated
        if np.count_nonzero(done):
            if self._same_step:
                last = ob if isinstance(ob, np.ndarray) else list(iterate(self.observation_space, ob))
                return self._restart(done, ob), reward, terminated, truncated, info, done, last
            self._resting = done
        return ob, reward, terminated, truncated, info

    def _restart(self, which: np.ndarray, ob: Any) -> Any:
        self._steps[which] = self._trials[which] = 0
        return self._players.restart(which, ob)

    def _with_reset_infos(self, info: Info) -> Info:
        return _infos.updated(info, self._players.take_reset_info()) if self._players.reset_infos else info

    def reset_wait(self, seed: Any = None, options: Any = None) -> Any:
        """`reset`, as the vector wrappers of Gymnasium 0.29 call it."""
        return self.reset(seed=seed, options=options)

    def step_async(self, actions: Any) -> None:
        """The first half of `step`, as the vector wrappers of Gymnasium 0.29 call it."""
        self._actions = actions

    def step_wait(self, **kwargs: Any) -> Step:
        """The second half."""
        return self.step(self._actions)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """Return an attribute of each env. A setting has the value that the env's next trial will have.

        The compiled engine returns copies.
        """
        return tuple(self._players.get_attr(name, range(self.num_envs)))

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Call a method of each env, or return an attribute."""
        return tuple(each(*args, **kwargs) if callable(each) else each for each in self.get_attr(name))

    def set_attr(self, name: str, values: Any) -> None:
        """Change a setting of the tasks or wrappers, such as `timing`, from each env's next trial on.

        As in Gymnasium, a list or tuple has one value for each env. So has an array of that length whose
        items are like the setting's present value.
        """
        values = values_for(self._players.env, name, values, self.num_envs, lists_split=True)
        _updates.assign(self._players, name, dict(enumerate(values)))

    def update(self, /, **settings: Any) -> None:
        """Give all envs these settings from their next trial on, as `Dataset.update` does.

        A list is one value, and a dict is merged. Under a schedule, `task_weights` says how often tasks come.
        """
        values = {
            name: _updates.values_of(self._players, name, value, self.num_envs)
            for name, value in settings.items()
        }
        for name, each in values.items():
            self._players.set_attr(name, each)

    def _begin_stages(self, stages: Sequence[Stage]) -> None:
        _updates.try_stages(self._players.env, stages)
        self._enter_stage(Progress(stages))

    def _enter_stage(self, reached: Progress) -> None:
        self.update(**reached.stages[reached.stage].settings)
        self._progress = reached

    def state_dict(self) -> dict[str, Any]:
        """Return where all envs stand, with their settings and the stage of a curriculum."""
        running = {name: vars(self)[name] for name in _RUNNING if name in vars(self)}
        own = {"format": _FORMAT, "version": _VERSION, **self._layout(), "envs": pickled(running)}
        return own | progress.saved(self._progress)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Go on with the step that would have come next, in a vector env that was built the same way.

        A state is unpickled, which can run code, so load only such states as you trust.
        """
        if not isinstance(state, dict) or state.get("format") != _FORMAT:
            raise ValueError(f"state must be what a vector env's state_dict() returned, not {state!r:.60}.")
        check_version(state, _VERSION)
        for name, present in self._layout().items():
            if state.get(name) != present:
                raise ValueError(
                    f"This state was saved with {name}={state.get(name)!r}, but the vector env has "
                    f"{name}={present!r}. Build it as it was built then."
                )
        try:
            running = {"_progress": progress.loaded(self._progress, state)} | pickle.loads(state["envs"])
        except Mismatch:
            raise
        except Exception as error:
            raise ValueError(f"This state cannot be read ({type(error).__name__}: {error}).") from error
        vars(self).update({"_apart": ()} | running)
        self._adopt_players()

    def _layout(self) -> dict[str, Any]:
        mode = self.metadata["autoreset_mode"]
        return {
            "tasks": " ".join(dict.fromkeys(type(layer).__name__ for layer in layers_in(self._players.env))),
            "num_envs": self.num_envs,
            "max_episode_steps": self._max_steps,
            "max_episode_trials": self._max_trials,
            "autoreset_mode": getattr(mode, "value", mode),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._adopt_players()

    def _adopt_players(self) -> None:
        if not isinstance(self._players, Singles):
            self._players.threads = self._threads
        if isinstance(self._players, CompiledEnvs):
            self._players.on_hand_over = self._hand_over

    def render(self) -> tuple[Any, ...]:
        """Return what each env's `render` gives. This needs the eager engine."""
        return self.call("render")

    def close_extras(self, **kwargs: Any) -> None:
        if hasattr(self, "_players"):
            self._players.close()


def _limit(name: str, value: Any) -> int | None:
    return None if value is None else check_count(name, value)


def _mode_name(mode: Any) -> str:
    if mode is None:
        return "SameStep" if IS_OLD else "NextStep"
    name = str(getattr(mode, "value", mode)).lower().replace("_", "")
    if name not in _MODE_NAMES:
        raise ValueError(f"autoreset_mode must be 'next_step', 'same_step' or 'disabled', not {mode!r}.")
    return _MODE_NAMES[name]


def _try_to(
    compile_: Callable[[], CompiledEnvs | TracedEnvs], engine: str
) -> CompiledEnvs | TracedEnvs | str:
    """Return the compiled envs, or why they are to be stepped env by env."""
    if engine == "eager":
        return 'engine="eager" was asked for.'
    try:
        return compile_()
    except NotCompilable as obstacle:
        if engine == "compiled":
            raise ValueError(f"engine='compiled' cannot step this env. {obstacle}") from obstacle
        return str(obstacle)


def _check_size(env: Any, count: int, engine: str) -> None:
    """Raise for too many envs, before anything is made for each of them."""
    if count > _limits.MAX_EAGER_ENVS:
        one = TrialVectorEnv(lambda: env, 1, None, None, None, engine, likeness="same")
        if one.engine_reason:
            _limits.check_eager(count, one.engine_reason)
    space = env.observation_space
    row = 0 if space.shape is None else math.prod(space.shape) * np.dtype(space.dtype).itemsize
    least = _limits.COMPILED_BYTES + _ROWS_KEPT * row
    _limits.check_memory(count, least)
    if count > _MANY:
        _limits.check_memory(count, least + _trial_bytes(env))


def _trial_bytes(env: Any) -> int:
    """Return the size of the observations of a trial, or 0 if a copy cannot draw one without a reset."""
    try:
        with scratch_copy(env) as copy:
            first_with(copy, "new_trial").new_trial()
            return int(copy.unwrapped.ob.nbytes)
    except Exception:  # if the fault is the task's own, stepping it will show it
        return 0


def _checked_mask(mask: Any, count: int) -> np.ndarray:
    array = np.array(mask)
    if array.dtype != bool or array.shape != (count,):
        error = ValueError if array.dtype == bool else TypeError
        raise error(f"reset_mask must be an array of {count} booleans, one for each env, not {mask!r}.")
    return array
