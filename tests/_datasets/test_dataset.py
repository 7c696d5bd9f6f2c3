import copy
import multiprocessing
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest
from batches import P, assert_same, dataset, run, yang19
from hypothesis import given, settings
from hypothesis import strategies as st

import neurogym_fast as ngym
from neurogym_fast.wrappers import Noise, PassAction

both_engines = pytest.mark.parametrize("engine", ["auto", "eager"])
DELAY = 100


class Scratch(ngym.TrialEnv):
    """Shows its delay on channel 0 and counts its trials on channel 1. Playing it changes attributes."""

    def __init__(self, dt=100):
        super().__init__(dt)
        self.timing = {"delay": lambda: self.rng.choice([100, 200]) + DELAY, "decision": 100}
        self.observation_space = ngym.spaces.Box(-np.inf, np.inf, shape=(2,))
        self.action_space = ngym.spaces.Discrete(3)
        self.count, self.actions, self.gains = 0, [], np.ones(2)

    def _new_trial(self, **kwargs):
        self.count += 1
        self.add_period(["delay", "decision"])
        self.add_ob(self.gains * [self._duration["delay"], self.count])
        self.set_groundtruth(self.rng.choice([1, 2]), "decision")
        return {}

    def _step(self, action):
        self.actions.append(action)
        self.last_action = action
        return self.ob_now, 0.0, False, False, {}


def trial_length(target):
    return np.argmax(target > 0, axis=0) + 1


def test_attributes_are_those_of_neurogym():
    data = ngym.Dataset(P, {"dim_ring": 4}, 5, 30, 7, True)
    assert (data.batch_size, data.seq_len, data.max_batch, data.batch_first) == (5, 30, 7, True)
    assert (data.inputs_shape, data.target_shape) == ([5, 30, 5], [5, 30])
    assert len(data.envs) == 5 and data.env is data.envs[0] and data.envs[1] is not data.env
    assert data.env.observation_space.shape == (5,)
    assert ngym.Dataset(P)()[0].shape == (1000, 1, 3)


def test_iteration_stops_at_max_batch_and_can_start_again():
    data = dataset(max_batch=3)
    first, second = list(data), list(data)
    assert len(first) == len(second) == 3
    assert not np.array_equal(first[0][0], second[0][0])


@pytest.mark.parametrize("batch_size", [16, 128])
def test_batch_is_not_overwritten_by_later_batches(batch_size):
    kept = [(inputs[::2], inputs[::2].copy()) for inputs, _ in dataset(batch_size=batch_size, max_batch=100)]
    assert all(np.array_equal(view, snapshot) for view, snapshot in kept)
    assert len({view.tobytes() for view, _ in kept}) == 100


def test_writing_to_a_batch_does_not_reach_later_ones():
    data, other = dataset(batch_size=256), dataset(batch_size=256)
    for _ in range(5):
        inputs, target = data()
        assert_same((inputs, target), other())
        inputs[:], target[:] = np.nan, -1


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(1, 9), st.integers(1, 70), st.booleans(), st.sampled_from(["auto", "eager"]))
def test_a_column_is_the_same_however_it_is_cut_into_batches(batch_size, seq_len, batch_first, engine):
    whole = dataset("yang19.dm1-v0", batch_size=9, seq_len=4 * seq_len, restart="never")()
    arguments = {"batch_size": batch_size, "seq_len": seq_len, "batch_first": batch_first, "engine": engine}
    data = dataset("yang19.dm1-v0", restart="never", **arguments)
    batches = [data() for _ in range(4)]
    assert all(array.flags.c_contiguous for batch in batches for array in batch)
    pieces = [np.concatenate([b[i].swapaxes(0, 1) if batch_first else b[i] for b in batches]) for i in (0, 1)]
    assert_same(pieces, [array[:, :batch_size] for array in whole])


@both_engines
@pytest.mark.parametrize(("cache_len", "interval"), [(49, 1), (50, 1), (100, 2), (170, 3)])
def test_columns_restart_at_neurogyms_interval(cache_len, interval, engine):
    data = dataset(cache_len=cache_len, engine=engine)
    starts = [bool(data()[0][0, :, 0].all()) for _ in range(7)]
    assert starts == [i % interval == 0 for i in range(7)]


def test_labels_appear_when_trials_are_longer_than_the_restart_interval():
    with pytest.warns(UserWarning, match="labels would never appear") as caught:
        data = dataset(P, {"dt": 20}, batch_size=128, seq_len=100)
        _, target = run(data, 11)
    assert len(caught) == 1
    assert (target > 0).mean() == pytest.approx(5 / 110)
    assert not run(dataset(P, {"dt": 20}, seq_len=100, restart="batch"))[1].any()


