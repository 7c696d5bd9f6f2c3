"""Choosing among the tasks of a schedule, by weights and by `task_index`."""

import json
import warnings

import numpy as np
import pytest
from batches import P
from blank_task import Blank
from hypothesis import given, settings
from hypothesis import strategies as st

import neurogym_fast as ngym
from neurogym_fast._compiler.plan import Plan
from neurogym_fast.utils.scheduler import RandomBlockSchedule, RandomSchedule, SequentialSchedule

TASKS = ["yang19.go-v0", "yang19.anti-v0", "yang19.dm1-v0"]


def trials(weights=None, size=3000, **more):
    return ngym.TrialDataset(TASKS, {"task_weights": weights}, size, seed=0, **more)


def shares(batch):
    return np.bincount(batch.info["task_index"], minlength=3) / len(batch.lengths)


@pytest.fixture
def traces(monkeypatch):
    found, extend = [], Plan.extend
    monkeypatch.setattr(Plan, "extend", lambda *args: found.append(extend(*args)))
    return found


def test_new_weights_hold_from_the_first_trial_and_need_no_new_plan(traces):
    data = trials([1, 1, 2])
    np.testing.assert_allclose(shares(data()), [0.25, 0.25, 0.5], atol=0.03)
    count = len(traces)
    for weights, wanted in [
        ([0, 0, 7], [0, 0, 1]),
        ({"anti": 1}, [0, 1, 0]),
        ({0: 3, "dm1": 1}, [0.75, 0, 0.25]),
    ]:
        data.update(task_weights=weights)
        found = shares(data())
        np.testing.assert_allclose(found, wanted, atol=0.03)
        assert list(found == 0) == [share == 0 for share in wanted]
        np.testing.assert_allclose(data.env.task_weights, wanted)
    assert len(traces) == count > 0
    assert data.engine == "planned"


@settings(max_examples=25)
@given(st.lists(st.sampled_from([0, 1e-300, 0.1, 1, 3, 1e308]), min_size=1, max_size=6).filter(any))
def test_a_schedule_draws_in_proportion_to_its_weights(weights):
    schedule = RandomSchedule(len(weights), weights=weights)
    schedule.seed(0)
    found = np.bincount([schedule() for _ in range(2000)], minlength=len(weights)) / 2000
    wanted = np.divide(weights, max(weights))
    np.testing.assert_allclose(found, wanted / wanted.sum(), atol=0.04)
    assert not found[wanted == 0].any()


@pytest.mark.parametrize("schedule", [RandomSchedule(3), RandomBlockSchedule(3, [4, 3, 2])])
def test_both_engines_follow_weights_alike_in_every_column(schedule):
    env = ngym.make_multitask(TASKS, schedule=schedule)
    pair = [
        ngym.Dataset(env, None, 6, 40, seed=0, restart="never", details=True, engine=engine)
        for engine in ("auto", "eager")
    ]
    for weights, wanted in [([0, 1, 0], {1}), ([1, 0, 1], {0, 2}), ([0, 0, 1], {2}), (None, None)]:
        for data in pair:
            data.update(task_weights=weights)
        (ob, _, details), (looped, _, _) = (data() for data in pair)
        np.testing.assert_array_equal(ob, looped)
        assert wanted is None or set(details.info["task_index"].ravel()) == wanted
    assert pair[0].engine == "planned"


def test_weighted_blocks_keep_their_lengths_and_the_first_is_drawn_too():
    env = ngym.make_multitask(TASKS, schedule=RandomBlockSchedule(3, [5, 5, 5], weights=[0, 1, 1]))
    blocks = ngym.sample_trials(env, 200, seed=0).info["task_index"].reshape(-1, 5)
    assert (blocks == blocks[:, :1]).all()
    assert set(blocks[:, 0]) == {1, 2}


@pytest.mark.parametrize("engine", ["auto", "eager"])
def test_weights_are_part_of_the_state(engine):
    data, run = trials(size=12, engine=engine), []
    for weights in (None, [1, 5, 0], [0, 1, 5]):
        data.update(task_weights=weights)
        run.append((json.loads(json.dumps(data.state_dict())), data().ob, data.env.task_weights))
    for other in (trials(size=12, engine=engine), data):
        for state, ob, weights in map(run.__getitem__, [2, 1, 0]):
            with warnings.catch_warnings(action="error"):
                other.load_state_dict(state)
            np.testing.assert_array_equal(other().ob, ob)
            np.testing.assert_array_equal(other.env.task_weights, weights)


def test_a_single_env_follows_its_weights_through_reset_and_step():
    env = ngym.make_multitask(TASKS)
    for task in (2, 0):
        env.task_weights = {task: 1}
        obs = [env.reset(seed=task)[0], *(env.step(0)[0] for _ in range(80))]
        assert set(np.array(obs)[:, -3:].argmax(1)) == {task}


