"""A keyword takes effect or is told of, and `info` has only what the trials had."""

import pickle
import random
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from planning import task_from
from trial_cases import PDM, Opaque, Probe, described

import neurogym_fast as ngym
from neurogym_fast import wrappers
from neurogym_fast._datasets.conditions import Conditions
from neurogym_fast._datasets.trial_source import TrialSource
from neurogym_fast.utils.scheduler import SequentialBlockSchedule

pytestmark = pytest.mark.filterwarnings("error")

QUIET = {"sigma": 0}
IDS = ngym.all_envs(psychopy=True, contrib=True, collections=True)
# Keys that follow from others or from the task's history, and those that the default settings never show.
NOT_SETTABLE = {
    "AnnubesEnv-v0": {"catch", "sequential_count", "stim_types", "stim_values"},
    "DawTwoStep-v0": {"hi_state", "reward", "transition"},
    "DelayMatchSampleDistractor1D-v0": {"test1", "test2", "test3"},
    "DualDelayMatchSample-v0": {"test1", "test2"},
    "HierarchicalReasoning-v0": {"long_interval", "pro_choice"},
    "MotorTiming-v0": {"production"},
    "ProbabilisticReasoning-v0": {"ground_truth", "log_odd"},
    "ReadySetGo-v0": {"production"},
    "SpatialSuppressMotion-v0": {"ground_truth"},
    "ToneDetection-v0": {"ground_truth"},
    "contrib.CVLearning-v0": {"coh", "sigma"},
    "contrib.IBL-v0": {"block"},
    "contrib.MemoryRecall-v0": {"stored"},
    "psychopy.SpatialSuppressMotion-v0": {"ground_truth"},
    "psychopy.VisualSearch-v0": {"ground_truth"},
}
UNLABELLED = {"Bandit-v0", "DawTwoStep-v0", "EconomicDecisionMaking-v0", "Null-v0"}


def make(id_):
    if id_.startswith("psychopy."):
        return ngym.make(id_, win_kwargs={"size": (12, 12)})
    with warnings.catch_warnings(action="ignore"):
        return ngym.make(id_, **{"opponent_type": "random"} if "Penny" in id_ else {})


def eager_trials(env, count, **keywords):
    """Return the dict, and the inputs, labels and periods, of each trial of a seed."""
    env.reset(seed=0)
    for _ in range(count):
        trial, task = env.new_trial(**keywords), env.unwrapped
        arrays = [np.asarray(getattr(task, name, 0)).tobytes() for name in ("ob", "gt")]
        yield trial, (arrays, dict(task.end_ind))


@pytest.mark.parametrize("id_", IDS)
def test_each_key_of_each_task_takes_effect_or_is_refused(id_):
    env = make(id_)
    if not isinstance(env.unwrapped, ngym.TrialEnv):
        with pytest.raises(TypeError, match="no trials"):
            ngym.settable_conditions(env)
        return
    settable, usual = ngym.settable_conditions(env), list(eager_trials(env, 8))
    last, periods = usual[-1][0], usual[-1][1][1]
    assert last.keys() - set(settable) == NOT_SETTABLE.get(id_, set())

    for key in last.keys() & set(settable):
        fixed = list(eager_trials(env, 8, **{key: last[key]}))
        assert all(np.array_equal(trial[key], last[key]) for trial, _ in fixed), key
        if not all(np.array_equal(trial[key], last[key]) for trial, _ in usual):
            assert [shown for _, shown in fixed] != [shown for _, shown in usual], key
    for period in periods.keys() & set(settable) - last.keys():
        trial, task = env.new_trial(**{period: 7.5 * env.dt}), env.unwrapped
        assert (trial[period], task.end_ind[period] - task.start_ind[period]) == (7 * env.dt, 7), period
    for key in () if id_ in UNLABELLED else (last.keys() | periods.keys()) - set(settable):
        with pytest.raises((ValueError, TypeError, UserWarning), match=key):
            ngym.sample_trials(env, 2, **{key: 321})


@pytest.mark.parametrize("id_", [id_ for id_ in IDS if id_.startswith(("Delay", "yang19.d"))])
def test_a_trial_can_be_drawn_again_from_its_dict(id_):
    env = make(id_)
    for trial, _ in list(eager_trials(env, 6)):
        again = env.new_trial(**trial)
        assert all(np.array_equal(again[key], trial[key]) for key in trial if not key.startswith("test"))
        assert again.get("test_theta") == trial.get("test_theta")


