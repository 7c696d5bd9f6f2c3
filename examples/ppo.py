"""Train Stable-Baselines3's PPO on PerceptualDecisionMaking, from reward alone.

    python examples/ppo.py

The policy has no memory, so it sees the last few observations at once. It needs the extra `sb3`.
"""

import argparse

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnv, VecFrameStack

from neurogym_fast.vector.sb3 import make_vec_env

STIMULUS_STEPS = 10


def make_envs(num_envs: int, seed: int) -> VecEnv:
    envs = make_vec_env(
        "PerceptualDecisionMaking-v0",
        num_envs,
        seed=seed,
        max_episode_trials=1,
        timing={"stimulus": 100 * STIMULUS_STEPS},
    )
    return VecFrameStack(envs, STIMULUS_STEPS + 1)


def train(steps: int, seed: int = 0) -> PPO:
    model = PPO("MlpPolicy", make_envs(64, seed), n_steps=48, batch_size=512, n_epochs=4, seed=seed)
    return model.learn(steps)


def evaluate(model: PPO, trials: int = 4000, seed: int = 1) -> float:
    """Return the share of new trials that the model gets right. Guessing gives one half."""
    envs, scores = make_envs(200, seed), []
    ob = envs.reset()
    while len(scores) < trials:
        ob, _, _, infos = envs.step(model.predict(ob, deterministic=True)[0])
        scores += [info["performance"] for info in infos if info["new_trial"]]
    return float(np.mean(scores))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--quick", action="store_true", help="train for a few seconds only")
    steps = 60_000 if parser.parse_args().quick else 500_000
    torch.set_num_threads(1)  # the network is too small to gain from more
    print(f"Correct on {evaluate(train(steps)):.1%} of new trials.")
