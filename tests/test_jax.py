"""Batches and steps inside jit and scan are those that Python gets."""

import gymnasium as gym
import numpy as np
import pytest
from trial_cases import PDM

import neurogym_fast as ngym

jax = pytest.importorskip("jax")
jnp, batch_fn, env_fns = jax.numpy, ngym.jax.batch_fn, ngym.jax.env_fns


def scanned(function, length):
    return jax.jit(lambda: jax.lax.scan(lambda *_: (None, function()), None, length=length)[1])


def assert_same(found, expected):
    """JAX has 32 bits for what NumPy has in 64."""
    for one, other in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        np.testing.assert_array_equal(one, np.asarray(other).astype(one.dtype), strict=True)
        assert one.dtype.kind == "f" or np.array_equal(one, other)


def stacked(items):
    return jax.tree.map(lambda *leaves: np.stack(leaves), *items)


class Rare(ngym.TrialEnv):
    """Only some trials have a cue, and its condition."""

    def __init__(self):
        super().__init__(dt=100)
        self.timing, self.level = {"stimulus": 200}, 1
        self.observation_space, self.action_space = ngym.spaces.Box(0, 9, shape=(1,)), ngym.spaces.Discrete(2)

    def _new_trial(self):
        trial = {"name": self.rng.choice(["a", "b"]), "level": self.level, "pair": self.rng.rand(2)}
        self.add_period("stimulus")
        if self.rng.rand() < 0.1:
            self.add_period("cue", duration=100, after="stimulus")
            trial["side"] = 1
        self.add_ob(self.rng.rand(), "stimulus")
        self.set_groundtruth(1, "stimulus")
        return trial


def rare(**more):
    return ngym.TrialDataset(Rare(), batch_size=3, seed=0, **{"length": 3} | more)


@pytest.mark.parametrize("batch_size", [2, 400])
def test_a_datasets_batches_come_in_order_and_follow_updates(batch_size):
    dataset, twin = (ngym.Dataset(PDM, batch_size=batch_size, seq_len=30, seed=0) for _ in range(2))
    dataset.max_batch = 2
    next_batch = batch_fn(dataset)
    run = scanned(lambda: (next_batch(), next_batch())[1], 3)  # the first is drawn although it is unused
    for sigma in (1.0, 0.0):
        dataset.update(sigma=sigma), twin.update(sigma=sigma)
        assert_same(run(), stacked([twin() for _ in range(6)][1::2]))
    assert_same(next_batch(), twin())
    assert dataset.state_dict()["trial"] == twin.state_dict()["trial"]


@pytest.mark.parametrize("batch_first", [False, True])
def test_all_batches_have_the_periods_and_conditions_that_few_trials_have(batch_first):
    dataset, twin = rare(batch_first=batch_first), rare(batch_first=batch_first)
    run = scanned(batch_fn(dataset), 20)
    dataset.update(level=0.5), twin.update(level=0.5)
    found, expected = run(), [twin() for _ in range(20)]
    assert {"cue" in batch.starts for batch in expected} == {False, True}
    assert isinstance(found, ngym.TrialBatch) and set(found.info) == {"level", "pair", "side"}
    assert (found.info["level"] == 0.5).all()
    for i, batch in enumerate(expected):
        own, has_cue = jax.tree.map(lambda leaf, i=i: leaf[i], found), batch.lengths == 3
        assert_same(
            (own.ob, own.gt, own.mask, own.info["pair"]), (batch.ob, batch.gt, batch.mask, batch.info["pair"])
        )
        assert_same(
            (own.ends["cue"], own.info["side"]), (np.where(has_cue, 3, -1), np.where(has_cue, 1, np.nan))
        )


def test_a_transform_runs_in_python_with_all_that_a_batch_has():
    def prepare(batch):
        return {
            "weights": batch.loss_weights({"stimulus": 5}),
            "is_a": batch.info["name"] == "a",
            "n": len(batch),
        }

    twin = rare()
    assert_same(scanned(batch_fn(rare(), prepare), 4)(), stacked([prepare(twin()) for _ in range(4)]))


