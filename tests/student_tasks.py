"""Forty tasks from well-known paradigms, written as a student would, with no eye on the compiler.

They serve tests and benchmarks, and run unchanged on either library, which NGYM_LIBRARY names.
"""

import math
import os
import random
import warnings
from collections import Counter, deque
from importlib import import_module

import numpy as np
import scipy.stats

LIBRARY = os.environ.get("NGYM_LIBRARY", "neurogym_fast")
core = import_module(f"{LIBRARY}.core")
spaces = import_module(f"{LIBRARY}.utils.spaces")

RNG = np.random.default_rng(0)
TASKS = []


class Task(core.TrialEnv):
    """`OUTPUTS` is a number of labels, or the shape of a target."""

    INPUTS, OUTPUTS, TIMING = 3, 3, {"fixation": 300, "stimulus": 1000, "decision": 300}

    def __init_subclass__(cls):
        super().__init_subclass__()
        TASKS.append(cls)

    def __init__(self, dt=100):
        super().__init__(dt=dt)
        self.timing = dict(self.TIMING)
        self.observation_space = spaces.Box(-np.inf, np.inf, shape=(self.INPUTS,), dtype=np.float32)
        if isinstance(self.OUTPUTS, int):
            self.action_space = spaces.Discrete(self.OUTPUTS)
        else:
            self.action_space = spaces.Box(-np.inf, np.inf, shape=self.OUTPUTS, dtype=np.float32)
        self.setup()

    def setup(self):
        pass

    def lay_out(self, **durations):
        for i, name in enumerate(self.timing):
            before = list(self.timing)[i - 1] if i else 0
            self.add_period(name, durations.get(name), after=before, last_period=i == len(self.timing) - 1)
        self.add_ob(1, list(self.timing)[0], where=0)

    def steps(self, period):
        return self.end_ind[period] - self.start_ind[period]

    def _step(self, action):
        return self.ob_now, 0, False, False, {"new_trial": False}


# Evidence accumulation


class PoissonClicks(Task):
    """Brunton, Botvinick and Brody (2013)."""

    def _new_trial(self, **kwargs):
        self.lay_out()
        gamma = self.rng.choice([-2, -1, -0.5, 0.5, 1, 2])
        right = 40 / (1 + np.exp(-gamma))
        rates = np.array([40 - right, right]) * self.dt / 1000
        clicks = self.rng.poisson(rates, size=(self.steps("stimulus"), 2))
        self.view_ob("stimulus")[:, 1:] = clicks
        left_total, right_total = clicks.sum(axis=0)
        self.set_groundtruth(2 if right_total > left_total else 1, "decision")
        return {"gamma": gamma}


class ClickTimes(Task):
    """The same, from the times of the clicks."""

    def _new_trial(self, **kwargs):
        self.lay_out()
        side = self.rng.randint(2)
        ob = self.view_ob("stimulus")
        for channel, rate in [(side, 0.012), (1 - side, 0.004)]:
            t = self.rng.exponential(1 / rate)
            while t < 1000:
                ob[int(t / self.dt), 1 + channel] += 1
                t += self.rng.exponential(1 / rate)
        self.set_groundtruth(side + 1, "decision")
        return {"side": side}


class Towers(Task):
    """Pinto et al. (2018)."""

    def _new_trial(self, **kwargs):
        self.lay_out()
        side, ob = self.rng.randint(2), self.view_ob("stimulus")
        for channel, mean in [(side, 5.0), (1 - side, 2.0)]:
            count = min(self.rng.poisson(mean), len(ob))
            ob[self.rng.choice(len(ob), size=count, replace=False), 1 + channel] = 1
        self.set_groundtruth(side + 1, "decision")
        return {"side": side}


class BoundedWalk(Task):
    """A random walk between reflecting bounds, to be tracked."""

    OUTPUTS = (1,)

    def _new_trial(self, **kwargs):
        self.lay_out()
        x, path = 0.0, []
        for _ in range(self.steps("stimulus")):
            x += 0.3 * self.rng.randn()
            if x > 1:
                x = 2 - x
            elif x < -1:
                x = -2 - x
            path.append(x)
        self.view_ob("stimulus")[:, 1] = path
        self.set_groundtruth([x], "decision")
        return {"end": x}


