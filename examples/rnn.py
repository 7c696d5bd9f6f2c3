"""The recurrent network and the training loop that the other examples share."""

import time
from collections.abc import Callable

import numpy as np
import torch
from torch import nn


class RNN(nn.Module):
    """Rate units with a time constant of two steps, private noise in training, and a linear readout."""

    def __init__(self, inputs: int, units: int, actions: int) -> None:
        super().__init__()
        self.input = nn.Linear(inputs, units)
        self.recurrent = nn.Linear(units, units, bias=False)
        self.readout = nn.Linear(units, actions)
        nn.init.normal_(self.input.weight, std=0.3)
        with torch.no_grad():
            self.recurrent.weight.copy_(0.5 * torch.eye(units))

    def activity(self, ob: np.ndarray) -> torch.Tensor:
        """Return the rates, (steps, trials, units), for inputs of shape (steps, trials, channels)."""
        drive = self.input(torch.from_numpy(ob))
        if self.training:
            drive = drive + 0.05 * torch.randn_like(drive)
        rates = [torch.zeros_like(drive[0])]
        for now in drive:
            rates.append(torch.lerp(rates[-1], torch.relu(now + self.recurrent(rates[-1])), 0.5))
        return torch.stack(rates[1:])

    def forward(self, ob: np.ndarray) -> torch.Tensor:
        return self.readout(self.activity(ob))


def train(network: RNN, dataset: Callable, batches: int, log: Callable = print) -> float:
    """Fit the network to a Dataset, and return the share of the time that went into drawing batches."""
    optimizer = torch.optim.Adam(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 4e-3, total_steps=batches, pct_start=0.1)
    weights = torch.ones(network.readout.out_features)
    weights[0] = 0.3  # most steps ask for action 0, which is to fixate
    start, drawing = time.perf_counter(), 0.0
    network.train()
    for batch in range(1, batches + 1):
        before = time.perf_counter()
        ob, gt = dataset()
        drawing += time.perf_counter() - before

        rates = network.activity(ob)
        loss = nn.functional.cross_entropy(
            network.readout(rates).flatten(0, 1), torch.from_numpy(gt).flatten(), weights
        )
        optimizer.zero_grad()
        (loss + 0.02 * rates.mean()).backward()  # a cost on firing makes units specialise
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        if batch % 200 == 0:
            log(f"batch {batch} of {batches}: loss {loss.item():.3f}")
    network.eval().requires_grad_(False)
    return drawing / (time.perf_counter() - start)