@pytest.mark.parametrize(
    ("id_", "key", "period"), [(PDM, "delay", "delay"), ("yang19.dm1-v0", "stim_period", "stimulus")]
)
def test_a_keyword_sets_the_duration_of_a_period(id_, key, period):
    asked = [1000, 250, 0, 300] * 3
    dataset = ngym.TrialDataset(id_, batch_size=12, seed=0, **{key: asked})
    batch = dataset()
    assert batch.period_mask(period).sum(0).tolist() == [10, 2, 0, 3] * 3
    assert batch.info[key].tolist() == [1000, 200, 0, 300] * 3
    assert dataset.engine == "planned"


def test_a_duration_that_is_no_number_is_judged_apart():
    dataset = ngym.TrialDataset(PDM)
    for _ in range(2):
        with warnings.catch_warnings(action="ignore"):
            assert "delay" not in dataset(delay=("uniform", (100, 900))).info
        assert dataset(delay=300).info["delay"] == 300


def test_a_duration_of_less_than_a_step_gets_a_warning():
    with pytest.warns(UserWarning, match="stimulus is less than dt"):
        ngym.sample_trials(PDM, 2, stimulus=1)


ANGLES = st.floats(0, 6.28).filter(lambda angle: abs(angle / (np.pi / 8) % 1 - 0.5) > 0.01)


@settings(max_examples=25)
@given(
    st.sampled_from(["dms", "dnms", "dmc", "dnmc"]),
    st.dictionaries(st.sampled_from(["sample_theta", "test_theta"]), ANGLES, min_size=1),
)
def test_the_matching_tasks_show_and_judge_the_directions_that_are_given(name, angles):
    batch = ngym.sample_trials(f"yang19.{name}-v0", 12, seed=0, env_kwargs=QUIET, **angles)
    rings = batch.ob[..., 1:17] + batch.ob[..., 17:]
    sample, test = (batch.at_end(rings, period).argmax(1) for period in ("sample", "test"))
    for key, shown in [("sample_theta", sample), ("test_theta", test)]:
        assert np.array_equal(np.round(batch.info[key] / (np.pi / 8)) % 16, shown)
    assert all(set(batch.info[key]) == {angle} for key, angle in angles.items())
    match = sample == test if name.endswith("s") else sample // 8 == test // 8
    assert np.array_equal(batch.info["ground_truth"] == "match", match)
    assert np.array_equal(batch.gt[-1], (1 + test) * (match != name.startswith("dn")))
    assert len(angles) == 2 or 0 < match.sum() < 12


@pytest.mark.parametrize("keywords", [{"v1": 21}, {"v2": 21}, {"v1": 12, "v2": 13}, {"v1": 13, "v2": 12}])
def test_delay_comparison_shows_and_judges_the_frequencies_that_are_given(keywords):
    env = ngym.make("DelayComparison-v0", **QUIET)
    batch = ngym.sample_trials(env, 20, seed=0, **keywords)
    v1, v2 = batch.info["v1"], batch.info["v2"]
    assert all(set(batch.info[key]) == {value} for key, value in keywords.items())
    assert np.allclose(batch.at_end(batch.ob[..., 1], "stimulus1"), env.represent(v1))
    assert np.allclose(batch.at_end(batch.ob[..., 1], "stimulus2"), env.represent(v2))
    assert np.array_equal(batch.gt[-1], np.where(v1 > v2, 1, 2))
    assert np.array_equal(batch.info["vpair"], np.stack([np.maximum(v1, v2), np.minimum(v1, v2)], 1))


def test_delay_match_sample_shows_and_judges_the_test_that_is_given():
    batch = ngym.sample_trials("DelayMatchSample-v0", 20, seed=0, env_kwargs=QUIET, test_theta=np.pi)
    sample, test = (batch.at_end(batch.ob[..., 1], period) for period in ("sample", "test"))
    assert np.allclose(test, 0) and set(batch.gt[-1]) == {1, 2}
    assert np.array_equal(batch.gt[-1] == 1, np.isclose(sample, test))


def test_keywords_that_contradict_each_other_get_a_warning():
    with pytest.warns(UserWarning, match="ground_truth contradicts"):
        batch = ngym.sample_trials("DelayComparison-v0", 2, v1=30, v2=10, ground_truth=2)
    assert batch.info["ground_truth"].tolist() == batch.gt[-1].tolist() == [1, 1]


def test_a_block_that_is_given_biases_the_side():
    batch = ngym.sample_trials("contrib.IBL_Block-v0", 2000, seed=0, block=np.arange(2000) % 2)
    assert np.allclose(batch.gt[0].reshape(-1, 2).mean(0), [0.8, 0.2], atol=0.05)


def streamed(env, **keywords):
    return ngym.Dataset(env, batch_size=16, seq_len=60, seed=0, details=True)(**keywords)[2]