class LeakyEvidence(Task):
    """Ornstein-Uhlenbeck evidence."""

    def _new_trial(self, **kwargs):
        self.lay_out()
        mean, n = self.rng.choice([-0.4, -0.1, 0.1, 0.4]), self.steps("stimulus")
        noise, x = self.rng.normal(0, 0.2, n), np.zeros(n)
        for t in range(1, n):
            x[t] = x[t - 1] + (mean - x[t - 1]) * self.dt / 300 + noise[t]
        self.view_ob("stimulus")[:, 1] = x
        self.set_groundtruth(1 + int(mean > 0), "decision")
        return {"mean": mean}


class WeatherPrediction(Task):
    """Yang and Shadlen (2007)."""

    INPUTS, TIMING = 11, {"fixation": 300, "a": 300, "b": 300, "c": 300, "d": 300, "decision": 300}

    def setup(self):
        self.weights = np.linspace(-0.9, 0.9, 10)

    def _new_trial(self, **kwargs):
        self.lay_out()
        shapes = self.rng.randint(10, size=4)
        for period, shape in zip("abcd", shapes, strict=True):
            self.add_ob(1, period, where=1 + shape)
        evidence = self.weights[shapes].sum()
        self.set_groundtruth(1 + (self.rng.rand() < 1 / (1 + 10**-evidence)), "decision")
        return {"evidence": evidence}


class SmoothedNoise(Task):
    """A signal in coloured noise."""

    def _new_trial(self, **kwargs):
        self.lay_out()
        present, kernel = self.rng.rand() < 0.5, np.hanning(5)
        noise = np.convolve(self.rng.randn(self.steps("stimulus")), kernel / kernel.sum(), mode="same")
        self.view_ob("stimulus")[:, 1] = noise + 0.5 * present
        self.set_groundtruth(1 + present, "decision")
        return {"present": present}


class CorrelatedCues(Task):
    """Two cues with correlated noise."""

    def _new_trial(self, **kwargs):
        self.lay_out()
        side = self.rng.choice([-1, 1])
        covariance = [[0.3, 0.2], [0.2, 0.3]]
        samples = self.rng.multivariate_normal([0.2 * side, 0.1 * side], covariance, self.steps("stimulus"))
        self.view_ob("stimulus")[:, 1:] = samples
        self.set_groundtruth(1 if side < 0 else 2, "decision")
        return {"side": side}


class Beads(Task):
    """Which of three colours is the commonest in the urn?"""

    INPUTS, OUTPUTS = 4, 4

    def _new_trial(self, **kwargs):
        self.lay_out()
        urn = self.rng.dirichlet([2, 2, 2])
        self.view_ob("stimulus")[:, 1:] = self.rng.multinomial(1, urn, size=self.steps("stimulus"))
        self.set_groundtruth(1 + np.argmax(urn), "decision")
        return {}


# Memory


class FlipFlop(Task):
    """Sussillo and Barak (2013)."""

    OUTPUTS, TIMING = (3,), {"stimulus": 2000}

    def _new_trial(self, **kwargs):
        self.add_period("stimulus")
        n = self.steps("stimulus")
        inputs, targets, state = np.zeros((n, 3)), np.zeros((n, 3)), np.ones(3)
        for t in range(n):
            for bit in range(3):
                if self.rng.rand() < 0.1:
                    state[bit] = inputs[t, bit] = self.rng.choice([-1, 1])
            targets[t] = state
        self.add_ob(inputs, "stimulus")
        self.set_groundtruth(targets, "stimulus")
        return {}


class MaskedFlipFlop(Task):
    """The same, with the pulses drawn at once."""

    OUTPUTS, TIMING = (3,), {"stimulus": 2000}

    def _new_trial(self, **kwargs):
        self.add_period("stimulus")
        n = self.steps("stimulus")
        pulses = self.rng.binomial(1, 0.1, (n, 3)) * self.rng.choice([-1, 1], (n, 3))
        targets = np.zeros((n, 3))
        for t in range(n):
            targets[t] = np.where(pulses[t] != 0, pulses[t], targets[t - 1])
        self.add_ob(pulses, "stimulus")
        self.set_groundtruth(targets, "stimulus")
        return {}