def test_details_come_as_a_dict():
    dataset, twin = (
        ngym.Dataset([Rare(), Rare()], batch_size=2, seq_len=9, seed=0, details=True) for _ in "ab"
    )
    (*_, found), (*_, details) = jax.jit(batch_fn(dataset))(), twin()
    assert_same((found["step"], found["info"]["task_index"]), (details.step, details.info["task_index"]))
    assert found["info"]["task_index"].dtype == jnp.int32


def test_64_bits_are_kept_where_jax_is_set_to():
    dataset, twin = rare(), rare()
    before = jax.config.jax_enable_x64
    jax.config.update("jax_enable_x64", True)
    try:
        np.testing.assert_array_equal(jax.jit(batch_fn(dataset))().info["pair"], twin().info["pair"])
    finally:
        jax.config.update("jax_enable_x64", before)


def test_length_lets_a_function_of_a_batch_compile_once():
    def compilations(dataset):
        traced = []
        total = jax.jit(lambda batch: traced.append(1) or (batch.ob[..., 0] * batch.mask).sum())
        for batch in dataset:
            assert total(batch) == pytest.approx(batch.ob[..., 0].sum())
        return len(traced)

    options = {"env_kwargs": {"timing": {"delay": ("choice", [0, 300, 900])}}, "max_batch": 12, "seed": 0}
    assert compilations(ngym.TrialDataset(PDM, length=40, **options)) == 1
    assert compilations(ngym.TrialDataset(PDM, **options)) == 3


def test_a_batch_is_a_pytree_with_nan_in_its_gaps_and_without_text():
    batch = ngym.sample_trials(Rare(), 40, seed=0)
    back = jax.jit(lambda batch: batch)(batch)
    assert jax.tree.structure(back) == jax.tree.structure(batch) and (back.dt, len(back)) == (100, 40)
    assert set(back.info) == {"level", "pair", "side"} and back.info["level"].dtype == jnp.int32
    assert_same(
        (back.ob, back.starts, jnp.isnan(back.info["side"])),
        (batch.ob, batch.starts, batch.info["side"].mask),
    )
    assert jax.eval_shape(lambda batch: batch, batch).ob.shape == batch.ob.shape


def test_a_batch_from_jax_can_be_scored_and_read_at_a_periods_end():
    batch, twin = jax.jit(batch_fn(rare()))(), rare()()
    last = jax.jit(lambda batch: batch.at_end(batch.ob, "stimulus"))(batch)
    assert_same(last, twin.ob[1])
    assert batch.accuracy(batch.gt, "stimulus", by="level") == {1: 1}
    assert batch._channels == twin._channels


@pytest.mark.parametrize("batch_first", [False, True])
def test_masks_and_loss_weights_work_under_jit(batch_first):
    def weigh(batch):
        weights = batch.loss_weights({"cue": 5, "stimulus": 2}, grace={"stimulus": 100})
        return weights, batch.period_mask(["cue"])

    batch = ngym.sample_trials(Rare(), 40, seed=0, batch_first=batch_first)
    assert_same(jax.jit(weigh)(batch), weigh(batch))


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: batch_fn(PDM), TypeError, "must be a Dataset"),
        (lambda: batch_fn(rare(), 3), TypeError, "function of a batch"),
        (lambda: batch_fn(rare(length=None)), ValueError, "give the TrialDataset a length.* has 3 steps"),
        (
            lambda: batch_fn(rare(), lambda batch: {"x": batch.info["name"]}),
            TypeError,
            r"only numbers.*\['x'\]",
        ),
        (lambda: env_fns(ngym.make(PDM)), TypeError, "vector env"),
        (lambda: env_fns(ngym.make_vec(PDM, 3))[1](jnp.zeros(2, int)), ValueError, r"shape \(3,\)"),
        (lambda: env_fns(ngym.make_vec(PDM, 3))[0](jax.random.key(0)), ValueError, "whole number"),
    ],
)
def test_bad_arguments_are_refused_before_anything_runs(build, error, message):
    with pytest.raises(error, match=message):
        build()