def test_an_edit_that_lengthens_trials_stops_the_restarts():
    data = dataset(cache_len=1)
    with pytest.warns(UserWarning, match="labels would never appear"):
        data.update(timing={"stimulus": 6000})
    assert run(data)[1].any()


@both_engines
def test_seed_takes_effect_at_once(engine):
    data = dataset(Scratch(), seed=5, engine=engine)
    first = run(data)
    data.seed(6)
    assert not np.array_equal(first[1], run(data)[1])
    data.seed(5)
    assert_same(first, run(data))


def test_unseeded_datasets_differ():
    assert not np.array_equal(dataset(seed=None)()[0], dataset(seed=None)()[0])


@both_engines
def test_keywords_apply_to_exactly_one_batch(engine):
    data = dataset(batch_size=32, engine=engine)
    data()
    assert set(data(ground_truth=0)[1].flat) == {0, 1}
    assert set(data(ground_truth=1)[1].flat) == {0, 2}
    assert set(data()[1].flat) == {0, 1, 2}


def test_changing_keywords_gives_what_the_loop_gives():
    pair = [dataset("yang19.dms-v0", engine=engine) for engine in ("auto", "eager")]
    for keywords in [
        {},
        {"ground_truth": "match"},
        {"ground_truth": "non-match"},
        {},
        {"ground_truth": "match"},
    ]:
        assert_same(*(run(data, 2, **keywords) for data in pair))
    pair = [dataset(engine=engine) for engine in ("auto", "eager")]
    for coh in [1, 2.5, np.float32(3), 7, True]:
        assert_same(*(run(data, 2, coh=coh) for data in pair))
    assert pair[0].engine == "planned"


def test_a_bad_keyword_raises_and_the_dataset_goes_on_planned():
    data = dataset()
    with pytest.raises(IndexError):
        data(ground_truth=7)
    assert data()[1].any() and data.engine == "planned"


@both_engines
def test_timing_lambdas_follow_the_seed_and_leave_the_original_alone(engine):
    env = Scratch()
    env.seed(3)
    before = env.rng.get_state()[1].copy(), env.rng.get_state()[2]
    assert_same(run(dataset(env, engine=engine)), run(dataset(env, engine=engine)))
    assert_same(before, env.rng.get_state()[1:3])
    assert env.count == 0 and env.trial is None


def test_a_changed_global_reaches_the_next_trial_and_spares_the_current_one(monkeypatch):
    pair = [dataset(Scratch(), seq_len=7, engine=engine) for engine in ("auto", "eager")]
    assert_same(*map(run, pair))
    monkeypatch.setitem(globals(), "DELAY", 1000)
    planned, looped = map(run, pair)
    assert_same(planned, looped)
    assert planned[0][-1, :, 0].min() > 1000 and pair[0].engine == "planned"


def test_noise_wrapper_is_applied():
    assert dataset(Noise(ngym.make(P), 100))()[0].std() == pytest.approx(100, rel=0.1)


def test_wrappers_that_cannot_apply_say_so():
    with pytest.raises(TypeError, match="PassAction"):
        dataset(PassAction(ngym.make(P)))
    with pytest.warns(UserWarning, match="FlattenObservation has no effect"):
        dataset(gym.wrappers.FlattenObservation(ngym.make(P)))
    assert_same(dataset(gym.wrappers.TimeLimit(ngym.make(P), 5))(), dataset()())


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        *(
            ({name: value}, ValueError, name)
            for name in ("batch_size", "seq_len", "cache_len", "threads")
            for value in (0, -1, np.nan, 2.5)
        ),
        ({"batch_size": "8"}, TypeError, "batch_size"),
        ({"seed": -1}, ValueError, "seed"),
        ({"restart": "nevr"}, ValueError, "Did you mean 'never'"),
        ({"engine": "fast"}, ValueError, "engine"),
        ({"env_kwargs": 8}, TypeError, "env_kwargs"),
        ({"env": 3}, TypeError, "env must be"),
        ({"env": "PerceptualDecisionMakng-v0"}, gym.error.NameNotFound, "Did you mean"),
        ({"batch_size": 10**7, "seq_len": 10**7}, MemoryError, "GB"),
        ({"env_kwargs": {"timing": {"fixation": 0, "stimulus": 0, "decision": 0}}}, ValueError, "zero steps"),
    ],
)
def test_bad_arguments_are_named(arguments, error, words):
    with pytest.raises(error, match=words):
        dataset(**arguments)


@both_engines
def test_a_trial_of_zero_steps_raises_whenever_it_comes(engine):
    timing = {"fixation": 0, "stimulus": [100] * 300 + [0], "decision": 0}
    with pytest.raises(ValueError, match="zero steps"):
        run(dataset(P, {"timing": timing}, engine=engine, restart="never"), 50)


