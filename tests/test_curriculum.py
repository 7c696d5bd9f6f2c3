import copy
import json
import pickle
import warnings

import gymnasium as gym
import numpy as np
import pytest
from batches import P
from hypothesis import given, settings
from hypothesis import strategies as st

import neurogym_fast as ngym
from neurogym_fast import Curriculum, Stage

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:.*fork.*")

PAIR = ["yang19.go-v0", "yang19.dm1-v0"]
STAGES = [
    Stage({"cohs": [51.2], "sigma": 0.0}, score=0.8, window=2),
    Stage({"cohs": [25.6], "timing": {"stimulus": 300, "delay": ("choice", [100, 200])}}, batches=3),
    Stage({"timing": {"stimulus": 500}, "sigma": 0.2}, score=0.5, window=1),
]


def trials(env=P, **more):
    return ngym.TrialDataset(env, batch_size=8, seed=0, **more)


def streams(env=P, **more):
    return ngym.Dataset(env, batch_size=4, seq_len=40, seed=0, details=True, restart="never", **more)


def draw(data):
    """Return the inputs and the conditions of the next batch."""
    batch = data()
    return (batch.ob, batch.info) if isinstance(batch, ngym.TrialBatch) else (batch[0], batch[2].info)


def cohs(info):
    return set(np.ravel(info["coh"]).tolist())


@pytest.mark.parametrize("build", [trials, streams])
def test_a_dataset_gives_the_batches_of_the_same_updates_by_hand(build):
    data, by_hand = build(), build()
    curriculum = Curriculum(data, STAGES)
    by_hand.update(**STAGES[0].settings)
    seen = []
    for score in [0.9, 0.5, 0.9, 0.7, 1, 1, None, 0.4]:
        (ob, info), (wanted, _) = draw(data), draw(by_hand)
        np.testing.assert_array_equal(ob, wanted)
        seen.append((curriculum.stage, *cohs(info)))
        if curriculum.report(score):
            by_hand.update(**STAGES[curriculum.stage].settings)
    assert seen == [(0, 51.2)] * 4 + [(1, 25.6)] * 3 + [(2, 25.6)]
    assert (curriculum.batches, curriculum.score, curriculum.finished) == ([4, 3, 1], 0.4, False)
    assert not curriculum.report(0.5)
    assert curriculum.finished
    assert data.engine == "planned"


@settings(max_examples=30)
@given(st.lists(st.integers(0, 1), max_size=30), st.integers(1, 10), st.integers(1, 10), st.integers(1, 30))
def test_a_stage_ends_at_the_first_full_window_with_the_score_or_else_after_its_batches(
    scores, window, needed, most
):
    envs = ngym.make_vec(P, engine="eager")
    curriculum = Curriculum(envs, [Stage(score=needed / window, window=window, batches=most), Stage()])
    moves = [i + 1 for i, score in enumerate(scores) if curriculum.report(score)]
    ends = range(1, len(scores) + 1)
    wanted = [n for n in ends if n == most or (n >= window and sum(scores[n - window : n]) >= needed)]
    assert moves == wanted[:1]


def test_an_array_is_a_score_for_each_item_and_a_report_can_cover_several_batches():
    curriculum = Curriculum(trials(), [Stage(score=0.9, window=3), Stage(batches=50), Stage()])
    assert not curriculum.report(np.array([]))
    assert not curriculum.report(np.array([0, 0.9, 0.9], np.float32))
    assert curriculum.report(np.float32(0.9))
    assert [curriculum.report(batches=25) for _ in range(2)] == [False, True]


@pytest.mark.parametrize("engine", ["auto", "eager"])
@pytest.mark.parametrize("build", [trials, streams])
def test_a_state_resumes_its_stage_from_any_other(build, engine):
    data = build(engine=engine)
    curriculum, run = Curriculum(data, STAGES), []
    for _ in range(7):
        state = json.loads(json.dumps(data.state_dict()))
        run.append((state, curriculum.batches, curriculum.score, draw(data)[0], data.env.timing.copy()))
        curriculum.report(1)
    assert curriculum.finished

    fresh = build(engine=engine)
    for other, own in [(fresh, Curriculum(fresh, STAGES)), (data, curriculum)]:
        for state, batches, score, ob, timing in map(run.__getitem__, [6, 1, 3, 5, 2, 0]):
            with warnings.catch_warnings(action="error"):
                other.load_state_dict(state)
            assert (own.batches, own.score, other.env.timing) == (batches, score, timing)
            np.testing.assert_array_equal(draw(other)[0], ob)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))])
def test_a_copy_has_its_own_dataset_and_goes_on(duplicate):
    curriculum = Curriculum(trials(), [Stage(batches=2), Stage({"timing": {"stimulus": lambda: 100}})])
    curriculum.report()
    twin = duplicate(curriculum)
    assert twin.report()
    assert (curriculum.stage, twin.stage) == (0, 1)
    assert (len(curriculum.source().ob), len(twin.source().ob)) == (22, 3)