class NBack(Task):
    """One letter a trial."""

    INPUTS = 7

    def setup(self):
        self.seen = deque(maxlen=2)

    def _new_trial(self, **kwargs):
        self.lay_out()
        if len(self.seen) == 2 and self.rng.rand() < 0.3:  # noqa: SIM108
            letter = self.seen[0]
        else:
            letter = self.rng.randint(6)
        match = len(self.seen) == 2 and letter == self.seen[0]
        self.seen.append(letter)
        self.add_ob(1, "stimulus", where=1 + letter)
        self.set_groundtruth(2 if match else 1, "decision")
        return {"letter": letter}


class NBackStream(Task):
    """A letter at every step."""

    INPUTS, TIMING = 5, {"stimulus": 2000}

    def _new_trial(self, **kwargs):
        self.add_period("stimulus")
        letters = self.rng.randint(5, size=self.steps("stimulus"))
        self.add_ob(np.eye(5)[letters], "stimulus")
        self.set_groundtruth(np.r_[0, 0, 1 + (letters[2:] == letters[:-2])], "stimulus")
        return {}


class SequenceRecall(Task):
    """Repeat two to four items backwards."""

    INPUTS, OUTPUTS, TIMING = 7, 7, {"fixation": 200, "stimulus": 800, "delay": 500, "decision": 800}

    def _new_trial(self, **kwargs):
        length = self.rng.randint(2, 5)
        self.lay_out(stimulus=200 * length, decision=200 * length)
        items, hold = self.rng.choice(6, size=length, replace=False), int(200 / self.dt)
        self.add_ob(np.repeat(np.eye(7)[1 + items], hold, axis=0), "stimulus")
        self.set_groundtruth(np.repeat(1 + items[::-1], hold), "decision")
        return {"length": length}


class Sternberg(Task):
    """Was the probe in the set?"""

    INPUTS, TIMING = 9, {"fixation": 200, "stimulus": 600, "delay": 600, "probe": 300, "decision": 200}

    def _new_trial(self, **kwargs):
        self.lay_out()
        items = random.sample(range(8), random.choice([2, 3, 4]))
        probe = random.randrange(8)
        for item in items:
            self.add_ob(1, "stimulus", where=1 + item)
        self.add_ob(1, "probe", where=1 + probe)
        self.set_groundtruth(2 if probe in items else 1, "decision")
        return {"size": len(items)}


class ColourWheel(Task):
    """Three colours that lie apart, of which one is reported."""

    INPUTS, OUTPUTS = 17, (2,)

    def _new_trial(self, **kwargs):
        self.lay_out()
        while True:
            colours = self.rng.uniform(0, 2 * np.pi, 3)
            if np.diff(np.sort(colours)).min() > 0.5:
                break
        preferred = np.linspace(0, 2 * np.pi, 16, endpoint=False)
        seen = self.rng.vonmises(colours, 20)
        self.view_ob("stimulus")[:, 1:] = np.exp(4 * (np.cos(preferred - seen[:, None]) - 1)).sum(axis=0)
        self.set_groundtruth([np.cos(colours[0]), np.sin(colours[0])], "decision")
        return {"target": colours[0]}


class AddingProblem(Task):
    """Hochreiter and Schmidhuber (1997)."""

    OUTPUTS = (1,)

    def _new_trial(self, **kwargs):
        self.lay_out()
        n = self.steps("stimulus")
        values, marks = self.rng.rand(n), np.zeros(n)
        marks[self.rng.permutation(n)[:2]] = 1
        self.view_ob("stimulus")[:, 1:] = np.stack([values, marks], axis=1)
        self.set_groundtruth([values @ marks], "decision")
        return {}


class Ranking(Task):
    """Report the middle one of five magnitudes."""

    INPUTS, OUTPUTS = 6, 6

    def _new_trial(self, **kwargs):
        self.lay_out()
        sizes = self.rng.gamma(2.0, 0.5, size=5)
        self.add_ob(np.pad(sizes, (1, 0)), "stimulus")
        self.set_groundtruth(1 + np.argsort(sizes)[2], "decision")
        return {}


# Timing


class LognormalForeperiod(Task):
    TIMING = {"fixation": 300, "wait": 1000, "decision": 300}

    def _new_trial(self, **kwargs):
        wait = min(self.rng.lognormal(np.log(800), 0.4), 3000)
        self.lay_out(wait=wait)
        self.add_ob(1, "decision", where=1)
        self.add_randn(0, 0.1, "wait")
        self.set_groundtruth(1, "decision")
        return {"wait": wait}


