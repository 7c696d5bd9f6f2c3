"""Holding a Dataset's plan against its per-trial loop, and tasks made from a few lines of source."""

import itertools
import linecache
import re
import textwrap
import warnings

import numpy as np

import neurogym_fast as ngym

# A fall-back is safe, but one with such a reason means that the tracer itself went wrong.
TRACER_FAULT = re.compile(r"differed from|and Python disagree|it raises \w+:|in the per-trial loop\.$")

PRELUDE = """
import collections, copy, dataclasses, enum, functools, itertools, math, operator, random
import numpy as np
"""
_numbers = itertools.count()


class Slate(ngym.TrialEnv):
    """A task with eight inputs, on whose first step a trial can `show` any numbers."""

    def __init__(self, dtype=np.float64, dt=100):
        super().__init__(dt=dt)
        self.timing = {"cue": 200, "go": 200}
        names = {"fixation": 0, "pair": [1, 2], "rest": range(3, 8)}
        self.observation_space = ngym.spaces.Box(-np.inf, np.inf, shape=(8,), dtype=dtype, name=names)
        self.action_space = ngym.spaces.Discrete(9, name={"choice": range(1, 9)})
        self.prepare()

    def prepare(self):
        pass

    def _new_trial(self, **kwargs):
        self.add_period(["cue", "go"])
        self.add_ob(1, "go", "fixation")
        self.set_groundtruth(1, "go")
        self.describe(self.rng, **kwargs)
        return {}

    def show(self, *values):
        first = 0
        for value in values:
            self.ob[0, first : first + np.size(value)] = np.ravel(value)
            first += np.size(value)


def task_from(body, prepare="pass", module="", **settings):
    """Return a Slate that runs `body` in each trial. Its `names()` are the globals of that code."""
    methods = (("prepare(self)", prepare), ("describe(self, rng, **kwargs)", body))
    source = (
        PRELUDE + textwrap.dedent(module) + "\nclass Task(Slate):\n    names = staticmethod(lambda: NAMES)\n"
    )
    for header, lines in methods:
        source += f"    def {header}:\n{textwrap.indent(textwrap.dedent(lines), ' ' * 8)}\n"
    file = f"task{next(_numbers)}.py"
    linecache.cache[file] = len(source), None, source.splitlines(True), file
    names = {"Slate": Slate, "__name__": __name__}
    names["NAMES"] = names
    exec(compile(source, file, "exec"), names)
    return names["Task"](**settings)


def playable(*args, **kwargs):
    """Return such a task that can be stepped."""
    env = task_from(*args, **kwargs)
    type(env)._step = lambda self, action: (self.ob_now, 0.0, False, False, {})
    return env


def compare(build, batches=3, between=None, keywords=None, batch_size=9, seq_len=90, **settings):
    """Assert that both engines give the same batches, and return the Dataset that was free to plan.

    Each engine gets its own env from `build`. `between(dataset, number)` runs before each batch, and
    `keywords(number)` gives that batch's keywords.
    """
    results = []
    settings = {"seed": 0, "threads": 1, "restart": "never"} | settings
    for engine in ("eager", "auto"):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)
            data = ngym.Dataset(build(), batch_size=batch_size, seq_len=seq_len, engine=engine, **settings)
            results.append([])
            for number in range(batches):
                if between:
                    between(data, number)
                results[-1] += data(**(keywords(number) if keywords else {}))
    for looped, planned in zip(*results, strict=True):
        np.testing.assert_array_equal(planned, looped, strict=True, err_msg=data.engine_reason or "planned")
    assert not TRACER_FAULT.search(data.engine_reason or ""), data.engine_reason
    return data


def assert_planned(build, **settings):
    data = compare(build, **settings)
    assert data.engine == "planned", data.engine_reason
    return data


def assert_looped(build, reason, **settings):
    data = compare(build, **settings)
    assert data.engine == "eager"
    assert re.search(reason, data.engine_reason), data.engine_reason
    return data
