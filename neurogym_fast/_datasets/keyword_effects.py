"""Finding out what a task does with a keyword, by drawing the same trials with it and without."""

import copy
import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from neurogym_fast._base.errors import Notices
from neurogym_fast._base.layers import chain_of, is_built_in, layers_in
from neurogym_fast._batch.describing import schedule_of
from neurogym_fast._batch.metadata import TASK_INDEX
from neurogym_fast._batch.task_weights import weights_holder
from neurogym_fast._datasets.unseeded_draws import UnseededDraws
from neurogym_fast._random.stand_ins import Generators
from neurogym_fast._task.helpers import NUMBER
from neurogym_fast._template.template import Copy, Template

Keywords = Callable[[int], dict[str, Any]]  # of the trial with this number

_FIRST_TRIALS = 32  # enough for a built-in task
_MORE_TRIALS = 4096  # of a user's task, which may use a keyword only rarely. Those of a schedule share twice.
_MOST_BYTES, _MOST_STEPS = 1 << 28, 1 << 14  # of one task's arrays, and of its play
_KEY = (4, 5, 6)


@dataclass
class Finding:
    """What one task does with a keyword.

    Attributes:
        is_built_in: Whether all code that its trials run is this package's.
        has_effect: Whether the keyword changes a trial's arrays, its periods or its play.
        has_failed: Whether the task raised an error for the given keywords.
        is_unknown: Whether that error was for the keyword's name, which a method does not take.
        trials: The number of trials that were compared.
        own: Some trial dicts without the keyword.
        periods: The periods of those trials.
        is_echoed: Whether the trial dict repeats whatever value is given.
        is_contradicted: Whether the trial dict has held another value than the given one.
    """

    is_built_in: bool
    has_effect: bool = False
    has_failed: bool = False
    is_unknown: bool = False
    trials: int = 0
    own: list[dict[Any, Any]] = field(default_factory=list)
    periods: set[Any] = field(default_factory=set)
    is_echoed: bool = False
    is_contradicted: bool = False


