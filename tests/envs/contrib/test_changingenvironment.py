import numpy as np
import pytest

from neurogym_fast.envs.contrib.changingenvironment import ChangingEnvironment


@pytest.mark.parametrize("context", [0, 1])
@pytest.mark.parametrize(("side", "evidence"), [(1, [0.75, 0.25]), (2, [0.25, 0.75])])
def test_the_cue_and_the_evidence_have_their_own_channels(context, side, evidence):
    env = ChangingEnvironment(cxt_cue=True, sigma=0, cxt_ch_prob=0)
    env.curr_cxt = context
    env.new_trial(side=side, coh=50)
    assert env.ob[[0, 5, -1]].tolist() == [[context, 1, 0, 0], [context, 0, *evidence], [context, 0, 0, 0]]
    assert env.gt[-1] == side + 2 * context


@pytest.mark.parametrize(("label", "context", "side"), [(1, 0, 1), (2, 0, 2), (3, 1, 1), (4, 1, 2)])
def test_a_given_ground_truth_is_shown_and_rewarded(label, context, side):
    env = ChangingEnvironment(sigma=0, rewards={"correct": 3}, timing={"stimulus": 200})
    env.new_trial(ground_truth=label, coh=50)
    assert env.ob[5, side] == 0.75
    _, reward, _, _, info = [env.step(env.gt_now) for _ in range(8)][-1]
    assert (reward, info["performance"], info["context"]) == (3, 1, context)


def test_the_first_context_follows_the_seed():
    def first_contexts():
        env = ChangingEnvironment(cxt_ch_prob=0)
        return [(env.seed(seed), env.curr_cxt)[1] for seed in range(30)]

    assert first_contexts() == first_contexts()
    assert set(first_contexts()) == {0, 1}


def test_the_context_flips_at_the_given_rate():
    env = ChangingEnvironment(cxt_ch_prob=0.2)
    env.seed(0)
    contexts = [env.new_trial()["ground_truth"] > 2 for _ in range(2000)]
    assert np.diff(contexts).mean() == pytest.approx(0.2, abs=0.03)


def test_a_seed_gives_neurogyms_trial():
    env = ChangingEnvironment(stim_scale=0.5, sigma=2)
    env.seed(3)
    env.curr_cxt = 0
    assert env.new_trial() == {"side": 2, "ground_truth": 2, "coh": 12.8}
    assert env.ob.shape == (18, 3)
    assert env.ob[5].tolist() == [0.0, 0.4552994966506958, 0.19130146503448486]


@pytest.mark.parametrize("kwargs", [{"cxt_ch_prob": 1.5}, {"stim_scale": -1}, {"sigma": -1}])
def test_bad_arguments_are_named(kwargs):
    with pytest.raises(ValueError, match=next(iter(kwargs))):
        ChangingEnvironment(**kwargs)


@pytest.mark.parametrize("kwargs", [{"side": 0}, {"ground_truth": 5}])
def test_impossible_conditions_are_named(kwargs):
    with pytest.raises(ValueError, match=next(iter(kwargs))):
        ChangingEnvironment().new_trial(**kwargs)
