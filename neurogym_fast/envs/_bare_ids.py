"""Ids without a namespace in Gymnasium's registry, which NeuroGym has the first claim to."""

import dataclasses
import sys
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

_NOT_IN_NEUROGYM = ("contrib.", "psychopy.", "Detection-", "SingleContextDecisionMaking-")
_offered: dict[str, EnvSpec] = {}  # by the bare id
_claimed: dict[str, EnvSpec] = {}  # by the namespaced id


class _MakeWayForNeuroGym:
    """An import hook that finds nothing. It frees the ids just before NeuroGym registers them.

    Gymnasium would otherwise warn about each one that is replaced.
    """

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        if name == "neurogym.envs.registration":
            for id_, spec in _offered.items():
                if gym.registry.get(id_) is spec and not id_.startswith(_NOT_IN_NEUROGYM):
                    del gym.registry[id_]


def offer(specs: dict[str, EnvSpec]) -> None:
    """Let `gymnasium.make` find these specs under the ids that are still free.

    Each spec keeps its namespaced `id`, so NeuroGym, which looks at those, registers its own task anyway.
    """
    for id_, spec in specs.items():
        gym.registry.setdefault(id_, spec)
    _offered.update(specs)
    sys.meta_path.insert(0, _MakeWayForNeuroGym())


def claim() -> None:
    """Give the offered specs their bare ids, now that this package stands for NeuroGym."""
    for id_, spec in _offered.items():
        _claimed[spec.id] = dataclasses.replace(spec, id=id_)
        if gym.registry.get(id_) is spec:
            gym.registry[id_] = _claimed[spec.id]


def as_shown(spec: EnvSpec) -> EnvSpec:
    """Return the spec that an env is to show: `spec`, or after `install_as_neurogym` its bare form."""
    return _claimed.get(spec.id, spec) if gym.registry.get(spec.id) is spec else spec
