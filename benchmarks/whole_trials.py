"""Measure `sample_trials` beside a NeuroGym loop that collects and pads the same trials.

    python benchmarks/whole_trials.py [--peer PYTHON] [--task PREFIX ...]

Both give inputs, targets, a mask, the periods and the conditions, on one thread. The figures are process
time in the steady state. The two processes take turns, task by task.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

TARGET = 100


def collected(env, count):
    """What a NeuroGym user writes."""
    obs, gts, trials, starts, ends = [], [], [], [], []
    for _ in range(count):
        trials.append(env.new_trial())
        task = env.unwrapped
        obs.append(task.ob)
        gts.append(task.gt)
        starts.append(dict(task.start_ind))
        ends.append(dict(task.end_ind))
    lengths = np.array([len(ob) for ob in obs])
    padded = []
    for arrays in (obs, gts):
        padded.append(np.zeros((lengths.max(), count, *arrays[0].shape[1:]), arrays[0].dtype))
        for i, array in enumerate(arrays):
            padded[-1][: len(array), i] = array
    return *padded, np.arange(lengths.max())[:, None] < lengths, trials, starts, ends


def seconds_per_trial(task, dt, count, seconds):
    import workloads

    if workloads.IS_OURS:
        from neurogym_fast import sample_trials

        kwargs = workloads.REQUIRED.get(task, {}) | {"dt": dt}

        def call():
            return sample_trials(task, count, env_kwargs=kwargs, threads=1).mask

        for _ in range(3):
            call()
    else:
        env = workloads.make(task, dt=dt)
        env.reset()

        def call():
            return collected(env, count)

    calls, start = 0, time.process_time()
    while calls == 0 or time.process_time() - start < seconds:
        call()
        calls += 1
    return (time.process_time() - start) / calls / count


def serve():
    """Answer each line of arguments with a measurement."""
    answers, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin:
        try:
            answer = seconds_per_trial(*json.loads(line))
        except Exception as error:
            answer = f"{type(error).__name__}: {error}"
        print(json.dumps(answer), file=answers, flush=True)


def main():
    import rows
    import run

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--peer", type=Path, help="a Python with NeuroGym 2.3.1")
    parser.add_argument("--task", nargs="+", default=[""], help="only tasks whose names start so")
    parser.add_argument("--dt", type=int, default=100)
    parser.add_argument("--trials", type=int, default=4096, help="the trials of one call")
    parser.add_argument("--seconds", type=float, default=0.5, help="the least time for a measurement")
    args = parser.parse_args()
    tasks = [task for task in (*rows.supervised_tasks(), "yang19") if task.startswith(tuple(args.task))]
    pythons = {rows.OURS: sys.executable, rows.NEUROGYM: args.peer or run.build_peer(rows.NEUROGYM)}

    ratios = []
    print("| Task | neurogym_fast, µs a trial | NeuroGym | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        sides = [
            subprocess.Popen(
                [Path(python).absolute(), "-W", "ignore", Path(__file__).resolve(), "--serve"],
                cwd=scratch,
                env=os.environ | run.ONE_THREAD | {"NGYM_LIBRARY": library},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
            for library, python in pythons.items()
        ]
        for task in tasks:
            ours, other = (ask(side, [task, args.dt, args.trials, args.seconds]) for side in sides)
            if isinstance(ours, str):
                sys.exit(f"{task}: {ours}")
            if isinstance(other, str):
                print(f"| {task} | {ours * 1e6:.2f} | {other} | |")
                continue
            ratios.append(other / ours)
            print(f"| {task} | {ours * 1e6:.2f} | {other * 1e6:.1f} | {ratios[-1]:.0f}× |", flush=True)
        for side in sides:
            side.communicate()
    mean = statistics.geometric_mean(ratios)
    verdict = "met" if mean >= TARGET else "missed"
    print(
        f"\n{args.trials} trials a call, dt={args.dt}: geometric mean {mean:.0f}× over {len(ratios)} tasks."
    )
    print(f"The target of {TARGET}× is {verdict}.")


def ask(side, arguments):
    print(json.dumps(arguments), file=side.stdin, flush=True)
    return json.loads(side.stdout.readline())


if __name__ == "__main__":
    serve() if sys.argv[1:] == ["--serve"] else main()
