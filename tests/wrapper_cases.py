"""Stacks of wrappers that NeuroGym can build too, and a digest of what they do.

Run this file from an empty folder, with a Python that has neurogym 2.3.1, to record its digests.
"""

import hashlib
import json
from pathlib import Path

import numpy as np

RECORDED = Path(__file__).parent / "wrappers" / "data" / "neurogym_digests.json"
TASK = "PerceptualDecisionMaking-v0"
BIASES = [[0.9, 0.1], [0.1, 0.9], [0.5, 0.5]]
COHERENCES = [{"coh": 0}, {"coh": 12}, {"coh": 99}]

CASES = {
    "Noise": lambda w, s, env: w.Noise(env, 0.3),
    "PassAction": lambda w, s, env: w.PassAction(env),
    "PassReward": lambda w, s, env: w.PassReward(env),
    "ReactionTime": lambda w, s, env: w.ReactionTime(env),
    "ReactionTime, full length": lambda w, s, env: w.ReactionTime(env, -0.01, end_on_stimulus=False),
    "RandomGroundTruth": lambda w, s, env: w.RandomGroundTruth(env, p=(0.8, 0.2)),
    "ScheduleAttr": lambda w, s, env: w.ScheduleAttr(env, s.RandomBlockSchedule(3, [2, 3, 4]), COHERENCES),
    "SideBias, fixed": lambda w, s, env: w.SideBias(env, BIASES, 4),
    "SideBias, by chance": lambda w, s, env: w.SideBias(env, BIASES, 0.3),
    "SideBias, range": lambda w, s, env: w.SideBias(env, BIASES, (2, 5)),
    "SideBias, one block": lambda w, s, env: w.SideBias(env, BIASES[:1], 3),
    "TrialHistoryV2": lambda w, s, env: w.TrialHistoryV2(env, np.array(BIASES[:2])),
    "steps outside": lambda w, s, env: w.PassReward(w.PassAction(w.ReactionTime(w.SideBias(env, BIASES, 4)))),
    "steps inside": lambda w, s, env: w.TrialHistoryV2(w.ReactionTime(w.PassReward(env))),
    "Noise outside": lambda w, s, env: w.Noise(w.ReactionTime(w.RandomGroundTruth(env))),
}


def digest(ngym, case, seed):
    """Hash 30 trials and 400 steps of a stack."""
    task = ngym.make(TASK, timing={"stimulus": ("uniform", (300, 700)), "decision": 300})
    task.unwrapped.seed(seed)  # NeuroGym draws a first block when the wrapper is built
    env = CASES[case](ngym.wrappers, ngym.utils.scheduler, task)
    env.seed(seed)
    seen = [env.reset()[0]]
    for _ in range(30):
        trial = env.new_trial()
        seen += [*(trial[key] for key in sorted(trial)), env.unwrapped.ob.copy(), env.unwrapped.gt.copy()]
    seen.append(env.reset()[0])
    for action in np.random.RandomState(seed).choice(3, 400, p=[0.8, 0.1, 0.1]):
        ob, reward, _, _, info = env.step(action)
        seen += [np.array(ob), reward, info["gt"], info["new_trial"], info.get("performance", -1)]
    return hashlib.sha256(b"".join(np.float32(item).tobytes() for item in seen)).hexdigest()[:16]


if __name__ == "__main__":
    import neurogym

    digests = {case: [digest(neurogym, case, seed) for seed in range(3)] for case in CASES}
    RECORDED.write_text(json.dumps({"format": 1, "digests": digests}, indent=1) + "\n")
