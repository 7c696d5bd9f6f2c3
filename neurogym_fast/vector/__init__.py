"""Many copies of a task, stepped together for reinforcement learning."""

from neurogym_fast.vector._env import TrialVectorEnv, make_vec

__all__ = ["TrialVectorEnv", "make_vec"]
