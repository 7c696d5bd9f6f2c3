"""The built-in tasks on the batch engine: against its own loop, and against the eager path."""

import numpy as np
import pytest
from batches import P, assert_same, dataset, run, yang19
from scipy import stats

import neurogym_fast as ngym
from neurogym_fast._random import keyed_stream

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

STEPPING_ONLY = [
    *("Bandit-v0", "DawTwoStep-v0", "EconomicDecisionMaking-v0", "Null-v0"),
    *("contrib.ContextSwitch-v0", "contrib.MatchingPenny-v0", "contrib.Pneumostomeopening-v0"),
    *("contrib.LeverPress-v0", "contrib.LeverPressWithPoke-v0", "contrib.LeverPressWithPokeRest-v0"),
]
SUPERVISED = [task for task in ngym.all_envs(contrib=True, collections=True) if task not in STEPPING_ONLY]


@pytest.mark.parametrize("dt", [None, 20])
@pytest.mark.parametrize("task", SUPERVISED)
def test_every_supervised_task_plans_and_equals_the_loop(task, dt):
    arguments = {"env_kwargs": dt and {"dt": dt}, "seq_len": 130, "restart": "never"}
    planned = dataset(task, **arguments)
    assert_same(run(planned, 6), run(dataset(task, engine="eager", **arguments), 6))
    assert (planned.engine, planned.engine_reason) == ("planned", None)


@pytest.mark.parametrize("task", STEPPING_ONLY)
def test_a_task_without_targets_says_why_it_has_no_dataset(task):
    with pytest.raises(TypeError, match="(?i)step"):
        dataset(task)


def test_the_yang19_schedule_plans_and_equals_the_loop():
    planned = dataset(yang19(dt=100), batch_size=64, seq_len=100)
    inputs, target = planned()
    assert (inputs.shape, inputs.dtype) == ((100, 64, 53), np.float32)
    assert (target.shape, target.dtype) == ((100, 64), np.int64)
    assert planned.engine == "planned"
    assert_same((inputs, target), dataset(yang19(dt=100), batch_size=64, seq_len=100, engine="eager")())


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_one_seed_gives_one_result_on_any_threads_and_kernels(threads, kernels):
    for task in ("yang19.multidm-v0", P, "yang19.dmc-v0"):
        own = run(dataset(task, batch_size=23, threads=threads), 8)
        keyed_stream.use_kernels("portable")
        assert_same(own, run(dataset(task, batch_size=23, threads=1), 8))
        keyed_stream.use_kernels(kernels)


def by_hand(env, steps):
    """Return trials from the eager path, end to end."""
    env.reset(seed=0)
    trials = []
    while steps > 0:
        env.new_trial()
        trials.append((env.unwrapped.ob, env.unwrapped.gt))
        steps -= len(trials[-1][0])
    return [np.concatenate(part) for part in zip(*trials, strict=True)]


def features(inputs, target):
    """Per step: each input, its square, the label as one-hot, and whether a trial starts."""
    onsets = np.diff(inputs[..., 0] > 0.9, axis=0, prepend=True) & (inputs[..., 0] > 0.9)
    return np.concatenate(
        [inputs, inputs**2, np.eye(17, dtype=np.float32)[target], onsets[..., None]], axis=-1
    )


@pytest.mark.parametrize("task", [P, *ngym.get_collection("yang19"), "yang19"])
def test_batch_statistics_agree_with_the_eager_path(task):
    env, runs, steps = yang19() if task == "yang19" else ngym.make(task), 40, 1000
    batched = features(*dataset(env, batch_size=runs, seq_len=steps + 200)())[200:].mean(0)
    eager = features(*by_hand(env, runs * steps))[: runs * steps].reshape(runs, steps, -1).mean(1)
    error = np.sqrt((batched.var(0) + eager.var(0)) / runs)
    # Where all trials have one length, a window holds a fixed fraction of a trial too many or too few.
    assert (np.abs(batched.mean(0) - eager.mean(0)) <= 5 * error + 0.01 * np.abs(eager.mean(0))).all()


@pytest.mark.parametrize(
    "timing", [("uniform", (100, 900)), (100, 300, 800), ngym.utils.TruncExp(300, 100, 2000)]
)
def test_durations_agree_with_the_eager_path(timing):
    env = ngym.make(P, dt=20, timing={"fixation": timing, "stimulus": 20, "decision": 20})

    def fixation_steps(fixation):
        edges = np.flatnonzero(np.diff(fixation, prepend=0))
        return edges[1::2] - edges[:-1:2] if len(edges) % 2 else edges[1::2] - edges[::2]

    batched = fixation_steps(dataset(env, batch_size=1, seq_len=100_000)()[0][:, 0, 0])
    assert stats.ks_2samp(batched, fixation_steps(by_hand(env, 100_000)[0][:, 0])).pvalue > 1e-3


def pure_noise(seed, **kwargs):
    arguments = {"dim_ring": 8, "cohs": [0], "sigma": 10, "timing": {"fixation": 0, "decision": 0}}
    inputs, _ = dataset(P, arguments, batch_size=32, seq_len=4000, seed=seed, **kwargs)()
    return inputs[..., 1:].astype(float) - 0.5


def test_the_noise_of_a_batch_is_normal_out_to_the_tails():
    z = np.concatenate([pure_noise(seed).ravel() for seed in range(4)])
    assert stats.kstest(z, "norm").pvalue > 1e-3
    expected = z.size * 2 * stats.norm.sf(4)
    assert abs((np.abs(z) > 4).sum() - expected) < 4 * np.sqrt(expected)


@pytest.mark.parametrize("axis", [0, 1, 2], ids=["time", "columns", "channels"])
def test_the_noise_of_a_batch_is_uncorrelated(axis):
    z = np.moveaxis(pure_noise(0), axis, 0)
    for lag in [lag for lag in (1, 2, 3, 4, 7, 8, 16, 20, 40) if lag < len(z)]:
        products = z[:-lag] * z[lag:]
        assert abs(products.mean()) < 4.5 / np.sqrt(products.size)


def test_neighbouring_seeds_and_columns_share_nothing():
    columns = np.concatenate([pure_noise(seed) for seed in (0, 1, 2)], axis=1).swapaxes(0, 1)
    correlations = np.corrcoef(columns.reshape(96, -1)) - np.eye(96)
    assert np.abs(correlations).max() < 5 / np.sqrt(columns[0].size)
    steps = columns.reshape(-1, 8)
    assert len(np.unique(steps.view("V64"))) == len(steps)  # nor at any other time

    labels = [dataset(batch_size=32, seq_len=22 * 400, seed=seed)()[1][21::22] for seed in (0, 1)]
    correlations = np.corrcoef(np.concatenate(labels, axis=1).T) - np.eye(64)
    assert np.abs(correlations).max() < 5 / np.sqrt(400)


def test_columns_start_on_different_tasks():
    inputs, _ = dataset(yang19(), batch_size=2000, seq_len=1, restart="batch")()
    assert stats.chisquare(inputs[0, :, 33:].sum(0).astype(float)).pvalue > 1e-3
