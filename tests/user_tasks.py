"""Tasks in the styles that researchers write, for tests and benchmarks.

They run unchanged on either library, which NGYM_LIBRARY names.
"""

import collections
import itertools
import math
import os
import random
from collections import deque
from importlib import import_module

import numpy as np

LIBRARY = os.environ.get("NGYM_LIBRARY", "neurogym_fast")
core = import_module(f"{LIBRARY}.core")
spaces = import_module(f"{LIBRARY}.utils.spaces")
TruncExp = import_module(f"{LIBRARY}.utils.ngym_random").TruncExp
native = f"{LIBRARY}.envs.native"
PerceptualDecisionMaking = import_module(f"{native}.perceptualdecisionmaking").PerceptualDecisionMaking
DelayComparison = import_module(f"{native}.delaycomparison").DelayComparison

USUAL_TIMING = {"fixation": 200, "stimulus": 800, "delay": 400, "decision": 200}


def box(size, **names):
    return spaces.Box(-np.inf, np.inf, shape=(size,), dtype=np.float32, name=names)


class LabTask(core.TrialEnv):
    """What a lab's tasks share: a fixation input, some stimulus inputs, and a choice at the end."""

    inputs = choices = 2
    durations = USUAL_TIMING

    def __init__(self, dt=100):
        super().__init__(dt=dt)
        self.timing = dict(self.durations)
        self.sigma = 1 / np.sqrt(dt)
        self.theta = np.linspace(0, 2 * np.pi, self.inputs, endpoint=False)
        self.observation_space = box(1 + self.inputs, fixation=0, stimulus=range(1, 1 + self.inputs))
        names = {"fixation": 0, "choice": range(1, 1 + self.choices)}
        self.action_space = spaces.Discrete(1 + self.choices, name=names)

    def begin(self):
        self.add_period(list(self.timing))
        self.add_ob(1, "fixation", where="fixation")

    def _step(self, action):
        gt = self.gt_now
        return self.ob_now, float(np.all(action == gt)), False, False, {"new_trial": False, "gt": gt}


class Tutorial(LabTask):
    """Draws from the global np.random."""

    def _new_trial(self, **kwargs):
        trial = {"side": np.random.choice([0, 1]), "strength": np.random.uniform(0.1, 0.4)}
        trial.update(kwargs)
        self.begin()
        stimulus = [0.5 - trial["strength"], 0.5 - trial["strength"]]
        stimulus[trial["side"]] += 2 * trial["strength"]
        self.add_ob(stimulus, "stimulus", where="stimulus")
        self.add_ob(np.random.randn(2) * 0.05, "stimulus", where="stimulus")
        self.set_groundtruth(trial["side"], "decision", where="choice")
        return trial


class CatchTrials(LabTask):
    """Branches with if and elif."""

    def _new_trial(self, **kwargs):
        self.begin()
        chance = self.rng.rand()
        if chance < 0.2:
            kind, answer = "catch", 0
        elif chance < 0.6:
            kind, answer = "left", 1
            self.add_ob(0.8, "stimulus", where=1)
        else:
            kind, answer = "right", 2
            self.add_ob(0.8, "stimulus", where=2)
        self.add_randn(0, self.sigma, "stimulus", where="stimulus")
        self.set_groundtruth(answer, "decision")
        return {"kind": kind}


class SerialRecall(LabTask):
    """Loops over stimuli, in periods with formatted names."""

    inputs = choices = 6
    durations = {"fixation": 200, "item0": 300, "item1": 300, "item2": 300, "delay": 400}
    durations |= {f"recall{i}": 200 for i in range(3)}

    def _new_trial(self, **kwargs):
        items = self.rng.choice(6, size=3, replace=False)
        self.begin()
        for i, item in enumerate(items):
            self.add_ob(1, f"item{i}", where=1 + item)
            self.set_groundtruth(item, "recall" + str(i), where="choice")
        self.add_randn(0, self.sigma)
        return {"items": items}


class NamedConditions(LabTask):
    """Draws strings, and looks them up in dicts."""

    inputs = 4
    patterns = {"red": [1, 0, 0, 0], "green": [0, 1, 0, 0], "round": [0, 0, 1, 0], "square": [0, 0, 0, 1]}
    answers = {("red", "round"): 1, ("red", "square"): 2, ("green", "round"): 2, ("green", "square"): 1}

    def _new_trial(self, **kwargs):
        colour, shape = self.rng.choice(["red", "green"]), self.rng.choice(["round", "square"])
        self.begin()
        self.add_ob(self.patterns[colour], "stimulus", where="stimulus")
        self.add_ob(self.patterns[shape], "stimulus", where="stimulus")
        self.add_randn(0, self.sigma, "stimulus")
        self.set_groundtruth(self.answers[colour, shape], "decision")
        return {"colour": colour, "shape": shape}


