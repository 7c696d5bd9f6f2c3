"""What the built-in step wrappers do, for all envs at once."""

from typing import Any

import numpy as np

from neurogym_fast._engine.seats import Seats, show_rows
from neurogym_fast._engine.stepping import read_action
from neurogym_fast._engine.stream import fill_normals
from neurogym_fast.wrappers.noise import Noise
from neurogym_fast.wrappers.pass_action import PassAction
from neurogym_fast.wrappers.pass_reward import PassReward
from neurogym_fast.wrappers.reaction_time import ReactionTime

Info = dict[str, Any]
_FEW = 32  # envs, among which finding equal states would cost more than it saves


class Stage:
    """The vector form of one wrapper, or of a task's `post_step`. `action_space` is that of all envs."""

    def __init__(self, layer: Any, seats: Seats, action_space: Any) -> None:
        self.layer, self.seats, self.action_space = layer, seats, action_space

    def seed(self, seeds: np.random.SeedSequence) -> None:
        """Start the stage's own random numbers, if it has any."""

    def first(self, ob: np.ndarray) -> np.ndarray:
        """Return how observations look before any step."""
        return ob

    def after(self, ob: np.ndarray, reward: np.ndarray, actions: Any, info: Info) -> np.ndarray:
        """Return the observations of a step. All arrays but `actions` may be changed in place."""
        raise NotImplementedError


class PostStep(Stage):
    """Shows the state that a rule remembers. It moves in fixed steps, so many envs share each value."""

    def after(self, ob: np.ndarray, reward: np.ndarray, actions: Any, info: Info) -> np.ndarray:
        states = self.seats.field(*self.layer.step_rule._memory())
        distinct = np.sort(states)
        if len(states) > _FEW:
            distinct = distinct[np.diff(distinct, prepend=np.nan) != 0]
        first, rows, adds = self.layer._post_steps(distinct)
        show_rows(ob[:, first : first + rows.shape[1]], rows, distinct.searchsorted(states), adds)
        return ob


class _Noise(Stage):
    def seed(self, seeds: np.random.SeedSequence) -> None:
        self._key, self._draws = seeds.generate_state(4).tolist(), 0

    def first(self, ob: np.ndarray) -> np.ndarray:
        noise = np.empty(ob.shape, np.float32)
        fill_normals(noise.reshape(-1), self._key, self._draws)
        self._draws += 1
        noise *= self.layer.std_noise
        return np.add(ob, noise, dtype=self.layer.observation_space.dtype)

    def after(self, ob: np.ndarray, reward: np.ndarray, actions: Any, info: Info) -> np.ndarray:
        return self.first(ob)


class _PassReward(Stage):
    def first(self, ob: np.ndarray) -> np.ndarray:
        wider = np.zeros((len(ob), *self.layer.observation_space.shape), np.float32)
        wider[:, : self.layer._width] = ob.reshape(len(ob), -1)
        return wider

    def after(self, ob: np.ndarray, reward: np.ndarray, actions: Any, info: Info) -> np.ndarray:
        wider = self.first(ob)
        wider[:, self.layer._width :] = self._shown(reward, actions).reshape(len(ob), -1)
        return wider

    def _shown(self, reward: np.ndarray, actions: Any) -> np.ndarray:
        return reward


class _PassAction(_PassReward):
    def _shown(self, reward: np.ndarray, actions: Any) -> np.ndarray:
        return actions if type(actions) is np.ndarray else read_action(actions, self.action_space)


class _ReactionTime(Stage):
    """The part that is left once the trial itself has been changed."""

    def after(self, ob: np.ndarray, reward: np.ndarray, actions: Any, info: Info) -> np.ndarray:
        reward += self.layer.urgency
        ended = info["new_trial"]
        if ended.any():
            info["tr_dur"], info["_tr_dur"] = self.seats.last_step() * ended, ended.copy()
        return ob


STAGES: dict[type, type[Stage]] = {
    Noise: _Noise,
    PassAction: _PassAction,
    PassReward: _PassReward,
    ReactionTime: _ReactionTime,
}
