import json
import pickle
from pathlib import Path

import pytest
from trial_cases import PDM, Hoarder, LateReader, Opaque, Probe, described

import neurogym_fast as ngym

pytestmark = pytest.mark.filterwarnings("error", "ignore:Some trials are longer", "ignore:An edit to")

KINDS = {
    "trials": lambda env, **more: ngym.TrialDataset(env, batch_size=11, **more),
    "streams": lambda env, **more: ngym.Dataset(env, batch_size=3, seq_len=70, cache_len=250, **more),
    "details": lambda env, **more: ngym.Dataset(env, None, 2, 70, restart="never", details=True, **more),
}
TASKS = {
    "schedule": lambda: ["yang19.go-v0", "yang19.dm1-v0", "yang19.dms-v0"],
    "blocks": lambda: "HierarchicalReasoning-v0",
    "annubes": lambda: "AnnubesEnv-v0",
    "opaque": Opaque,
    "late": LateReader,
    "mixed": lambda: [Probe(), Opaque()],
}


def following(dataset, count=4, **keywords):
    found = []
    for batch in (dataset(**keywords) for _ in range(count)):
        if isinstance(batch, ngym.TrialBatch):
            found.append(described(batch))
        else:
            details = [(each.step.tolist(), repr(each.info)) for each in batch[2:]]
            found.append((batch[0].tobytes(), batch[1].tobytes(), details))
    return found


def through_json(state):
    return json.loads(json.dumps(state, allow_nan=False))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("task", TASKS)
def test_the_next_batches_are_those_that_would_have_come(kind, task):
    dataset = KINDS[kind](TASKS[task]())
    following(dataset, 3)
    state = dataset.state_dict()
    state = pickle.loads(pickle.dumps(state)) if task == "late" else through_json(state)
    resumed = KINDS[kind](TASKS[task](), seed=5)
    resumed.load_state_dict(state)
    expected = following(dataset)
    assert following(resumed) == expected
    dataset.load_state_dict(state)
    assert following(dataset) == expected


@pytest.mark.parametrize("kind", KINDS)
def test_a_task_that_keeps_objects_resumes_through_pickle(kind):
    dataset, resumed = KINDS[kind](Hoarder(), seed=0), KINDS[kind](Hoarder())
    following(dataset, 2)
    resumed.load_state_dict(pickle.loads(pickle.dumps(dataset.state_dict())))
    assert following(resumed) == following(dataset)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("engines", [("auto", "eager"), ("eager", "auto")])
def test_a_state_moves_between_the_engines(kind, engines):
    dataset, resumed = (KINDS[kind]("HierarchicalReasoning-v0", engine=engine) for engine in engines)
    following(dataset, 2)
    resumed.load_state_dict(through_json(dataset.state_dict()))
    assert following(resumed) == following(dataset)


@pytest.mark.parametrize("kind", ["streams", "details"])
def test_keywords_and_updated_numbers_resume_too(kind):
    dataset, resumed = KINDS[kind](Probe()), KINDS[kind](Probe())
    dataset.update(gain=3.0)
    following(dataset, 1, level=0.25, side="left")
    pickle.dumps(dataset)  # turns the trials under way into arrays
    resumed.load_state_dict(through_json(dataset.state_dict()))
    assert following(resumed, level=0.25, side="left") == following(dataset, level=0.25, side="left")


def test_a_state_takes_under_a_hundred_bytes_a_column():
    dataset = ngym.Dataset(PDM, batch_size=64, seq_len=100)
    following(dataset, 50)
    assert len(json.dumps(dataset.state_dict())) < 64 * 100


@pytest.mark.parametrize("kind", KINDS)
def test_other_settings_get_a_warning(kind):
    with pytest.warns(UserWarning, match="settings differ"):
        KINDS[kind](Probe(gain=2)).load_state_dict(KINDS[kind](Probe()).state_dict())


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda state: None, "must be what Dataset.state_dict"),
        (lambda state: KINDS["trials"](PDM).state_dict(), "that of a neurogym_fast.TrialDataset"),
        (lambda state: KINDS["streams"]("GoNogo-v0").state_dict(), "tasks='GoNogo'"),
        (lambda state: ngym.Dataset(PDM, batch_size=5).state_dict(), "batch_size=5"),
        (lambda state: state | {"version": 3}, "Upgrade"),
        (lambda state: state | {"trial": [1]}, "damaged"),
        (lambda state: state | {"offset": [-1, 0, 0]}, "damaged"),
        (lambda state: state | {"memory": state["memory"][:40]}, "damaged"),
    ],
)
def test_a_wrong_state_is_refused_and_changes_nothing(spoil, message):
    dataset, twin = (KINDS["streams"](PDM, seed=0) for _ in range(2))
    with pytest.raises(ValueError, match=message):
        dataset.load_state_dict(spoil(dataset.state_dict()))
    assert following(dataset) == following(twin)


@pytest.mark.parametrize("kind", ["trials", "streams"])
def test_states_of_version_1_still_load(kind):
    """The files hold the states after two batches of seed 0."""
    resumed, dataset = KINDS[kind](Probe()), KINDS[kind](Probe(), seed=0)
    resumed.load_state_dict(json.loads((Path(__file__).parent / f"data/{kind}_version_1.json").read_text()))
    assert following(resumed) == following(dataset, 6)[2:]
