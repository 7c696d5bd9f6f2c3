import numpy as np
import pytest

from neurogym_fast.envs.contrib.ibl import IBL, IBL_Block


@pytest.mark.parametrize("right", [True, False])
def test_the_answer_to_the_last_observation_decides_the_reward(right):
    env = IBL(rewards={"correct": 2, "fail": -1})
    env.sigma = 0
    ob, _ = env.reset(seed=0)
    for _ in range(50):
        seen = ob
        ob, reward, _, _, info = env.step(seen.argmax() if right else seen.argmin())
        assert (reward, info["performance"], info["gt"]) == (2 if right else -1, right, seen.argmax())
        assert seen.max() == pytest.approx(0.5 + info["coh"] / 200)


def test_blocks_last_200_trials_and_have_their_bias():
    env = IBL_Block()
    env.seed(0)
    trials = [env.new_trial() for _ in range(4000)]
    blocks, sides = (np.array([trial[key] for trial in trials]) for key in ("block", "ground_truth"))
    assert np.gcd.reduce(np.flatnonzero(np.diff(blocks)) + 1) == 200
    assert [sides[blocks == block].mean() for block in range(3)] == pytest.approx([0.8, 0.2, 0.5], abs=0.05)
    assert env.num_tr == 4000


def test_new_block_sets_the_chances_for_that_many_trials():
    env = IBL()
    env.seed(0)
    env.new_block(30, (0, 1))
    sides = [env.new_trial()["ground_truth"] for _ in range(60)]
    assert (set(sides[:30]), set(sides[30:])) == ({1}, {0, 1})
    with pytest.raises(ValueError, match="probs"):
        env.new_block(30, (0.5, 0.6))