@both_engines
@pytest.mark.parametrize(
    ("write", "error"),
    [
        (lambda env, k: env.add_ob(1, "delay", where=k + 1), IndexError),
        (lambda env, k: env.add_ob(1, "delay", where=[0, k + 1]), IndexError),
        (lambda env, k: env.add_ob(np.ones(2 + k), "delay"), ValueError),
        (lambda env, k: env.add_ob(np.ones((k * 50 + 1, 2)), "delay"), ValueError),
        (lambda env, k: env.add_ob(1, ["delay", "dely"][k]), KeyError),
        (lambda env, k: env.gt.__setitem__(k * 1000, 1), IndexError),
        (lambda env, k: env.add_randn(0, 1, where=-2 - k), IndexError),
    ],
)
def test_a_rare_write_out_of_range_raises(write, error, engine):
    class Reckless(Scratch):
        def _new_trial(self):
            super()._new_trial()
            write(self, int(self.rng.rand() < 0.002))

    with pytest.raises(error):
        run(dataset(Reckless(), engine=engine, restart="never"), 100)


def test_tasks_of_different_widths_are_refused():
    env = ngym.wrappers.ScheduleEnvs([ngym.make(P), ngym.make(P, dim_ring=3)], ngym.utils.RandomSchedule(2))
    with pytest.raises(ValueError, match="rows of shape"):
        dataset(env)()


def test_trials_that_set_no_ground_truth_get_zeros_not_the_last_labels():
    class Catch(Scratch):
        def _new_trial(self):
            self.add_period("decision")
            self.add_ob(shown := self.rng.choice(2))
            if shown:
                self.set_groundtruth(2)

    with pytest.warns(UserWarning, match="never call set_groundtruth"):
        inputs, target = dataset(Catch())()
    np.testing.assert_array_equal(target, 2 * inputs[..., 0])


@pytest.mark.parametrize(
    "make", [Scratch, lambda: ngym.make("yang19.dms-v0"), lambda: ngym.make("HierarchicalReasoning")]
)
def test_playing_a_handed_out_env_does_not_move_the_streams(make):
    data, untouched = dataset(make(), restart="never"), dataset(make(), restart="never")
    with warnings.catch_warnings(action="error"):
        for turn in range(4):
            data.env.reset()
            for step in range(40 + turn):
                data.env.step(step % 3)
            data.envs[3].new_trial()
            assert_same(data(), untouched())


def test_handed_out_envs_follow_the_seed_and_differ():
    data, again = dataset(), dataset()
    assert np.array_equal(data.env.ob, again.env.ob)
    assert not np.array_equal(data.env.ob, data.envs[1].ob)


EDITS = {
    "number": lambda env: env.timing.update(stimulus=500),
    "new dict": lambda env: setattr(env, "timing", env.timing | {"stimulus": 500}),
    "list": lambda env: env.timing.update(stimulus=[500, 550]),
    "lambda": lambda env: env.timing.update(stimulus=lambda: env.rng.uniform(500, 590)),
}


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
@pytest.mark.parametrize("columns", [[2, 5], range(8)])
def test_an_edit_applies_to_its_columns_from_the_next_batch(edit, columns):
    batches = []
    for engine in ("auto", "eager"):
        data = dataset(engine=engine, seq_len=44)
        data()
        for column in columns:
            data.envs[column].step(0)
            edit(data.envs[column])
        batches.append(run(data))
        assert trial_length(batches[-1][1]).tolist() == [7 if i in columns else 22 for i in range(8)]
        assert data.engine == {"auto": "planned", "eager": "eager"}[engine]
        data.seed(1)
        assert trial_length(data()[1])[2] == 7
    assert_same(*batches)


def test_an_edit_to_column_zero_alone_warns_once():
    data = dataset()
    with pytest.warns(UserWarning, match="only column 0") as caught:
        for stimulus in (500, 600):
            data.env.timing["stimulus"] = stimulus
            assert trial_length(data()[1])[0] == stimulus // 100 + 2
    assert len(caught) == 1


@both_engines
def test_an_array_edited_in_place_takes_effect_and_state_goes_on(engine):
    data = dataset(Scratch(), engine=engine)
    counted = data()[0][-1, :, 1]
    for env in data.envs:
        env.gains[0] = 0
    inputs, _ = data()
    assert not inputs[..., 0].any()
    np.testing.assert_array_equal(inputs[0, :, 1], counted + 1)