class FlatHazard(Task):
    TIMING = {"fixation": 300, "wait": 1000, "decision": 300}

    def _new_trial(self, **kwargs):
        wait = 100 * self.rng.geometric(0.15)
        while wait > 2500:
            wait = 100 * self.rng.geometric(0.15)
        self.lay_out(wait=wait)
        self.add_ob(1, "decision", where=1)
        self.set_groundtruth(1, "decision")
        return {"wait": wait}


class BimodalHazard(Task):
    """Janssen and Shadlen (2005)."""

    TIMING = {"fixation": 300, "wait": 1000, "decision": 300}

    def _new_trial(self, **kwargs):
        offset, scale = (100, 170) if self.rng.rand() < 0.5 else (1750, 180)
        self.lay_out(wait=offset + self.rng.rayleigh(scale))
        self.add_ob(1, "decision", where=1)
        self.set_groundtruth(1, "decision")
        return {"offset": offset}


class RampToTarget(Task):
    """Produce an interval, as a ramp."""

    OUTPUTS, TIMING = (1,), {"fixation": 300, "measure": 800, "decision": 800}

    def _new_trial(self, **kwargs):
        interval = self.rng.uniform(500, 1200)
        self.lay_out(measure=interval, decision=interval)
        self.view_ob("measure")[0, 1] = self.view_ob("decision")[0, 2] = 1
        self.set_groundtruth(np.linspace(0, 1, self.steps("decision"))[:, None], "decision")
        return {"interval": interval}


class Rhythm(Task):
    """Continue a beat."""

    OUTPUTS, TIMING = (1,), {"stimulus": 1500, "decision": 1500}

    def _new_trial(self, **kwargs):
        self.lay_out()
        frequency, phase = self.rng.uniform(1, 3), self.rng.uniform(0, 2 * np.pi)
        wave = np.sin(2 * np.pi * frequency * np.arange(len(self.ob)) * self.dt / 1000 + phase)
        self.view_ob("stimulus")[:, 1] = wave[: self.steps("stimulus")] > 0.8
        self.set_groundtruth(wave[self.steps("stimulus") :, None], "decision")
        return {"frequency": frequency}


class Oddball(Task):
    """The label is on from the first rare tone."""

    def _new_trial(self, **kwargs):
        self.lay_out()
        n = self.steps("stimulus")
        tones = self.rng.choice([1, 2], size=n, p=[0.9, 0.1])
        self.view_ob("stimulus")[np.arange(n), tones] = 1
        self.set_groundtruth(0, "stimulus")
        rare = np.nonzero(tones == 2)[0]
        if len(rare) > 0:
            self.gt[self.start_ind["stimulus"] + rare[0] :] = 1
        return {"count": len(rare)}


# Space and movement


class PathIntegration(Task):
    """Cueva and Wei (2018)."""

    OUTPUTS, TIMING = (2,), {"stimulus": 2000}

    def _new_trial(self, **kwargs):
        self.add_period("stimulus")
        n = self.steps("stimulus")
        heading = self.rng.uniform(0, 2 * np.pi) + np.cumsum(self.rng.normal(0, 0.3, n))
        speed = self.rng.rayleigh(0.1, n)
        moves = speed[:, None] * np.column_stack([np.cos(heading), np.sin(heading)])
        self.add_ob(np.column_stack([speed, np.cos(heading), np.sin(heading)]), "stimulus")
        self.set_groundtruth(np.cumsum(moves, axis=0), "stimulus")
        return {}


class HeadDirection(Task):
    INPUTS, OUTPUTS, TIMING = 1, (2,), {"stimulus": 2000}

    def _new_trial(self, **kwargs):
        self.add_period("stimulus")
        self.add_ob(0, "stimulus")
        self.set_groundtruth([0, 0], "stimulus")
        angle = velocity = 0.0
        for t in range(len(self.ob)):
            velocity = 0.8 * velocity + self.rng.normal(0, 0.1)
            angle = (angle + velocity) % (2 * math.pi)
            self.ob[t, 0] = velocity
            self.gt[t] = math.cos(angle), math.sin(angle)
        return {}