SOURCES = {
    "sample_trials": lambda env, **keywords: ngym.sample_trials(env, 40, seed=0, **keywords),
    "TrialDataset": lambda env, **keywords: ngym.TrialDataset(env, batch_size=40, seed=0)(**keywords),
    "Dataset": streamed,
}
every_source = pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)


@every_source
@pytest.mark.parametrize(
    ("id_", "key", "message"),
    [
        (PDM, "cohh", "Did you mean 'coh'"),
        (PDM, "sigma", "setting.*env_kwargs"),
        ("yang19.dm1-v0", "coh1_mod2", "no condition"),
        ("yang19.rtgo-v0", "delay", "no such duration"),
    ],
)
def test_a_keyword_without_effect_is_told_of_and_not_recorded(source, id_, key, message):
    with pytest.warns(UserWarning, match=f"{key!r} has no effect.*{message}"):
        assert key not in source(id_, **{key: 1}).info


def test_a_dataset_warns_once_and_gives_the_batches_that_it_would_have():
    dataset, plain = (ngym.Dataset(PDM, batch_size=2, seq_len=30, seed=0, restart="batch") for _ in range(2))
    with pytest.warns(UserWarning, match="cohh") as caught:
        assert all(np.array_equal(dataset(cohh=i)[0], plain()[0]) for i in range(3))
    assert len(caught) == 1
    assert np.array_equal(pickle.loads(pickle.dumps(dataset))(cohh=1)[0], plain()[0])


def test_a_value_that_follows_from_others_is_refused_unless_neurogym_takes_the_call():
    dataset, plain = (ngym.TrialDataset("ReadySetGo-v0", seed=0) for _ in range(2))
    with pytest.raises(ValueError, match="'production'.*by itself.*settable_conditions"):
        dataset(production=700)
    assert described(dataset()) == described(plain())
    with pytest.warns(UserWarning, match="'production'.*by itself"):
        ngym.Dataset("ReadySetGo-v0", seq_len=500)(production=700)


@pytest.mark.parametrize(
    ("id_", "keywords"),
    [
        ("yang19.dm1-v0", {"coh1_mod1": 0.3}),
        ("AntiReach-v0", {"anti": True}),
        (PDM, {"delay": 0}),
        (PDM, {"stimulus": 0, "coh": 5}),
        (PDM, {"stimulus": np.repeat([0, 500], 20), "coh": 5}),
    ],
)
def test_a_keyword_that_works_is_recorded_in_silence(id_, keywords):
    info = ngym.sample_trials(id_, 40, **keywords).info
    assert all(np.all(info[key] == value) for key, value in keywords.items())


@every_source
def test_a_schedule_records_a_keyword_only_for_the_tasks_that_use_it(source):
    info = source(["yang19.go-v0", "yang19.dm1-v0", "yang19.dm2-v0"], coh1_mod1=0.3).info
    assert np.array_equal(info["coh1_mod1"].filled(0), 0.3 * (info["task_index"] == 1))
    assert np.array_equal(info["coh1_mod1"].mask, info["task_index"] != 1)


class Rare(Probe):
    def _new_trial(self, **kwargs):
        trial = super()._new_trial(**kwargs)
        if self.rng.rand() < 0.003:
            self.add_ob(trial.get("x" + "y", 0), where=0)
        return trial


class Paying(Probe):
    """Reads the keyword only when the answer is wrong."""

    step_rule = None

    def _step(self, action):
        wrong = bool(self.in_period("decision") and action not in (0, self.gt_now))
        return self.ob_now, -self.trial.get("xy", 0) * wrong, False, False, {"new_trial": wrong}


class Switched(Probe):
    is_on = False

    def _new_trial(self, mode="off", **kwargs):
        trial = super()._new_trial(**kwargs)
        self.add_ob(trial.get("xy", 0) * (mode == "on" or self.is_on), where=0)
        return trial


class Shifting(ngym.TrialWrapper):
    def new_trial(self, xy=0, **kwargs):
        trial = self.env.new_trial(**kwargs)
        self.unwrapped.ob += xy > 500
        return trial | {"xy": xy}


def late_in_a_schedule():
    schedule = SequentialBlockSchedule(2, [10**6, 1])
    return wrappers.ScheduleEnvs([ngym.make(PDM), Shifting(ngym.make(PDM))], schedule)


@pytest.mark.parametrize("build", [Rare, Paying, lambda: Shifting(Probe()), late_in_a_schedule])
def test_a_keyword_that_seldom_matters_is_taken_in_silence(build):
    info = ngym.sample_trials(build(), 3, xy=2).info
    assert ("xy" in info) == (build is not late_in_a_schedule)


@pytest.fixture
def few_trials(monkeypatch):
    monkeypatch.setattr("neurogym_fast._datasets.keyword_effects._MORE_TRIALS", 64)


