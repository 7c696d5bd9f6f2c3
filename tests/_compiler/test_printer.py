"""The text that `explain --ir` prints. It is the same on every Python."""

import re
import textwrap

import pytest
from batches import dataset, run, yang19
from planning import task_from

import neurogym_fast as ngym
from neurogym_fast._compiler.printer import format_plan
from neurogym_fast._compiler.tracer import debug_info
from neurogym_fast.utils.scheduler import SequentialSchedule
from neurogym_fast.wrappers import ScheduleEnvs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

BARE = """
class Slate(Slate):
    def _new_trial(self):
        self.add_period("go")
        return self.describe(self.rng)
"""


def traced(env):
    """Return a Dataset that has drawn some batches, and the text of its plan."""
    with debug_info.wanted():
        data = dataset(env, restart="never")
        run(data)
    return data, "\n".join(map(format_plan, data._plans()))


def small_task(body, prepare="pass"):
    return task_from(body, prepare, BARE)


def assert_prints(env, expected):
    """Compare the program without its source lines."""
    assert re.sub(r" +# \w+\.py:.*", "", traced(env)[1]) == textwrap.dedent(expected).strip()


def test_a_straight_line():
    body = """
    side = rng.randint(2)
    level = rng.rand() * 3
    self.add_ob(level, "go", "pair")
    self.set_groundtruth(side, "go", "choice")
    """
    program = """
    side = draw_up_to(1)
    v1 = draw_unit()
    level = v1 * 3
    v2: float[2] = repeat(level, 2)
    v3 = [1, 2][side]
    v4 = self.num_tr
    v5: int = v4 + 1
    v6 = trial_number()
    period 'go' = 0:2
    ob = zeros(2, 8, dtype=float64)
    ob['go', 'pair'] += v2
    gt = zeros(2, dtype=int64)
    gt['go'] = v3
    self.num_tr = v5
    save_for_rerun(v6, v4)
    return ob, gt
    """
    assert_prints(small_task(body), program)


def test_a_branch():
    body = """
    self.set_groundtruth(1, "go")
    if rng.rand() < 0.5:
        self.add_ob(1, "go", "fixation")
    else:
        self.set_ob([2, 3], "go", [5, 3])
    """
    program = """
    v1 = draw_unit()
    v2 = v1 < 0.5
    if not v2:
        v3 = self.num_tr
        v4: int = v3 + 1
        v5 = trial_number()
        period 'go' = 0:2
        ob = zeros(2, 8, dtype=float64)
        ob['go', [5, 3]] = [2, 3]
        gt = zeros(2, dtype=int64)
        gt['go'] = 1
        self.num_tr = v4
        save_for_rerun(v5, v3)
        return ob, gt
    elif v2:
        v3 = self.num_tr
        v4: int = v3 + 1
        v5 = trial_number()
        period 'go' = 0:2
        ob = zeros(2, 8, dtype=float64)
        ob['go', 'fixation'] += 1
        gt = zeros(2, dtype=int64)
        gt['go'] = 1
        self.num_tr = v4
        save_for_rerun(v5, v3)
        return ob, gt
    """
    assert_prints(small_task(body), program)


def test_state_kept_on_self():
    body = """
    self.level = 0.5 * self.level + rng.rand()
    self.add_ob(self.level)
    self.set_groundtruth(1, "go")
    """
    program = """
    v1 = draw_unit()
    v2 = self.level
    v3 = 0.5 * v2
    v4 = v3 + v1
    v5: float[8] = repeat(v4, 8)
    v6 = self.num_tr
    v7: int = v6 + 1
    v8 = trial_number()
    period 'go' = 0:2
    ob = zeros(2, 8, dtype=float64)
    ob['go'] += v5
    gt = zeros(2, dtype=int64)
    gt['go'] = 1
    self.level = v4
    self.num_tr = v7
    save_for_rerun(v8, v2, v6)
    return ob, gt
    """
    assert_prints(small_task(body, "self.level = 0.0"), program)


