import itertools

import pytest
import student_tasks
import user_tasks
from planning import assert_looped, assert_planned, task_from

from neurogym_fast.utils.scheduler import RandomSchedule
from neurogym_fast.wrappers import ScheduleEnvs


@pytest.mark.parametrize("dt", [100, 20, 100 / 3])
@pytest.mark.parametrize("task", user_tasks.PLANNED)
def test_users_task_is_planned_and_equals_the_loop(task, dt):
    assert_planned(lambda: task(dt=dt), seq_len=int(20_000 / dt))


@pytest.mark.parametrize("dt", [100, 20])
@pytest.mark.parametrize("task", student_tasks.TASKS)
def test_students_task_is_planned_and_equals_the_loop(task, dt):
    assert_planned(lambda: task(dt=dt), batch_size=4, seq_len=int(20_000 / dt))


@pytest.mark.parametrize("task", user_tasks.LOOPED)
def test_task_with_a_side_effect_falls_back_at_its_line(task):
    assert_looped(task, rf"{task.__name__} runs in the per-trial loop\. .*user_tasks\.py, line \d+ \(`.+`\)")


def test_schedule_of_many_variants_is_planned_and_equals_the_loop():
    def build():
        envs = user_tasks.variants(100)
        assert len(envs) >= 60
        return ScheduleEnvs(envs, RandomSchedule(len(envs)), env_input=True)

    assert_planned(build, batch_size=8, seq_len=400)


@pytest.mark.parametrize("kind", ["SequentialBlockSchedule", "RandomBlockSchedule"])
def test_block_schedule_inside_a_task_plans_and_keeps_its_blocks(kind):
    def build():
        module = f"from neurogym_fast.utils.scheduler import {kind}"
        return task_from("self.show(self.blocks())", f"self.blocks = {kind}(3, [2, 3, 5])", module)

    columns = assert_planned(build, seq_len=400)()[0][::4, :, 0].T.astype(int).tolist()
    for column in columns:
        blocks = {(number, len(list(trials))) for number, trials in itertools.groupby(column)}
        assert {(0, 2), (1, 3), (2, 5)} <= blocks
        assert all(length <= [2, 3, 5][number] for number, length in blocks)
    assert (columns[0] != columns[1]) == (kind == "RandomBlockSchedule")