def test_users_keywords_are_listed(few_trials):
    assert ngym.settable_conditions(Shifting(Probe())) == ["level", "side", "xy"]
    assert ngym.settable_conditions(Paying()) == ["level", "side", "xy"]
    assert ngym.settable_conditions(PDM) == [
        "coh",
        "decision",
        "delay",
        "fixation",
        "ground_truth",
        "stimulus",
    ]


def test_a_keyword_can_be_switched_on_by_another(few_trials):
    env = Switched()
    with pytest.warns(UserWarning, match="'xy' has no effect"):
        ngym.sample_trials(env, 1, xy=1, mode="off")
    assert ngym.sample_trials(env, 1, xy=1, mode="on").info["xy"] == 1


def test_a_keyword_can_be_switched_on_by_an_edit(few_trials):
    env = Switched()
    env.xy, env.is_on = 0, False
    dataset = ngym.Dataset(env, seq_len=40, details=True)
    with pytest.warns(UserWarning, match="'xy' has no effect"):
        assert "xy" not in dataset(xy=1)[2].info
    dataset.update(is_on=True)
    assert "xy" in dataset(xy=1)[2].info


class Careless(Probe):
    """Mentions its keywords, and records them after it has used other values."""

    def _new_trial(self, **kwargs):
        return super()._new_trial() | {
            name: kwargs[name] for name in ("level", "wait", "tag") if name in kwargs
        }


@every_source
@pytest.mark.parametrize("key", ["level", "wait"])
def test_a_value_that_a_users_task_only_repeats_is_not_recorded(source, key, few_trials):
    with pytest.warns(UserWarning, match=f"{key!r} has no effect in 64 test trials"):
        assert key not in source(Careless(), **{key: 300}).info


@pytest.mark.parametrize("tags", [[1, 2], ["a", "b"]])
def test_a_users_task_may_carry_a_label(tags, few_trials):
    assert ngym.sample_trials(Careless(), 2, tag=tags).info["tag"].tolist() == tags
    with pytest.warns(UserWarning, match="only recorded, as a label"):
        assert ngym.sample_trials(Probe(), 2, tag=tags).info["tag"].tolist() == tags


OUTSIDE = np.random.default_rng(0)


def test_the_check_moves_no_generator_and_writes_no_file(few_trials, tmp_path):
    class Stray(Probe):
        def _new_trial(self, **kwargs):
            return super()._new_trial(level=random.random() + OUTSIDE.random() + np.random.rand())

    def states():
        return repr(
            [random.getstate(), OUTSIDE.bit_generator.state, np.random.get_state(), env.rng.get_state()]
        )

    env = wrappers.Monitor(Stray(), save_dir=tmp_path, interval=1, verbose=False)
    before, files = states(), list(tmp_path.rglob("*"))
    assert ngym.settable_conditions(env) == []
    assert (states(), list(tmp_path.rglob("*"))) == (before, files)


def test_a_keyword_is_tried_once(few_trials, monkeypatch):
    calls = [lambda env=env: ngym.sample_trials(env, 2, level=0.5) for env in (Probe(), Opaque())]
    dataset = ngym.Dataset(PDM, seq_len=30)
    calls.append(lambda: dataset(coh=random.random()))
    for call in calls:
        call()
    monkeypatch.setattr(
        "neurogym_fast._datasets.keyword_check.Experiment", lambda _: pytest.fail("tried again")
    )
    for call in calls:
        call()


def test_a_failed_call_does_not_excuse_a_misspelling():
    dataset = ngym.TrialDataset(PDM)
    with pytest.raises(IndexError):
        dataset(cohh=1, ground_truth=7)
    with pytest.warns(UserWarning, match="cohh"):
        dataset(cohh=1)


@pytest.mark.parametrize(
    "values",
    [["a", "b", "c"] * 30, np.array(["a", "b"] * 45), [None, "a", ("a", 1)] * 30, ["a"] * 90],
    ids=["list", "array", "mixed", "same"],
)
def test_conditions_given_as_text_are_planned(values):
    def source(plan):
        body = "n = kwargs.get('name'); self.show(n == 'a', n is None, kwargs.get('level', 0), rng.rand())"
        return TrialSource(task_from(body), plan=plan)

    planned, looped, batches = source(True), source(False), []
    for each in (planned, looped):
        for names in (values, values[::-1], "a"):
            conditions = Conditions({"name": names, "level": np.arange(90)}, 90)
            each.start(0, (), conditions)
            batches.append(each.next_batch(conditions, False).ob)
    assert planned.executor.reason is None and np.array_equal(batches[:3], batches[3:])
    assert batches[0][0, :, 0].tolist() == [each == "a" for each in values]
