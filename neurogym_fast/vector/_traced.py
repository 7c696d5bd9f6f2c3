"""Stepping all envs by the compiled form of their own `step`, whatever task and wrappers they have."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

from neurogym_fast._base.layers import tasks_in
from neurogym_fast._batch.executor import WARM_UP_TRIALS
from neurogym_fast._compiler.stepping.changes import absorb
from neurogym_fast._compiler.stepping.decoding import Instance
from neurogym_fast._compiler.stepping.plan import Entry
from neurogym_fast._compiler.stepping.state import EnvState
from neurogym_fast._compiler.tracer.graph import Unplannable
from neurogym_fast._datasets.seeds import inherited_seed, mixed, seed_from_global
from neurogym_fast._random.stand_ins import Generators, stand_in_of
from neurogym_fast._runtime.env_machine import Place
from neurogym_fast._runtime.usual_step import UsualStep
from neurogym_fast._task.old_gym_results import as_pair
from neurogym_fast._template.template import Copy, Template
from neurogym_fast.vector import _infos
from neurogym_fast.vector._driver import Driver
from neurogym_fast.vector._infos import Info
from neurogym_fast.vector._layers import NotCompilable, copy_of
from neurogym_fast.vector._limits import COMPILED_BYTES, check_memory
from neurogym_fast.vector._probe import PROBE_KEY, check_traceable, probe
from neurogym_fast.vector._seeds import Source, envs_of
from neurogym_fast.vector._singles import NO_STEP, Options, Step, action_array
from neurogym_fast.vector._traced_access import Access
from neurogym_fast.vector._traced_program import BEGIN, CARRY_ON, Program, Stopped, Stops
from neurogym_fast.vector._traced_results import Gatherer

Limits = tuple[int | None, int | None]  # of the steps and the trials in an episode

_ALIKE_ENOUGH = 64  # envs, after which a constructor is taken not to draw


class TracedEnvs:
    """Envs that exist only as rows of state. There is one until `multiply` is called.

    If a rare path turns out to need Python, each env becomes a Python env that draws the same numbers.

    Attributes:
        env: The env as it was given, which stands for all.
        copies: The Python envs, once there are any.
        reason: Why there are.
    """

    def __init__(
        self, env: Any, action_space: Any, limits: Limits, threads: int, generators: Generators | None = None
    ) -> None:
        self.env, self.action_space, self.threads, self._limits = env, action_space, threads, limits
        generators = generators or Generators()
        template = Template(self._stood_in(env, generators).layers, None)
        action_size = int(np.prod(action_space.shape[1:]))
        self.state = EnvState(template, generators, len(template.env.calls), action_size)
        self.program, self.access = Program(self.state), Access(self)
        self.copies: list[Copy] = []
        self.reason: str | None = None
        self.reset_infos: list[Info] = []

    @classmethod
    def compiled(cls, env: Any, action_space: Any, limits: Limits, threads: int) -> "TracedEnvs":
        """Return envs that have been tried out, or raise NotCompilable."""
        try:
            check_traceable(env)
            envs = cls(env, action_space, limits, threads)
            envs._seed([0], PROBE_KEY, [0])
            probe(envs.program, env.action_space)
        except (NotCompilable, Stopped, Unplannable) as obstacle:
            raise NotCompilable(_worded(env, str(obstacle))) from obstacle
        except MemoryError:
            raise
        except Exception as error:  # if the fault is the task's own, stepping it will show it
            raise NotCompilable(_worded(env, f"Trying it raised {type(error).__name__}: {error}")) from error
        envs.multiply()
        return envs

    def multiply(self) -> None:
        """Make as many envs as there are actions."""
        count, space = self.action_space.shape[0], self.env.observation_space
        check_memory(count, COMPILED_BYTES + self.state.bytes_each())
        self.state.resize(count)
        self._over = np.zeros(count, bool)  # by the task's own decision
        self._shown = np.zeros((count, *space.shape), space.dtype)
        self.__setstate__({})

    def __getstate__(self) -> dict[str, Any]:
        return {"state": self.state} | vars(self) | {"_out": None, "_entries": None, "_usual": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._out = Gatherer(self.program.fields, self.state.count, self.action_space)
        self._entries: dict[np.dtype, Entry] = {}
        self._usual: UsualStep | None = None

    def _stood_in(self, env: Any, generators: Generators) -> Copy:
        copy = Copy.of(Driver(copy_of(env), *self._limits)).with_stand_ins(generators)
        if any(getattr(stand_in_of(rng), "_twins", None) is not None for _, rng in copy.generators()):
            raise NotCompilable("It keeps two generators in the same state.")
        return copy

    def take_differences(self, build: Callable[[int], Any], of_all: bool) -> bool:
        """Build the other envs, since a constructor may draw. Return whether all are alike.

        Unless `of_all`, this stops once the first ones are.
        """
        state, are_alike = self.state, True
        for env in range(1, state.count):
            if are_alike and env > _ALIKE_ENOUGH and not of_all:
                break
            check_distinct(self.env, built := build(env))
            instance = Instance(state, self._stood_in(built, state.generators))
            if list(map(type, instance.copy.layers)) != list(map(type, state.template.layers)):
                raise NotCompilable("Its envs are of different tasks or have different wrappers.")
            try:
                absorb(self.program.plan, instance, [env, state.initial(env)])
            except Unplannable as obstacle:
                raise NotCompilable(_worded(self.env, f"As it is built, {obstacle}.")) from obstacle
            are_alike = are_alike and state.is_alike(0, env)
        return are_alike

    def take_over(self, copies: list[Copy], ob: np.ndarray) -> None:
        """Go on from these Python envs, which show `ob`."""
        for env, own in enumerate(copies):
            clock = own.env.clock
            self.state.streams[env] = *clock.key, clock.column
            self.state.values[env, : self.state.action.start] = clock.counts
        for env, own in enumerate(copies):
            self.access.take(env, Instance(self.state, own))
        self._shown = ob

    @property
    def may_end(self) -> bool:
        """Whether the envs can end an episode themselves."""
        return self.program.fields.may_end or bool(self.copies)

    @property
    def calls(self) -> int:
        """The steps and resets so far."""
        return self.program.calls

    def inherited_seed(self) -> int | None:
        """Return a seed that follows from those that the user has given to the env or `np.random`, if any."""
        drawn = seed_from_global() if self.state.generators.drew_global else None
        seeds = [each for each in (inherited_seed(self.env), drawn) if each is not None]
        return mixed(seeds) if seeds else None

    def _seed(self, envs: list[int], key: Any, columns: Any) -> None:
        """Return some envs to their first state, on new random numbers."""
        state = self.state
        state.copy_rows([state.initial(env) for env in envs], envs)
        state.streams[envs, :3], state.streams[envs, 3] = key, columns
        state.values[envs, Place.COUNTERS : state.action.start] = WARM_UP_TRIALS  # as under a step rule
        for env in envs if self.copies else ():
            self.copies[env] = self._copy(env)
        self.access.after_seed(envs)

    def reset(self, sources: Sequence[Source], options: Options) -> np.ndarray:
        """Reset the envs of these sources, and return the observations of all. Only a new source seeds."""
        for source in sources:
            if source.is_new:
                self._seed(source.envs.tolist(), source.seeds.generate_state(3), source.columns)
        self._begin(BEGIN, envs_of(sources, self.state.count), options)
        return self.observations()

    def restart(self, which: np.ndarray, ob: np.ndarray, options: Options = None) -> np.ndarray:
        """Begin an episode in these envs, and return the observations of all."""
        if self.state.template.env.carries_on and (carried := which & ~self._over).any():
            self._begin(CARRY_ON, carried, None)
            which = which & self._over
        if which.any():
            self._begin(BEGIN, which, options)
        return self.observations()

    def _begin(self, entry: Entry, which: np.ndarray, options: Options) -> None:
        if self.copies or (options and any(options)):
            left = np.flatnonzero(which).tolist()
        else:
            left = self._run(entry, None, which)
            np.copyto(self._shown.T, self._out.observations().T, where=which)
            self.reset_infos += filter(None, [self._out.info()])
        infos: list[Info] = [{}] * len(which) if left else []
        for env in left:
            event = partial(_in_python, entry.method, (options[env],) if options else ())
            ob, infos[env] = as_pair(self.access.visit(env, event, may_change=True))
            self._shown[env] = np.reshape(ob, self._shown.shape[1:])
        self.reset_infos += filter(None, [_infos.gather(infos)])
        self._over &= ~which

    def take_reset_info(self) -> Info:
        info: Info = {}
        while self.reset_infos:
            info = _infos.updated(info, self.reset_infos.pop(0))
        return info

    def take_reset_infos(self) -> dict[int, Info]:
        info = self.take_reset_info()
        return dict(enumerate(_infos.split(info, [{} for _ in self._over]))) if info else {}

    def step(self, actions: Any, resting: np.ndarray | None) -> Step:
        """Step all envs but the `resting` ones."""
        result = None if resting is not None or self._usual is None else self._usual(actions, self._shown)
        if type(result) is not tuple:
            result = self._step(action_array(actions, self.action_space), resting, result)
        if self.may_end:
            self._over = (
                result[2] | result[3] if resting is None else result[2] | result[3] | self._over & resting
            )
        return result

    def _step(self, actions: np.ndarray, resting: np.ndarray | None, stopped: Any) -> Step:
        """Take a step, or with the envs that have `stopped` finish it."""
        which = None if resting is None else ~resting
        if self.copies:
            result = self._step_in_python(actions, which, None)
        else:
            if (entry := self._entries.get(actions.dtype)) is None:
                entry = self._entries[actions.dtype] = Entry("step", actions.dtype, actions.shape[1:])
                if actions.dtype == np.int64 == self.action_space.dtype and self.threads == 1:
                    self._usual = self.program.usual_step(entry, self._out, actions)
            left = self._run(entry, actions, which, stopped)
            result = self._step_in_python(actions, which, left) if left else self._out.step()
        if which is None:
            self._shown = result[0].copy()
        else:
            np.copyto(self._shown.T, result[0].T, where=which)
        return result

    def _step_in_python(self, actions: np.ndarray, which: np.ndarray | None, left: list[int] | None) -> Step:
        """Step the envs of a mask. With `left`, the machine has stepped all but those."""
        chosen = list(range(len(actions))) if which is None else np.flatnonzero(which).tolist()
        results = [(ob, *NO_STEP) for ob in self._shown]
        for env in chosen if left else ():
            results[env] = self._out.of_env(env)
        each = actions.tolist() if actions.ndim == 1 else actions
        with self.state.generators.diverting_global():
            for env in left or chosen:
                results[env] = _in_python("step", (each[env],), self.copies[env])
        obs, reward, terminated, truncated, info = _infos.of_steps(results, self.action_space)
        return (
            np.array(obs, self._shown.dtype).reshape(self._shown.shape),
            reward,
            terminated,
            truncated,
            info,
        )

    def _run(
        self, entry: Entry, actions: np.ndarray | None, which: np.ndarray | None, stopped: Stops | None = None
    ) -> list[int]:
        """Run an entry on the machine. Return the envs left for Python, where all run from then on."""
        try:
            if stopped is None:
                self.program.run(entry, self._out, actions, which, self.threads)
            else:
                self.program.finish(entry, self._out, actions, stopped)
        except Stopped as obstacle:
            if obstacle.is_error:  # such as a bad action, after which the program is still good
                first = obstacle.left[0]
                with self.state.generators.diverting_global():
                    arguments = () if actions is None else (entry.action(actions[first]),)
                    _in_python(entry.method, arguments, self._copy(first))
            self.leave_program(str(obstacle))
            return obstacle.left
        return []

    def _copy(self, env: int) -> Copy:
        instance = Instance(self.state)
        instance.at(env)
        return instance.copy

    def leave_program(self, obstacle: str) -> None:
        """Go on in Python."""
        self.copies = [self._copy(env) for env in range(self.state.count)]
        self.reason, self._usual = _worded(self.env, obstacle), None

    def observations(self) -> np.ndarray:
        """Return what each env last showed."""
        return self._shown.copy()

    def has_attr(self, name: str) -> bool:
        return self.access.has_attr(name)

    def get_attr(self, name: str, which: Sequence[int]) -> list[Any]:
        return self.access.get_attr(name, which)

    def settings(self, name: str) -> list[list[Any]]:
        return self.access.held(name)

    def set_attr(self, name: str, values: dict[int, Any]) -> None:
        self.access.set_attr(name, values)

    def close(self) -> None:
        """Close each env, since a user's `close` may save what it has gathered."""
        plain = gym.Env.close, gym.Wrapper.close
        layers = self.state.template.layers
        if self.copies or any(
            type(layer).close not in plain for layer in layers if "envs" not in vars(layer)
        ):
            for env in range(self.state.count):
                (self.copies[env] if self.copies else self._copy(env)).env.close()


def check_distinct(*envs: Any) -> None:
    if len({id(tasks_in(env)[0]) for env in envs}) < len(envs):
        raise ValueError("The function returned the same task twice. Build a new one each time.")


def _in_python(method: str, arguments: tuple[Any, ...], own: Copy) -> Any:
    own.env.clock.start_event()
    return getattr(own.env, method)(*arguments)


def _worded(env: Any, obstacle: str) -> str:
    obstacle = obstacle.capitalize()[:2] + obstacle[2:] if obstacle.startswith("it") else obstacle
    return f"{type(env.unwrapped).__name__} is stepped env by env. {obstacle}"