class Experiment:
    """Runs trials on copies of an env, with random numbers of its own.

    Attributes:
        tasks: The values that "task_index" takes, or None alone where there is no schedule.
    """

    def __init__(self, env: Copy) -> None:
        self._generators, self._outside = (
            Generators(reaches_outside=True),
            UnseededDraws(env, Notices()).sources(),
        )
        with self._apart():
            template = Template.build(env, self._generators)
            self._env = Copy(template.layers)
            template.start_column(self._env, self._generators, _KEY, 0)
        for layer in self._env.layers:
            if "_notices" in vars(layer):
                layer._notices = _Silence()
        schedule = schedule_of(self._env.env)
        self.tasks: list[Any] = [None] if schedule is None else list(range(len(schedule.envs)))

    def layers(self, task: int | None) -> list[Any]:
        """Return the wrappers and tasks that a trial of `task` passes through."""
        if task is None:
            return self._env.layers
        schedule = schedule_of(self._env.env)
        inside = set(map(id, layers_in(schedule)[1:]))
        outside = [layer for layer in self._env.layers if id(layer) not in inside]
        return outside + layers_in(schedule.envs[task])

    def sample(self, **keywords: Any) -> list[tuple[dict[Any, Any], list[Any]]]:
        """Return the dict and the periods of some trials of each task, where it takes these keywords."""
        env = self._env.clone()
        with self._apart():
            runs = [
                self._run(env, task, number, dict(keywords), 0)
                for task in self.tasks
                for number in range(_FIRST_TRIALS * (1 if self._is_built_in(task) else 8))
            ]
        return [(trial, periods) for outcome, trial, periods in runs if not isinstance(outcome, Exception)]

    def try_each_task(self) -> None:
        """Draw a trial of each task, and raise the first error."""
        with self._apart():
            for task in self.tasks:
                if isinstance(outcome := self._run(self._env, task, 0, {}, 0)[0], Exception):
                    raise outcome

    def observe(self, name: str, keywords: Keywords) -> Iterator[Finding]:
        """For each task, compare trials that have all keywords with trials that lack `name`."""
        twins = [self._env.clone(), self._env.clone()]
        for task in self.tasks:
            with self._apart():
                finding = self._compare(twins, task, name, keywords)
            yield finding

    def _compare(self, twins: list[Copy], task: int | None, name: str, keywords: Keywords) -> Finding:
        """Stop at the first difference.

        The given value may be the task's default, so every second trial has another. A task that raises an
        error for all of those insists on the given one. Other keywords may hide the effect, as a stimulus of
        no duration does, so a few trials go without them.
        """
        finding, others = Finding(self._is_built_in(task)), _other_values(keywords(0)[name])
        more = 0 if finding.is_built_in else _MORE_TRIALS // math.ceil(len(self.tasks) / 2)
        size = played = 0
        for number in range(max(_FIRST_TRIALS, more)):
            rest = dict(keywords(number))
            value, turn = rest.pop(name), number // 2 % len(others)
            value = others[turn] if number % 2 else value
            rest = {} if (is_alone := bool(rest) and number // 8 % 16 == 3) else rest
            plays = number >= 4 and (number < 20 or number // 16 % 8 == 7)
            steps = _MOST_STEPS - played if plays else 0
            states = self._states()
            usual, own, periods = self._run(twins[0], task, number, rest, steps)
            self._rewind(states)
            found, trial, _ = self._run(twins[1], task, number, rest | {name: value}, steps)
            finding.trials += 1
            if isinstance(found, Exception):
                twins[1] = twins[0].clone()
                if is_alone:
                    continue
                if number % 2 and len(others) > 1:
                    del others[turn]
                    continue
                finding.has_failed = not number % 2
                finding.is_unknown = f"unexpected keyword argument {name!r}" in str(found)
            if found != usual:
                finding.has_effect = True
                break
            if number < 8 * _FIRST_TRIALS:
                finding.own.append(own)
                finding.periods.update(periods)
            if name in trial and number % 2 and not finding.is_echoed:
                finding.is_echoed = not are_equal(trial[name], own.get(name))
            elif name in trial and number < _FIRST_TRIALS and not (number % 2 or is_alone):
                finding.is_contradicted |= not are_equal(trial[name], value)
            size, played = size + len(usual[0]), played + len(usual[-1])
            if size > _MOST_BYTES:
                break
        return finding

    def _is_built_in(self, task: int | None) -> bool:
        return all(
            is_built_in(part)
            for layer in self.layers(task)
            for part in (type(layer), getattr(type(layer), "_new_trial", type(layer)))
        )

    @contextmanager
    def _apart(self) -> Iterator[None]:
        """Keep the user's generators as they are, and the task's warnings for its real trials."""
        states = self._states()
        with self._generators.diverting_global(), warnings.catch_warnings(action="ignore"):
            try:
                yield
            finally:
                self._rewind(states)

    def _states(self) -> list[Any]:
        return [_state_of(source) for source in self._outside]

    def _rewind(self, states: list[Any]) -> None:
        for source, state in zip(self._outside, states, strict=True):
            _set_state(source, state)

    def _run(
        self, env: Copy, task: int | None, number: int, keywords: dict[str, Any], steps: int
    ) -> tuple[Any, dict[Any, Any], list[Any]]:
        """Return all that an agent could tell of a trial, or the error. Then its dict and its periods."""
        if task is not None:
            schedule = schedule_of(env.env)
            schedule.env, schedule.i_env, schedule.next_i_env = schedule.envs[task], task, task
            if weights_holder(env.env) is not None:
                schedule._stays = not schedule._draws_ahead
                keywords = {name: value for name, value in keywords.items() if name != TASK_INDEX}
        self._generators.start(_KEY, 0, number)
        try:
            trial = env.maker.new_trial(**{name: _copied(value) for name, value in keywords.items()})
        except Exception as error:
            return error, {}, []
        trial, inner = dict(trial) if isinstance(trial, dict) else {}, env.env.unwrapped
        holders = [layer for layer in chain_of(env.env) if not {"ob", "gt"}.isdisjoint(vars(layer))]
        arrays = b"".join(_content(vars(layer).get(name)) for layer in holders for name in ("ob", "gt"))
        edges = dict(inner.start_ind), dict(inner.end_ind)
        return (arrays, edges, _play(env.env, number, steps) if steps > 0 else []), trial, list(edges[0])


class _Silence(Notices):
    def warn(self, message: str) -> None:
        pass


class _Tripwire:
    """A value that can be passed on and kept, but not used."""

    def _trip(self, *args: Any, **kwargs: Any) -> Any:
        raise TypeError("The value of a keyword has been used.")

    __bool__ = __eq__ = __hash__ = __str__ = __array__ = _trip


def _other_values(given: Any) -> list[Any]:
    if isinstance(given, bool | np.bool_):
        return [not given]
    if not isinstance(given, NUMBER):
        return [_Tripwire()]
    given = given.item() if isinstance(given, np.generic) else given
    return [
        each for each in (given + 1, 10 * abs(given) + 1000, given - 1, 0, given + 2) if each != given
    ] or [1]


def _copied(value: Any) -> Any:
    return value if isinstance(value, int | float | str) else copy.deepcopy(value)


def _play(env: Any, number: int, most: int) -> list[Any]:
    """Play the current trial to its end, and return each step.

    Trials take turns, in pairs: follow the labels, err when a response is due, or err at any time.
    """
    *_, task = chain = chain_of(env)
    monitors = [layer for layer in chain if hasattr(type(layer), "store_data")]
    env = monitors[-1].env if monitors else env  # they would save files
    space, agent, log = task.action_space, np.random.default_rng(number), []
    when_due, at_any_time = [(0, 0), (0.7, 0), (0.7, 0), (0.2, 0.2)][number // 2 % 4]
    task.t = task.t_ind = 0
    try:
        resting = np.zeros(space.shape, space.dtype)[()]
        for _ in range(min(most, _MOST_STEPS // 16)):
            action = task.gt_now if task._has_gt else resting
            is_due = np.any(action != resting) if task._has_gt else task.t >= 0.8 * task._tmax
            if agent.random() < (when_due if is_due else at_any_time):
                action = space.sample()
            ob, reward, terminated, _, info = env.step(action)
            log.append([*map(_content, (ob, reward, terminated, info.get("performance")))])
            if info.get("new_trial") or terminated:
                break
    except Exception as error:  # a task for supervised learning need not be playable
        log.append([_content(type(error))])
    return log


def _content(value: Any) -> bytes:
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return value.tobytes()
    return repr(value).encode()


def are_equal(first: Any, second: Any) -> bool:
    """Whether two values of a trial dict are the same, apart from rounding."""
    if first is second or isinstance(first, _Tripwire) or isinstance(second, _Tripwire):
        return type(first) is type(second)
    if isinstance(first, NUMBER) and isinstance(second, NUMBER):
        return math.isclose(first, second, rel_tol=1e-6)
    try:
        return np.shape(first) == np.shape(second) and bool(np.allclose(first, second, equal_nan=True))
    except (TypeError, ValueError):
        return str(first) == str(second)


def _state_of(source: Any) -> Any:
    if isinstance(source, np.random.Generator):
        return source.bit_generator.state
    return source.get_state(legacy=False) if isinstance(source, np.random.RandomState) else source.getstate()


def _set_state(source: Any, state: Any) -> None:
    if isinstance(source, np.random.Generator):
        source.bit_generator.state = state
    else:
        (source.set_state if isinstance(source, np.random.RandomState) else source.setstate)(state)
