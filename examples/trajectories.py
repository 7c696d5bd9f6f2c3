"""Train a network on a context-dependent decision with a curriculum, and plot its trajectories and behaviour.

    python examples/trajectories.py        # writes trajectories.png

The network reports the motion or the colour of a stimulus, as a cue tells it. It needs the extra `torch`.
"""

import argparse

import matplotlib.pyplot as plt
import numpy as np
import torch
from rnn import RNN

import neurogym_fast as ngym
from neurogym_fast.analysis import fit_psychometric, plot_chronometric, plot_psychometric, sample_grid

TASK, COHS = "ContextDecisionMaking-v0", [4, 10, 20, 40]
CONTEXTS, LINES = ["motion", "colour"], ["-", "--"]
timing = {"fixation": ("uniform", (150, 350)), "stimulus": ("uniform", (200, 1000)), "delay": 0}
settings = {"dt": 50, "use_expl_context": True, "hold_fixation": True, "timing": timing}

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("--quick", action="store_true", help="train for a few seconds only")
last_stage, repeats = (100, 10) if parser.parse_args().quick else (1000, 100)

torch.manual_seed(0)
network = RNN(inputs=7, units=64, actions=3)
optimizer = torch.optim.Adam(network.parameters(), 3e-3)
dataset = ngym.TrialDataset(TASK, settings, batch_size=64, seed=0)
stages = [
    ngym.Stage({"cohs": [100], "contexts": [0]}, score=0.9),  # one rule, and plain evidence
    ngym.Stage({"contexts": [0, 1]}, score=0.9),  # both rules
    ngym.Stage({"cohs": COHS}, batches=last_stage),  # weak evidence
]
curriculum = ngym.Curriculum(dataset, stages)
while not curriculum.finished:
    batch = dataset()
    rates = network.activity(batch.ob)
    scores, weights = network.readout(rates), torch.from_numpy(batch.loss_weights({"decision": 5}))
    losses = torch.nn.functional.cross_entropy(scores.mT, torch.from_numpy(batch.gt), reduction="none")
    optimizer.zero_grad()
    (losses * weights + 0.1 * rates.square().mean(2)).mean().backward()  # with a cost on firing
    torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
    optimizer.step()
    curriculum.report(batch.performance(scores))
print("Batches in each stage:", curriculum.batches)
network.eval().requires_grad_(False)

grid = {"context": [0, 1], "coh_1": COHS, "coh_2": COHS, "ground_truth": [1, 2], "other_choice": [1, 2]}
trials = sample_grid(TASK, grid | {"stimulus": 1000}, repeats, seed=1, env_kwargs=settings)
info, rates = trials.info, network.activity(trials.ob)
scores, context = network.readout(rates), info["context"]
cued = np.where(context == 0, info["coh_1"], info["coh_2"]) * (2 * info["ground_truth"] - 3)
ignored = np.where(context == 0, info["coh_2"], info["coh_1"]) * (2 * info["other_choice"] - 3)
print(f"Correct trials: {trials.performance(scores):.0%}")

means = trials.average(trials.align(rates, "stimulus", (-50, 1000)), {"context": context, "cued": cued})
rows = means.for_pca()
components = np.linalg.svd(rows - rows.mean(0), full_matrices=False).Vh[:2]
paths = (means.values - rows.mean(0)) @ components.T

figure, (left, middle, right) = plt.subplots(1, 3, figsize=(13, 4), layout="constrained")
colours = plt.cm.ScalarMappable(plt.Normalize(-max(COHS), max(COHS)), "coolwarm")
for path, rule, evidence in zip(paths, *means.conditions.values(), strict=True):
    left.plot(*path.T, LINES[rule], color=colours.to_rgba(evidence), marker="o", markevery=[-1])
left.set(xlabel="PC 1", ylabel="PC 2", title="Mean activity during the stimulus")
figure.colorbar(colours, ax=left, label="Cued coherence (%)")

chose_right, preference = trials.choices(scores) == 2, scores[..., 2] - scores[..., 1]
bound = float(trials.at_end(preference, "stimulus").abs().quantile(0.15))
times = trials.reaction_times(preference, bound, since="stimulus")
for rule, name in enumerate(CONTEXTS):
    own = context == rule
    left.plot([], [], LINES[rule], color="gray", label=f"{name} context")
    plot_psychometric(cued[own] / 100, chose_right[own], middle, "Choices", name)
    plot_chronometric(cued[own] / 100, times[own], right, "Time to a bound on the preference", name)
    print(f"Threshold for {name}: {fit_psychometric(cued[own], chose_right[own]).threshold:.1f}%")
plot_psychometric(ignored / 100, chose_right, middle, "Choices", "ignored")
left.legend(loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=2, frameon=False)
figure.savefig("trajectories.png")