def test_state_that_is_not_a_number_has_a_tag():
    body = """
    self.add_ob(self.side == "left")
    self.set_groundtruth(1, "go")
    self.side = "right" if self.side == "left" else ["left", None][rng.randint(2)]
    """
    program = """
    # tag(self.side): 0 is 'left', 1 is 'right', 2 is None
    v1 = tag(self.side)
    if v1 == 0:
        v2 = self.num_tr
        v3: int = v2 + 1
        v4 = trial_number()
        period 'go' = 0:2
        ob = zeros(2, 8, dtype=float64)
        ob['go'] += 1
        gt = zeros(2, dtype=int64)
        gt['go'] = 1
        self.side = 'right'
        self.num_tr = v3
        save_for_rerun(v4, v2)
        return ob, gt
    elif v1 == 1:
        v2 = draw_up_to(1)
        v3 = [0, 0][v2]
        v4 = [0, 2][v2]
        v5 = self.num_tr
        v6: int = v5 + 1
        v7 = trial_number()
        period 'go' = 0:2
        ob = zeros(2, 8, dtype=float64)
        ob['go'] += 0
        gt = zeros(2, dtype=int64)
        gt['go'] = 1
        self.side, tag(self.side) = v3, v4
        self.num_tr = v6
        save_for_rerun(v7, v5)
        return ob, gt
    elif v1 == 2:
        v2 = draw_up_to(1)
        v3 = [0, 0][v2]
        v4 = [0, 2][v2]
        v5 = self.num_tr
        v6: int = v5 + 1
        v7 = trial_number()
        period 'go' = 0:2
        ob = zeros(2, 8, dtype=float64)
        ob['go'] += 0
        gt = zeros(2, dtype=int64)
        gt['go'] = 1
        self.side, tag(self.side) = v3, v4
        self.num_tr = v6
        save_for_rerun(v7, v5)
        return ob, gt
    """
    assert_prints(small_task(body, "self.side = 'left'"), program)


def test_noise_in_a_period_of_drawn_length():
    body = """
    self.add_randn(1, 0.25, "go", "rest")
    self.set_groundtruth(1, "go")
    """
    program = """
    go_ms_index = draw_up_to(1)
    v1 = [5, 15][go_ms_index]
    v2 = reserve_noise(v1)
    go_stop = [1, 3][go_ms_index]
    v3 = self.num_tr
    v4: int = v3 + 1
    v5 = trial_number()
    period 'go' = 0:go_stop
    ob = zeros(go_stop, 8, dtype=float64)
    ob['go', 'rest'] += 1 + 0.25 * noise(v2)
    gt = zeros(go_stop, dtype=int64)
    gt['go'] = 1
    self.num_tr = v4
    save_for_rerun(v5, v3)
    return ob, gt
    """
    assert_prints(small_task(body, "self.timing['go'] = [100, 300]"), program)


def test_the_source_line_stands_beside_the_first_of_its_parts():
    _, text = traced(small_task("self.add_ob(rng.rand() + 2, where=1)\nself.set_groundtruth(1, 'go')"))
    notes = [(code.strip(), note) for code, note in re.findall(r"(.*)# task\d+\.py:(.*)", text)]
    assert notes == [
        ("v1 = draw_unit()", "15: self.add_ob(rng.rand() + 2, where=1)"),
        ("v2 = v1 + 2", "15"),
        ("ob['go', 1] += v2", "15"),
        ("gt['go'] = 1", "16: self.set_groundtruth(1, 'go')"),
    ]


def test_a_schedule_shows_which_of_its_tasks_runs_in_python():
    body = "self.add_ob(1)\nself.set_groundtruth(1, 'go')"
    envs = [small_task(body), small_task(f"{body}\nself.log.append(1)", "self.log = []")]
    _, text = traced(ScheduleEnvs(envs, SequentialSchedule(2)))
    assert re.findall(r"^ *(return .*|run_in_python.*)", text, re.MULTILINE) == [
        "return ob, gt  # Task_1",
        "run_in_python()",
    ]


@pytest.mark.parametrize("task", [*ngym.all_envs(contrib=True, collections=True), "yang19"])
def test_every_planned_task_prints_each_of_its_paths(task):
    try:
        data, text = traced(yang19() if task == "yang19" else task)
    except TypeError as error:
        assert "step" in str(error).lower()  # it has no targets, and so no Dataset
        return
    assert data.engine == "planned"
    assert text.count("return ob, gt") == sum(len(plan.leaves) for plan in data._plans()) > 0
    assert re.search(r"^ *gt\[.*# \w+\.py:\d+", text, re.MULTILINE)