@pytest.mark.parametrize("build", [trials, lambda: ngym.make_vec(P, 2)])
def test_a_state_of_other_stages_is_refused_and_nothing_changes(build):
    plain, short, long = build(), build(), build()
    Curriculum(short, STAGES[:2])
    curriculum = Curriculum(long, STAGES)
    curriculum.report(0.1)
    for source, other, words in [
        (plain, long, "Make the Curriculum first"),
        (long, plain, "without a curriculum"),
        (long, short, "stages="),
    ]:
        with pytest.raises(ValueError, match=words):
            source.load_state_dict(other.state_dict())
    assert (curriculum.batches, curriculum.score) == ([1], 0.1)


@pytest.mark.parametrize("build", [trials, streams, lambda: ngym.make_vec(P, 2)])
@pytest.mark.parametrize(
    ("wrong", "error", "words"),
    [
        ({"cohz": [1]}, AttributeError, "Did you mean 'cohs'"),
        ({"timing": {"stimulus": -100}}, ValueError, "zero or more"),
    ],
)
def test_a_mistake_in_a_late_stage_shows_at_once_and_changes_nothing(build, wrong, error, words):
    source = build()
    with pytest.raises(error, match=words) as caught:
        Curriculum(source, [*STAGES, Stage(wrong)])
    assert "stage 3" in caught.value.__notes__[0]
    assert len(source.get_attr("cohs")[0] if hasattr(source, "num_envs") else source.env.cohs) == 5


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: Stage([1]), TypeError, "settings must be a dict"),
        (lambda: Stage(window=5), ValueError, "needs a score"),
        (lambda: Stage(score="high"), TypeError, "score must be a number"),
        (lambda: Stage(batches=0), ValueError, "batches"),
        (lambda: Curriculum(trials(), []), TypeError, "one or more"),
        (lambda: Curriculum(trials(), [{"cohs": [1]}]), TypeError, "ngym.Stage"),
        (lambda: Curriculum(trials(), [Stage(), Stage()]), ValueError, "Stage 0 would never end"),
        (lambda: Curriculum(STAGES, trials()), TypeError, "and then its stages"),
        (lambda: Curriculum(ngym.make(P), STAGES), TypeError, "make_vec"),
        (lambda: Curriculum(trials(), STAGES).report(np.nan), ValueError, "finite"),
        (lambda: Curriculum(trials(), STAGES).report({0: 0.5}), TypeError, "A score must be a number"),
    ],
)
def test_bad_arguments_are_explained(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_a_curriculum_that_was_replaced_says_so():
    data = trials()
    first = Curriculum(data, STAGES)
    Curriculum(data, STAGES[1:])
    with pytest.raises(RuntimeError, match="later Curriculum"):
        first.report(1)


def played_cohs(envs, steps=60):
    infos = [envs.step(np.zeros(envs.num_envs, int))[4] for _ in range(steps)]
    return [info["performance"][info["_performance"]].size for info in infos], {
        trial["coh"] for trial in envs.get_attr("trial")
    }


@pytest.mark.parametrize("options", [{}, {"details": True}, {"engine": "eager"}])
def test_a_vector_env_moves_on_and_resumes(options):
    envs, fresh = (ngym.make_vec(P, 4, **options) for _ in range(2))
    curriculum, resumed = Curriculum(envs, STAGES), Curriculum(fresh, STAGES)
    envs.reset(seed=0)
    assert played_cohs(envs)[1] == {51.2}
    assert curriculum.report(np.ones(2))
    curriculum.report()
    fresh.load_state_dict(envs.state_dict())
    assert resumed.batches == [1, 1]
    for own in (curriculum, resumed):
        assert own.report(batches=2)
    ends, found = played_cohs(envs)
    assert (ends, found) == played_cohs(fresh)
    assert found == {25.6}
    timing = {"fixation": 100, "stimulus": 500, "delay": ("choice", [100, 200]), "decision": 100}
    assert fresh.get_attr("timing") == (timing,) * 4
    assert fresh.engine == options.get("engine", "compiled")


def test_it_finds_the_vector_env_inside_wrappers():
    envs = ngym.make_vec(P, 2)
    wrapper = getattr(gym.vector, "VectorWrapper", None) or gym.vector.VectorEnvWrapper
    assert Curriculum(wrapper(envs), STAGES).source is envs


@pytest.mark.parametrize("build", [trials, streams])
@pytest.mark.parametrize("options", [{}, {"num_workers": 2}, {"num_workers": 2, "persistent_workers": True}])
def test_stages_and_weights_reach_a_loader_within_an_endless_epoch(build, options):
    torch = pytest.importorskip("torch")
    data = build(PAIR)

    def tasks(batch):
        return set(np.ravel((batch if build is trials else batch[2]).info["task_index"]).tolist())

    loader = torch.utils.data.DataLoader(ngym.torch.TorchDataset(data, tasks), None, **options)
    batches, lag = iter(loader), 2 * options.get("num_workers", 0)

    def after_lag():
        return set().union(*[next(batches) for _ in range(lag + 4)][lag:])

    assert after_lag() == {0, 1}
    stages = [Stage({"task_weights": {"go": 1}}, score=0.5, window=1), Stage({"task_weights": {"dm1": 1}})]
    curriculum = Curriculum(loader, stages)
    assert after_lag() == {0}
    curriculum.report(torch.tensor(0.7, requires_grad=True))
    assert after_lag() == {1}
    data.update(task_weights=[1, 0])
    assert after_lag() == {0}
    assert next(iter(loader)) == {0}
