"""Train one recurrent network on the twenty yang19 tasks, and cluster its units by their task variance.

    python examples/yang19.py        # writes yang19.pt and yang19.png

After Yang, Joglekar, Song, Newsome and Wang (2019), Nat. Neurosci. 22:297. It needs the extra `torch`.
"""

import argparse

import matplotlib.pyplot as plt
import numpy as np
import torch
from rnn import RNN, train
from scipy.cluster.vq import kmeans, vq
from scipy.spatial.distance import cdist

import neurogym_fast as ngym

NAMES = [task.removeprefix("yang19.").removesuffix("-v0") for task in ngym.get_collection("yang19")]


def task_variance(rates: np.ndarray, trials: ngym.TrialBatch) -> np.ndarray:
    """Return each unit's variance over a task's trials, (tasks, units).

    Trials differ in their timing, so they are compared at the end of each period after fixation.
    """
    variances: list[list[np.ndarray]] = [[] for _ in NAMES]
    for period in [name for name in trials.ends if name != "fixation"]:
        last = trials.at_end(rates, period)
        for task, own in enumerate(variances):
            if (chosen := last[trials.info["task_index"] == task]).count():
                own.append(chosen.var(0))
    return np.array([np.mean(own, 0) for own in variances])


def silhouette(points: np.ndarray, labels: np.ndarray) -> float:
    """Return how much closer points are to their own cluster than to the next, from -1 to 1."""
    members = labels[:, None] == np.unique(labels)
    distance = cdist(points, points) @ members / np.maximum(members.sum(0) - members, 1)
    own, other = distance[members], np.where(members, np.inf, distance).min(1)
    return float(np.mean((other - own) / np.maximum(own, other) * (members @ members.sum(0) > 1)))


def plot(accuracy: list[float], variance: np.ndarray) -> plt.Figure:
    variance = variance[:, variance.sum(0) > 1e-3]  # of the units that take part in some task
    points = (variance / variance.max(0)).T
    groupings = [vq(points, kmeans(points, count, seed=0)[0])[0] for count in range(2, 21)]
    labels = max(groupings, key=lambda labels: silhouette(points, labels))
    clusters = sorted((points[labels == i] for i in np.unique(labels)), key=lambda own: own.sum(0).argmax())

    figure, (left, right) = plt.subplots(
        1, 2, figsize=(11, 5), sharey=True, width_ratios=[1, 4], layout="constrained"
    )
    left.bar_label(left.barh(NAMES, accuracy), fmt="{:.0%}", label_type="center", color="white", fontsize=8)
    left.set(xlim=(0, 1), xlabel="Accuracy")
    image = right.imshow(np.concatenate(clusters).T, aspect="auto", cmap="hot", interpolation="nearest")
    for edge in np.cumsum([len(own) for own in clusters[:-1]]):
        right.axvline(edge - 0.5, color="deepskyblue", linewidth=1)
    right.set_xlabel(f"{len(points)} active units, in {len(clusters)} clusters")
    figure.colorbar(image, label="Task variance, relative to the unit's largest")
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--quick", action="store_true", help="train a small network for a few seconds")
    units, batches, count = (64, 150, 2000) if parser.parse_args().quick else (256, 3000, 20_000)

    torch.manual_seed(0)
    dataset = ngym.Dataset("yang19", batch_size=64, seq_len=100, seed=0)
    network = RNN(dataset.env.observation_space.shape[0], units, dataset.env.action_space.n)
    print(f"Drawing batches took {train(network, dataset, batches):.1%} of the training time.")
    torch.save(network.state_dict(), "yang19.pt")

    trials = ngym.sample_trials("yang19", count, seed=1)
    rates = network.activity(trials.ob)
    accuracy = list(trials.accuracy(network.readout(rates), by="task_index").values())
    for name, share in zip([*NAMES, "mean"], [*accuracy, np.mean(accuracy)], strict=True):
        print(f"{name:12}{share:.1%}")
    plot(accuracy, task_variance(rates.numpy(), trials)).savefig("yang19.png")
