"""Measure `make_vec` beside Gymnasium's SyncVectorEnv over NeuroGym, in processor time on one thread.

    python benchmarks/vector.py                     # all tasks, in about a minute
    python benchmarks/vector.py --task yang19.go --peer-envs 1024

Agents fixate, apart from a random action at one step in fifty, so most trials run to their last period.
Building 1,024 of NeuroGym's envs takes seconds for each task, so by default it runs 128 in that row.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path
from statistics import geometric_mean

import numpy as np

TARGETS = {1024: 100, 16: 15}  # the least speed-up for each number of envs
REQUIRED = {"AnnubesEnv-v0": {"session": {"v": 0.5, "a": 0.5}, "catch_prob": 0.5}}


def nanoseconds(envs, seconds):
    """Return the cost of one step of one env."""
    rng, space = np.random.default_rng(0), envs.single_action_space
    shape = (64, envs.num_envs, *space.shape)
    drawn = rng.uniform(0, 1, shape) if space.shape else rng.integers(space.n, size=shape)
    actions = list((drawn * (rng.random(shape) < 0.02)).astype(space.dtype))
    envs.reset(seed=0)
    for length in (seconds / 2, seconds):  # the first window warms up
        start, steps = time.process_time(), 0
        while (elapsed := time.process_time() - start) < length:
            for action in actions:
                envs.step(action)
            steps += len(actions) * envs.num_envs
    return 1e9 * elapsed / steps


def serve_peer():
    """Answer each line [task, envs, seconds] with NeuroGym's cost, or with the error that it raises."""
    from gymnasium.vector import SyncVectorEnv

    answers, sys.stdout = sys.stdout, sys.stderr
    make = import_module("neurogym.envs.registration").make
    for line in sys.stdin:
        task, count, seconds = json.loads(line)
        try:
            envs = SyncVectorEnv([lambda task=task: make(task, **REQUIRED.get(task, {}))] * count)
            answer = nanoseconds(envs, seconds)
        except Exception as error:
            answer = type(error).__name__
        print(json.dumps(answer), file=answers, flush=True)


def compare(tasks, peer, args):
    import neurogym_fast as ngym

    speedups = {count: [] for count in TARGETS}
    print("| Task | Engine |", *(f"{count:,} envs: ns a step | NeuroGym | speed-up |" for count in TARGETS))
    print("|---|---|" + "--:|" * 3 * len(TARGETS))
    for task in tasks:
        cells = []
        for count in TARGETS:
            envs = ngym.make_vec(task, count, **REQUIRED.get(task, {}))
            ours = nanoseconds(envs, args.seconds)
            print(json.dumps([task, min(count, args.peer_envs), args.seconds]), file=peer.stdin, flush=True)
            other = json.loads(peer.stdout.readline() or sys.exit("The peer's process ended early."))
            if isinstance(other, str):
                cells += [f"{ours:,.0f}", other, ""]
            else:
                speedups[count].append(other / ours)
                cells += [f"{ours:,.0f}", f"{other:,.0f}", f"{other / ours:,.1f}×"]
        print("|", " | ".join([task, envs.engine, *cells]), "|", flush=True)
    print()
    for count, ratios in speedups.items():
        if ratios:
            mean, target = geometric_mean(ratios), TARGETS[count]
            verdict = "met" if mean >= target else "missed"
            print(f"{count:,} envs: {mean:,.0f}×, geometric mean of {len(ratios)} (≥ {target}×: {verdict})")


def main():
    from run import ONE_THREAD, build_peer, rows

    import neurogym_fast as ngym

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--task", nargs="+", default=[""], help="only tasks whose names start so")
    parser.add_argument("--seconds", type=float, default=0.04, help="the least length of a measurement")
    parser.add_argument("--peer", type=Path, help="a Python with NeuroGym 2.3.1")
    parser.add_argument("--peer-envs", type=int, default=128, help="the most envs that NeuroGym runs")
    args = parser.parse_args()
    tasks = [task for task in ngym.all_envs(collections=True) if task.startswith(tuple(args.task))]
    if not tasks:
        parser.error(f"No task's name starts with {' or '.join(args.task)}.")
    python = args.peer or build_peer(rows.NEUROGYM) or sys.exit("NeuroGym did not install. Pass --peer.")
    command = [python.absolute(), "-W", "ignore", Path(__file__).resolve(), "--serve"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        tempfile.TemporaryDirectory() as scratch,
        subprocess.Popen(command, cwd=scratch, env=os.environ | ONE_THREAD, **pipes) as peer,
    ):
        compare(tasks, peer, args)


if __name__ == "__main__":
    serve_peer() if sys.argv[1:] == ["--serve"] else main()
