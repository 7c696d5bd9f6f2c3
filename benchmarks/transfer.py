"""Score the network of examples/yang19.py on our trials and on NeuroGym's, task by task.

    python examples/yang19.py && python benchmarks/transfer.py yang19.pt

NeuroGym's trials are drawn and scored in its own environment. The exit status is 1 if a task whose labels
are the same in both packages differs by more than two points.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch

sys.path.append(str(Path(__file__).resolve().parents[1] / "examples"))
TRIALS, ROUNDS, MOST_POINTS = 10_000, 40, 2
RELABELLED = ("yang19.dmc-v0", "yang19.dnmc-v0")  # see docs/task-changes.md


def scores(path):
    """Return each task's share of decision steps with the right action, in percent."""
    import workloads
    from rnn import RNN

    weights = torch.load(path)
    network = RNN(*weights["input.weight"].shape[::-1], len(weights["readout.bias"]))
    network.load_state_dict(weights)
    network.eval().requires_grad_(False)
    draw = ours if workloads.IS_OURS else theirs
    shares, tasks = [], []
    for ob, gt, start, end in draw(workloads):
        steps = np.arange(len(gt))[:, None]
        deciding = (start <= steps) & (steps < end)
        shares += list((deciding & (network(ob).argmax(2).numpy() == gt)).sum(0) / deciding.sum(0))
        tasks += list(ob[0, :, -20:].argmax(1))
    return (100 * np.bincount(tasks, shares) / np.bincount(tasks)).tolist()


def ours(workloads):
    import neurogym_fast as ngym

    for seed in range(ROUNDS):
        batch = ngym.sample_trials("yang19", TRIALS, seed=seed)
        yield batch.ob, batch.gt, batch.starts["decision"], batch.ends["decision"]


def theirs(workloads):
    env = workloads.make("yang19", dt=100)
    env.seed(0)
    env.reset()
    for _ in range(ROUNDS):
        ob, gt, _, _, *edges = workloads.collected(env, TRIALS)
        yield ob.astype(np.float32), gt, *(np.array([own["decision"] for own in each]) for each in edges)


def main():
    import rows
    import run

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("network", type=Path, help="the file that the example saves")
    parser.add_argument("--peer", type=Path, help="a Python with NeuroGym 2.3.1 and torch")
    args = parser.parse_args()
    peer = args.peer or run.build_peer(rows.NEUROGYM) or sys.exit("NeuroGym did not install. Pass --peer.")
    found = []
    with tempfile.TemporaryDirectory() as scratch:  # importing NeuroGym writes files
        for library, python in [(rows.OURS, Path(sys.executable)), (rows.NEUROGYM, peer)]:
            command = [python.absolute(), "-W", "ignore", Path(__file__).resolve(), args.network.resolve()]
            printed = subprocess.check_output(
                command, cwd=scratch, env=os.environ | {"NGYM_LIBRARY": library}
            )
            found.append(json.loads(printed.splitlines()[-1]))
    print("| Task | Our trials, % | NeuroGym's, % | Difference |\n|---|--:|--:|--:|")
    for task, here, there in zip(rows.FIRST_TASKS[1:], *found, strict=True):
        print(f"| {task} | {here:.1f} | {there:.1f} | {there - here:+.1f} |")
    print(f"| mean | {np.mean(found[0]):.1f} | {np.mean(found[1]):.1f} | |")
    gaps = zip(rows.FIRST_TASKS[1:], np.subtract(*found), strict=True)
    return any(abs(gap) > MOST_POINTS for task, gap in gaps if task not in RELABELLED)


if __name__ == "__main__":
    if "NGYM_LIBRARY" in os.environ:
        print(json.dumps(scores(sys.argv[1])))
    else:
        sys.exit(main())
