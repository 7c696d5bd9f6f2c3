"""The functions of Python's `random`, as a task finds them in a batch.

On the stream, each is written in the draws that a plan can make, and is the same on all versions of Python.
"""

import math
import random
from typing import Any

import numpy as np


class StreamRandom(random.Random):
    """Stands in for a `random.Random`, until the trial seeds it. It is an ordinary one from then on.

    Args:
        rng: The stand-in for a RandomState whose draws it uses.
    """

    def __init__(self, rng: Any, original: random.Random) -> None:
        self._rng, self._original, self._seeded = rng, original, random.Random(0)

    def _ordinary(self) -> Any:
        """Return what draws in its place: the original for other threads, or what the trial has seeded."""
        if not self._rng._is_seeded():
            return None
        return self._original if self._rng._source.is_elsewhere() else self._seeded

    def _leave_stream(self) -> Any:
        if self._ordinary() is None:
            self._seeded.seed(self.getrandbits(128))
            self._rng.seed(0)
        return self._ordinary()

    def seed(self, a: Any = None, version: int = 2) -> None:
        if a is None and not self._rng._source.is_elsewhere():
            self._rng.seed(None)
        else:
            self._leave_stream().seed(a, version)

    def getstate(self) -> Any:
        return self._leave_stream().getstate()

    def setstate(self, state: Any) -> None:
        self._leave_stream().setstate(state)

    def __reduce__(self) -> Any:
        return self._leave_stream().__reduce__()

    def random(self) -> float:
        return own.random() if (own := self._ordinary()) else self._rng.random_sample()

    def getrandbits(self, k: int) -> int:
        if (own := self._ordinary()) or k < 0:
            return (own or self._seeded).getrandbits(k)
        value = 0
        for first in range(0, k, 31):
            value += self._rng.randint(2 ** min(31, k - first)) * 2**first
        return value

    def _randbelow(self, n: int) -> int:
        if n < 2**31:
            return self._rng.randint(n)
        while (value := self.getrandbits(n.bit_length())) >= n:
            pass
        return value

    def randrange(self, start: Any, stop: Any = None, step: Any = 1) -> int:
        if own := self._ordinary():
            return own.randrange(start, stop, step)
        low, high = (0, start) if stop is None else (start, stop)
        are_whole = all(isinstance(each, (int, np.integer)) for each in (low, high, step))
        if not are_whole or step < 1 or high <= low or (stop is None and step != 1):
            return super().randrange(start, stop, step)
        return int(low + step * self._randbelow(int((high - low + step - 1) // step)))

    def randint(self, a: int, b: int) -> int:
        return self.randrange(a, b + 1)

    def choice(self, seq: Any) -> Any:
        if (own := self._ordinary()) or not len(seq):
            return (own or self._seeded).choice(seq)
        return seq[self._rng.randint(len(seq))]

    def choices(
        self, population: Any, weights: Any = None, *, cum_weights: Any = None, k: int = 1
    ) -> list[Any]:
        if own := self._ordinary():
            return own.choices(population, weights, cum_weights=cum_weights, k=k)
        if weights is None and cum_weights is None:
            return [self.choice(population) for _ in range(k)]
        edges = np.array(cum_weights, float) if weights is None else np.cumsum(np.array(list(weights), float))
        is_given_once = weights is None or cum_weights is None
        if not (is_given_once and len(edges) == len(population) and 0 < edges[-1] < math.inf):
            return self._seeded.choices(population, weights, cum_weights=cum_weights, k=k)  # raises
        return [population[int(np.sum(edges[:-1] <= self.random() * edges[-1]))] for _ in range(k)]

    def shuffle(self, x: Any) -> None:
        if own := self._ordinary():
            own.shuffle(x)
        elif isinstance(x, (list, np.ndarray)):
            self._rng.shuffle(x)
        else:
            super().shuffle(x)

    def sample(self, population: Any, k: int, *, counts: Any = None) -> list[Any]:
        if own := self._ordinary():
            return own.sample(population, k, counts=counts)
        is_usual = counts is None and isinstance(population, (list, tuple, range, str))
        if not (is_usual and 0 <= k <= len(population) <= 1024):
            return super().sample(population, k, counts=counts)
        order = self._rng.permutation(len(population))
        return [population[order[i]] for i in range(k)]

    def uniform(self, a: float, b: float) -> float:
        return a + (b - a) * self.random()

    def gauss(self, mu: float = 0.0, sigma: float = 1.0) -> float:
        return own.gauss(mu, sigma) if (own := self._ordinary()) else mu + sigma * self._rng.standard_normal()

    def normalvariate(self, mu: float = 0.0, sigma: float = 1.0) -> float:
        return own.normalvariate(mu, sigma) if (own := self._ordinary()) else self.gauss(mu, sigma)

    def lognormvariate(self, mu: float, sigma: float) -> float:
        return math.exp(self.normalvariate(mu, sigma))

    def expovariate(self, lambd: float = 1.0) -> float:
        return -math.log(1.0 - self.random()) / lambd

    def paretovariate(self, alpha: float) -> float:
        return (1.0 - self.random()) ** (-1.0 / alpha)

    def weibullvariate(self, alpha: float, beta: float) -> float:
        return alpha * self.expovariate() ** (1.0 / beta)

    def triangular(self, low: float = 0.0, high: float = 1.0, mode: float | None = None) -> float:
        peak = (low + high) / 2 if mode is None else mode
        if (own := self._ordinary()) or not (low <= peak <= high and low < high):
            return own.triangular(low, high, mode) if own else super().triangular(low, high, mode)
        return self._rng.triangular(low, peak, high)

    def vonmisesvariate(self, mu: float, kappa: float) -> float:
        if own := self._ordinary():
            return own.vonmisesvariate(mu, kappa)
        return self._rng.vonmises(mu, max(kappa, 0.0)) % math.tau

    def gammavariate(self, alpha: float, beta: float) -> float:
        if (own := self._ordinary()) or alpha <= 0 or beta <= 0:
            return (own or self._seeded).gammavariate(alpha, beta)
        return self._rng.gamma(alpha, beta)

    def betavariate(self, alpha: float, beta: float) -> float:
        return own.betavariate(alpha, beta) if (own := self._ordinary()) else self._rng.beta(alpha, beta)

    def binomialvariate(self, n: int = 1, p: float = 0.5) -> int:
        return own.binomialvariate(n, p) if (own := self._ordinary()) else self._rng.binomial(n, p)