@both_engines
def test_update_changes_all_columns_and_copies(engine):
    data = dataset(engine=engine)
    early = data.envs[1]
    for stimulus in (500, 700.0, [900], 300):
        data.update(timing={"stimulus": stimulus}, sigma=0, cohs=[0])
        inputs, target = data()
        assert set(trial_length(target)) == {np.ravel(stimulus)[0] // 100 + 2}
        assert set(inputs.flat) == {0, 0.5, 1}
        assert early.timing["stimulus"] == data.envs[-1].timing["stimulus"] == stimulus
    with pytest.raises(AttributeError, match="Did you mean 'sigma'"):
        data.update(sigm=1)


def test_update_reaches_each_task_of_a_schedule_that_has_the_period():
    data = dataset(yang19())
    data.update(timing={"delay": 200})
    assert_same(data(), data_with_delay(200))


def data_with_delay(delay):
    env = yang19()
    for task in ngym._base.layers.tasks_in(env):
        task.timing.update({"delay": delay} if "delay" in task.timing else {})
    return dataset(env)()


def test_assigned_envs_take_over_their_columns():
    data = dataset(batch_size=3)
    first = data()
    data.envs = [ngym.make(P, timing={"stimulus": 100 * steps}) for steps in (20, 2, 3)]
    data._cache()
    inputs, target = data()
    assert trial_length(target).tolist() == [22, 4, 5]
    assert not np.array_equal(inputs[:, 0], first[0][:, 0])
    data.envs[2] = ngym.make(P, timing={"stimulus": 900})
    assert trial_length(data()[1]).tolist() == [22, 4, 11]


@both_engines
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda data: pickle.loads(pickle.dumps(data))])
@pytest.mark.parametrize(
    "make", [Scratch, lambda: ngym.make("yang19.dmc-v0"), lambda: ngym.make("ContextDecisionMaking")]
)
def test_a_copy_of_a_dataset_goes_on_with_the_same_batches(make, duplicate, engine):
    data, reference = (dataset(make(), engine=engine, restart="never") for _ in range(2))
    for each in (data, reference):
        each()
        for env in each.envs:
            env.unwrapped.timing["decision"] = 300
        each()
    other = duplicate(data)
    expected = run(reference)
    assert_same(run(other), expected)
    assert_same(run(data), expected)
    assert other.engine == data.engine


def in_a_fork(data):
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=lambda: sender.send(data()))
    process.start()
    assert receiver.poll(60)
    batch = receiver.recv()
    process.join()
    return batch


needs_fork = pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")


@needs_fork
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_seeded_dataset_with_running_threads_survives_fork():
    data = dataset(threads=3)
    data()
    assert_same(in_a_fork(data), data())


@needs_fork
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_an_unseeded_dataset_draws_its_own_trials_in_each_process():
    data = dataset(seed=None)
    assert len({batch[0].tobytes() for batch in (in_a_fork(data), in_a_fork(data), data())}) == 3


class Blocks(Scratch):
    """Draws a context in its first trial, and keeps it."""

    context = None

    def _new_trial(self):
        if self.context is None:
            self.context = self.rng.choice(2)
        self.add_period("decision")
        self.add_ob(0)
        self.set_groundtruth(self.context)


class Episodes(Blocks):
    def reset(self, **kwargs):
        self.context = self.rng.choice(2)
        return super().reset(**kwargs)


@pytest.mark.parametrize("task", [Blocks, Episodes])
def test_what_a_task_draws_once_differs_between_columns_and_seeds(task):
    data = dataset(task(), batch_size=200, seq_len=2)
    first = data()[1]
    assert data.engine == "planned"
    assert 0.35 < first.mean() < 0.65 and np.array_equal(first[0], first[1])
    assert 0.35 < (first == dataset(task(), batch_size=200, seq_len=2, seed=1)()[1]).mean() < 0.65


def test_threads_that_share_a_dataset_get_its_batches_between_them():
    data, alone = dataset(yang19()), dataset(yang19())
    with ThreadPoolExecutor(4) as pool:
        shared = list(pool.map(lambda _: data()[0].tobytes(), range(40)))
    assert set(shared) == {alone()[0].tobytes() for _ in range(40)}


@both_engines
def test_a_scripts_lambda_on_a_global_env_follows_the_seed_and_sees_other_globals(engine):
    script = {"env": ngym.make(P), "least": 100, "__name__": "script"}
    exec("env.timing['stimulus'] = lambda: env.rng.uniform(least, least + 800)", script)
    data, again = (dataset(script["env"], engine=engine, restart="batch") for _ in range(2))
    copied = pickle.loads(pickle.dumps(data))
    expected = run(data)
    assert_same(run(again), expected)
    assert_same(run(copied), expected)
    assert data.engine == {"auto": "planned", "eager": "eager"}[engine]
    script["least"] = 3000
    assert trial_length(data()[1]).min() > 30


def test_datasets_in_several_threads_share_the_helper_threads():
    def batches(seed, threads):
        return run(dataset("yang19.dm1-v0", batch_size=200, seq_len=7, seed=seed, threads=threads), 100)

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(batches, range(4), [2, 3, 4, 9]))
    for seed, own in enumerate(together):
        assert_same(own, batches(seed, 1))
