import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from trial_cases import PDM, Hoarder, LateReader, Probe, described

import neurogym_fast as ngym


@pytest.mark.parametrize("task", [Probe, Hoarder, LateReader])
def test_batches_are_parts_of_one_sequence_of_trials(task):
    batches = list(ngym.TrialDataset(task(), batch_size=16, length=14, max_batch=5, seed=2))
    whole = ngym.sample_trials(task(), 80, seed=2)
    assert np.array_equal(np.concatenate([batch.ob for batch in batches], 1)[: len(whole.ob)], whole.ob)


def test_a_second_pass_has_new_trials():
    dataset = ngym.TrialDataset(Probe(), batch_size=4, max_batch=2, seed=0)
    assert len(np.unique([batch.info["level"] for _ in range(2) for batch in dataset])) == 16


@pytest.mark.parametrize("engine", ["auto", "eager"])
def test_a_longer_trial_is_an_error(engine):
    dataset = ngym.TrialDataset(PDM, length=21, engine=engine)
    with pytest.raises(ValueError, match="A trial has 22 steps, but length=21"):
        dataset()
    assert dataset.engine == {"auto": "planned"}.get(engine, engine)


def test_the_conditions_of_a_call_hold_for_that_batch_alone():
    dataset = ngym.TrialDataset(PDM, batch_size=2, coh=[1, 2])
    batches = dataset(), dataset(coh=7.5), dataset(ground_truth=1), dataset()
    assert [batch.info["coh"].tolist() for batch in batches] == [[1, 2], [7.5, 7.5], [1, 2], [1, 2]]


@pytest.mark.parametrize("task", [Probe, Hoarder])
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda dataset: pickle.loads(pickle.dumps(dataset))])
def test_a_copy_goes_on_as_the_original_does(task, duplicate):
    dataset = ngym.TrialDataset(task(), batch_size=9, seed=0)
    dataset()
    twin = duplicate(dataset)
    assert described(twin()) == described(dataset())


def test_seq_len_is_not_mistaken_for_a_condition():
    with pytest.raises(TypeError, match="no seq_len"):
        ngym.TrialDataset(PDM, seq_len=100)


def test_threads_that_share_a_dataset_get_each_trial_once():
    dataset = ngym.TrialDataset(Probe(), batch_size=500, seed=0)
    with ThreadPoolExecutor(4) as pool:
        levels = [batch.info["level"] for batch in pool.map(lambda _: dataset(), range(12))]
    assert np.array_equal(
        np.sort(levels, None), np.sort(ngym.sample_trials(Probe(), 6000, seed=0).info["level"])
    )


@pytest.mark.parametrize("engine", ["auto", "eager"])
def test_update_and_edits_to_env_apply_from_the_next_batch(engine):
    updated, edited = (ngym.TrialDataset(PDM, batch_size=6, seed=0, engine=engine) for _ in range(2))
    updated.update(cohs=[3.0], dt=50, timing={"stimulus": 200})
    edited.env.cohs, edited.env.dt, edited.env.timing["stimulus"] = [3.0], 50, 200
    batch = updated()
    assert (set(batch.info["coh"]), batch.dt, len(batch.ob)) == ({3.0}, 50, 8)
    np.testing.assert_array_equal(edited().ob, batch.ob)
    assert updated.env.timing == edited.env.timing
    updated.update(dt=100)
    assert updated().dt == 100
    assert updated.engine == ("planned" if engine == "auto" else "eager")


def test_playing_env_leaves_the_batches_and_seeding_it_starts_them_again():
    played, other = (ngym.TrialDataset(PDM, batch_size=3, seed=0) for _ in range(2))
    for _ in range(30):
        played.env.step(1)
    np.testing.assert_array_equal(played().ob, other().ob)
    other()
    played.env.seed(5), other.env.seed(5)
    np.testing.assert_array_equal(played().ob, other().ob)


def test_another_env_can_be_assigned_and_edited():
    data, env = ngym.TrialDataset(PDM, batch_size=3, seed=0), ngym.make(PDM, dim_ring=4)
    data.env = env
    env.cohs = [7.0]
    batch = data()
    assert (data.env, batch.ob.shape[2], set(batch.info["coh"])) == (env, 5, {7.0})
    with pytest.raises(TypeError, match="env must be"):
        data.env = 3
