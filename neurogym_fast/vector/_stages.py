"""What the built-in step wrappers do, for all envs at once."""

import copy
from typing import Any

import numpy as np

from neurogym_fast._random.keyed_stream import fill_normals
from neurogym_fast._runtime.vector_step import EnvSlots, fill_noise_rows, show_rows
from neurogym_fast._task.stepping import read_action
from neurogym_fast.vector._infos import Info
from neurogym_fast.vector._seeds import Source
from neurogym_fast.wrappers.noise import Noise
from neurogym_fast.wrappers.pass_action import PassAction
from neurogym_fast.wrappers.pass_reward import PassReward
from neurogym_fast.wrappers.reaction_time import ReactionTime

_FEW = 32  # envs, among which finding equal states would cost more than it saves


class Stage:
    """The vector form of one wrapper, or of a task's `post_step`. `action_space` is that of all envs.

    Attributes:
        setting: The one attribute of the layer that the stage reads, if it can differ between envs.
        each: Its number for each env, if it does.
    """

    setting: str | None = None
    each: np.ndarray | None = None

    def __init__(self, layer: Any, env_slots: EnvSlots, action_space: Any) -> None:
        self.layer, self.env_slots, self.action_space = layer, env_slots, action_space
        self._shape, self._dtype = layer.observation_space.shape, layer.observation_space.dtype
        self._earlier: list[tuple[Any, np.ndarray]] = []  # settings before an edit, and the trials then

    def seed(self, source: Source) -> None:
        """Start the stage's own random numbers for some envs, if it has any."""

    def first(self, ob: np.ndarray, which: np.ndarray | None) -> np.ndarray:
        """Return how observations look before any step. Only those of `which`, if given, are used."""
        return ob

    def after(self, ob: np.ndarray, reward: np.ndarray, actions: Any, info: Info) -> np.ndarray:
        """Return the observations of a step. All arrays but `actions` may be changed in place."""
        raise NotImplementedError

    def take_each(self, numbers: list[Any] | None) -> None:
        """Give each env its own number for `setting`. With None, all have the layer's."""
        self.each = None if numbers is None else np.array(numbers, float)

    def before_edit(self) -> None:
        """Keep the layer's present settings for the trials that are running."""
        self._earlier.append((copy.copy(self._present()), self.env_slots.serials()))

    def _present(self) -> Any:
        """Return the value of `setting`, or without one the layer."""
        if self.each is not None:
            return self.each
        return getattr(self.layer, self.setting) if self.setting else self.layer

    def _by_settings(self, ended: Any = False) -> list[tuple[Any, np.ndarray]]:
        """Return each version of the settings, with the envs whose trial has it, or had if it `ended`."""
        serials = self.env_slots.serials() - ended
        rest, versions, kept = np.ones(len(serials), bool), [], []
        for settings, then in self._earlier:
            if (envs := rest & (serials == then)).any():
                versions.append((settings, envs))
                kept.append((settings, then))
                rest &= ~envs
        self._earlier = kept
        return [*versions, (self._present(), rest)]


class PostStep(Stage):
    """Shows the state that a rule remembers. It moves in fixed steps, so many envs share each value."""

    def after(self, ob: np.ndarray, reward: np.ndarray, actions: Any, info: Info) -> np.ndarray:
        states = self.env_slots.field(*self.layer.step_rule._memory())
        if not self._earlier:
            return _show_states(self.layer, ob, states)
        for layer, envs in self._by_settings():
            if envs.any():
                ob[envs] = _show_states(layer, ob[envs], states[envs])
        return ob


def _show_states(task: Any, ob: np.ndarray, states: np.ndarray) -> np.ndarray:
    distinct = np.sort(states)
    if len(states) > _FEW:
        distinct = distinct[np.diff(distinct, prepend=np.nan) != 0]
    first, rows, adds = task._post_steps(distinct)
    show_rows(ob[:, first : first + rows.shape[1]], rows, distinct.searchsorted(states), adds)
    return ob


class _Noise(Stage):
    """Envs that share a seed take the rows of one draw. Once any has its own, each keeps its own count."""

    setting = "std_noise"
    _key, _draws = [0, 0, 0, 0], 0
    _apart: tuple[np.ndarray, np.ndarray] | None = None  # the keys and places of `fill_noise_rows`

    def seed(self, source: Source) -> None:
        count, key = self.action_space.shape[0], source.seeds.generate_state(4)
        if source.is_shared_by(count):
            self._key, self._draws, self._apart = key.tolist(), 0, None
            return
        if self._apart is None:
            places = np.stack([np.full(count, self._draws), np.arange(count)], 1).astype(np.int64)
            self._apart = np.tile(np.array(self._key, np.uint32), (count, 1)), places
        keys, places = self._apart
        keys[source.envs], places[source.envs, 0], places[source.envs, 1] = key, 0, source.columns

    def first(self, ob: np.ndarray, which: np.ndarray | None) -> np.ndarray:
        noise = np.empty(ob.shape, np.float32)
        if self._apart is None:
            fill_normals(noise.reshape(-1), self._key, self._draws)
            self._draws += 1
        else:
            rows = np.empty((len(ob), ob[0].size))
            fill_noise_rows(rows, *self._apart)
            noise[...] = rows.reshape(ob.shape)
            self._apart[1][:, 0] += True if which is None else which
        if self._earlier:
            for std, envs in self._by_settings():
                noise[envs] = (noise * std)[envs]
        else:
            noise *= self._present()
        return np.add(ob, noise, dtype=self._dtype)

    def take_each(self, numbers: list[Any] | None) -> None:
        axes = [1] * len(self._shape)
        self.each = None if numbers is None else np.array(numbers, np.float32).reshape(-1, *axes)

    def after(self, ob: np.ndarray, reward: np.ndarray, actions: Any, info: Info) -> np.ndarray:
        return self.first(ob, None)


class _PassReward(Stage):
    def first(self, ob: np.ndarray, which: np.ndarray | None) -> np.ndarray:
        wider = np.zeros((len(ob), *self._shape), np.float32)
        wider[:, : self.layer._width] = ob.reshape(len(ob), -1)
        return wider

    def after(self, ob: np.ndarray, reward: np.ndarray, actions: Any, info: Info) -> np.ndarray:
        wider = self.first(ob, None)
        wider[:, -1] = reward
        return wider


class _PassAction(_PassReward):
    def after(self, ob: np.ndarray, reward: np.ndarray, actions: Any, info: Info) -> np.ndarray:
        wider = self.first(ob, None)
        numbers = actions if type(actions) is np.ndarray else read_action(actions, self.action_space)
        wider[:, self.layer._width :] = numbers.reshape(len(ob), -1)
        return wider


class _ReactionTime(Stage):
    """The part that is left once the trial itself has been changed."""

    setting = "urgency"

    def after(self, ob: np.ndarray, reward: np.ndarray, actions: Any, info: Info) -> np.ndarray:
        ended = info["new_trial"]
        if self._earlier:
            for urgency, envs in self._by_settings(ended):
                np.add(reward, urgency, out=reward, where=envs)
        else:
            reward += self._present()
        if np.count_nonzero(ended):
            info["tr_dur"], info["_tr_dur"] = self.env_slots.last_step() * ended, ended.copy()
        return ob


STAGES: dict[type, type[Stage]] = {
    Noise: _Noise,
    PassAction: _PassAction,
    PassReward: _PassReward,
    ReactionTime: _ReactionTime,
}