@pytest.mark.parametrize(
    ("transform", "change", "message"),
    [
        (None, {"timing": {"stimulus": 900}}, "trials are never cut"),
        (lambda batch: batch.ob[: batch.lengths.min()], {"timing": {"stimulus": 100}}, "needs fixed shapes"),
        (lambda batch: batch.info["level"], {"level": 0.5}, "Cannot cast"),
    ],
)
def test_a_batch_that_does_not_fit_is_an_error(transform, change, message):
    run = scanned(batch_fn(dataset := rare(), transform), 5)
    dataset.update(**change)
    with pytest.raises(Exception, match=message):
        jax.block_until_ready(run())
    dataset.update(timing={"stimulus": 200}, level=1)
    jax.block_until_ready(run())  # and the program can go on


def in_python(envs, seed, actions, keys):
    first, steps = envs.reset(seed=seed)[0], [envs.step(each) for each in actions]
    return first, stacked([(*step[:4], {key: step[4][key] for key in keys}) for step in steps])


USUAL = ["new_trial", "gt", "performance", "_new_trial", "_gt", "_performance"]


@pytest.mark.parametrize(
    ("task", "options"),
    [
        (PDM, {"max_episode_trials": 2}),
        (PDM, {"engine": "eager", "max_episode_steps": 7}),
        ("DawTwoStep-v0", {}),
        ("Reaching1D-v0", {}),  # its labels are angles, and its actions are whole numbers
        ("ReachingDelayResponse-v0", {}),
    ],
)
def test_a_rollout_in_scan_is_that_of_python(task, options):
    envs, twin = (ngym.make_vec(task, 3, **options) for _ in range(2))
    twin.action_space.seed(0)
    actions = np.stack([twin.action_space.sample() * (i % 5 == 4) for i in range(40)])
    reset, step = env_fns(envs)

    @jax.jit
    def rollout(seed):
        return reset(seed)[0], jax.lax.scan(lambda _, each: (None, step(each)), None, actions)[1]

    for seed in (3, 4):
        assert_same(rollout(seed), in_python(twin, seed, actions, USUAL))


def test_seeds_of_all_kinds_reach_reset():
    envs, twin = (ngym.make_vec(PDM, 2, timing={"fixation": 0}) for _ in range(2))
    reset, _ = env_fns(envs)
    for seed in (2**40, None, [5, 6], jnp.array([7, 8])):
        plain = seed.tolist() if isinstance(seed, jax.Array) else seed
        assert_same(jax.jit(lambda seed=seed: reset(seed))()[0], twin.reset(seed=plain)[0])


class Telling(gym.Wrapper):
    def step(self, action):
        ob, *outcome, info = self.env.step(action)
        return ob, *outcome, info | ({"moved": 2} if action else {})


def test_info_has_final_observations_and_the_keys_that_were_asked_for():
    def build(mode):
        task = Telling(ngym.make(PDM, timing={"fixation": 0}))
        return ngym.make_vec(task, 2, max_episode_steps=2, autoreset_mode=mode)

    (reset, step), twin, actions = env_fns(build("same_step"), ["moved"]), build("disabled"), np.array([0, 1])
    reset(0), twin.reset(seed=0)
    for is_last in (False, True):
        (ob, *_, info), last = jax.jit(step)(actions), twin.step(actions)[0]
        assert_same(
            (info["final_obs"], info["_final_obs"], info["moved"]),
            (last, np.full(2, is_last), np.array([np.nan, 2])),
        )
        assert np.array_equal(ob, last) != is_last


def test_gradients_pass_a_rollout_without_stepping_twice():
    envs, twin = (ngym.make_vec("ReachingDelayResponse-v0", 2) for _ in range(2))
    reset, step = env_fns(envs)

    def total(gain):
        def act(ob, _):
            return step(0 * gain * ob)[0], gain * ob.sum()

        return jax.lax.scan(act, reset(0)[0], length=12)[1].sum()

    first, (obs, *_) = in_python(twin, 0, np.zeros((12, 2, 2), np.float32), [])
    assert jax.jit(jax.grad(total))(1.0) == pytest.approx(first.sum() + obs[:-1].sum(), rel=1e-5)
    assert envs.get_attr("t") == twin.get_attr("t")
