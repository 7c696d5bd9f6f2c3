"""Record digests of NeuroGym 2.3.1's trials and steps: `ORACLE/bin/python tests/golden/record.py`.

tests/test_golden.py plays the same script on neurogym_fast. Run this from a scratch folder, because
importing NeuroGym can create files.
"""

import hashlib
import json
import warnings
from pathlib import Path

import numpy as np

FILE = Path(__file__).with_name("neurogym-2.3.1.json")
VERSION = 1
TRIALS, STEPS = 20, 300
ARGUMENTS = {
    "AnnubesEnv-v0": {"session": {"v": 0.5, "a": 0.5}, "catch_prob": 0.5},
    # With a single TruncExp left in `timing`, these two keep NeuroGym's stream.
    "OneTwoThreeGo-v0": {"timing": {"target": 500}},
    "PostDecisionWager-v0": {"timing": {"delay": 1300}},
}


def digest(values):
    """Hash numbers and shapes. Rounding hides the last bits, in which processors' exp and cos differ."""
    parts = [None if v is None else (np.round(np.asarray(v, float), 4) + 0.0).tolist() for v in values]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:10]


def play(make, task):
    env = make(task, **ARGUMENTS.get(task, {}))
    log = {key: [] for key in ("ob", "gt", "step_ob", "step_gt", "reward", "new_trial", "performance")}
    env.seed(11)
    env.reset()
    for _ in range(TRIALS):
        env.new_trial()
        for key in ("ob", "gt"):
            log[key].append(np.copy(getattr(env.unwrapped, key, 0)))
    env.seed(12)
    env.reset()
    agent, space = np.random.RandomState(13), env.action_space
    for _ in range(STEPS):
        if space.shape:
            action = agent.uniform(-1, 1, space.shape).astype(space.dtype)
        else:
            action = agent.randint(space.n) * (agent.rand() < 0.2)
        ob, reward, _, _, info = env.step(action)
        log["step_ob"].append(np.ravel(ob).astype(np.float32))
        log["reward"].append(np.ravel(reward))
        log["step_gt"].append(info.get("gt"))
        log["new_trial"].append(info["new_trial"])
        log["performance"].append(info.get("performance"))
    return {key: digest(values) for key, values in log.items()}


if __name__ == "__main__":
    from neurogym.envs.registration import all_envs, make

    warnings.simplefilter("ignore")
    lines = [f'"{task}": {json.dumps(play(make, task))}' for task in all_envs(collections=True)]
    FILE.write_text(f'{{"version": {VERSION}, "tasks": {{\n' + ",\n".join(lines) + "\n}}\n")
