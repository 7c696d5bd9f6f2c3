"""Train a network on PerceptualDecisionMaking, and plot its psychometric curve for three stimulus durations.

    python examples/psychometric.py        # writes psychometric.png

It needs the extra `torch`.
"""

import argparse

import matplotlib.pyplot as plt
import numpy as np
import torch
from rnn import RNN, train

import neurogym_fast as ngym
from neurogym_fast.utils import fit_psychometric, plot_psychometric

TASK, DURATIONS = "PerceptualDecisionMaking-v0", [200, 600, 1800]

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("--quick", action="store_true", help="train for a few seconds only")
batches = 300 if parser.parse_args().quick else 1500

torch.manual_seed(0)
network = RNN(inputs=3, units=32, actions=3)
varied = {"timing": {"stimulus": DURATIONS}}
train(network, ngym.Dataset(TASK, varied, batch_size=64, seq_len=50, seed=0), batches)

evidence = np.repeat([-25.6, -12.8, -6.4, -3.2, 3.2, 6.4, 12.8, 25.6], 1000)
conditions = {"coh": abs(evidence), "ground_truth": (evidence > 0).astype(int)}
figure, axes = plt.subplots(figsize=(5.5, 4), layout="constrained")
for duration in DURATIONS:
    fixed = {"timing": {"stimulus": duration}}
    trials = ngym.sample_trials(TASK, len(evidence), seed=duration, env_kwargs=fixed, **conditions)
    right = trials.choices(network(trials.ob)) == 2
    plot_psychometric(evidence / 100, right, axes, legend=f"{duration} ms")
    print(f"{duration:4} ms: threshold at a coherence of {fit_psychometric(evidence, right).threshold:.1f}%")
figure.savefig("psychometric.png")