class MentalRotation(Task):
    INPUTS, OUTPUTS = 4, (2,)

    def _new_trial(self, **kwargs):
        self.lay_out()
        angle, point = self.rng.uniform(-np.pi, np.pi), self.rng.randn(2)
        point /= np.linalg.norm(point)
        rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        self.add_ob(np.r_[0, point, angle / np.pi], "stimulus")
        self.set_groundtruth(rotation @ point, "decision")
        return {"angle": angle}


class ViaPoints(Task):
    """Trace a line through four heights."""

    INPUTS, OUTPUTS, TIMING = 5, (1,), {"fixation": 300, "stimulus": 500, "decision": 1000}

    def _new_trial(self, **kwargs):
        self.lay_out()
        heights = self.rng.uniform(-1, 1, 4)
        self.view_ob("stimulus")[:, 1:] = heights
        line = np.interp(np.linspace(0, 3, self.steps("decision")), np.arange(4), heights)
        self.set_groundtruth(line.reshape(-1, 1), "decision")
        return {}


class PopulationCode(Task):
    """Spikes from tuning curves. SciPy gives their shape."""

    INPUTS = 13

    def _new_trial(self, **kwargs):
        self.lay_out()
        place = self.rng.uniform(-1, 1)
        rates = 40 * scipy.stats.norm.pdf(np.linspace(-1.5, 1.5, 12), loc=place, scale=0.4)
        self.view_ob("stimulus")[:, 1:] = self.rng.poisson(
            rates * self.dt / 1000, (self.steps("stimulus"), 12)
        )
        self.set_groundtruth(1 + (place > 0), "decision")
        return {"place": place}


class ShiftedPattern(Task):
    INPUTS, OUTPUTS, TIMING = (
        9,
        4,
        {"fixation": 200, "first": 400, "delay": 400, "second": 400, "decision": 200},
    )

    def _new_trial(self, **kwargs):
        self.lay_out()
        pattern, shift = self.rng.beta(0.5, 0.5, 8), self.rng.randint(-1, 2)
        self.view_ob("first")[:, 1:] = pattern
        self.view_ob("second")[:, 1:] = np.roll(pattern, shift)
        self.set_groundtruth(2 + shift, "decision")
        return {"shift": shift}


class Grating(Task):
    """A small Gabor patch, tilted left or right."""

    INPUTS = 26

    def _new_trial(self, **kwargs):
        self.lay_out()
        tilt, x = RNG.normal(0, 0.3), np.linspace(-1, 1, 5)
        across = np.add.outer(x * np.sin(tilt), x * np.cos(tilt))
        patch = np.cos(4 * across + RNG.uniform(0, 2 * np.pi)) * np.outer(np.exp(-(x**2)), np.exp(-(x**2)))
        self.view_ob("stimulus")[:, 1:] = patch.ravel()
        self.set_groundtruth(1 + int(tilt > 0), "decision")
        return {"tilt": tilt}


# Dependence between trials


class ChangePoint(Task):
    """Nassar et al. (2010)."""

    OUTPUTS = (1,)

    def setup(self):
        self.mean, self.outcomes = 0.5, []

    def _new_trial(self, **kwargs):
        self.lay_out()
        if self.rng.rand() < 0.1:
            self.mean, self.outcomes = self.rng.rand(), []
        outcome = float(np.clip(self.rng.normal(self.mean, 0.05), 0, 1))
        self.outcomes = [*self.outcomes, outcome][-5:]
        self.add_ob(outcome, "stimulus", where=1)
        self.set_groundtruth([np.mean(self.outcomes)], "decision")
        return {"outcome": outcome}


class SwitchingSource(Task):
    """Glaze, Kable and Gold (2015): the source switches within the trial."""

    def _new_trial(self, **kwargs):
        self.lay_out()
        source, ob = self.rng.choice([-1, 1]), self.view_ob("stimulus")
        for t in range(len(ob)):
            if self.rng.rand() < self.dt / 1000:
                source = -source
            ob[t, 1] = source + self.rng.randn()
        self.set_groundtruth(1 if source < 0 else 2, "decision")
        return {}


