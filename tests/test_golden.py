import json

import pytest
from golden import record

import neurogym_fast as ngym

GOLDEN = json.loads(record.FILE.read_text())
SCORES = {"reward", "performance"}
STEPS = {"step_ob", "step_gt", "new_trial"} | SCORES
EVERYTHING = {"ob", "gt"} | STEPS
# What the listed corrections change. Each task's own tests hold the right values.
CORRECTED = {
    **dict.fromkeys(
        ["AnnubesEnv", "HierarchicalReasoning", "IntervalDiscrimination", "MotorTiming"], EVERYTHING
    ),
    **dict.fromkeys(["DelayPairedAssociation", "DualDelayMatchSample", "GoNogo"], {"performance"}),
    **dict.fromkeys(["yang19.dms", "yang19.dnms"], {"performance"}),
    **dict.fromkeys(["yang19.dmc", "yang19.dnmc"], EVERYTHING - {"new_trial"}),
    **dict.fromkeys(["PostDecisionWager", "ReadySetGo"], SCORES),
    **dict.fromkeys(["Reaching1D", "Reaching1DWithSelfDistraction"], {"gt", "step_gt"} | SCORES),
    "DelayMatchCategory": {"ob", "step_ob"},
    "SpatialSuppressMotion": {"gt"} | STEPS,
}
COMPARED = {task: EVERYTHING - CORRECTED.get(task.removesuffix("-v0"), set()) for task in GOLDEN["tasks"]}


def test_every_id_of_neurogym_is_recorded_and_registered():
    assert (GOLDEN["version"], len(COMPARED)) == (record.VERSION, 52)
    assert set(COMPARED) <= set(ngym.all_envs(collections=True))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("task", [task for task, fields in COMPARED.items() if fields])
def test_a_seed_gives_neurogyms_trials_and_steps(task):
    ours, theirs = record.play(ngym.make, task), GOLDEN["tasks"][task]
    assert [field for field in sorted(COMPARED[task]) if ours[field] != theirs[field]] == []
