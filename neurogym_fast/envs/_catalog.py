"""Where each built-in task lives, so that listing the tasks imports none of them."""

from neurogym_fast.envs.collections import _COLLECTIONS

_NATIVE = {
    "AnnubesEnv": "annubes",
    "AntiReach": "antireach",
    "Bandit": "bandit",
    "ContextDecisionMaking": "contextdecisionmaking",
    "DawTwoStep": "dawtwostep",
    "DelayComparison": "delaycomparison",
    "DelayMatchCategory": "delaymatchcategory",
    "DelayMatchSample": "delaymatchsample",
    "DelayMatchSampleDistractor1D": "delaymatchsampledistractor1d",
    "DelayPairedAssociation": "delaypairedassociation",
    "DualDelayMatchSample": "dualdelaymatchsample",
    "EconomicDecisionMaking": "economicdecisionmaking",
    "GoNogo": "gonogo",
    "HierarchicalReasoning": "hierarchicalreasoning",
    "IntervalDiscrimination": "intervaldiscrimination",
    "MotorTiming": "motortiming",
    "MultiSensoryIntegration": "multisensory",
    "Null": "null",
    "OneTwoThreeGo": "onetwothreego",
    "PerceptualDecisionMaking": "perceptualdecisionmaking",
    "PerceptualDecisionMakingDelayResponse": "perceptualdecisionmakingdelayresponse",
    "PostDecisionWager": "postdecisionwager",
    "ProbabilisticReasoning": "probabilisticreasoning",
    "PulseDecisionMaking": "pulsedecisionmaking",
    "Reaching1D": "reaching",
    "Reaching1DWithSelfDistraction": "reaching1dwithselfdistraction",
    "ReachingDelayResponse": "reachingdelayresponse",
    "ReadySetGo": "readysetgo",
    "SpatialSuppressMotion": "spatialsuppressmotion",
    "ToneDetection": "tonedetection",
}
_CONTRIB = {
    "AngleReproduction": "anglereproduction",
    "ChangingEnvironment": "changingenvironment",
    "ContextSwitch": "leverpress",
    "CVLearning": "cv_learning",
    "IBL": "ibl",
    "IBL_Block": "ibl",
    "LeverPress": "leverpress",
    "LeverPressWithPoke": "leverpress",
    "LeverPressWithPokeRest": "leverpress",
    "MatchingPenny": "matchingpenny",
    "MemoryRecall": "memoryrecall",
    "Pneumostomeopening": "pneumostomeopening",
}
_PSYCHOPY = {
    "RandomDotMotion": "perceptualdecisionmaking",
    "SpatialSuppressMotion": "spatialsuppressmotion",
    "VisualSearch": "visualsearch",
}


def _entry_points(folder: str, prefix: str, modules: dict[str, str]) -> dict[str, str]:
    return {
        f"{prefix}{name}-v0": f"neurogym_fast.envs.{folder}.{module}:{name}"
        for name, module in modules.items()
    }


NATIVE = _entry_points("native", "", _NATIVE)
CONTRIB = _entry_points("contrib", "contrib.", _CONTRIB) | _entry_points(
    "native", "contrib.", {"Detection": "detection"}
)
PSYCHOPY = _entry_points("psychopy", "psychopy.", _PSYCHOPY)
COLLECTIONS = {
    f"{collection}.{task}-v0": f"neurogym_fast.envs.collections.{collection}:{task}"
    for collection, tasks in _COLLECTIONS.items()
    for task in tasks
}
# The ids of NeuroGym before 2.1.1. They can be made, and are not listed.
OLDER = {
    "RandomDotMotion-v0": PSYCHOPY["psychopy.RandomDotMotion-v0"],
    "SingleContextDecisionMaking-v0": "neurogym_fast._legacy.tasks:SingleContextDecisionMaking",
    "VisualSearch-v0": PSYCHOPY["psychopy.VisualSearch-v0"],
}