class ShuffledBag(Task):
    """Each condition once, before any comes again."""

    def setup(self):
        self.bag = []

    def _new_trial(self, **kwargs):
        self.lay_out()
        if not self.bag:
            self.bag = [-0.4, -0.2, -0.1, 0.1, 0.2, 0.4]
            self.rng.shuffle(self.bag)
        coherence = self.bag.pop()
        self.add_ob([0, 0.5 + coherence, 0.5 - coherence], "stimulus")
        self.add_randn(0, 0.2, "stimulus")
        self.set_groundtruth(1 if coherence > 0 else 2, "decision")
        return {"coherence": coherence}


class SerialDependence(Task):
    """Fischer and Whitney (2014): each angle lies near the last."""

    OUTPUTS = (2,)

    def _new_trial(self, **kwargs):
        self.lay_out()
        last = self.trial["angle"] if self.num_tr and self.trial else 0.0
        angle = self.rng.vonmises(last, 2.0)
        self.add_ob([0, np.cos(angle), np.sin(angle)], "stimulus")
        self.add_randn(0, 0.1, "stimulus")
        self.set_groundtruth([np.cos(angle), np.sin(angle)], "decision")
        return {"angle": angle}


class DriftingValues(Task):
    """Daw et al. (2006): four values drift from trial to trial."""

    INPUTS, OUTPUTS = 5, 5

    def setup(self):
        self.values = np.full(4, 0.5)

    def _new_trial(self, **kwargs):
        self.lay_out()
        self.values += 0.02 * (0.5 - self.values) + self.rng.normal(0, 0.05, 4)
        self.view_ob("stimulus")[:, 1:] = self.values
        self.add_randn(0, 0.1, "stimulus")
        self.set_groundtruth(1 + self.values.argmax(), "decision")
        return {}


class Balanced(Task):
    """The side that has come less often is the likelier."""

    def setup(self):
        self.counts = Counter(left=0, right=0)

    def _new_trial(self, **kwargs):
        self.lay_out()
        lead = self.counts["left"] - self.counts["right"]
        side = "left" if self.rng.rand() < 1 / (1 + math.exp(lead)) else "right"
        self.counts[side] += 1
        self.add_ob(1, "stimulus", where={"left": 1, "right": 2}[side])
        self.set_groundtruth(1 if side == "left" else 2, "decision")
        return {"side": side}


class Stroop(Task):
    INPUTS, OUTPUTS, COLOURS = 7, 4, ["red", "green", "blue"]

    def _new_trial(self, **kwargs):
        self.lay_out()
        ink = random.choice(self.COLOURS)
        word = ink if random.random() < 0.7 else random.choice([c for c in self.COLOURS if c != ink])
        self.add_ob(random.gauss(1, 0.1), "stimulus", where=1 + self.COLOURS.index(ink))
        self.add_ob(1, "stimulus", where=4 + self.COLOURS.index(word))
        self.set_groundtruth(1 + self.COLOURS.index(ink), "decision")
        return {"ink": ink, "word": word}


class Gamble(Task):
    """Choose by prospect theory."""

    INPUTS = 4

    def _new_trial(self, **kwargs):
        self.lay_out()
        chance, amount = self.rng.choice([0, 0.25, 0.5, 0.75, 1]), self.rng.triangular(0, 1, 3)
        with np.errstate(divide="ignore"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            weight = np.exp(-((-np.log(chance)) ** 0.65))
        try:
            sure = kwargs["sure"]
        except KeyError:
            sure = 0.6
        self.add_ob([0, chance, amount, sure], "stimulus")
        self.set_groundtruth(1 if weight * amount**0.88 > sure**0.88 else 2, "decision")
        return {"chance": chance}


class Grammar(Task):
    """Predict the next symbol of a Markov chain."""

    INPUTS, OUTPUTS, TIMING = 4, 4, {"stimulus": 1500}

    def setup(self):
        self.transitions = 0.1 + 0.6 * np.roll(np.eye(4), 1, axis=1)

    def _new_trial(self, **kwargs):
        self.add_period("stimulus")
        symbols = [self.rng.randint(4)]
        for _ in range(self.steps("stimulus")):
            symbols.append(self.rng.choice(4, p=self.transitions[symbols[-1]]))
        self.add_ob(np.eye(4)[symbols[:-1]], "stimulus")
        self.set_groundtruth(np.array(symbols[1:]), "stimulus")
        return {}