@pytest.mark.parametrize("options", [{}, {"details": True}, {"engine": "eager"}])
def test_vector_envs_follow_weights_from_their_next_trial(options, traces):
    envs = ngym.make_vec(TASKS[1:], 6, task_weights=[1, 1], **options)

    def play():
        """Return the tasks of the trials that begin."""
        steps = [envs.step(np.zeros(6, int)) for _ in range(60)]
        return {task for ob, *_, info in steps for task in ob[info["new_trial"], -2:].argmax(1)}

    envs.reset(seed=0)
    assert play() == {0, 1}
    count = len(traces)
    envs.update(task_weights={"anti": 2})
    np.testing.assert_array_equal(envs.get_attr("task_weights"), [[1, 0]] * 6)
    assert play() == {0}
    envs.set_attr("task_weights", {"dm1": 1})
    assert play() == {1}
    envs.reset(seed=1)
    assert play() == {1}
    assert len(traces) == count
    assert envs.engine == options.get("engine", "compiled")


@pytest.mark.parametrize("task", [3, np.int64(3), "anti", "yang19.anti", "yang19.anti-v0"])
def test_task_index_gives_one_task_with_the_rule_inputs_of_all(task):
    with warnings.catch_warnings(action="error"):
        batch = ngym.sample_trials("yang19", 20, seed=0, task_index=task, ground_truth=5)
    alone = ngym.sample_trials("yang19.anti-v0", 1, ground_truth=5)
    assert (batch.info["task_index"] == 3).all()
    assert (batch.ob[..., 33:] == np.eye(20)[3]).all()
    assert (batch.gt == alone.gt).all()


@pytest.mark.parametrize("tasks", [[2, 0, 0, 1], np.array([2, 0, 0, 1]), ["dm1", "go", "go", "anti"]])
def test_task_index_takes_a_value_for_each_trial_and_is_planned(tasks):
    planned, looped = trials([1, 0, 0], 4), trials([1, 0, 0], 4, engine="eager")
    batch = planned(task_index=tasks, ground_truth=1)
    assert list(batch.info["task_index"]) == [2, 0, 0, 1]
    assert list(np.ma.getmaskarray(batch.info["ground_truth"])) == [True, False, False, False]
    np.testing.assert_array_equal(batch.ob, looped(task_index=tasks, ground_truth=1).ob)
    assert list(planned().info["task_index"]) == [0] * 4
    assert planned.engine == "planned"


def test_task_index_leaves_the_schedule_where_it_is():
    data = ngym.Dataset(TASKS, None, 4, 30, restart="never")
    assert (data(task_index="dm1")[0][..., -1] == 1).all()
    env = ngym.make_multitask(TASKS, schedule=SequentialSchedule(3))
    env.reset()
    order = [(env.new_trial(**given), env.i_env)[1] for given in ({}, {"task_index": 2}, {}, {})]
    assert order == [2, 2, 0, 1]
    assert env.task_names == TASKS
    assert "task_index" in ngym.settable_conditions([P, P])


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: trials(size=1)(task_index="antii"), KeyError, "has yang19.go-v0.*Did you mean 'anti'"),
        (lambda: trials(size=2)(task_index=[0, 3]), ValueError, "no task 3.*yang19.dm1-v0"),
        (lambda: trials(size=1)(task_index=-1), ValueError, "no task -1"),
        (lambda: trials(size=1)(task_index=0.5), TypeError, "whole number"),
        (lambda: ngym.sample_trials([Blank(), Blank()], 1, task_index="Blank"), ValueError, "Several"),
        (lambda: trials([1, 2]), ValueError, "3 numbers, not 2"),
        (lambda: trials([1, -1, 1]), ValueError, "zero or a positive"),
        (lambda: trials([1, np.nan, 1]), ValueError, "zero or a positive"),
        (lambda: trials({}), ValueError, "above zero"),
        (lambda: trials("go"), TypeError, "list of 3 numbers"),
        (lambda: trials({"go": 1, 0: 2}), ValueError, "twice"),
        (lambda: trials().update(weights=[1, 1, 1]), AttributeError, "Did you mean 'task_weights'"),
        (
            lambda: ngym.make_multitask([P], schedule=SequentialSchedule(1), task_weights=[1]),
            TypeError,
            "Random",
        ),
    ],
)
def test_bad_choices_are_explained(call, error, words):
    with pytest.raises(error, match=words):
        call()


@pytest.mark.parametrize("collection", ["yang19", "perceptualdecisionmaking"])
def test_sigma_zero_gives_the_same_trials_of_a_collection_without_noise(collection):
    usual, clean = (ngym.sample_trials(collection, 100, seed=0, env_kwargs=k) for k in ({}, {"sigma": 0}))
    np.testing.assert_array_equal(usual.gt, clean.gt)
    assert clean.ob.min() == 0 > usual.ob.min()


def test_the_go_tasks_have_noise_only_if_they_are_built_with_sigma():
    noisy = ngym.sample_trials(
        "yang19.go-v0", 200, seed=0, env_kwargs={"sigma": 2, "dim_ring": 2}, ground_truth=0
    )
    assert noisy.ob[5:10, ::2, 1:].std(axis=(0, 1)).max() == pytest.approx(0.2, rel=0.1)
    data = trials(size=20)
    data.update(sigma=1.0)
    assert data(task_index="go").ob.min() == 0 > data(task_index="dm1").ob.min()
