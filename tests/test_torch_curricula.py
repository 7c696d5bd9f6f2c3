"""A curriculum's stages and the weights of tasks reach the thread and the workers, and outlast a restart."""

import pytest
from trial_cases import PDM

import neurogym_fast as ngym

torch = pytest.importorskip("torch")

pytestmark = pytest.mark.filterwarnings(
    "ignore:This DataLoader will create", "ignore:.*fork.*", "ignore:.*set_vital"
)

EPOCH = 10
# The most batches that are drawn before a change and handed out after it.
LOADERS = {
    "thread": ({}, 0),
    "workers": ({"num_workers": 2, "prefetch_factor": 1}, 2),
    "persistent": ({"num_workers": 2, "prefetch_factor": 1, "persistent_workers": True}, 2),
}


def wrapped(task):
    return ngym.torch.TorchDataset(ngym.TrialDataset(task, batch_size=4, max_batch=EPOCH, seed=0), prefetch=3)


def stages():
    return [ngym.Stage({"cohs": [50]}, batches=3), ngym.Stage({"cohs": [5]})]


def only(batch, key):
    (value,) = set(batch["info"][key].tolist())
    return value


@pytest.mark.parametrize(("options", "late"), LOADERS.values(), ids=LOADERS)
def test_a_stage_begins_within_the_epoch(options, late):
    loader = torch.utils.data.DataLoader(wrapped(PDM), None, **options)
    curriculum, seen = ngym.Curriculum(loader, stages()), []
    for _ in range(2):
        for batch in loader:
            seen.append(only(batch, "coh"))
            curriculum.report()
    assert seen[:3] == [50] * 3 and seen[3 + late :] == [5] * (2 * EPOCH - 3 - late)


@pytest.mark.parametrize(("options", "late"), LOADERS.values(), ids=LOADERS)
def test_weights_change_within_the_epoch(options, late):
    data, seen = wrapped(ngym.make_multitask([PDM, PDM], allow_repeats=True)), []
    data.dataset.update(task_weights=[1, 0])
    for batch in torch.utils.data.DataLoader(data, None, **options):
        seen.append(only(batch, "task_index"))
        if len(seen) == 3:
            data.dataset.update(task_weights=[0, 1])
    assert seen[:3] == [0] * 3 and seen[3 + late :] == [1] * (EPOCH - 3 - late)


@pytest.mark.parametrize("workers", [0, 1])
def test_a_run_resumes_in_its_stage(workers):
    stateful = pytest.importorskip("torchdata.stateful_dataloader").StatefulDataLoader
    data, resumed = wrapped(PDM), wrapped(PDM)
    loader, other = (stateful(each, None, num_workers=workers) for each in (data, resumed))
    curriculum, later = ngym.Curriculum(data, stages()), ngym.Curriculum(resumed, stages())
    batches = iter(loader)
    for _ in range(7):
        next(batches), curriculum.report()
    resumed.load_state_dict(data.state_dict())
    other.load_state_dict(loader.state_dict())
    found, expected = ([*rest, *whole] for rest, whole in ((other, other), (batches, loader)))
    assert [batch["ob"].tolist() for batch in found] == [batch["ob"].tolist() for batch in expected]
    assert {only(batch, "coh") for batch in found} == {5} and later.batches == [3, 4]
