import pytest

from neurogym_fast.envs.contrib.pneumostomeopening import Pneumostomeopening


def test_the_snail_starts_at_any_of_the_four_levels_and_stays_among_them():
    env = Pneumostomeopening()
    assert {int(env.reset(seed=seed)[0]) for seed in range(40)} == {0, 1, 2, 3}
    assert [env.step(2)[0] for _ in range(5)][-1] == 3
    assert [env.step(3)[0] for _ in range(5)] == [2, 1, 0, 0, 0]


def test_breathing_adds_oxygen_and_swimming_uses_it_up():
    env = Pneumostomeopening()
    for _ in range(2):  # the second round shows that reset revives the snail
        env.reset()
        steps = [(*env.step(action)[1:3], env.oxygen_level) for action in (0, 1, 2, 3)]
        assert steps == [(1, False, 15), (0.5, False, 16), (0.1, False, 2), (0.1, True, 0)]


def test_rewards_can_be_given_or_taken_from_a_phase():
    env = Pneumostomeopening(rewards={"pneumostome": 7})
    assert env.step(0)[1] == 7
    env.rewards = env.phase("training_session")
    assert env.step(0)[1] == -1
    with pytest.raises(ValueError, match="Did you mean 'training_session'"):
        env.phase("training")


@pytest.mark.parametrize("kwargs", [{"timing": {}}, {"sigma": 2}, {"extra_input_param": 1}])
def test_an_argument_without_a_use_gets_a_warning(kwargs):
    with pytest.warns(UserWarning, match=f"no use for {next(iter(kwargs))}"):
        Pneumostomeopening(**kwargs)