class AngleBins(LabTask):
    """Uses math, int(), float() and round()."""

    choices = 8

    def _new_trial(self, **kwargs):
        angle = float(self.rng.uniform(0, 2 * math.pi))
        contrast = round(math.exp(-self.rng.rand()), 2)
        self.begin()
        self.add_ob([contrast * math.cos(angle), contrast * math.sin(angle)], "stimulus", where="stimulus")
        self.add_randn(0, self.sigma / math.sqrt(contrast), "stimulus", where="stimulus")
        self.set_groundtruth(int(angle / (2 * math.pi) * 8) % 8, "decision", where="choice")
        return {"angle": angle}


class MentalRotation(LabTask):
    """Has helper methods, and wraps angles with np.mod."""

    inputs = choices = 16

    def distance(self, angle):
        return np.abs(np.mod(self.theta - angle + np.pi, 2 * np.pi) - np.pi)

    def bump(self, angle, width=np.pi / 8):
        return 0.8 * np.exp(-0.5 * (self.distance(angle) / width) ** 2)

    def _new_trial(self, **kwargs):
        index = self.rng.randint(16)
        self.begin()
        self.add_ob(self.bump(self.theta[index]), "stimulus", where="stimulus")
        self.add_randn(0, self.sigma, "stimulus", where="stimulus")
        self.set_groundtruth(np.mod(index + 4, 16), "decision", where="choice")
        return {"index": index}


class NearestTarget(MentalRotation):
    """Subclasses another of the lab's tasks, with a continuous angle and np.argmin."""

    def _new_trial(self, **kwargs):
        angle = self.rng.rand() * 2 * np.pi
        self.begin()
        self.add_ob(self.bump(angle, width=0.5), "stimulus", where="stimulus")
        self.set_groundtruth(np.argmin(self.distance(angle)), "decision", where="choice")
        return {"angle": angle}


class Majority(LabTask):
    """Draws with size= and p=, and uses np.where."""

    inputs = 9

    def _new_trial(self, **kwargs):
        votes = self.rng.choice([0, 1], size=9, p=[0.45, 0.55])
        self.begin()
        self.add_ob(np.where(votes == 1, 1.0, -1.0), "stimulus", where="stimulus")
        self.add_randn(0, self.sigma, "stimulus")
        self.set_groundtruth(int(votes.sum() > 4), "decision", where="choice")
        return {"votes": votes}


class OddOneOut(LabTask):
    """Shuffles a list."""

    inputs = choices = 4

    def _new_trial(self, **kwargs):
        places = list(range(4))
        self.rng.shuffle(places)
        common, odd = self.rng.uniform(0.2, 1, size=2)
        stimulus = np.zeros(4)
        for place in places[1:]:
            stimulus[place] = common
        stimulus[places[0]] = -odd
        self.begin()
        self.add_ob(stimulus, "stimulus", where="stimulus")
        self.set_groundtruth(places[0], "decision", where="choice")
        return {"places": places}


class BestOffer(LabTask):
    """Permutes an array."""

    inputs = choices = 5

    def _new_trial(self, **kwargs):
        offers = self.rng.permutation(np.linspace(0.2, 1, 5))
        self.begin()
        self.add_ob(offers / offers.max(), "stimulus", where="stimulus")
        self.add_randn(0, self.sigma, "stimulus", where="stimulus")
        self.set_groundtruth(offers.argmax() + 1, "decision")
        return {"offers": offers}


class NonMatch(LabTask):
    """Redraws until two stimuli differ."""

    inputs = 8
    durations = {"fixation": 200, "sample": 500, "delay": 500, "test": 500, "decision": 200}

    def _new_trial(self, **kwargs):
        sample = test = self.rng.randint(8)
        is_match = self.rng.rand() < 0.5
        while not is_match and test == sample:
            test = self.rng.randint(8)
        self.begin()
        self.add_ob(np.eye(8)[sample], "sample", where="stimulus")
        self.add_ob(np.eye(8)[test], "test", where="stimulus")
        self.add_randn(0, self.sigma, ["sample", "test"], where="stimulus")
        self.set_groundtruth(1 if is_match else 2, "decision")
        return {"sample": sample, "test": test}


