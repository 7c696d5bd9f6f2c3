"""Meta-reinforcement learning on bandits, after Wang et al. (2016), "Learning to reinforcement learn".

    python examples/meta_rl.py

Each episode has new odds, so the weights cannot store which arm is better. The network learns instead to find
that out within an episode, in its activity. It needs the extra `torch`.
"""

import argparse
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from gymnasium.vector import VectorEnv
from matplotlib.figure import Figure
from torch import nn

import neurogym_fast as ngym
from neurogym_fast.core import TrialEnv

PULLS = 100  # in an episode
DISCOUNT = 0.8


class TwoArms(TrialEnv):
    """A trial is one pull. The agent sees its last choice, its last reward as 1 or -1, and the time."""

    def __init__(self, dt: int = 100) -> None:
        super().__init__(dt=dt)
        self.timing = {"choice": dt}
        self.observation_space = spaces.Box(-1, 1, shape=(4,), dtype=np.float32)
        self.action_space = spaces.Discrete(2)
        self.odds, self.pulls = np.array([0.5, 0.5]), 0

    def reset(self, seed: Any = None, options: Any = None) -> tuple[np.ndarray, dict]:  # type: ignore[override]
        super().reset(seed=seed, options=options)
        self.odds, self.pulls = self.rng.rand(2), 0
        return np.zeros(4, np.float32), {}

    def _new_trial(self, **kwargs: Any) -> dict:
        self.add_period("choice")
        return {}

    def _step(self, action: int) -> tuple:
        reward = float(self.rng.rand() < self.odds[action])
        self.pulls += 1
        ob = np.zeros(4, np.float32)
        ob[action], ob[2], ob[3] = 1, 2 * reward - 1, self.pulls / PULLS
        info = {"new_trial": True, "regret": max(self.odds[0], self.odds[1]) - self.odds[action]}
        return ob, reward, self.pulls == PULLS, False, info


class ActorCritic(nn.Module):
    def __init__(self, units: int = 48) -> None:
        super().__init__()
        self.cell, self.policy, self.value = nn.GRUCell(4, units), nn.Linear(units, 2), nn.Linear(units, 1)

    def forward(self, ob: np.ndarray, hidden: Any) -> tuple[Any, torch.Tensor, torch.Tensor]:
        hidden = self.cell(torch.as_tensor(ob), hidden)
        policy = torch.distributions.Categorical(logits=self.policy(hidden), validate_args=False)
        return policy, self.value(hidden)[:, 0], hidden


def train(envs: VectorEnv, updates: int) -> ActorCritic:
    """Advantage actor-critic, with one update for each episode of all envs."""
    network = ActorCritic()
    optimizer = torch.optim.Adam(network.parameters(), lr=1e-2)
    for update in range(updates):
        ob, hidden, steps = envs.reset(seed=None if update else 0)[0], None, []
        for _ in range(PULLS):
            policy, value, hidden = network(ob, hidden)
            action = policy.sample()
            ob, reward, *_ = envs.step(action.numpy())
            steps.append((policy.log_prob(action), policy.entropy(), value, torch.as_tensor(reward).float()))
        log_probs, entropies, values, returns = map(torch.stack, zip(*steps, strict=True))
        for t in reversed(range(PULLS - 1)):
            returns[t] += DISCOUNT * returns[t + 1]

        advantages, exploration = returns - values, 0.05 * (1 - update / updates)
        loss = -log_probs * advantages.detach() + 0.1 * advantages**2 - exploration * entropies
        optimizer.zero_grad()
        loss.mean().backward()
        optimizer.step()
    return network


def frozen(network: ActorCritic) -> Callable[[np.ndarray], np.ndarray]:
    hidden = None

    @torch.no_grad()
    def choose(ob: np.ndarray) -> np.ndarray:
        nonlocal hidden
        policy, _, hidden = network(ob, hidden)
        return policy.sample().numpy()

    return choose


def thompson_sampling(count: int, rng: np.random.Generator) -> Callable[[np.ndarray], np.ndarray]:
    """Choose each arm with the probability that it is the better one (Thompson, 1933)."""
    wins, losses = np.ones((2, count, 2))

    def choose(ob: np.ndarray) -> np.ndarray:
        chosen, reward = ob[:, :2], ob[:, 2:3] > 0
        wins[:] += chosen * reward
        losses[:] += chosen * ~reward
        return rng.beta(wins, losses).argmax(axis=1)

    return choose


def regret(envs: VectorEnv, choose: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Return the reward that has been missed up to each pull, on odds that training has not seen."""
    ob, missed = envs.reset(seed=1)[0], []
    for _ in range(PULLS):
        ob, *_, info = envs.step(choose(ob))
        missed.append(info["regret"].mean())
    return np.cumsum(missed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--quick", action="store_true", help="train for a few seconds only")
    updates = 60 if parser.parse_args().quick else 600
    torch.manual_seed(0)
    torch.set_num_threads(1)  # the network is too small to gain from more
    network = train(ngym.make_vec(TwoArms, 256, engine="compiled"), updates)

    envs, rng = ngym.make_vec(TwoArms, 4096), np.random.default_rng(0)
    agents = {
        "Chance": lambda ob: rng.integers(2, size=len(ob)),
        "Thompson sampling": thompson_sampling(envs.num_envs, rng),
        "Network, weights frozen": frozen(network),
    }
    figure = Figure(figsize=(5, 3.5), layout="constrained")
    axes = figure.subplots()
    for (name, choose), colour in zip(agents.items(), ["0.6", "C1", "C0"], strict=True):
        curve = regret(envs, choose)
        axes.plot(range(1, PULLS + 1), curve, color=colour, label=name)
        print(f"{name}: regret {curve[-1]:.2f} after {PULLS} pulls")
    axes.set(xlabel="Pull", ylabel="Cumulative regret", xlim=(1, PULLS), ylim=(0, 6))
    axes.legend(frameon=False)
    figure.savefig("meta_rl.png", dpi=130)
