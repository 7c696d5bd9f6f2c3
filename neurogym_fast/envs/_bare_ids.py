"""Ids without a namespace in Gymnasium's registry, which NeuroGym has the first claim to."""

import sys
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

_NOT_IN_NEUROGYM = ("contrib.", "psychopy.", "Detection-", "SingleContextDecisionMaking-")


class _MakeWayForNeuroGym:
    """An import hook that finds nothing. It frees the ids just before NeuroGym registers them.

    Gymnasium would otherwise warn about each one that is replaced.
    """

    def __init__(self, specs: dict[str, EnvSpec]) -> None:
        self.specs = specs

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        if name == "neurogym.envs.registration":
            for id_, spec in self.specs.items():
                if gym.registry.get(id_) is spec and not id_.startswith(_NOT_IN_NEUROGYM):
                    del gym.registry[id_]


def offer(specs: dict[str, EnvSpec]) -> None:
    """Let `gymnasium.make` find these specs under the ids that are still free.

    Each spec keeps its namespaced `id`, so NeuroGym, which looks at those, registers its own task anyway.
    """
    for id_, spec in specs.items():
        gym.registry.setdefault(id_, spec)
    sys.meta_path.insert(0, _MakeWayForNeuroGym(specs))