class SeparatedTones(LabTask):
    """Redraws in `while True`, until two numbers are far enough apart."""

    def _new_trial(self, **kwargs):
        while True:
            first, second = self.rng.uniform(0, 1, 2)
            if abs(first - second) > 0.1:
                break
        self.begin()
        self.add_ob(np.array([first, second]), "stimulus", where="stimulus")
        self.add_randn(0, self.sigma, "stimulus", where="stimulus")
        self.set_groundtruth(int(second > first), "decision", where="choice")
        return {"first": first, "second": second}


class JitteredTiming(LabTask):
    """Has lambdas on self.rng, and every other kind of entry, in `timing`."""

    def __init__(self, dt=100):
        super().__init__(dt)
        self.timing = {
            "fixation": lambda: self.rng.uniform(100, 400),
            "stimulus": lambda: min(300 + self.rng.exponential(300), 1200),
            "mask": ("truncated_exponential", (200, 100, 500)),
            "delay": TruncExp(300, 100, 900),
            "decision": [200, 300],
        }

    def _new_trial(self, **kwargs):
        side = self.rng.randint(2)
        self.begin()
        self.add_ob(0.5, "stimulus", where=1 + side)
        self.add_randn(0, self.sigma, ["stimulus", "mask"], where="stimulus")
        self.set_groundtruth(side, "decision", where="choice")
        return {"side": side}


class LongOrShort(LabTask):
    """Assigns `timing` in each trial."""

    def _new_trial(self, **kwargs):
        self.timing["stimulus"] = int(self.rng.choice([300, 500, 700, 900, 1100, 1300]))
        self.timing["delay"] = float(self.rng.uniform(100, 600))
        self.begin()
        self.add_ob(1, "stimulus", where="stimulus")
        self.add_randn(0, self.sigma, "stimulus", where="stimulus")
        self.set_groundtruth(1 + (self.timing["stimulus"] > 800), "decision")
        return {"duration": self.timing["stimulus"]}


