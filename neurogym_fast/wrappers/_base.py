"""What the built-in wrappers share."""

from typing import Any

import gymnasium as gym

from neurogym_fast._base.layers import first_with
from neurogym_fast._task.hidden_step import resetting
from neurogym_fast._task.old_gym_results import as_pair
from neurogym_fast.core import TrialEnv, TrialWrapper, _ForwardingWrapper
from neurogym_fast.wrappers._settings import TaskSettings


def described(description: str) -> dict[str, Any]:
    """Return the `metadata` of a wrapper."""
    return {"description": description, "paper_link": None, "paper_name": None, "render_modes": []}


class ConditionWrapper(TaskSettings, TrialWrapper):
    """A wrapper that picks keywords for each trial. Those that the caller gives win over its own."""

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None, **more: Any
    ) -> tuple[Any, dict[str, Any]]:
        """Reset what is wrapped. A `seed` goes to this wrapper's own `seed` method, and on inwards."""
        if seed is not None and hasattr(type(self), "seed"):
            self.seed(seed)
        return self._reset_inside(seed, {**(options or {}), **more})

    def _start_trial(self, picked: dict[str, Any], given: dict[str, Any]) -> Any:
        return first_with(self.env, "new_trial").new_trial(**{**picked, **given})

    def _seed_inside(self, seed: int | None) -> Any:
        return first_with(self.env, "seed").seed(seed)

    def _count_choices(self) -> int:
        if not hasattr(self, "choices"):
            raise AttributeError(
                f"{type(self).__name__} draws the ground truth from a task's `choices`, but "
                f"{type(self.task).__name__} has none. Use a task such as PerceptualDecisionMaking."
            )
        return len(self.choices)


class StepWrapper(TaskSettings, _ForwardingWrapper):
    """A wrapper that changes `step`, and therefore also the step that `reset` takes."""

    def __init__(self, env: Any) -> None:
        if not isinstance(env, gym.Env):
            raise TypeError(f"{type(self).__name__} wraps an env built by make(), not {env!r}.")
        super().__init__(env)

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None, **more: Any
    ) -> tuple[Any, dict[str, Any]]:
        """Reset what is wrapped, and return its first observation as this wrapper shows it."""
        options = {**(options or {}), **more}
        if seed is not None:
            self._start_over()
        task: Any = self.unwrapped
        with resetting(self, options) as reset:
            steps = isinstance(task, TrialEnv) and not reset.options.get("no_step")
            if steps:
                options["step_fn"] = reset.options.get("step_fn") or self.step
            ob, info = as_pair(self._reset_inside(seed, options))
        stepped = steps and task.t_ind > 0 if reset.stepped is None else reset.stepped
        return (ob if stepped else self._before_any_step(ob)), info

    def _start_over(self) -> None:
        """Forget what earlier steps have left behind, so that a seed decides all that follows."""

    def _before_any_step(self, ob: Any) -> Any:
        """Return how this wrapper shows an observation that no step has led to."""
        return ob


class Transparent(TaskSettings, _ForwardingWrapper):
    """Offers a task's attributes through a Gymnasium wrapper that `make` was asked to add."""

    @property
    def spec(self) -> Any:  # type: ignore[override]
        return self.env.spec
