import numpy as np
import pytest
from planning import assert_planned, task_from

import neurogym_fast as ngym
from neurogym_fast import wrappers as w
from neurogym_fast.utils import scheduler as s

BIASES = [[0.9, 0.1], [0.1, 0.9], [0.5, 0.5]]
COHERENCES = [{"coh": 0}, {"coh": 12.5}, {"coh": 99, "ground_truth": 1}]
SCHEDULES = {
    "Sequential": lambda: s.SequentialSchedule(3),
    "Random": lambda: s.RandomSchedule(3),
    "SequentialBlock": lambda: s.SequentialBlockSchedule(3, [2, 1, 3]),
    "RandomBlock": lambda: s.RandomBlockSchedule(3, [2, 1, 3]),
}


def dots(**kwargs):
    return ngym.make("PerceptualDecisionMaking-v0", timing={"stimulus": ("uniform", (200, 600))}, **kwargs)


def three():
    return [dots(), dots(sigma=0), dots(cohs=[5, 50])]


def nested(env_input):
    inner = [w.ScheduleEnvs(three(), SCHEDULES[name](), env_input) for name in ("Random", "SequentialBlock")]
    return w.ScheduleEnvs(inner, s.RandomBlockSchedule(2, [3, 2]), env_input)


STACKS = {
    "RandomGroundTruth": lambda: w.RandomGroundTruth(dots(), p=(0.8, 0.2)),
    "SideBias, fixed": lambda: w.SideBias(dots(), BIASES, 4),
    "SideBias, by chance": lambda: w.SideBias(dots(), BIASES, 0.3),
    "SideBias, range": lambda: w.SideBias(dots(), BIASES, (2, 5)),
    "SideBias, one block": lambda: w.SideBias(dots(), BIASES[:1], 3),
    "TrialHistoryV2": lambda: w.TrialHistoryV2(dots(), np.array(BIASES[:2])),
    "Noise": lambda: w.Noise(dots(), 0.3),
    "Noise per input": lambda: w.Noise(dots(), np.array([0, 0.1, 0.2])),
    "Noise twice": lambda: w.Noise(w.SideBias(w.Noise(dots()), BIASES, 4)),
    "Noise round a schedule": lambda: w.Noise(w.ScheduleEnvs(three(), s.RandomSchedule(3), True)),
    "ReactionTime": lambda: w.ReactionTime(dots()),
    "MultiEnvs": lambda: w.MultiEnvs(three(), env_input=True),
    "nested schedules": lambda: nested(False),
    "nested schedules with inputs": lambda: nested(True),
    "wrappers in a schedule": lambda: w.ScheduleEnvs(
        [w.SideBias(dots(), BIASES, 3), w.TrialHistoryV2(dots()), w.Noise(dots())], s.RandomSchedule(3)
    ),
    "wrapper round a schedule": lambda: w.SideBias(w.ScheduleEnvs(three(), s.RandomSchedule(3)), BIASES, 5),
}
for name, make_schedule in SCHEDULES.items():
    STACKS[f"ScheduleAttr, {name}"] = lambda f=make_schedule: w.ScheduleAttr(dots(), f(), COHERENCES)
    STACKS[f"ScheduleEnvs, {name}"] = lambda f=make_schedule: w.ScheduleEnvs(three(), f(), env_input=True)


@pytest.mark.parametrize("restart", ["never", "batch"])
@pytest.mark.parametrize("stack", STACKS)
def test_wrapped_task_is_planned_and_equals_the_loop(stack, restart):
    assert_planned(STACKS[stack], restart=restart, seq_len=200)


@pytest.mark.parametrize("stack", STACKS)
def test_keywords_pass_through_planned_wrappers(stack):
    keywords = [{"coh": 3}, {"coh": 7}, {}, {"coh": 2.5, "ground_truth": np.int64(0)}, {"coh": 3}]
    assert_planned(STACKS[stack], batches=len(keywords), keywords=keywords.__getitem__)


def test_keywords_of_any_kind_are_planned():
    def build():
        return task_from("self.show(kwargs.get('levels', [9])[rng.randint(1)], kwargs.get('name') == 'a')")

    keywords = [{"levels": [1]}, {"levels": np.array([2.0])}, {"levels": [3], "name": "a"}, {"name": None}]
    assert_planned(build, batches=len(keywords), keywords=keywords.__getitem__)


def test_monitored_task_is_planned_and_saves_nothing(tmp_path):
    assert_planned(lambda: w.Monitor(w.SideBias(dots(), BIASES, 4), save_dir=tmp_path, interval=2))
    assert not list(tmp_path.iterdir())


def test_users_own_schedule_is_planned():
    class Weighted(s.BaseSchedule):
        def __call__(self):
            self.i = self.rng.choice(self.n, p=[0.6, 0.3, 0.1])
            return self.i

    assert_planned(lambda: w.ScheduleEnvs(three(), Weighted(3), env_input=True))