class Distractor(LabTask):
    """Places overlapping periods by hand."""

    def _new_trial(self, **kwargs):
        side, onset = self.rng.choice([-1, 1]), self.rng.choice([100, 200, 300])
        self.add_period("fixation")
        self.add_period("stimulus", after="fixation")
        self.add_period("delay", duration=600, after="stimulus")
        self.add_period("distractor", duration=200, after=self.start_t["delay"] + onset)
        self.add_period("decision", after="delay", last_period=True)
        self.add_ob(1, where="fixation")
        self.set_ob(0, "decision")
        self.add_ob([side, -side], "stimulus", where="stimulus")
        self.add_ob(self.rng.normal(0, 0.5, size=2), "distractor", where="stimulus")
        self.set_groundtruth((side + 1) // 2, "decision", where="choice")
        return {"side": side}


class ChangePoint(LabTask):
    """Writes slices of self.ob and self.gt."""

    def _new_trial(self, **kwargs):
        self.begin()
        self.set_groundtruth(0)
        start, end = self.start_ind["stimulus"], self.end_ind["stimulus"]
        change = self.rng.randint(start + 1, end - 1)
        self.ob[start:change, 1] = 0.3
        self.ob[change:end, 2] += 0.7
        self.ob[start:end, 1:] += self.sigma * self.rng.randn(end - start, 2)
        self.gt[change:] = 1
        self.gt[-1] = 2
        return {"change": change}


class Clicks(LabTask):
    """Counts events that it writes through view_ob."""

    def _new_trial(self, **kwargs):
        rates = [0.6, 0.2] if self.rng.rand() < 0.5 else [0.2, 0.6]
        self.begin()
        view = self.view_ob("stimulus")
        left, right = (self.rng.rand(len(view)) < rate for rate in rates)
        view[:, 1], view[:, 2] = left, right
        self.set_groundtruth(1 if left.sum() >= right.sum() else 2, "decision")
        return {"rates": rates}


class Flicker(LabTask):
    """Passes a function to add_ob."""

    def _new_trial(self, **kwargs):
        fast = self.rng.randint(2)
        hertz, phase = [1.0, 2.5][fast], self.rng.uniform(0, 2 * np.pi)
        self.begin()
        self.add_ob(
            lambda ob: np.sin(2 * np.pi * hertz * np.arange(len(ob)) * self.dt / 1000 + phase),
            "stimulus",
            where=1,
        )
        self.add_randn(0, self.sigma, "stimulus", where=1)
        self.set_groundtruth(fast, "decision", where="choice")
        return {"hertz": hertz}


class ContinuousReport(LabTask):
    """Has a Box target."""

    inputs = 12

    def __init__(self, dt=100):
        super().__init__(dt)
        self.action_space = spaces.Box(-1, 1, shape=(2,), dtype=np.float32)

    def _new_trial(self, **kwargs):
        angle = self.rng.uniform(-np.pi, np.pi)
        self.begin()
        self.add_ob(np.exp(2 * (np.cos(self.theta - angle) - 1)), "stimulus", where="stimulus")
        self.add_randn(0, self.sigma, "stimulus", where="stimulus")
        self.set_groundtruth(np.array([np.cos(angle), np.sin(angle)]), "decision")
        return {"angle": angle}


class Integrator(LabTask):
    """Has a Box target that changes at each step."""

    durations = {"fixation": 200, "stimulus": ("choice", [800, 1200, 1600])}

    def __init__(self, dt=100):
        super().__init__(dt)
        self.action_space = spaces.Box(-np.inf, np.inf, shape=(1,), dtype=np.float32)

    def _new_trial(self, **kwargs):
        self.begin()
        steps = self.end_ind["stimulus"] - self.start_ind["stimulus"]
        drift = self.rng.normal(0, 0.2)
        evidence = drift + self.rng.randn(steps) * self.sigma
        self.add_ob(evidence, "stimulus", where=1)
        self.set_groundtruth(np.cumsum(evidence)[:, None] * self.dt / 1000, "stimulus")
        return {"drift": drift}


class OwnLabels(LabTask):
    """Overrides _init_gt to mark the steps without a label, and reads _tmax and _gt_built."""

    def _init_gt(self):
        self.gt = np.full(int(self._tmax / self.dt), -1, dtype=np.int64)
        self._gt_built = True

    def _new_trial(self, **kwargs):
        side = self.rng.randint(2)
        self.begin()
        self.add_ob(1, "stimulus", where=1 + side)
        self.add_randn(0, self.sigma, "stimulus")
        if not self._gt_built:
            self._init_gt()
        self.gt[self.start_ind["decision"] :] = 1 + side
        return {"side": side}


class MovingTarget(MentalRotation):
    """Writes self.gt[start + t] in a loop."""

    durations = {"fixation": 200, "stimulus": 500, "delay": [200, 400], "decision": 1000}

    def _new_trial(self, **kwargs):
        first, direction = self.rng.randint(16), self.rng.choice([-1, 1])
        self.begin()
        self.add_ob(self.bump(self.theta[first]), "stimulus", where="stimulus")
        self.add_ob(direction, "stimulus", where="fixation")
        self.set_groundtruth(0)
        start = self.start_ind["decision"]
        for t in range(self.end_ind["decision"] - start):
            self.gt[start + t] = 1 + (first + direction * int(t * self.dt / 200)) % 16
        return {"first": first, "direction": direction}


class RuleBlocks(LabTask):
    """Keeps a rule and a counter from trial to trial."""

    def __init__(self, dt=100):
        super().__init__(dt)
        self.rule, self.remaining = 0, 0

    def _new_trial(self, **kwargs):
        if self.remaining == 0:
            self.rule = 1 - self.rule
            self.remaining = self.rng.randint(3, 8)
        self.remaining -= 1
        side = self.rng.randint(2)
        self.begin()
        self.add_ob(1, "stimulus", where=1 + side)
        self.add_randn(0, self.sigma, "stimulus")
        self.set_groundtruth(side ^ self.rule, "decision", where="choice")
        return {"side": side, "rule": self.rule}


class TwoModalities(LabTask):
    """Builds its stimuli with comprehensions, zip, np.clip and np.concatenate."""

    inputs = 4

    def _new_trial(self, **kwargs):
        strengths = {name: self.rng.choice([-0.3, -0.1, 0.1, 0.3]) for name in ("seen", "heard")}
        weights = [self.rng.uniform(0.5, 1.5) for _ in strengths]
        evidence = [weight * value for weight, value in zip(weights, strengths.values(), strict=True)]
        self.begin()
        pairs = [np.clip([0.5 + value, 0.5 - value], 0.1, 0.9) for value in evidence]
        self.add_ob(np.concatenate(pairs), "stimulus", where="stimulus")
        self.add_randn(0, self.sigma, "stimulus", where="stimulus")
        self.set_groundtruth(int(sum(evidence) < 0), "decision", where="choice")
        return strengths


class ModernGenerator(LabTask):
    """Keeps a np.random.Generator of its own."""

    inputs = choices = 3

    def __init__(self, dt=100):
        super().__init__(dt)
        self.generator = np.random.default_rng(7)

    def _new_trial(self, **kwargs):
        target = self.generator.integers(3)
        stimulus = self.generator.random(3) * 0.3
        stimulus[target] += self.generator.normal(1, 0.1)
        self.begin()
        self.add_ob(stimulus, "stimulus", where="stimulus")
        self.set_groundtruth(target, "decision", where="choice")
        return {"target": target}


class PulseCount(LabTask):
    """Draws counts, and loops that many times."""

    choices = 5

    def _new_trial(self, **kwargs):
        count = self.rng.randint(1, 5)
        self.begin()
        for pulse in range(count):
            self.ob[self.start_ind["stimulus"] + 2 * pulse, 1] = self.rng.uniform(0.8, 1.2)
        self.add_ob(self.rng.binomial(1, 0.3), "delay", where=2)
        self.set_groundtruth(count, "decision")
        return {"count": count}


class BiasedDots(PerceptualDecisionMaking):
    """Subclasses a built-in task, and hands it conditions."""

    def __init__(self, dt=100):
        super().__init__(dt=dt, timing={"stimulus": ("uniform", (400, 1600))})

    def _new_trial(self, **kwargs):
        kwargs.setdefault("ground_truth", self.rng.choice(2, p=[0.8, 0.2]))
        trial = super()._new_trial(**kwargs)
        self.view_ob("stimulus")[:, 1:] *= self.rng.uniform(0.8, 1.2)
        return trial


class NoisyComparison(DelayComparison):
    """Subclasses a built-in task, and adds to its trial."""

    def __init__(self, dt=100):
        super().__init__(dt=dt)

    def _new_trial(self, **kwargs):
        trial = super()._new_trial(**kwargs)
        trial["distracted"] = self.rng.rand() < 0.5
        if trial["distracted"]:
            self.add_randn(0, 0.3, "delay")
        return trial


class AddCue(core.TrialWrapper):
    """Widens `ob` after the inner trial, by inputs of which one is on."""

    def __init__(self, env, cues=2, cue=None):
        super().__init__(env)
        self.cues, self.cue = cues, cue
        self.observation_space = box(env.observation_space.shape[0] + cues)

    def new_trial(self, **kwargs):
        trial = self.env.new_trial(**kwargs)
        task = self.unwrapped
        extra = np.zeros((task.ob.shape[0], self.cues), dtype=np.float32)
        extra[:, task.rng.randint(self.cues) if self.cue is None else self.cue] = 1
        task.ob = np.concatenate([task.ob, extra], axis=1)
        return trial


class CuedCatchTrials(AddCue):
    def __init__(self, dt=100):
        super().__init__(CatchTrials(dt))


class SecondModality(core.TrialWrapper):
    """Replaces the observation space of the task inside, so that its stimulus lands on other inputs."""

    def __init__(self, env, modality=1):
        super().__init__(env)
        size = env.unwrapped.inputs
        first = 1 + modality * size
        self.observation_space = box(1 + 2 * size, fixation=0, stimulus=range(first, first + size))
        self.unwrapped.observation_space = self.observation_space

    def new_trial(self, **kwargs):
        return self.env.new_trial(**kwargs)


class HeardRotation(SecondModality):
    def __init__(self, dt=100):
        super().__init__(MentalRotation(dt))


class AvoidRepeats(LabTask):
    """Remembers its latest trials in a queue."""

    inputs = choices = 6

    def __init__(self, dt=100):
        super().__init__(dt)
        self.recent = deque(maxlen=2)

    def _new_trial(self, **kwargs):
        item = self.rng.choice([item for item in range(6) if item not in self.recent])
        self.recent.append(item)
        self.begin()
        self.add_ob(1, "stimulus", where=1 + item)
        self.add_randn(0, self.sigma, "stimulus")
        self.set_groundtruth(item, "decision", where="choice")
        return {"item": item}


class BalancedDeck(LabTask):
    """Deals conditions from a shuffled list."""

    def __init__(self, dt=100):
        super().__init__(dt)
        self.deck = []

    def _new_trial(self, **kwargs):
        if not self.deck:
            self.deck = list(itertools.product([0, 1], [0.1, 0.2, 0.4]))
            self.rng.shuffle(self.deck)
        side, strength = self.deck.pop()
        self.begin()
        self.add_ob(strength, "stimulus", where=1 + side)
        self.add_randn(0, self.sigma, "stimulus", where="stimulus")
        self.set_groundtruth(side, "decision", where="choice")
        return {"side": side, "strength": strength}


class StandardRandom(LabTask):
    """Draws from Python's random module."""

    def _new_trial(self, **kwargs):
        side = random.choice([0, 1])
        self.begin()
        self.add_ob(random.uniform(0.2, 1), "stimulus", where=1 + side)
        self.add_randn(0, self.sigma, "stimulus", where="stimulus")
        self.set_groundtruth(side, "decision", where="choice")
        return {"side": side}


PLANNED = [
    *(Tutorial, CatchTrials, SerialRecall, NamedConditions, AngleBins, MentalRotation, NearestTarget),
    *(Majority, OddOneOut, BestOffer, NonMatch, SeparatedTones, JitteredTiming, LongOrShort, Distractor),
    *(ChangePoint, Clicks, Flicker, ContinuousReport, Integrator, OwnLabels, MovingTarget, RuleBlocks),
    *(TwoModalities, ModernGenerator, PulseCount, BiasedDots, NoisyComparison, CuedCatchTrials),
    HeardRotation,
    *(AvoidRepeats, BalancedDeck, StandardRandom),
]


class Logging:
    """Notes each trial in a global, so a task with it runs in Python."""

    def _new_trial(self, **kwargs):
        LOG.append(trial := super()._new_trial(**kwargs))
        return trial


LOG = collections.deque(maxlen=100)
LOOPED = [
    type(f"Logging{task.__name__}", (Logging, task), {})
    for task in (AvoidRepeats, BalancedDeck, StandardRandom)
]


class RingVariant(MentalRotation):
    """One of a family: go to a stimulus or away from it, and then stay or drift round the ring."""

    durations = {"fixation": ("uniform", (200, 500)), "stimulus": 500, "delay": 0, "decision": 500}

    def __init__(self, dt, family, anti, drift):
        super().__init__(dt)
        self.family, self.anti, self.drift = family, anti, drift

    def _init_gt(self):
        self.gt = np.zeros(int(self._tmax / self.dt), dtype=self.action_space.dtype)
        self._gt_built = True

    def _new_trial(self, **kwargs):
        index = np.random.randint(16) if self.family == "go" else self.rng.choice(16)
        if self.family in ("memory", "interval"):
            self.timing["delay"] = int(self.rng.choice([200, 400, 600, 800]))
        self.begin()
        self.add_ob(1, ["stimulus", "delay"], where="fixation")
        if self.family == "compare":
            other = (index + self.rng.randint(4, 13)) % 16
            strengths = self.rng.uniform(0.4, 1.2, size=2)
            for place, strength in zip((index, other), strengths, strict=True):
                self.add_ob(strength * self.bump(self.theta[place]), "stimulus", where="stimulus")
            index = index if strengths[0] > strengths[1] else other
        else:
            self.add_ob(self.bump(self.theta[index]), "stimulus", where="stimulus")
        self.add_randn(0, self.sigma, "stimulus", where="stimulus")
        if self.family == "interval":
            index += int(self.timing["delay"] / 200)
        self.answer(np.mod(index + 8 * self.anti, 16))
        return {"index": index}

    def answer(self, index):
        if not self.drift:
            self.set_groundtruth(index, "decision", where="choice")
            return
        if not self._gt_built:
            self._init_gt()
        start = self.start_ind["decision"]
        for t in range(self.end_ind["decision"] - start):
            self.gt[start + t] = 1 + (index + self.drift * (t * self.dt // 100)) % 16


def variants(dt):
    """Return 64 tasks with equal spaces, for a schedule."""
    families = itertools.product(("go", "memory", "compare", "interval"), (0, 1), (0, 1, -1, 2), (0, 1))
    return [SecondModality(RingVariant(dt, *settings), modality) for *settings, modality in families]
