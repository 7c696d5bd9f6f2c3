"""The older `envs.contextdecisionmaking`, which had a task of its own for a fixed context."""

from typing import Any

from neurogym_fast.envs.native.contextdecisionmaking import ContextDecisionMaking

__all__ = ["ContextDecisionMaking", "SingleContextDecisionMaking"]


class SingleContextDecisionMaking(ContextDecisionMaking):
    """`ContextDecisionMaking` in which modality `context`, 0 or 1, always counts and no input says so."""

    def __init__(
        self,
        dt: float = 100,
        context: int = 0,
        rewards: dict[str, float] | None = None,
        timing: dict[str, Any] | None = None,
        sigma: float = 1.0,
        dim_ring: int = 2,
        **kwargs: Any,
    ) -> None:
        if context not in (0, 1):
            raise ValueError(f"context must be 0 or 1, not {context!r}.")
        super().__init__(dt, False, context, dim_ring, rewards, timing, sigma, **kwargs)
        self.context = context
